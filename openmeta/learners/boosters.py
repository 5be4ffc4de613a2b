"""XGBoost, LightGBM and CatBoost from their own packages, under the parameter names and defaults that those use."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any, ClassVar

import numpy as np

from openmeta.data.kinds import TASK_KINDS
from openmeta.data.table import Table
from openmeta.errors import InputError
from openmeta.learners._base import Learner, Properties
from openmeta.learners._boosted_trees import BoostedTrees, stopping_arguments
from openmeta.learners._booster_inputs import BoosterInputs, booster_library
from openmeta.learners._options import SEED, Integer, Number, Option, Switch, geometric, linear, whole
from openmeta.learners.identity import defaults_of
from openmeta.learners.prepared import recode_class_weights
from openmeta.learners.rounds import Stopping, current_control, held_out_rows
from openmeta.learners.zeror import ZeroR

_LARGEST = 1e30  # They work in float32.
_ROUNDS = Integer(1, sweep=whole(1, 1000))
_RATE = Number(0, 1, above=True, sweep=geometric(0.005, 1))
_SHARE = Number(0, 1, above=True, sweep=linear(0.05, 1))
_PENALTY = Number(0, sweep=geometric(0.001, 100))


@dataclass(frozen=True)
class _Settings(Option):
    def _allows(self, value: Any) -> bool:
        return isinstance(value, Mapping) and all(isinstance(name, str) for name in value)

    def _describe(self) -> str:
        return "a dict of the library's other parameters"


_SHARED = {"early_stopping_rounds": Integer(1, also=(None,)), "params": _Settings(also=(None,)), "random_state": SEED}


class _Booster(Learner):
    """Hands its parameters to the library's classifier or regressor, which works quietly in one thread."""

    properties = Properties("ensemble", randomised=True)
    library: ClassVar[str]
    _class_prefix: ClassVar[str]
    _fixed: ClassVar[dict[str, Any]]
    params: dict[str, Any] | None
    early_stopping_rounds: int | None
    random_state: int | None

    @property
    def kinds(self) -> tuple[str, ...]:
        return TASK_KINDS

    @property
    def slow_imports(self) -> tuple[str, ...]:
        return (self.library,)

    @property
    def booster_(self) -> Any:
        """The library's own model, or None where there was nothing to learn. It saw classes as numbers."""
        return self.model_.model if isinstance(self.model_, BoostedTrees) else None

    def use_rounds(self, rounds: int, for_good: bool = False) -> None:
        """Predict with the trees of the first so many rounds."""
        self.used_rounds_ = rounds

    def check_options(self) -> None:
        super().check_options()
        for name in sorted((self.params or {}).keys() & self.options.keys()):
            raise InputError(f"{name} is a parameter of {self.short_name} itself; take it out of params")

    def library_parameters(self) -> dict[str, Any]:
        """Return the arguments with which the library's own estimator is made."""
        # A default that was passed on would overrule its other name in `params`.
        cls: type = type(self)
        defaults = defaults_of(cls) | {"random_state": None}
        own = {name: value for name, value in self.get_params().items() if value != defaults[name]}
        shared = {name: value for name, value in own.items() if name not in ("params", "early_stopping_rounds")}
        return self._fixed | shared | dict(self.params or {})

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        control = current_control()
        held_out = control.held_out if control else None
        is_own_stop = control is None and self.early_stopping_rounds
        if is_own_stop and (held := held_out_rows(table, y, self.random_state or 0)).any():
            held_out, table, y, weights = (table.take(held), y[held]), table.take(~held), y[~held], weights[~held]
        self.rounds_ = self.used_rounds_ = 1
        if not _varies(table) or y.min() == y.max():
            self.model_: Any = ZeroR().fit(table, y, weights)
            return
        role = "Regressor" if self.regresses_ else "Classifier"
        booster = getattr(import_module(self.library), self._class_prefix + role)(**self.library_parameters())
        if not self.regresses_:
            self.present_, y = np.unique(y, return_inverse=True)
            recode_class_weights(booster, table, self.present_)
        self.inputs_, stopping = BoosterInputs(booster, table), Stopping(control, self.early_stopping_rounds)
        arguments = stopping_arguments(self.library, booster, stopping) | self._validation(booster, held_out)
        booster.fit(self._frame(table), y, sample_weight=None if (weights == 1).all() else weights, **arguments)
        self.model_ = BoostedTrees(self.library, booster, self.regresses_)
        self.rounds_, self.used_rounds_ = stopping.done, stopping.best or stopping.done

    def _validation(self, booster: Any, held_out: tuple[Table, np.ndarray] | None) -> dict[str, Any]:
        if held_out is None:
            return {}
        table, y = held_out
        if not self.regresses_:  # The libraries refuse a class that they were not trained on.
            known = np.isin(y, self.present_)
            table, y = table.take(known), np.searchsorted(self.present_, y[known])
        return self.inputs_.validation(booster, _clipped(table), y) if len(y) else {}

    def _frame(self, table: Table) -> Any:
        return self.inputs_.frame(_clipped(table))

    def _predict_output(self, table: Table) -> np.ndarray:
        if isinstance(self.model_, ZeroR):
            return self.model_.predict_output(table)
        output = self.model_.predict(self._frame(table), self.used_rounds_)
        if self.regresses_:
            return output
        probabilities = np.zeros((len(table), len(self.classes_)))
        probabilities[:, self.present_] = output / output.sum(axis=1, keepdims=True)  # They were float32.
        return probabilities


