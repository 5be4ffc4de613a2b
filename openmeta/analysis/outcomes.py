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

    `gains` are the first flow's lead in hundredths of the measure, or in per cent of the larger error.
    """

    def __init__(self, selection: Selection, win: float | None, large_win: float | None) -> None:
        scope = selection.scope
        usual = (4, 20) if scope.absolute else scope.definition().margins
        win, large_win = usual[0] if win is None else win, usual[1] if large_win is None else large_win
        if not 0 <= win <= large_win:
            raise InputError(
                f"the margins must be 0 <= win <= large_win, in {scope.unit}, not {win:g} and {large_win:g}"
            )
        self.selection, self.win, self.large_win = selection, win, large_win
        self.a, self.b = selection.scores.columns
        self.labels = (f"large_win_{self.a}", f"win_{self.a}", "draw", f"win_{self.b}", f"large_win_{self.b}")
        lead = (scope.points(selection.scores[self.a]) - scope.points(selection.scores[self.b])).to_numpy()
        lead = -100 * np.sign(lead) * np.expm1(-np.abs(lead) / 100) if scope.is_relative else lead
        self.gains = np.round(lead, _DECIMALS) + 0.0
        size = (np.abs(self.gains) > win).astype(np.int32) + (np.abs(self.gains) > large_win)
        self.codes = 2 - np.sign(self.gains).astype(np.int32) * size
        self.counts = np.bincount(self.codes, minlength=len(self.labels)).tolist()

    @property
    def measure(self) -> str:
        """The measure as titles name it, so that no figure hides optimistic runs."""
        return self.selection.label

    @property
    def note(self) -> str:
        scope = self.selection.scope
        unit = "of the larger value of" if scope.is_relative else "of 0.01 in"
        return (
            f"A win is a lead of over {self.win:g} {scope.unit} {unit} {scope.measure}, and a large win one of over "
            f"{self.large_win:g}, counted apart. {'Higher' if scope.higher_is_better else 'Lower'} is better."
        )

    def table(self, more: dict[str, np.ndarray] | None = None) -> pd.DataFrame:
        """A row per task, from the first flow's largest gain to its largest loss, with any `more` columns."""
        tasks = self.selection.tasks
        verdicts = pd.DataFrame(
            {"gain": self.gains, "outcome": np.take(self.labels, self.codes), **(more or {})}, tasks.index
        )
        table = pd.concat([tasks[["dataset", "task"]], self.selection.scores, verdicts], axis=1)
        return table.iloc[np.argsort(-self.gains, kind="stable")].reset_index(drop=True)
