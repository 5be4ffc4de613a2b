"""Ridor: a default rule, its exceptions, and theirs in turn."""

from dataclasses import replace
from itertools import pairwise
from typing import ClassVar, NamedTuple

import numpy as np

from openmeta.data.split_rules import SplitRule
from openmeta.data.table import Table
from openmeta.learners._base import Learner, Properties
from openmeta.learners._kernel import as_bool, as_int64, kernel
from openmeta.learners._options import SEED, Integer, Number, Option, Switch, linear, whole
from openmeta.learners._rule_growing import Sample, count_prefixes, deal, generator_state, grow, shuffle
from openmeta.learners._rules import EMPTY_RULE, RuleTree, covered_by, mark_covered

_MOST_ROWS_PER_LEVEL = 100_000
_CONDITIONS_PER_ROW = 8
_TIE = 1e-12


class Ridor(Learner):
    """Ripple-down rules (Gaines and Compton 1995), with exceptions found by incremental reduced-error pruning.

    Every class with `folds` rows or more is tried as the default, and rules are learnt that cover the other classes.
    Each is grown by FOIL gain on all but one of `folds` stratified parts and cut back on the last, where it must be
    right half of the time. The default whose rules promise the highest accuracy is kept; with `majority_default`, only
    the commonest class is tried. The rows of other classes under each exception are then treated in the same way.

    A condition must cover `min_weight` and leave as much out, and a cut also a twentieth of the rows, up to 25.
    A missing value passes no condition. Ties go to the first class, the first attribute and the longer rule. The
    predicted class gets probability one. With the default `random_state` the parts are those that Weka draws.

    Like Weka, and at some cost in accuracy, it overlooks a nominal attribute whose first label covers rows of the
    default class only. Unlike Weka, it does not depend on where the class column stands. Weka hands an exception all
    the rows that it covers, also those that an earlier one takes, so its model grows exponentially with the number of
    classes. Here that holds while a level has at most 100,000 rows in all; past that, each row goes to one exception.
    """

    short_name = "ridor"
    weka_class = "rules.Ridor"
    properties = Properties("rules", randomised=True)
    options: ClassVar[dict[str, Option]] = {
        "min_weight": Number(0, weka="N", sweep=linear(1, 20)),
        "folds": Integer(2, weka="F", sweep=whole(2, 10)),
        "majority_default": Switch(weka="M"),
        "random_state": replace(SEED, weka=None),
    }

    def __init__(
        self, *, min_weight: float = 2.0, folds: int = 3, majority_default: bool = False, random_state: int | None = 1
    ) -> None:
        self.min_weight = min_weight
        self.folds = folds
        self.majority_default = majority_default
        self.random_state = random_state

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        sample = Sample.of(table, weights)
        search = _Search(self, sample, table.rule, y)
        rules, conclusions, exception_counts = [EMPTY_RULE], [], []
        level = [np.argsort(y, kind="stable").astype(np.uint32)]
        while level:
            parents = []
            for rows in level:
                default, exceptions = search.best_default(rows)
                conclusions.append(default)
                exception_counts.append(len(exceptions))
                if not exceptions:
                    continue
                rules += exceptions
                parents.append((rows[y.take(rows) != default], exceptions))
            level = _next_level(sample.columns, parents, overlap=True) or _next_level(sample.columns, parents, False)
        self.rules_ = RuleTree(rules, exception_counts)
        self.conclusions_ = np.array(conclusions)
        deciding = self.rules_.deciding_rules(table)
        cells = 2 * deciding + (self.conclusions_[deciding] == y)
        self.wrong_and_right_ = np.bincount(cells, weights, 2 * len(rules)).reshape(-1, 2)

    def _predict_proba(self, table: Table) -> np.ndarray:
        probabilities = np.zeros((len(table), len(self.classes_)))
        probabilities[np.arange(len(table)), self.conclusions_[self.rules_.deciding_rules(table)]] = 1
        return probabilities

    def _model_text(self) -> str:
        """Each rule ends with the weight of the training rows that it decides, and of those that it gets wrong."""
        lines, pending = [], [(0, 0)]
        while pending:
            rule, depth = pending.pop()
            premise = f"{'    ' * depth}except {self.rules_.premise(rule, self.attributes_, strict=True)} => "
            wrong, right = self.wrong_and_right_[rule]
            lines.append(
                f"{premise if depth else ''}{self._conclusion(self.conclusions_[rule])} ({wrong + right:g}/{wrong:g})"
            )
            pending += [(exception, depth + 1) for exception in reversed(self.rules_.exceptions(rule))]
        return "\n".join(lines)


