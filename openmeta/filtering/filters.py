"""The G-Filter and the A-Filter of Smith, Martinez and Giraud-Carrier."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, ClassVar

import numpy as np

from openmeta.data.split_rules import Fold
from openmeta.data.table import Table
from openmeta.errors import InputError
from openmeta.filtering.members import MEMBERS, cross_validated_verdicts, member_names, members_or_g
from openmeta.filtering.objective import best_trial
from openmeta.filtering.trial import Trial
from openmeta.filtering.wrapper import FOLDS, OBJECTIVE, PROTOCOL, RANDOM_STATE, ChoosingWrapper
from openmeta.fit_cache import Candidate, Model, Sample
from openmeta.learners._options import Choice, Estimator, Number, Option

SHARE = Number(0, 1, sweep=tuple(step / 10 for step in range(10)))
VANISHING = Choice(("keep", "drop"))
_THRESHOLDS = (0.5, 0.7, 0.9)


@dataclass(frozen=True)
class _Shares(Option):
    def _allows(self, value: Any) -> bool:
        values = value if isinstance(value, list | tuple) else [value]
        return len(values) > 0 and all(map(SHARE.allows, values))

    def _describe(self) -> str:
        return "a number from 0 to 1, a list of such"


def survivors(hardness: np.ndarray, y: np.ndarray, phi: float, vanishing: str = "keep") -> np.ndarray:
    """The mask of rows no harder than `phi`, or of all rows if there is no such row.

    With `vanishing="keep"`, a class that would lose every row keeps its easiest ones.
    """
    kept = hardness <= phi
    if not kept.any():
        return ~kept
    if vanishing == "keep":
        for lost in np.setdiff1d(y, y[kept]):
            kept |= (y == lost) & (hardness == hardness[y == lost].min())
    return kept


def count_per_class(classes: np.ndarray, y: np.ndarray) -> dict[Any, int]:
    return dict(zip(classes.tolist(), np.bincount(y, minlength=len(classes)).tolist(), strict=True))


@dataclass(frozen=True)
class _Rule:
    """Drop the rows that more than a share `phi` of the members at these positions misclassify."""

    members: list[int]
    phi: float

    def hardness(self, wrong: np.ndarray) -> np.ndarray:
        """From `wrong[member, row]`."""
        return wrong[self.members].sum(axis=0) / max(len(self.members), 1)


_Weigh = Callable[[dict[str, Any], _Rule], Trial]
_Best = Callable[[list[Trial]], Trial]


class _Filter(ChoosingWrapper):
    members: Sequence[Any] | None
    folds: int
    validation: str
    vanishing: str

    def _choose(self, weigh: _Weigh, best_of: _Best) -> _Rule:
        """The rule to filter by. Marks the trial that stands for it, if there is one."""
        raise NotImplementedError

    def components(self) -> list[Any]:
        """The learners that judge the rows."""
        return members_or_g(self.members)

    def check_options(self) -> None:
        super().check_options()
        if self.validation == "nested" and self.protocol == "optimistic":
            raise InputError("protocol=optimistic judges the whole dataset once, so it cannot have validation=nested")

    def _prepare(self, sample: Sample, seed: int) -> Model:
        self.trials_: list[Trial] = []
        wrong = self._wrong(sample, seed)
        rule = self._rule(sample, wrong, self._validation_folds(sample, seed), seed)
        self.hardness_, self.phi_ = rule.hardness(wrong), rule.phi
        self.kept_ = survivors(self.hardness_, sample.y, rule.phi, self.vanishing)
        self.dropped_ = count_per_class(self.classes_, sample.y[~self.kept_])
        return Model(self.estimator, sample.take(self.kept_))

    def _wrong(self, sample: Sample, seed: int) -> np.ndarray:
        return cross_validated_verdicts(self.components(), sample, self.folds, seed) != sample.y

    def _validation_folds(self, sample: Sample, seed: int) -> list[Fold]:
        rows = np.arange(len(sample.y))
        return [(rows, rows)] if self.validation == "resubstitution" else sample.folds(self.folds, seed)

    def _rule(self, sample: Sample, wrong: np.ndarray, folds: list[Fold], seed: int, split: int | None = None) -> _Rule:
        """Choose by the measure on `folds`, whose test rows are never dropped."""
        target = Candidate(self.estimator)
        objective = self._objective(sample, folds)
        # Shared verdicts would carry what is known of a held-out group, or of the future, into training.
        must_nest = self.validation == "folds" and self.protocol == "standard" and not sample.table.rule.is_by_row
        is_nested = must_nest or self.validation == "nested"

        @cache
        def wrong_in(fold: int) -> np.ndarray:
            train = folds[fold][0]
            return self._wrong(sample.take(train), seed) if is_nested else wrong[:, train]

        def weigh(parameters: dict[str, Any], rule: _Rule) -> Trial:
            results = [
                objective.gain(target, fold, self._kept(sample, train, wrong_in(fold), rule))
                for fold, (train, _) in enumerate(folds)
            ]
            gain, seconds = sum(each[0] for each in results), sum(each[1] for each in results)
            trial = Trial(
                len(self.trials_), parameters, objective.score(gain), len(folds), seconds=seconds, split=split
            )
            self.trials_.append(replace(trial, measure=objective.name))
            return self.trials_[-1]

        return self._choose(weigh, partial(best_trial, sign=objective.sign))

    def _kept(self, sample: Sample, train: np.ndarray, wrong_in_train: np.ndarray, rule: _Rule) -> np.ndarray:
        return train[survivors(rule.hardness(wrong_in_train), sample.y[train], rule.phi, self.vanishing)]

    def _predict_folds(self, sample: Sample, folds: list[Fold], tests: list[Table], seed: int) -> list[np.ndarray]:
        self.trials_ = []
        wrong = self._wrong(sample, seed)
        rules = self._optimistic_rules(sample, wrong, folds, seed)
        kept = (self._kept(sample, train, wrong[:, train], rule) for (train, _), rule in zip(folds, rules, strict=True))
        return [
            Model(self.estimator, sample.take(rows)).predict_output(test)
            for rows, test in zip(kept, tests, strict=True)
        ]

    def _optimistic_rules(self, sample: Sample, wrong: np.ndarray, folds: list[Fold], seed: int) -> list[_Rule]:
        """One for each of the task's folds."""
        raise NotImplementedError


