"""A table of other people's results, and what its columns mean."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from openmeta.data.encoding import label_text
from openmeta.data.readers import read_frame
from openmeta.errors import InputError, unknown
from openmeta.flows.setup import Scalar

# For each role, the usual names of its column, the likeliest first.
_USUAL_NAMES = {
    "task": ("task_id", "openml_task_id", "tid", "task", "instance_id"),
    "dataset": ("openml_dataset_id", "dataset_id", "data_id", "did", "openmlid", "dataset", "data_set"),
    "dataset name": ("dataset_name", "data_name", "openml_name", "dataset", "name"),
    "flow": ("flow", "flow_name", "algorithm", "learner", "classifier", "model", "method"),
    "setup": ("setup", "setup_id"),
    "score": ("score", "value"),
    "measure": ("measure", "metric", "function"),
    "status": ("runstatus", "status"),
    "protocol": ("protocol",),
    "repetition": ("repetition", "repeat", "run_id"),
}
# In an export of our view `results` these are the cache's keys, and would pass for OpenML's ids.
_OWN_KEYS = ("task_id", "dataset_id", "setup_id")
_WORDS: dict[str, Scalar] = {"true": True, "false": False, "none": None, "null": None}
_INTEGER = re.compile(r"-?\d{1,18}")
_DECIMAL = re.compile(r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Hints:
    """What the user said of a table; see `import_results`."""

    kind: Literal["scores", "qualities"] | None = None
    task: str | None = None
    dataset: str | None = None
    flow: str | None = None
    score: str | None = None
    measure: str | None = None
    status: str | None = None
    parameters: Sequence[str] = ()
    ignore: Sequence[str] = ()
    percent: bool = False


class ResultTable:
    """Hands out each column once, for one role, and keeps a note of that for the user."""

    def __init__(self, path: Path, ignore: Sequence[str] = ()) -> None:
        self.place = str(path)
        self.frame = read_frame(path)
        if self.frame.empty:
            raise InputError(f"{path} has no rows")
        self.free = list(self.frame.columns)
        self.detected: dict[str, str] = {}
        if set(self.free) >= {*_OWN_KEYS, "task", "flow_version"}:
            ignore = list(dict.fromkeys([*ignore, *_OWN_KEYS]))
        for name in ignore:
            self.claim(name)

    def claim(self, name: str) -> str:
        if name not in self.frame:
            raise unknown("column", name, self.frame.columns, f"in {self.place}")
        if name not in self.free:
            raise InputError(f"{self.place}: column {name!r} is given two meanings")
        self.free.remove(name)
        return name

    def usual(self, role: str) -> str | None:
        """A free column that has one of this role's usual names."""
        by_plain_name = {re.sub(r"[\s.-]+", "_", name.strip().lower()): name for name in self.free}
        return next((by_plain_name[name] for name in _USUAL_NAMES[role] if name in by_plain_name), None)

    def take(self, role: str, given: str | None = None) -> str | None:
        """The column for a role: the given one, or else a usual one."""
        name = self.usual(role) if given is None else given
        if name is not None:
            self.detected[role] = self.claim(name)
        return name

    def take_keys(self, task: str | None, dataset: str | None) -> pd.DataFrame:
        """Each row's `task`, `dataset` and `dataset_name`, as text; empty where the table does not say."""
        if dataset is not None:
            self.take("dataset", dataset)
        if task is None and {"openml_data_id", "repetition"} <= set(self.free):
            # The tool that exports OpenML studies in ASlib's layout puts task ids under this name.
            task = "openml_data_id"
        task = self.take("task", task)
        dataset = dataset or self.take("dataset")
        name = self.take("dataset name") if dataset else None
        keys = {"task": self.texts(task), "dataset": self.texts(dataset), "dataset_name": self.texts(name)}
        if column := task or dataset:
            self.require(keys["task" if task else "dataset"] != "", column, "is empty")
        return pd.DataFrame(keys)

    def texts(self, name: str | None) -> pd.Series:
        """A column as text, with 3.0 as `3`. A gap is empty text, as is all of a column that is not there."""
        if name is None:
            return pd.Series("", index=self.frame.index, dtype=object)
        codes, distinct = pd.factorize(self.frame[name])
        return pd.Series(np.array([*(label_text(each).strip() for each in distinct), ""], dtype=object)[codes])

    def numbers(self, name: str) -> pd.Series:
        column = self.frame[name]
        if column.dtype.kind == "f":
            return column
        numbers = pd.to_numeric(column.astype("str"), errors="coerce").astype(float)
        self.require(numbers.notna() | column.isna(), name, "is not a number")
        return numbers

    def scalars(self, name: str) -> list[tuple[Scalar] | tuple[()]]:
        """A column's typed values, each in a tuple that is empty for a gap, since None is a value too."""
        codes, distinct = pd.factorize(self.frame[name])
        values = [(_scalar(label_text(each)),) for each in distinct]
        return [values[code] if code >= 0 else () for code in codes.tolist()]

    def free_numeric(self) -> list[str]:
        return [name for name in self.free if self.frame[name].dtype.kind == "f"]

    def require(self, holds: pd.Series, column: str, otherwise: str) -> None:
        if not holds.all():
            row = int(holds.idxmin())
            value = self.frame[column].iloc[row]
            shown = "" if pd.isna(value) else f" ({label_text(value)[:40]!r})"
            raise InputError(f"{self.place}, data row {row + 1}: the value of {column!r}{shown} {otherwise}")

    def description(self) -> str:
        """What was made of the columns, in one line."""
        roles = self.detected | ({"unused": listed(self.free)} if self.free else {})
        return f"{Path(self.place).name}: " + "; ".join(f"{role} = {column}" for role, column in roles.items())


def listed(names: Sequence[str]) -> str:
    return ", ".join(names[:12]) + (f" and {len(names) - 12} more" if len(names) > 12 else "")


def _scalar(text: str) -> Scalar:
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _DECIMAL.fullmatch(text) else _WORDS.get(text.lower(), text)
