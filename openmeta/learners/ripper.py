"""RIPPER: an ordered list of rules, learnt class by class."""

from itertools import accumulate
from typing import ClassVar

import numpy as np

from openmeta.data.split_rules import SplitRule
from openmeta.data.table import Table
from openmeta.learners._base import Learner, Properties
from openmeta.learners._description_length import error_bits
from openmeta.learners._options import SEED, Integer, Number, Option, Switch, linear, whole
from openmeta.learners._rule_growing import Sample, generator_state
from openmeta.learners._rule_sets import Scope, deal_shuffled, find_owners, next_rule, put_in, revise, take_out
from openmeta.learners._rules import EMPTY_RULE, RuleTree, covered_by

_SURPLUS_BITS = 64  # Cohen's


class Ripper(Learner):
    """Repeated incremental pruning to produce error reduction (Cohen 1995), for any number of classes.

    Classes are taken from the rarest on, and the commonest is the default. Each rule is grown by FOIL gain on all but
    one of `folds` stratified parts and cut back on the last. Rules are added until the description length lies 64 bits
    above its least value. Each of `optimisations` passes then weighs every rule against a revision and a replacement,
    covers what is left, and drops the rules that do not pay for themselves.

    `min_weight` is the least weight of its own class that a growing rule must keep. With `check_error_rate`, a rule
    that is wrong half of the time is refused. Without `prune`, rules are grown on all rows and not optimised.

    A missing value passes no condition. Ties go to the first attribute, the lowest cut and the shorter rule. The first
    rule that covers a row answers with the class shares of the training rows that it decides.

    The parts that `random_state` draws are not those of Weka's JRip under the same seed. Of equally rare classes the
    first declared is learnt first, which Weka does not always do.
    """

    short_name = "ripper"
    weka_class = "rules.JRip"
    properties = Properties("rules", randomised=True)
    options: ClassVar[dict[str, Option]] = {
        "min_weight": Number(0, weka="N", sweep=linear(1, 20)),
        "optimisations": Integer(0, weka="O", sweep=tuple(range(11))),
        "check_error_rate": Switch(weka="E", weka_negates=True),
        "prune": Switch(weka="P", weka_negates=True),
        "folds": Integer(2, weka="F", sweep=whole(2, 10)),
        "random_state": SEED,
    }

    def __init__(
        self,
        *,
        min_weight: float = 2.0,
        optimisations: int = 2,
        check_error_rate: bool = True,
        prune: bool = True,
        folds: int = 3,
        random_state: int | None = 1,
    ) -> None:
        self.min_weight = min_weight
        self.optimisations = optimisations
        self.check_error_rate = check_error_rate
        self.prune = prune
        self.folds = folds
        self.random_state = random_state

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        classes = len(self.classes_)
        class_weights = np.bincount(y, weights, classes)
        rarest_first = np.argsort(class_weights, kind="stable")
        rows = np.argsort(np.argsort(rarest_first)[y], kind="stable").astype(np.uint32)
        sample, state = Sample.of(table, weights), generator_state(self.random_state)
        rules, conclusions = [EMPTY_RULE], [rarest_first[-1]]
        for turn, target in enumerate(rarest_first[:-1]):
            if class_weights[target] == 0:
                continue
            share = class_weights[target] / class_weights[rarest_first[turn:]].sum()
            for rule in _ClassRules(self, sample, table.rule, y, target, rows, share, state).learn():
                rules.append(rule)
                conclusions.append(target)
                rows = rows[~covered_by(sample.columns, rule, rows)]
        self.rules_ = RuleTree(rules, [len(rules) - 1] + [0] * (len(rules) - 1))
        self.conclusions_ = np.array(conclusions)
        cells = self.rules_.deciding_rules(table) * classes + y
        self.class_weights_ = np.bincount(cells, weights, len(rules) * classes).reshape(-1, classes)

    def _predict_proba(self, table: Table) -> np.ndarray:
        shares = self.class_weights_.copy()
        idle = ~shares.any(axis=1)
        shares[idle, self.conclusions_[idle]] = 1
        return (shares / shares.sum(axis=1, keepdims=True))[self.rules_.deciding_rules(table)]

    def _model_text(self) -> str:
        lines = []
        for rule in [*self.rules_.exceptions(0), 0]:
            conclusion, covered = self.conclusions_[rule], self.class_weights_[rule]
            lines.append(
                f"{self.rules_.premise(rule, self.attributes_) or 'otherwise'} => {self._conclusion(conclusion)} "
                f"({covered.sum():g}/{np.delete(covered, conclusion).sum():g})"
            )
        return "\n".join(lines)


