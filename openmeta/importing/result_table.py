"""A table whose columns have roles: other people's results, a task map, or an index of data files."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from openmeta.data.cells import GAPS, NUMBER, SUMMARY, as_number, read_numbers
from openmeta.data.columns import listed, plain_column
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
    "version": ("flow_version",),
    "audit": ("audit",),
    "file": ("file", "filename", "file_name", "path"),
    "target": ("target",),
    "name": ("name",),
    "ignore": ("ignore_attributes", "ignore", "ignore_columns"),
    "folds": ("folds", "folds_file", "fold_file"),
    "group_column": ("group_column",),
    "time_column": ("time_column",),
    "keep": ("keep", "keep_columns"),
}
# In an export of our view `results` these are the cache's keys, and would pass for OpenML's ids.
_OWN_KEYS = ("task_id", "dataset_id", "setup_id")
_KNOWN_PROPERTIES = ("group", "kind", "year", "cv_fold")  # These are looked up by name.
_WORDS: dict[str, Scalar] = {"true": True, "false": False, "none": None, "null": None}
_INTEGER = re.compile(r"-?\d{1,18}")
_THOUSANDS, _TWO_WAYS = r"[1-9]\d{0,2},\d{3}", "could be a fraction or thousands; use decimal points"
_DECIMAL = re.compile(r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
# What papers put around a score: bold type, marks of significance, and a spread or a rank behind it.
_MARK = r"(?:\\[a-z]*(?:bf|it|bm|line|emph|dagger|bullet|circ)\b|\\?%|[*†‡§•◦∘${}↑↓▲▼])+"
_MARKUP = rf"(?<!\d){_MARK}|{_MARK}(?![\d*{{}}$])"
_SPREAD = r"(?<=\d)[\s_^]*(?:(?:±|\+/?-|\\pm)\s*[\d.,]+(?:[eE]-?\d+)?|[(\[][-+±\d.,;–\s]+[)\]]|\^$)"
_FOOTNOTE = r"(?<=\d)(?:\s*[abcv⁰¹²³⁴-⁹ᵃᵇᶜ],?)+$"
_NO_RESULT = r"(?i)oo[mt]|dnf|t/?o|m/?o|time[- ]?out|mem[- ]?out|crash(ed)?|fail(ed)?|error"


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

    def __init__(self, path: Path, ignore: Sequence[str] = (), verbatim: Collection[str] = ("version",)) -> None:
        """The columns of the `verbatim` roles stay as they are written."""
        names = {name for role in verbatim for name in _USUAL_NAMES[role]}
        self.place = str(path)
        self.frame = read_frame(path, lambda name: name in ignore or plain_name(name) in names).reset_index(drop=True)
        self._units = self.frame.attrs.pop("units", {})
        if self.frame.empty:
            raise InputError(f"{path} has no rows")
        self.free = list(self.frame.columns)
        self.detected: dict[str, str] = {}
        self.is_export = set(self.free) >= {*_OWN_KEYS, "task", "flow_version"}
        if self.is_export:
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
        """Return a free column that has one of this role's usual names."""
        by_plain_name = {plain_name(name): name for name in self.free}
        return next((by_plain_name[name] for name in _USUAL_NAMES[role] if name in by_plain_name), None)

    def take(self, role: str, given: str | None = None) -> str | None:
        """Claim the column for a role: the given one, or else a usual one."""
        name = self.usual(role) if given is None else given
        if name is not None:
            self.detected[role] = self.claim(name)
        return name

    def take_keys(self, task: str | None, dataset: str | None) -> pd.DataFrame:
        """Return each row's `task`, `dataset` and `dataset_name`, as text; empty where the table does not say."""
        if dataset is not None:
            self.take("dataset", dataset)
        if task is None and {"openml_data_id", "repetition"} <= set(self.free):
            # The tool that exports OpenML studies in ASlib's layout puts task ids under this name.
            task = "openml_data_id"
        task = self.take("task", task)
        dataset = dataset or self.take("dataset")
        name = self.take("dataset name") if dataset else None
        if column := task or dataset:
            self._drop_summaries(column)
        keys = {"task": self.texts(task), "dataset": self.texts(dataset), "dataset_name": self.texts(name)}
        if column:
            self.require(keys["task" if task else "dataset"] != "", column, "is empty")
        return pd.DataFrame(keys)

    def texts(self, name: str | None) -> pd.Series:
        """Return a column as text, with 3.0 as `3`. A gap is empty text, as is all of a column that is not there."""
        if name is None:
            return pd.Series("", index=self.frame.index, dtype=object)
        codes, distinct = pd.factorize(self.frame[name])
        return pd.Series(
            np.array([*(label_text(each).strip() for each in distinct), ""], dtype=object)[codes], self.frame.index
        )

    def numbers(self, name: str) -> pd.Series:
        """Return a column as float64, without what papers put around a score."""
        cells = self._bare(name)
        if cells.dtype != "str":
            return cells
        self.require(self._are_numbers(name), name, "is not a number")
        readings = read_numbers(pa.array(cells))
        if len(readings) != 1:
            self.require(~cells.str.contains(","), name, _TWO_WAYS)
        return pd.Series(next(iter(readings.values())), cells.index).astype(float)

    def are_percentages(self, name: str) -> pd.Series:
        """Return whether each cell has a percent sign."""
        if self.frame[name].dtype.kind in "fiu":
            return pd.Series(self._units.get(name) == "%", self.frame.index)
        return self.texts(name).str.contains("%")

    def scalars(self, name: str) -> list[tuple[Scalar] | tuple[()]]:
        """Return a column's typed values, each in a tuple that is empty for a gap, since None is a value too."""
        codes, distinct = pd.factorize(self.frame[name])
        values = [(_scalar(label_text(each)),) for each in distinct]
        return [values[code] if code >= 0 else () for code in codes.tolist()]

    def properties(self) -> list[dict[str, Scalar]]:
        """Return the free columns by row, without gaps. Numbers beside words are numbers, and codes are text."""
        rows: list[dict[str, Scalar]] = [{} for _ in self.frame.index]
        for name in self.free:
            cells = self.texts(name)
            are_codes = self.frame[name].dtype.kind not in "fiu" and cells[cells != ""].str.match(NUMBER).all()
            numbers = {} if are_codes else {cell: self._property(name, cell) for cell in cells.unique()}
            self.require(~cells.map(numbers).isna() | ~cells.str.fullmatch(_THOUSANDS) | are_codes, name, _TWO_WAYS)
            heading = plain_name(name) if plain_name(name) in _KNOWN_PROPERTIES else name
            for row, cell in zip(rows, cells, strict=True):
                if cell:
                    row[heading] = cell if numbers.get(cell) is None else numbers[cell]
        return rows

    def _property(self, name: str, cell: str) -> int | float | None:
        number = as_number(cell.removesuffix("%").strip())
        return number / 100 if number and "%" in (cell[-1:], self._units.get(name)) else number

    def free_numeric(self) -> list[str]:
        """Return the free columns in which at least half of the values are numbers, or scores that start as one."""

        def is_numeric(name: str) -> bool:
            return not self._are_numbers(name).mean() < 0.5 or self.texts(name).str.match(r"\d*\.\d+\D*$").mean() >= 0.5

        return list(filter(is_numeric, self.free))

    def require(self, holds: pd.Series, column: str, otherwise: str) -> None:
        if not holds.all():
            row = int(holds.idxmin())
            value = self.frame[column].loc[row]
            shown = "" if pd.isna(value) else f" ({label_text(value)[:40]!r})"
            raise InputError(f"{self.place}, data row {row + 1}: the value of {column!r}{shown} {otherwise}")

    def _bare(self, name: str) -> pd.Series:
        column = plain_column(self.frame[name])
        if column.dtype.kind in "fiu":
            return column.astype(float)
        cells = self.texts(name).astype("str").str.replace(_MARKUP, "", regex=True)
        cells = cells.str.replace(_SPREAD, "", regex=True).str.strip()
        cells = cells.str.replace(_FOOTNOTE, "", regex=True)
        return cells.mask(cells.isin(GAPS) | cells.str.fullmatch(_NO_RESULT))

    def _are_numbers(self, name: str) -> pd.Series:
        cells = self._bare(name).dropna()
        return cells.str.match(NUMBER) if cells.dtype == "str" else cells.notna()

    def _drop_summaries(self, key: str) -> None:
        """Drop the rows that a paper adds to its datasets, such as Mean or Average rank."""
        names = self.texts(key)
        summaries = [name for name in names.unique() if SUMMARY.fullmatch(name)]
        if summaries and len(summaries) < names.nunique():
            self.frame = self.frame[~names.isin(summaries)]
            self.detected["skipped rows"] = listed(summaries)

    def description(self) -> str:
        """Return what was made of the columns, in one line."""
        roles = self.detected | ({"unused": listed(self.free)} if self.free else {})
        return f"{Path(self.place).name}: " + "; ".join(f"{role} = {column}" for role, column in roles.items())


def plain_name(heading: str) -> str:
    return re.sub(r"[\s.-]+", "_", heading.strip().lower())


def _scalar(text: str) -> Scalar:
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _DECIMAL.fullmatch(text) else _WORDS.get(text.lower(), text)
