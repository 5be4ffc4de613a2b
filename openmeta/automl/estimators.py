"""The estimators that find the best model in a given time."""

import math
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags

from openmeta.automl import finish
from openmeta.automl.candidates import Candidate
from openmeta.automl.ensemble import Ensemble
from openmeta.automl.importance import permutation_importance
from openmeta.automl.layout import Layout
from openmeta.automl.portfolio import family_of, read_portfolio
from openmeta.automl.search import Budget, Search
from openmeta.automl.selection import Selection
from openmeta.data.columns import listed
from openmeta.data.encoding import conform
from openmeta.data.frames import as_numbers
from openmeta.data.kinds import REGRESSION, TASK_KINDS
from openmeta.data.table import Table
from openmeta.errors import InputError
from openmeta.filtering.wrapper import OBJECTIVE
from openmeta.flows.describe import describe
from openmeta.flows.resolve import resolve
from openmeta.learners._base import Properties, UnweightedLearner
from openmeta.learners._options import SEED, Integer, Number, Option
from openmeta.learners.isolation import isolated
from openmeta.measures.catalogue import Measure, find_measure
from openmeta.memo import Memo

# With more, a linear model can take all the time before a booster has its turn.
_CELLS_PER_SECOND, _MOST_CELLS = 100_000, 16_000_000
_CLEARLY_WORSE = 0.1  # than guessing, as a share of its score
_TRACE = ["seconds", "setup", "alone", "ensemble"]
_TEN_FOLDS_FROM = 100_000


@dataclass(frozen=True)
class FitContext:
    """What a command adds to a fit: when its budget began, earlier work, whom to tell, and a check of each setup."""

    started: float
    memo: Memo | None = None
    report: Callable[[Search], None] = lambda _: None
    check: Callable[[Candidate], None] = lambda _: None


_context: ContextVar[FitContext | None] = ContextVar("context", default=None)


@contextmanager
def within(context: FitContext) -> Iterator[None]:
    token = _context.set(context)
    try:
        yield
    finally:
        _context.reset(token)


@dataclass(frozen=True)
class _Path(Option):
    def _allows(self, value: Any) -> bool:
        return isinstance(value, str | PathLike)

    def _describe(self) -> str:
        return "the path of a file"


@dataclass(frozen=True)
class _Recipe(Option):
    def _allows(self, value: Any) -> bool:
        return isinstance(value, str) and value.lstrip().startswith("ensemble(")

    def _describe(self) -> str:
        return "an expression ensemble(...)"


