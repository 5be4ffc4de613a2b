"""The cache of fits: results are kept in the memo under a key of their data, rows and learner. Models are not."""

import json
import struct
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from openmeta.data.split_rules import Fold
from openmeta.data.table import Table
from openmeta.errors import InputError
from openmeta.learners._base import Learner
from openmeta.learners.identity import fingerprint
from openmeta.learners.prepared import as_learner
from openmeta.measures.catalogue import Measure
from openmeta.measures.scores import value_of
from openmeta.memo import MemoryMemo, content_key, remembering
from openmeta.reuse import current_savings

_SECONDS = struct.Struct("<d")


def remembered(key: str, compute: Callable[[], bytes]) -> tuple[bytes, float]:
    """What `compute` gives and the CPU seconds that it takes, from the memo if they are there. Errors are not kept."""
    savings = current_savings()
    with remembering() as memo:
        if (stored := memo.get(key)) is not None:
            value, (seconds,) = stored[_SECONDS.size :], _SECONDS.unpack_from(stored)
            savings.seconds += 0.0 if key in savings.counted else seconds
        else:
            start = savings.clock()
            value = compute()
            seconds = savings.clock() - start
            memo.put(key, _SECONDS.pack(seconds) + value)
    savings.counted[key] = seconds
    return value, seconds


@dataclass(frozen=True, eq=False)
class Sample:
    """A table with a target, and its labels."""

    table: Table
    y: np.ndarray

    @cached_property
    def key(self) -> str:
        # Names count, since a pipeline may pick columns by them.
        attributes = (*self.table.attributes, self.table.target)
        header = json.dumps([(each.name, each.labels) for each in attributes if each is not None])
        rule = self.table.rule
        rule_parts: list[str | np.ndarray] = [] if rule.is_by_row else [rule.kind, rule.keys]
        return content_key(header, *_contents(self.table), self.y, *rule_parts)

    def take(self, rows: np.ndarray) -> "Sample":
        return Sample(self.table.take(rows), self.y[rows])

    def folds(self, count: int, seed: int) -> list[Fold]:
        """Return inner folds that follow the table's rule for splitting."""
        return self.table.rule.folds(self.y, count, seed)


def _contents(table: Table) -> list[str | np.ndarray]:
    """A caller's own columns count too: they have types, and labels that the table holds as missing."""
    contents: list[str | np.ndarray] = [table.values]
    for frame in (each.frame() for each in (table.source, table.unencoded) if each):
        contents += [repr(frame.dtypes.tolist()), pd.util.hash_pandas_object(frame, index=False).to_numpy()]
    return contents


class Candidate:
    """An unfitted estimator, to be tried on parts of a sample."""

    def __init__(self, estimator: Any) -> None:
        self._estimator, self._identity = estimator, fingerprint(estimator)

    def output(self, sample: Sample, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        """Fit, and return the probabilities or values of the rows `test`, keeping nothing."""
        known, unseen = (sample.table.take(rows, content_key(sample.key, rows)) for rows in (train, test))
        model = as_learner(self._estimator).fit(known, sample.y[train])
        # A nested filter would otherwise keep the probabilities of every passing model for good.
        with remembering(MemoryMemo()):
            output = model.predict_output(unseen)
        if not np.isfinite(output).all():
            what = "values" if output.ndim == 1 else "probabilities"
            raise InputError(f"{type(self._estimator).__name__} predicted {what} that are not finite")
        return output

    def score(self, sample: Sample, train: np.ndarray, test: np.ndarray, measure: Measure) -> tuple[float, float]:
        """Return a measure of the rows `test` after learning from `train`, or NaN, and the CPU seconds of that."""

        def value() -> bytes:
            assert sample.table.target is not None
            return b"%r" % value_of(measure, sample.y[test], self.output(sample, train, test), sample.table.target)

        rows = train.astype(np.int32), test.astype(np.int32)
        found, seconds = remembered(content_key("score", measure.name, self._identity, sample.key, *rows), value)
        return float(found), seconds

    def correct(self, sample: Sample, train: np.ndarray, test: np.ndarray) -> tuple[int, float]:
        """How many of the rows `test` it gets right after learning from `train`, and the CPU seconds of that."""

        def count() -> bytes:
            return b"%d" % (self.output(sample, train, test).argmax(axis=1) == sample.y[test]).sum()

        key = content_key("correct", self._identity, sample.key, train.astype(np.int32), test.astype(np.int32))
        value, seconds = remembered(key, count)
        return int(value), seconds

    def verdicts(self, sample: Sample, folds: int, seed: int) -> np.ndarray:
        """Return the class predicted for each row while it is held out. A row that never is gets its own label."""

        def predict() -> bytes:
            predicted = sample.y.astype("<i4")
            for train, test in sample.folds(folds, seed):
                predicted[test] = self.output(sample, train, test).argmax(axis=1)
            return zlib.compress(predicted.tobytes())

        value, _ = remembered(content_key("verdicts", self._identity, sample.key, f"{folds} {seed}"), predict)
        return np.frombuffer(zlib.decompress(value), "<i4")


class Model:
    """An estimator on its final training set.

    If the memo holds predictions of the same estimator on the same rows, fitting is put off until something
    is asked that the memo cannot answer. Until then the rows are held here, so a pickle needs no memo.
    """

    def __init__(self, estimator: Any, sample: Sample, weights: np.ndarray | None = None) -> None:
        self._learner = as_learner(estimator)
        self._pending: tuple[Sample, np.ndarray | None] | None = (sample, weights)
        self._key = content_key("model", fingerprint(estimator), sample.key, "" if weights is None else weights)
        labels = sample.table.target and sample.table.target.labels
        self._row_shape = (len(labels),) if labels else ()
        self._seconds = 0.0
        with remembering() as memo:
            if memo.get(self._key) is None:
                self.fitted()

    def fitted(self) -> Learner:
        if self._pending is not None:
            sample, weights = self._pending
            start = current_savings().clock()
            self._learner.fit(sample.table, sample.y, *(() if weights is None else (weights,)))
            self._pending, self._seconds = None, current_savings().clock() - start
        return self._learner

    def predict_output(self, table: Table) -> np.ndarray:
        def predict() -> bytes:
            output = self.fitted().predict_output(table)
            memo.put(self._key, _SECONDS.pack(self._seconds))
            return zlib.compress(output.astype("<f8").tobytes(), 1)

        with remembering() as memo:
            value, _ = remembered(content_key(self._key, *_contents(table)), predict)
            if self._pending is not None:  # Count the fit that was saved.
                remembered(self._key, bytes)
        return np.frombuffer(zlib.decompress(value), "<f8").reshape(len(table), *self._row_shape).copy()
