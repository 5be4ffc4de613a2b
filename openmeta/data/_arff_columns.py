"""ARFF's attribute types. Each turns a token into one float64, and a column of those into what pandas holds."""

from __future__ import annotations

import math
import re
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pandas as pd

from openmeta.data import limits
from openmeta.data._arff_syntax import LineError, shown, unquote
from openmeta.data.table import Attribute, decode

# `null` is not ARFF, but OpenML's tables of qualities write it.
MISSING_NUMBERS = ("?", "null")
ISO_DATE = "yyyy-MM-dd'T'HH:mm:ss"

# As C prints it, and as Arrow reads it in a plain block.
_C_NAN = re.compile(r"[-+]?nan\(\w*\)", re.IGNORECASE | re.ASCII)
_DATE_PART = re.compile(r"'([^']*)'|([A-Za-z])\2*|%")
_DATE_LETTERS = dict(zip("yMdDHhmsSaEZXz", "YmdjHIMSfpazzZ", strict=True))
_DATE_WORDS = {"yy": "y", "MMM": "b", "MMMM": "B", "EEEE": "A"}


class Column:
    """An attribute. The code 0 stands for what a sparse row omits, and NaN for a missing value."""

    def __init__(self, name: str) -> None:
        self.name = name

    def encode(self, token: str) -> float:
        """Raises ValueError, with the reason, for a token that the attribute cannot take."""
        raise NotImplementedError

    def decode(self, codes: np.ndarray) -> Any:
        raise NotImplementedError


class Numeric(Column):
    def encode(self, token: str) -> float:
        if token in MISSING_NUMBERS or (token[-1] == ")" and _C_NAN.fullmatch(token)):
            return math.nan
        try:
            # Python alone would read 1_000.
            return float(unquote(token).replace("_", "x"))
        except ValueError:
            raise ValueError(f"{shown(token)} is not a number, but attribute {self.name!r} is numeric") from None

    def decode(self, codes: np.ndarray) -> np.ndarray:
        return codes


class Nominal(Column):
    def __init__(self, name: str, labels: list[str]) -> None:
        super().__init__(name)
        self.positions = {label: position for position, label in enumerate(dict.fromkeys(labels))}

    def encode(self, token: str) -> float:
        position = math.nan if token == "?" else self.positions.get(unquote(token))
        if position is None:
            raise ValueError(f"{shown(token)} is not a declared value of attribute {self.name!r}")
        return position

    def decode(self, codes: np.ndarray) -> Any:
        return decode(Attribute(self.name, tuple(self.positions)), codes if self.positions else codes + np.nan)


class Text(Column):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.positions: dict[Any, int] = {"": 0}

    def encode(self, token: str) -> float:
        return math.nan if token == "?" else self.positions.setdefault(self._parse(token), len(self.positions))

    def decode(self, codes: np.ndarray) -> Any:
        return self._distinct().take(np.nan_to_num(codes, nan=-1).astype(np.intp), allow_fill=True)

    def _parse(self, token: str) -> Any:
        return unquote(token)

    def _distinct(self) -> Any:
        return pd.array(list(self.positions), dtype="str")


class Date(Text):
    def __init__(self, name: str, pattern: str) -> None:
        super().__init__(name)
        self.positions = {datetime(1970, 1, 1): 0}
        self.pattern = pattern
        self.format = _DATE_PART.sub(_date_directive, pattern)

    def _parse(self, token: str) -> datetime:
        try:
            moment = datetime.strptime(unquote(token), self.format)
            return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
        except (ValueError, OverflowError, re.error):
            raise ValueError(f"{shown(token)} is not a date like {self.pattern!r} (attribute {self.name!r})") from None

    def _distinct(self) -> Any:
        return pd.array(list(self.positions), dtype="datetime64[us]")


def declared_column(tokens: list[str]) -> Column:
    """The attribute that the tokens of an @attribute line declare."""
    if len(tokens) < 3 or tokens[1] in ("{", "}"):
        raise LineError("@attribute needs a name and a type", len(tokens))
    name, kind = unquote(tokens[1]), tokens[2].lower()
    if kind == "{":
        labels = tokens[3:-1]
        if tokens[-1] != "}" or "{" in labels or "}" in labels:
            raise LineError(f"the values of attribute {name!r} must end with one }}", len(tokens))
        if len(labels) > limits.NOMINAL_VALUES:
            raise LineError(f"more than the limit of {limits.NOMINAL_VALUES:,} nominal values", 2)
        return Nominal(name, [unquote(label) for label in labels])
    # A range may follow, as in `integer [1,10]`; it binds nothing.
    if kind.partition("[")[0] in ("numeric", "real", "integer"):
        return Numeric(name)
    if kind == "string":
        return Text(name)
    if kind == "date":
        return Date(name, unquote(tokens[3]) if len(tokens) > 3 else ISO_DATE)
    if kind == "relational":
        raise LineError(f"attribute {name!r} is relational, and multi-instance data is not supported", 2)
    raise LineError(f"unknown type {shown(tokens[2])} of attribute {name!r}; a name with spaces needs quotes", 2)


def _date_directive(part: re.Match[str]) -> str:
    """A piece of a Java date pattern, as strptime spells it."""
    if part[2] is None:
        return (part[0].strip("'") or "'").replace("%", "%%")
    directive = _DATE_WORDS.get(part[0]) or _DATE_LETTERS.get(part[2])
    if directive is None:
        raise LineError(f"the date format has the letter {part[2]!r}, which is not supported", 3)
    return "%" + directive
