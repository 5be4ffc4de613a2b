"""What ensembles share: drawing rows, and making, polling and printing members."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from textwrap import indent
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import clone

from openmeta.data.table import Table
from openmeta.learners._base import Learner
from openmeta.learners._kernel import kernel
from openmeta.learners.prepared import as_learner, takes_weights


def draw_rows(generator: np.random.Generator, weights: np.ndarray, size: int) -> np.ndarray:
    """So many rows, with replacement and in proportion to their weights."""
    return next(samples(generator, weights, size))


def samples(generator: np.random.Generator, weights: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """Yield one such draw after another."""
    shares = None if weights.min() == weights.max() else weights / weights.sum()
    while True:
        yield (
            generator.integers(len(weights), size=size)
            if shares is None
            else generator.choice(len(shares), size, p=shares)
        )


class _Bag(Table):
    """Rows drawn from a table, whose order spares them a sort of their own."""

    _drawn: tuple[Table, np.ndarray]

    @cached_property
    def order(self) -> np.ndarray:
        whole, rows = self._drawn
        order, links = np.empty(self.shape[::-1], np.int32), np.empty(len(whole) + len(rows) + 2, np.int32)
        _order_drawn(whole.order, self.cardinalities, rows, links[: len(whole) + 1], links[len(whole) + 1 :], order)
        return order


def bag_of(table: Table, rows: np.ndarray) -> Table:
    """Return `table.take(rows)`."""
    taken = table.take(rows)
    if type(taken) is not Table:  # Too large to be held in two layouts.
        return taken
    bag = object.__new__(_Bag)
    vars(bag).update(vars(taken), _drawn=(table, rows))
    return bag


@kernel
def _order_drawn(
    whole_order: np.ndarray,
    cardinalities: np.ndarray,
    rows: np.ndarray,
    starts: np.ndarray,
    places: np.ndarray,
    order: np.ndarray,
) -> None:
    # The places that drew row r are `places[starts[r] : starts[r + 1]]`.
    for row in range(len(starts)):
        starts[row] = 0
    for row in rows:
        starts[row] += 1
    for row in range(1, len(starts)):
        starts[row] += starts[row - 1]
    for place in range(len(rows) - 1, -1, -1):
        starts[rows[place]] -= 1
        places[starts[rows[place]]] = place
    for attribute in range(len(order)):
        line, filled = order[attribute], 0
        for place in range(len(rows) if cardinalities[attribute] else 0):
            line[place] = place
        for row in whole_order[attribute, : 0 if cardinalities[attribute] else len(starts)]:
            start, copies = starts[row], starts[row + 1] - starts[row]
            # Writing three, needed or not, saves a jump that cannot be predicted.
            for copy in range(3 if copies <= 3 and max(filled, start) + 3 <= len(rows) else copies):
                line[np.uint32(filled + copy)] = places[np.uint32(start + copy)]
            filled += copies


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
        return member.fit(bag_of(table, rows), y[rows])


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