class GFilter(_Filter):
    """Drops the training rows that more than a share `phi` of `members` misclassify, then fits `estimator`.

    The verdicts come from one cross-validation of the training rows in `folds` folds. `phi` is a number, or a list
    to choose from (None: 0.5, 0.7, 0.9) by `measure` (None: accuracy) on the training rows: on those same folds; with
    `validation="nested"` on folds whose training rows are judged anew, which is slower and unbiased; or with
    `"resubstitution"` on the rows themselves. A tie goes to the highest, which drops least. A class that would vanish
    keeps its easiest rows, unless `vanishing="drop"`; a filter that would drop everything drops nothing.
    With `protocol="optimistic"` the verdicts come from one cross-validation of the whole dataset.

    After `fit`: `hardness_` and `kept_` per row, `dropped_` per class, `phi_`, `trials_` and `estimator_`.
    """

    options: ClassVar[dict[str, Option]] = {
        "estimator": Estimator(),
        "phi": _Shares(also=(None,), sweep=SHARE.sweep),
        "members": MEMBERS,
        "folds": FOLDS,
        "validation": Choice(("folds", "nested", "resubstitution")),
        "vanishing": VANISHING,
        "protocol": PROTOCOL,
        "random_state": RANDOM_STATE,
        **OBJECTIVE,
    }

    def __init__(
        self,
        estimator: Any,
        *,
        phi: float | Sequence[float] | None = None,
        members: Sequence[Any] | None = None,
        folds: int = 5,
        validation: str = "folds",
        vanishing: str = "keep",
        protocol: str = "standard",
        random_state: int | None = 1,
        measure: Any = None,
        positive: str | int | None = None,
    ) -> None:
        self.estimator = estimator
        self.phi = phi
        self.members = members
        self.folds = folds
        self.validation = validation
        self.vanishing = vanishing
        self.protocol = protocol
        self.random_state = random_state
        self.measure = measure
        self.positive = positive

    def thresholds(self) -> list[float]:
        """The values that `phi` allows, lowest first."""
        return sorted(set(np.atleast_1d(_THRESHOLDS if self.phi is None else self.phi).astype(float).tolist()))

    def _choose(self, weigh: _Weigh, best_of: _Best) -> _Rule:
        everyone, thresholds = list(range(len(self.components()))), self.thresholds()
        if len(thresholds) == 1:
            return _Rule(everyone, thresholds[0])
        best = best_of([weigh({"phi": phi}, _Rule(everyone, phi)) for phi in reversed(thresholds)])
        best.selected = True
        return _Rule(everyone, best.parameters["phi"])

    def _optimistic_rules(self, sample: Sample, wrong: np.ndarray, folds: list[Fold], seed: int) -> list[_Rule]:
        parts = ((sample.take(train), wrong[:, train]) for train, _ in folds)
        return [
            self._rule(part, wrong_in_part, self._validation_folds(part, seed), seed, split)
            for split, (part, wrong_in_part) in enumerate(parts)
        ]


