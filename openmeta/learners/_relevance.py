"""Each attribute's mutual information with the class, kept up to date as NNge meets one row after another."""

from typing import NamedTuple

import numpy as np

from openmeta.learners._boxes import Points
from openmeta.learners._entropy import xlogx_table
from openmeta.learners._kernel import kernel

_ROUNDING = 1e-12
_LARGEST_SCALE = 1e300


class Relevance(NamedTuple):
    """Running counts. Whatever goes by attribute lists the numeric ones first."""

    scales: np.ndarray  # the mutual information, for a number divided by its range
    least: np.ndarray
    most: np.ndarray
    counts: np.ndarray  # [bin or label, class], with the sum over the classes last
    entries: np.ndarray  # [attribute, class]; a number on the edge of two bins enters both
    cell_terms: np.ndarray  # per attribute, the sum of xlogx over its cells less that over its bins
    class_counts: np.ndarray
    class_bits: np.ndarray
    xlogx: np.ndarray
    bins: int

    @classmethod
    def empty(cls, points: Points, classes: int, bins: int) -> "Relevance":
        rows, numeric = points.numbers.shape
        attributes = numeric + points.labels.shape[1]
        return cls(
            np.zeros(attributes),
            np.full(numeric, np.inf),
            np.full(numeric, -np.inf),
            np.zeros((numeric * bins + 64 * points.first_word[-1], classes + 1), dtype=np.uint32),
            np.zeros((attributes, classes)),
            np.zeros(attributes),
            np.zeros(classes, dtype=np.int32),
            np.zeros(classes),
            xlogx_table(rows),
            int(bins),
        )


@kernel
def observe(relevance: Relevance, points: Points, y: np.ndarray, row: int) -> None:
    """Take in the next row. A number whose range has grown is binned afresh."""
    scales, least, most, counts, entries, cell_terms, class_counts, class_bits, xlogx, bins = relevance
    numeric, classes, one = len(least), len(class_counts), np.uint64(1)
    class_counts[y[row]] += 1
    for label in range(classes):
        class_bits[label] = xlogx[row + 1] / (row + 1) - xlogx[class_counts[label]] / max(class_counts[label], 1)
    for attribute in range(len(scales)):
        start, width = row, 1.0
        if attribute < numeric:
            value = points.numbers[row, attribute]
            if value < least[attribute] or value > most[attribute]:
                least[attribute], most[attribute] = min(least[attribute], value), max(most[attribute], value)
                start, cell_terms[attribute] = 0, 0.0
                for cell in range(attribute * bins, (attribute + 1) * bins):
                    for label in range(classes + 1):
                        counts[cell, label] = 0
                for label in range(classes):
                    entries[attribute, label] = 0.0
            width = most[attribute] - least[attribute]
            if width == 0:
                continue
        information = cell_terms[attribute]
        for seen in range(np.uint64(start), np.uint64(row + 1)):
            if attribute < numeric:
                place = (points.numbers[seen, attribute] - least[attribute]) / width * bins
                line = np.uint64(attribute * bins + min(int(place - _ROUNDING), bins - 1))
                last = np.uint64(attribute * bins + min(int(place + _ROUNDING), bins - 1))
            else:
                line = last = np.uint64(numeric * bins + points.labels[seen, np.uint64(attribute - numeric)])
            own = np.uint32(y[seen])
            while line <= last:
                joint, total = counts[line, own], counts[line, classes]
                counts[line, own], counts[line, classes] = joint + one, total + one
                information += (xlogx[joint + one] - xlogx[joint]) - (xlogx[total + one] - xlogx[total])
                entries[attribute, own] += 1.0
                line += one
        cell_terms[attribute] = information
        for label in range(classes):
            information += entries[attribute, label] * class_bits[label]
        information = abs(information) / (row + 1)
        scales[attribute] = min(information / width, _LARGEST_SCALE) if information > _ROUNDING else 0.0
