"""RIPPER: an ordered list of rules, learnt class by class."""

from typing import ClassVar

import numpy as np

from openmeta.data.split_rules import SplitRule
from openmeta.data.table import Table
from openmeta.learners._base import Learner, Properties
from openmeta.learners._description_length import drop_costly_rules, error_bits, rule_bits
from openmeta.learners._kernel import kernel
from openmeta.learners._options import SEED, Integer, Number, Option, Switch, linear, whole
from openmeta.learners._rule_growing import Sample, count_prefixes, deal, generator_state, grow, shuffle
from openmeta.learners._rules import EMPTY_RULE, RuleTree, covered_by

_SURPLUS_BITS = 64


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
        self.is_positive, self.weights = self.positive[rows], sample.weights[rows]
        self.possible_conditions = float(np.diff(sample.first_level) @ np.where(sample.nominal, 1, 2))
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
        uncovered = self._owners(self.rules) == len(self.rules)
        negatives, positives = self._weigh(slice(None))
        false_positives, true_positives = self._weigh(~uncovered)
        theory = 0.0
        least = error_bits(negatives, positives, false_positives, true_positives, self.share)
        while self.is_positive[uncovered].any():
            rule = self._new_rule(self.rows[uncovered])
            covered = self._covered(rule) & uncovered
            wrong, right = self._weigh(covered)
            false_positives += wrong
            true_positives += right
            theory += self._bits(rule)
            bits = theory + error_bits(negatives, positives, false_positives, true_positives, self.share)
            if bits > least + _SURPLUS_BITS or right == 0 or (self.settings.check_error_rate and wrong >= right):
                break
            least = min(least, bits)
            self.rules.append(rule)
            uncovered &= ~covered

    def _revise_rules(self) -> None:
        """Put in each rule's place the variant that lets the whole set be shortest."""
        count = len(self.rules)
        covers = self._covers(self.rules)
        owners = covers.argmax(axis=0)
        bits = np.array([self._bits(rule) for rule in self.rules])
        for position, rule in enumerate(self.rules):
            open_rows, own = owners >= position, np.flatnonzero(owners == position)
            owners[own] = position + 1 + covers[position + 1 :, own].argmax(axis=0)
            variants = [rule]
            if len(own):
                growing, pruning = self._split(self.rows[open_rows])
                # What a later rule covers does not depend on this one.
                is_left = np.zeros(len(self.y), dtype=np.bool_)
                is_left[self.rows] = owners == count
                for start in rule, EMPTY_RULE:
                    variant = self._prune(self._grow(start, growing), pruning[is_left[pruning]], for_whole_set=True)
                    variants.append(variant)
            outcomes, totals = [], []
            for variant in variants:
                bits[position] = self._bits(variant)
                outcomes.append(np.where(self._covered(variant) & open_rows, position, owners))
                totals.append(self._shorten(outcomes[-1], bits, np.arange(position + 1, count))[0])
            best = totals.index(min(totals))
            self.rules[position], owners, bits[position] = variants[best], outcomes[best], self._bits(variants[best])

    def _drop_rules(self) -> None:
        bits = np.array([self._bits(rule) for rule in self.rules])
        _, kept = self._shorten(self._owners(self.rules), bits, np.arange(len(bits) - 1, -1, -1))
        self.rules = [rule for rule, stays in zip(self.rules, kept, strict=True) if stays]

    def _shorten(self, owners: np.ndarray, bits: np.ndarray, candidates: np.ndarray) -> tuple[float, np.ndarray]:
        counts = np.bincount(2 * owners + self.is_positive, self.weights, 2 * len(bits) + 2)
        kept = np.empty(len(bits), dtype=np.bool_)
        check = bool(self.settings.check_error_rate)
        return drop_costly_rules(
            counts.astype(np.float64).reshape(-1, 2), bits, candidates, self.share, check, kept
        ), kept

    def _new_rule(self, rows: np.ndarray) -> np.ndarray:
        if not self.settings.prune:
            return self._grow(EMPTY_RULE, rows)
        growing, pruning = self._split(rows)
        return self._prune(self._grow(EMPTY_RULE, growing), pruning, for_whole_set=False)

    def _split(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows to grow on and those to prune on. `rows` is overwritten."""
        folds, dealt = int(self.settings.folds), np.empty_like(rows)
        _shuffle_within_classes(rows, self.y, self.state)
        if not self.split_rule.is_by_row:
            seed = int(self.state[0]) % 2**32  # The shuffle has moved it on, so each rule gets another part.
            held = self.split_rule.take(rows).held_out(self.positive[rows], folds, seed)
            return rows[~held], rows[held]
        deal(rows, folds, dealt)
        boundary = len(rows) * (folds - 1) // folds
        return dealt[:boundary], dealt[boundary:]

    def _grow(self, start: np.ndarray, rows: np.ndarray) -> np.ndarray:
        rule = np.empty((len(start) + len(rows), 3))
        rule[: len(start)] = start
        length = grow(self.sample, self.positive, rows.copy(), rule, len(start), float(self.settings.min_weight), False)
        return rule[:length].copy()

    def _prune(self, rule: np.ndarray, rows: np.ndarray, for_whole_set: bool) -> np.ndarray:
        """The best of a rule's beginnings, by accuracy on all rows or by smoothed precision. `rows` is overwritten."""
        counts = np.empty((len(rule) + 1, 2))
        count_prefixes(self.sample, self.positive, rule, rows, counts)
        if not len(rule):
            return rule
        wrong, right = counts.T
        worth = right - wrong if for_whole_set else (right + 1) / (right + wrong + 2)
        best = 1 + worth[1:].argmax()
        return rule[:best] if for_whole_set or worth[best] > worth[0] else rule

    def _covered(self, rule: np.ndarray) -> np.ndarray:
        return covered_by(self.sample.columns, rule, self.rows)

    def _covers(self, rules: list[np.ndarray]) -> np.ndarray:
        return np.array([self._covered(rule) for rule in [*rules, EMPTY_RULE]])

    def _owners(self, rules: list[np.ndarray]) -> np.ndarray:
        """Per row, the first rule that covers it, or the number of rules."""
        return self._covers(rules).argmax(axis=0)

    def _weigh(self, among: np.ndarray | slice) -> np.ndarray:
        return np.bincount(self.is_positive[among], self.weights[among], 2).astype(np.float64)

    def _bits(self, rule: np.ndarray) -> float:
        return rule_bits(float(len(rule)), self.possible_conditions)


@kernel
def _shuffle_within_classes(rows: np.ndarray, y: np.ndarray, state: np.ndarray) -> None:
    start = 0
    for stop in range(1, len(rows) + 1):
        if stop == len(rows) or y[rows[stop]] != y[rows[start]]:
            shuffle(rows[start:stop], state)
            start = stop
