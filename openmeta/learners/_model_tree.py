"""M5' model trees: regression trees with a linear model in each leaf (Quinlan 1992; Wang and Witten 1997)."""

from typing import NamedTuple

import numpy as np
from sklearn.tree import DecisionTreeRegressor

_LEAST_ROWS_TO_SPLIT = 4  # Wang and Witten's, as is the next.
_SMOOTHING = 15
_RIDGE = 1e-8  # Per row. It keeps the equations solvable where inputs depend on each other.
_ROUNDING = 1e-6


class _Linear(NamedTuple):
    inputs: np.ndarray
    slopes: np.ndarray
    intercept: float
    squared_error: float


class ModelTree:
    """A tree grown by scikit-learn on squared error, then pruned and smoothed as M5' does.

    Every node gets a linear model of the inputs that are tested below it, less those whose removal lowers the
    estimated error. From the leaves up, a subtree gives way to that model unless its own estimate is lower.
    """

    def __init__(self, inputs: np.ndarray, response: np.ndarray) -> None:
        """`inputs` is `[row, input]`, with one input at least, all of about unit scale."""
        grower = DecisionTreeRegressor(min_samples_split=_LEAST_ROWS_TO_SPLIT, min_samples_leaf=2, random_state=0)
        narrow = inputs.astype(np.float32)
        self._tree = tree = grower.fit(narrow, response, check_input=False).tree_
        low, high, sizes = tree.children_left.tolist(), tree.children_right.tolist(), tree.n_node_samples.tolist()
        # Nodes are numbered depth first, so in the order of their leaves each node's rows are neighbours.
        leaves = tree.apply(narrow)
        order = np.argsort(leaves, kind="stable")
        starts = np.searchsorted(leaves[order], np.arange(len(low)))
        inputs, response = inputs[order], response[order]
        tested: dict[int, set[int]] = {}
        models, costs, kept = {}, {}, set()
        for node in reversed(range(len(low))):
            is_test, rows = low[node] >= 0, slice(starts[node], starts[node] + sizes[node])
            tested[node] = (
                {int(tree.feature[node])} | tested.pop(low[node]) | tested.pop(high[node]) if is_test else set()
            )
            model = models[node] = _fit_linear(inputs[rows], response[rows], np.array(sorted(tested[node]), np.intp))
            costs[node] = model.squared_error, len(model.inputs) + 1
            if is_test:
                (low_error, low_terms), (high_error, high_terms) = costs[low[node]], costs[high[node]]
                split = low_error + high_error, low_terms + high_terms + 1
                if _estimate(*split, sizes[node]) < _estimate(*costs[node], sizes[node]) - _ROUNDING:
                    costs[node] = split
                    kept.add(node)
        self._smooth(models, kept, inputs.shape[1])

    @property
    def leaves(self) -> int:
        return len(self._coefficients)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        coefficients = self._coefficients[self._model_of[self._tree.apply(inputs.astype(np.float32))]]
        return (inputs * coefficients[:, :-1]).sum(axis=1) + coefficients[:, -1]

    def _smooth(self, models: dict[int, _Linear], kept: set[int], width: int) -> None:
        """Fold into each leaf's model those above it: a value p from n rows goes up as (n p + k q) / (n + k)."""
        tree = self._tree
        smoothed: list[np.ndarray] = []
        self._model_of = np.zeros(tree.node_count, np.intp)
        pending = [(0, np.zeros(width + 1), 1.0)]  # a node, what its ancestors add, and the share that is left to it
        while pending:
            node, above, share = pending.pop()
            own = np.zeros(width + 1)
            own[models[node].inputs], own[-1] = models[node].slopes, models[node].intercept
            if node not in kept:
                self._model_of[node:] = len(smoothed)  # Up to the next leaf, which overwrites its own part.
                smoothed.append(above + share * own)
                continue
            for child in (tree.children_right[node], tree.children_left[node]):
                passed = tree.n_node_samples[child] / (tree.n_node_samples[child] + _SMOOTHING)
                pending.append((child, above + share * (1 - passed) * own, share * passed))
        self._coefficients = np.array(smoothed)


def _estimate(squared_error: float, terms: int, rows: int) -> float:
    """Return the error to expect on new rows: that in training times (n + v) / (n - v), for v parameters."""
    return (max(squared_error, 0) / rows) ** 0.5 * (rows + terms) / (rows - terms) if terms < rows else np.inf


def _fit_linear(inputs: np.ndarray, response: np.ndarray, allowed: np.ndarray) -> _Linear:
    """Return the least-squares fit, after dropping the least useful input for as long as the estimate allows."""
    mean, rows = float(response.mean()), len(response)
    response = response - mean
    if not len(allowed):
        return _Linear(allowed, np.empty(0), mean, float(response @ response))
    chosen = inputs[:, allowed]
    means = chosen.mean(axis=0)
    chosen -= means
    inverse = np.linalg.inv(chosen.T @ chosen + _RIDGE * rows * np.eye(len(allowed)))
    slopes = inverse @ (response @ chosen)
    error, kept = float(((response - chosen @ slopes) ** 2).sum()), np.ones(len(allowed), bool)
    for terms in range(len(allowed), 0, -1):
        rises = np.divide(slopes**2, np.abs(inverse.diagonal()), out=np.full(len(kept), np.inf), where=kept)
        weakest = rises.argmin()
        if _estimate(error + rises[weakest], terms, rows) > _estimate(error, terms + 1, rows) + _ROUNDING:
            break
        effect = inverse[weakest] / inverse[weakest, weakest]
        slopes -= effect * slopes[weakest]
        inverse -= effect[:, None] * inverse[weakest]
        error, kept[weakest] = error + rises[weakest], False
    return _Linear(allowed[kept], slopes[kept], mean - float(means[kept] @ slopes[kept]), error)
