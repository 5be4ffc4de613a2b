"""A cache that commit 7d0a6d4 made, with runs of every kind, a publication queue, and a hub's users and keys."""

import gzip
import json
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from openmeta import Lab
from openmeta.hub.keys import user_of
from openmeta.store import schema
from tests.caches.make import OPTIMISTIC, TUNED, rows_of_views
from tests.toy import tamper

FIXTURE = Path(__file__).parents[1] / "caches/first-release"
EXPECTED = json.loads(gzip.decompress((FIXTURE / "expected.json.gz").read_bytes()))
FILTERED = [f"{kind}(oner, members=[oner, zeror], folds=2)" for kind in ("gfilter", "afilter")]
# It dies as SQLite starts the statement that has the given words. With one page of memory, changes are on the disk.
KILLED = """
import os, signal, sqlite3, sys
from pathlib import Path
from openmeta.store import migration
connection = sqlite3.connect(sys.argv[1], isolation_level=None)
connection.execute("PRAGMA cache_size = 1")
connection.set_trace_callback(lambda statement: sys.argv[2] in statement and os.kill(os.getpid(), signal.SIGKILL))
migration.bring_up_to_date(connection, Path(sys.argv[1]))
"""


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(FIXTURE, tmp_path / "old")


def rows_of_tables(cache, columns=None):
    """Return each table's columns, or those given, and its rows in them."""
    with closing(sqlite3.connect(f"{(cache / 'openmeta.db').as_uri()}?immutable=1", uri=True)) as connection:
        query = "SELECT t.name, group_concat(c.name) FROM sqlite_schema AS t, pragma_table_info(t.name) AS c "
        columns = columns or dict(connection.execute(f"{query} WHERE t.type = 'table' GROUP BY 1"))
        return columns, {name: set(connection.execute(f"SELECT {columns[name]} FROM {name}")) for name in columns}


def assert_whole(folder):
    with Lab(folder / "cache") as lab:
        found = rows_of_views(lab)
    for view, rows in EXPECTED["views"].items():
        kept = [[row[name] for name in rows[0]] for row in found[view]]
        assert sorted(kept, key=repr) == sorted((list(row.values()) for row in rows), key=repr)
    columns, rows = rows_of_tables(FIXTURE / "cache")
    assert rows_of_tables(folder / "cache", columns)[1] == rows
    with Lab(folder / "cache") as lab:
        for run_id, predictions in EXPECTED["predictions"].items():
            assert lab.predictions(int(run_id)).to_dict("list") == predictions
        assert {user_of(lab._store, key) for key in EXPECTED["keys"].values()} == {"ada", "bob"}
        assert lab.run("toy", ["zeror", "oner", TUNED, OPTIMISTIC, *FILTERED], dry_run=True).empty
        assert lab.study(folder / "study/study.toml", dry_run=True).empty
        assert lab.doctor(dry_run=True).problems.empty and len(lab.sql("SELECT 1 FROM results")) == 17


def test_the_fixture_has_what_it_is_for():
    views = EXPECTED["views"]
    assert {row["state"] for row in views["publications"]} == {"queued", "scored"}
    assert {row["chooser"] for row in views["trials"]} >= {"tune", "afilter"} and len(EXPECTED["predictions"]) == 12
    assert len({row["origin"] for row in views["results"]}) == 4


def test_it_opens_whole(old):
    assert_whole(old)


@pytest.mark.skipif(sys.platform == "win32", reason="it needs SIGKILL")
@pytest.mark.parametrize("words", ["ALTER TABLE fold", "CREATE VIEW trials", "COMMIT"])
def test_it_opens_whole_after_a_migration_was_killed(old, words):
    database = old / "cache/openmeta.db"
    assert subprocess.run([sys.executable, "-c", KILLED, database, words]).returncode == -signal.SIGKILL
    assert Path(f"{database}-wal").stat().st_size > 0, "nothing of the migration had reached the disk"
    assert_whole(old)


def test_own_views_and_rows_that_another_tool_left_do_not_stop_it(old, tmp_path):
    tamper(old / "cache", "CREATE VIEW best AS SELECT max(accuracy) AS top FROM results; DELETE FROM run WHERE id = 1")
    with Lab(old / "cache") as lab:
        assert lab.sql("SELECT top FROM best")["top"][0] == 0.99
        assert len(lab.export(tmp_path / "out", tasks="toy")) == len(schema.views())
        assert lab.doctor().problems["is_repaired"].all()
