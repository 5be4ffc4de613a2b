"""Bootstrap aggregation of any classifier."""

from typing import Any, ClassVar

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._averaging import MeanOfMembers
from openmeta.learners._ensemble import Members, bag_of, base_of, samples
from openmeta.learners._options import SEED, Estimator, Integer, Number, Option, whole
from openmeta.learners._sharing import first_members
from openmeta.learners.reptree import REPTree


class Bagging(MeanOfMembers):
    """The mean class probabilities of copies of a classifier, each fitted to a bootstrap sample (Breiman 1996).

    Sample weights set each row's chance of being drawn, so the base needs to take none. With the same seed, a larger
    ensemble starts with the members of a smaller one. The fitted members are in `estimators_`. The random draws are
    not Weka's, and its out-of-bag estimate, which changes no prediction, is left out.

    Parameters
    ----------
    estimator : the base, one of ours or of scikit-learn's; None is `REPTree()`.
    members : how many copies to fit.
    bag_percent : the size of a sample, in per cent of the rows, rounded down to one row at least.
    random_state : the seed, which also replaces the base's own; None draws a fresh one.
    """

    short_name = "bagging"
    weka_class = "meta.Bagging"
    default_base = REPTree
    options: ClassVar[dict[str, Option]] = {
        "estimator": Estimator(weka="W", also=(None,)),
        "members": Integer(1, weka="I", sweep=whole(1, 128)),
        "bag_percent": Number(0, 100, above=True, weka="P", sweep=tuple(range(10, 101, 5))),
        "random_state": SEED,
    }

    def __init__(
        self, estimator: Any = None, *, members: int = 10, bag_percent: float = 100, random_state: int | None = 1
    ) -> None:
        self.estimator = estimator
        self.members = members
        self.bag_percent = bag_percent
        self.random_state = random_state

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        generator = np.random.default_rng(self.random_state)
        members = Members(base_of(self), generator)
        size = max(int(len(y) * self.bag_percent / 100), 1)
        fitted = (members.fit(bag_of(table, rows), y[rows]) for rows in samples(generator, weights, size))
        self.estimators_ = first_members(self, "members", fitted, table, y, weights)
