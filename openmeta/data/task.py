"""Datasets with a target, fixed splits, and tasks. Hashes of their content give them an identity."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from openmeta.data.split_rules import BY_ROW, SplitRule, rule_of_folds
from openmeta.data.table import Attribute, Table, decode
from openmeta.errors import InputError


@dataclass(frozen=True, eq=False)
class Dataset:
    """Predictors and a target. `y` holds int32 positions in `classes`, or float64 values for regression.

    A row without a label has -1 or NaN. It keeps its place, so that row numbers stay those of the file and of
    OpenML's splits, but nothing trains on it or scores it.
    """

    name: str
    X: Table
    y: np.ndarray

    def __len__(self) -> int:
        return len(self.y)

    @property
    def target(self) -> Attribute:
        assert self.X.target is not None
        return self.X.target

    @property
    def kind(self) -> str:
        return self.target.task_kind

    @cached_property
    def labelled(self) -> np.ndarray:
        """The mask of the rows that have a target value."""
        return self.y >= 0 if self.target.is_nominal else ~np.isnan(self.y)

    @property
    def classes(self) -> tuple[str, ...]:
        """Every declared class, in declared order."""
        return self.target.labels or ()

    @cached_property
    def hash(self) -> str:
        """Equal for equal typed tables, whatever their name or file format."""
        header = [(attribute.name, attribute.labels) for attribute in (*self.X.attributes, self.target)]
        digest = hashlib.sha256(json.dumps(header).encode())
        for start in range(0, len(self), 65536):
            digest.update(_canonical(self.X.values[start : start + 65536]))
        digest.update(self.y.astype("<i4").tobytes() if self.target.is_nominal else _canonical(self.y))
        for name, column in self.X.unencoded.frame().items() if self.X.unencoded else ():
            cells = column.to_numpy().view("<i8") if column.dtype.kind == "M" else column.fillna("\0")
            digest.update(json.dumps([name, cells.tolist()]).encode())
        return digest.hexdigest()[:32]

    def require_classes(self, purpose: str) -> None:
        if not self.target.is_nominal:
            raise InputError(
                f"{purpose} is for classification, but the target {self.target.name!r} of "
                f"{self.name or 'the dataset'} is numeric"
            )

    def take(self, rows: np.ndarray) -> Dataset:
        """Return the rows at these positions, or under this mask."""
        return Dataset(self.name, self.X.take(rows), self.y[rows])

    def to_frame(self) -> pd.DataFrame:
        """The predictors, then the target."""
        frame = self.X.to_frame()
        frame[self.target.name] = decode(self.target, np.where(self.labelled, self.y, np.nan))
        return frame


@dataclass(frozen=True, eq=False)
class Split:
    """One fold: int32 row numbers, the training rows in the order in which a learner gets them."""

    repeat: int
    fold: int
    sample: int
    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True, eq=False)
class Splits:
    """A task's folds, by repeat, fold and sample. `procedure` describes them, as in `5x10` or `holdout33`.

    A user's own folds are `custom5`. Those drawn by a `rule` other than by row are `group/5x10` or `time/1x5`.
    """

    procedure: str
    folds: tuple[Split, ...]
    rule: SplitRule | None = None  # None if the folds themselves are all that is known

    def __iter__(self) -> Iterator[Split]:
        return iter(self.folds)

    def __len__(self) -> int:
        return len(self.folds)

    @cached_property
    def hash(self) -> str:
        digest = hashlib.sha256()
        for split in self.folds:
            shape = [split.repeat, split.fold, split.sample, len(split.train), len(split.test)]
            # The order of test rows changes no prediction; that of training rows can.
            for numbers in (np.array(shape), split.train, np.sort(split.test)):
                digest.update(numbers.astype("<i4").tobytes())
        if self.rule is not None:
            digest.update(self.rule.kind.encode() + self.rule.keys.astype("<i4").tobytes())
        return digest.hexdigest()[:32]


@dataclass(frozen=True, eq=False)
class Task:
    """A dataset and its fixed splits. The dataset's table gets the rule for splitting that these splits follow."""

    dataset: Dataset
    splits: Splits

    def __post_init__(self) -> None:
        dataset, rule = self.dataset, self.splits.rule or BY_ROW
        if self.splits.rule is None and not is_split_by_row(self.splits.procedure):
            rule = rule_of_folds([(split.train, split.test) for split in self.splits], len(dataset))
        if not (rule is dataset.X.rule or (rule.is_by_row and dataset.X.rule.is_by_row)):
            object.__setattr__(self, "dataset", Dataset(dataset.name, dataset.X.with_rule(rule), dataset.y))

    @property
    def rule(self) -> SplitRule:
        return self.dataset.X.rule

    @cached_property
    def hash(self) -> str:
        return hashlib.sha256((self.dataset.hash + self.splits.hash).encode()).hexdigest()[:32]


def _canonical(values: np.ndarray) -> bytes:
    # Adding zero and rewriting NaN leave one bit pattern for each value.
    values = values + 0.0
    values[np.isnan(values)] = np.nan
    return values.astype("<f8", copy=False).tobytes()


def is_split_by_row(procedure: str) -> bool:
    """Return whether a procedure draws rows at random, so that inner splits may do so too."""
    return not procedure.startswith(("custom", "group/", "time/"))
