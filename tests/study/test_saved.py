"""Where a study's results are saved, and that none is lost."""

import gzip
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from openmeta import Lab
from openmeta.errors import InputError
from openmeta.store.runs import table
from openmeta.study.file import read_study
from openmeta.study.saved import SavedResults
from tests.toy import every_byte, tamper, toy_frame

STUDY = """
title = "Two profiles"
tasks = ["a", "b"]
flows = ["zeror"]

[profiles.b]
flows = ["oner"]
"""


@pytest.fixture
def study(lab, tmp_path):
    for seed, name in enumerate("ab"):
        lab.add(toy_frame(seed, rows=30), "class", name=name, procedure="2")
    (tmp_path / "study").mkdir()
    (tmp_path / "study/study.toml").write_text(STUDY)
    return tmp_path / "study/study.toml"


def saved(folder):
    return sorted(map(tuple, pd.read_csv(folder / "results.csv.gz")[["task", "setup", "status"]].values))


def test_with_out_nothing_is_written_beside_the_study_and_both_places_are_read(lab, study, tmp_path):
    lab.study(study, jobs=1)
    before = every_byte(study.parent)
    lab.add_quality("more", lambda X, y: 1)
    lab._store.tasks.set_properties(1, {"year": 1990})
    lab.study(study, profile="b", out=tmp_path / "out", jobs=1)
    assert every_byte(study.parent) == before
    assert saved(tmp_path / "out") == [("a", "oner", "ok"), ("b", "oner", "ok")]
    with Lab(tmp_path / "fresh") as fresh:
        for profile in (None, "b"):
            assert fresh.study(study, profile=profile, out=tmp_path / "out", dry_run=True).empty


def test_a_profile_that_ends_while_another_runs_keeps_its_rows(lab, study, monkeypatch):
    write = SavedResults.write

    def let_the_other_finish_first(self):
        monkeypatch.setattr(SavedResults, "write", write)
        lab.study(study, profile="b", jobs=1)
        write(self)

    monkeypatch.setattr(SavedResults, "write", let_the_other_finish_first)
    lab.study(study, jobs=1)
    assert saved(study.parent) == [(task, flow, "ok") for task in "ab" for flow in ("oner", "zeror")]


def test_writers_at_one_moment_lose_no_row(lab, study):
    runs = lab.run(["a", "b"], [f"oner(min_bucket={size})" for size in range(1, 5)], jobs=1)
    writers = [SavedResults(lab._store, study.parent, study.parent, "") for _ in runs.index]
    for writer, run in zip(writers, runs.itertuples(), strict=True):
        writer.note_tasks([run.task_id])
        writer.note_runs([run.run_id])
    with ThreadPoolExecutor(len(writers)) as pool:
        list(pool.map(SavedResults.write, writers))
    assert len(saved(study.parent)) == 8 and len(pd.read_csv(study.parent / "tasks.csv.gz")) == 2


def test_only_the_measures_that_a_study_names_are_saved(lab, study, tmp_path):
    study.write_text(f'saved_measures = ["accuracy"]\n{STUDY}')
    lab.study(study, jobs=1)
    query = "SELECT count(accuracy), count(kappa) FROM results"
    with Lab(tmp_path / "fresh") as fresh:
        assert fresh.study(study, dry_run=True).empty
        assert fresh.sql(query).values.tolist() == [[2, 0]] and lab.sql(query).values.tolist() == [[2, 2]]
    study.write_text(f'saved_measures = ["acuracy"]\n{STUDY}')
    with pytest.raises(InputError, match=r"'acuracy' in saved_measures.*accuracy"):
        lab.study(study)


def test_a_restored_task_has_its_procedure_unless_the_table_lacks_that_column(lab, study, tmp_path):
    lab.study(study, jobs=1)
    query, path = "SELECT task FROM tasks WHERE procedure = '1x2'", study.parent / "tasks.csv.gz"
    with Lab(tmp_path / "fresh") as fresh:
        assert fresh.study(study, dry_run=True).empty and len(fresh.sql(query)) == 2
    pd.read_csv(path).drop(columns="procedure").to_csv(path, index=False)
    with Lab(tmp_path / "earlier") as earlier:
        assert earlier.study(study, dry_run=True).empty and earlier.sql(query).empty


def test_a_failure_elsewhere_replaces_no_saved_result_and_added_columns_stay(lab, study):
    lab.study(study, jobs=1)
    path = study.parent / "results.csv.gz"
    pd.read_csv(path).assign(remark="mine").to_csv(path, index=False)
    tamper(lab.cache, "UPDATE run SET status = 'failed', reason = 'timeout'")
    for profile in (None, "b"):
        lab.study(study, profile=profile, jobs=1)
    assert {status for *_, status in saved(study.parent)} == {"ok"} and pd.read_csv(path)["remark"].count() == 2


@pytest.mark.parametrize("name", ["results.csv.gz", "tasks.csv.gz"])
def test_another_table_under_the_same_name_is_not_replaced(lab, study, name):
    (study.parent / name).write_bytes(gzip.compress(b"my,columns\n"))
    with pytest.raises(InputError, match="has no column task"):
        lab.study(study, jobs=1)


def test_a_committed_table_is_read_whole_and_written_as_it_was():
    path = read_study("j48-vs-oner").path.with_name("results.csv.gz")
    rows = table.read_csv(path)
    accuracies = [table.as_run(row, 1, 1, row["protocol"]).measures["accuracy"] for row in rows]
    assert accuracies == pytest.approx(pd.read_csv(path)["accuracy"].tolist(), abs=1e-14)
    assert gzip.decompress(table.gzipped_csv(list(rows[0]), rows)) == gzip.decompress(path.read_bytes())


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.text("a1 ,\"'=+-@.\t\r\né", max_size=4), min_size=2, max_size=2))
def test_any_text_comes_back_from_a_table(tmp_path_factory, cells):
    path, row = tmp_path_factory.getbasetemp() / "text.csv.gz", dict(zip("ab", cells, strict=True))
    path.write_bytes(table.gzipped_csv(["a", "b"], [row]))
    assert table.read_csv(path) == [row]
