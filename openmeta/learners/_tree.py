"""A fitted decision tree in flat arrays: predicting with it, printing it and describing it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._kernel import as_int64, kernel


class NodeArrays(NamedTuple):
    """What a builder writes, an entry per node. Node 0 is the root, and a node's children are adjacent.

    A node with no `branches` is a leaf, so to prune is to set that to 0. A numeric test has two branches, low and
    high. A nominal test has one per label if `threshold` is NaN; otherwise two, for that label and for the rest.
    """

    attribute: np.ndarray  # int32
    threshold: np.ndarray  # float64
    first_child: np.ndarray  # int32
    branches: np.ndarray  # int32
    share: np.ndarray  # float64: the part of a row that comes here if it lacks the value that the parent tests
    class_weights: np.ndarray  # float64 [node, class]

    @classmethod
    def empty(cls, capacity: int, classes: int) -> "NodeArrays":
        """Room for so many nodes, all of them leaves without weight."""
        return cls(
            np.zeros(capacity, np.int32),
            np.zeros(capacity),
            np.zeros(capacity, np.int32),
            np.zeros(capacity, np.int32),
            np.zeros(capacity),
            np.zeros((capacity, classes)),
        )


@dataclass(frozen=True)
class Node:
    """One node, for those who draw or measure a tree."""

    index: int
    parent: int | None  # None at the root
    depth: int  # 0 at the root
    condition: str  # on the incoming branch, such as "<= 5" or "= sunny"; empty at the root
    attribute: str | None  # the name tested here; None at a leaf
    class_weights: tuple[float, ...]  # of the training rows that arrive here
    predicted: int  # a class position


class Tree:
    """A read-only tree: a copy of the nodes that the root reaches, numbered level by level.

    A leaf that no training row reached answers as its parent does. `strict` makes the low branch of a numeric test
    `<` instead of `<=`. `smoothing` is added to every class's weight when a leaf answers.
    """

    def __init__(self, table: Table, built: NodeArrays, *, strict: bool = False, smoothing: float = 0.0) -> None:
        self._attributes, self._nominal = table.attributes, table.cardinalities > 0
        self._classes = (table.target.labels if table.target else None) or ()
        self._strict, self._smoothing = bool(strict), float(smoothing)
        places = np.empty((4, len(built.branches)), np.int32)
        size = _walk_levels(built.first_child, built.branches, built.class_weights, places)
        kept = places[0, :size].astype(np.intp)
        first_child, self._depths, self._answering = places[1:, :size].copy()
        self._arrays = NodeArrays(
            built.attribute.take(kept),
            built.threshold.take(kept),
            first_child,
            built.branches.take(kept),
            built.share.take(kept),
            built.class_weights.take(kept, axis=0),
        )

    @property
    def size(self) -> int:
        """The number of nodes, leaves included."""
        return len(self._depths)

    @property
    def leaves(self) -> int:
        """The number of leaves, empty ones included."""
        return int(np.count_nonzero(self._arrays.branches == 0))

    @property
    def depth(self) -> int:
        """The most tests on a path: 0 for a lone leaf."""
        return int(self._depths[-1])

    def apply(self, table: Table) -> np.ndarray:
        """The index of each row's leaf. A row that lacks a tested value takes the heaviest branch."""
        leaves = np.empty(len(table), np.int32)
        self._descend(table, leaves, np.empty((0, 0)))
        return leaves

    def probabilities(self, table: Table) -> np.ndarray:
        """Class probabilities. A row that lacks a tested value is shared among the branches."""
        sums = np.zeros((len(table), self._arrays.class_weights.shape[1]))
        self.add_probabilities(table, sums)
        return sums

    def add_probabilities(self, table: Table, sums: np.ndarray) -> None:
        """Add `probabilities(table)` to the float64 matrix `sums`, as a forest does."""
        self._descend(table, np.empty(0, np.int32), sums)

    def nodes(self) -> Iterator[Node]:
        """Every node, in pre-order."""
        arrays = self._arrays
        predicted = arrays.class_weights.argmax(axis=1)[self._answering].tolist()
        pending: list[tuple[int, int | None]] = [(0, None)]
        while pending:
            index, parent = pending.pop()
            first, branches = int(arrays.first_child[index]), int(arrays.branches[index])
            yield Node(
                index=index,
                parent=parent,
                depth=int(self._depths[index]),
                condition="" if parent is None else self._condition(parent, index),
                attribute=self._attributes[arrays.attribute[index]].name if branches else None,
                class_weights=tuple(arrays.class_weights[index].tolist()),
                predicted=predicted[index],
            )
            pending.extend((child, index) for child in reversed(range(first, first + branches)))

    def __str__(self) -> str:
        """A line per branch. A leaf shows its class, its training weight and, after a slash, the weight it errs on."""
        lines = []
        for node in self.nodes():
            parts = []
            if node.parent is not None:
                tested = self._attributes[self._arrays.attribute[node.parent]].name
                parts.append(f"{'|   ' * (node.depth - 1)}{tested} {node.condition}")
            if node.attribute is None:
                parts.append(leaf_text(self._classes[node.predicted], node.class_weights))
            if parts:
                lines.append(": ".join(parts))
        return "\n".join(lines)

    def _condition(self, parent: int, child: int) -> str:
        branch = int(child - self._arrays.first_child[parent])
        labels = self._attributes[self._arrays.attribute[parent]].labels
        return condition_text(labels, float(self._arrays.threshold[parent]), branch, self._strict)

    def _descend(self, table: Table, leaves: np.ndarray, sums: np.ndarray) -> None:
        _descend(
            table.values,
            *self._arrays,
            self._nominal,
            self._answering,
            self._strict,
            self._smoothing,
            np.empty(self.size, np.int32),
            np.empty(self.size),
            leaves,
            sums,
        )


