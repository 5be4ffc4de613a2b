import os
import shutil
from collections import Counter
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

from openmeta import Lab, OpenMetaError
from openmeta.data.task import Splits, Task
from openmeta.errors import InputError
from openmeta.store import schema
from openmeta.store.merge import runs as merge_runs
from tests.caches.make import TUNED, rows_of_views
from tests.toy import Unruly, contents, every_byte, tamper, toy_frame, toy_task

KEYS = {"run_id", "task_id", "dataset_id", "setup_id"}


def without_keys(lab):
    return {
        view: Counter(tuple(value for name, value in row.items() if name not in KEYS) for row in rows)
        for view, rows in rows_of_views(lab).items()
    }


def values(lab, query):
    return [tuple(row) for row in lab._store.database.rows(query)]


def add_toy(lab, seed=0, name="toy", **options):
    return lab.add(toy_frame(seed, rows=30), "class", name=name, procedure="2", **options)


def test_everything_arrives_once_and_the_other_cache_is_untouched(rich, lab, command):
    expected = without_keys(rich)
    aliases = values(rich, "SELECT server, kind, key, details FROM alias")
    rich.close()
    before = every_byte(rich.cache)
    assert "14 runs (14 new) on 5 tasks (5 new)" in command("--cache", lab.cache, "import", rich.cache).out
    assert without_keys(lab) == expected and every_byte(rich.cache) == before
    assert values(lab, "SELECT server, kind, key, details FROM alias") == aliases
    assert lab._store.runs.direction("errors") == -1 and lab.doctor().problems.empty
    assert lab.run(["toy", "three"], ["oner", TUNED], dry_run=True).empty
    query = "SELECT run_id FROM results WHERE task = 'three' AND setup = 'oner'"
    assert lab.predictions(*values(lab, query)[0]).equals(rich.predictions(*values(rich, query)[0]))

    for into, source in ((lab, rich), (rich, lab)):
        before = contents(into.cache)
        summary = into.import_cache(source.cache)
        assert (summary.new_runs, summary.new_tasks, summary.completed_runs) == (0, 0, 0)
        assert contents(into.cache) == before


def test_a_cache_in_use_gives_what_it_has_committed_and_stays_untouched(rich, lab, tmp_path):
    rich.run("toy", "oner(min_bucket=9)")
    crashed = shutil.copytree(rich.cache, tmp_path / "crashed")
    without_index = shutil.copytree(crashed, tmp_path / "without", ignore=shutil.ignore_patterns("*-shm"))
    for number, folder in enumerate((crashed, without_index)):
        before = every_byte(folder)
        with Lab(tmp_path / str(number)) as new:
            assert new.import_cache(folder).new_runs == 15 and every_byte(folder) == before
    with rich._store.transaction() as connection:
        connection.execute("DELETE FROM run")
        assert lab.import_cache(rich.cache).new_runs == 15


def test_an_interrupted_merge_goes_on(rich, lab, monkeypatch):
    calls = iter(range(5))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("openmeta.store.batches._BATCH_SECONDS", 0)
        patch.setattr("openmeta.store.batches._PAUSE_SECONDS", 0)
        patch.setattr(merge_runs, "why_unfit", lambda *_: 1 / (4 - next(calls)) and None)
        lab.import_cache(rich.cache)
    assert 0 < lab.import_cache(rich.cache).new_runs < 14
    assert without_keys(lab) == without_keys(rich)


def test_equal_data_is_one_task_and_a_clashing_name_stays_ours(rich, lab, caplog):
    lab.run(add_toy(lab, name="mine"), "oner")
    lab.run(add_toy(lab, seed=7, name="three", suite="toys"), "oner")
    ours = values(lab, "SELECT run_id, task, accuracy, cpu_seconds FROM results")
    for _ in range(2):
        lab.import_cache(rich.cache)
    theirs = f"three@{rich._store.tasks.hash(rich._store.tasks.find('three'))[:8]}"
    assert values(lab, "SELECT run_id, task, accuracy, cpu_seconds FROM results WHERE run_id < 3") == ours
    assert values(lab, "SELECT task FROM results WHERE setup = 'oner' ORDER BY 1") == [("mine",), ("three",), (theirs,)]
    assert lab._store.tasks.find("toy") == lab._store.tasks.find("mine") and lab._store.tasks.find("three") == 2
    suites = [("toys", "three"), ("toys@rich", "mine"), ("toys@rich", theirs)]
    assert values(lab, "SELECT suite, task FROM suites WHERE suite LIKE 'toys%' ORDER BY 1, 2") == suites
    assert f"theirs is {theirs}" in caplog.text and "theirs is toys@rich" in caplog.text