class AutoClassifier(UnweightedLearner):
    """Tries a portfolio of setups for `budget` seconds, and keeps the weighted ensemble that predicts best out of fold.

    After `fit`: `estimate_` and `baseline_` (the measure, of it and of guessing), `margin_` (half the estimate's
    95% interval), `setups_`, `trace_`, `importance_`, and `recipe_`, the expression of a flow that makes the same
    model. Ctrl-C leaves it fitted.

    Parameters
    ----------
    measure : one of ours or any scikit-learn scorer; None is `log_loss`, or for regression `rmse`.
    positive : the class that the measure scores against the rest.
    budget : the wall time in seconds.
    jobs : the setups that are fitted at a time.
    setups : the most setups to try. If they fit well within the budget, every fit with one job gives the same model.
    portfolio : a file from `openmeta portfolio`; None is the one that comes with openmeta.
    recipe : an earlier fit's `recipe_`, which is then fitted with no search and no estimate.
    random_state : the seed for the folds.
    """

    properties = Properties("meta", randomised=True)
    options: ClassVar[dict[str, Option]] = {
        **OBJECTIVE,
        "budget": Number(0, above=True),
        "jobs": Integer(1, 256),
        "setups": Integer(1, also=(None,)),
        "portfolio": _Path(also=(None,)),
        "recipe": _Recipe(also=(None,)),
        "random_state": SEED,
    }

    def __init__(
        self,
        *,
        measure: Any = None,
        positive: str | int | None = None,
        budget: float = 30.0,
        jobs: int = 1,
        setups: int | None = None,
        portfolio: str | None = None,
        recipe: str | None = None,
        random_state: int | None = 1,
    ) -> None:
        self.measure = measure
        self.positive = positive
        self.budget = budget
        self.jobs = jobs
        self.setups = setups
        self.portfolio = portfolio
        self.recipe = recipe
        self.random_state = random_state

    @property
    def kinds(self) -> tuple[str, ...]:
        try:
            return TASK_KINDS if self.measure is None else find_measure(self.measure, self.positive).kinds
        except InputError:  # `check_options` says what is wrong.
            return TASK_KINDS

    def check_options(self) -> None:
        super().check_options()
        find_measure(self.measure or "log_loss", self.positive)

    def fit(self, X: Any, y: Any) -> Self:  # type: ignore[override]
        """Learn from a DataFrame or an array. Categorical, text and boolean columns are nominal."""
        with within(_context.get() or FitContext(time.monotonic())):
            super().fit(X, y)
        if self.was_interrupted_:
            raise KeyboardInterrupt
        return self

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        if len(y) < 2:
            raise InputError("1 sample is too few to compare setups")
        context, measure = _context.get(), self._measure(table)
        assert context is not None
        self.measure_, self.was_interrupted_, self.split_by_ = measure.name, False, [table.rule.kind, table.rule.column]
        if self.recipe:
            return self._follow(self.recipe, table, y)
        budget = Budget(self.budget, context.started, self.jobs, self.setups)
        rows = _most_rows(table, self.budget)
        layout = Layout(table, y, rows, 10 if (rows or len(y)) >= _TEN_FOLDS_FROM else 5, self.random_state)
        with isolated(), warnings.catch_warnings(action="ignore"):
            search = Search(layout, read_portfolio(self.portfolio), measure, budget, context.memo, context.check)
            try:
                search.run(lambda: context.report(search))
                finish.fit_members(search)
                self._conclude(search)
            except KeyboardInterrupt:
                self.was_interrupted_ = True
                self._conclude(search)

    def _conclude(self, search: Search) -> None:
        selector, budget, (selection, among) = search.selector, search.budget, finish.usable_selection(search)
        self.lost_members_ = selection is not search.selection
        guess = selector.estimate_with_margin([search.baseline])
        is_guess = all(pick.candidate is search.baseline for pick in selection.picks)
        self.baseline_, found = guess[0], guess if is_guess else selector.estimate_with_margin(among)
        if selector.measure.sign * (self.baseline_ - found[0]) > _CLEARLY_WORSE * abs(self.baseline_):
            selection, found = selector.alone(search.baseline), guess
        self.estimate_, self.margin_ = found
        self.ensemble_: Ensemble = finish.build_ensemble(search, selection)
        until = 0 if self.was_interrupted_ else min(budget.at(0.995), time.monotonic() + 0.03 * self.budget)
        self.importance_ = permutation_importance(search, selection, until)
        self.recipe_ = describe(self.ensemble_).expression
        self.rows_, self.scored_rows_ = len(search.layout.y), sum(len(test) for _, test in selector.parts)
        self.trace_ = pd.DataFrame(search.trace, columns=_TRACE)
        self.setups_ = _setups(search, selection)

    def _follow(self, recipe: str, table: Table, y: np.ndarray) -> None:
        self.ensemble_ = ensemble = resolve(recipe).estimator.fit(table, y)
        weights = np.array(ensemble.weights or [1] * len(ensemble.members))
        self.setups_ = pd.DataFrame(
            {"learner": map(family_of, ensemble.members), "weight": weights / weights.sum()}
        ).assign(
            score=np.nan, seconds=np.nan, dropped=None, setup=[describe(each).expression for each in ensemble.members]
        )
        self.recipe_, self.estimate_, self.margin_, self.baseline_ = recipe, np.nan, np.nan, np.nan
        self.rows_, self.scored_rows_ = min(len(y), ensemble.rows or len(y)), 0
        self.trace_, self.importance_ = pd.DataFrame(columns=_TRACE), pd.DataFrame(columns=["attribute", "importance"])

    def _measure(self, table: Table) -> Measure:
        assert table.target is not None
        measure = find_measure(self.measure or ("rmse" if self.regresses_ else "log_loss"), self.positive)
        measure.require(table.target.task_kind, f"the target {table.target.name!r}")
        return measure

    def _encode(self, X: Any, fitting: bool) -> Table:
        """A frame's columns are found by name, so their order and any others do not matter."""
        X = X.to_pandas() if hasattr(X, "to_pandas") else X
        if fitting:
            self.is_by_position_ = not isinstance(X, Table | pd.DataFrame)
        if fitting or self.is_by_position_ or not isinstance(X, pd.DataFrame):
            return super()._encode(X, fitting)
        X, names = X.rename(columns=str), [each.name for each in self.attributes_]
        if missing := [repr(name) for name in names if name not in X]:
            raise InputError(f"the model needs the column{'s' * (len(missing) > 1)} {listed(missing)}")
        numeric = [each.name for each in self.attributes_ if not (each.is_nominal or X[each.name].dtype.kind in "fiu")]
        return conform(X.assign(**{name: as_numbers(X[name]) for name in numeric})[names], self.attributes_)

    def _predict_output(self, table: Table) -> np.ndarray:
        return self.ensemble_.predict_output(table)

    def _model_text(self) -> str:
        return self.setups_[self.setups_["weight"] > 0].drop(columns="dropped").to_string(index=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = self.setups is None
        return tags


class AutoRegressor(AutoClassifier):
    """`AutoClassifier` for a numeric target, with the same parameters."""

    @property
    def kinds(self) -> tuple[str, ...]:
        return (REGRESSION,)


def _most_rows(table: Table, seconds: float) -> int | None:
    """Return the size of the sample, if the time or the memory allows no fit to all. Near budgets share one."""
    most = min(_CELLS_PER_SECOND * seconds, _MOST_CELLS) / max(table.shape[1], 10)
    return None if len(table) <= max(most, 2000) else max(2 ** int(math.log2(most)), 2000)


def _setups(search: Search, selection: Selection) -> pd.DataFrame:
    """Return a row for each setup that was considered: members first, then the others by their score."""
    weights = {pick.candidate: pick.weight for pick in selection.picks}
    scores = {setup: alone for _, setup, alone, _ in search.trace}
    untried = "beyond the number of setups" if search.budget.setups else "no time left"
    rows = [
        {
            "learner": each.family if each.estimator is not None else None,
            "weight": weights.get(each, 0) / sum(weights.values()),
            "score": scores.get(each.setup, np.nan),
            "seconds": each.seconds,
            "dropped": None
            if each in weights
            else each.reason or ("no gain for the ensemble" if each.setup in scores else untried),
            "setup": each.setup,
        }
        for each in (*search.tried, *search.agenda.waiting, *search.agenda.unusable)
    ]
    order = [False, not search.selector.measure.higher_is_better]
    return pd.DataFrame(rows).sort_values(["weight", "score"], ascending=order, kind="stable", ignore_index=True)
