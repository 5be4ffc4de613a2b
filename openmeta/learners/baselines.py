"""Today's baselines from scikit-learn, as learners that take nominal attributes and missing values."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.covariance import empirical_covariance
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)

from openmeta.data.encoding import as_table
from openmeta.data.kinds import TASK_KINDS
from openmeta.data.table import Table
from openmeta.learners._base import Learner, Properties, UnweightedLearner
from openmeta.learners._numeric_inputs import NumericInputs
from openmeta.learners._options import SEED, Integer, Number, Option, geometric, whole
from openmeta.learners.prepared import Prepared

_LARGEST = 1e30  # Trees work in float32, and add values up.


class _Baseline(Learner):
    """Fits `_estimator` on the `_view` of a table, or predicts as ZeroR where that has no column."""

    library = "scikit-learn"

    def _estimator(self) -> Any:
        raise NotImplementedError

    def _view(self, table: Table) -> Table:
        raise NotImplementedError

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        view = self._view(table)
        constant = DummyRegressor() if self.regresses_ else DummyClassifier()
        self.model_ = Prepared(self._estimator() if view.attributes else constant)
        self.model_.fit(Table(view.values, view.attributes, table.target, rule=table.rule), y, weights)

    def _predict_output(self, table: Table) -> np.ndarray:
        return self.model_.predict_output(self._view(table))


class _Trees(_Baseline):
    @property
    def kinds(self) -> tuple[str, ...]:
        return TASK_KINDS

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        self.known_ = np.flatnonzero(~np.isnan(table.values).all(axis=0)).tolist()
        super()._fit(table, y, weights)

    def _view(self, table: Table) -> Table:
        known = table.select(self.known_)
        return Table(np.clip(known.values, -_LARGEST, _LARGEST), known.attributes)


class HistGradientBoosting(_Trees):
    """scikit-learn's `HistGradientBoostingClassifier` or regressor: boosted trees on binned values (Friedman 2001).

    It splits on labels and missing values directly; if an attribute has over 255 labels, all labels become
    indicators. It always runs every round, since holding rows out to stop early fails on a class of one row.

    Parameters
    ----------
    rounds : the number of boosting rounds.
    learning_rate : the factor on each tree.
    max_leaves : the most leaves in a tree.
    min_leaf : the fewest rows in a leaf.
    l2 : the penalty on the squared values of leaves.
    random_state : the seed for the sample from which a large table's bins are found.
    """

    short_name = "hist_gradient_boosting"
    properties = Properties("ensemble", randomised=True)
    options: ClassVar[dict[str, Option]] = {
        "rounds": Integer(1, sweep=whole(1, 500)),
        "learning_rate": Number(0, 1, above=True, sweep=geometric(0.005, 1)),
        "max_leaves": Integer(2, sweep=whole(2, 256)),
        "min_leaf": Integer(1, sweep=whole(1, 128)),
        "l2": Number(0, sweep=geometric(0.001, 100)),
        "random_state": SEED,
    }

    def __init__(
        self,
        *,
        rounds: int = 100,
        learning_rate: float = 0.1,
        max_leaves: int = 31,
        min_leaf: int = 20,
        l2: float = 0.0,
        random_state: int | None = 1,
    ) -> None:
        self.rounds = rounds
        self.learning_rate = learning_rate
        self.max_leaves = max_leaves
        self.min_leaf = min_leaf
        self.l2 = l2
        self.random_state = random_state

    def _estimator(self) -> Any:
        return (HistGradientBoostingRegressor if self.regresses_ else HistGradientBoostingClassifier)(
            max_iter=self.rounds,
            learning_rate=self.learning_rate,
            max_leaf_nodes=self.max_leaves,
            min_samples_leaf=self.min_leaf,
            l2_regularization=self.l2,
            early_stopping=False,
            random_state=self.random_state,
        )


class ExtraTrees(_Trees):
    """scikit-learn's `ExtraTreesClassifier` or regressor: a forest with random thresholds (Geurts et al. 2006).

    Labels become indicators, and a missing number goes down a random side of each split.

    Parameters
    ----------
    trees : the number of trees.
    features : the inputs tried per split; None for the root of their number, or for regression all of them.
    min_leaf : the fewest rows in a leaf.
    random_state : the seed for the splits.
    """

    short_name = "extra_trees"
    properties = Properties("ensemble", randomised=True)
    options: ClassVar[dict[str, Option]] = {
        "trees": Integer(1, sweep=whole(1, 256)),
        "features": Integer(1, also=(None,), sweep=whole(1, 32)),
        "min_leaf": Integer(1, sweep=whole(1, 64)),
        "random_state": SEED,
    }

    def __init__(
        self, *, trees: int = 100, features: int | None = None, min_leaf: int = 1, random_state: int | None = 1
    ) -> None:
        self.trees = trees
        self.features = features
        self.min_leaf = min_leaf
        self.random_state = random_state

    def _estimator(self) -> Any:
        return (ExtraTreesRegressor if self.regresses_ else ExtraTreesClassifier)(
            self.trees,
            max_features=self.features or (1.0 if self.regresses_ else "sqrt"),
            min_samples_leaf=self.min_leaf,
            random_state=self.random_state,
        )


class RegressionForest(_Trees):
    """What `RandomForest` fits to a numeric target."""

    def __init__(self, *, trees: int, features: int | None, max_depth: int | None, random_state: int | None) -> None:
        self.trees = trees
        self.features = features
        self.max_depth = max_depth
        self.random_state = random_state

    def _estimator(self) -> Any:
        return RandomForestRegressor(
            self.trees, max_features=self.features or 1 / 3, max_depth=self.max_depth, random_state=self.random_state
        )


class _Shrunk(BaseEstimator):
    """A covariance estimate pulled towards the identity, and so invertible also where every row is the same."""

    def __init__(self, shrinkage: float) -> None:
        self.shrinkage = shrinkage

    def fit(self, X: np.ndarray) -> "_Shrunk":
        spread = empirical_covariance(X)
        # LAPACK can fail on hundreds of equal eigenvalues, which unused labels would give.
        ridge = self.shrinkage * np.linspace(1, 1 + 1e-9, X.shape[1])
        self.covariance_ = (1 - self.shrinkage) * spread + np.diag(ridge)
        return self


class _Discriminant(UnweightedLearner, _Baseline):
    properties = Properties("function")
    options: ClassVar[dict[str, Option]] = {"shrinkage": Number(1e-8, 1, sweep=geometric(1e-6, 1))}

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        self.inputs_ = NumericInputs(table, weights, "standardise")
        # scikit-learn refuses a class of one row. Taking every row twice changes no mean, covariance or prior.
        rows = np.tile(np.arange(len(y)), 2 if 1 in np.bincount(y) else 1)
        super()._fit(table.take(rows), y[rows], weights[rows])

    def _view(self, table: Table) -> Table:
        return as_table(self.inputs_(table))


class LDA(_Discriminant):
    """scikit-learn's `LinearDiscriminantAnalysis`: a normal distribution per class, all of one shape (Fisher 1936).

    A missing value takes the training mean or the commonest label, labels become indicators, and every input is
    standardised.

    Parameters
    ----------
    shrinkage : how far the covariance is pulled towards the identity, which keeps it invertible.
    """

    short_name = "lda"

    def __init__(self, *, shrinkage: float = 1e-4) -> None:
        self.shrinkage = shrinkage

    def _estimator(self) -> Any:
        return LinearDiscriminantAnalysis(solver="lsqr", covariance_estimator=_Shrunk(self.shrinkage))


class QDA(_Discriminant):
    """scikit-learn's `QuadraticDiscriminantAnalysis`: a normal distribution per class, each of its own shape.

    A missing value takes the training mean or the commonest label, labels become indicators, and every input is
    standardised.

    Parameters
    ----------
    shrinkage : how far each covariance is pulled towards the identity, so that a class may have fewer rows than
        there are inputs.
    """

    short_name = "qda"

    def __init__(self, *, shrinkage: float = 0.01) -> None:
        self.shrinkage = shrinkage

    def _estimator(self) -> Any:
        return QuadraticDiscriminantAnalysis(solver="eigen", covariance_estimator=_Shrunk(self.shrinkage), tol=0)
