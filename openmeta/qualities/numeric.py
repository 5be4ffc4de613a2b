"""The first four moments of the numeric attributes."""

import numpy as np
import pandas as pd

from openmeta.data.task import Dataset
from openmeta.qualities.group import Group, Quality, summarise, summary_definitions

# OpenML's word, pandas' method, the values needed, and what it is.
_MOMENTS = (
    ("Means", "mean", 1, "mean"),
    ("StdDev", "std", 2, "sample standard deviation"),
    ("Skewness", "skew", 3, "bias-corrected skewness"),
    ("Kurtosis", "kurt", 4, "bias-corrected excess kurtosis"),
)
_BLOCK_CELLS = 2_000_000


def _compute(dataset: Dataset) -> dict[str, Quality]:
    numeric = np.flatnonzero(dataset.X.cardinalities == 0)
    moments = np.empty((len(_MOMENTS), len(numeric)))
    width = max(1, _BLOCK_CELLS // len(dataset))
    for start in range(0, len(numeric), width):
        block = pd.DataFrame(dataset.X.values[:, numeric[start : start + width]])
        moments[:, start : start + width] = [getattr(block, method)() for _, method, _, _ in _MOMENTS]
    qualities: dict[str, Quality] = {}
    for (word, _, needed, subject), values in zip(_MOMENTS, moments, strict=True):
        reason = f"no numeric attribute has a finite {subject}, which needs {needed} or more values"
        qualities |= summarise(f"{word}OfNumericAtts", values, reason if len(numeric) else "no attribute is numeric")
    return qualities


NUMERIC = Group(
    "numeric",
    {
        name: definition
        for word, _, _, subject in _MOMENTS
        for name, definition in summary_definitions(f"{word}OfNumericAtts", f"{subject} of a numeric attribute").items()
    },
    _compute,
)
