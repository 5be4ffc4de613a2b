"""Kills, full disks and many processes at once, against a hub on loopback: python -m benchmarks.crashes

Each command runs in a fork of this process, whose imports are done, so that a kill falls on the work. Linux only.
Any fault ends the script with a traceback.
"""

import argparse
import gc
import hashlib
import io
import math
import os
import random
import resource
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, redirect_stderr, redirect_stdout, suppress
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import pyarrow.parquet as pq

from openmeta import Lab
from openmeta.cli.entry import execute
from openmeta.hub import server
from openmeta.hub.app import create_app
from openmeta.store.store import Store
from tests.toy import toy_frame

FLOWS = ["zeror", "oner", "tune(oner, method=random, trials=2, folds=2)"]
COMMANDS = {
    "pulling": ["pull", "runs", "--task", "1", "2", "--predictions"],
    "running": ["run", "--task", "1", "2", "own", "--flow", *FLOWS, "--jobs", "1"],
    "publishing": ["publish", "--dataset", "own"],
}
# The last one kills the hub with the publisher.
SCENES = [*COMMANDS, "publishing, hub too"]
QUERIES = [
    "SELECT task, setup, origin, status, accuracy, auc FROM results",
    "SELECT task, setup, origin, repeat, fold, accuracy FROM fold_results",
    "SELECT task, setup, fold, number, parameters, score, selected FROM trials",
    "SELECT task, setup, fold, iteration, score FROM traces",
    "SELECT task, setup, state, server_accuracy FROM publications",
    "SELECT task, setup, finding FROM audits",
    "SELECT task, dataset, has_data FROM tasks",
    "SELECT dataset, source, name, value FROM qualities",
]
FINISHED = "SELECT id, created, cpu_seconds FROM run WHERE origin IN ('local', 'upload')"


def command(name: str, cache: Path, address: str) -> int:
    return execute(["--cache", str(cache), "--server", address, *COMMANDS[name]])


def add_own_task(cache: Path) -> None:
    with Lab(cache) as lab:
        lab.add(toy_frame(3), "class", name="own", procedure="4")


def fork(work: Callable[[], Any], log: Path) -> int:
    sys.stdout.flush()
    if pid := os.fork():
        return pid
    status = 99
    try:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
        status = work() or 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def wait(pid: int) -> int:
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def kill(pid: int) -> bool:
    """Whether it was still at work."""
    os.kill(pid, signal.SIGKILL)
    return wait(pid) == -signal.SIGKILL


def finished(cache: Path) -> set[tuple]:
    """Its read-only connection leaves the log as it finds it."""
    with (
        suppress(sqlite3.OperationalError),
        closing(sqlite3.connect(f"file:{cache}/openmeta.db?mode=ro", uri=True)) as db,
    ):
        return set(db.execute(FINISHED))
    return set()  # There is no database yet.


def check_sound(cache: Path) -> None:
    """SQLite's integrity check passes, every row has its file, and every file under a final name is whole."""
    if (cache / "openmeta.db").exists():
        with Lab(cache) as lab:
            problems = lab.doctor(dry_run=True).problems
            assert problems.empty, problems.to_string()
    for file in cache.rglob("*.parquet"):
        pq.ParquetFile(file).read(use_threads=False)


def outcome(cache: Path) -> list[Counter]:
    """All that must not depend on what happened on the way, with each row as often as it is there."""
    with Store(cache) as store:
        if cache.name == "hub":  # It computes them when it is first asked, and only a retry asks.
            store.qualities.compute_missing(store.tasks.select())
        tables = [Counter(map(tuple, store.database.rows(query))) for query in QUERIES]
        files = store.database.column("SELECT predictions FROM run WHERE predictions NOT NULL")
    return [*tables, Counter(hashlib.sha256((cache / file).read_bytes()).digest() for file in files)]


class Undisturbed(NamedTuple):
    seconds: float  # of CPU time, with the hub's
    cache: list[Counter]
    hub: list[Counter]
    growth: int  # bytes


