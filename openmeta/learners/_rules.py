"""Rules as the rule learners keep them: what they cover, how they read, and which of them decides a row.

A rule is a float64 array with a line per condition: an attribute, and the lowest and the highest value that pass.
A missing value passes no condition.
"""

from collections.abc import Sequence

import numpy as np

from openmeta.data.table import Attribute, Table
from openmeta.learners._kernel import kernel, writable

ATTRIBUTE, LOW, HIGH = range(3)
EMPTY_RULE = np.empty((0, 3))


class RuleTree:
    """Rules with exceptions, numbered level by level from the default rule, which has no conditions.

    A row goes on to the first exception that covers it, and is decided by the rule where it finds none.
    """

    def __init__(self, rules: Sequence[np.ndarray], exception_counts: Sequence[int]) -> None:
        self.conditions = np.concatenate(rules)
        self.first_condition = np.cumsum([0, *map(len, rules)], dtype=np.int64)
        self.first_exception = np.cumsum([1, *exception_counts], dtype=np.int64)

    def __len__(self) -> int:
        return len(self.first_condition) - 1

    def exceptions(self, rule: int) -> range:
        return range(self.first_exception[rule], self.first_exception[rule + 1])

    def deciding_rules(self, table: Table) -> np.ndarray:
        deciding = np.empty(len(table), dtype=np.int64)
        arrays = self.conditions, self.first_condition, self.first_exception
        conditions, first_condition, first_exception = map(writable, arrays)
        _descend(table.values, conditions, first_condition, first_exception, deciding)
        return deciding

    def premise(self, rule: int, attributes: Sequence[Attribute], strict: bool = False) -> str:
        """The conditions as text; `strict` writes a lower bound as `>` the number just below it."""
        texts = []
        for position, low, high in self.conditions[self.first_condition[rule] : self.first_condition[rule + 1]]:
            attribute = attributes[int(position)]
            if attribute.labels is not None:
                test = f"= {attribute.labels[int(low)]}"
            elif low == -np.inf:
                test = f"<= {high:.10g}"
            else:
                test = f"> {np.nextafter(low, -np.inf):.10g}" if strict else f">= {low:.10g}"
            texts.append(f"({attribute.name} {test})")
        return " and ".join(texts)


@kernel
def keep_covered(columns: np.ndarray, rule: np.ndarray, line: int, rows: np.ndarray, count: int) -> int:
    """Move those of the first `count` rows that pass one condition to the front, and return their number."""
    attribute, low, high = int(rule[line, ATTRIBUTE]), rule[line, LOW], rule[line, HIGH]
    kept = 0
    for position in range(count):
        row = rows[position]
        value = columns[attribute, row]
        rows[np.uintp(kept)] = row
        kept += (low <= value) & (value <= high)
    return kept


@kernel
def mark_covered(columns: np.ndarray, rule: np.ndarray, rows: np.ndarray, covered: np.ndarray) -> None:
    """Set `covered[position]` to whether the rule covers `rows[position]`."""
    for position in range(len(rows)):
        covered[position] = True
    for line in range(len(rule)):
        attribute, low, high = int(rule[line, ATTRIBUTE]), rule[line, LOW], rule[line, HIGH]
        for position in range(len(rows)):
            value = columns[attribute, rows[position]]
            covered[position] &= (low <= value) & (value <= high)


def covered_by(columns: np.ndarray, rule: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A mask over `rows`, which are uint32."""
    covered = np.empty(len(rows), dtype=np.bool_)
    mark_covered(columns, rule, rows, covered)
    return covered


@kernel
def _descend(
    values: np.ndarray,
    conditions: np.ndarray,
    first_condition: np.ndarray,
    first_exception: np.ndarray,
    deciding: np.ndarray,
) -> None:
    for row in range(len(values)):
        rule, exception = 0, first_exception[0]
        while exception < first_exception[rule + 1]:
            for line in range(first_condition[exception], first_condition[exception + 1]):
                if not conditions[line, LOW] <= values[row, int(conditions[line, ATTRIBUTE])] <= conditions[line, HIGH]:
                    exception += 1
                    break
            else:
                rule = exception
                exception = first_exception[rule]
        deciding[row] = rule
