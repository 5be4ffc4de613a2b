"""Nearest neighbours and the minimum spanning tree under Gower's distance, with no matrix of distances.

`columns[attribute, row]` holds numbers scaled to [0, 1] and the codes of labels, so that a gap capped at one is
either's distance; two rows' is the sum of these. A missing value is a gap of one. Gower would skip it, but then a row
with few values would be everybody's nearest.
"""

from typing import NamedTuple

import numpy as np

from openmeta.learners._kernel import allocating_kernel, kernel


class Neighbourhood(NamedTuple):
    """An entry per row, in no stated order."""

    friend: np.ndarray  # the distance to the nearest other row of its class; infinite if there is none
    enemy: np.ndarray  # the same for the other classes
    borders: np.ndarray  # whether the spanning tree joins it to another class


def neighbourhood(columns: np.ndarray, y: np.ndarray) -> Neighbourhood:
    found = Neighbourhood(np.full(len(y), np.inf), np.full(len(y), np.inf), np.zeros(len(y), dtype=bool))
    _span(columns.copy(), y.astype(np.int32), *found)
    return found


def nearest_rows(columns: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """The first of the nearest rows to each line of `queries`."""
    nearest = np.empty(len(queries), dtype=np.intp)
    _find_nearest(columns, np.ascontiguousarray(queries), nearest)
    return nearest


@kernel
def _measure(columns: np.ndarray, point: np.ndarray, rows: int, distances: np.ndarray) -> None:
    """The distances from `point` to the first `rows` rows."""
    for row in range(rows):
        distances[row] = 0.0
    for attribute in range(len(columns)):
        column, value = columns[attribute], point[attribute]
        for row in range(rows):
            gap = abs(column[row] - value)
            distances[row] += gap if gap < 1.0 else 1.0  # NaN is not below one.


@allocating_kernel
def _span(columns: np.ndarray, y: np.ndarray, friend: np.ndarray, enemy: np.ndarray, borders: np.ndarray) -> None:
    """Prim's algorithm, which meets each pair of rows once. Rows outside the tree are kept at the front."""
    distances, point = np.empty(len(y)), np.empty(len(columns))
    reach, parent = np.full(len(y), np.inf), np.zeros(len(y), np.intp)
    joining = 0
    for outside in range(len(y) - 1, -1, -1):
        for attribute in range(len(columns)):
            point[attribute] = columns[attribute, joining]
            columns[attribute, joining] = columns[attribute, outside]
        label, own_friend, own_enemy = y[joining], friend[joining], enemy[joining]
        if reach[joining] < np.inf and y[parent[joining]] != label:
            borders[outside] = borders[parent[joining]] = True
        y[joining], friend[joining], enemy[joining] = y[outside], friend[outside], enemy[outside]
        reach[joining], parent[joining] = reach[outside], parent[outside]

        _measure(columns, point, outside, distances)
        least = np.inf
        for row in range(outside):
            distance = distances[row]
            to_friend, to_enemy = (distance, np.inf) if y[row] == label else (np.inf, distance)
            friend[row], own_friend = min(friend[row], to_friend), min(own_friend, to_friend)
            enemy[row], own_enemy = min(enemy[row], to_enemy), min(own_enemy, to_enemy)
            if distance < reach[row]:
                reach[row], parent[row] = distance, outside
            if reach[row] < least:
                least, joining = reach[row], row
        y[outside], friend[outside], enemy[outside] = label, own_friend, own_enemy


@allocating_kernel
def _find_nearest(columns: np.ndarray, queries: np.ndarray, nearest: np.ndarray) -> None:
    rows = columns.shape[1]
    distances = np.empty(rows)
    for query in range(len(queries)):
        _measure(columns, queries[query], rows, distances)
        least = np.inf
        for row in range(rows):
            if distances[row] < least:
                least, nearest[query] = distances[row], row