class AFilter(_Filter):
    """Filters by the subset of `members` that a greedy search finds best for `estimator`.

    From no filter, it adds the member that improves the cross-validated `measure` (None: accuracy) most, the first
    of equals, until none does.
    A row is dropped when more than a share `phi` of the subset misclassify it. Verdicts and accuracies come
    from the same `folds` folds of the training rows. `validation="nested"` and `vanishing` are as in `GFilter`.

    With `protocol="optimistic"` the verdicts come from the whole dataset and the accuracies from the task's test
    folds: `reading="once"` picks one subset for all of them, and `reading="per_fold"` one for each.

    After `fit`: `members_` (the names chosen), `hardness_` by those members and `kept_` per row, `dropped_` per
    class, `trials_` and `estimator_`.
    """

    options: ClassVar[dict[str, Option]] = {
        "estimator": Estimator(),
        "phi": SHARE,
        "members": MEMBERS,
        "folds": FOLDS,
        "validation": Choice(("folds", "nested")),
        "vanishing": VANISHING,
        "protocol": PROTOCOL,
        "reading": Choice(("once", "per_fold")),
        "random_state": RANDOM_STATE,
        **OBJECTIVE,
    }

    def __init__(
        self,
        estimator: Any,
        *,
        phi: float = 0.5,
        members: Sequence[Any] | None = None,
        folds: int = 5,
        validation: str = "folds",
        vanishing: str = "keep",
        protocol: str = "standard",
        reading: str = "once",
        random_state: int | None = 1,
        measure: Any = None,
        positive: str | int | None = None,
    ) -> None:
        self.estimator = estimator
        self.phi = phi
        self.members = members
        self.folds = folds
        self.validation = validation
        self.vanishing = vanishing
        self.protocol = protocol
        self.reading = reading
        self.random_state = random_state
        self.measure = measure
        self.positive = positive

    def check_options(self) -> None:
        super().check_options()
        if self.reading == "per_fold" and self.protocol != "optimistic":
            raise InputError("reading=per_fold of AFilter chooses on each test fold, so it needs protocol=optimistic")

    @property
    def members_(self) -> list[str]:
        return next(trial.parameters["members"] for trial in self.trials_ if trial.selected)

    def _choose(self, weigh: _Weigh, best_of: _Best) -> _Rule:
        names = member_names(self.components())

        def rule(subset: list[str]) -> _Rule:
            return _Rule([names.index(name) for name in subset], self.phi)

        best = weigh({"members": []}, rule([]))
        while True:
            chosen = best.parameters["members"]
            subsets = [[*chosen, name] for name in names if name not in chosen]
            leader = best_of([best, *(weigh({"members": subset}, rule(subset)) for subset in subsets)])
            if leader is best:
                best.selected = True
                return rule(chosen)
            best = leader

    def _optimistic_rules(self, sample: Sample, wrong: np.ndarray, folds: list[Fold], seed: int) -> list[_Rule]:
        if self.reading == "once":
            return [self._rule(sample, wrong, folds, seed)] * len(folds)
        return [self._rule(sample, wrong, [fold], seed, split) for split, fold in enumerate(folds)]
