"""How two flows did on a task, in five classes: a draw, and a win or a large win for either."""

from __future__ import annotations

import numpy as np
import pandas as pd

from openmeta.analysis.selection import Selection
from openmeta.errors import InputError

# 0.84 - 0.80 is a little under 0.04 in floating point, and 0.54 - 0.50 a little over; both are exactly 4 points.
_DECIMALS = 7


class Outcomes:
    """`codes` are positions in `labels`, which run from the first flow's large win to the second's.

    `gains` are the first flow's lead in points, which are hundredths of the measure.
    """

    def __init__(self, selection: Selection, win: float, large_win: float) -> None:
        if not 0 <= win <= large_win:
            raise InputError(f"the margins must be 0 <= win <= large_win, in points, not {win:g} and {large_win:g}")
        self.selection, self.win, self.large_win = selection, win, large_win
        self.a, self.b = selection.scores.columns
        self.labels = (f"large_win_{self.a}", f"win_{self.a}", "draw", f"win_{self.b}", f"large_win_{self.b}")
        lead = (selection.scores[self.a] - selection.scores[self.b]).to_numpy()
        self.gains = np.round(100 * (lead if selection.scope.higher_is_better else -lead), _DECIMALS) + 0.0
        size = (np.abs(self.gains) > win).astype(np.int32) + (np.abs(self.gains) > large_win)
        self.codes = 2 - np.sign(self.gains).astype(np.int32) * size
        self.counts = np.bincount(self.codes, minlength=len(self.labels)).tolist()

    @property
    def measure(self) -> str:
        """The measure as titles name it, so that no figure hides optimistic runs."""
        return self.selection.label

    @property
    def note(self) -> str:
        better = "higher" if self.selection.scope.higher_is_better else "lower"
        return (
            f"A win is a lead of over {self.win:g} points and a large win one of over {self.large_win:g}, "
            f"counted apart. A point is 0.01 of {self.selection.scope.measure}, where {better} is better."
        )

    def table(self, more: dict[str, np.ndarray] | None = None) -> pd.DataFrame:
        """A row per task, from the first flow's largest gain to its largest loss, with any `more` columns."""
        tasks = self.selection.tasks
        verdicts = pd.DataFrame(
            {"gain": self.gains, "outcome": np.take(self.labels, self.codes), **(more or {})}, tasks.index
        )
        table = pd.concat([tasks[["dataset", "task"]], self.selection.scores, verdicts], axis=1)
        return table.iloc[np.argsort(-self.gains, kind="stable")].reset_index(drop=True)
