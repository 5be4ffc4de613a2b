"""What a quality and a group of qualities are, and the summaries that groups share."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from openmeta.data.task import Dataset


@dataclass(frozen=True)
class Quality:
    """A finite value, or the reason why there is none."""

    value: float | None
    reason: str | None = None


@dataclass(frozen=True)
class Group:
    """Qualities that are computed together, from a dataset that has rows, all of them labelled."""

    name: str
    definitions: dict[str, str]
    compute: Callable[[Dataset], dict[str, Quality]]
    splits_rows: bool = False  # its values then depend on the rule for splitting
    needs_classes: bool = False


NO_CLASSES = Quality(None, "the target is numeric")
_SUMMARIES = {
    "Min": "Smallest",
    "Max": "Largest",
    "Mean": "Mean",
    "Quartile1": "First quartile of the",
    "Quartile2": "Median",
    "Quartile3": "Third quartile of the",
}


def finite(value: float, otherwise: str) -> Quality:
    """The value, or the reason `otherwise` if it is NaN or infinite."""
    return Quality(float(value)) if math.isfinite(value) else Quality(None, otherwise)


def summary_definitions(suffix: str, subject: str) -> dict[str, str]:
    return {prefix + suffix: f"{words} {subject}." for prefix, words in _SUMMARIES.items()}


def summarise(suffix: str, per_attribute: np.ndarray, if_none: str) -> dict[str, Quality]:
    """Extremes, mean and quartiles over the attributes for which a statistic is defined."""
    values = per_attribute[np.isfinite(per_attribute)]
    if not len(values):
        return {prefix + suffix: Quality(None, if_none) for prefix in _SUMMARIES}
    summaries = [values.min(), values.max(), values.mean(), *np.percentile(values, [25, 50, 75], method="weibull")]
    return {
        prefix + suffix: finite(value, "the values are too large to summarise")
        for prefix, value in zip(_SUMMARIES, summaries, strict=True)
    }
