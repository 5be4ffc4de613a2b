"""The manual says what the product does."""

import re
from pathlib import Path

import pytest

from docs import references
from openmeta.analysis.catalogue import ANALYSES
from openmeta.learners._catalogue import CATALOGUE
from openmeta.store.read_only import views
from tests.toy import toy_frame

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *sorted(ROOT.glob("studies/*/*.md"))]


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


@pytest.mark.parametrize("file", PAGES, ids=lambda file: str(file.relative_to(ROOT)))
def test_links_lead_somewhere(file):
    targets = re.findall(r"(?<!\\)\]\((?!https?:)([^)#]+)", page(file))
    assert [target for target in targets if not (file.parent / target).exists()] == []


def test_the_readme_links_every_page_and_ci_runs_its_test_command():
    readme = page("README.md")
    assert [file for file in ROOT.glob("docs/**/*.md") if file.relative_to(ROOT).as_posix() not in readme] == []
    assert next(line for line in readme.splitlines() if "bin/pytest" in line) in page(".ci/run")


def test_every_view_learner_and_analysis_is_documented(lab):
    assert [view for view in views(lab._store.database) if f"`{view}`" not in page("docs/sql.md")] == []
    assert [name for name in CATALOGUE if f"`{name}`" not in page("docs/learners.md")] == []
    assert [name for name in ANALYSES if name not in page("docs/analyses.md") + page("docs/filtering.md")] == []


def test_the_sql_examples_find_rows(lab):
    lab.run(lab.add(toy_frame(), "class", name="toy"), "j48")
    queries = re.findall(r"```sql\n(.*?)```", page("docs/sql.md"), re.DOTALL)
    assert [len(lab.sql(query)) for query in queries] == [1, 1]


def test_the_references_are_what_the_code_gives():
    assert [path.name for path, text in references.pages().items() if page(path) != text] == []


def test_the_public_interface_is_as_recorded():
    recorded, current = set(page(references.RECORD).splitlines()), references.interface()
    assert sorted(recorded - current) == [], "programs rely on these"
    assert sorted(current - recorded) == [], "if these are to be public for good, run `python -m docs.references`"


def test_every_key_of_a_study_file_and_column_of_results_is_documented(lab):
    text = page("docs/studies.md") + page("docs/designs.md")
    assert [key for key in references.study_keys() if not re.search(rf"[`\[]{key}[`\].]|^{key} =", text, re.M)] == []
    text = page("docs/sql.md") + page("docs/measures.md")
    assert [column for column in views(lab._store.database)["results"] if f"`{column}`" not in text] == []


@pytest.mark.parametrize("file", PAGES, ids=lambda file: str(file.relative_to(ROOT)))
def test_examples_use_only_public_names_and_real_options(file):
    recorded = set(page(references.RECORD).splitlines())
    if file.name != "extending.md":
        for package, names in re.findall(r"from (openmeta[\w.]*) import ([\w, ]+)", page(file)):
            assert {f"{package}.{name.strip()}" for name in names.split(",")} <= recorded
    for line in re.findall(r"^ *(?:\w+=\S+ )?(openmeta .*)", page(file).replace("\\\n", ""), re.M):
        words = re.sub(r" --(cache|server) \S+", "", line.partition(" && ")[0].partition(" #")[0]).split()
        is_prose = words[1] not in {each.split()[1] for each in recorded if each.startswith("openmeta ")}
        if not (is_prose or words[1] == "analyze"):
            command = " ".join(words[: 3 if words[1] in ("pull", "key") else 2])
            assert {f"{command} {word}" for word in words if re.fullmatch(r"--[a-z-]+", word)} <= recorded
