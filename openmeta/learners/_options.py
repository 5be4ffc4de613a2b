"""How a learner declares its parameters: the values allowed, those worth sweeping, and Weka's flag."""

import math
import sys
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import get_tags

from openmeta.errors import InputError


@dataclass(frozen=True)
class Option:
    """A parameter. `sweep` lists up to 20 sensible values; `also` allows values such as None beside the rest.

    `weka` is Weka's flag, or such as `Q__P` for the flag `P` of its component `Q`.
    """

    _: KW_ONLY
    weka: str | None = None
    sweep: tuple[Any, ...] = ()
    also: tuple[str | None, ...] = ()

    def allows(self, value: Any) -> bool:
        return ((value is None or isinstance(value, str)) and value in self.also) or self._allows(value)

    def check(self, value: Any, subject: str) -> None:
        if not self.allows(value):
            raise InputError(f"{subject} must be {self.describe()}, not {' '.join(repr(value).split()):.200}")

    def describe(self) -> str:
        return " or ".join([self._describe(), *(str(value) for value in self.also)])

    def _allows(self, value: Any) -> bool:
        raise NotImplementedError

    def _describe(self) -> str:
        raise NotImplementedError


@dataclass(frozen=True)
class Integer(Option):
    low: int
    high: int = 2**31 - 1

    def _allows(self, value: Any) -> bool:
        return isinstance(value, Integral) and not isinstance(value, bool) and self.low <= int(value) <= self.high

    def _describe(self) -> str:
        return f"a whole number from {self.low} to {self.high}"


@dataclass(frozen=True)
class Number(Option):
    """A finite number; `above` and `below` leave out the low and the high end."""

    low: float
    high: float = math.inf
    above: bool = False
    below: bool = False

    def _allows(self, value: Any) -> bool:
        if not isinstance(value, Real) or isinstance(value, bool) or not abs(value) <= sys.float_info.max:  # type: ignore[operator]
            return False
        at_open_end = (self.above and value == self.low) or (self.below and value == self.high)
        return not (value < self.low or self.high < value or at_open_end)  # type: ignore[operator]

    def _describe(self) -> str:
        low = f"a number {'above' if self.above else 'of at least'} {self.low:g}"
        return low if self.high == math.inf else f"{low} and {'below' if self.below else 'at most'} {self.high:g}"


@dataclass(frozen=True)
class Choice(Option):
    words: tuple[str, ...]

    def _allows(self, value: Any) -> bool:
        return isinstance(value, str) and value in self.words

    def _describe(self) -> str:
        return f"one of {', '.join(self.words)}"


@dataclass(frozen=True)
class Switch(Option):
    """True or False. `weka_negates` is for a flag that turns off what the parameter turns on."""

    weka_negates: bool = False

    def _allows(self, value: Any) -> bool:
        return isinstance(value, bool | np.bool_)

    def _describe(self) -> str:
        return "true or false"


@dataclass(frozen=True)
class Estimator(Option):
    """Another classifier, or if it `may_regress` a regressor."""

    may_regress: bool = False

    def _allows(self, value: Any) -> bool:
        if not hasattr(value, "fit") or not hasattr(value, "predict") or isinstance(value, type):
            return False
        return kind_of(value) in ("classifier", None, *["regressor"] * self.may_regress)

    def _describe(self) -> str:
        return "a classifier or a regressor" if self.may_regress else "a classifier"


@dataclass(frozen=True)
class Classifiers(Option):
    def _allows(self, value: Any) -> bool:
        return isinstance(value, list | tuple) and len(value) > 0 and all(map(Estimator().allows, value))

    def _describe(self) -> str:
        return "a list of one classifier or more"


def kind_of(estimator: Any) -> str | None:
    """Return an estimator's kind, such as `classifier`, or None if it does not say."""
    try:
        return get_tags(estimator).estimator_type
    except AttributeError:
        return None
    except Exception as error:  # One that holds others asks them in turn, whatever they are.
        raise InputError(f"{type(estimator).__name__} cannot be used: {' '.join(str(error).split()):.200}") from None


SEED = Integer(0, 2**32 - 1, weka="S", also=(None,))


def linear(low: float, high: float) -> tuple[float, ...]:
    """20 evenly spaced values, for a sweep."""
    return tuple(float(f"{value:.3g}") for value in np.linspace(low, high, 20))


def geometric(low: float, high: float) -> tuple[float, ...]:
    """20 values evenly spaced on a log scale, for a sweep."""
    return tuple(float(f"{value:.3g}") for value in np.geomspace(low, high, 20))


def whole(low: int, high: int) -> tuple[int, ...]:
    """Up to 20 distinct whole numbers, close together at the low end, for a sweep."""
    values = [low]
    while len(values) < 20 and values[-1] < high:
        step = (high / max(values[-1], 1)) ** (1 / (20 - len(values)))
        values.append(max(values[-1] + 1, round(max(values[-1], 1) * step)))
    return tuple(values)
