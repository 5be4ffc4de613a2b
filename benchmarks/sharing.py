"""Mirroring and publishing at full size, against a hub on loopback: python -m benchmarks.sharing"""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from openmeta.exchange.mirror import pull_runs
from openmeta.exchange.publish import publish
from openmeta.exchange.pull import pull_tasks
from openmeta.store.store import Store
from tests.servers import FaultyProxy, add_results, add_task, proxy, quick_client, run_flows

LATENCY = 0.05
LEAST_RATIO = 3
MOST_MIB = 500
SCORES = "SELECT dataset, setup, accuracy FROM results ORDER BY 1, 2"

# Each side runs in a process of its own, and is timed once its imports are done.
MEASURED = """
import json, re, sys, time
{imports}
started, cpu_before = time.perf_counter(), time.process_time()
rows = {call}
seconds, cpu = time.perf_counter() - started, time.process_time() - cpu_before
mib = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
print(json.dumps([rows, seconds, cpu, mib]))
"""
OURS = MEASURED.format(
    imports="from openmeta.exchange.mirror import Client, Store, pull_runs",
    call="len(pull_runs(Store(sys.argv[2]), Client(sys.argv[1]), flows=[1], measures=[]).run_ids)",
)
THEIRS = MEASURED.format(
    imports="import logging, openml; logging.disable(); openml.config.server = sys.argv[1] + '/api/v1/xml'",
    call="len(openml.evaluations.list_evaluations_setups('predictive_accuracy', size=None, flows=[1], "
    "parameters_in_separate_columns=True))",
)


@contextmanager
def hub_process(folder: Path) -> Iterator[str]:
    program = "from openmeta.cli import main; main()"
    command = [sys.executable, "-c", program, "--cache", str(folder), "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://[\d.:]+", process.stderr.readline())[0]
        finally:
            process.send_signal(signal.SIGINT)


def measure(program: str, address: str, folder: Path) -> list[float]:
    environment = os.environ | {"XDG_CONFIG_HOME": str(folder), "XDG_CACHE_HOME": str(folder), "NO_PROXY": "127.0.0.1"}
    command = [sys.executable, "-c", program, address, str(folder)]
    return json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def mirroring(folder: Path, results: int, tasks: int) -> Iterator[tuple[bool, str]]:
    hub = Store(folder / "results")
    add_results(hub, tasks, results // tasks)
    expected = hub.sql(SCORES)
    with hub_process(hub.folder) as address:
        with proxy(address, LATENCY) as slow:
            their_rows, their_seconds, their_cpu, their_mib = measure(THEIRS, slow.address, folder / "theirs")
            rows, seconds, cpu, mib = measure(OURS, slow.address, folder / "ours")
            slow.requests.clear()
            measure(OURS, slow.address, folder / "ours")
        print(f"load average {os.getloadavg()[1]:.1f} on {os.cpu_count()} cores", flush=True)
        ratio = their_seconds / seconds
        yield (
            ratio >= LEAST_RATIO and rows == their_rows == len(expected),
            f"{rows:,} results in {seconds:.1f} s; openml-python takes {their_seconds:.1f} s, {ratio:.1f} times that"
            f" (CPU: {cpu:.1f} s and {their_cpu:.1f} s)",
        )
        yield mib < MOST_MIB, f"peak memory {mib:.0f} MiB; openml-python's is {their_mib:.0f} MiB"
        others = [path for path in slow.paths() if not path.startswith(("run/list", "data/qualities"))]
        yield not others, f"a second pull makes {len(others)} requests for scores, setups, runs or files"
        with FaultyProxy(address, stall=6) as faulty, Store(folder / "faulty") as store:
            pull_runs(store, quick_client(faulty.address, read=5), measures=[])
            yield store.sql(SCORES).equals(expected), f"none lost or doubled through {len(faulty.faults)} faults"


def publishing(folder: Path, runs: int, clients: int) -> Iterator[tuple[bool, str]]:
    hub, store = Store(folder / "lab"), Store(folder / "member")
    remote_ids = [add_task(hub), add_task(hub, "wine")]
    with hub_process(hub.folder) as address:
        with FaultyProxy(address, stall=6) as faulty:
            client = quick_client(faulty.address, read=5, upload=5)
            flows = [f"oner(min_bucket={size + 1})" for size in range(runs // 2)]
            table = publish(store, client, run_flows(store, pull_tasks(store, client, remote_ids), *flows))
        is_right = hub.sql(SCORES).equals(store.sql(SCORES)) and set(table["state"]) == {"scored"}
        yield is_right, f"{len(table)} runs published exactly once through {len(faulty.faults)} faults"

        members = [Store(folder / f"member-{number}") for number in range(clients)]
        client = quick_client(address)
        own = [run_flows(each, pull_tasks(each, client, remote_ids), "zeror", "oner") for each in members]

        def work(member: Store, run_ids: list[int]) -> bool:
            with quick_client(address, attempts=1) as strict:
                states = set(publish(member, strict, run_ids)["state"])
                return states == {"scored"} and not pull_runs(member, strict, flows=["zeror"], folds=True).problems

        started = time.perf_counter()
        with ThreadPoolExecutor(clients) as pool:
            outcomes = list(pool.map(work, members, own))
        yield (
            all(outcomes),
            f"{clients} clients publish and read at once, with no retry, in {time.perf_counter() - started:.1f} s",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=int, default=100_000)
    parser.add_argument("--tasks", type=int, default=1, help="results per setup; 1 is a random search")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--clients", type=int, default=20)
    options = parser.parse_args()
    failures = 0
    with tempfile.TemporaryDirectory() as name:
        for part in (
            mirroring(Path(name), options.results, options.tasks),
            publishing(Path(name), options.runs, options.clients),
        ):
            for is_met, line in part:
                print("ok  " if is_met else "FAIL", line, flush=True)
                failures += not is_met
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
