import gzip

import pandas as pd
import pytest

from openmeta import Lab
from openmeta.errors import InputError
from openmeta.hub.server import running_hub
from openmeta.study.file import named_studies, read_study
from tests.toy import fits, toy_frame

STUDY = """
title = "Trees & <b>rules</b>"
description = "A question."
suite = "toys"
flows = ["j48", "oner", "tests.toy.Unruly(log='{log}')"]

[[analyses]]
name = "versus"
of = ["j48", "oner"]

[profiles.small]
note = "Only 30 rows each."
max_rows = 30
procedure = "2x2"
"""


def add_toys(lab):
    for seed, name in enumerate(["plain", "=1+1", "<i>a_b%</i>"]):
        lab.add(toy_frame(seed, classes=2 + seed), "class", name=name, procedure="3", suite="toys")


@pytest.fixture
def study(tmp_path):
    path = tmp_path / "question" / "study.toml"
    path.parent.mkdir()
    path.write_text(STUDY.format(log=tmp_path / "log"))
    return path


def test_a_study_runs_and_reports(lab, study):
    add_toys(lab)
    assert len(lab.study(study, dry_run=True)) == 9
    page = lab.study(study, jobs=1).read_text()
    assert "Trees &amp; &lt;b&gt;rules&lt;/b&gt;" in page and "<svg" in page
    assert "<i>" not in page and "<b>" not in page and "src=" not in page
    assert "![" in (study.parent / "report.md").read_text()
    assert len(pd.read_csv(study.parent / "tables" / "01-versus.csv")) == 3
    assert lab.study(study, dry_run=True).empty


@pytest.mark.parametrize("has_data", [True, False])
@pytest.mark.parametrize("profile", [None, "small"])
def test_a_fresh_cache_restores_the_saved_results(lab, study, tmp_path, has_data, profile):
    add_toys(lab)
    lab.study(study, profile=profile, jobs=1)
    fitted, saved = fits(tmp_path / "log"), (study.parent / "results.csv.gz").read_bytes()
    query = "SELECT task, setup, origin, round(accuracy, 8) FROM results ORDER BY 1, 2"
    with Lab(tmp_path / "fresh") as fresh:
        if has_data:
            add_toys(fresh)
        fresh.study(study, profile=profile, jobs=1)
        assert fresh.sql(query).equals(lab.sql(query))
        assert len(fresh.meta_dataset(["j48"]).qualities.dropna(axis=1).columns) > 20
    assert fits(tmp_path / "log") == fitted
    assert (study.parent / "results.csv.gz").read_bytes() == saved
    assert b"\n=1+1" not in gzip.decompress(saved)


def test_saved_results_stand_only_for_the_same_data_and_revision(lab, study, tmp_path, monkeypatch):
    add_toys(lab)
    lab.study(study, jobs=1)
    with Lab(tmp_path / "fresh") as fresh:
        fresh.add(toy_frame(9), "class", name="plain", procedure="3", suite="toys")
        assert len(fresh.study(study, dry_run=True)) == 3
    monkeypatch.setattr("openmeta.learners.J48.revision", 99)
    with Lab(tmp_path / "revised") as revised:
        assert revised.study(study, dry_run=True)["flow"].tolist() == ["j48"] * 3


def test_an_interrupted_study_has_saved_what_finished(lab, study):
    add_toys(lab)
    study.write_text(study.read_text().replace("Unruly(", "Unruly(act=interrupt, after=3, "))
    with pytest.raises(KeyboardInterrupt):
        lab.study(study, jobs=1)
    assert len(pd.read_csv(study.parent / "results.csv.gz")) == len(lab.sql("SELECT * FROM results")) >= 3


def test_a_profile_cuts_down_and_says_so(lab, study):
    add_toys(lab)
    assert "Only 30 rows each." in lab.study(study, profile="small", jobs=1).read_text()
    assert set(lab.sql("SELECT number_of_instances FROM results").iloc[:, 0]) == {60}


def test_another_suite_is_named_in_the_report(lab, study, tmp_path):
    add_toys(lab)
    study.write_text(study.read_text().replace('suite = "toys"', "tasks = [59, 3]"))
    report = lab.study(study, suite="toys", out=tmp_path / "out", jobs=1)
    assert report.parent == tmp_path / "out"
    assert "3 tasks of the suite &#x27;toys&#x27;" in report.read_text()


def test_an_unanswerable_analysis_is_reported_and_is_an_error(lab, study):
    add_toys(lab)
    study.write_text(study.read_text().replace('of = ["j48", "oner"]', 'of = ["j48", "zeror"]'))
    with pytest.raises(InputError, match="zeror has no run"):
        lab.study(study, jobs=1)
    assert "Not answered" in (study.parent / "report.html").read_text()


