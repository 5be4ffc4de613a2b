"""The column names and labels that OpenML can process.

Its schema of features takes only short ASCII texts. A dataset with any other is uploaded, and then never activated.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from openmeta.data.table import Attribute, Table
from openmeta.data.task import Dataset

LONGEST_NAME, LONGEST_LABEL = 64, 256
_NOT_IN_TEXT, _NOT_IN_TARGET = re.compile("[^ -~]"), re.compile("[^A-Za-z0-9_.,()-]")
_LETTERS = str.maketrans({"ß": "ss", "æ": "ae", "Æ": "AE", "ø": "o", "Ø": "O", "ł": "l", "Ł": "L"})


def respelled(dataset: Dataset) -> Dataset:
    """Return the dataset with names and labels that the server takes. Those that it took already stay."""
    columns = [dataset.target, *dataset.X.attributes]
    wanted = [_NOT_IN_TARGET.sub("_", _ascii(dataset.target.name)), *(_ascii(each.name) for each in columns[1:])]
    target, *attributes = (
        Attribute(name, each.labels and _distinct(each.labels, list(map(_ascii, each.labels)), LONGEST_LABEL))
        for each, name in zip(columns, _distinct([each.name for each in columns], wanted, LONGEST_NAME), strict=True)
    )
    return replace(dataset, X=Table(dataset.X.values, tuple(attributes), target))


def respellings(dataset: Dataset) -> list[tuple[str, str]]:
    """Return each name or label that the server does not take, with the spelling that it does."""
    other = respelled(dataset)
    pairs = (
        pair
        for ours, theirs in zip(
            (*dataset.X.attributes, dataset.target), (*other.X.attributes, other.target), strict=True
        )
        for pair in zip((ours.name, *(ours.labels or ())), (theirs.name, *(theirs.labels or ())), strict=True)
    )
    return list(dict.fromkeys(pair for pair in pairs if pair[0] != pair[1]))


def _ascii(text: str) -> str:
    """Accents go, and a character that has no Latin letter becomes its code point: `cafe`, `u65e5`."""
    plain = "".join(each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each))
    return _NOT_IN_TEXT.sub(lambda match: f"u{ord(match[0]):04x}", plain.translate(_LETTERS)) or "_"


def _distinct(texts: Sequence[str], wanted: Sequence[str], longest: int) -> tuple[str, ...]:
    taken = {text for text, each in zip(texts, wanted, strict=True) if text == each[:longest]}
    found = []
    for text, each in zip(texts, wanted, strict=True):
        if text != each[:longest]:
            ends = (f"_{number}" if number > 1 else "" for number in count(1))
            each = next(name for end in ends if (name := each[: longest - len(end)] + end) not in taken)
            taken.add(each)
        found.append(each)
    return tuple(found)
