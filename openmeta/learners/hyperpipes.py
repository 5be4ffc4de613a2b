"""HyperPipes: one box per class."""

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._base import Properties, UnweightedLearner
from openmeta.learners._kernel import kernel, writable


class HyperPipes(UnweightedLearner):
    """Records each class's range of every attribute, and picks the class whose ranges hold most of a row's values.

    Described by Witten and Frank (2005), *Data Mining*, 2nd edition. The range of a nominal attribute is the set
    of labels seen. A class's probability is in proportion to the number of values that it holds; ties go to the
    first class. Missing values widen no range and lie in none. Where no class holds any value, Weka gives no
    answer, and here all classes are equally probable.
    """

    short_name = "hyperpipes"
    weka_class = "misc.HyperPipes"
    properties = Properties("baseline")

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        # A line per class, with a place for each label, and two for the ends of each numeric range.
        self.starts_ = np.zeros(len(table.attributes) + 1, np.int64)
        np.add.accumulate(table.cardinalities + 2 * (table.cardinalities == 0), out=self.starts_[1:])
        self.boxes_ = np.full((len(self.classes_), self.starts_[-1]), np.nan)
        _widen(table.values, table.cardinalities, self.starts_, y, self.boxes_)

    def _predict_proba(self, table: Table) -> np.ndarray:
        shares = np.empty((len(table), len(self.classes_)))
        _share_held(table.values, table.cardinalities, writable(self.starts_), writable(self.boxes_), shares)
        return shares


@kernel
def _widen(values: np.ndarray, sizes: np.ndarray, starts: np.ndarray, y: np.ndarray, boxes: np.ndarray) -> None:
    for row in range(len(y)):
        box = boxes[y[row]]
        for attribute in range(len(sizes)):
            value, start = values[row, attribute], np.uint32(starts[attribute])
            if sizes[attribute]:
                if not np.isnan(value):
                    box[start + np.uint32(value)] = 1
            elif not box[start] <= value <= box[start + np.uint32(1)] and not np.isnan(value):
                # An end that is still NaN gives way too.
                box[start] = box[start] if box[start] < value else value
                box[start + 1] = box[start + 1] if box[start + 1] > value else value


@kernel
def _share_held(
    values: np.ndarray, sizes: np.ndarray, starts: np.ndarray, boxes: np.ndarray, shares: np.ndarray
) -> None:
    for row in range(len(values)):
        total = 0
        for position in range(len(boxes)):
            box, held = boxes[position], 0
            for attribute in range(len(sizes)):
                value, start = values[row, attribute], np.uint32(starts[attribute])
                if not sizes[attribute]:
                    held += (box[start] <= value) & (value <= box[start + np.uint32(1)])
                elif not np.isnan(value):
                    held += box[start + np.uint32(value)] == 1
            shares[row, position] = held
            total += held
        for position in range(len(boxes)):
            shares[row, position] = shares[row, position] / total if total else 1 / len(boxes)
