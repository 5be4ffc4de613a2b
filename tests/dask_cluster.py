"""A real `dask scheduler` and `dask worker`s on loopback, each in a folder of its own."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
from distributed import Client

_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


class DaskCluster:
    def __init__(self, folder):
        self.folder, self.processes = Path(folder), {}
        announcement = self.folder / "scheduler.json"
        self._start("scheduler", ["scheduler", "--port", "0", "--scheduler-file", str(announcement)], {})
        wait_until(lambda: announcement.exists() and announcement.read_text().endswith("}"))
        self.address = json.loads(announcement.read_text())["address"]

    def add_worker(self, name, *options, threads=1, **environment):
        sizes = ["--nthreads", str(threads), "--memory-limit", "0", "--local-directory", "scratch"]
        self._start(name, ["worker", self.address, "--name", name, *sizes, *options], environment)

    def client(self):
        return Client(self.address, set_as_default=False)

    def wait_for(self, workers):
        with self.client() as client:
            wait_until(lambda: len(client.nthreads()) == workers)

    def kill(self, name):
        """It alone: its children must notice by themselves."""
        process = self.processes.pop(name)
        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        process.wait()
        return children

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for name in list(self.processes):
            for child in self.kill(name):
                if child.is_running():
                    try:
                        child.kill()
                    except psutil.NoSuchProcess:
                        continue

    def _start(self, name, arguments, environment):
        home = self.folder / name
        home.mkdir(parents=True)
        inherited = {key: value for key, value in os.environ.items() if key != "OPENMETA_CACHE"}
        with (self.folder / f"{name}.log").open("w") as log:
            self.processes[name] = subprocess.Popen(
                [sys.executable, "-m", "dask", *arguments, *_LOOPBACK],
                cwd=home,
                env=inherited | environment,
                stdout=log,
                stderr=log,
            )
