"""RIPPER's steps on one class's rule set. A row's owner is the first rule that covers it, or the number of rules."""

from typing import NamedTuple

import numpy as np

from openmeta.learners._description_length import drop_costly_rules, rule_bits
from openmeta.learners._kernel import as_bool, as_int64, kernel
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
    min_weight: float
    drafts: np.ndarray  # room for two rules; each condition sheds a row, so a line per row is enough
    prefix_counts: np.ndarray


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
def find_owners(
    scope: Scope, conditions: np.ndarray, ends: np.ndarray, covers: np.ndarray, owners: np.ndarray, bits: np.ndarray
) -> None:
    """Fill in the last three, for rules whose conditions follow each other. The last rule is empty, and has no bits."""
    for rule in range(len(covers) - 1, -1, -1):
        own = conditions[ends[rule - 1] if rule else 0 : ends[rule]]
        mark_covered(scope.columns, own, scope.rows, covers[rule])
        for place in range(len(owners)):
            owners[place] = rule if covers[rule, place] else owners[place]
        if rule < len(bits):
            bits[rule] = rule_bits(float(len(own)), scope.possible_conditions)


@kernel
def next_rule(
    sample: Sample, scope: Scope, growing: np.ndarray, pruning: np.ndarray, left: np.ndarray
) -> tuple[int, float, int, float, float]:
    """Write a rule to the first draft, and move the rows that it leaves to the front of `left`.

    Return its length, its bits, the number of those rows, and the weights that it gets wrong and right.
    """
    length = _grow_and_prune(sample, scope, growing, pruning, scope.drafts[0], as_int64(0), as_bool(False))
    mark_covered(scope.columns, scope.drafts[0, :length], left, scope.covered)
    kept, wrong, right = 0, 0.0, 0.0
    for place in range(len(left)):
        row, is_covered = left[place], scope.covered[place]
        left[np.uintp(kept)] = row
        kept += not is_covered
        wrong += scope.weights[row] * (is_covered & (scope.positive[row] == 0))
        right += scope.weights[row] * (is_covered & (scope.positive[row] == 1))
    return length, rule_bits(float(length), scope.possible_conditions), kept, wrong, right


@kernel
def revise(
    sample: Sample,
    scope: Scope,
    rule: np.ndarray,
    position: int,
    growing: np.ndarray,
    pruning: np.ndarray,
    spare: np.ndarray,
    owners: np.ndarray,
    bits: np.ndarray,
    later: np.ndarray,
    counts: np.ndarray,
    kept: np.ndarray,
) -> tuple[int, int]:
    """Weigh a rule that was taken out against a revision and a replacement, and put the best of them in.

    Return its draft, or -1 for the rule itself, and its length. `spare` and `owners[1:]` are overwritten, and
    `spare` may not overlap `growing` or `pruning`.
    """
    best, best_length = -1, len(rule)
    least = put_in(scope, rule, position, owners[0], owners[1], bits, later, counts, kept)
    for draft in range(2):
        variant, length = scope.drafts[draft], 0 if draft else len(rule)
        for line in range(length):
            for field in range(3):
                variant[line, field] = rule[line, field]
        for place in range(len(growing) + len(pruning)):
            spare[place] = growing[place] if place < len(growing) else pruning[place - len(growing)]
        rows = spare[: len(growing) + len(pruning)]
        length = _grow_and_prune(
            sample, scope, rows[: len(growing)], rows[len(growing) :], variant, length, as_bool(True)
        )
        total = put_in(scope, variant[:length], position, owners[0], owners[2 + draft], bits, later, counts, kept)
        if total < least:
            best, best_length, least = draft, length, total
    for place in range(owners.shape[1]):
        owners[0, place] = owners[2 + best, place]
    bits[position] = rule_bits(float(best_length), scope.possible_conditions)
    return best, best_length


@kernel
def _grow_and_prune(
    sample: Sample,
    scope: Scope,
    growing: np.ndarray,
    pruning: np.ndarray,
    rule: np.ndarray,
    length: int,
    for_whole_set: bool,
) -> int:
    """Return the length of the grown rule's best beginning, by accuracy on all rows or by smoothed precision.

    With no row to prune on, precision keeps it whole. Both lists of rows are overwritten.
    """
    counts = scope.prefix_counts
    length = grow(sample, scope.positive, growing, rule, length, scope.min_weight, as_bool(False))
    count_prefixes(sample, scope.positive, rule[:length], pruning, counts)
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
