"""Naive Bayes for counts, estimated from the rows outside each class."""

from typing import Any, ClassVar

import numpy as np
from sklearn.naive_bayes import ComplementNB

from openmeta.learners._counting_bayes import CountingBayes, smoothing_option
from openmeta.learners._options import Option


class ComplementBayes(CountingBayes):
    """scikit-learn's `ComplementNB`: picks the class whose complement fits a row worst (Rennie et al. 2003, ICML).

    A number is how often its word occurs. Weka refuses any other data. Here each label is a word that occurs once, a
    missing value counts as none, and an attribute with negative values is counted from its lowest in training. The
    probabilities are the softmax of the scores, where Weka gives the best class all. The paper's normalisation of the
    weights, which is off in Weka too, is not offered.

    Parameters
    ----------
    smoothing : what is added to the count of every word in every complement.
    """

    short_name = "complement_bayes"
    weka_class = "bayes.ComplementNaiveBayes"
    options: ClassVar[dict[str, Option]] = {"smoothing": smoothing_option(weka="S")}

    def __init__(self, *, smoothing: float = 1.0) -> None:
        self.smoothing = smoothing

    def _estimator(self, class_weights: np.ndarray) -> Any:
        return ComplementNB(alpha=self.smoothing)