def _next_level(
    columns: np.ndarray, parents: list[tuple[np.ndarray, list[np.ndarray]]], overlap: bool
) -> list[np.ndarray]:
    """Return the rows of each exception. With `overlap` it has all that it covers, and if they are too many, none."""
    level, total = [], 0
    for rows, exceptions in parents:
        for rule in exceptions:
            covered = covered_by(columns, rule, rows)
            level.append(rows[covered])
            total += len(level[-1])
            if not overlap:
                rows = rows[~covered]
            elif total > _MOST_ROWS_PER_LEVEL:
                return []
    return level


class _Workspace(NamedTuple):
    """Room for the exceptions to one default, and for those to the best so far."""

    positive: np.ndarray
    queue: np.ndarray
    shuffled: np.ndarray
    dealt: np.ndarray
    covered: np.ndarray
    counts: np.ndarray
    state: np.ndarray
    conditions: np.ndarray
    ends: np.ndarray  # of each rule's conditions, after a zero
    best_conditions: np.ndarray
    best_ends: np.ndarray
    sizes: np.ndarray  # of the classes
    held: np.ndarray  # the rows to prune on, if they are split by group or time; else empty


class _Search:
    def __init__(self, settings: Ridor, sample: Sample, split_rule: SplitRule, y: np.ndarray) -> None:
        self.settings, self.sample, self.split_rule, self.y = settings, sample, split_rule, y
        size, state = len(y), generator_state(settings.random_state)
        self.seeded = int(state[0])
        self.room = _Workspace(
            np.empty(size, dtype=np.uint8),
            np.empty(2 * size, dtype=np.uint32),
            np.empty(size, dtype=np.uint32),
            np.empty(size, dtype=np.uint32),
            np.empty(size, dtype=np.bool_),
            np.empty((size + 1, 2)),
            state,
            np.empty((_CONDITIONS_PER_ROW * size, 3)),
            np.zeros(size + 1, dtype=np.int64),
            np.empty((_CONDITIONS_PER_ROW * size, 3)),
            np.zeros(size + 1, dtype=np.int64),
            np.empty(len(settings.classes_), dtype=np.int64),
            np.zeros(0 if split_rule.is_by_row else size, dtype=np.bool_),
        )

    def best_default(self, rows: np.ndarray) -> tuple[int, list[np.ndarray]]:
        """The default class of these rows, which lie class by class, and its exceptions."""
        if self.y[rows[0]] == self.y[rows[-1]]:
            return self.y[rows[0]], []
        settings, room, folds = self.settings, self.room, int(self.settings.folds)
        if not self.split_rule.is_by_row:
            room.held[rows] = self.split_rule.take(rows).held_out(self.y.take(rows), folds, self.seeded % 2**32)
        best, found = _try_defaults(
            self.sample,
            room,
            self.y,
            rows,
            folds,
            float(settings.min_weight),
            self.seeded,
            bool(settings.majority_default),
        )
        ends = room.best_ends[: found + 1].tolist()
        return best, [room.best_conditions[start:stop].copy() for start, stop in pairwise(ends)]


