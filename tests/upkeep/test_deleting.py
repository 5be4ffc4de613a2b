import io

import pytest
from sklearn.dummy import DummyClassifier

from openmeta.errors import InputError, OpenMetaError
from openmeta.learners import Bagging, OneR
from tests.caches.make import TUNED
from tests.toy import contents, tamper


@pytest.mark.parametrize(
    ("filters", "count"),
    [
        ({"flows": "oner"}, 3),
        ({"flows": "OneR(min_bucket=3)"}, 1),
        ({"flows": "oner(min_bucket=6)"}, 2),
        ({"flows": "oner()"}, 2),
        ({"flows": "OneR()"}, 2),
        ({"flows": OneR()}, 2),
        ({"flows": "weka.OneR"}, 2),
        ({"flows": [TUNED, "zeror"], "tasks": "three"}, 2),
        ({"suite": "toys", "where": "NumberOfClasses = 3"}, 3),
        ({"status": "failed", "origin": "local"}, 1),
        ({"protocol": "optimistic"}, 1),
        ({"suite": "toys", "tasks": ["three", "toy"]}, 8),
        ({"suite": "toys", "tasks": "toy", "status": "failed"}, 1),
        ({"audit": "sound"}, 1),
        ({"audit": "failed"}, 0),
        ({"runs": [1, 2, 99]}, 2),
        ({"runs": [], "origin": "local"}, 0),
        ({"tasks": [], "origin": "local"}, 0),
        ({"origin": ""}, 0),
    ],
)
def test_filters(rich, filters, count):
    assert len(rich.delete_runs(**filters)) == count and len(rich.sql("SELECT 1 FROM results")) == 14 - count
    checkup = rich.doctor()
    assert checkup.problems.empty and "orphans" not in {*checkup.disk_use["part"]}


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--yes"], "name the runs to delete"),
        (["--yes", "--where", " "], "is empty"),
        (["--yes", "--flow", "onr"], "did you mean 'oner'"),
        (["--yes", "--where", "NumberOfClasses = 3", "--where=NumberOfClasses > 1"], "--where is given twice"),
        (["--dry-run", "--origin", "papr"], "did you mean 'paper'"),
        (["--yes", "--suite", "toys", "--task", "three"], "either or of both"),
        (["--yes", "--suite", "toys", "--task", "three", "toy", "59"], "either or of both"),
        (["--audit", "sound"], "1 run(s) to delete"),
        (["--flow", "oner", "zeror"], "6 run(s) to delete"),
        (["--task", "1"], "1 are published"),
        (["--task", "toy", "--dry-run"], "5 run(s) to delete"),
    ],
)
def test_nothing_goes_without_a_filter_and_a_yes(rich, command, monkeypatch, arguments, complaint):
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    before = contents(rich.cache)
    outcome = command("--cache", rich.cache, "delete", *arguments)
    assert complaint in outcome.err and outcome.status == ("--dry-run" not in arguments)
    assert contents(rich.cache) == before


@pytest.mark.parametrize(("answer", "left"), [("y", 9), ("n", 14), ("", 14)])
def test_it_asks_at_a_terminal(rich, command, monkeypatch, answer, left):
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda _: True})
    monkeypatch.setattr("sys.stdin", terminal(f"{answer}\n"))
    command("--cache", rich.cache, "delete", "--task", "toy")
    assert len(rich.sql("SELECT 1 FROM results")) == left


class Guess(DummyClassifier):
    pass


@pytest.mark.parametrize("wrap", [lambda estimator: estimator, Bagging])
def test_an_own_estimator_at_its_defaults_stands_for_that_setup_alone(rich, wrap):
    (default,) = rich.run("toy", wrap(Guess()))["run_id"]
    (other,) = rich.run("toy", wrap(Guess(strategy="most_frequent")))["run_id"]
    assert rich.delete_runs(flows=wrap(Guess()))["run_id"].tolist() == [default]
    assert rich.sql("SELECT run_id FROM results WHERE run_id >= ?", [default])["run_id"].tolist() == [other]


def test_slips_in_python(rich):
    with pytest.raises(InputError, match="did you mean 'flows'"):
        rich.delete_runs(tasks="toy", flow="oner")
    with pytest.raises(InputError, match="origin takes one text"):
        rich.delete_runs(origin=["paper"])


def test_a_read_only_cache_is_refused_before_the_question(rich, monkeypatch):
    monkeypatch.setattr("os.access", lambda *_: False)
    with pytest.raises(OpenMetaError, match="is read-only"):
        rich.delete_runs(tasks="toy", confirm=pytest.fail)


def test_only_what_was_confirmed_goes_and_its_cell_runs_again(rich):
    with pytest.raises(InputError, match="nothing was deleted"):
        rich.delete_runs(tasks="three", confirm=lambda _: False)
    rich.delete_runs(tasks="three", confirm=lambda _: len(rich.run("three", "oner(min_bucket=2)")))
    assert rich.sql("SELECT setup FROM results WHERE task = 'three'")["setup"].tolist() == ["oner(min_bucket=2)"]
    assert rich.run("three", "oner")["run_id"].tolist() == [16]


def test_a_copied_database_cannot_have_a_file_outside_deleted(rich, tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    tamper(rich.cache, "UPDATE run SET predictions = '../thesis.tex'")
    rich.delete_runs(tasks="toy")
    rich.doctor(free=True)
    assert (tmp_path / "thesis.tex").exists()


def test_files_go_only_with_the_callers_transaction(rich):
    store, before = rich._store, contents(rich.cache)
    with pytest.raises(ZeroDivisionError), store.transaction():
        store.runs.delete([1, 2])
        raise ZeroDivisionError
    store.memo.forget([])
    assert contents(rich.cache) == before
    path = store.runs.predictions_path(1)
    with store.transaction():
        store.runs.delete([1])
        assert path.exists()
    assert not path.exists()
