"""A linear support vector machine trained by stochastic subgradient descent."""

from typing import ClassVar

import numpy as np
from scipy import sparse
from scipy.special import log_expit, softmax
from sklearn.linear_model import SGDClassifier

from openmeta.data.table import Table
from openmeta.learners._base import Properties, UnweightedLearner
from openmeta.learners._numeric_inputs import NumericInputs
from openmeta.learners._options import SEED, Choice, Integer, Number, Option, geometric, whole

_LOSSES = {"hinge": "hinge", "log": "log_loss"}
_SPARSE_BELOW = 0.5  # With fewer inputs set, skipping the others is faster.


class SPegasos(UnweightedLearner):
    """Pegasos, one row at a time (Shalev-Shwartz, Singer and Srebro 2007, ICML), by scikit-learn's `SGDClassifier`.

    Step t has the size 1 / (`penalty` t). The weights are not projected onto a ball, and the intercept is the weight of
    a constant input. A missing value takes the training mean or the commonest label, labels become indicators, and
    every input is scaled to [0, 1]. Weka refuses more than two classes; here each is learned against the rest. The
    rows are shuffled for each epoch, and not as in Weka.

    Parameters
    ----------
    penalty : the paper's lambda, the factor on half the sum of squared weights.
    epochs : the passes over the rows.
    loss : `hinge` gives the class of highest score probability one; `log` is logistic regression.
    random_state : the seed for the order of the rows; None draws a fresh one.
    """

    short_name = "spegasos"
    weka_class = "functions.SPegasos"
    properties = Properties("function", randomised=True)
    options: ClassVar[dict[str, Option]] = {
        "penalty": Number(1e-12, 1e12, weka="L", sweep=geometric(1e-6, 1)),
        "epochs": Integer(1, weka="E", sweep=whole(1, 1000)),
        "loss": Choice(tuple(_LOSSES), sweep=tuple(_LOSSES)),
        "random_state": SEED,
    }

    def __init__(
        self, *, penalty: float = 1e-4, epochs: int = 500, loss: str = "hinge", random_state: int | None = 1
    ) -> None:
        self.penalty = penalty
        self.epochs = epochs
        self.loss = loss
        self.random_state = random_state

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        self.inputs_, self.present_ = NumericInputs(table, weights, "normalise"), np.unique(y)
        self.coefficients_ = np.zeros((self.inputs_.width + 1, 1))
        if len(self.present_) > 1:
            descent = SGDClassifier(
                _LOSSES[self.loss],
                alpha=self.penalty,
                fit_intercept=False,
                max_iter=self.epochs,
                tol=None,
                learning_rate="invscaling",
                eta0=1 / self.penalty,
                power_t=1,
                random_state=self.random_state,
            )
            inputs = np.column_stack([self.inputs_(table), np.ones(len(y))])
            is_sparse = np.count_nonzero(inputs) < _SPARSE_BELOW * inputs.size
            found = descent.fit(sparse.csr_matrix(inputs) if is_sparse else inputs, y).coef_
            self.coefficients_ = (np.vstack([-found, found]) if len(self.present_) == 2 else found).T

    def _predict_proba(self, table: Table) -> np.ndarray:
        probabilities = np.zeros((len(table), len(self.classes_)))
        for rows, inputs in self.inputs_.blocks(table):
            scores = inputs @ self.coefficients_[:-1] + self.coefficients_[-1]
            if self.loss == "log":
                probabilities[rows, self.present_] = softmax(log_expit(scores), axis=1)
            else:
                probabilities[rows][np.arange(len(scores)), self.present_[scores.argmax(axis=1)]] = 1
        return probabilities
