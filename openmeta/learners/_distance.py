"""The distance between rows that the lazy learners share, in blocks of bounded size."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._kernel import allocating_kernel, as_int64, kernel, writable
from openmeta.learners._strips import WIDTH, any_of, filled, first_of, load, store, where

_TILE_ROWS = 8 * WIDTH
_BLOCK_DISTANCES = 2**17
_FARTHEST = 1e100
_BYTE = 255
_QUERIES_WORTH_BYTES = 20  # For fewer, converting the rows costs more than it saves.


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

        All blocks but the last have a multiple of `WIDTH` queries. The caller may write to a block, but not keep it:
        the next one takes its place.
        """
        scaled = self._scale(queries)
        step = WIDTH * max(_BLOCK_DISTANCES // WIDTH // self.rows, 1)
        buffer = np.empty((min(step, len(scaled)), self.rows))
        tiles, labels = writable(self.tiles), np.empty((0, 0), np.uint8)
        fits_bytes = self.nominal.all() and max([len(self.nominal), *queries.cardinalities.tolist()]) < _BYTE
        if fits_bytes and len(queries) >= _QUERIES_WORTH_BYTES:
            labels = np.fmin(np.concatenate(tiles, axis=1), _BYTE).astype(np.uint8)
        for start in range(0, len(scaled), step):
            rows = slice(start, min(start + step, len(scaled)))
            block = buffer[: rows.stop - start]
            _measure(scaled[rows], tiles, labels, self.nominal.copy(), block)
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
def _measure(
    queries: np.ndarray, tiles: np.ndarray, labels: np.ndarray, nominal: np.ndarray, block: np.ndarray
) -> None:
    """`labels` is empty, or else all of `tiles` as bytes `[attribute, row]`."""
    if len(labels):
        _count_differences(queries, labels, np.empty(labels.shape[1], np.uint8), block)
        return
    strips, last = np.empty((len(nominal), WIDTH)), np.empty(WIDTH)
    is_plain = np.empty(len(queries), np.bool_)  # Numbers alone, and all within the range.
    for query in range(len(queries)):
        is_plain[query] = True
        for attribute in range(len(nominal)):
            is_plain[query] &= (not nominal[attribute]) & (0 <= queries[query, attribute] <= 1)
    for first in range(0, block.shape[1], WIDTH):
        tile, lane = divmod(first, _TILE_ROWS)
        total = filled(0.0)
        for attribute in range(len(nominal)):  # Side by side, they stay in the cache while the queries pass.
            store(strips, (attribute, 0), load(tiles, (tile, attribute, lane)))
            total = total + load(strips, (attribute, 0))
        has_gaps = any_of(total != total)
        for query in range(len(queries)):
            sums = filled(0.0)
            if is_plain[query] and not has_gaps:
                for attribute in range(len(nominal)):
                    gaps = queries[query, attribute] - load(strips, (attribute, 0))
                    sums = sums + gaps * gaps
            else:
                for attribute in range(len(nominal)):
                    sums = sums + _squares(queries[query, attribute], load(strips, (attribute, 0)), nominal[attribute])
            if first + WIDTH <= block.shape[1]:
                store(block, (query, first), sums)
                continue
            store(last, (0,), sums)
            for row in range(first, block.shape[1]):
                block[query, row] = last[row - first]


@kernel
def _squares(value: float, others: Any, is_nominal: bool) -> Any:
    """What one attribute adds to a query's squared distances from a strip of rows."""
    if is_nominal:
        return where(others == value, 0.0, 1.0)
    if 0 <= value <= 1:
        gaps, farthest = value - others, value if value > 0.5 else 1.0 - value
    elif np.isnan(value):
        gaps, farthest = where(others <= 0.5, 1.0 - others, others), 1.0
    else:
        gaps, farthest = (value - others) * (1.0 / (value if value > 1 else 1.0 - value)), 1.0
    return where(gaps * gaps < farthest * farthest, gaps * gaps, farthest * farthest)  # The latter for NaN.


@kernel
def _count_differences(queries: np.ndarray, labels: np.ndarray, counts: np.ndarray, block: np.ndarray) -> None:
    """With bytes, an instruction serves eight times as many rows."""
    for query in range(len(queries)):
        counts.fill(0)
        for attribute in range(len(labels)):
            # A missing label differs from a missing one too.
            label = np.uint8(_BYTE - 1 if np.isnan(queries[query, attribute]) else queries[query, attribute])
            for row in range(len(counts)):
                counts[row] += labels[attribute, row] != label
        for row in range(block.shape[1]):
            block[query, row] = counts[row]


@kernel
def next_within(block: np.ndarray, query: int, row: int, limit: float) -> int:
    """The first row from this one on that is no farther from the query than `limit`, or the number of rows."""
    while row + WIDTH <= block.shape[1]:
        lane = first_of(load(block, (query, row)) <= limit)
        if lane < WIDTH:
            return row + lane
        row += WIDTH
    while row < block.shape[1] and block[query, row] > limit:
        row += 1
    return row


@kernel
def _keep_smallest(block: np.ndarray, heaps: np.ndarray) -> None:
    size = heaps.shape[1]
    for query in range(len(block)):
        row = as_int64(0)
        while row < block.shape[1]:
            distance = block[query, row]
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
            row = next_within(block, query, row + 1, heaps[query, 0])
