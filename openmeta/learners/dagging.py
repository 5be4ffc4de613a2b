"""Aggregation of classifiers fitted to disjoint samples."""

from typing import Any, ClassVar

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._averaging import MeanOfMembers
from openmeta.learners._base import UnweightedLearner
from openmeta.learners._ensemble import Members, base_of
from openmeta.learners._options import SEED, Estimator, Integer, Option, whole
from openmeta.learners.smo import SMO


class Dagging(UnweightedLearner, MeanOfMembers):
    """The mean class probabilities of copies of a classifier, each fitted to one part (Ting and Witten 1997, ICML).

    The rows are dealt into disjoint, stratified parts, which makes a slow base quick on many rows. The fitted members
    are in `estimators_`. The parts are not Weka's.

    Parameters
    ----------
    estimator : the base, one of ours or of scikit-learn's; None is `SMO()`.
    members : how many parts there are, if there are as many rows.
    random_state : the seed, which also replaces the base's own; None draws a fresh one.
    """

    short_name = "dagging"
    weka_class = "meta.Dagging"
    default_base = SMO
    options: ClassVar[dict[str, Option]] = {
        "estimator": Estimator(weka="W", also=(None,)),
        "members": Integer(1, weka="F", sweep=whole(1, 32)),
        "random_state": SEED,
    }

    def __init__(self, estimator: Any = None, *, members: int = 10, random_state: int | None = 1) -> None:
        self.estimator = estimator
        self.members = members
        self.random_state = random_state

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        generator = np.random.default_rng(self.random_state)
        members, shuffled = Members(base_of(self), generator), generator.permutation(len(y))
        by_class = shuffled[np.argsort(y[shuffled], kind="stable")]
        parts = (np.sort(by_class[first :: self.members]) for first in range(min(self.members, len(y))))
        self.estimators_ = [members.fit(table.take(rows), y[rows]) for rows in parts]
