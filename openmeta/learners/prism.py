"""PRISM: a covering algorithm that makes exact rules for each class."""

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._base import Properties, UnweightedLearner
from openmeta.learners._kernel import kernel
from openmeta.learners._rules import EMPTY_RULE, RuleTree
from openmeta.learners.discretise import cut_points, discretise


class Prism(UnweightedLearner):
    """Covers each class with rules that make no error in training (Cendrowska 1987, Int. J. Man-Machine Studies 27).

    A rule takes the label that leaves the greatest share of its class, and among equals the one that covers most rows,
    until it covers no other class or no attribute is left. Its rows are set aside, and the next rule starts. The first
    rule that covers a row decides it. Nothing is pruned, so noise makes many rules.

    Weka refuses numbers and missing values. Here numbers are cut into intervals (Fayyad and Irani 1993), and a missing
    value passes no condition. A row that no rule covers gets the commonest class, where Weka gives no answer. Rows
    that differ only in their class go to the commoner one, where Weka takes the first.
    """

    short_name = "prism"
    weka_class = "rules.Prism"
    properties = Properties("rules")

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        self.cuts_ = cut_points(table, y)
        table = discretise(table, self.cuts_)
        self.intervals_, sizes = table.attributes, table.cardinalities
        starts, attributes = sizes.cumsum() - sizes, np.repeat(np.arange(len(sizes)), sizes)
        # An attribute with one label, such as a number that was not cut, tells nothing.
        usable = ~np.isnan(table.values) & (sizes > 1)
        labels = np.where(usable, table.values + starts, len(attributes)).astype(np.uint32)
        counts, chosen = np.empty((len(attributes) + 1, 2), np.int64), np.empty(len(sizes), np.int64)
        found, default = [], int(np.bincount(y).argmax())
        for target in np.unique(y):
            positive, rows = (y == target).astype(np.uint8), np.arange(len(y), dtype=np.uint32)
            left = int(positive.sum())
            while left:
                length, covered, right = _grow(labels, attributes, positive, rows, counts, chosen)
                tested = attributes[chosen[:length]]
                values = chosen[:length] - starts[tested]
                if length:
                    found.append((right / covered, np.array([tested, values, values], np.float64).T, target))
                kept = rows[covered:] if right == covered else np.delete(rows, positive[rows[:covered]].nonzero())
                rows, left = kept, left - right
        found.sort(key=lambda rule: -rule[0])
        rules = [EMPTY_RULE, *(np.ascontiguousarray(rule) for _, rule, _ in found)]
        self.rules_ = RuleTree(rules, [len(found), *[0] * len(found)])
        self.conclusions_ = np.array([default, *(target for *_, target in found)])

    def _predict_proba(self, table: Table) -> np.ndarray:
        deciding = self.rules_.deciding_rules(discretise(table, self.cuts_))
        probabilities = np.zeros((len(table), len(self.classes_)))
        probabilities[np.arange(len(table)), self.conclusions_[deciding]] = 1
        return probabilities

    def _model_text(self) -> str:
        rules = [*self.rules_.exceptions(0), 0]
        premises = (self.rules_.premise(rule, self.intervals_) or "otherwise" for rule in rules)
        lines = zip(premises, self.conclusions_[rules], strict=True)
        return "\n".join(f"{premise} => {self._conclusion(target)}" for premise, target in lines)


@kernel
def _grow(
    labels: np.ndarray,
    attributes: np.ndarray,
    positive: np.ndarray,
    rows: np.ndarray,
    counts: np.ndarray,
    chosen: np.ndarray,
) -> tuple[int, int, int]:
    """Write one rule's labels to `chosen`, and move its rows to the front of `rows`.

    Return its length, the number of its rows, and the number of those that are positive.
    """
    length, covered, right = 0, len(rows), 0
    for row in rows:
        right += positive[row]
    while right < covered or not length:
        for label in range(len(counts)):
            counts[label, 0] = counts[label, 1] = 0
        for position in range(covered):
            row = rows[position]
            for attribute in range(labels.shape[1]):
                counts[labels[row, attribute], positive[row]] += 1
        for line in range(length):
            counts[chosen[line], 1] = 0
        best, hits, size = -1, 0, 1
        for label in range(len(attributes)):
            own, both = counts[label, 1], counts[label, 0] + counts[label, 1]
            if own * size > hits * both or (own * size == hits * both and own > hits):
                best, hits, size = label, own, both
        if best < 0:
            break
        kept = 0
        for position in range(covered):
            if labels[rows[position], attributes[best]] == best:
                rows[kept], rows[position] = rows[position], rows[kept]
                kept += 1
        chosen[length], covered, right = best, size, hits
        length += 1
    return length, covered, right
