"""A classifier of a single rule."""

from typing import ClassVar

import numpy as np
from scipy.special import xlogy

from openmeta.data.table import Table
from openmeta.learners._base import Learner, Properties
from openmeta.learners._options import SEED, Integer, Number, Option, whole
from openmeta.learners._rule_growing import Sample
from openmeta.learners._rules import EMPTY_RULE, RuleTree
from openmeta.learners._tree import leaf_text

_TIE = 1e-9


class ConjunctiveRule(Learner):
    """One conjunction of conditions, with class frequencies for the rows that it covers and for the rest.

    Described by Witten and Frank (2005), *Data Mining*, 2nd edition. The rule grows by the condition that leaves the
    least class entropy in the covered and the uncovered rows together, for as long as that falls. A condition is a
    label, or a threshold halfway between two values; a missing value passes none. The rule is then cut back to the
    shortest beginning that errs least on held-out rows. The frequencies are those of the rows that grew it, as in
    Weka's printed models. The held-out rows are not Weka's.

    Parameters
    ----------
    folds : one row in so many is held out.
    min_weight : the least weight that the rule must cover.
    conditions : grow at most so many on all the rows, and do not prune; None prunes.
    random_state : the seed for the held-out rows; None draws a fresh one.
    """

    short_name = "conjunctive_rule"
    weka_class = "rules.ConjunctiveRule"
    properties = Properties("rules", randomised=True)
    options: ClassVar[dict[str, Option]] = {
        "folds": Integer(2, weka="N", sweep=whole(2, 10)),
        "min_weight": Number(0, weka="M", sweep=whole(1, 64)),
        "conditions": Integer(0, weka="P", sweep=whole(1, 8), also=(None,)),
        "random_state": SEED,
    }
    _is_weak = True

    def __init__(
        self, *, folds: int = 3, min_weight: float = 2, conditions: int | None = None, random_state: int | None = 1
    ) -> None:
        self.folds = folds
        self.min_weight = min_weight
        self.conditions = conditions
        self.random_state = random_state

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        prunes, classes = self.conditions is None, len(self.classes_)
        held = table.rule.held_out(y, int(self.folds), self.random_state) if prunes else np.zeros(len(y), bool)
        search = _Search(table.take(~held), y[~held], weights[~held], classes) if table.attributes else None
        rule, covered, counts = EMPTY_RULE, np.ones(len(y), bool), []
        while True:
            counts.append(np.bincount((2 * held + covered) * classes + y, weights, 4 * classes))
            condition = (
                search.best(covered[~held], self.min_weight) if search and len(rule) != self.conditions else None
            )
            if condition is None:
                break
            attribute, low, high = condition
            covered &= (low <= table.columns[attribute]) & (table.columns[attribute] <= high)
            rule = np.vstack([rule, condition])
        grown, validated = np.reshape(counts, (-1, 2, 2, classes)).swapaxes(0, 1)  # [length, covered, class]
        grown[0, 0] = grown[0, 1]  # The empty rule leaves no row uncovered.
        right = np.take_along_axis(validated, grown.argmax(axis=2, keepdims=True), axis=2).sum(axis=(1, 2))
        length = int(np.argmax(right >= right.max() * (1 - _TIE))) if held.any() else len(rule)
        self.rule_, self.class_weights_ = RuleTree([EMPTY_RULE, rule[:length]], [1, 0]), grown[length]

    def _predict_proba(self, table: Table) -> np.ndarray:
        return (self.class_weights_ / self.class_weights_.sum(axis=1, keepdims=True))[self.rule_.deciding_rules(table)]

    def _model_text(self) -> str:
        rest, covered = (leaf_text(self._conclusion(each.argmax()), tuple(each)) for each in self.class_weights_)
        premise = self.rule_.premise(1, self.attributes_, strict=True)
        return f"{premise} => {covered}\notherwise => {rest}" if premise else f"always {covered}"


class _Search:
    """Scores every condition at once, from a histogram of all attributes' distinct values."""

    def __init__(self, table: Table, y: np.ndarray, weights: np.ndarray, classes: int) -> None:
        sample = Sample.of(table, weights)
        sizes = np.diff(sample.first_level)
        self._levels, self._nominal, self._y, self._weights = sample.levels, sample.nominal, y, weights
        self._attributes = np.repeat(np.arange(len(sizes)), sizes)
        places = np.where(np.isnan(table.columns), len(self._levels), sample.ranks + sample.first_level[:-1, None])
        self._places, self._totals = np.ascontiguousarray(places.T), np.bincount(y, weights, classes)

    def best(self, covered: np.ndarray, min_weight: float) -> tuple[int, float, float] | None:
        """Return the attribute and the bounds of the condition that gains most, or None if none gains."""
        y, weights, places = self._y[covered], self._weights[covered], self._places[covered]
        classes, size = len(self._totals), len(self._levels) + 1
        cells = (places + size * y[:, None].astype(np.intp)).ravel()
        counts = np.bincount(cells, weights.repeat(places.shape[1]), classes * size).reshape(classes, size)[:, :-1]
        seen = np.flatnonzero(counts.any(axis=0))
        counts, attributes = counts[:, seen], self._attributes[seen]
        sums = np.column_stack([np.zeros(classes), counts.cumsum(axis=1)])
        labels = np.flatnonzero(self._nominal[attributes])
        gaps = np.flatnonzero((attributes[1:] == attributes[:-1]) & ~self._nominal[attributes[1:]]) + 1
        first, last = attributes.searchsorted(attributes[gaps]), attributes.searchsorted(attributes[gaps], "right")
        inside = np.hstack([counts[:, labels], sums[:, gaps] - sums[:, first], sums[:, last] - sums[:, gaps]])
        tie = _TIE * self._totals.sum()
        costs = np.where(inside.sum(axis=0) + tie >= min_weight, self._entropy(inside), np.inf)
        if not costs.min(initial=np.inf) < self._entropy(np.bincount(y, weights, classes)[:, None]) - tie:
            return None
        best = int(np.argmax(costs <= costs.min() + tie))
        place = np.concatenate([labels, gaps, gaps])[best]
        attribute, value = int(attributes[place]), self._levels[seen[place]]
        if best < len(labels):
            return attribute, value, value
        below = self._levels[seen[place - 1]]
        cut = middle if below <= (middle := below / 2 + value / 2) < value else below
        return (
            (attribute, -np.inf, cut)
            if best < len(labels) + len(gaps)
            else (attribute, np.nextafter(cut, value), np.inf)
        )

    def _entropy(self, inside: np.ndarray) -> np.ndarray:
        """Return the class entropy of both sides times their weight, for each column of covered class weights."""
        sides = np.maximum([inside, self._totals[:, None] - inside], 0)
        sizes = sides.sum(axis=1)
        return xlogy(sizes, sizes).sum(axis=0) - xlogy(sides, sides).sum(axis=(0, 1))
