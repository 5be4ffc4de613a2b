"""One randomised classifier under several seeds."""

from itertools import count
from typing import Any, ClassVar

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._averaging import MeanOfMembers, unless_ones
from openmeta.learners._ensemble import Members, base_of
from openmeta.learners._options import SEED, Estimator, Integer, Option, whole
from openmeta.learners._sharing import first_members
from openmeta.learners.random_tree import RandomTree


class RandomCommittee(MeanOfMembers):
    """The mean class probabilities of copies of a classifier that differ only in their seeds.

    Described by Witten and Frank (2005), *Data Mining*, 2nd edition. Every copy learns from all the rows, so a base
    that draws nothing at random gains nothing. The fitted members are in `estimators_`. The seeds are not Weka's.

    Parameters
    ----------
    estimator : the base, one of ours or of scikit-learn's; None is `RandomTree()`.
    members : how many copies to fit.
    random_state : the seed, which also replaces the base's own; None draws a fresh one.
    """

    short_name = "random_committee"
    weka_class = "meta.RandomCommittee"
    default_base = RandomTree
    options: ClassVar[dict[str, Option]] = {
        "estimator": Estimator(weka="W", also=(None,)),
        "members": Integer(1, weka="I", sweep=whole(1, 128)),
        "random_state": SEED,
    }

    def __init__(self, estimator: Any = None, *, members: int = 10, random_state: int | None = 1) -> None:
        self.estimator = estimator
        self.members = members
        self.random_state = random_state

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        members = Members(base_of(self), np.random.default_rng(self.random_state))
        fitted = (members.fit(table, y, unless_ones(weights)) for _ in count())
        self.estimators_ = first_members(self, "members", fitted, table, y, weights)
