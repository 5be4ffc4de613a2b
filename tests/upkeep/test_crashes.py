import errno
import subprocess
import sys
from pathlib import Path

import pytest
from pyarrow.parquet import write_table

from openmeta import OpenMetaError
from openmeta.store import disks
from openmeta.store.memo import StoredMemo
from openmeta.store.runs import Run
from tests.caches.make import TUNED
from tests.servers import run_flows
from tests.toy import contents, toy_frame


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_a_few_rounds_of_kills_full_disks_and_crowds():
    command = [sys.executable, "-m", "benchmarks.crashes", "--kills", "4", "--full-disks", "2", "--crowds", "1"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0 and done.stdout.count("all sound") == 6, done.stderr


def test_a_full_database_is_one_line_and_keeps_what_it_had(rich):
    before = contents(rich.cache)
    rich._store.database.rows("PRAGMA max_page_count = 1")
    with pytest.raises(OpenMetaError, match=r"^the disk of .* is full; free some space"):
        rich._store.memo.put("large", bytes(2**20))
    assert contents(rich.cache) == before


def test_a_disk_that_is_full_for_a_moment_fails_no_trial(lab, monkeypatch):
    def full(*_):
        raise disks.full(lab.cache)

    monkeypatch.setattr("openmeta.runner.fold_memo._SECONDS_BETWEEN_REPORTS", -1)
    monkeypatch.setattr(StoredMemo, "add", full)
    assert lab.run(lab.add(toy_frame(), "class", name="toy", procedure="2"), TUNED, jobs=1)["status"].tolist() == ["ok"]
    assert lab.sql("SELECT * FROM trials WHERE reason NOT NULL").empty


def test_a_full_disk_ends_a_pull_and_is_not_blamed_on_the_server(hub, command, monkeypatch):
    run_flows(hub.store, [1], "zeror")

    def write(table, path, **options):
        if "predictions" in getattr(path, "parts", ()):
            raise OSError(errno.ENOSPC, "No space left on device")
        write_table(table, path, **options)

    monkeypatch.setattr("pyarrow.parquet.write_table", write)
    outcome = command("--server", hub.address, "pull", "runs", "--task", "1", "--predictions")
    assert outcome.err.splitlines()[-1].startswith("error: the disk of") and "partial" not in outcome.err


def test_a_second_process_cannot_change_a_finished_run(rich):
    store, before = rich._store, contents(rich.cache)
    first = store.runs.load(1)
    for rival in ({"status": "failed", "reason": "timeout"}, {"measures": {"cpu_seconds": 9.0}}):
        assert store.runs.put(Run(first.task_id, first.setup_id, **rival)) == 1
    assert contents(rich.cache) == before
