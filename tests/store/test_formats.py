"""Caches of other releases, and caches in other places."""

import gzip
import json
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from openmeta import Lab, OpenMetaError
from openmeta.store import schema
from openmeta.store.database import Database
from tests.caches.make import OPTIMISTIC, rows_of_views
from tests.toy import contents, every_byte, tamper, toy_frame

FIXTURES = sorted((Path(__file__).parents[1] / "caches").glob("format-*"))
# It rebuilds a table that others depend on, and cannot be done twice.
STEP = """
CREATE TABLE new_suite (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, note TEXT);
INSERT INTO new_suite SELECT id, name, 'migrated' FROM suite;
DROP TABLE suite;
ALTER TABLE new_suite RENAME TO suite;
CREATE TABLE once (x)
"""


def layout(database):
    """Tables by their columns, since an altered table's SQL is worded otherwise; all else by its SQL."""
    entries = database.rows("SELECT type, name, sql FROM sqlite_schema WHERE sql NOT NULL")
    columns = 'SELECT name, type, "notnull", dflt_value, pk FROM pragma_table_info(?)'
    return {
        name: list(map(tuple, database.rows(columns, (name,)))) if kind == "table" else sql
        for kind, name, sql in entries
    }


@pytest.fixture
def old(tmp_path):
    with Lab(tmp_path / "old") as lab:
        lab.run(lab.add(toy_frame(), "class", name="toy", procedure="2", suite="toys"), "zeror")
    return lab.cache


def add_step(monkeypatch, step=STEP):
    monkeypatch.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, step))


def test_every_format_has_a_fixture():
    assert {each.name for each in FIXTURES} == {f"format-{number + 1}" for number in range(schema.version())}


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_a_cache_of_each_format_opens_whole_and_needs_no_new_run(fixture, tmp_path, lab):
    folder = shutil.copytree(fixture, tmp_path / "copy")
    with Lab(folder / "cache") as opened:
        assert layout(opened._store.database) == layout(lab._store.database), "the schema changed without a migration"
        found = rows_of_views(opened)
        for view, rows in json.loads(gzip.decompress((folder / "views.json.gz").read_bytes())).items():
            kept = [[row[name] for name in rows[0]] for row in found[view]]
            assert sorted(kept, key=repr) == sorted((list(row.values()) for row in rows), key=repr)
        checkup = opened.doctor(dry_run=True)
        assert checkup.problems.empty and checkup.disk_use.set_index("part").loc["predictions", "files"] == 9
        assert opened._store.runs.direction("errors") == -1
        assert opened.run("toy", OPTIMISTIC, dry_run=True).empty
        assert opened.study(folder / "study/study.toml", dry_run=True).empty
    assert lab.study(folder / "study/study.toml", dry_run=True).empty
    assert lab.import_cache(fixture / "cache").new_runs == 8


def test_a_migration_backs_up_first_and_happens_once_among_many(old, monkeypatch):
    before, version = contents(old)[1], schema.version()
    add_step(monkeypatch)
    together = threading.Barrier(6)

    def count(_):
        with closing(Database(old / "openmeta.db")) as database:
            together.wait()
            return database.value("SELECT count(*) FROM suites JOIN suite ON suite = name WHERE note = 'migrated'")

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(count, range(6))) == [1] * 6
    with closing(sqlite3.connect(old / f"openmeta.format{version}.db")) as backup:
        assert list(backup.iterdump()) == before and backup.execute("PRAGMA user_version").fetchone() == (version,)


@pytest.mark.parametrize("ending", ["SELECT nonsense", "DELETE FROM task"])
def test_a_migration_that_fails_changes_nothing(old, monkeypatch, ending):
    before = contents(old)
    with monkeypatch.context() as patch, Lab(old) as lab, pytest.raises(OpenMetaError, match="it is unchanged"):
        add_step(patch, f"{STEP};\n{ending}")
        lab.sql("SELECT 1")
    with Lab(old) as lab:
        assert len(lab.sql("SELECT * FROM results")) == 1 and contents(old) == before


