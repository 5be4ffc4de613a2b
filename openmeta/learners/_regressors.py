"""The weighted least-squares fits that LogitBoost needs, from whatever base it is given."""

from typing import Any, Protocol

import numpy as np
from sklearn.base import is_regressor
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.validation import has_fit_parameter

from openmeta.data.table import Attribute, Table
from openmeta.learners._ensemble import Members, draw_rows
from openmeta.learners._gain_grow import Entries
from openmeta.learners._kernel import kernel
from openmeta.learners._tree import condition_text
from openmeta.learners.reptree import REPTree, pruned_tree
from openmeta.learners.stump import TIE, Stump, StumpTest, midpoint


class Regressor(Protocol):
    def predict(self, table: Table) -> np.ndarray: ...


class Regressors:
    """Fits the regression form of `estimator`."""

    def __init__(self, estimator: Any, generator: np.random.Generator) -> None:
        self._estimator, self._generator, self._members = estimator, generator, Members(estimator, generator)

    def fit(self, table: Table, response: np.ndarray, weights: np.ndarray) -> Regressor:
        """All `weights` are above zero."""
        if isinstance(self._estimator, Stump):
            return _RegressionStump(table, response, weights)
        if isinstance(self._estimator, REPTree):
            return _RegressionTree(self._members.fresh(), table, response, weights)
        if is_regressor(self._estimator):
            return _OutsideRegressor(self._members.fresh(), table, response, weights, self._generator)
        return _SignClassifier(self._members, table, response, weights)


class _RegressionStump:
    """The test that leaves the least squared error. A branch answers with its mean, or if empty with that of all."""

    def __init__(self, table: Table, response: np.ndarray, weights: np.ndarray) -> None:
        products = weights * response
        self._means = np.full(3, products.sum() / weights.sum())
        self._test = None
        if table.attributes:
            by_label, tie = np.empty((table.cardinalities.max(), 2)), TIE * (products @ response)
            self._test = StumpTest(
                *_find_least_squares_test(
                    table.columns, table.order, table.cardinalities, weights, products, tie, by_label
                )
            )
            self._attribute = table.attributes[self._test.attribute]
            branches = self._test.branches(table)
            totals = np.bincount(branches, weights, 3)
            np.divide(np.bincount(branches, products, 3), totals, out=self._means, where=totals > 0)

    def predict(self, table: Table) -> np.ndarray:
        return self._means[np.zeros(len(table), int) if self._test is None else self._test.branches(table)]

    def __str__(self) -> str:
        if self._test is None:
            return f"{self._means[0]:.4f}"
        conditions = (condition_text(self._attribute.labels, self._test.threshold, branch) for branch in range(3))
        lines = zip(conditions, self._means, strict=True)
        return "\n".join(f"{self._attribute.name} {condition}: {mean:z.4f}" for condition, mean in lines)


class _RegressionTree:
    """Each row's weight is shared between two classes, the lowest and the highest response, by how near it is to them.

    The squared error of the class probabilities is then that of the response, but for a factor and a constant.
    """

    def __init__(self, settings: REPTree, table: Table, response: np.ndarray, weights: np.ndarray) -> None:
        settings.check_options()
        self._ends = np.array([response.min(), response.max()])
        high = (response - self._ends[0]) / (np.ptp(self._ends) or 1)
        shared = np.stack([weights * (1 - high), weights * high], axis=1)
        rows, classes = shared.nonzero()
        entries = Entries.of(rows, classes, shared[rows, classes])
        self._tree = pruned_tree(settings, table, entries, 2, strata=response > 0, squared=True)

    def predict(self, table: Table) -> np.ndarray:
        return self._tree.probabilities(table) @ self._ends

    def __str__(self) -> str:
        return f"Regression tree. Leaves: {self._tree.leaves}."


class _OutsideRegressor:
    """A scikit-learn regressor, given a column of zeros and ones per label and the mean for a missing number."""

    def __init__(
        self, regressor: Any, table: Table, response: np.ndarray, weights: np.ndarray, generator: np.random.Generator
    ) -> None:
        self._encoder = make_column_transformer(
            (SimpleImputer(keep_empty_features=True), table.cardinalities == 0),
            (OneHotEncoder(handle_unknown="ignore", sparse_output=False), table.cardinalities > 0),
        )
        numbers = self._encoder.fit_transform(table.values)
        if has_fit_parameter(regressor, "sample_weight"):
            self._regressor = regressor.fit(numbers, response, sample_weight=weights)
        else:
            rows = draw_rows(generator, weights, len(weights))
            self._regressor = regressor.fit(numbers[rows], response[rows])

    def predict(self, table: Table) -> np.ndarray:
        return np.ravel(self._regressor.predict(self._encoder.transform(table.values)))

    def __str__(self) -> str:
        return str(self._regressor)


class _SignClassifier:
    """A classifier of the response's sign, with weights times the response's size, scaled by least squares."""

    def __init__(self, members: Members, table: Table, response: np.ndarray, weights: np.ndarray) -> None:
        importance = weights * np.abs(response)
        signs = Table(table.values, table.attributes, Attribute("response", ("negative", "positive")), rule=table.rule)
        self._classifier = members.fit(
            signs, (response > 0).astype(np.int32), importance * (weights.sum() / importance.sum())
        )
        self._scale = 1.0
        leaning = self.predict(table)
        self._scale = float((weights * leaning) @ response / (weights @ leaning**2 or 1))

    def predict(self, table: Table) -> np.ndarray:
        return self._scale * (2 * self._classifier.predict_proba(table)[:, 1] - 1)

    def __str__(self) -> str:
        return f"{self._scale:.4f} times the lead of 'positive' in\n{self._classifier}"


@kernel
def _explained(weight: float, product: float) -> float:
    """The squared error that a branch saves by answering with its mean instead of zero."""
    return product * product / weight if weight > 0 else 0.0


@kernel
def _find_least_squares_test(
    columns: np.ndarray,
    order: np.ndarray,
    cardinalities: np.ndarray,
    weights: np.ndarray,
    products: np.ndarray,
    tie: float,
    by_label: np.ndarray,
) -> tuple[int, float]:
    most, best_attribute, best_threshold = -np.inf, 0, 0.0
    for attribute in range(len(columns)):
        column, rows, labels = columns[attribute], order[attribute], cardinalities[attribute]
        for label in range(labels):
            by_label[label, 0] = by_label[label, 1] = 0.0
        known_rows = 0
        known_weight = known_product = missing_weight = missing_product = low_weight = low_product = 0.0
        for row in range(len(weights)):
            if np.isnan(column[row]):
                missing_weight += weights[row]
                missing_product += products[row]
                continue
            known_rows += 1
            known_weight += weights[row]
            known_product += products[row]
            if labels:
                by_label[int(column[row]), 0] += weights[row]
                by_label[int(column[row]), 1] += products[row]
        by_missing = _explained(missing_weight, missing_product)
        for candidate in range(labels if labels else max(known_rows, 1)):
            if labels:
                threshold, low_weight, low_product = float(candidate), by_label[candidate, 0], by_label[candidate, 1]
            elif candidate == 0:
                threshold = -np.inf
            else:
                below, above = rows[candidate - 1], rows[candidate]
                low_weight += weights[below]
                low_product += products[below]
                if column[below] == column[above]:
                    continue
                threshold = midpoint(column[below], column[above])
            high = _explained(known_weight - low_weight, known_product - low_product)
            explained = by_missing + _explained(low_weight, low_product) + high
            if explained > most + tie:
                most, best_attribute, best_threshold = explained, attribute, threshold
    return best_attribute, best_threshold
