"""The random subspace method over any classifier."""

from typing import Any, ClassVar

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._averaging import MeanOfMembers, unless_ones
from openmeta.learners._ensemble import Members, base_of
from openmeta.learners._options import SEED, Estimator, Integer, Number, Option, linear, whole
from openmeta.learners.reptree import REPTree


class RandomSubSpace(MeanOfMembers):
    """The mean class probabilities of copies of a classifier, each given some attributes (Ho 1998, IEEE TPAMI 20).

    The fitted members are in `estimators_`, and the positions of their attributes in `subspaces_`. The random draws are
    not Weka's.

    Parameters
    ----------
    estimator : the base, one of ours or of scikit-learn's; None is `REPTree()`.
    members : how many copies to fit.
    features : the attributes for each. Below 1 it is their share, rounded to one at least; otherwise their number.
    random_state : the seed, which also replaces the base's own; None draws a fresh one.
    """

    short_name = "random_subspace"
    weka_class = "meta.RandomSubSpace"
    default_base = REPTree
    options: ClassVar[dict[str, Option]] = {
        "estimator": Estimator(weka="W", also=(None,)),
        "members": Integer(1, weka="I", sweep=whole(1, 128)),
        "features": Number(0, above=True, weka="P", sweep=linear(0.05, 1)[:-1]),
        "random_state": SEED,
    }

    def __init__(
        self, estimator: Any = None, *, members: int = 10, features: float = 0.5, random_state: int | None = 1
    ) -> None:
        self.estimator = estimator
        self.members = members
        self.features = features
        self.random_state = random_state

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        generator = np.random.default_rng(self.random_state)
        members, width = Members(base_of(self), generator), len(table.attributes)
        size = max(int((self.features * width if self.features < 1 else self.features) + 0.5), 1)
        self.subspaces_: list[list[int]] = []
        self.estimators_ = []
        for position in range(self.members):
            self.subspaces_.append(sorted(generator.permutation(width).tolist()[:size]))
            self.estimators_.append(members.fit(self._view(position, table), y, unless_ones(weights)))

    def _view(self, member: int, table: Table) -> Table:
        return table.select(self.subspaces_[member])