def _varies(table: Table) -> bool:
    """CatBoost refuses a table whose every column is constant."""
    return bool((np.fmax.reduce(table.values, axis=0) > np.fmin.reduce(table.values, axis=0)).any())


def _clipped(table: Table) -> Table:
    if not (np.fmax.reduce(table.values, axis=None) > _LARGEST or np.fmin.reduce(table.values, axis=None) < -_LARGEST):
        return table
    return Table(np.clip(table.values, -_LARGEST, _LARGEST), table.attributes, table.target, rule=table.rule)


class XGBoost(_Booster):
    """XGBoost's boosted trees (Chen and Guestrin 2016), with its own handling of labels and missing values.

    Parameters
    ----------
    n_estimators : the most boosting rounds.
    learning_rate : the factor on each tree.
    max_depth : the most tests on a path.
    min_child_weight : the least sum of second derivatives in a leaf.
    subsample : the share of rows drawn for each tree.
    colsample_bytree : the share of attributes drawn for each tree.
    reg_alpha : the penalty on the absolute values of leaves.
    reg_lambda : the penalty on their squares.
    gamma : the least gain of a split.
    early_stopping_rounds : stop after so many rounds without progress on a fifth of the rows, which is held out.
    params : any other parameters of the library.
    random_state : the seed.
    """

    short_name = "xgboost"
    library, _class_prefix = "xgboost", "XGB"
    _fixed: ClassVar[dict[str, Any]] = {"n_jobs": 1, "verbosity": 0}
    options: ClassVar[dict[str, Option]] = {
        "n_estimators": _ROUNDS,
        "learning_rate": _RATE,
        "max_depth": Integer(0, sweep=whole(1, 20)),
        "min_child_weight": _PENALTY,
        "subsample": _SHARE,
        "colsample_bytree": _SHARE,
        "reg_alpha": _PENALTY,
        "reg_lambda": _PENALTY,
        "gamma": _PENALTY,
        **_SHARED,
    }

    def __init__(
        self,
        *,
        n_estimators: int = 100,
        learning_rate: float = 0.3,
        max_depth: int = 6,
        min_child_weight: float = 1.0,
        subsample: float = 1.0,
        colsample_bytree: float = 1.0,
        reg_alpha: float = 0.0,
        reg_lambda: float = 1.0,
        gamma: float = 0.0,
        early_stopping_rounds: int | None = None,
        params: dict[str, Any] | None = None,
        random_state: int | None = 1,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.min_child_weight = min_child_weight
        self.subsample = subsample
        self.colsample_bytree = colsample_bytree
        self.reg_alpha = reg_alpha
        self.reg_lambda = reg_lambda
        self.gamma = gamma
        self.early_stopping_rounds = early_stopping_rounds
        self.params = params
        self.random_state = random_state


class LightGBM(_Booster):
    """LightGBM's boosted trees (Ke et al. 2017), grown leaf by leaf, with its own handling of labels and gaps.

    Parameters
    ----------
    n_estimators : the most boosting rounds.
    learning_rate : the factor on each tree.
    num_leaves : the most leaves in a tree.
    max_depth : the most tests on a path; -1 sets no limit.
    min_child_samples : the fewest rows in a leaf.
    subsample : the share of rows drawn, every `subsample_freq` rounds.
    subsample_freq : how often rows are drawn; 0 is never.
    colsample_bytree : the share of attributes drawn for each tree.
    reg_alpha : the penalty on the absolute values of leaves.
    reg_lambda : the penalty on their squares.
    extra_trees : try one random threshold per attribute.
    early_stopping_rounds : stop after so many rounds without progress on a fifth of the rows, which is held out.
    params : any other parameters of the library.
    random_state : the seed.
    """

    short_name = "lightgbm"
    library, _class_prefix = "lightgbm", "LGBM"
    # Left alone, it times two layouts of the histograms and takes the quicker, which changes the last digits.
    _fixed: ClassVar[dict[str, Any]] = {"n_jobs": 1, "verbose": -1, "deterministic": True, "force_row_wise": True}
    options: ClassVar[dict[str, Option]] = {
        "n_estimators": _ROUNDS,
        "learning_rate": _RATE,
        "num_leaves": Integer(2, 131072, sweep=whole(2, 256)),
        "max_depth": Integer(-1, sweep=whole(1, 20)),
        "min_child_samples": Integer(1, sweep=whole(1, 128)),
        "subsample": Number(0, 1, above=True),
        "subsample_freq": Integer(0),
        "colsample_bytree": _SHARE,
        "reg_alpha": _PENALTY,
        "reg_lambda": _PENALTY,
        "extra_trees": Switch(sweep=(False, True)),
        **_SHARED,
    }

    def __init__(
        self,
        *,
        n_estimators: int = 100,
        learning_rate: float = 0.1,
        num_leaves: int = 31,
        max_depth: int = -1,
        min_child_samples: int = 20,
        subsample: float = 1.0,
        subsample_freq: int = 0,
        colsample_bytree: float = 1.0,
        reg_alpha: float = 0.0,
        reg_lambda: float = 0.0,
        extra_trees: bool = False,
        early_stopping_rounds: int | None = None,
        params: dict[str, Any] | None = None,
        random_state: int | None = 1,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.num_leaves = num_leaves
        self.max_depth = max_depth
        self.min_child_samples = min_child_samples
        self.subsample = subsample
        self.subsample_freq = subsample_freq
        self.colsample_bytree = colsample_bytree
        self.reg_alpha = reg_alpha
        self.reg_lambda = reg_lambda
        self.extra_trees = extra_trees
        self.early_stopping_rounds = early_stopping_rounds
        self.params = params
        self.random_state = random_state


class CatBoost(_Booster):
    """CatBoost's symmetric boosted trees (Prokhorenkova et al. 2018), which encode labels by target statistics.

    Parameters
    ----------
    iterations : the most boosting rounds.
    learning_rate : the factor on each tree; None lets the library choose it from the size of the data.
    depth : the tests on every path.
    l2_leaf_reg : the penalty on the squared values of leaves; None is 3.
    random_strength : the noise on the scores of splits.
    one_hot_max_size : an attribute of up to so many labels is split on directly; None is the library's choice.
    early_stopping_rounds : stop after so many rounds without progress on a fifth of the rows, which is held out.
    params : any other parameters of the library.
    random_state : the seed.
    """

    short_name = "catboost"
    library, _class_prefix = "catboost", "CatBoost"
    _fixed: ClassVar[dict[str, Any]] = {"thread_count": 1}
    options: ClassVar[dict[str, Option]] = {
        "iterations": _ROUNDS,
        "learning_rate": Number(0, 1, above=True, also=(None,), sweep=_RATE.sweep),
        "depth": Integer(1, 16, sweep=whole(1, 10)),
        "l2_leaf_reg": Number(0, also=(None,), sweep=_PENALTY.sweep),
        "random_strength": _PENALTY,
        "one_hot_max_size": Integer(0, 255, also=(None,)),
        **_SHARED,
    }

    def __init__(
        self,
        *,
        iterations: int = 1000,
        learning_rate: float | None = None,
        depth: int = 6,
        l2_leaf_reg: float | None = None,
        random_strength: float = 1.0,
        one_hot_max_size: int | None = None,
        early_stopping_rounds: int | None = None,
        params: dict[str, Any] | None = None,
        random_state: int | None = 1,
    ) -> None:
        self.iterations = iterations
        self.learning_rate = learning_rate
        self.depth = depth
        self.l2_leaf_reg = l2_leaf_reg
        self.random_strength = random_strength
        self.one_hot_max_size = one_hot_max_size
        self.early_stopping_rounds = early_stopping_rounds
        self.params = params
        self.random_state = random_state


def own_booster(estimator: Any) -> Learner | None:
    """Return our learner with the settings that it shares with a library's estimator, or None for any other."""
    for cls in (XGBoost, LightGBM, CatBoost):
        if booster_library(estimator) == cls.library:
            given = estimator.get_params(deep=False)
            return cls(**{name: given[name] for name in cls.options if given.get(name) is not None})
    return None