def test_an_older_cache_is_imported_or_read_without_a_change(old, lab, monkeypatch):
    before = every_byte(old)
    add_step(monkeypatch, "UPDATE suite SET name = 'migrated'")
    lab.import_cache(old)
    monkeypatch.setattr(Database, "is_read_only", True)
    with Lab(old) as read_only:
        for each in (lab, read_only):
            assert each.sql("SELECT suite FROM suites")["suite"].tolist() == ["migrated"]
        with pytest.raises(OpenMetaError, match="is read-only"):
            read_only.run("toy", "oner")
    assert every_byte(old) == before


def test_a_newer_cache_keeps_every_byte_even_after_a_crash(old, tmp_path, command):
    with Lab(old) as running:
        running.sql("SELECT 1")
        tamper(old, "PRAGMA user_version = 99")
        crashed = shutil.copytree(old, tmp_path / "crashed")
        with pytest.raises(OpenMetaError, match="has format 99"):
            running.run("toy", "oner")
    for cache in (old, crashed):
        before = {path: content for path, content in every_byte(cache).items() if not path.name.endswith("-shm")}
        for arguments in (["doctor", "--free"], ["delete", "--run", "1", "--yes"], ["export", tmp_path / "out"]):
            assert "has format 99" in command("--cache", cache, *arguments).err
        assert {
            path: content for path, content in every_byte(cache).items() if not path.name.endswith("-shm")
        } == before


READER = """
import os, sys
import openmeta.analysis.tables, openmeta.exchange.client, openmeta.lab, openmeta.store.listings
import openmeta.upkeep.deleting, openmeta.upkeep.doctor, psutil, pyarrow.pandas_compat
from openmeta.cli.entry import execute
if os.getuid() == 0:
    os.setuid(65534)
for cache in sys.argv[1:]:
    for words in (["list", "runs"], ["show", "predictions", "1"], ["doctor"], ["delete", "--run", "1", "--yes"]):
        print("status", execute(["--cache", cache, *words]))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it needs Unix permissions")
def test_a_read_only_cache_opens_with_whatever_side_files_it_has(old):
    with tempfile.TemporaryDirectory() as scratch:
        closed = shutil.copytree(old, Path(scratch, "closed"))
        with Lab(old) as lab:
            lab.run("toy", "oner")
            crashed = shutil.copytree(old, Path(scratch, "crashed"))
        without = shutil.copytree(crashed, Path(scratch, "without"), ignore=shutil.ignore_patterns("*-shm"))
        for path in (Path(scratch), *Path(scratch).rglob("*")):
            path.chmod(0o555)
        before = every_byte(scratch)
        done = subprocess.run([sys.executable, "-c", READER, closed, crashed, without], capture_output=True, text=True)
        statuses = [line[-1] for line in done.stdout.splitlines() if line.startswith("status")]
        assert statuses == list("0001") * 3 and done.stderr.count("is read-only; copy it") == 3, done.stderr
        assert done.stdout.count("oner") == 2 and every_byte(scratch) == before


@pytest.mark.parametrize(("kind", "is_remote"), [("nfs4", True), ("fuse.sshfs", True), ("ext4", False)])
def test_a_network_disk_gets_one_warning(tmp_path, monkeypatch, caplog, kind, is_remote):
    mounts = {"/": "nfs", str(tmp_path): kind, str(tmp_path / "cac"): "cifs"}
    partitions = [SimpleNamespace(mountpoint=place, fstype=each, opts="rw") for place, each in mounts.items()]
    monkeypatch.setattr("psutil.disk_partitions", lambda all: partitions)
    for _ in range(2):
        with Lab(tmp_path / "cache") as lab:
            lab._store.memo.put("key", b"")
    assert caplog.text.count("is on a network disk") == is_remote