def test_results_without_data_meet_their_data_from_either_side(tmp_path):
    for order in (["scores", "data"], ["data", "scores"]):
        with Lab(tmp_path / order[0] / "scores") as scores, Lab(tmp_path / order[0] / "data") as data:
            (tmp_path / "paper.csv").write_text("task_id,data_id,flow,accuracy\n59,61,a,0.5\n60,61,a,0.6\n")
            scores.import_results(tmp_path / "paper.csv")
            data._store.tasks.attach(data._store.tasks.stub("openml.org", 59, 61, "iris"), toy_task())
            into, source = (scores, data) if order[0] == "scores" else (data, scores)
            into.import_cache(source.cache)
            query = "SELECT task, has_data, accuracy FROM results JOIN tasks USING (task) ORDER BY 1"
            assert values(into, query) == [("59", 1, 0.5), ("60", 0, 0.6)]
            assert values(into, "SELECT count(*) FROM dataset") == [(1,)]


def test_of_two_runs_of_a_cell_ours_stays_unless_it_failed_or_was_restored(rich, lab):
    lab.run(add_toy(lab), ["zeror", "oner", TUNED], jobs=1)
    blank = ", ".join(f"{name} = NULL" for name in schema.MEASURE_COLUMNS)
    zeror, oner, tuned = (
        row[0] for row in values(lab, "SELECT run_id FROM results ORDER BY length(setup) != 5, setup")
    )
    tamper(
        lab.cache,
        f"UPDATE run SET status = 'failed', reason = 'x', predictions = NULL, {blank} WHERE id = {zeror};"
        f"UPDATE run SET accuracy = 0.01 WHERE id = {oner};"
        f"UPDATE run SET predictions = NULL WHERE id = {tuned}; DELETE FROM trial",
    )
    summary = lab.import_cache(rich.cache)
    assert (summary.new_runs, summary.completed_runs, summary.differing_runs) == (11, 2, 1)
    assert values(lab, f"SELECT status, reason, accuracy FROM run WHERE id = {zeror}") == [
        ("ok", None, 0.4666666666666667)
    ]
    assert values(lab, f"SELECT accuracy FROM run WHERE id = {oner}") == [(0.01,)]
    assert len(lab.predictions(tuned)) == 30 and values(lab, f"SELECT count(*) FROM trial WHERE run_id = {tuned}") == [
        (6,)
    ]


def test_under_an_origin_their_runs_fill_no_cell_and_are_not_published(rich, lab):
    for new in (14, 0):
        assert lab.import_cache(rich.cache, origin="ada").new_runs == new
    assert values(lab, "SELECT count(*) FROM results WHERE origin = 'local'") == [(0,)]
    assert len(lab.run("toy", "oner", dry_run=True)) == 1 and lab.publish(dry_run=True).empty
    assert lab.sql("SELECT * FROM publications").empty
    assert rich.import_cache(shutil.copytree(rich.cache, lab.cache.parent / "copy"), origin="ada").new_runs == 0
    with pytest.raises(InputError, match="cannot have the origin 'local'"):
        lab.import_cache(rich.cache, origin="local")


