"""RIPPER's steps on one class's rule set. A row's owner is the first rule that covers it, or the number of rules."""

from typing import NamedTuple

import numpy as np

from openmeta.learners._description_length import drop_costly_rules, rule_bits
from openmeta.learners._kernel import kernel
from openmeta.learners._rule_growing import Sample, count_prefixes, deal, grow, shuffle
from openmeta.learners._rules import mark_covered


class Scope(NamedTuple):
    """The rows that one class's rules are about, and what the description length needs to know."""

    columns: np.ndarray
    rows: np.ndarray
    positive: np.ndarray  # by row of the table, as are the weights
    weights: np.ndarray
    covered: np.ndarray  # room for a mask over `rows`
    possible_conditions: float
    share: float
    check_error_rate: bool


@kernel
def deal_shuffled(rows: np.ndarray, y: np.ndarray, state: np.ndarray, folds: int, dealt: np.ndarray) -> None:
    """Shuffle `rows`, which lie class by class, within each class, and deal them out."""
    start = 0
    for stop in range(1, len(rows) + 1):
        if stop == len(rows) or y[rows[stop]] != y[rows[start]]:
            shuffle(rows[start:stop], state)
            start = stop
    deal(rows, folds, dealt)


@kernel
def grow_and_prune(
    sample: Sample,
    positive: np.ndarray,
    growing: np.ndarray,
    pruning: np.ndarray,
    rule: np.ndarray,
    length: int,
    min_weight: float,
    for_whole_set: bool,
    counts: np.ndarray,
) -> int:
    """Return the length of the grown rule's best beginning, by accuracy on all rows or by smoothed precision.

    With no row to prune on, precision keeps it whole. Both lists of rows are overwritten.
    """
    length = grow(sample, positive, growing, rule, length, min_weight, bool(np.bool_(False)))
    count_prefixes(sample, positive, rule[:length], pruning, counts)
    best, most, unconditional = 0, -np.inf, 0.0
    for size in range(length + 1):
        wrong, right = counts[size, 0], counts[size, 1]
        worth = right - wrong if for_whole_set else (right + 1) / (right + wrong + 2)
        if size == 0:
            unconditional = worth
        elif worth > most:
            best, most = size, worth
    return best if for_whole_set or most > unconditional else length


@kernel
def set_covered_aside(scope: Scope, rule: np.ndarray, rows: np.ndarray) -> tuple[int, float, float]:
    """Move the rows that a rule leaves to the front. Return their number, and the weights that it gets wrong, right."""
    mark_covered(scope.columns, rule, rows, scope.covered)
    kept, wrong, right = 0, 0.0, 0.0
    for place in range(len(rows)):
        row, is_covered = rows[place], scope.covered[place]
        rows[np.uintp(kept)] = row
        kept += not is_covered
        wrong += scope.weights[row] * (is_covered & (scope.positive[row] == 0))
        right += scope.weights[row] * (is_covered & (scope.positive[row] == 1))
    return kept, wrong, right


@kernel
def take_out(
    scope: Scope, covers: np.ndarray, position: int, owners: np.ndarray, open_rows: np.ndarray, is_left: np.ndarray
) -> tuple[int, int]:
    """Hand a rule's rows to the later ones. List the rows that no earlier rule owns, and mark those that none does.

    Return the number of rows listed, and of those handed on.
    """
    listed = handed = 0
    for place in range(len(owners)):
        if owners[place] == position:
            handed += 1
            owners[place] += 1
            while not covers[owners[place], place]:
                owners[place] += 1
        open_rows[np.uintp(listed)] = scope.rows[place]
        listed += owners[place] > position
        is_left[scope.rows[place]] = owners[place] == len(covers) - 1
    return listed, handed


@kernel
def put_in(
    scope: Scope,
    rule: np.ndarray,
    position: int,
    owners: np.ndarray,
    new_owners: np.ndarray,
    bits: np.ndarray,
    candidates: np.ndarray,
    counts: np.ndarray,
    kept: np.ndarray,
) -> float:
    """Give a rule the rows that it covers at this position, and return the bits that `drop_costly_rules` leaves."""
    mark_covered(scope.columns, rule, scope.rows, scope.covered)
    bits[position] = rule_bits(float(len(rule)), scope.possible_conditions)
    counts.fill(0.0)
    for place in range(len(owners)):
        owner = new_owners[place] = min(owners[place], position if scope.covered[place] else len(bits))
        counts[np.uintp(owner), scope.positive[scope.rows[place]]] += scope.weights[scope.rows[place]]
    return drop_costly_rules(counts, bits, candidates, scope.share, scope.check_error_rate, kept)