class Stage:
    """A cache and a hub that can be put back to where they were before each command."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.cache, self.hub, self.log = folder, folder / "cache", folder / "hub", folder / "log"
        self._listener = server._listening("127.0.0.1", 0)
        self.address, self._hub_pid = server._address(self._listener), 0
        self.undisturbed: dict[str, Undisturbed] = {}

    def rehearse(self) -> None:
        with Lab(self.hub) as lab:
            names = [lab.add(toy_frame(seed), "class", name=f"set{seed}", procedure="2") for seed in (1, 2)]
            lab.run(names, [f"oner(min_bucket={size})" for size in (3, 4, 5)], jobs=1)
        self._warm_up()
        for name in COMMANDS:
            if name == "running":
                add_own_task(self.cache)
            for part in (self.cache, self.hub):
                part.mkdir(exist_ok=True)
                shutil.copytree(part, self.folder / name / part.name)
            before = _size(self.cache)
            with self.serving():
                seconds = self.watch(pid := self.start(name), math.inf)
                assert wait(pid) == 0, self.log.read_text()
            self.undisturbed[name] = Undisturbed(
                seconds, outcome(self.cache), outcome(self.hub), _size(self.cache) - before
            )

    def reset(self, name: str) -> None:
        for part in (self.cache, self.hub):
            for entry in part.iterdir():
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
            shutil.copytree(self.folder / name / part.name, part, dirs_exist_ok=True)

    @contextmanager
    def serving(self) -> Iterator[None]:
        self._start_hub()
        try:
            yield
        finally:
            kill(self._hub_pid)

    def crash_hub(self) -> None:
        before = finished(self.hub)
        kill(self._hub_pid)
        check_sound(self.hub)
        assert before <= finished(self.hub)
        self._start_hub()

    def start(self, name: str, prepare: Callable[[], Any] = lambda: None, log: Path | None = None) -> int:
        def work() -> int:
            prepare()
            return command(name, self.cache, self.address)

        return fork(work, log or self.log)

    def watch(self, pid: int, seconds: float) -> float:
        """Until it ends, or has spent this much CPU time with the hub: a clock that other load does not stretch."""
        processes = [psutil.Process(pid), psutil.Process(self._hub_pid)]
        while True:
            has_ended = os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            spent = sum(sum(each.cpu_times()[:2]) for each in processes)
            if has_ended or spent >= seconds:
                return spent
            time.sleep(0.005)

    def finish(self, name: str) -> None:
        assert wait(self.start(name)) == 0, self.log.read_text()

    def check_resumes(self, name: str, kept: set[tuple]) -> None:
        self.finish(name)
        assert kept <= finished(self.cache), "a finished run was lost or done again"
        self.check_outcome(name)

    def check_outcome(self, name: str) -> None:
        for part, expected in ((self.cache, self.undisturbed[name].cache), (self.hub, self.undisturbed[name].hub)):
            for found, wanted in zip(outcome(part), expected, strict=True):
                assert found == wanted, f"after {name}, {part.name} has {found - wanted} and lacks {wanted - found}"

    def _warm_up(self) -> None:
        """Do it all once here, or each fork would import and load the same things again."""
        cache, hub = self.folder / "warm", shutil.copytree(self.hub, self.folder / "warm-hub")
        add_own_task(cache)
        with Store(hub) as store, server.running_hub(store) as address:
            with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as said:
                statuses = [command(name, cache, address) for name in COMMANDS]
            assert not any(statuses), said.getvalue()
        gc.freeze()

    def _start_hub(self) -> None:
        def serve(listener: socket.socket = self._listener) -> None:
            server._server(create_app(Store(self.hub))).run([listener])

        self._hub_pid = fork(serve, self.folder / "hub-log")


def _size(folder: Path) -> int:
    return sum(-(-file.stat().st_size // 4096) * 4096 for file in folder.rglob("*") if file.is_file())


def _progress(cache: Path) -> int:
    with Store(cache) as store:
        return store.database.value("SELECT count(*) + count(predictions) FROM run")


def kill_once(stage: Stage, scene: str, share: float) -> int:
    """At this share of the command's time. Returns how many runs and files the cache or the hub had gained by then."""
    name = scene.partition(",")[0]
    written = stage.hub if name == "publishing" else stage.cache
    longest = stage.undisturbed[name].seconds
    while True:
        stage.reset(name)
        with stage.serving():
            before = _progress(written)
            stage.watch(pid := stage.start(name), share * longest)
            kept = finished(stage.cache)
            if not kill(pid):  # Too late, so it does not count.
                longest *= 0.9
                continue
            if scene != name:
                stage.crash_hub()
            # A copy is examined, so that the command itself has to recover from the log.
            wreck = shutil.copytree(stage.cache, stage.folder / "wreck")
            check_sound(wreck)
            gained = _progress(wreck if written == stage.cache else written) - before
            shutil.rmtree(wreck)
            stage.check_resumes(name, kept)
            return gained


