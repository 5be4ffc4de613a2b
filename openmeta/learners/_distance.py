"""The distance between rows that the lazy learners share, in blocks of bounded size."""

from collections.abc import Iterator

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._kernel import kernel, writable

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
        # Halves, so that no difference overflows.
        self.low = np.fmin.reduce(table.values, axis=0) / 2
        self.width = np.fmax.reduce(table.values, axis=0) / 2 - self.low
        padded = np.zeros((-(-self.rows // _TILE_ROWS) * _TILE_ROWS, len(self.nominal)))
        padded[: self.rows] = self._scale(table)
        tiles = padded.reshape(len(padded) // _TILE_ROWS, _TILE_ROWS, len(self.nominal))
        self.tiles = np.ascontiguousarray(tiles.transpose(0, 2, 1))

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
        with np.errstate(all="ignore"):
            shifted = table.values / 2 - np.nan_to_num(self.low)
            scaled = np.where(self.width > 0, shifted / self.width, np.abs(np.sign(shifted)))
        return np.where(self.nominal, table.values, np.clip(scaled, -_FARTHEST, _FARTHEST))


def smallest(block: np.ndarray, k: int) -> np.ndarray:
    """The `k` smallest distances in each line of a block, in rising order; infinity where a line is shorter."""
    heaps = np.full((len(block), k), np.inf)
    _keep_smallest(block, heaps)
    heaps.sort(axis=1)
    return heaps


@kernel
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
