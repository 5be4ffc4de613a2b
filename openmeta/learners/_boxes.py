"""Axis-parallel boxes, with an interval per numeric attribute and a bit set of labels per nominal one."""

from typing import NamedTuple

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._kernel import kernel

TILE = 64


class Points(NamedTuple):
    """Rows as boxes read them. Each nominal attribute has one label more, for a missing value."""

    numbers: np.ndarray  # halved, so that no difference overflows
    labels: np.ndarray  # as positions among a box's bits
    first_word: np.ndarray  # of each nominal attribute's bits, and then the number of words

    @classmethod
    def of(cls, table: Table) -> "Points":
        nominal = table.cardinalities > 0
        sizes = table.cardinalities[nominal]
        first_word = np.cumsum([0, *(sizes // 64 + 1)], dtype=np.int64)
        labels = np.fmin(table.values[:, nominal], sizes).astype(np.int64) + 64 * first_word[:-1]
        return cls(np.ascontiguousarray(table.values[:, ~nominal] / 2), np.ascontiguousarray(labels), first_word)


class Boxes(NamedTuple):
    """Arrays `[tile, attribute or word, box in the tile]`, so that one instruction serves several boxes."""

    low: np.ndarray
    high: np.ndarray
    bits: np.ndarray

    @classmethod
    def zeros(cls, points: Points, tiles: int, width: int) -> "Boxes":
        shape = tiles, points.numbers.shape[1], width
        return cls(np.zeros(shape), np.zeros(shape), np.zeros((tiles, points.first_word[-1], width), dtype=np.int64))


@kernel
def copy_box(source: Boxes, origin: int, target: Boxes, place: int) -> None:
    from_tile, from_lane = divmod(origin, source.low.shape[2])
    tile, lane = divmod(place, target.low.shape[2])
    for attribute in range(source.low.shape[1]):
        target.low[tile, attribute, lane] = source.low[from_tile, attribute, from_lane]
        target.high[tile, attribute, lane] = source.high[from_tile, attribute, from_lane]
    for word in range(source.bits.shape[1]):
        target.bits[tile, word, lane] = source.bits[from_tile, word, from_lane]


@kernel
def clear(drafts: Boxes, draft: int) -> None:
    """Empty a box. Here and below, `drafts` have one box per tile."""
    for attribute in range(drafts.low.shape[1]):
        drafts.low[draft, attribute, 0], drafts.high[draft, attribute, 0] = np.inf, -np.inf
    for word in range(drafts.bits.shape[1]):
        drafts.bits[draft, word, 0] = 0


@kernel
def extend(drafts: Boxes, draft: int, points: Points, row: int) -> None:
    for attribute in range(drafts.low.shape[1]):
        value = points.numbers[row, attribute]
        drafts.low[draft, attribute, 0] = min(drafts.low[draft, attribute, 0], value)
        drafts.high[draft, attribute, 0] = max(drafts.high[draft, attribute, 0], value)
    for attribute in range(points.labels.shape[1]):
        label = points.labels[row, attribute]
        drafts.bits[draft, label >> 6, 0] |= 1 << (label & 63)


@kernel
def holds(drafts: Boxes, draft: int, points: Points, row: int) -> bool:
    inside = True
    for attribute in range(drafts.low.shape[1]):
        inside &= drafts.low[draft, attribute, 0] <= points.numbers[row, attribute] <= drafts.high[draft, attribute, 0]
    for attribute in range(points.labels.shape[1]):
        label = points.labels[row, attribute]
        inside &= drafts.bits[draft, label >> 6, 0] & (1 << (label & 63)) != 0
    return inside


@kernel
def meets_another(
    drafts: Boxes, draft: int, boxes: Boxes, count: int, own: int, first_word: np.ndarray, scratch: np.ndarray
) -> bool:
    """Whether a draft overlaps any of the first `count` boxes but `own`. `scratch` is int64 `[2, TILE]`."""
    low, high, bits = boxes
    width = low.shape[2]
    meeting, shared = scratch[0], scratch[1]
    for tile in range((count + TILE - 1) // TILE):
        for lane in range(width):
            meeting[lane] = (tile * TILE + lane < count) & (tile * TILE + lane != own)
        left = 1
        for attribute in range(low.shape[1]):
            least, most = drafts.low[draft, attribute, 0], drafts.high[draft, attribute, 0]
            left = 0
            for lane in range(width):
                meeting[lane] &= (low[tile, attribute, lane] <= most) & (least <= high[tile, attribute, lane])
                left |= meeting[lane]
            if not left:
                break
        for attribute in range(len(first_word) - 1):
            if not left:
                break
            last = first_word[attribute + 1] - 1
            for word in range(first_word[attribute], last):
                labels = drafts.bits[draft, word, 0]
                for lane in range(width):
                    shared[lane] |= bits[tile, np.uintp(word), lane] & labels
            labels, left = drafts.bits[draft, last, 0], 0
            for lane in range(width):
                meeting[lane] &= (shared[lane] | (bits[tile, np.uintp(last), lane] & labels)) != 0
                shared[lane] = 0
                left |= meeting[lane]
        if left:
            return True
    return False


@kernel
def measure(boxes: Boxes, count: int, points: Points, row: int, scales: np.ndarray, distances: np.ndarray) -> None:
    """Squared distances from a row to whole tiles of boxes, leaving out NaN and negative labels."""
    low, high, bits = boxes
    numeric, width = low.shape[1], low.shape[2]
    for tile in range((count + TILE - 1) // TILE):
        sums = distances[tile * TILE :]
        for lane in range(width):
            sums[lane] = 0.0
        for attribute in range(numeric):
            value, scale = points.numbers[row, attribute], scales[attribute]
            if np.isnan(value) or scale == 0:
                continue
            for lane in range(width):
                gap = max(low[tile, attribute, lane] - value, value - high[tile, attribute, lane], 0.0) * scale
                sums[lane] += gap * gap
        for attribute in range(points.labels.shape[1]):
            label, scale = points.labels[row, attribute], scales[numeric + attribute]
            if label < 0:
                continue
            word, bit = np.uintp(label >> 6), 1 << (label & 63)
            for lane in range(width):
                sums[lane] += 0.0 if bits[tile, word, lane] & bit else scale * scale
