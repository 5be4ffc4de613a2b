"""Holte's 1R: the best rule on a single attribute."""

from typing import Any, ClassVar

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._base import Properties, UnweightedLearner
from openmeta.learners._kernel import kernel
from openmeta.learners._options import Integer, Option, whole


class OneR(UnweightedLearner):
    """The one-attribute rule that is right on most training rows (Holte 1993, Machine Learning 11).

    Each label of a nominal attribute predicts its majority class. A numeric attribute is cut into buckets from
    its low end: a bucket grows until its majority class has `min_bucket` rows, and further while the next value
    has the same majority. Neighbours that predict one class are merged, and the cuts lie halfway between values.
    A missing value counts as one more label.

    Ties go to the first attribute and the first declared class. As in Weka, so does a label or a missing value
    that no training row has. Probabilities are 0 or 1. Where no attribute has any value, Weka fails, and this
    rule predicts the majority class.

    Parameters:
        min_bucket: the fewest rows of its majority class in each bucket but the last.

    Once fitted, `attribute_` is the position of the attribute that the rule tests.
    """

    short_name = "oner"
    weka_class = "rules.OneR"
    properties = Properties("rules")
    options: ClassVar[dict[str, Option]] = {"min_bucket": Integer(1, weka="B", sweep=whole(1, 64))}
    _is_weak = True

    def __init__(self, *, min_bucket: int = 6) -> None:
        self.min_bucket = min_bucket

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        most_labels = int(table.cardinalities.max(initial=1))
        counts = np.empty((most_labels + 1, len(self.classes_)), np.int64)
        cuts, answers = np.empty(len(table)), np.empty(max(len(table), most_labels) + 1, np.int64)
        attribute, buckets = _best_rule(
            table.columns, table.order, table.cardinalities, y, int(self.min_bucket), counts, cuts, answers
        )
        if attribute < 0:
            self.attribute_, self._cuts, self._answers = None, np.empty(0), np.bincount(y).argmax(0, keepdims=True)
            return
        self.attribute_ = attribute
        self._cuts = cuts[: 0 if table.cardinalities[attribute] else buckets - 1].copy()
        self._answers = answers[: buckets + 1].copy()  # the last is for a missing value

    def _predict_proba(self, table: Table) -> np.ndarray:
        buckets = np.full(len(table), -1)
        if self.attribute_ is not None:
            column = table.values[:, self.attribute_]
            known = ~np.isnan(column)
            nominal = self.attributes_[self.attribute_].is_nominal
            buckets[known] = column[known] if nominal else self._cuts.searchsorted(column[known], side="right")
        probabilities = np.zeros((len(table), len(self.classes_)))
        probabilities[np.arange(len(table)), self._answers[buckets]] = 1
        return probabilities

    def _model_text(self) -> str:
        answers = [self._class_label(answer) for answer in self._answers]
        if self.attribute_ is None:
            return f"always {answers[0]}"
        attribute = self.attributes_[self.attribute_]
        if attribute.labels is not None:
            conditions = [f"= {label}" for label in attribute.labels or ("?",)]
        elif len(self._cuts):
            conditions = [f"< {cut:.15g}" for cut in self._cuts] + [f">= {self._cuts[-1]:.15g}"]
        else:
            conditions = ["is known"]
        pairs = zip([*conditions, "is missing"], answers, strict=True)
        return "\n".join(f"{attribute.name} {condition}: {answer}" for condition, answer in pairs)


@kernel
def _best_rule(
    columns: np.ndarray,
    order: np.ndarray,
    cardinalities: np.ndarray,
    y: np.ndarray,
    min_bucket: int,
    counts: np.ndarray,
    cuts: np.ndarray,
    answers: np.ndarray,
) -> tuple[int, int]:
    """The best attribute, or -1, and its number of buckets. Its rule is left in `cuts` and `answers`."""
    best, most_correct, buckets = -1, 0, 0
    for turn in range(len(columns) + 1):
        attribute = turn if turn < len(columns) else best  # the winner goes again, to leave its rule behind
        if attribute < 0:
            break
        if cardinalities[attribute]:
            buckets = cardinalities[attribute]
            correct = _label_rule(columns[attribute], buckets, y, counts, answers)
        else:
            buckets, correct = _bucket_rule(columns[attribute], order[attribute], y, min_bucket, counts, cuts, answers)
        if buckets and correct > most_correct:
            best, most_correct = attribute, correct
    return best, buckets


@kernel
def _label_rule(column: np.ndarray, labels: int, y: np.ndarray, counts: np.ndarray, answers: np.ndarray) -> int:
    """Write each label's class, then that of a missing value; return how many rows they get right."""
    for label in range(labels + 1):
        for position in range(counts.shape[1]):
            counts[label, position] = 0
    for row in range(len(column)):
        counts[labels if np.isnan(column[row]) else int(column[row]), y[row]] += 1
    correct = 0
    for label in range(labels + 1):
        answers[label] = _majority(counts[label])
        correct += counts[label, answers[label]]
    return correct


@kernel
def _bucket_rule(
    column: np.ndarray,
    order: np.ndarray,
    y: np.ndarray,
    min_bucket: int,
    counts: np.ndarray,
    cuts: np.ndarray,
    answers: np.ndarray,
) -> tuple[int, int]:
    """Write the cuts and each bucket's class, then that of a missing value; count buckets and rows got right."""
    in_bucket, in_run = counts[0], counts[1]
    for position in range(len(in_bucket)):
        in_bucket[position] = in_run[position] = 0
    known = len(order)
    while known and np.isnan(column[order[known - 1]]):
        known -= 1
        in_bucket[y[order[known]]] += 1
    if_missing = _majority(in_bucket)
    correct = in_bucket[if_missing]
    for position in range(len(in_bucket)):
        in_bucket[position] = 0

    buckets, start, leader = 0, 0, np.int64(0)
    while start < known:
        # A run of equal values is never divided.
        value, stop, run_leader = column[order[start]], start, np.int64(y[order[start]])
        while stop < known and column[order[stop]] == value:
            run_leader = _count_and_lead(in_run, y[order[stop]], run_leader)
            stop += 1
        if in_bucket[leader] >= min_bucket and run_leader != leader:
            correct += in_bucket[leader]
            if not buckets or answers[buckets - 1] != leader:
                buckets += 1
            below = column[order[start - 1]]
            halfway = below / 2 + value / 2
            answers[buckets - 1], cuts[buckets - 1] = leader, halfway if halfway > below else value
            for position in range(len(in_bucket)):
                in_bucket[position] = 0
        for place in range(start, stop):
            in_run[y[order[place]]] = 0
            leader = _count_and_lead(in_bucket, y[order[place]], leader)
        start = stop
    if known and (not buckets or answers[buckets - 1] != leader):
        answers[buckets] = leader
        buckets += 1
    answers[buckets] = if_missing
    return buckets, correct + in_bucket[leader]


@kernel
def _count_and_lead(counts: np.ndarray, position: int, leader: Any) -> Any:
    """Count one more of a class, and return the first class that now has most."""
    counts[position] += 1
    ahead = counts[position] > counts[leader] or (counts[position] == counts[leader] and position < leader)
    return position if ahead else leader


@kernel
def _majority(counts: np.ndarray) -> int:
    leader = 0
    for position in range(len(counts)):
        if counts[position] > counts[leader]:
            leader = position
    return leader