def condition_text(labels: tuple[str, ...] | None, threshold: float, branch: int, strict: bool = False) -> str:
    """What a branch asks of an attribute with these labels, such as "<= 5" or "= sunny"."""
    if branch == 2 and not np.isnan(threshold):  # A stump's third branch, which has all of the `share`.
        return "is missing"
    if labels is None:
        signs = ("<", ">=") if strict else ("<=", ">")
        # Six digits, and more only where the whole part needs them, as a timestamp does.
        digits = min(max(6, len(f"{abs(threshold):.0f}") + 2), 17)
        return f"{signs[branch]} {threshold:.{digits}g}"
    if np.isnan(threshold):
        return f"= {labels[branch]}"
    return f"{('=', '!=')[branch]} {labels[int(threshold)]}"


def leaf_text(label: str, class_weights: tuple[float, ...]) -> str:
    """Such as "yes (5/1)": the class, the training weight, and the weight of other classes if there is any."""
    total = sum(class_weights)
    wrong = round(total - max(class_weights), 2)
    return f"{label} ({round(total, 2):.15g}{f'/{wrong:.15g}' if wrong else ''})"


@kernel
def branch_taken(value: float, threshold: float, nominal: bool, strict: bool) -> Any:
    """The branch for a value that is not missing."""
    if not nominal:
        return np.int64(value >= threshold if strict else value > threshold)
    return np.int64(value) if np.isnan(threshold) else np.int64(value != threshold)


@kernel
def _walk_levels(first_child: np.ndarray, branches: np.ndarray, class_weights: np.ndarray, places: np.ndarray) -> int:
    """Renumber the reachable nodes, and count them. The lines of `places` get each one's old number, its first
    child, its depth, and the node whose class weights answer for it."""
    kept, new_first_child, depths, answering = places[0], places[1], places[2], places[3]
    kept[0] = depths[0] = answering[0] = 0
    size, node = 1, 0
    while node < size:
        old = kept[node]
        for position in range(class_weights.shape[1]):
            if class_weights[old, position] > 0:
                answering[node] = node
                break
        new_first_child[node] = size
        for branch in range(branches[old]):
            kept[size] = first_child[old] + branch
            depths[size] = depths[node] + 1
            answering[size] = answering[node]
            size += 1
        node += 1
    return size


@kernel
def _descend(
    values: np.ndarray,
    attribute: np.ndarray,
    threshold: np.ndarray,
    first_child: np.ndarray,
    branches: np.ndarray,
    share: np.ndarray,
    class_weights: np.ndarray,
    nominal: np.ndarray,
    answering: np.ndarray,
    strict: bool,
    smoothing: float,
    pending_nodes: np.ndarray,
    pending_parts: np.ndarray,
    leaves: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Fill `leaves` if it has entries; otherwise add to `sums`."""
    classes = class_weights.shape[1]
    for row in range(len(values)):
        pending_nodes[0], pending_parts[0], pending = 0, 1.0, 1
        while pending:
            pending -= 1
            node = as_int64(pending_nodes[pending])
            part = pending_parts[pending]
            while branches[node]:
                value = values[row, attribute[node]]
                first = first_child[node]
                if not np.isnan(value):
                    node = first + branch_taken(value, threshold[node], nominal[attribute[node]], strict)
                    continue
                heaviest = first
                for child in range(first + 1, first + branches[node]):
                    if share[child] > share[heaviest]:
                        heaviest = child
                for child in range(first, first + branches[node]):
                    if child != heaviest and share[child] > 0 and not len(leaves):
                        pending_nodes[pending], pending_parts[pending] = child, part * share[child]
                        pending += 1
                node, part = heaviest, part * share[heaviest]
            if len(leaves):
                leaves[row] = node
                continue
            source, total = answering[node], smoothing * classes
            for position in range(classes):
                total += class_weights[source, position]
            for position in range(classes):
                sums[row, position] += part * ((class_weights[source, position] + smoothing) / total)
