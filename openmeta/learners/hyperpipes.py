"""HyperPipes: one box per class."""

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._base import Properties, UnweightedLearner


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
        numbers = table.values[:, table.cardinalities == 0]
        self.low_, self.high_ = np.full((2, len(self.classes_), numbers.shape[1]), np.nan)
        for present in np.unique(y):
            own = numbers[y == present]
            self.low_[present], self.high_[present] = np.fmin.reduce(own), np.fmax.reduce(own)
        self.seen_ = np.zeros((len(self.classes_), table.cardinalities.sum() + 1), dtype=bool)
        self.seen_[y[:, None], _label_positions(table)] = True
        self.seen_[:, -1] = False

    def _predict_proba(self, table: Table) -> np.ndarray:
        numbers, labels = table.values[:, table.cardinalities == 0], _label_positions(table)
        held = np.empty((len(table), len(self.classes_)))
        for position, (low, high, seen) in enumerate(zip(self.low_, self.high_, self.seen_, strict=True)):
            held[:, position] = ((low <= numbers) & (numbers <= high)).sum(axis=1) + seen[labels].sum(axis=1)
        held[~held.any(axis=1)] = 1
        return held / held.sum(axis=1, keepdims=True)


def _label_positions(table: Table) -> np.ndarray:
    """Each nominal value's position among the labels of all attributes, or -1 if it is missing."""
    nominal = table.cardinalities > 0
    starts = (table.cardinalities.cumsum() - table.cardinalities)[nominal]
    return np.fmax(table.values[:, nominal] + starts, -1).astype(np.intp)
