"""Averaged one-dependence estimators."""

from typing import ClassVar

import numpy as np
from scipy.special import softmax

from openmeta.data.table import Table
from openmeta.learners._base import Learner, Properties
from openmeta.learners._labels import Labels, pair_sums
from openmeta.learners._options import Integer, Number, Option, Switch, whole


class AODE(Learner):
    """The mean of the models in which one attribute is a parent of all the others (Webb, Boughton and Wang 2005,
    Machine Learning 58).

    Missing values are left out. A row none of whose labels may be a parent gets the answer of naive Bayes. Weka's
    refuses numbers; here they are discretised first (Fayyad and Irani 1993).

    Parameters
    ----------
    min_frequency : the training weight that a label needs to be a parent.
    m_estimate : smooth each distribution with `m` rows spread evenly, not with one row for each outcome.
    m : the weight of those rows.
    """

    short_name = "aode"
    weka_class = "bayes.AODE"
    properties = Properties("bayes")
    options: ClassVar[dict[str, Option]] = {
        "min_frequency": Integer(0, weka="F", sweep=whole(1, 100)),
        "m_estimate": Switch(weka="M", sweep=(False, True)),
        "m": Number(1e-9, 1e9, weka="W"),
    }

    def __init__(self, *, min_frequency: int = 1, m_estimate: bool = False, m: float = 1) -> None:
        self.min_frequency = min_frequency
        self.m_estimate = m_estimate
        self.m = m

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        self.labels_ = labels = Labels(table, y, weights, impute=False)
        classes, owners = len(self.classes_), labels.owners
        pairs = labels.pair_counts(table, y, weights, classes)
        singles, sizes = pairs.diagonal().T, labels.sizes[owners, None]
        known = labels.per_attribute(singles, 0)[owners]
        joint = self._log_estimate(singles, known.sum(axis=1, keepdims=True), sizes * classes)
        joint[singles.sum(axis=1) < self.min_frequency] = -np.inf
        # Each has a last line for a missing value, which is no parent and no evidence.
        self.log_parents_ = np.vstack([joint, np.full(classes, -np.inf)])
        self.log_naive_ = np.vstack([self._log_estimate(singles, known, sizes), np.zeros(classes)])
        self.log_prior_ = self._log_estimate(np.bincount(y, weights, classes), weights.sum(), classes)
        self.log_children_ = self._log_estimate(pairs, labels.per_attribute(pairs, 1).take(owners, axis=1), sizes)
        self.log_children_[owners[:, None] == owners] = 0

    def _log_estimate(self, counts: np.ndarray, totals: np.ndarray, outcomes: np.ndarray | int) -> np.ndarray:
        added = self.m if self.m_estimate else outcomes
        return np.asarray(np.log((counts + added / outcomes) / (totals + added)))

    def _predict_proba(self, table: Table) -> np.ndarray:
        labels, probabilities = self.labels_(table), np.empty((len(table), len(self.classes_)))
        for rows, scores in pair_sums(labels, self.log_children_):
            scores += self.log_parents_[labels[rows]]
            highest = scores.max(axis=(1, 2), initial=-np.inf, keepdims=True)
            orphans = np.isinf(highest.ravel())
            highest[orphans] = 0
            sums = np.exp(scores - highest).sum(axis=1)
            if orphans.any():
                sums[orphans] = softmax(self.log_prior_ + self.log_naive_[labels[rows][orphans]].sum(axis=1), axis=1)
            probabilities[rows] = sums / sums.sum(axis=1, keepdims=True)
        return probabilities
