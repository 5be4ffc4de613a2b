"""A lookup table on a few attributes."""

import heapq
from typing import ClassVar

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._base import Parts, Properties, UnweightedLearner
from openmeta.learners._kernel import kernel
from openmeta.learners._options import Integer, Option, Switch, whole
from openmeta.learners.discretise import cut_points, discretise

_FOLDS_OF_RELATED_ROWS = 10


class DecisionTable(UnweightedLearner):
    """Looks a row up by the attributes that a search found to predict best (Kohavi 1995, ECML).

    Numbers are cut into intervals (Fayyad and Irani 1993), and a missing value is a label of its own. A forward
    best-first search scores each set of attributes by its cross-validated accuracy. A cell's probabilities are its
    class counts with one added to each; a row that matches no cell gets those of all the rows. The positions of the
    chosen attributes are in `selected_`. Weka's other searches, measures and nearest-cell lookup are not offered.

    Parameters
    ----------
    folds : of the cross-validation. 1 leaves out one row at a time, or uses ten folds if the task has groups or times.
    patience : the search stops after so many expansions in a row that find nothing better.
    count_first : count each cell's first training row. The paper does. Weka's probabilities show that it does not,
        so that a cell of one row answers with the first declared class.
    """

    short_name = "decision_table"
    weka_class = "rules.DecisionTable"
    weka_parts: ClassVar[Parts] = {"BestFirst": {}}
    properties = Properties("rules")
    revision = 2
    options: ClassVar[dict[str, Option]] = {
        "folds": Integer(1, weka="X", sweep=whole(1, 10)),
        "patience": Integer(1, sweep=whole(1, 20)),
        "count_first": Switch(sweep=(False, True)),
    }

    def __init__(self, *, folds: int = 1, patience: int = 5, count_first: bool = False) -> None:
        self.folds = folds
        self.patience = patience
        self.count_first = count_first

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        self.cuts_ = cut_points(table, y, by_distinct_values=True)
        intervals = discretise(table, self.cuts_)
        self.intervals_, codes = intervals.attributes, _codes(intervals)
        self.sizes_, self.totals_ = intervals.cardinalities + 1, np.bincount(y, minlength=len(self.classes_))
        self.selected_ = self._search(table, codes, y)
        self.keys_, cells = self._cells(codes, self.selected_)
        self.counts_ = self._counts(cells, y, cells.max() + 1)
        self.labels_ = codes[self.selected_][:, np.unique(cells, return_index=True)[1]].T
        self.seen_ = np.bincount(cells * len(self.totals_) + y, minlength=self.counts_.size).reshape(self.counts_.shape)

    def _search(self, table: Table, codes: np.ndarray, y: np.ndarray) -> list[int]:
        """Return the best attributes found. Of equally good sets, the first found wins and is expanded first."""
        folds, majorities = None, (self.totals_ - np.eye(len(self.totals_))).argmax(axis=1)
        if self.folds > 1 or not table.rule.is_by_row:
            folds = table.rule.folds(y, int(self.folds) if self.folds > 1 else _FOLDS_OF_RELATED_ROWS, seed=1)

        def score(cells: np.ndarray, size: int) -> int:
            if size > 2 * len(y):
                cells, size = np.unique(cells, return_inverse=True)[1], len(y)
            if folds is None:
                counts, is_open = np.zeros((size, len(majorities)), np.int32), np.full(size, bool(self.count_first))
                return _right_when_left_out(cells, y, majorities, is_open, counts)
            return sum(self._right(cells[train], y[train], cells[test], y[test], size) for train, test in folds)

        best: tuple[int, ...] = ()
        most, stale = score(np.zeros(len(y), np.intp), 1), 0
        waiting, tried = [(-most, 0, best)], {best}
        while waiting and stale < self.patience:
            *_, parent = heapq.heappop(waiting)
            cells, stale = self._cells(codes, list(parent))[1], stale + 1
            count = int(cells.max()) + 1
            for attribute, size in enumerate(self.sizes_.tolist()):
                if (child := tuple(sorted({*parent, attribute}))) not in tried:
                    tried.add(child)
                    right = score(codes[attribute] * count + cells, size * count)
                    heapq.heappush(waiting, (-right, len(tried), child))
                    if right > most:
                        best, most, stale = child, right, 0
        return list(best)

    def _cells(self, codes: np.ndarray, attributes: list[int]) -> tuple[list[np.ndarray], np.ndarray]:
        """Return the keys that occur after each attribute has been added, and each row's place among the last."""
        keys, cells = [], np.zeros(codes.shape[1], np.intp)
        for attribute in attributes:
            distinct, cells = np.unique(cells * self.sizes_[attribute] + codes[attribute], return_inverse=True)
            keys.append(distinct)
        return keys, cells

    def _counts(self, cells: np.ndarray, y: np.ndarray, size: int) -> np.ndarray:
        """Return `[cell, class]`."""
        classes = len(self.totals_)
        counts = np.bincount(cells * classes + y, minlength=size * classes).reshape(size, classes)
        if not self.count_first:
            first = np.full(size, len(y))
            np.minimum.at(first, cells, np.arange(len(y)))
            used = np.flatnonzero(first < len(y))
            counts[used, y[first[used]]] -= 1
        return counts

    def _right(self, cells: np.ndarray, y: np.ndarray, test_cells: np.ndarray, test_y: np.ndarray, size: int) -> int:
        is_used = np.bincount(cells, minlength=size) > 0
        answers = np.where(is_used, self._counts(cells, y, size).argmax(axis=1), np.bincount(y).argmax())
        return int(np.count_nonzero(answers[test_cells] == test_y))

    def _predict_proba(self, table: Table) -> np.ndarray:
        codes = _codes(discretise(table, self.cuts_))
        cells, matches = np.zeros(len(table), np.intp), np.ones(len(table), bool)
        for attribute, keys in zip(self.selected_, self.keys_, strict=True):
            wanted = cells * self.sizes_[attribute] + codes[attribute]
            cells = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
            matches &= keys[cells] == wanted
        smoothed = np.where(matches[:, None], self.counts_[cells], self.totals_) + 1.0
        return smoothed / smoothed.sum(axis=1, keepdims=True)

    def _model_text(self) -> str:
        """A line per cell, which ends with its number of training rows and of those in other classes."""
        lines, attributes = [], [self.intervals_[each] for each in self.selected_]
        for labels, counts, seen in zip(self.labels_, self.counts_, self.seen_, strict=True):
            tests = (
                f"({each.name} = {[*(each.labels or ()), '?', '?'][code]})"
                for each, code in zip(attributes, labels, strict=True)
            )
            wrong = seen.sum() - seen[counts.argmax()]
            lines.append(
                f"{' and '.join(tests) or 'always'} => {self._conclusion(counts.argmax())} ({seen.sum()}/{wrong})"
            )
        return "\n".join([*lines, f"otherwise => {self._conclusion(self.totals_.argmax())}"] if attributes else lines)


def _codes(intervals: Table) -> np.ndarray:
    """Return `[attribute, row]`, with a missing value as one more label."""
    return np.fmin(intervals.columns, intervals.cardinalities[:, None]).astype(np.intp)


@kernel
def _right_when_left_out(
    cells: np.ndarray, y: np.ndarray, majorities: np.ndarray, is_open: np.ndarray, counts: np.ndarray
) -> int:
    """Count the rows that the others in their cell get right. A cell counts rows once it `is_open`.

    Where no other row is counted, `majorities[class]` answers: the commonest class without one row of that class.
    That gives the merits that Weka prints.
    """
    for row in range(len(y)):
        counts[cells[row], y[row]] += is_open[cells[row]]
        is_open[cells[row]] = True
    right = 0
    for row in range(len(y)):
        answer, most = majorities[y[row]], 0
        for position in range(counts.shape[1]):
            others = counts[cells[row], position] - (position == y[row])
            if others > most:
                answer, most = position, others
        right += answer == y[row]
    return right
