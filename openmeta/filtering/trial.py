"""The record of one candidate that a tuner or a filter weighed."""

from dataclasses import dataclass
from typing import Any


@dataclass
class Trial:
    """`status` is `ok` (scored on every fold), `raced_out`, `out_of_time` or `failed`; only an `ok` trial can win."""

    number: int
    parameters: dict[str, Any]
    score: float | None  # the measure over the folds evaluated; None for a failure
    folds: int
    status: str = "ok"
    reason: str | None = None
    seconds: float = 0.0  # CPU time, also of evaluations that the memo answered
    selected: bool = False
    search: int = 0  # which of a tuner's `seeds` it belongs to
    split: int | None = None  # under an optimistic protocol, the one split that it was weighed for
    measure: str = "accuracy"
