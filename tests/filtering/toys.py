"""Quick classifiers that count their fits, and small data to use them on."""

from collections import Counter

import numpy as np

from openmeta.data.splits import make_splits
from openmeta.data.table import Attribute, Table
from openmeta.data.task import Dataset, Task
from openmeta.learners._base import Learner, Properties
from openmeta.learners._options import Integer

fits = Counter()  # by (name, k, training set)


def fits_of(name):
    return [count for key, count in fits.items() if key[0] == name]


class Near(Learner):
    """The vote of the k nearest rows, seen through one of many projections. It fails if `k` is above `most`."""

    properties = Properties("lazy")
    options = {"k": Integer(1, sweep=(1, 3, 5, 9))}  # noqa: RUF012

    def __init__(self, name="target", k=1, view=0, most=1000):
        self.name, self.k, self.view, self.most = name, k, view, most

    def _fit(self, table, y, weights):
        if self.k > self.most:
            raise RuntimeError("too many\nneighbours")
        if table.attributes[0].name == "x0":  # Not the runner's warm-up.
            fits[self.name, self.k, self.view, table.values.tobytes() + y.tobytes()] += 1
        self.rows_, self.votes_ = table.values, np.eye(len(self.classes_))[y] * weights[:, None]

    def _predict_proba(self, table):
        scale = np.random.default_rng(self.view).random(table.shape[1]) ** 3 if self.view else 1
        distances = ((table.values[:, None] - self.rows_) ** 2 * scale).sum(axis=2)
        votes = self.votes_[distances.argsort(axis=1, kind="stable")[:, : self.k]].sum(axis=1)
        return votes / votes.sum(axis=1, keepdims=True)


class Reads(Learner):
    """Predicts the class that is written in one column."""

    properties = Properties("rules")

    def __init__(self, column=0):
        self.column = column

    def _fit(self, table, y, weights):
        pass

    def _predict_proba(self, table):
        return np.eye(len(self.classes_))[table.values[:, self.column].astype(int)]


def judges():
    return [Near("judge", k=k, view=view) for view, k in enumerate([1, 1, 3, 1, 5])]


def dataset_of(values, y, classes=2):
    values = np.asarray(values, dtype=float)
    attributes = tuple(Attribute(f"x{position}") for position in range(values.shape[1]))
    return Dataset("toy", Table(values, attributes, Attribute("class", tuple("abcdef"[:classes]))), np.int32(y))


def blobs(rows=80, apart=2.5, flipped=0, seed=0):
    """Two classes; the first `flipped` rows have the wrong label."""
    y = np.arange(rows) % 2
    values = np.random.default_rng(seed).normal(size=(rows, 3)) + apart * y[:, None]
    y[:flipped] ^= 1
    return dataset_of(values, y)


def task_of(dataset, folds=4):
    return Task(dataset, make_splits(dataset, str(folds)))
