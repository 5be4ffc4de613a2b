"""Multinomial logistic regression."""

from typing import ClassVar

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._base import Learner, Properties
from openmeta.learners._logit import class_probabilities, fit_logit
from openmeta.learners._numeric_inputs import NumericInputs
from openmeta.learners._options import Number, Option, geometric


class Logistic(Learner):
    """Logistic regression with a ridge penalty (le Cessie and van Houwelingen 1992).

    A missing value takes the training mean or the commonest label, labels become indicators, and every input is
    standardised. The last class is the reference, with coefficients of zero; ties go to the first class.

    The likelihood is maximised by BFGS, which takes Weka's steps. That matters where the classes can be separated:
    the likelihood is then nearly flat, and the exact optimum classifies differently. Weka also gives up once a score
    falls below -709, where this carries on. Beyond 2,000 coefficients it uses 500 iterations of L-BFGS at most.

    Parameters
    ----------
    ridge : the factor on the sum of squared coefficients, intercepts apart, that is taken off the log-likelihood.
    """

    short_name = "logistic"
    weka_class = "functions.Logistic"
    properties = Properties("function")
    options: ClassVar[dict[str, Option]] = {"ridge": Number(0, 1e100, weka="R", sweep=geometric(1e-12, 10))}

    def __init__(self, *, ridge: float = 1e-8) -> None:
        self.ridge = ridge

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        self.inputs_ = NumericInputs(table, weights, "standardise")
        self.coefficients_ = fit_logit(self.inputs_(table), y, weights, len(self.classes_), self.ridge)

    def _predict_proba(self, table: Table) -> np.ndarray:
        probabilities = np.empty((len(table), len(self.classes_)))
        for rows, inputs in self.inputs_.blocks(table):
            probabilities[rows] = class_probabilities(inputs, self.coefficients_)
        return probabilities
