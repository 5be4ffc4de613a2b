"""How a task's rows may be split: by row, by group or by time.

The rule travels with every `Table` that is taken from the task, and whatever splits training rows again asks it.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

Fold = tuple[np.ndarray, np.ndarray]  # training rows, test rows
ENOUGH_KEYS = 20  # groups or times, for a score on them to mean something
_BLOCKS = 10


@dataclass(frozen=True, eq=False)
class SplitRule:
    """Rows with equal `keys` stay on one side of a split. By time, training keys are also below all test keys.

    Rows that all have one key, such as the training half of a user's holdout, are cut into blocks of neighbours. That
    parts the fewest related rows where nothing more is known of them.
    """

    kind: Literal["row", "group", "time"] = "row"
    keys: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))  # int32 per row; empty by row
    column: str | None = None  # the name of the column that the keys came from

    @classmethod
    def of(cls, kind: Literal["group", "time"], values: Any, column: str | None = None) -> SplitRule:
        """Return the rule for a value per row: a group's name, or anything that sorts by time."""
        return cls(kind, np.unique(values, return_inverse=True)[1].astype(np.int32), column)

    @property
    def is_by_row(self) -> bool:
        return self.kind == "row"

    def take(self, rows: np.ndarray) -> SplitRule:
        """Return the rule for the rows at these positions, or under this mask."""
        return self if self.is_by_row else SplitRule(self.kind, self.keys[rows], self.column)

    def folds(self, y: np.ndarray, count: int, seed: int | None) -> list[Fold]:
        """Return `count` folds, stratified as far as the rule allows. Fewer rows or keys give fewer, and one row none.

        By time, each fold trains on all that came before its test rows, so the earliest rows are never tested.
        """
        if len(y) < 2:
            return []
        if self.kind == "time":
            parts = self._parts(y, count + 1, seed)
            return [(np.flatnonzero(parts < each), np.flatnonzero(parts == each)) for each in np.unique(parts)[1:]]
        parts = self._parts(y, count, seed)
        return [(np.flatnonzero(parts != each), np.flatnonzero(parts == each)) for each in np.unique(parts)]

    def held_out(self, y: np.ndarray, parts: int, seed: int | None) -> np.ndarray:
        """Return the mask of about one row in `parts` to validate on; by time, the latest. Some row is always left."""
        if len(y) < 2:
            return np.zeros(len(y), dtype=bool)
        numbers = self._parts(y, parts, seed)
        return np.asarray(numbers == numbers.max())

    def sampling_order(self, y: np.ndarray, seed: int | None) -> np.ndarray:
        """Return the rows in an order of which every beginning is a sample: group after group, or the latest first."""
        order = stratified_order(y, seed)
        if self.is_by_row:
            return order
        if self.kind == "time":
            return order[np.argsort(-self.keys[order], kind="stable")]
        groups, classes = _groups(self.keys, strata(y))
        turns = np.argsort(stratified_order(classes, seed))
        return order[np.argsort(turns[groups[order]], kind="stable")]

    def sample(self, y: np.ndarray, size: int, seed: int | None) -> np.ndarray:
        """Return the rising positions of so many rows: whole groups or the latest times, unless those are few."""
        rows = self.sampling_order(y, seed)[:size]
        if not self.is_by_row and len(np.unique(self.keys[rows])) < min(len(np.unique(self.keys)), ENOUGH_KEYS):
            rows = stratified_order(y, seed)[:size]
        return np.sort(rows)

    def hide_related(self, distances: np.ndarray, rows: slice, y: np.ndarray) -> None:
        """For leave-one-out, set `distances[i, j]` to infinity where row j may not be used to predict `rows[i]`."""
        if self.is_by_row:
            np.fill_diagonal(distances[:, rows], np.inf)
        else:
            keys = self._distinct_keys(strata(y), _BLOCKS)
            distances[keys >= keys[rows, None] if self.kind == "time" else keys == keys[rows, None]] = np.inf

    def _parts(self, y: np.ndarray, count: int, seed: int | None) -> np.ndarray:
        """Return each row's part, of 2 to `count`. By time, a higher number is later."""
        y = strata(y)
        if self.is_by_row:
            return _dealt(y, np.random.default_rng(seed).permutation(len(y)), count)
        keys = self._distinct_keys(y, count)
        if self.kind == "time":
            _, times, sizes = np.unique(keys, return_inverse=True, return_counts=True)
            if len(sizes) <= count:
                return times
            # The first and the last time never share a part, however many rows either has.
            middles = np.cumsum(sizes) - sizes / 2
            return (middles * count // len(y)).astype(np.intp)[times]
        groups, classes = _groups(keys, y)
        # RandomState's stream is frozen, and the hashes of tasks depend on it.
        return _dealt(classes, np.random.RandomState(seed).permutation(len(classes)), count)[groups]

    def _distinct_keys(self, y: np.ndarray, blocks: int) -> np.ndarray:
        """Return the keys, or if all are equal those of blocks of neighbouring rows."""
        if (self.keys != self.keys[0]).any():
            return self.keys
        if self.kind == "time":
            return np.arange(len(y))
        dealt, keys = _dealt(y, np.arange(len(y)), blocks), np.empty(len(y), dtype=np.intp)
        keys[np.argsort(y, kind="stable")] = dealt[np.lexsort((dealt, y))]
        return keys


BY_ROW = SplitRule()


def rule_of_folds(folds: list[Fold], rows: int) -> SplitRule:
    """Return the rule that someone's own folds show: rows that are always tested together are one group.

    If each fold trains only on rows that were tested before it, or never, the groups are in order of time.
    """
    keys, unused = np.zeros(rows, dtype=np.int64), 1
    for _, test in folds:
        keys[test] = unused + np.unique(keys[test], return_inverse=True)[1]
        unused += len(test)
    is_forward = all(keys[train].max(initial=0) < keys[test].min(initial=unused) for train, test in folds)
    return SplitRule.of("time" if is_forward and len(np.unique(keys)) > 2 else "group", keys)


def strata(y: np.ndarray) -> np.ndarray:
    """Return what splits are stratified by: the classes, or one stratum for a numeric target."""
    return np.zeros(len(y), dtype=np.int32) if y.dtype.kind == "f" else y


def stratified_order(y: np.ndarray, seed: int | None) -> np.ndarray:
    """Return the rows in a random order of which every beginning has about the class shares of the whole."""
    y, shuffled = strata(y), np.random.default_rng(seed).permutation(len(y))
    by_class = shuffled[np.argsort(y[shuffled], kind="stable")]
    sizes = np.bincount(y)
    turns = np.empty(len(y))
    turns[by_class] = (np.arange(len(y)) - np.repeat(np.cumsum(sizes) - sizes, sizes) + 0.5) / np.repeat(sizes, sizes)
    return shuffled[np.argsort(turns[shuffled], kind="stable")]


@dataclass(frozen=True, eq=False)
class OuterRows:
    """The rule and labels of the rows that an outside estimator was given, which passes on only arrays."""

    rule: SplitRule
    y: np.ndarray

    def rule_for(self, y: Any) -> SplitRule:
        """Return the rule for the rows whose labels are `y`: all of them, or those in the index of a Series."""
        labels = np.asarray(y).ravel()
        rows = y.index.to_numpy() if isinstance(y, pd.Series) else np.arange(len(self.y))
        is_known = rows.dtype.kind == "i" and ((rows >= 0) & (rows < len(self.y))).all()
        if is_known and np.array_equal(self.y[rows], labels):
            return self.rule.take(rows)
        return SplitRule(self.rule.kind, np.zeros(len(labels), dtype=np.int32))


_outer: ContextVar[OuterRows | None] = ContextVar("outer_rows", default=None)


@contextmanager
def within(outer: OuterRows) -> Iterator[None]:
    """Let our learners find the rule while an outside estimator, such as a pipeline, fits them."""
    token = _outer.set(outer)
    try:
        yield
    finally:
        _outer.reset(token)


def inherited_rule(y: Any) -> SplitRule:
    """Return the rule for labels that came without a `Table`."""
    outer = _outer.get()
    return BY_ROW if outer is None else outer.rule_for(y)


def _dealt(classes: np.ndarray, order: np.ndarray, count: int) -> np.ndarray:
    """Return each item's part, when the items are dealt out in this order, class after class."""
    parts = np.empty(len(order), dtype=np.intp)
    parts[order[np.argsort(classes[order], kind="stable")]] = np.arange(len(order)) % count
    return parts


def _groups(keys: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's group, numbered from 0, and each group's commonest class."""
    groups, width = np.unique(keys, return_inverse=True)[1], int(y.max()) + 1
    pairs, sizes = np.unique(groups * width + y, return_counts=True)
    pairs = pairs[np.lexsort((-sizes, pairs // width))]
    return groups, pairs[np.unique(pairs // width, return_index=True)[1]] % width