class _ClassRules:
    """The rules that set one class apart from the other `rows`, which lie class by class."""

    def __init__(
        self,
        settings: Ripper,
        sample: Sample,
        split_rule: SplitRule,
        y: np.ndarray,
        target: int,
        rows: np.ndarray,
        share: float,
        state: np.ndarray,
    ) -> None:
        self.settings, self.sample, self.y, self.rows, self.share, self.state = settings, sample, y, rows, share, state
        self.split_rule = split_rule
        self.positive = (y == target).view(np.uint8)
        self.scope = Scope(
            sample.columns,
            rows,
            self.positive,
            sample.weights,
            np.empty(len(rows), np.bool_),
            float((sample.first_level[1:] - sample.first_level[:-1]) @ (2 - sample.nominal)),
            float(share),
            bool(settings.check_error_rate),
            float(settings.min_weight),
            np.empty((2, len(rows), 3)),
            np.empty((len(rows) + 1, 2)),
        )
        self.totals = self._weigh(rows)
        self.rules: list[np.ndarray] = []

    def learn(self) -> list[np.ndarray]:
        self._add_rules()
        for _ in range(self.settings.optimisations if self.settings.prune else 0):
            self._revise_rules()
            self._add_rules()
            self._drop_rules()
        return self.rules

    def _add_rules(self) -> None:
        """Cover the positive rows that are left, while that does not cost too many bits."""
        uncovered = self._survey()[1][0] == len(self.rules)
        left, (false_positives, true_positives) = self.rows[uncovered], self._weigh(self.rows[~uncovered])
        negatives, positives = self.totals
        theory, least = 0.0, error_bits(negatives, positives, false_positives, true_positives, self.share)
        while np.count_nonzero(self.positive.take(left)):
            growing, pruning = self._split(left.copy()) if self.settings.prune else (left.copy(), left[:0])
            length, own_bits, kept, wrong, right = next_rule(self.sample, self.scope, growing, pruning, left)
            false_positives += wrong
            true_positives += right
            theory += own_bits
            bits = theory + error_bits(negatives, positives, false_positives, true_positives, self.share)
            if bits > least + _SURPLUS_BITS or right == 0 or (self.settings.check_error_rate and wrong >= right):
                break
            least, left = min(least, bits), left[:kept]
            self.rules.append(self.scope.drafts[0, :length].copy())

    def _revise_rules(self) -> None:
        """Put in each rule's place the variant that lets the whole set be shortest."""
        (covers, owners, bits), numbers = self._survey(), np.arange(len(self.rules))
        open_rows, is_left = np.empty_like(self.rows), np.empty(len(self.y), np.bool_)
        room = np.empty((len(bits) + 1, 2)), np.empty(len(bits), np.bool_)
        for position, rule in enumerate(self.rules):
            listed, own = take_out(self.scope, covers, position, owners[0], open_rows, is_left)
            later = numbers[position + 1 :]
            if not own:
                put_in(self.scope, rule, position, owners[0], owners[0], bits, later, *room)
                continue
            growing, pruning = self._split(open_rows[:listed])
            pruning = pruning[is_left.take(pruning)]  # What a later rule covers does not depend on this one.
            draft, length = revise(
                self.sample, self.scope, rule, position, growing, pruning, open_rows, owners, bits, later, *room
            )
            if draft >= 0:
                self.rules[position] = self.scope.drafts[draft, :length].copy()

    def _drop_rules(self) -> None:
        if not self.rules:
            return
        _, owners, bits = self._survey()
        last_first, counts = np.arange(len(bits) - 1, -1, -1), np.empty((len(bits) + 1, 2))
        kept = np.empty(len(bits), np.bool_)
        put_in(self.scope, self.rules[0], 0, owners[0], owners[0], bits, last_first, counts, kept)
        self.rules = [rule for rule, stays in zip(self.rules, kept.tolist(), strict=True) if stays]

    def _split(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows to grow on and those to prune on. `rows` is overwritten."""
        folds, dealt = int(self.settings.folds), np.empty_like(rows)
        deal_shuffled(rows, self.y, self.state, folds, dealt)
        if not self.split_rule.is_by_row:
            seed = int(self.state[0]) % 2**32  # The shuffle has moved it on, so each rule gets another part.
            held = self.split_rule.take(rows).held_out(self.positive[rows], folds, seed)
            return rows[~held], rows[held]
        boundary = len(rows) * (folds - 1) // folds
        return dealt[:boundary], dealt[boundary:]

    def _survey(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the covers `[rule, row]`, the rows' owners with three spare lines, and the rules' bits."""
        rules = [*self.rules, EMPTY_RULE]
        covers, owners = np.empty((len(rules), len(self.rows)), np.bool_), np.empty((4, len(self.rows)), np.intp)
        ends, bits = np.array(list(accumulate(map(len, rules)))), np.empty(len(self.rules))
        find_owners(self.scope, np.concatenate(rules), ends, covers, owners[0], bits)
        return covers, owners, bits

    def _weigh(self, rows: np.ndarray) -> list[float]:
        return list(map(float, np.bincount(self.positive.take(rows), self.sample.weights.take(rows), 2).tolist()))
