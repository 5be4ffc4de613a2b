"""Small generated tasks, estimators that misbehave on request, and a way to run the command."""

import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin

from openmeta.data.readers import read_dataset
from openmeta.data.splits import make_splits
from openmeta.data.task import Task


def toy_frame(seed=0, rows=60, classes=2):
    """A number and a label that tell of the class, a number that does not, and a few gaps."""
    random = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    frame = pd.DataFrame(
        {
            "signal": (y + random.normal(0, 0.4, rows)).round(3),
            "noise": random.normal(size=rows).round(3),
            "colour": np.array(["red", "green", "blue"])[(y + (random.random(rows) < 0.3)) % 3],
            "class": [f"c{code}" for code in y],
        }
    )
    frame.loc[1, "noise"] = frame.loc[2, "colour"] = np.nan
    return frame


def toy_task(seed=0, name="toy", procedure="3", **shape):
    dataset = read_dataset(toy_frame(seed, **shape), "class", name=name)
    return Task(dataset, make_splits(dataset, procedure))


class Unruly(ClassifierMixin, BaseEstimator):
    """Predicts the first class. Each fit adds a line to `log`; from fit number `after` on, it does `act`."""

    def __init__(self, act=None, log=None, after=0, seconds=0.0):
        self.act, self.log, self.after, self.seconds = act, log, after, seconds

    def fit(self, X, y):
        earlier = fits(self.log) if self.log else 0
        if self.log:
            with open(self.log, "a") as file:
                file.write("fit\n")
        until = time.process_time() + self.seconds
        while time.process_time() < until:
            pass
        self.classes_ = np.unique(y)
        if earlier >= self.after and not (self.log and Path(f"{self.log}.calm").exists()):
            self._act()
        return self

    def _act(self):
        if self.act == "raise":
            raise RuntimeError("out of\nluck")
        if self.act == "interrupt":
            raise KeyboardInterrupt
        if self.act == "crash":
            os._exit(3)
        if self.act == "print":
            print("chatter", flush=True)
        if self.act == "linger":
            time.sleep(30)
            Path(f"{self.log}.woke").touch()
        if self.act in ("sleep", "swell"):
            self.ballast_ = np.ones(100_000_000 if self.act == "swell" else 1)
            time.sleep(120)

    def predict_proba(self, X):
        return np.tile(np.eye(len(self.classes_))[0] * (np.nan if self.act == "nan" else 1), (len(X), 1))

    def predict(self, X):
        return np.full(len(X), self.classes_[0])


def fits(log):
    return len(Path(log).read_text().splitlines()) if Path(log).exists() else 0


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def contents(cache):
    """All that a cache holds, to tell whether it changed."""
    cache = Path(cache)
    if not cache.exists():
        return None
    files = {path: path.read_bytes() for path in cache.rglob("*") if path.is_file() and ".db" not in path.name}
    with closing(sqlite3.connect(cache / "openmeta.db")) as connection:
        return files, list(connection.iterdump())


def every_byte(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def tamper(cache, script):
    """Change a cache's database as any SQL tool could."""
    with closing(sqlite3.connect(Path(cache) / "openmeta.db")) as connection:
        connection.executescript(script)
