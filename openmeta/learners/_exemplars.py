"""How NNge learns its exemplars, one row after another."""

from typing import NamedTuple, cast

import numpy as np

from openmeta.learners._boxes import TILE, Boxes, Points, clear, copy_box, extend, holds, measure, meets_another
from openmeta.learners._kernel import as_int64, kernel
from openmeta.learners._relevance import Relevance, observe
from openmeta.learners._strips import WIDTH, first_of, load, store, where

# The columns of an exemplar's record. Its rows form a chain from FIRST to LAST.
CLASS, LAST_USED, SIZE, FIRST, LAST = range(5)
_EXEMPLARS, _USES = range(2)  # The counters: the exemplars there are, and the uses made of them.
# The drafts. NumPy integers, since numba would compile a kernel anew for each plain constant.
_UPPER, _LOWER, _TRIAL = cast(list[int], np.arange(3, dtype=np.int64))


class _Model(NamedTuple):
    boxes: Boxes
    records: np.ndarray
    next_row: np.ndarray
    drafts: Boxes
    draft_records: np.ndarray
    counters: np.ndarray
    classes: np.ndarray  # as in the records, but in strips


def learn_exemplars(
    points: Points, y: np.ndarray, classes: int, attempts: int, bins: int
) -> tuple[Boxes, np.ndarray, np.ndarray]:
    """The boxes, their records and the attributes' scales. No number in `points` may be missing."""
    rows, tiles = len(y), len(y) // TILE + 1
    model = _Model(
        Boxes.zeros(points, tiles, TILE),
        np.empty((rows, 5), dtype=np.int64),
        np.empty(rows, dtype=np.int64),
        Boxes.zeros(points, 3, 1),
        np.empty((3, 5), dtype=np.int64),
        np.zeros(2, dtype=np.int64),
        np.zeros(tiles * TILE),
    )
    relevance = Relevance.empty(points, classes, bins)
    nearest = np.empty(min(attempts, rows) + 1, dtype=np.int64)
    _learn(points, y, model, relevance, nearest, np.empty(tiles * TILE))
    count = model.counters[_EXEMPLARS]
    boxes = Boxes(*(array[: count // TILE + 1].copy() for array in model.boxes))
    return boxes, model.records[:count].copy(), relevance.scales


@kernel
def is_nearer(one: int, other: int, distances: np.ndarray, records: np.ndarray) -> bool:
    if distances[one] != distances[other]:
        return distances[one] < distances[other]
    return records[one, LAST_USED] > records[other, LAST_USED]


@kernel
def _learn(
    points: Points,
    y: np.ndarray,
    model: _Model,
    relevance: Relevance,
    nearest: np.ndarray,
    distances: np.ndarray,
) -> None:
    boxes, records, next_row, drafts, draft_records, counters, classes = model
    attempts = len(nearest) - 1
    for row in range(len(y)):
        observe(relevance, points, y, row)
        found, touching, reach = 0, as_int64(-1), np.inf
        for first in range(0, counters[_EXEMPLARS], WIDTH):
            # An exemplar of another class matters only if it touches the row.
            limits = where(load(classes, (first,)) == y[row], reach, 0.0)
            strip = measure(boxes, first, points, row, relevance.scales, limits)
            store(distances, (first,), strip)
            for exemplar in range(first + first_of(strip <= limits), min(first + WIDTH, counters[_EXEMPLARS])):
                if distances[exemplar] > reach:
                    continue
                if distances[exemplar] == 0 and (touching < 0 or is_nearer(exemplar, touching, distances, records)):
                    touching = exemplar
                if records[exemplar, CLASS] == y[row]:
                    place = found
                    while place and is_nearer(exemplar, nearest[place - 1], distances, records):
                        nearest[place] = nearest[place - 1]
                        place -= 1
                    nearest[place] = exemplar
                    found = min(found + 1, attempts)
                    if found == attempts:
                        reach = distances[nearest[found - 1]]

        if touching >= 0 and records[touching, CLASS] != y[row]:
            copy_box(boxes, touching, drafts, _TRIAL)
            if holds(drafts, _TRIAL, points, row):
                # The split moves the last exemplar into the gap.
                for place in range(found):
                    if nearest[place] == counters[_EXEMPLARS] - 1:
                        nearest[place] = touching
                cut = _choose_cut(drafts, records[touching], next_row, points, row, relevance.least, relevance.most)
                _split(model, touching, cut, points, row)

        for exemplar in nearest[:found]:
            counters[_USES] += 1
            records[exemplar, LAST_USED] = counters[_USES]
            copy_box(boxes, exemplar, drafts, _TRIAL)
            extend(drafts, _TRIAL, points, row)
            if not meets_another(drafts, _TRIAL, boxes, counters[_EXEMPLARS], exemplar, points.first_word):
                copy_box(drafts, _TRIAL, boxes, exemplar)
                _enrol(records, exemplar, next_row, row)
                break
        else:
            clear(drafts, _TRIAL)
            extend(drafts, _TRIAL, points, row)
            draft_records[_TRIAL, SIZE] = 0
            _enrol(draft_records, _TRIAL, next_row, row)
            _add(model, _TRIAL, as_int64(y[row]))


@kernel
def _side(points: Points, attribute: int, member: int, row: int) -> int:
    """1 if a member lies above the row or has another label, -1 if it lies below, else 0."""
    numeric = points.numbers.shape[1]
    if attribute >= numeric:
        return int(points.labels[member, attribute - numeric] != points.labels[row, attribute - numeric])
    value, other = points.numbers[row, attribute], points.numbers[member, attribute]
    return int(other > value) - int(other < value)


@kernel
def _choose_cut(
    drafts: Boxes,
    record: np.ndarray,
    next_row: np.ndarray,
    points: Points,
    row: int,
    least: np.ndarray,
    most: np.ndarray,
) -> int:
    """The attribute along which to split an exemplar, whose box is in the trial draft."""
    numeric = points.numbers.shape[1]
    best, least_margin, largest = -1, np.inf, -1
    for attribute in range(numeric + points.labels.shape[1]):
        margin = least_margin
        if attribute < numeric:
            value = points.numbers[row, attribute]
            margin = min(value - drafts.low[_TRIAL, attribute, 0], drafts.high[_TRIAL, attribute, 0] - value)
            margin /= most[attribute] - least[attribute]
        if not margin <= least_margin:
            continue
        above = below = 0
        member = record[FIRST]
        for _ in range(record[SIZE]):
            side = _side(points, attribute, member, row)
            above += side > 0
            below += side < 0
            member = next_row[member]
        if margin < least_margin or max(above, below) > largest:
            best, least_margin, largest = attribute, margin, max(above, below)
    return best


@kernel
def _split(model: _Model, exemplar: int, attribute: int, points: Points, row: int) -> None:
    """Replace an exemplar by smaller ones that leave out a row of another class."""
    boxes, records, next_row, drafts, draft_records, counters, classes = model
    label, size, following = records[exemplar, CLASS], records[exemplar, SIZE], records[exemplar, FIRST]
    counters[_EXEMPLARS] -= 1
    copy_box(boxes, counters[_EXEMPLARS], boxes, exemplar)
    for field in range(5):
        records[exemplar, field] = records[counters[_EXEMPLARS], field]
    classes[exemplar] = records[exemplar, CLASS]
    if attribute < 0:  # Every row so far is the same.
        return
    for draft in range(3):
        clear(drafts, draft)
        draft_records[draft, SIZE] = 0
    for _ in range(size):
        member, following = following, next_row[following]
        side = _side(points, attribute, member, row)
        draft = _UPPER if side > 0 else _LOWER if side < 0 else _TRIAL
        extend(drafts, draft, points, member)
        _enrol(draft_records, draft, next_row, member)

    # Those on the cut join a half if that does not bring the row back in; copies of the row itself are forgotten.
    following = draft_records[_TRIAL, FIRST]
    for _ in range(draft_records[_TRIAL, SIZE]):
        member, following = following, next_row[following]
        for half in range(2):
            copy_box(drafts, half, drafts, _TRIAL)
            extend(drafts, _TRIAL, points, member)
            if not holds(drafts, _TRIAL, points, row):
                copy_box(drafts, _TRIAL, drafts, half)
                _enrol(draft_records, half, next_row, member)
                break
        else:
            clear(drafts, _TRIAL)
            extend(drafts, _TRIAL, points, member)
            if not holds(drafts, _TRIAL, points, row):
                draft_records[_TRIAL, SIZE] = 0
                _enrol(draft_records, _TRIAL, next_row, member)
                _add(model, _TRIAL, label)
    for half in range(2):
        if draft_records[half, SIZE]:
            _add(model, half, label)


@kernel
def _enrol(records: np.ndarray, exemplar: int, next_row: np.ndarray, row: int) -> None:
    if records[exemplar, SIZE]:
        next_row[records[exemplar, LAST]] = row
    else:
        records[exemplar, FIRST] = row
    records[exemplar, LAST] = row
    records[exemplar, SIZE] += 1


@kernel
def _add(model: _Model, draft: int, label: int) -> None:
    boxes, records, _, drafts, draft_records, counters, classes = model
    exemplar = counters[_EXEMPLARS]
    counters[_EXEMPLARS] += 1
    counters[_USES] += 1
    copy_box(drafts, draft, boxes, exemplar)
    for field in range(5):
        records[exemplar, field] = draft_records[draft, field]
    records[exemplar, CLASS], records[exemplar, LAST_USED] = label, counters[_USES]
    classes[exemplar] = label
