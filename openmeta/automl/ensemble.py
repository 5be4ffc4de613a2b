"""A weighted ensemble with every choice spelled out: the recipe of a model that `auto` found."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from openmeta.automl.blend import bagged, mixed, sharpened
from openmeta.automl.layout import REFIT, Layout
from openmeta.data.kinds import TASK_KINDS
from openmeta.data.table import Table
from openmeta.errors import InputError
from openmeta.learners._base import Learner, Properties, UnweightedLearner, kinds_of
from openmeta.learners._options import SEED, Estimator, Integer, Number, Option, Switch
from openmeta.learners.isolation import isolated
from openmeta.learners.rounds import staged_part

_CELLS_AT_ONCE = 1_000_000
_ROWS_FOR_MEDIANS = 2000
_POWER = Number(0.1, 10)


@dataclass(frozen=True)
class _Each(Option):
    option: Option

    def _allows(self, value: Any) -> bool:
        return isinstance(value, list | tuple) and len(value) > 0 and all(map(self.option.allows, value))

    def _describe(self) -> str:
        return f"a list, each {self.option.describe()}"


_PER_MEMBER: dict[str, tuple[Option, Any]] = {
    "weights": (Number(0, above=True), 1),
    "rounds": (Integer(1, also=(None,)), None),
    "powers": (_POWER, 1),
    "fold_models": (Integer(0), 0),
    "refits": (Switch(), True),
}


class Ensemble(UnweightedLearner):
    """The weighted mean of `members`, each of which may itself be the mean of several models.

    A missing number of an attribute that had no gap in training takes the training median.

    Parameters
    ----------
    members : the classifiers or regressors. Each of the next five is a list with a value for each.
    weights : its weight; None gives all the same.
    rounds : the rounds of a booster or a network; its refit gets 15% more.
    powers : the power to which its probabilities are raised.
    fold_models : on how many of the folds' training sets it is fitted; None is none.
    refits : whether it is fitted to all rows; None is true. That model counts as much as all others, or as two.
    power : the power to which the mean's probabilities are raised.
    balance : the power of the classes' sizes by which they are then divided.
    floor : the least number that is predicted.
    folds : the folds into which the rows are split, by the task's rule.
    rows : the most rows that are used.
    random_state : the seed for the folds and the rows.
    """

    properties = Properties("meta", randomised=True)
    options: ClassVar[dict[str, Option]] = {
        "members": _Each(Estimator(may_regress=True)),
        **{name: _Each(option, also=(None,)) for name, (option, _) in _PER_MEMBER.items()},
        "power": _POWER,
        "balance": Number(0, 1),
        "floor": Number(0, also=(None,)),
        "folds": Integer(2, 100),
        "rows": Integer(1, also=(None,)),
        "random_state": SEED,
    }

    def __init__(
        self,
        members: Sequence[Any],
        *,
        weights: Sequence[float] | None = None,
        rounds: Sequence[int | None] | None = None,
        powers: Sequence[float] | None = None,
        fold_models: Sequence[int] | None = None,
        refits: Sequence[bool] | None = None,
        power: float = 1.0,
        balance: float = 0.0,
        floor: float | None = None,
        folds: int = 5,
        rows: int | None = None,
        random_state: int | None = 1,
    ) -> None:
        self.members = members
        self.weights = weights
        self.rounds = rounds
        self.powers = powers
        self.fold_models = fold_models
        self.refits = refits
        self.power = power
        self.balance = balance
        self.floor = floor
        self.folds = folds
        self.rows = rows
        self.random_state = random_state

    @property
    def kinds(self) -> tuple[str, ...]:
        members = self.members if self.options["members"].allows(self.members) else ()
        return tuple(kind for kind in TASK_KINDS if all(kind in kinds_of(each) for each in members))

    def check_options(self) -> None:
        super().check_options()
        for name in (name for name in _PER_MEMBER if len(self._each(name)) != len(self.members)):
            raise InputError(f"{name} of Ensemble needs a value for each of its {len(self.members)} members")
        if not all(map(any, zip(self._each("fold_models"), self._each("refits"), strict=True))):
            raise InputError("a member of Ensemble has neither a fold model nor a refit")

    def with_models(self, layout: Layout, models: list[dict[int, Learner]]) -> "Ensemble":
        """Return it as `fit` would leave it, given the models that `fit` would make."""
        self.attributes_, self.target_ = layout.table.attributes, layout.table.target
        self.regresses_ = layout.y.dtype.kind == "f"
        if not self.regresses_:
            assert self.target_ is not None
            self.classes_ = np.arange(len(self.target_.labels or ()))
        self._keep(layout, models)
        return self

    def _each(self, name: str) -> Sequence[Any]:
        return getattr(self, name) or [_PER_MEMBER[name][1]] * len(self.members)

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        layout, models = Layout(table, y, self.rows, self.folds, self.random_state), []
        plans = zip(self.members, *map(self._each, ("rounds", "fold_models", "refits")), strict=True)
        with isolated():  # As in `auto`: sums over several threads differ in their last digits.
            for member, rounds, count, is_refitted in plans:
                folds = [*range(min(count, len(layout.folds))), *[REFIT] * is_refitted] or [REFIT]
                models.append({fold: layout.fit(member, fold, rounds) for fold in folds})
        self._keep(layout, models)

    def _keep(self, layout: Layout, models: list[dict[int, Learner]]) -> None:
        self.models_, values = models, layout.table.values
        # No member has learned what such a gap means. LightGBM would read it as zero, and CatBoost as the least value.
        is_whole = (layout.table.cardinalities == 0) & ~np.isnan(values).any(axis=0)
        self.fills_ = np.where(is_whole, np.median(values[:: len(values) // _ROWS_FOR_MEDIANS + 1], axis=0), np.nan)
        self.class_counts_ = np.empty(0) if self.regresses_ else np.bincount(layout.y, minlength=len(self.classes_))
        for own, rounds in zip(models, self._each("rounds"), strict=True):
            for fold, staged in ((fold, staged_part(model)) for fold, model in own.items()):
                if staged is not None and rounds is not None:
                    staged.use_rounds(staged.rounds_ if fold == REFIT else min(rounds, staged.rounds_), for_good=True)

    def _predict_output(self, table: Table) -> np.ndarray:
        blocks = np.array_split(np.arange(len(table)), len(table) * table.shape[1] // _CELLS_AT_ONCE + 1)
        return np.concatenate([self._predict_block(table.take(rows)) for rows in blocks if len(rows)])

    def _predict_block(self, table: Table) -> np.ndarray:
        if (gaps := np.isnan(table.values) & ~np.isnan(self.fills_)).any():
            values = np.where(gaps, self.fills_, table.values)
            table = Table(values, table.attributes, table.target, rule=table.rule, unencoded=table.unencoded)
        members = zip(self.models_, self._each("powers"), strict=True)
        outputs = [sharpened(bagged(models, table), power) for models, power in members]
        return mixed(outputs, self._each("weights"), self.power, self.balance, self.class_counts_, self.floor)

    def _model_text(self) -> str:
        names = [type(each).__name__ for each in self.members]
        return pd.DataFrame({"member": names} | {name: self._each(name) for name in _PER_MEMBER}).to_string(index=False)
