"""Conditions on tasks, such as `NumberOfInstances < 5000 and year >= 1990`."""

import json
import re
import sqlite3
from typing import Any

from openmeta.data.cells import as_number
from openmeta.errors import InputError, unknown
from openmeta.store.database import Database

_TOKEN = re.compile(
    r"""\s*(?:(?P<number>\d+\.?\d*(?:[eE][-+]?\d+)?|\.\d+)|(?P<name>[^\W\d][\w.]*)|`(?P<quoted_name>[^`]+)`"""
    r"""|'(?P<text>[^']*)'|"(?P<other_text>[^"]*)"|(?P<sign><=|>=|==|!=|<>|[-+*/<>=(),]))"""
)
_KEYWORDS = {"and", "or", "not", "in", "is", "null", "between", "like"}
_COLUMNS = {"task", "dataset", "target", "procedure", "kind"}
_PROPERTY = "(SELECT value FROM property WHERE property.task_id = tasks.task_id AND name = ?)"
# SQLite ranks any text above every number, so text gives way to the number that it spells, or to NULL.
_NUMERIC_PROPERTY = (
    "(SELECT iif(typeof(value) = 'text', (SELECT each.value FROM json_each(?) AS each WHERE key = property.value), "
    "value) FROM property WHERE property.task_id = tasks.task_id AND name = ?)"
)
_ORDER = r"(?:[-+*/]|<(?!>)=?|(?<!<)>=?|\bbetween|\bnot between)"
_NUMBER_FOLLOWS = re.compile(rf"[\s)]*{_ORDER}[-+\s(]*[\d.]", re.IGNORECASE)
_NUMBER_PRECEDES = re.compile(rf"[\d.][\s)]*{_ORDER}[-\s(]*$", re.IGNORECASE)
_QUALITY = (
    "(SELECT value FROM quality WHERE quality.dataset_id = tasks.dataset_id AND name = ? AND value IS NOT NULL "
    "ORDER BY source != 'local', source LIMIT 1)"
)


def evaluate(database: Database, condition: str) -> dict[int, bool | None]:
    """Return whether each task meets the condition; None where it lacks a value that would decide it."""
    properties = set(database.column("SELECT DISTINCT name FROM property"))
    qualities = set(database.column("SELECT DISTINCT name FROM quality"))
    pieces: list[str] = []
    arguments: list[Any] = []
    position = 0
    while condition[position:].strip():
        token = _TOKEN.match(condition, position)
        if token is None or token.lastgroup is None:
            raise InputError(f"cannot read the condition {condition!r} from {condition[position:].strip()!r} on")
        position, kind, word = token.end(), token.lastgroup, token[token.lastgroup]
        if kind == "sign" or (kind == "name" and (word.lower() in _KEYWORDS or word in _COLUMNS)):
            # An index may have a column `kind` that means something else.
            pieces.append(f"coalesce({_PROPERTY}, kind)" if word == "kind" else word)
            arguments += [word] * (word == "kind")
        elif kind.endswith("name"):
            if word not in properties | qualities:
                word = next((name for name in sorted(properties) if name.casefold() == word.casefold()), word)
            if word not in properties | qualities:
                raise unknown(
                    "quality or property", word, sorted(properties | qualities | _COLUMNS), "in the condition"
                )
            before = condition[: token.start()]
            if word in properties and (_NUMBER_FOLLOWS.match(condition, position) or _NUMBER_PRECEDES.search(before)):
                texts = database.column("SELECT value FROM property WHERE name = ? AND typeof(value) = 'text'", (word,))
                pieces.append(_NUMERIC_PROPERTY)
                arguments.append(json.dumps({text: as_number(text) for text in set(texts)}))
            else:
                pieces.append(_PROPERTY if word in properties else _QUALITY)
            arguments.append(word)
        else:
            pieces.append("?")
            arguments.append(
                (int(word) if word.isdigit() and len(word) < 18 else float(word)) if kind == "number" else word
            )
    try:
        rows = database.rows(f"SELECT task_id, NOT NOT ({' '.join(pieces)}) FROM tasks", arguments)
        return {task_id: None if met is None else bool(met) for task_id, met in rows}
    except (sqlite3.OperationalError, ValueError):
        raise InputError(f"cannot read the condition {condition!r}; write it like 'NumberOfInstances < 5000'") from None
