"""What a run predicted."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np


@dataclass(frozen=True, eq=False)
class Predictions:
    """A line per tested row and fold. All are int32 but `probabilities`: float64, a column per declared class.

    `predicted` is the class that counts: the first of highest probability, as on OpenML. For regression it is
    float64, and `probabilities` has no column.
    """

    repeat: np.ndarray
    fold: np.ndarray
    sample: np.ndarray
    row: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray

    def __len__(self) -> int:
        return len(self.row)

    @classmethod
    def of(
        cls, repeat: np.ndarray, fold: np.ndarray, sample: np.ndarray, row: np.ndarray, output: np.ndarray
    ) -> Predictions:
        """Return the predictions for a learner's output: a line of probabilities, or a number, per row."""
        if output.ndim == 1:
            return cls(repeat, fold, sample, row, output, np.empty((len(output), 0)))
        return cls(repeat, fold, sample, row, output.argmax(axis=1).astype(np.int32), output)

    @property
    def output(self) -> np.ndarray:
        """The probabilities, or for regression the predicted values."""
        return self.probabilities if self.probabilities.shape[1] else self.predicted

    @classmethod
    def concatenate(cls, parts: Sequence[Predictions]) -> Predictions:
        return cls(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)))
