import _thread
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from openmeta.data.predictions import Predictions
from openmeta.errors import InputError, OpenMetaError
from openmeta.flows.setup import Setup
from openmeta.store import schema
from openmeta.store.aliases import server_name
from openmeta.store.files import DamagedFile
from openmeta.store.runs import Run
from openmeta.store.store import Store
from tests.toy import contents, toy_task

SETUP = Setup("flow", "flow")


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "cache") as opened:
        yield opened


def test_reading_makes_no_file_and_writing_makes_a_versioned_one(store):
    assert store.sql("SELECT * FROM results").empty
    assert not store.folder.exists()
    store.setups.add(SETUP)
    with closing(sqlite3.connect(store.database.path)) as other:
        assert other.execute("PRAGMA user_version").fetchone() == (schema.version(),)
        assert other.execute("PRAGMA journal_mode").fetchone() == ("wal",)


@pytest.mark.parametrize(
    ("change", "complaint"), [("PRAGMA user_version = 99", "has format 99"), ("PRAGMA application_id = 1", "not an")]
)
def test_a_newer_or_foreign_database_is_refused_untouched(store, change, complaint):
    store.database.write(change)
    store.close()
    before = contents(store.folder)
    with pytest.raises(OpenMetaError, match=complaint):
        store.tasks.add(toy_task(), "toy")
    assert contents(store.folder) == before


def test_a_file_that_is_no_database_is_named(store):
    store.folder.mkdir()
    store.database.path.write_text("just some words, " * 100)
    with pytest.raises(OpenMetaError, match=r"openmeta\.db: file is not a database"):
        store.sql("SELECT 1")


def test_a_task_comes_back_as_it_went_in(store):
    task = toy_task(classes=3)
    loaded = store.tasks.load(store.tasks.add(task, "toy"))
    assert loaded.dataset.to_frame().equals(task.dataset.to_frame())
    assert [split.train.tolist() for split in loaded.splits] == [split.train.tolist() for split in task.splits]


def test_a_damaged_file_is_named(store):
    task_id = store.tasks.add(toy_task(), "toy")
    file = next((store.folder / "datasets").iterdir())
    file.write_bytes(file.read_bytes()[:-40])
    with pytest.raises(DamagedFile, match=file.name):
        store.tasks.load(task_id)


def test_names(store):
    first = store.tasks.add(toy_task(), "toy")
    assert store.tasks.add(toy_task(name="twin"), "twin") == store.tasks.find("twin") == first
    with pytest.raises(InputError, match="already means a task with other data"):
        store.tasks.add(toy_task(seed=1), "toy")
    with pytest.raises(InputError, match="a number means an OpenML id"):
        store.tasks.add(toy_task(seed=1), "59")
    with pytest.raises(InputError, match="did you mean 'toy'"):
        store.tasks.find("tyo")


def test_one_id_on_two_servers_is_two_tasks(store):
    public, private = store.tasks.stub("openml.org", 59), store.tasks.stub("hub:8000", 59)
    assert [store.tasks.find(59, server) for server in ("openml.org", "hub:8000")] == [public, private]
    assert store.sql("SELECT task FROM tasks ORDER BY task_id")["task"].tolist() == ["59", "59@hub:8000"]


def test_equal_hashes_make_one_task_and_keep_all_results(store):
    local, stub = store.tasks.add(toy_task(), "toy"), store.tasks.stub("openml.org", 59, 61, "iris")
    setup_id = store.setups.add(SETUP)
    for task_id in (local, stub):
        store.runs.put(Run(task_id, setup_id, "table", "1", measures={"accuracy": 0.5}))
    store.tasks.add_suite("all", [stub])
    store.qualities.put(store.tasks.dataset_id(stub), "openml.org", {"NumberOfClasses": 2})
    assert store.tasks.attach(stub, toy_task()) == local == store.tasks.find(59, "openml.org")
    assert store.sql("SELECT task FROM results")["task"].tolist() == ["toy", "toy"]
    assert store.tasks.suite("all") == [local]
    assert store.sql("SELECT dataset, source FROM qualities").values.tolist() == [["toy", "openml.org"]]


def test_a_task_learns_its_dataset_later(store):
    first, second = store.tasks.stub("s", 1, 7, "seven"), store.tasks.stub("s", 2)
    assert store.tasks.dataset_id(first) != store.tasks.dataset_id(second)
    store.tasks.stub("s", 2, 7)
    assert store.tasks.dataset_id(first) == store.tasks.dataset_id(second)


def test_a_run_is_stored_once_and_gains_what_it_lacked(store):
    cell = (store.tasks.add(toy_task(), "toy"), store.setups.add(SETUP), "hub", "7")
    numbers = np.array([0, 1], dtype=np.int32)
    predictions = Predictions(*[numbers] * 5, np.array([[0.75, 0.25], [0.1, 0.9]]))
    first = store.runs.put(Run(*cell, measures={"accuracy": 0.5, "odd": 2.0}, folds={(0, 1, 0): {"accuracy": 1.0}}))
    assert store.runs.put(Run(*cell, measures={"auc": 0.7}, predictions=predictions)) == first
    run = store.runs.load(first)
    assert (run.measures, run.folds) == ({"accuracy": 0.5, "auc": 0.7, "odd": 2.0}, {(0, 1, 0): {"accuracy": 1.0}})
    assert store.runs.predictions(first).probabilities.tolist() == [[0.75, 0.25], [0.1, 0.9]]


