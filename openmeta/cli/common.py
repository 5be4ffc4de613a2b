"""Options and output that several commands share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    import pandas as pd

    from openmeta.lab import Lab

Format = Annotated[
    Literal["table", "csv", "json", "markdown", "latex", "html"], typer.Option(help="How to print the table.")
]
Tasks = Annotated[list[str], typer.Option("--task", metavar="T...", help="An OpenML task id, or a name in the cache.")]
Suite = Annotated[str | None, typer.Option(metavar="S", help="An OpenML suite id, or a suite's name in the cache.")]
Where = Annotated[
    str | None, typer.Option(metavar="CONDITION", help='Only tasks that meet it, such as "NumberOfInstances < 5000".')
]

TaskKind = Literal["classification", "regression"]

_MAIN_COLUMNS = ["run_id", "task", "dataset", "setup", "origin", "protocol", "status"]
_MAIN_MEASURES = {"classification": ["accuracy"], "regression": ["rmse", "r2"]}


@dataclass(frozen=True)
class Settings:
    cache: str | None
    server: str | None


def open_lab(context: typer.Context) -> Lab:
    """The lab that the global options name; it is closed when the command ends."""
    from openmeta.lab import Lab

    return context.with_resource(Lab(context.obj.cache, context.obj.server))


def print_table(table: pd.DataFrame, format: str) -> None:
    from openmeta.analysis.tables import format_table

    print(format_table(table, format))


def print_results(results: pd.DataFrame, format: str) -> None:
    """Programs get every column of `results`, and people the main ones."""
    if format not in ("csv", "json"):
        usual = [name for kind in sorted({*results["kind"]}) or ["classification"] for name in _MAIN_MEASURES[kind]]
        measures = [results.attrs["measure"]] if "measure" in results.attrs else usual
        reason = ["reason"] if results["reason"].notna().any() else []
        results = results[list(dict.fromkeys([*_MAIN_COLUMNS, *measures, "cpu_seconds", *reason]))]
        results = results.replace({"setup": {r"warm_start=\[\{.*?\}\]": "warm_start=[…]"}}, regex=True)
    print_table(results, format)


def with_flags_repeated(words: Sequence[str]) -> list[str]:
    """Return `--flow j48 --flow oner` for `--flow j48 oner`, and likewise for tasks and runs."""
    repeated: list[str] = []
    flag = None
    for word in words:
        if word.startswith("-"):
            flag = word if word in ("--task", "--flow", "--run") else None
        elif flag and repeated[-1] != flag:
            repeated.append(flag)
        repeated.append(word)
    return repeated
