"""The manual says what the product does."""

import re
from pathlib import Path

import pytest

from openmeta.analysis.catalogue import ANALYSES
from openmeta.learners._catalogue import CATALOGUE
from openmeta.store.query import views
from tests.toy import toy_frame

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("studies/*/*.md"))]


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


@pytest.mark.parametrize("file", PAGES, ids=lambda file: str(file.relative_to(ROOT)))
def test_links_lead_somewhere(file):
    targets = re.findall(r"(?<!\\)\]\((?!https?:)([^)#]+)", page(file))
    assert [target for target in targets if not (file.parent / target).exists()] == []


def test_the_readme_links_every_page_and_ci_runs_its_test_command():
    readme = page("README.md")
    assert [file.name for file in ROOT.glob("docs/*.md") if f"docs/{file.name}" not in readme] == []
    assert next(line for line in readme.splitlines() if "bin/pytest" in line) in page(".ci/run")


def test_every_view_learner_and_analysis_is_documented(lab):
    assert [view for view in views(lab._store.database) if f"`{view}`" not in page("docs/sql.md")] == []
    assert [name for name in CATALOGUE if f"`{name}`" not in page("docs/learners.md")] == []
    assert [name for name in ANALYSES if name not in page("docs/analyses.md") + page("docs/filtering.md")] == []


def test_the_sql_examples_find_rows(lab):
    lab.run(lab.add(toy_frame(), "class", name="toy"), "j48")
    queries = re.findall(r"```sql\n(.*?)```", page("docs/sql.md"), re.DOTALL)
    assert [len(lab.sql(query)) for query in queries] == [1, 1]
