"""A tree with a model at each leaf, as a list of nodes in which children follow their parent."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from openmeta.data.table import Attribute, Table
from openmeta.learners._tree import condition_text


@dataclass
class Node:
    """A leaf, or a test as in `NodeArrays`: a threshold, one label against the rest, or with NaN a branch per label."""

    model: Any
    weight: float = 0.0  # of its training rows
    attribute: int = -1
    threshold: float = math.nan
    children: range = range(0)

    def branches(self, table: Table, rows: np.ndarray) -> np.ndarray:
        """Return each row's branch, or NaN where it lacks the tested value."""
        values = table.values[rows, self.attribute]
        if math.isnan(self.threshold):
            return values
        second = values != self.threshold if table.cardinalities[self.attribute] else values > self.threshold
        return np.where(np.isnan(values), np.nan, second)


def pruned(nodes: list[Node], tests: np.ndarray) -> list[Node]:
    """Return the tree in which only the nodes under the mask `tests` keep their children."""
    kept, result = [0], []
    for position in kept:
        children = nodes[position].children if tests[position] else range(0)
        model = None if children else nodes[position].model
        result.append(replace(nodes[position], model=model, children=range(len(kept), len(kept) + len(children))))
        kept.extend(children)
    return result


def leaf_rows(nodes: list[Node], table: Table) -> Iterator[tuple[Node, np.ndarray, np.ndarray]]:
    """Yield each leaf that rows reach, the rows, and their parts: a row that lacks a tested value is shared out."""
    pending = [(nodes[0], np.arange(len(table)), np.ones(len(table)))]
    while pending:
        node, rows, parts = pending.pop()
        if not node.children:
            yield node, rows, parts
            continue
        taken = node.branches(table, rows)
        for branch, child in enumerate(nodes[position] for position in node.children):
            shared = parts * np.where(np.isnan(taken), child.weight / node.weight, taken == branch)
            if shared.any():
                pending.append((child, rows[shared > 0], shared[shared > 0]))


def tree_text(nodes: list[Node], attributes: tuple[Attribute, ...], describe: Callable[[Any], str]) -> str:
    """Return a line per branch, and then each leaf's model as `describe` gives it."""
    if not nodes[0].children:
        return describe(nodes[0].model)
    lines: list[str] = []
    models: list[str] = []
    pending = [(nodes[0], 0, "")]
    while pending:
        node, depth, line = pending.pop()
        if not node.children:
            models.append(f"Model {len(models) + 1}\n{describe(node.model)}")
            line += f": model {len(models)} ({round(node.weight, 2):.15g})"
        lines.append(line)
        for branch, child in reversed(list(enumerate(node.children))):
            tested = attributes[node.attribute]
            condition = condition_text(tested.labels, node.threshold, branch)
            pending.append((nodes[child], depth + 1, f"{'|   ' * depth}{tested.name} {condition}"))
    return "\n\n".join(["\n".join(lines[1:]), *models])