def test_a_run_that_one_published_and_the_other_pulled_is_one_run(hub, tmp_path):
    with Lab(tmp_path / "a", hub.address, "key") as author, Lab(tmp_path / "b", hub.address, "key") as reader:
        author.publish(author.run([1], "zeror"))
        reader.pull_runs(tasks=[1])
        assert author.import_cache(reader.cache).new_runs == reader.import_cache(author.cache).new_runs == 0
        for lab in (author, reader):
            lab.publish()
            lab.pull_runs(tasks=[1])
            assert values(lab, "SELECT origin, remote_id FROM results LEFT JOIN publication USING (run_id)") == [
                ("local", 1)
            ]
    assert hub.store.database.value("SELECT count(*) FROM run") == 1


def test_one_name_for_two_functions_keeps_both(rich, lab):
    lab.run(add_toy(lab), "zeror")
    lab.add_quality("gaps", lambda X, y: -1)
    lab.add_measure("errors", lambda lines: -1)
    for _ in range(2):
        lab.import_cache(rich.cache)
    query = "SELECT name, value FROM qualities WHERE dataset = 'toy' AND name LIKE 'gaps%' ORDER BY 1"
    assert values(lab, query) == [("gaps", -1), ("gaps@rich", 2)]
    assert values(lab, "SELECT name, count(*) FROM other_measure GROUP BY 1") == [("errors", 1), ("errors@rich", 9)]
    assert values(lab, "SELECT name, sign FROM measure") == [("errors", 1), ("errors@rich", -1)]


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        ("PRAGMA user_version = 99", "has format 99"),
        ("PRAGMA application_id = 7", "not an openmeta database"),
        ("UPDATE run SET accuracy = 'high' WHERE id = 9", "wrong type"),
        ("UPDATE run SET versions = '{' WHERE id = 9", "malformed versions"),
        ("UPDATE alias SET details = '{\"asked\": 5}'", "malformed details"),
        ("UPDATE task SET name = CAST(x'ff' AS TEXT) WHERE id = 1", "decode"),
        ("UPDATE dataset SET hash = '../../x' WHERE id = 1", "malformed hash"),
        ("UPDATE run SET origin = 'local' WHERE origin = 'paper'", "local run on unknown data"),
        ("UPDATE parameter SET type = 'code'", "nothing was merged"),
        ("PRAGMA ignore_check_constraints = 1; UPDATE run SET protocol = 'x'", "CHECK"),
        ("UPDATE setup SET expression = 'payload.Model' WHERE id = 1", "names a module that is not in its flow"),
        ("DELETE FROM setup WHERE id = 1", "refers to no setup"),
        ("ALTER TABLE run ADD COLUMN bomb AS (zeroblob(1e9)); ALTER TABLE run DROP COLUMN source", "table run"),
        (
            "DROP TABLE audit; CREATE VIEW audit AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) "
            "SELECT i AS run_id, '' AS finding, '' AS detail FROM n",
            "table audit",
        ),
    ],
)
def test_a_bad_database_is_refused_before_anything_is_merged(rich, lab, script, complaint):
    tamper(rich.cache, script)
    with pytest.raises(OpenMetaError, match=complaint):
        lab.import_cache(rich.cache)
    assert not lab.cache.exists()


def test_runs_of_ones_own_class_fill_cells_unless_the_cache_brings_code(rich, lab):
    flows = [Unruly(), "bagging(sklearn.tree.DecisionTreeClassifier(class_weight='a.b'))"]
    rich.run("toy", flows, jobs=1)
    (rich.cache / "payload.py").touch()
    with pytest.raises(InputError, match="holds Python modules"):
        lab.import_cache(rich.cache)
    (rich.cache / "payload.py").unlink()
    lab.import_cache(rich.cache)
    assert lab.run("toy", flows, dry_run=True).empty


def test_slips(rich, lab, command, tmp_path):
    assert "is the cache in use" in command("--cache", rich.cache, "import", rich.cache / "openmeta.db").err
    assert "only --origin applies" in command("import", rich.cache, "--suite", "x").err
    (tmp_path / "openmeta.db").write_text("words " * 500)
    assert "file is not a database" in command("import", tmp_path).err


