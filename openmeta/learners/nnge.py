"""NNge: the nearest neighbour among boxes that do not nest."""

from itertools import compress
from typing import ClassVar

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._base import Properties, UnweightedLearner
from openmeta.learners._boxes import TILE, Boxes, Points, measure
from openmeta.learners._exemplars import CLASS, LAST_USED, SIZE, is_nearer, learn_exemplars
from openmeta.learners._kernel import as_int64, kernel, writable
from openmeta.learners._options import Integer, Option, whole
from openmeta.learners._strips import WIDTH, filled, first_of, store


class NNge(UnweightedLearner):
    """Nearest neighbour with non-nested generalised exemplars (Martin 1995).

    Rows are learnt in turn, so their order matters, and rows sorted by class can give a poor model. A row extends the
    nearest of the `attempts` closest boxes of its class that can take it without overlapping any other box; failing
    that, it starts a new one. A box of another class that holds the row is split first: along the number whose edge is
    closest or by the label that the fewest members share, whichever keeps more members together.

    Distances are Euclidean. Numbers are scaled by their range, and every attribute by its mutual information with the
    class, for which numbers fall into `bins` intervals of equal width. Ties go to the box that was last made or tried.
    The class of the nearest box gets probability one.

    As in Weka, training takes a missing label for a label of its own and a missing number for zero, while prediction
    leaves both out of the distance, and a number on the edge of two intervals counts in both.
    """

    short_name = "nnge"
    weka_class = "rules.NNge"
    properties = Properties("rules")
    options: ClassVar[dict[str, Option]] = {
        "attempts": Integer(1, weka="G", sweep=whole(1, 50)),
        "bins": Integer(1, 10_000, weka="I", sweep=whole(2, 50)),
    }

    def __init__(self, *, attempts: int = 5, bins: int = 5) -> None:
        self.attempts = attempts
        self.bins = bins

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        points = Points.of(table)
        points.numbers[np.isnan(points.numbers)] = 0
        boxes, self.exemplars_, self.scales_ = learn_exemplars(points, y, len(self.classes_), self.attempts, self.bins)
        self.low_, self.high_, self.bits_ = boxes
        self.first_word_ = points.first_word

    def _predict_proba(self, table: Table) -> np.ndarray:
        arrays = self.low_, self.high_, self.bits_, self.exemplars_, self.scales_
        low, high, bits, records, scales = map(writable, arrays)
        probabilities = np.zeros((len(table), len(self.classes_)))
        points = Points.of(table)
        points.labels[np.isnan(table.values[:, table.cardinalities > 0])] = -1
        _classify(Boxes(low, high, bits), records, scales, points, np.empty(len(low) * TILE), probabilities)
        return probabilities

    def _model_text(self) -> str:
        """A line per box, the fullest first, ending with its number of rows."""
        records = self.exemplars_
        return "\n".join(
            f"{self._premise(box)} => {self._conclusion(records[box, CLASS])} ({records[box, SIZE]})"
            for box in np.lexsort((-records[:, LAST_USED], -records[:, SIZE]))
        )

    def _premise(self, box: int) -> str:
        tile, lane = divmod(box, TILE)
        intervals = zip(2 * self.low_[tile, :, lane], 2 * self.high_[tile, :, lane], strict=True)
        has_label = (self.bits_[tile, :, lane, None] >> np.arange(64) & 1).ravel()
        first_bits = iter(64 * self.first_word_)
        texts = []
        for attribute in self.attributes_:
            if attribute.labels is None:
                low, high = next(intervals)
                name = attribute.name
                texts.append(f"({name} = {low:.10g})" if low == high else f"({low:.10g} <= {name} <= {high:.10g})")
            else:
                present = compress([*attribute.labels, "?"], has_label[next(first_bits) :])
                texts.append(f"({attribute.name} in {{{', '.join(present)}}})")
        return " and ".join(texts)


@kernel
def _classify(
    boxes: Boxes,
    records: np.ndarray,
    scales: np.ndarray,
    points: Points,
    distances: np.ndarray,
    probabilities: np.ndarray,
) -> None:
    for row in range(len(probabilities)):
        nearest, least = as_int64(0), np.inf
        for first in range(0, len(records), WIDTH):
            strip = measure(boxes, first, points, row, scales, filled(least))
            store(distances, (first,), strip)
            for box in range(first + first_of(strip <= least), min(first + WIDTH, len(records))):
                if distances[box] <= least and is_nearer(box, nearest, distances, records):
                    nearest = box
                least = distances[nearest]
        probabilities[row, records[nearest, CLASS]] = 1.0
