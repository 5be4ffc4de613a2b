"""The rows and folds on which an ensemble's members are fitted."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from openmeta.data.table import Table
from openmeta.fit_cache import Sample
from openmeta.learners._base import Learner
from openmeta.learners.prepared import as_learner
from openmeta.learners.rounds import Control, controlled, staged_part

REFIT = -1  # In place of a fold's number: the fit to all rows.
_MOST_SCORED_ROWS = 30_000
_ROUNDS_ON_ALL_ROWS = 1.15  # More rows bear more rounds.


class Layout:
    """A sample of at most `rows` rows, split by the table's rule. By time, the latest fold comes first."""

    def __init__(self, table: Table, y: np.ndarray, rows: int | None, folds: int, seed: int | None) -> None:
        # Without the caller's own frame, a member reads the same input however the ensemble is reached.
        table = table if table.source is None else Table(table.values, table.attributes, table.target, rule=table.rule)
        self.sample, self.rows, self.fold_count, self.seed = Sample(table, y), rows, folds, seed
        if rows is not None and rows < len(y):
            self.sample = self.sample.take(table.rule.sample(y, rows, seed))
        ordered = self.table.rule.folds(self.y, folds, seed)[:: -1 if self.is_by_time else 1]
        self.folds = [(train, test[:: len(test) // _MOST_SCORED_ROWS + 1]) for train, test in ordered]

    @property
    def table(self) -> Table:
        return self.sample.table

    @property
    def y(self) -> np.ndarray:
        return self.sample.y

    @property
    def is_by_time(self) -> bool:
        return self.table.rule.kind == "time"

    @cached_property
    def outputs(self) -> int:
        """The numbers that a learner must find for a row: one per class if there are over two."""
        classes = 1 if self.y.dtype.kind == "f" else len(np.unique(self.y))
        return classes if classes > 2 else 1

    def test(self, fold: int) -> Sample:
        return self.sample.take(self.folds[fold][1])

    def fit(
        self, estimator: Any, fold: int, rounds: int | None, is_over: Callable[[], bool] = lambda: False
    ) -> Learner:
        """Fit to a fold's training rows. Without `rounds`, a learner that works in rounds stops by its test rows."""
        rows, held_out = self.sample if fold == REFIT else self.sample.take(self.folds[fold][0]), None
        if staged_part(estimator) is None or (rounds is None and fold == REFIT):
            return as_learner(estimator).fit(rows.table, rows.y)
        if rounds is None:
            held_out = (test := self.test(fold)).table, test.y
        elif fold == REFIT:
            rounds = round(rounds * _ROUNDS_ON_ALL_ROWS)
        with controlled(Control(rounds, held_out, is_over)):
            return as_learner(estimator).fit(rows.table, rows.y)
