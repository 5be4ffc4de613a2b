"""Minimal cost-complexity pruning (Breiman, Friedman, Olshen and Stone 1984, chapter 3).

A tree is each node's parent, which comes before it; the root's is -1. A node's errors are those it makes as a leaf.
"""

from typing import NamedTuple

import numpy as np

_ROUNDING = 1e-10


class Errors(NamedTuple):
    """A tree with each node's errors on the rows that grew it, as a share of their weight, and on held-out rows."""

    parents: np.ndarray
    training: np.ndarray
    held_out: np.ndarray


def pruned_tests(tree: Errors, folds: list[Errors], held_weight: float, one_standard_error: bool = False) -> np.ndarray:
    """Return the mask of nodes that keep their tests, at the price per leaf that does best in the folds."""
    prices = pruning_prices(tree.parents, tree.training)
    steps = np.unique(np.append(prices, 0.0))
    # Each subtree stands for the geometric middle of its range of prices. The smallest tree comes first.
    candidates = np.append(np.sqrt(steps[:-1] * steps[1:]), np.inf)[::-1]
    errors = np.zeros(len(candidates))
    for fold in folds:
        limits = pruning_prices(fold.parents, fold.training)
        order = np.argsort(-limits, kind="stable")
        errors += errors_while_growing(fold.parents, fold.held_out, order)[np.searchsorted(-limits[order], -candidates)]
    return np.asarray(prices > candidates[first_good_enough(errors, held_weight, one_standard_error)])


def pruning_prices(parents: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Return the price per leaf at which weakest-link pruning removes each node's test: 0 for a leaf."""
    savings = -error_changes(parents, errors)
    branches, above = np.bincount(parents[1:], minlength=len(parents)), parents.tolist()
    prices = [0.0] * len(parents)
    # By node, the parts of its subtree that are pruned in one step: their price, errors saved and leaves added.
    parts: dict[int, list[tuple[float, float, int]]] = {}
    tests = np.flatnonzero(branches).tolist()
    for node in reversed(tests):
        below, saved, leaves = sorted(parts.pop(node, [])), float(savings[node]), int(branches[node]) - 1
        while below and below[-1][0] * leaves >= saved:
            _, more_saved, more_leaves = below.pop()
            saved, leaves = saved + more_saved, leaves + more_leaves
        prices[node] = saved / leaves if saved > _ROUNDING else 0.0
        parts.setdefault(above[node], []).extend([*below, (prices[node], saved, leaves)])
    for node in tests[1:]:
        prices[node] = min(prices[node], prices[above[node]])
    return np.array(prices)


def error_changes(parents: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Return the errors of each node's children less its own."""
    return np.asarray(np.bincount(parents[1:], errors[1:], len(parents)) - errors)


def errors_while_growing(parents: np.ndarray, errors: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Return the errors of the root alone, and then after splitting each node of `order` in turn."""
    return np.cumsum(np.append(errors[0], error_changes(parents, errors)[order]))


def first_good_enough(errors: np.ndarray, weight: float, one_standard_error: bool) -> int:
    """Return the first position of the least errors among `weight` rows, or within one standard error of them."""
    least = max(errors.min(), 0.0)
    slack = np.sqrt(least * max(1 - least / weight, 0.0)) if one_standard_error and least else 0.0
    return int(np.argmax(errors <= least + slack + _ROUNDING * weight))
