"""A network of normalised Gaussian radial basis functions."""

import warnings
from typing import ClassVar

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.special import softmax

from openmeta.data.encoding import as_table
from openmeta.data.table import Table
from openmeta.learners._base import Properties, UnweightedLearner
from openmeta.learners._logit import class_probabilities, fit_logit
from openmeta.learners._numeric_inputs import NumericInputs
from openmeta.learners._options import SEED, Integer, Number, Option, geometric, whole

_KMEANS_ROUNDS = 20
_MOST_DENSE = 60  # Memberships often separate the classes, and the full search then takes thousands of steps.


class RBFNetwork(UnweightedLearner):
    """Logistic regression on a row's membership of clusters (after Moody and Darken 1989, Neural Computation 1).

    Each class is clustered by k-means, on inputs scaled to [0, 1]. A cluster has a normal distribution for each number,
    and the frequencies of the labels with one added to each. The basis functions are the clusters' posterior
    probabilities, so they sum to one. A missing value takes the training mean or the commonest label. The starting
    centres are not Weka's.

    Parameters
    ----------
    clusters : the most clusters in each class.
    min_deviation : the least standard deviation of a number in a cluster, as a share of that in all rows.
    ridge : the penalty of the logistic regression.
    random_state : the seed for the starting centres; None draws a fresh one.
    """

    short_name = "rbf_network"
    weka_class = "functions.RBFNetwork"
    properties = Properties("function", randomised=True)
    revision = 2
    options: ClassVar[dict[str, Option]] = {
        "clusters": Integer(1, weka="B", sweep=whole(1, 32)),
        "min_deviation": Number(1e-6, 1e6, weka="W", sweep=geometric(0.01, 2)),
        "ridge": Number(0, 1e100, weka="R", sweep=geometric(1e-12, 10)),
        "random_state": SEED,
    }

    def __init__(
        self, *, clusters: int = 2, min_deviation: float = 0.1, ridge: float = 1e-8, random_state: int | None = 1
    ) -> None:
        self.clusters = clusters
        self.min_deviation = min_deviation
        self.ridge = ridge
        self.random_state = random_state

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        self.present_, y = np.unique(y, return_inverse=True)
        self.inputs_ = NumericInputs(table, weights, "normalise")
        inputs, generator = self.inputs_(table), np.random.default_rng(self.random_state)
        own = (inputs[y == each] for each in range(len(self.present_)))
        clusters = [cluster for rows in own for cluster in _clusters(rows, self.clusters, generator)]
        self._describe(clusters, table.cardinalities[self.inputs_.sources], inputs.std(axis=0))
        memberships = as_table(self._memberships(inputs))
        self.hidden_ = NumericInputs(memberships, weights, "standardise")
        self.coefficients_ = fit_logit(
            self.hidden_(memberships), y, weights, len(self.present_), self.ridge, _MOST_DENSE
        )

    def _describe(self, clusters: list[np.ndarray], labels: np.ndarray, deviations: np.ndarray) -> None:
        """Write each cluster's log density as a constant, a linear term in labels and a square one in numbers."""
        self.numeric_ = labels == 0
        sizes = np.array([[len(each)] for each in clusters])
        means = np.array([each.mean(axis=0) for each in clusters])
        least = np.maximum(self.min_deviation * deviations[self.numeric_], 1e-12)
        self.means_ = means[:, self.numeric_]
        self.deviations_ = np.maximum([each[:, self.numeric_].std(axis=0) for each in clusters], least)
        shares = (means * sizes + 1) / (sizes + labels)
        absent = np.log(np.where(labels == 2, 1 - shares, 1))  # One input stands for both labels.
        self.slopes_ = np.where(self.numeric_, 0, np.log(shares) - absent)
        self.constants_ = np.log(sizes[:, 0]) + absent.sum(axis=1) - np.log(self.deviations_).sum(axis=1)

    def _memberships(self, inputs: np.ndarray) -> np.ndarray:
        logs, numbers = inputs @ self.slopes_.T + self.constants_, inputs[:, self.numeric_]
        for cluster, (means, deviations) in enumerate(zip(self.means_, self.deviations_, strict=True)):
            logs[:, cluster] -= (((numbers - means) / deviations) ** 2).sum(axis=1) / 2
        return softmax(logs, axis=1)

    def _predict_proba(self, table: Table) -> np.ndarray:
        probabilities = np.zeros((len(table), len(self.classes_)))
        for rows, inputs in self.inputs_.blocks(table, len(self.means_)):
            hidden = self.hidden_(as_table(self._memberships(inputs)))
            probabilities[rows, self.present_] = class_probabilities(hidden, self.coefficients_)
        return probabilities

    def _model_text(self) -> str:
        return f"Radial basis function network. Clusters: {len(self.means_)}."


def _clusters(rows: np.ndarray, most: int, generator: np.random.Generator) -> list[np.ndarray]:
    """Return the rows of each cluster that k-means finds, starting from distinct random rows."""
    starts: dict[bytes, int] = {}
    for row in generator.permutation(len(rows)):
        starts.setdefault(rows[row].tobytes(), row)
        if len(starts) == most:
            break
    if len(starts) == 1:
        return [rows]
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # An empty cluster is simply left out.
        _, nearest = kmeans2(rows, rows[list(starts.values())], _KMEANS_ROUNDS, minit="matrix", check_finite=False)
    return [rows[nearest == each] for each in np.unique(nearest)]
