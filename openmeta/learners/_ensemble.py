"""What ensembles share: drawing rows, and making, polling and printing members."""

from collections.abc import Iterable, Sequence
from textwrap import indent
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import clone

from openmeta.data.table import Table
from openmeta.learners._base import Learner
from openmeta.learners.prepared import as_learner, takes_weights


def draw_rows(generator: np.random.Generator, weights: np.ndarray, size: int) -> np.ndarray:
    """So many rows, with replacement and in proportion to their weights."""
    if weights.min() == weights.max():
        return generator.integers(len(weights), size=size)
    return generator.choice(len(weights), size, p=weights / weights.sum())


def base_of(ensemble: Any) -> Any:
    return ensemble.default_base() if ensemble.estimator is None else ensemble.estimator


class Members:
    """Fits copies of a base estimator. Each copy gets seeds of its own, so the ensemble's seed decides everything."""

    def __init__(self, estimator: Any, generator: np.random.Generator, *, resample: bool = False) -> None:
        self._estimator, self._generator = estimator, generator
        self.resamples = resample or not takes_weights(estimator)
        self._seeds = [name for name in estimator.get_params() if name.rpartition("__")[2] == "random_state"]

    def fresh(self) -> Any:
        """An unfitted copy."""
        seeds = {name: int(self._generator.integers(2**31)) for name in self._seeds}
        return clone(self._estimator).set_params(**seeds)

    def fit(self, table: Table, y: np.ndarray, weights: np.ndarray | None = None) -> Learner:
        """A fitted classifier. If it takes no weights, or with `resample`, it learns from rows drawn by weight."""
        member = self.fresh()
        if not isinstance(member, Learner):
            member = as_learner(member)
        if weights is None:
            return member.fit(table, y)
        if not self.resamples:
            return member.fit(table, y, weights)
        rows = draw_rows(self._generator, weights, len(y))
        return member.fit(table.take(rows), y[rows])


def weighted_vote(members: Sequence[Learner], weights: np.ndarray, table: Table, classes: int) -> np.ndarray:
    """The softmax of the members' weighted votes. A lone member answers with its own probabilities."""
    if len(members) == 1:
        return members[0].predict_proba(table)
    votes, rows = np.zeros((len(table), classes)), np.arange(len(table))
    for member, weight in zip(members, weights, strict=True):
        votes[rows, member.predict(table)] += weight
    return softmax(votes, axis=1)


def members_text(members: Iterable[tuple[str, object]]) -> str:
    """Each member, indented under its heading."""
    return "\n\n".join(f"{heading}\n{indent(str(member), '    ')}" for heading, member in members)
