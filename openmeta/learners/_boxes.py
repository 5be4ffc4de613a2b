"""Axis-parallel boxes, with an interval per numeric attribute and a bit set of labels per nominal one."""

from typing import Any, NamedTuple

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._kernel import kernel
from openmeta.learners._strips import WIDTH, any_of, filled, has_any, load, where

TILE = 4 * WIDTH
_LANES = np.arange(float(WIDTH))
_CHECK_EVERY = 4


class Points(NamedTuple):
    """Rows as boxes read them. Each nominal attribute has one label more, for a missing value."""

    numbers: np.ndarray  # halved, so that no difference overflows
    labels: np.ndarray  # as positions among a box's bits
    first_word: np.ndarray  # of each nominal attribute's bits, and then the number of words

    @classmethod
    def of(cls, table: Table) -> "Points":
        numeric, nominal = (table.cardinalities == 0).nonzero()[0], table.cardinalities.nonzero()[0]
        sizes, first_word = table.cardinalities[nominal], np.zeros(len(nominal) + 1, np.int64)
        first_word[1:] = (sizes // 64 + 1).cumsum()
        labels = np.fmin(table.values.take(nominal, axis=1), sizes).astype(np.int64) + 64 * first_word[:-1]
        return cls(table.values.take(numeric, axis=1) / 2, labels, first_word)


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
def meets_another(drafts: Boxes, draft: int, boxes: Boxes, count: int, own: int, first_word: np.ndarray) -> bool:
    """Whether a draft overlaps any of the first `count` boxes but `own`."""
    low, high, bits = boxes
    lanes = load(_LANES, (0,))
    for first in range(0, count, WIDTH):
        tile, lane = divmod(first, TILE)
        meeting = (lanes < count - first) & (lanes != own - first)
        for attribute in range(low.shape[1]):
            least, most = drafts.low[draft, attribute, 0], drafts.high[draft, attribute, 0]
            place = tile, attribute, lane
            meeting = meeting & (load(low, place) <= most) & (least <= load(high, place))
            if not any_of(meeting):
                break
        for attribute in range(len(first_word) - 1):
            if not any_of(meeting):
                break
            start = first_word[attribute]
            sharing = has_any(bits, (tile, start, lane), drafts.bits[draft, start, 0])
            for word in range(start + 1, first_word[attribute + 1]):
                sharing = sharing | has_any(bits, (tile, word, lane), drafts.bits[draft, word, 0])
            meeting = meeting & sharing
        if any_of(meeting):
            return True
    return False


@kernel
def measure(boxes: Boxes, first: int, points: Points, row: int, scales: np.ndarray, limits: Any) -> Any:
    """Squared distances from a row to the strip of boxes from `first` on, leaving out NaN and negative labels.

    Once all of them are past their `limits`, it returns the sums so far.
    """
    low, high, bits = boxes
    tile, lane = divmod(first, TILE)
    numeric, sums = low.shape[1], filled(0.0)
    for attribute in range(len(scales)):
        scale = scales[attribute]
        if attribute >= numeric:
            label = points.labels[row, np.uintp(attribute - numeric)]
            if label >= 0:
                sums = sums + where(has_any(bits, (tile, label >> 6, lane), 1 << (label & 63)), 0.0, scale * scale)
        elif scale != 0 and not np.isnan(points.numbers[row, attribute]):
            value, place = points.numbers[row, attribute], (tile, attribute, lane)
            nearest = where(value < load(low, place), load(low, place), value)
            gaps = (where(load(high, place) < nearest, load(high, place), nearest) - value) * scale
            sums = sums + gaps * gaps
        if (attribute + 1) % _CHECK_EVERY == 0 and not any_of(sums <= limits):
            break
    return sums
