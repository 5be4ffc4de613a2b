"""Naive Bayes for counts."""

from typing import Any, ClassVar

import numpy as np
from sklearn.naive_bayes import MultinomialNB

from openmeta.learners._counting_bayes import CountingBayes, smoothing_option
from openmeta.learners._options import Option


class MultinomialBayes(CountingBayes):
    """scikit-learn's `MultinomialNB`: a row is a bag of words drawn from its class (McCallum and Nigam 1998).

    A number is how often its word occurs. Weka refuses any other data. Here each label is a word that occurs once, a
    missing value counts as none, and an attribute with negative values is counted from its lowest in training. One is
    added to each class's weight for its prior, as Weka's printed models show.

    Parameters
    ----------
    smoothing : what is added to the count of every word in every class.
    """

    short_name = "multinomial_bayes"
    weka_class = "bayes.NaiveBayesMultinomial"
    options: ClassVar[dict[str, Option]] = {"smoothing": smoothing_option()}

    def __init__(self, *, smoothing: float = 1.0) -> None:
        self.smoothing = smoothing

    def _estimator(self, class_weights: np.ndarray) -> Any:
        return MultinomialNB(alpha=self.smoothing, class_prior=(class_weights + 1) / (class_weights + 1).sum())