def test_a_failed_transaction_leaves_nothing(store):
    with pytest.raises(KeyboardInterrupt), store.transaction():
        store.setups.add(SETUP)
        raise KeyboardInterrupt
    assert store.setups.find(SETUP) is None


@given(
    st.dictionaries(st.text(max_size=5), st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5))
)
def test_parameters_keep_their_types(tmp_path, parameters):
    with Store(tmp_path / "cache") as store:
        setup = Setup("it's a '; DROP TABLE run; --", "x", parameters=parameters)
        assert store.setups.load(store.setups.add(setup)).key == setup.key


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM setup",
        "DELETE FROM results",
        "WITH x AS (SELECT 1) UPDATE flow SET name = 'x'",
        "DROP VIEW results",
        "CREATE TEMP TABLE t (x)",
        "ATTACH '{folder}/other.db' AS other",
        "VACUUM INTO '{folder}/copy.db'",
        "PRAGMA user_version = 5",
        "UPDATE sqlite_master SET sql = ''",
        "SELECT 1; DELETE FROM setup",
        "BEGIN",
    ],
)
def test_sql_only_reads(store, statement):
    store.setups.add(SETUP)
    before = contents(store.folder)
    with pytest.raises(InputError):
        store.sql(statement.format(folder=store.folder))
    assert contents(store.folder) == before
    assert list(store.folder.glob("*.db")) == [store.database.path]


def test_a_slip_in_sql_gets_the_nearest_name(store):
    with pytest.raises(InputError, match="did you mean 'accuracy'"):
        store.sql("SELECT acuracy FROM results")
    with pytest.raises(InputError, match="did you mean 'results'"):
        store.sql("SELECT * FROM result")


@pytest.mark.parametrize(
    ("condition", "names"),
    [
        ("NumberOfInstances < 50", ["small"]),
        ("NumberOfInstances / NumberOfClasses >= 30 AND NOT year = 1990", ["large"]),
        ("year between 1980 and 1995 or dataset == 'large'", ["small", "large"]),
        ("""`group` in ("it's", 'b')""", ["small"]),
        ("year is null", []),
    ],
)
def test_conditions(store, condition, names):
    for name, rows, properties in [("small", 20, {"year": 1990, "group": "it's"}), ("large", 60, {"year": 2001})]:
        store.tasks.set_properties(store.tasks.add(toy_task(name=name, rows=rows), name), properties)
    store.qualities.compute_missing(store.tasks.select())
    assert [store.tasks.name(each) for each in store.tasks.select(where=condition)] == names


@pytest.mark.parametrize("condition", ["NumberOfInstance < 5", "1 <", "1; DROP TABLE task", "sqlite_version() > 1"])
def test_bad_conditions(store, condition):
    store.qualities.compute_missing([store.tasks.add(toy_task(), "toy")])
    with pytest.raises(InputError, match="condition"):
        store.tasks.select(where=condition)


def test_ways_to_write_a_server():
    assert {server_name(each) for each in ["https://www.openml.org/api/v1/xml/", "openml.org"]} == {"openml.org"}
    assert server_name("http://user:secret@127.0.0.1:8000/api/v1/xml") == "127.0.0.1:8000"


def test_processes_share_a_cold_cache(store):
    program = (
        "import sys; from pathlib import Path; from openmeta.store.database import Database\n"
        "database = Database(Path(sys.argv[1]))\n"
        "for n in range(30): database.write('INSERT INTO memo VALUES (?, 0)', [f'{sys.argv[2]}-{n}'])"
    )
    writers = [subprocess.Popen([sys.executable, "-c", program, store.database.path, str(n)]) for n in range(8)]
    assert [writer.wait(120) for writer in writers] == [0] * 8
    assert store.database.value("SELECT count(*) FROM memo") == 240


def test_ctrl_c_ends_a_long_query(store, ctrl_c):
    connection, finished = store.database.connection(), []
    connection.create_function("start", 0, lambda: threading.Timer(0.1, _thread.interrupt_main).start() or 0)
    connection.create_function("finish", 1, finished.append)
    counting = "WITH RECURSIVE n(i) AS (SELECT start() UNION ALL SELECT i + 1 FROM n WHERE i < 1e8)"
    with pytest.raises(KeyboardInterrupt):
        store.sql(f"{counting} SELECT finish(max(i)) FROM n")
    assert not finished


def test_storing_many_at_once_equals_storing_one_by_one(tmp_path):
    setups = [Setup(f"f{n % 2}", f"f(n={n})", parameters={"n": n, "none": None}) for n in (3, 1, 3, 2)]
    outcomes = []
    for at_once in (True, False):
        with Store(tmp_path / str(at_once)) as store:
            task_id, known = store.tasks.stub("server", 1), store.setups.add(setups[1])
            store.runs.put(Run(task_id, known, "server", measures={"kappa": 0.5}, created="then"))
            ids = store.setups.add_many(setups) if at_once else list(map(store.setups.add, setups))
            measures = [{"accuracy": 0.1}, {"accuracy": 0.2}, {"auc": 0.3}, {"odd": 0.4}]
            runs = [
                Run(task_id, each, "server", measures=values, created="now")
                for each, values in zip(ids, measures, strict=True)
            ]
            run_ids = store.runs.put_many(runs) if at_once else list(map(store.runs.put, runs))
            tables = [
                store.sql(f"SELECT * FROM {view}").to_csv() for view in ("results", "other_results", "parameters")
            ]
            outcomes.append((ids, run_ids, tables))
    assert outcomes[0] == outcomes[1] and outcomes[0][1] == [2, 1, 2, 3]
