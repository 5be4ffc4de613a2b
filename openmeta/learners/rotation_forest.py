"""Rotation forest: an ensemble whose members each see the attributes along other axes."""

from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from openmeta.data.table import Attribute, Table
from openmeta.errors import InputError
from openmeta.learners._averaging import MeanOfMembers, unless_ones
from openmeta.learners._base import Parts
from openmeta.learners._ensemble import Members, base_of
from openmeta.learners._numeric_inputs import NumericInputs
from openmeta.learners._options import SEED, Estimator, Integer, Number, Option, whole
from openmeta.learners.j48 import J48

_NO_SPREAD = 1e-8


class RotationForest(MeanOfMembers):
    """Each member learns from principal components of random groups of attributes.

    From Rodríguez, Kuncheva and Alonso (2006), IEEE TPAMI 28. For each member the attributes are dealt into groups,
    and the last is filled up with others. A group's components come from a sample of the rows of some random classes.
    All are kept, but for those that are constant in training. The member learns from all the rows, and the members'
    probabilities are averaged.

    A missing value takes the training mean or the commonest label, labels become indicators, and every input is
    standardised. The fitted members are in `estimators_`. The random draws are not Weka's.

    Parameters
    ----------
    estimator : the base, one of ours or of scikit-learn's; None is `J48()`.
    members : how many copies to fit.
    min_group, max_group : each group's number of attributes is drawn from this range.
    removed_percent : how many of the chosen classes' rows are left out of a group's sample.
    random_state : the seed, which also replaces the base's own; None draws a fresh one.
    """

    short_name = "rotation_forest"
    weka_class = "meta.RotationForest"
    weka_parts: ClassVar[Parts] = {"PrincipalComponents": {}}
    default_base = J48
    options: ClassVar[dict[str, Option]] = {
        "estimator": Estimator(weka="W", also=(None,)),
        "members": Integer(1, weka="I", sweep=whole(1, 128)),
        "min_group": Integer(1, weka="G", sweep=(1, 2, 3)),
        "max_group": Integer(1, weka="H", sweep=whole(3, 12)),
        "removed_percent": Number(0, 100, below=True, weka="P", sweep=tuple(range(0, 100, 10))),
        "random_state": SEED,
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        members: int = 10,
        min_group: int = 3,
        max_group: int = 3,
        removed_percent: float = 50,
        random_state: int | None = 1,
    ) -> None:
        self.estimator = estimator
        self.members = members
        self.min_group = min_group
        self.max_group = max_group
        self.removed_percent = removed_percent
        self.random_state = random_state

    def check_options(self) -> None:
        super().check_options()
        if self.min_group > self.max_group:
            raise InputError(f"min_group of RotationForest must be at most max_group, which is {self.max_group}")

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        generator = np.random.default_rng(self.random_state)
        members = Members(base_of(self), generator)
        self.inputs_ = NumericInputs(table, weights, "standardise")
        columns = np.ascontiguousarray(self.inputs_(table).T)
        self.rotations_: list[sparse.csr_array] = []
        self.estimators_ = []
        for _ in range(self.members):
            rotation = self._rotation(columns, y, generator)
            components = rotation @ columns
            varies = np.ptp(components, axis=1) > _NO_SPREAD
            self.rotations_.append(rotation[varies])
            self.estimators_.append(members.fit(_as_table(components[varies], table), y, unless_ones(weights)))

    def _rotation(self, columns: np.ndarray, y: np.ndarray, generator: np.random.Generator) -> sparse.csr_array:
        """Return `[component, input]`. A sparse product also rounds a row alike whatever other rows come with it."""
        sources, present = self.inputs_.sources, np.unique(y)
        attributes, start = generator.permutation(np.unique(sources)), 0
        loadings, places, lengths = [np.empty(0)], [np.empty(0, np.intp)], [0]
        while start < len(attributes):
            size = min(int(generator.integers(self.min_group, self.max_group + 1)), len(attributes))
            group = attributes.take(range(start, start + size), mode="wrap")
            inputs = np.flatnonzero((sources == group[:, None]).any(axis=0))
            chosen = generator.random(present[-1] + 1) < 0.5
            chosen[present[generator.integers(len(present))]] |= not chosen[present].any()
            rows = generator.permutation(np.flatnonzero(chosen[y]))
            sample = columns[inputs[:, None], rows[: max(int(len(rows) * (1 - self.removed_percent / 100)), 2)]]
            sample -= sample.mean(axis=1, keepdims=True)
            loadings.append(np.linalg.eigh(sample @ sample.T)[1].T[::-1].ravel())
            places.append(np.tile(inputs, len(inputs)))
            lengths += [len(inputs)] * len(inputs)
            start += size
        entries = np.concatenate(loadings), np.concatenate(places), np.cumsum(lengths)
        return sparse.csr_array(entries, (len(lengths) - 1, len(sources)))

    def _view(self, member: int, table: Table) -> Table:
        return _as_table(self.rotations_[member] @ self.inputs_(table).T, table)


def _as_table(components: np.ndarray, like: Table) -> Table:
    attributes = tuple(Attribute(f"component {number}") for number in range(1, len(components) + 1))
    return Table(components.T, attributes, like.target, rule=like.rule)