def test_a_new_report_removes_only_its_own_outdated_files(lab, study):
    add_toys(lab)
    lab.study(study, jobs=1)
    (study.parent / "figures" / "01-mine.svg").touch()
    study.write_text(study.read_text().replace('name = "versus"\nof = ["j48", "oner"]', 'name = "time"'))
    lab.study(study, jobs=1)
    assert sorted(file.name for file in (study.parent / "figures").iterdir()) == ["01-mine.svg", "01-time.svg"]


def test_a_damaged_table_is_named(lab, study):
    (study.parent / "results.csv.gz").write_bytes(gzip.compress(b"task\nx\n")[:-5])
    with pytest.raises(InputError, match=r"results\.csv\.gz is damaged"):
        lab.study(study)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("flows =", "flow =", "unknown key 'flow'; did you mean 'flows'"),
        ('"oner", "tests', '"onr", "tests', "flows: unknown flow 'onr'; did you mean 'oner'"),
        ('"versus"', '"verses"', r"analyses\[1\]: unknown analysis 'verses'; did you mean 'versus'"),
        ("of =", 'mesure = "auc"\nof =', r"analyses\[1\]: unknown option 'mesure'.*'measure'"),
        ("max_rows = 30", "max_row = 30", "profiles.small: unknown key 'max_row'"),
        ("max_rows = 30", 'max_rows = "30"', "max_rows must be a whole number"),
        ('suite = "toys"', 'procedure = "curv10"', "procedure: unknown procedure 'curv10'"),
        ('suite = "toys"', "tasks = 59", "tasks must be a list"),
        ('suite = "toys"', "suite = toys", "not valid TOML.*line 4"),
    ],
)
def test_mistakes_are_found_with_their_key(study, old, new, complaint):
    study.write_text(study.read_text().replace(old, new))
    with pytest.raises(InputError, match=complaint):
        read_study(study)


@pytest.mark.parametrize(
    ("added", "complaint"),
    [
        ('name = "versus"\nof = ["j48", "oner"]\nmeasure = "acuracy"', "did you mean 'accuracy'"),
        ('name = "versus"\nof = ["j48", "onerr"]', "did you mean 'oner'"),
        ('name = "parameter"\nof = ["j48", "min_laef"]', "did you mean 'min_leaf'"),
        ('name = "trend"\nof = ["NumberOfClases"]', "did you mean 'NumberOfClasses'"),
    ],
)
def test_a_misspelt_name_is_found_before_anything_runs(lab, study, added, complaint):
    add_toys(lab)
    study.write_text(f"{study.read_text()}\n[[analyses]]\n{added}\n")
    for dry_run in (True, False):
        with pytest.raises(InputError, match=rf"analyses\[2\]: .*{complaint}"):
            lab.study(study, dry_run=dry_run)
    assert lab.sql("SELECT * FROM results").empty


def test_a_file_saved_on_windows_reads_the_same(study):
    title = read_study(study).title
    study.write_bytes(b"\xef\xbb\xbf" + study.read_bytes().replace(b"\n", b"\r\n"))
    assert read_study(study).title == title


@pytest.mark.parametrize("name", named_studies())
def test_the_committed_studies_are_valid(name):
    assert read_study(name).questions


@pytest.mark.parametrize("profile", [None, "small"])
def test_corrected_data_takes_the_place_of_what_was_saved_under_its_name(study, tmp_path, profile):
    query = "SELECT task, setup, round(accuracy, 8) FROM results ORDER BY 1, 2"
    for seed in (0, 1):
        with Lab(tmp_path / f"author{seed}") as author:
            author.add(toy_frame(seed), "class", name="plain", procedure="3", suite="toys")
            author.study(study, profile=profile, jobs=1)
            latest = author.sql(query)
    with Lab(tmp_path / "reader") as reader:
        reader.study(study, profile=profile, jobs=1)
        assert reader.sql(query).equals(latest)


def test_a_fresh_cache_goes_on_with_a_study_of_pulled_tasks(lab, study, tmp_path):
    add_toys(lab)
    study.write_text(study.read_text().replace('suite = "toys"', "tasks = [1, 2]"))
    with running_hub(lab._store) as address:
        with Lab(tmp_path / "lost", address) as lost:
            lost.study(study, jobs=1)
            lost.study(study, profile="small", jobs=1)
        fitted = fits(tmp_path / "log")
        study.write_text(study.read_text().replace('flows = ["j48"', 'flows = ["zeror", "j48"'))
        with Lab(tmp_path / "cut-down", address) as fresh:
            fresh.study(study, profile="small", jobs=1)
            assert len(fresh.sql("SELECT * FROM results WHERE flow = 'zeror' AND task LIKE '%max30%'")) == 2
        with Lab(tmp_path / "listed", address) as fresh:
            fresh.pull_tasks([1, 2], data=False)
            fresh.study(study, jobs=1)
    assert fits(tmp_path / "log") == fitted
