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
        self.starts_ = np.cumsum([0, *(size or 2 for size in table.cardinalities.tolist())])
        self.boxes_ = np.full((len(self.classes_), self.starts_[-1]), np.nan)
        _widen(table.values, table.cardinalities, self.starts_, y, self.boxes_)

    def _predict_proba(self, table: Table) -> np.ndarray:
        held = np.zeros((len(table), len(self.classes_)))
        _count_held(table.values, table.cardinalities, writable(self.starts_), writable(self.boxes_), held)
        held[~held.any(axis=1)] = 1
        return held / held.sum(axis=1, keepdims=True)


@kernel
def _widen(values: np.ndarray, sizes: np.ndarray, starts: np.ndarray, y: np.ndarray, boxes: np.ndarray) -> None:
    for row in range(len(y)):
        box = boxes[y[row]]
        for attribute in range(len(sizes)):
            value, start = values[row, attribute], starts[attribute]
            if np.isnan(value):
                continue
            if sizes[attribute]:
                box[np.uint64(start + int(value))] = 1
                continue
            if not value >= box[np.uint64(start)]:  # Also where the end is still NaN.
                box[start] = value
            if not value <= box[np.uint64(start + 1)]:
                box[start + 1] = value


@kernel
def _count_held(values: np.ndarray, sizes: np.ndarray, starts: np.ndarray, boxes: np.ndarray, held: np.ndarray) -> None:
    for row in range(len(values)):
        for attribute in range(len(sizes)):
            value, start = values[row, attribute], starts[attribute]
            for position in range(0 if np.isnan(value) else len(boxes)):
                if sizes[attribute]:
                    held[row, position] += boxes[position, start + int(value)] == 1
                else:
                    held[row, position] += (boxes[position, start] <= value) & (value <= boxes[position, start + 1])