@kernel
def _try_defaults(
    sample: Sample,
    room: _Workspace,
    y: np.ndarray,
    rows: np.ndarray,
    folds: int,
    min_weight: float,
    seeded: int,
    majority_only: bool,
) -> tuple[int, int]:
    """Return the best default, and the number of its exceptions."""
    sizes, start = room.sizes, 0
    best, heaviest, total = as_int64(0), 0.0, 0.0
    for label in range(len(sizes)):
        stop, weight = start, 0.0
        while stop < len(rows) and y[rows[stop]] == label:
            weight += sample.weights[rows[stop]]
            stop += 1
        sizes[label], start, total = stop - start, stop, total + weight
        if weight > heaviest:
            best, heaviest = label, weight
    # Rare classes tend to win, and an early winner cuts the other trials short.
    # So classes of `folds` rows or more are tried by rising `turn`, which is size * classes + label.
    fewest, exceptions, turn, never = np.inf, 0, folds * len(sizes) - 1, (len(rows) + 1) * len(sizes)
    for _ in range(1 if majority_only else len(sizes)):
        last, turn = turn, never
        for label in range(len(sizes)):
            if last < sizes[label] * len(sizes) + label < turn:
                turn = sizes[label] * len(sizes) + label
        if turn == never and not majority_only:
            break
        default = best if majority_only else turn % len(sizes)
        limit = fewest + _TIE * total if default < best else fewest - _TIE * total
        errors, found = _find_exceptions(sample, room, rows, default, folds, min_weight, seeded, limit)
        if errors <= limit:
            fewest, best, exceptions = errors, default, found
            for rule in range(found + 1):
                room.best_ends[rule] = room.ends[rule]
            for line in range(room.ends[found]):
                for field in range(3):
                    room.best_conditions[line, field] = room.conditions[line, field]
    return best, exceptions


@kernel
def _line_up(rows: np.ndarray, sizes: np.ndarray, default: int, positive: np.ndarray, queue: np.ndarray) -> int:
    """Write the rows to `queue` in the order that Weka shuffles, and return where they start.

    Each class goes ahead of those before it if it outnumbers them.
    """
    head = len(rows)
    tail = head + sizes[default]
    start = 0
    for label in range(len(sizes)):
        if label == default:
            place = len(rows)
        elif sizes[label] > tail - head:
            head -= sizes[label]
            place = head
        else:
            place = tail
            tail += sizes[label]
        for position in range(sizes[label]):
            queue[place + position] = rows[start + position]
            positive[rows[start + position]] = label != default
        start += sizes[label]
    return head


@kernel
def _find_exceptions(
    sample: Sample,
    room: _Workspace,
    rows: np.ndarray,
    default: int,
    folds: int,
    min_weight: float,
    seeded: int,
    limit: float,
) -> tuple[float, int]:
    """Learn rules for the other classes until the errors expected pass `limit`; return those, and the rules' number."""
    positive, queue, shuffled, dealt, covered, counts, state, conditions, ends, _, _, sizes, held = room
    weights = sample.weights
    head = _line_up(rows, sizes, default, positive, queue)
    left = queue[head : head + len(rows)]
    errors, rules = 0.0, 0
    sought = len(rows) - sizes[default]
    while sought >= folds and errors <= limit:
        size = len(left)
        for position in range(size):
            shuffled[position] = left[position]
        state[0] = seeded
        shuffle(shuffled[:size], state)
        gathered = 1
        for position in range(1, size):
            row = shuffled[position]
            if positive[row] == positive[shuffled[0]]:
                shuffled[position] = shuffled[gathered]
                shuffled[gathered] = row
                gathered += 1
        deal(shuffled[:size], folds, dealt)
        boundary = size - size // folds
        if len(held):
            boundary = 0
            for position in range(size):
                if not held[dealt[position]]:
                    dealt[boundary], dealt[position] = dealt[position], dealt[boundary]
                    boundary += 1
            if boundary == 0:
                break
        rule = conditions[ends[rules] :]
        length = grow(sample, positive, dealt[:boundary], rule, as_int64(0), min_weight, as_bool(True))
        count_prefixes(sample, positive, rule[:length], dealt[boundary:size], counts)
        precision = -1.0
        for shorter in range(length, 0, -1):
            weight = counts[shorter, 0] + counts[shorter, 1]
            rate = counts[shorter, 1] / weight if weight > 0 else 0.0
            if rate <= precision:
                break
            length, precision = shorter, rate
        if precision < 0.5:
            break
        mark_covered(sample.columns, rule[:length], left, covered)
        kept, taken = 0, 0.0
        for position in range(size):
            row = left[position]
            left[kept] = row
            kept += not covered[position]
            taken += weights[row] * covered[position]
            sought -= positive[row] * covered[position]
        left = left[:kept]
        errors += (1 - precision) * taken
        ends[rules + 1] = ends[rules] + length
        rules += 1
    for row in left:
        errors += weights[row] * positive[row]
    return errors, rules
