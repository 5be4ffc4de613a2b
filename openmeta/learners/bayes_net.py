"""Bayesian networks in which the class is a parent of every attribute."""

import math
from typing import ClassVar

import numpy as np
from scipy.special import gammaln, softmax

from openmeta.data.table import Table
from openmeta.learners._base import Learner, Parts, Properties
from openmeta.learners._labels import MOST_COUNTS, Labels
from openmeta.learners._options import Choice, Integer, Number, Option, geometric

_SEARCHES = ("k2", "tan")
_ROUNDING = 1e-9


class BayesNet(Learner):
    """Naive Bayes with more arcs between the attributes. With one parent each, the default, it is naive Bayes.

    Numbers are first discretised (Fayyad and Irani 1993), and a missing value then takes the commonest label.

    Parameters
    ----------
    search : `k2` gives each attribute, one at a time, the earlier attribute that most raises its Bayesian score as a
        parent (Cooper and Herskovits 1992, Machine Learning 9). `tan` joins the attributes in the tree of greatest
        mutual information given the class, rooted at the first (Friedman, Geiger and Goldszmidt 1997, Machine
        Learning 29).
    max_parents : the most parents of an attribute under `k2`, the class included.
    alpha : the count that each cell of a probability table starts from, also in the score. 0.5 is Weka's default.
    """

    short_name = "bayes_net"
    weka_class = "bayes.BayesNet"
    weka_parts: ClassVar[Parts] = {"K2": {}, "TAN": {"search": "tan"}, "SimpleEstimator": {}}
    properties = Properties("bayes")
    options: ClassVar[dict[str, Option]] = {
        "search": Choice(_SEARCHES, sweep=_SEARCHES),
        "max_parents": Integer(1, weka="Q__P", sweep=(1, 2, 3, 4)),
        "alpha": Number(1e-9, 1e9, weka="E__A", sweep=geometric(0.01, 10)),
    }

    def __init__(self, *, search: str = "k2", max_parents: int = 1, alpha: float = 0.5) -> None:
        self.search = search
        self.max_parents = max_parents
        self.alpha = alpha

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        self.labels_ = Labels(table, y, weights, impute=True)
        codes, classes = self._codes(table), len(self.classes_)
        if self.search == "tan":
            pairs = self.labels_.pair_counts(table, y, weights, classes)
            self.parents_ = _spanning_tree(self.labels_.mutual_information(pairs))
        else:
            self.parents_ = [self._k2_parents(codes, y, weights, attribute) for attribute in range(len(codes))]
        self.log_prior_ = np.log(np.bincount(y, weights, classes) + self.alpha)
        self.log_tables_ = []
        for attribute, parents in enumerate(self.parents_):
            counts = self._counts(codes, y, weights, [*parents, attribute]) + self.alpha
            self.log_tables_.append(np.log(counts / counts.sum(axis=-2, keepdims=True)))

    def _codes(self, table: Table) -> np.ndarray:
        """Return `[attribute, row]`: the position of each label in its own attribute."""
        return np.ascontiguousarray((self.labels_(table) - self.labels_.starts).T)

    def _counts(self, codes: np.ndarray, y: np.ndarray, weights: np.ndarray, family: list[int]) -> np.ndarray:
        """Return the weights by the labels of these attributes, and last by class."""
        shape = (*self.labels_.sizes[family], len(self.classes_))
        return np.bincount(np.ravel_multi_index((*codes[family], y), shape), weights, math.prod(shape)).reshape(shape)

    def _k2_parents(self, codes: np.ndarray, y: np.ndarray, weights: np.ndarray, attribute: int) -> list[int]:
        sizes = self.labels_.sizes

        def score(parents: list[int]) -> float:
            """Return the log of the marginal likelihood, to which cells without rows add nothing."""
            if sizes[[*parents, attribute]].prod(dtype=float) * len(self.classes_) > MOST_COUNTS / len(sizes):
                return -np.inf
            counts, prior = self._counts(codes, y, weights, [*parents, attribute]), self.alpha * sizes[attribute]
            totals = counts.sum(axis=-2)
            cells = gammaln(counts[counts > 0] + self.alpha) - gammaln(self.alpha)
            return float(cells.sum() - (gammaln(totals[totals > 0] + prior) - gammaln(prior)).sum())

        parents: list[int] = []
        while len(parents) + 1 < self.max_parents:
            options = [parents, *([*parents, other] for other in range(attribute) if other not in parents)]
            scores = np.array([score(each) for each in options])
            best = options[int(np.argmax(scores >= scores.max() - _ROUNDING * weights.sum()))]
            if best is parents:
                break
            parents = best
        return parents

    def _predict_proba(self, table: Table) -> np.ndarray:
        codes, scores = self._codes(table), np.tile(self.log_prior_, (len(table), 1))
        for attribute, (parents, log_table) in enumerate(zip(self.parents_, self.log_tables_, strict=True)):
            scores += log_table[tuple(codes[[*parents, attribute]])]
        return softmax(scores, axis=1)

    def _model_text(self) -> str:
        assert self.target_ is not None
        lines = [f"{self.target_.name} ({len(self.classes_)})"]
        for attribute, size, parents in zip(self.attributes_, self.labels_.sizes, self.parents_, strict=True):
            names = [self.target_.name, *(self.attributes_[parent].name for parent in parents)]
            lines.append(f"{attribute.name} ({size}) <- {', '.join(names)}")
        return "\n".join(lines)


def _spanning_tree(information: np.ndarray) -> list[list[int]]:
    """Return each attribute's parent in the heaviest spanning tree, by Prim's method; the first has none."""
    parents: list[list[int]] = [[] for _ in information]
    outside = np.arange(len(information)) > 0
    nearest = np.zeros(len(information), dtype=np.intp)
    while outside.any():
        links = information[np.arange(len(information)), nearest]
        joined = int(np.where(outside, links, -np.inf).argmax())
        parents[joined], outside[joined] = [int(nearest[joined])], False
        nearest[information[joined] > links] = joined
    return parents
