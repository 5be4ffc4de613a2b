"""Which known datasets are like a new one, in the ways that matter to learners."""

from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.tree import ExtraTreeRegressor

_TREES = 200
_SHARE_OF_GROUPS = 0.7


class Similarity(BaseEstimator):
    """Extremely randomised trees that predict `targets` from qualities. Datasets are alike as they share leaves.

    Each tree is grown without some of the groups, so the trees that never saw a dataset or its variants can judge it.
    """

    def __init__(self, random_state: int = 1) -> None:
        self.random_state = random_state

    def fit(self, qualities: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> Self:
        self.sorted_ = [np.sort(column[np.isfinite(column)]) for column in qualities.T]
        self.groups_, names = pd.factorize(groups)
        random, places = np.random.RandomState(self.random_state), self._places(qualities)
        kept = max(round(_SHARE_OF_GROUPS * len(names)), 1)
        self.seen_ = np.array([random.permutation(len(names))[self.groups_] < kept for _ in range(_TREES)]).T
        self.trees_ = [
            ExtraTreeRegressor(min_samples_leaf=2, max_features=1 / 3, random_state=random) for _ in range(_TREES)
        ]
        with config_context(skip_parameter_validation=True):  # Checking takes longer than growing.
            for tree, seen in zip(self.trees_, self.seen_.T, strict=True):
                tree.fit(places[seen], targets[seen], check_input=False)
        self.leaves_ = self._leaves(places)
        return self

    def predict(self, qualities: np.ndarray) -> np.ndarray:
        """For each new dataset, a weight per known one. They sum to one."""
        leaves = self._leaves(self._places(qualities))
        return self._weights(leaves, np.ones(leaves.shape))

    def held_out(self, rows: np.ndarray) -> np.ndarray:
        """The same for known datasets, as if they and their variants were new. It needs two groups at least."""
        others = self.groups_[rows, None] != self.groups_
        weights = (self._weights(self.leaves_[rows], ~self.seen_[rows]) + 1e-12) * others
        return weights / weights.sum(axis=1, keepdims=True)

    def _places(self, qualities: np.ndarray) -> np.ndarray:
        """Each value's place among the known ones, so that random cuts suit any scale. A gap lies in the middle."""
        places = [
            (known.searchsorted(column, "left") + known.searchsorted(column, "right")) / max(2 * len(known), 1)
            for known, column in zip(self.sorted_, qualities.T, strict=True)
        ]
        return np.where(np.isnan(qualities), 0.5, np.transpose(places)).astype(np.float32)

    def _leaves(self, places: np.ndarray) -> np.ndarray:
        starts = np.cumsum([0, *(tree.tree_.node_count for tree in self.trees_[:-1])])
        return np.transpose([tree.tree_.apply(places) for tree in self.trees_]) + starts

    def _weights(self, leaves: np.ndarray, asked: np.ndarray) -> np.ndarray:
        sizes = np.bincount(self.leaves_.ravel())

        def membership(leaves: np.ndarray, values: np.ndarray) -> sparse.csr_array:
            rows = np.repeat(np.arange(len(leaves)), _TREES)
            return sparse.csr_array((values.ravel(), (rows, leaves.ravel())), shape=(len(leaves), len(sizes)))

        shares = asked / np.maximum(asked.sum(axis=1, keepdims=True), 1)
        return (membership(leaves, shares) @ membership(self.leaves_, 1 / sizes[self.leaves_]).T).toarray()
