"""DECORATE: an ensemble made diverse by artificial rows."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._averaging import MeanOfMembers
from openmeta.learners._base import UnweightedLearner
from openmeta.learners._ensemble import Members, base_of
from openmeta.learners._options import SEED, Estimator, Integer, Number, Option, linear, whole
from openmeta.learners.j48 import J48

_LEAST_PROBABILITY = 1e-12  # The paper puts "a small value" in place of zero, which has no inverse.


class Decorate(UnweightedLearner, MeanOfMembers):
    """Each new member also learns from made-up rows that contradict the ensemble (Melville and Mooney 2003, IJCAI).

    The first member learns from the training rows alone. For each later one, numbers are drawn from their attribute's
    normal distribution, and labels by their frequencies with one added to each. A made-up row's class is drawn in
    inverse proportion to the ensemble's probabilities, among the classes that occur. The member stays unless it raises
    the ensemble's training error. The fitted members are in `estimators_`. The random draws are not Weka's.

    Parameters
    ----------
    estimator : the base, one of ours or of scikit-learn's; None is `J48()`.
    members : stop at so many members.
    rounds : stop after so many fits, the first included.
    artificial : the made-up rows of a round, as a multiple of the training rows.
    random_state : the seed, which also replaces the base's own; None draws a fresh one.
    """

    short_name = "decorate"
    weka_class = "meta.Decorate"
    default_base = J48
    options: ClassVar[dict[str, Option]] = {
        "estimator": Estimator(weka="W", also=(None,)),
        "members": Integer(1, weka="E", sweep=whole(1, 10)),
        "rounds": Integer(1, weka="I", sweep=whole(1, 50)),
        "artificial": Number(0, 100, above=True, weka="R", sweep=linear(0.1, 2)),
        "random_state": SEED,
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        members: int = 15,
        rounds: int = 10,
        artificial: float = 1.0,
        random_state: int | None = 1,
    ) -> None:
        self.estimator = estimator
        self.members = members
        self.rounds = rounds
        self.artificial = artificial
        self.random_state = random_state

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        generator, table = np.random.default_rng(self.random_state), self._view(0, table)
        members, present = Members(base_of(self), generator), np.unique(y)
        maker, size = _RowMaker(table), max(int(self.artificial * len(y)), 1)
        # A base that splits its rows finds the made-up ones spread over the groups or times of the real ones.
        rule = table.rule.take(np.arange(len(y) + size) % len(y))
        self.estimators_ = [members.fit(table, y)]
        sums = self.estimators_[0].predict_proba(table)
        for _ in range(self.rounds - 1):
            if len(self.estimators_) == self.members:
                break
            made = maker.rows(size, generator)
            odds = 1 / np.maximum(self._predict_proba(Table(made, table.attributes))[:, present], _LEAST_PROBABILITY)
            bounds = odds.cumsum(axis=1)
            classes = present[(bounds[:, :-1] < generator.random((size, 1)) * bounds[:, -1:]).sum(axis=1)]
            both = Table(np.vstack([table.values, made]), table.attributes, table.target, rule=rule)
            member = members.fit(both, np.concatenate([y, classes]))
            with_member = sums + member.predict_proba(table)
            if (with_member.argmax(axis=1) != y).sum() <= (sums.argmax(axis=1) != y).sum():
                self.estimators_.append(member)
                sums = with_member

    def _view(self, member: int, table: Table) -> Table:
        """Made-up rows are in no DataFrame of the caller's, so no member may depend on one."""
        return replace(table, source=None) if table.source else table


class _RowMaker:
    """Draws each attribute on its own, from its distribution in a table."""

    def __init__(self, table: Table) -> None:
        self._width = len(table.attributes)
        self._labels, self._normals = {}, {}
        for attribute, (column, labels) in enumerate(zip(table.columns, table.cardinalities, strict=True)):
            known = column[~np.isnan(column)]
            if labels and table.attributes[attribute].labels:
                counts = np.bincount(known.astype(np.intp), minlength=labels) + 1
                self._labels[attribute] = counts.cumsum()[:-1] / counts.sum()
            elif len(known):
                unit = np.abs(known).max() or 1.0  # In this unit no square overflows.
                self._normals[attribute] = (known / unit).mean(), (known / unit).std(ddof=int(len(known) > 1)), unit

    def rows(self, size: int, generator: np.random.Generator) -> np.ndarray:
        """Return `[row, attribute]`."""
        values = np.full((size, self._width), np.nan)
        for attribute, bounds in self._labels.items():
            values[:, attribute] = bounds.searchsorted(generator.random(size))
        with np.errstate(over="ignore"):
            for attribute, (mean, deviation, unit) in self._normals.items():
                values[:, attribute] = generator.normal(mean, deviation, size) * unit
        return np.clip(values, np.finfo(float).min, np.finfo(float).max)
