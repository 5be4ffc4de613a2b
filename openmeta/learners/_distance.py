"""The distance between rows that the lazy learners share, in blocks of bounded size."""

from collections.abc import Iterator

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._kernel import allocating_kernel, kernel, writable

_TILE_ROWS = 128  # One tile of every attribute stays in the processor's cache while a block of queries passes.
_BLOCK_DISTANCES = 2**17
_LEAST_BLOCK_ROWS = 8
_FARTHEST = 1e100


class Distances:
    """Squared Euclidean distances to the rows of a table, to which each attribute adds between 0 and 1.

    Numbers are scaled by the range of the table's values, widened to take in the query's own value. Labels
    differ by 1 or 0. A missing value is as far away as it could be: 1, or for a number the way from the known
    value to the farther end of the range.
    """

    def __init__(self, table: Table) -> None:
        self.rows = len(table)
        self.nominal = table.cardinalities > 0
        self.low, self.width = np.empty((2, len(self.nominal)))
        self.tiles = np.zeros((-(-self.rows // _TILE_ROWS), len(self.nominal), _TILE_ROWS))
        _find_ranges(table.values, self.low, self.width)
        _fill_tiles(self._scale(table), self.tiles)

    def blocks(self, queries: Table) -> Iterator[tuple[slice, np.ndarray]]:
        """Consecutive rows of `queries`, and their squared distances: C-contiguous float64 `[query, row]`.

        The caller may write to a block, but not keep it: the next one takes its place.
        """
        scaled = self._scale(queries)
        step = max(_BLOCK_DISTANCES // self.rows, _LEAST_BLOCK_ROWS)
        buffer = np.empty((min(step, len(scaled)), self.rows))
        tiles = writable(self.tiles)
        for start in range(0, len(scaled), step):
            rows = slice(start, min(start + step, len(scaled)))
            block = buffer[: rows.stop - start]
            _measure(scaled[rows], tiles, self.nominal.copy(), block)
            yield rows, block

    def _scale(self, table: Table) -> np.ndarray:
        scaled = np.empty(table.shape)
        _scale(table.values, self.nominal.copy(), writable(self.low), writable(self.width), scaled)
        return scaled


def smallest(block: np.ndarray, k: int) -> np.ndarray:
    """The `k` smallest distances in each line of a block, in rising order; infinity where a line is shorter."""
    heaps = np.full((len(block), k), np.inf)
    _keep_smallest(block, heaps)
    heaps.sort(axis=1)
    return heaps


@kernel
def _find_ranges(values: np.ndarray, low: np.ndarray, width: np.ndarray) -> None:
    """Of each column's halves, so that no difference overflows. A column with no value gets 0 and 0."""
    for attribute in range(len(low)):
        low[attribute], width[attribute] = np.inf, -np.inf
    for row in range(len(values)):
        for attribute in range(len(low)):
            half = values[row, attribute] / 2
            low[attribute] = half if half < low[attribute] else low[attribute]
            width[attribute] = half if half > width[attribute] else width[attribute]
    for attribute in range(len(low)):
        is_known = low[attribute] <= width[attribute]
        low[attribute], width[attribute] = (
            (low[attribute], width[attribute] - low[attribute]) if is_known else (0.0, 0.0)
        )


@kernel
def _scale(values: np.ndarray, nominal: np.ndarray, low: np.ndarray, width: np.ndarray, scaled: np.ndarray) -> None:
    for row in range(len(values)):
        for attribute in range(len(low)):
            value = values[row, attribute]
            shifted = value / 2 - low[attribute]
            number = shifted / width[attribute] if width[attribute] > 0 else 1.0 * (shifted != 0)
            number = _FARTHEST if number > _FARTHEST else -_FARTHEST if number < -_FARTHEST else number
            scaled[row, attribute] = value if nominal[attribute] | np.isnan(value) else number


@kernel
def _fill_tiles(scaled: np.ndarray, tiles: np.ndarray) -> None:
    for tile in range(len(tiles)):
        part = scaled[tile * _TILE_ROWS : (tile + 1) * _TILE_ROWS]
        for attribute in range(scaled.shape[1]):
            for row in range(len(part)):
                tiles[tile, attribute, row] = part[row, attribute]


@allocating_kernel
def _measure(queries: np.ndarray, tiles: np.ndarray, nominal: np.ndarray, block: np.ndarray) -> None:
    sums = np.empty(_TILE_ROWS)
    for tile in range(len(tiles)):
        first = tile * _TILE_ROWS
        for query in range(len(queries)):
            for row in range(len(sums)):
                sums[row] = 0.0
            for attribute in range(len(nominal)):
                value = queries[query, attribute]
                if nominal[attribute]:
                    for row in range(tiles.shape[2]):
                        sums[row] += 0.0 if tiles[tile, attribute, row] == value else 1.0
                elif np.isnan(value):
                    for row in range(tiles.shape[2]):
                        other = tiles[tile, attribute, row]
                        gap = other if other > 0.5 else 1.0 - other
                        sums[row] += 1.0 if np.isnan(other) else gap * gap
                else:
                    shrink = 1.0 / (max(value, 1.0) - min(value, 0.0))
                    farthest = min(max(value, 1.0 - value), 1.0)
                    for row in range(tiles.shape[2]):
                        gap = (tiles[tile, attribute, row] - value) * shrink
                        sums[row] += farthest * farthest if np.isnan(gap) else gap * gap
            for row in range(min(_TILE_ROWS, block.shape[1] - first)):
                block[query, np.uintp(first + row)] = sums[row]


@kernel
def _keep_smallest(block: np.ndarray, heaps: np.ndarray) -> None:
    size = heaps.shape[1]
    for query in range(len(block)):
        largest = np.inf
        for row in range(block.shape[1]):
            distance = block[query, row]
            if distance >= largest:
                continue
            hole = 0
            while 2 * hole + 1 < size:
                child = 2 * hole + 1
                if child + 1 < size and heaps[query, child + 1] > heaps[query, child]:
                    child += 1
                if heaps[query, child] <= distance:
                    break
                heaps[query, hole] = heaps[query, child]
                hole = child
            heaps[query, hole] = distance
            largest = heaps[query, 0]
