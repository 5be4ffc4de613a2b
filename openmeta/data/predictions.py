"""What a run predicted."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np


@dataclass(frozen=True, eq=False)
class Predictions:
    """A line per tested row and fold. All are int32 but `probabilities`: float64, a column per declared class.

    `predicted` is the class that counts: the first of highest probability, as on OpenML.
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
    def concatenate(cls, parts: Sequence[Predictions]) -> Predictions:
        return cls(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)))
