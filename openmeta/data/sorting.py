"""Sorting the rows by each of many columns."""

import numpy as np

_CELLS_AT_ONCE = 2**14  # Temporary arrays of this size stay in the processor's cache.
_GREATEST = np.finfo(np.float64).max


def sorted_rows(columns: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Return int32 `[column, place]`: the rows by rising value, NaN last, or in turn if the column is not `chosen`."""
    order = np.empty(columns.shape, np.int32)
    order[:] = rows = np.arange(columns.shape[1])
    step = _CELLS_AT_ONCE // max(len(rows), 1) + 1
    for start in range(0, len(chosen), step):
        order[chosen[start : start + step]] = _order(columns.take(chosen[start : start + step], axis=0), rows)
    return order


def _order(columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """NumPy sorts values several times as fast as their positions, so each value carries its row in its last bits."""
    mask = (1 << len(rows).bit_length()) - 1
    keys = np.fmin(columns, _GREATEST)
    np.maximum(keys, -_GREATEST, out=keys)
    order = keys.view(np.int64)
    order &= ~mask
    order |= rows
    keys.sort(axis=1)
    order &= mask
    # Values that differed in those bits alone may have changed places.
    values = columns.take(order + len(rows) * np.arange(len(columns))[:, None])
    is_wrong = ~(values[:, :-1] <= values[:, 1:]) & (values[:, 1:] == values[:, 1:])
    for column in is_wrong.any(axis=1).nonzero()[0]:
        order[column] = columns[column].argsort()
    return order