def test_bad_files_stay_out_and_the_rest_arrives(rich, lab, tmp_path, caplog):
    files = dict(values(rich, "SELECT id, predictions FROM run WHERE task_id = 1 AND predictions NOT NULL"))
    cut, linked, piped, escaping = files
    (rich.cache / files[cut]).write_bytes(b"PAR1")
    (rich.cache / files[linked]).rename(tmp_path / "private.parquet")
    (rich.cache / files[linked]).symlink_to(tmp_path / "private.parquet")
    (rich.cache / files[piped]).unlink()
    os.mkfifo(rich.cache / files[piped])
    tamper(
        rich.cache,
        f"UPDATE run SET predictions = '../private.parquet' WHERE id = {escaping};"
        "UPDATE run SET accuracy = 1 WHERE id IN (SELECT run_id FROM results WHERE task = 'three' AND flow = 'zeror')",
    )
    task = toy_task()
    beyond = Splits("2", (replace(task.splits.folds[0], train=np.array([10**6], dtype=np.int32)),))
    rich._store.tasks.add(Task(task.dataset, beyond), "beyond")

    assert lab.import_cache(rich.cache).new_runs == 13
    assert values(lab, "SELECT count(predictions) FROM run WHERE task_id = 1") == [(0,)]
    assert values(lab, "SELECT has_data FROM tasks WHERE task = 'beyond'") == [(0,)]
    assert "4 run(s) are taken without predictions" in caplog.text and "accuracy is stored as 1," in caplog.text
    assert lab.doctor().problems.empty


def colleagues(tmp_path, count):
    """Caches in folders of one name. They share a task, and each has its own idea of a suite, quality and measure."""
    labs = [Lab(tmp_path / str(number) / "cache") for number in range(count)]
    for number, lab in enumerate(labs):
        lab.run([add_toy(lab), add_toy(lab, number + 1, f"own{number}", suite="mine")], "zeror", jobs=1)
        lab.add_quality("q", lambda X, y, value=number: value)
        lab.add_measure("m", lambda lines, value=number: value)
    return labs


def test_a_run_stays_one_run_under_whatever_origin_it_comes_back(tmp_path):
    query = "SELECT origin, count(*) FROM results GROUP BY 1"
    ada, bob = colleagues(tmp_path, 2)
    with ada, bob:
        ada.import_cache(bob.cache, origin="bob")
        bob.import_cache(ada.cache, origin="ada")
        assert ada.import_cache(bob.cache, origin="robert").new_runs == 0
        assert values(ada, query) == [("bob", 2), ("local", 2)] and values(bob, query) == [("ada", 2), ("local", 2)]
        assert ada.import_cache(bob.cache).new_local_runs == 1
        assert values(ada, query) == [("bob", 1), ("local", 3)] and ada.run("own1", "zeror", dry_run=True).empty
        assert ada.doctor().problems.empty


def test_a_run_that_becomes_ours_keeps_what_the_other_cache_has_lost(rich, lab):
    lab.import_cache(rich.cache, origin="ada")
    query = "SELECT count(predictions), count(auc), (SELECT count(*) FROM fold), (SELECT count(*) FROM trial) FROM run"
    before = values(lab, query)
    shutil.rmtree(rich.cache / "predictions")
    tamper(rich.cache, "DELETE FROM fold; DELETE FROM trial; UPDATE run SET auc = NULL")
    assert lab.import_cache(rich.cache).new_local_runs == 8
    assert values(lab, query) == before and lab.doctor().problems.empty


def test_merging_back_and_forth_gives_each_thing_one_name(tmp_path):
    labs = colleagues(tmp_path, 3)
    for _ in range(2):
        for into, source in permutations(labs, 2):
            into.import_cache(source.cache)
    for lab in labs:
        with lab:
            for view, name, value, condition in [
                ("suites", "suite", "task", "TRUE"),
                ("qualities", "name", "value", "name GLOB 'q*'"),
                ("other_results", "measure", "value", "TRUE"),
            ]:
                pairs = values(lab, f"SELECT DISTINCT {name}, {value} FROM {view} WHERE {condition}")
                assert [len(pairs), *(len(set(column)) for column in zip(*pairs, strict=True))] == [3, 3, 3]
