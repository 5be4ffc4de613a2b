"""Hidden naive Bayes."""

import numpy as np
from scipy.special import softmax

from openmeta.data.table import Table
from openmeta.learners._base import Learner, Properties
from openmeta.learners._labels import Labels, pair_sums


class HNB(Learner):
    """Naive Bayes in which each attribute has a hidden parent made of all the others (Zhang, Jiang and Su 2005, AAAI).

    A label's probability is the mean of its probabilities given the class and one other attribute, weighted by the two
    attributes' mutual information given the class. An attribute that shares none depends on the class alone. Each
    distribution is smoothed with one row spread evenly, which gives Weka's probabilities.

    Weka's refuses numbers and missing values. Here numbers are discretised first (Fayyad and Irani 1993), and a
    missing value takes the commonest label.
    """

    short_name = "hnb"
    weka_class = "bayes.HNB"
    properties = Properties("bayes")

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        self.labels_ = labels = Labels(table, y, weights, impute=True)
        classes, owners = len(self.classes_), labels.owners
        pairs, totals = labels.pair_counts(table, y, weights, classes), np.bincount(y, weights, classes)
        information = labels.mutual_information(pairs)
        shared = information.sum(axis=1, keepdims=True)
        self.shares_ = information / np.where(shared > 0, shared, 1)  # [attribute, other]: its part in the parent
        singles, smoothing = pairs.diagonal().T, 1 / labels.sizes[owners, None]
        self.log_prior_ = np.log(totals + 1 / classes)
        self.terms_ = (pairs + smoothing[:, None]) / (singles + 1) * self.shares_[np.ix_(owners, owners)][:, :, None]
        alone = np.flatnonzero(shared[owners] == 0)
        self.terms_[alone, alone] = ((singles + smoothing) / (totals + 1))[alone]

    def _predict_proba(self, table: Table) -> np.ndarray:
        scores = [np.log(sums).sum(axis=1) for _, sums in pair_sums(self.labels_(table), self.terms_)]
        return softmax(self.log_prior_ + np.vstack(scores), axis=1)
