"""A log-scaled range of a search space. It needs no ConfigSpace, so an expression can hold one cheaply."""

import math
from dataclasses import dataclass
from numbers import Real

from openmeta.errors import InputError


@dataclass(frozen=True)
class LogRange:
    """The numbers from `low` to `high`, searched on a log scale; whole numbers if both ends are."""

    low: float
    high: float

    def __post_init__(self) -> None:
        are_numbers = all(isinstance(each, Real) and not isinstance(each, bool) for each in (self.low, self.high))
        if not (are_numbers and 0 < self.low < self.high < math.inf):
            raise InputError(f"a log-scaled range needs 0 < low < high, not log({self.low}, {self.high})")