@contextmanager
def small_disk(folder: Path) -> Iterator[bool]:
    """Whether a tmpfs could be mounted there."""
    mount = ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", str(folder)]
    is_mounted = bool(shutil.which("mount")) and subprocess.run(mount, capture_output=True).returncode == 0
    try:
        yield is_mounted
    finally:
        if is_mounted:
            subprocess.run(["umount", str(folder)], check=True)


def fill_disk_once(stage: Stage, name: str, is_mounted: bool, dice: random.Random) -> None:
    """Without a disk of our own, no file may grow past a limit instead."""
    most = 4 * stage.undisturbed[name].growth + 2**19  # The log takes more than the database gains.
    filler = stage.cache / "filler"
    while True:
        stage.reset(name)
        room = dice.randrange(most)
        limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (room + 4096, room + 4096))
        with stage.serving():
            if is_mounted:
                filler.write_bytes(bytes(max(shutil.disk_usage(stage.cache).free - room, 0)))
            status = wait(stage.start(name) if is_mounted else stage.start(name, limit))
            filler.unlink(missing_ok=True)
            if status == 0:  # There was room after all.
                stage.check_outcome(name)
                most = room
                continue
            said = stage.log.read_text()
            errors = [
                line for line in said.splitlines() if "full" in line or "error" in line.lower() or "large" in line
            ]
            assert status == 1 and errors == said.splitlines()[-1:], said
            assert not is_mounted or "is full; free some space" in errors[0], said
            check_sound(stage.cache)
            stage.check_resumes(name, finished(stage.cache))
            return


def crowd_once(stage: Stage) -> int:
    """Eight processes pull, run and publish the same things, on no cache at all. Returns the reader's queries."""
    stage.reset("pulling")
    stage.cache.rmdir()
    stop, tally = stage.folder / "stop", stage.folder / "tally"
    stop.unlink(missing_ok=True)

    def prepare() -> None:
        assert command("pulling", stage.cache, stage.address) == 0
        add_own_task(stage.cache)
        assert command("running", stage.cache, stage.address) == 0

    def read() -> None:
        queries = 0
        while not stop.exists():
            with Lab(stage.cache) as lab:
                lab.sql("SELECT count(*) FROM results")
                queries += 1
                if queries % 20 == 0 and lab._store.database.path.exists():
                    assert lab.doctor(free=True).problems.empty
            time.sleep(0.05)
        tally.write_text(str(queries))

    with stage.serving():
        logs = [stage.folder / f"log{number}" for number in range(9)]
        reader = fork(read, logs[8])
        # None publishes before all have pulled, or what there is to pull would depend on their order.
        arrived, awaited = os.pipe()

        def meet() -> None:
            try:
                prepare()
            finally:
                os.close(awaited)
            os.read(arrived, 1)

        workers = [stage.start("publishing", meet, log) for log in logs[:8]]
        os.close(arrived)
        os.close(awaited)
        statuses = [wait(pid) for pid in workers]
        stop.touch()
        for status, log in zip([*statuses, wait(reader)], logs, strict=True):
            assert status == 0 and "locked" not in log.read_text(), log.read_text()
    check_sound(stage.cache)
    stage.check_outcome("publishing")
    return int(tally.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for option, default in (("--kills", 50), ("--full-disks", 30), ("--crowds", 3), ("--seed", 0)):
        parser.add_argument(option, type=int, default=default)
    options = parser.parse_args()
    dice = random.Random(options.seed)
    os.environ["OPENMETA_API_KEY"] = "key"
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CONFIG_HOME"] = scratch
        stage = Stage(Path(scratch))
        stage.rehearse()
        for scene, count in Counter(islice(cycle(SCENES), options.kills)).items():
            # A random moment in each of equal parts of the time, so that no stretch of the work is spared.
            stored = sorted(kill_once(stage, scene, (part + dice.random()) / count) for part in range(count))
            print(f"{count} kill(s) while {scene}: all sound; runs plus files stored by then: {stored}")
        with small_disk(stage.cache) as is_mounted:
            for number in range(options.full_disks):
                fill_disk_once(stage, list(COMMANDS)[number % len(COMMANDS)], is_mounted, dice)
        means = "a tmpfs" if is_mounted else "RLIMIT_FSIZE"
        print(f"{options.full_disks} full disk(s), by {means}: one line each, all sound")
        queries = sum(crowd_once(stage) for _ in range(options.crowds))
        print(f"{options.crowds} crowd(s) of eight on a cold cache, beside {queries} queries: no lock error, all sound")


if __name__ == "__main__":
    main()
