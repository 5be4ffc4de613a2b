"""The binary tree that SimpleCart and BFTree grow in full and then cut back."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from openmeta.data.table import Attribute, Table
from openmeta.learners._binary_split import best_test
from openmeta.learners._tree import condition_text, leaf_text

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Test:
    """Sends a number below `threshold`, or a label under the mask `labels`, down the first branch."""

    attribute: int
    threshold: float
    labels: np.ndarray | None
    share: float  # of the first branch in the training weight, and so in a row that lacks the value
    gain: float  # the impurity that it removes, times the weight
    first_child: int

    def parts(self, values: np.ndarray) -> np.ndarray:
        """Return the part of each row that takes the first branch."""
        missing = np.isnan(values)
        if self.labels is None:
            return np.where(missing, self.share, values < self.threshold)
        return np.where(missing, self.share, self.labels[np.where(missing, 0, values).astype(np.intp)])

    def condition(self, attribute: Attribute, branch: int) -> str:
        if self.labels is None or attribute.labels is None:
            return f"{attribute.name} {condition_text(None, self.threshold, branch, strict=True)}"
        listed = ", ".join(attribute.labels[label] for label in np.flatnonzero(self.labels != branch))
        return f"{attribute.name} in {{{listed}}}"


class BinaryTree:
    """Grows on the `rows` of a table until no test gains, or the best leaves a branch lighter than `min_leaf`.

    Children follow their parent in `parents` and `class_weights`. To prune is to take nodes out of `tests`.
    """

    def __init__(
        self,
        table: Table,
        y: np.ndarray,
        weights: np.ndarray,
        rows: np.ndarray,
        classes: int,
        min_leaf: float,
        gini: bool,
    ) -> None:
        self.tests: dict[int, Test] = {}
        most_labels = int(table.cardinalities.max(initial=0))
        keys = np.empty(most_labels)
        scratch = (np.empty((most_labels, classes)), np.empty((4, classes)), np.empty(most_labels), keys)
        parents, class_weights = [-1], [np.bincount(y[rows], weights[rows], classes)]
        weight_of, inside = np.zeros(len(y)), np.zeros(len(y), dtype=bool)
        inside[rows] = True
        ordered = table.order[table.cardinalities == 0]
        lists = np.vstack([rows.astype(np.int32), ordered[inside[ordered]].reshape(-1, len(rows))])
        pending = [(0, lists, weights[rows])]
        least = min_leaf * (1 - _ROUNDING)
        while pending:
            node, lists, weights = pending.pop()
            rows = lists[0]
            weight_of[rows] = weights
            attribute, gain, low, high = best_test(
                table.columns, table.cardinalities, y, weight_of, lists, gini, *scratch
            )
            if attribute < 0:
                continue
            middle, size = low / 2 + high / 2, table.cardinalities[attribute]
            labels = keys[:size] <= low if size else None
            test = Test(attribute, middle if middle > low else high, labels, 0.0, gain, len(parents))
            values = table.columns[attribute][rows]
            test = replace(test, share=(weights @ test.parts(values)) / (weights @ ~np.isnan(values)))
            if labels is not None:
                labels[np.isnan(keys[:size])] = test.share > 0.5  # Labels that no row has go with the majority.
            if min(test.share, 1 - test.share) * weights.sum() < least:
                continue
            self.tests[node], parts = test, test.parts(values)
            for shared in (weights * parts, weights * (1 - parts)):
                totals = np.bincount(y[rows], shared, classes)
                if np.count_nonzero(totals) > 1 and totals.sum() >= 2 * least:
                    inside[rows] = kept = shared > 0
                    pending.append((len(parents), lists[inside[lists]].reshape(len(lists), -1), shared[kept]))
                parents.append(node)
                class_weights.append(totals)
        self.parents, self.class_weights = np.array(parents), np.array(class_weights)

    def keep(self, nodes: np.ndarray) -> None:
        """Make leaves of all but these nodes."""
        self.tests = {node: self.tests[node] for node in nodes.tolist()}

    @property
    def leaves(self) -> int:
        return len(self.tests) + 1

    def errors(
        self, table: Table, y: np.ndarray, weights: np.ndarray, rows: np.ndarray, squared: bool = False
    ) -> np.ndarray:
        """Return the weighted error that each node would make as a leaf, on those of the rows that reach it."""
        arrived = np.zeros_like(self.class_weights)
        for node, reached, parts in self._descend(table, rows):
            arrived[node] = np.bincount(y[reached], parts * weights[reached], arrived.shape[1])
        if squared:
            shares = self.class_weights / self.class_weights.sum(axis=1, keepdims=True)
            return (arrived * (1 - 2 * shares + (shares**2).sum(axis=1, keepdims=True))).sum(axis=1)
        return arrived.sum(axis=1) - arrived[np.arange(len(arrived)), self.class_weights.argmax(axis=1)]

    def probabilities(self, table: Table) -> np.ndarray:
        sums = np.zeros((len(table), self.class_weights.shape[1]))
        for node, rows, parts in self._descend(table, np.arange(len(table))):
            if node not in self.tests:
                sums[rows] += parts[:, None] * (self.class_weights[node] / self.class_weights[node].sum())
        return sums

    def text(self, attributes: tuple[Attribute, ...], classes: tuple[str, ...]) -> str:
        """Return a line per branch, with leaves as `Tree` prints them."""
        lines, pending = [], [(0, 0, "")]
        while pending:
            node, depth, line = pending.pop()
            if test := self.tests.get(node):
                for branch in (1, 0):
                    condition = test.condition(attributes[test.attribute], branch)
                    pending.append((test.first_child + branch, depth + 1, "|   " * depth + condition))
            else:
                leaf = leaf_text(classes[self.class_weights[node].argmax()], tuple(self.class_weights[node].tolist()))
                line = f"{line}: {leaf}" if line else leaf
            lines.append(line)
        return "\n".join(filter(None, lines))

    def _descend(self, table: Table, rows: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Yield each node that rows reach, those rows, and the part of each that gets there."""
        pending = [(0, rows, np.ones(len(rows)))]
        while pending:
            node, rows, parts = pending.pop()
            yield node, rows, parts
            if test := self.tests.get(node):
                first = test.parts(table.columns[test.attribute][rows])
                for child, shared in enumerate((parts * first, parts * (1 - first)), test.first_child):
                    if len(kept := shared.nonzero()[0]):
                        pending.append((child, rows[kept], shared[kept]))
