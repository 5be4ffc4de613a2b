"""What fits with different settings to the same rows have in common. `openmeta.reuse` keeps it."""

from collections.abc import Hashable, Iterator
from typing import Any, TypeVar

import numpy as np

from openmeta.data.table import Table
from openmeta.learners.identity import fingerprint, is_estimator
from openmeta.memo import content_key
from openmeta.reuse import first

_Member = TypeVar("_Member")
_COPIES_WHILE_GROWING = 4  # of the table: its columns, their order or ranks, and room to work


def fit_key(learner: Any, table: Table, y: np.ndarray, weights: np.ndarray, *free: str) -> Hashable:
    """Return what identifies a fit but for the parameters `free`, or None if no other fit is likely to be the same."""
    # Weights come from boosting, which gives every member others.
    if table.key is None or getattr(learner, "random_state", 1) is None or (weights != 1).any():
        return None
    fixed = [getattr(learner, name) for name in learner.options if name not in free]
    settings = tuple(fingerprint(each) if is_estimator(each) else (type(each), each) for each in fixed)
    key: tuple[Any, ...] = table.key, content_key(y), type(learner), settings
    return key


def first_members(
    ensemble: Any, size: str, members: Iterator[_Member], table: Table, y: np.ndarray, weights: np.ndarray
) -> list[_Member]:
    """Return as many `members` as the parameter `size` says. A larger ensemble starts with those of a smaller."""
    key = fit_key(ensemble, table, y, weights, size)
    held_bytes = 8 * _COPIES_WHILE_GROWING * len(table) * (table.shape[1] + len(ensemble.classes_))
    return first(int(getattr(ensemble, size)), members, key, held_bytes)
