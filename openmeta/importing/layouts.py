"""Read the layouts in which people keep scores and qualities into one tidy form. Nothing here writes."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from openmeta.data.cells import SUMMARY
from openmeta.data.columns import listed
from openmeta.errors import InputError, unknown
from openmeta.flows.setup import Scalar
from openmeta.importing.result_table import Hints, ResultTable
from openmeta.measures.catalogue import MEASURES, measure_name
from openmeta.qualities.catalogue import DEFINITIONS, is_landmarker

_TASK_COLUMN = re.compile(r"(?:.*[\W_])?task[\W_]?(\d+)", re.IGNORECASE)
_SPREAD_COLUMN = re.compile(r"(.+?)[\W_]+(?:std|stdev|std[\W_]?dev|sd|sem?|ci|var|rank)\W*", re.IGNORECASE)
_FLOW_RELATION = re.compile(r"openml-meta-(flow-\d+)")
_FAILURES = ("timeout", "memout", "crash", "failed")
_NOT_QUALITIES = ("version", "uploader", "file_id")
_FRACTIONS = {name for name, measure in MEASURES.items() if measure.higher_is_better} - {"number_of_instances"}


class Key(NamedTuple):
    """Where a row belongs. At least one of the first two is not empty."""

    task: str
    dataset: str = ""
    dataset_name: str = ""


class SetupName(NamedTuple):
    flow: str
    setup: str = ""  # a server's id, an expression, or nothing
    parameters: tuple[tuple[str, Scalar], ...] = ()
    version: str = ""


class ScoreRow(NamedTuple):
    key: Key
    setup: SetupName
    repetition: str  # unique within a key and setup
    protocol: str
    failure: str | None
    measures: dict[str, float]  # beside a failure, the score that a scenario gives it
    failed_audit: bool = False


@dataclass
class Contents:
    """All that is to be imported."""

    scores: list[ScoreRow] = field(default_factory=list)
    qualities: dict[Key, dict[str, float | None]] = field(default_factory=dict)
    properties: dict[str, dict[str, Scalar]] = field(default_factory=dict)  # by task
    higher_is_better: dict[str, bool] = field(default_factory=dict)  # by measure, where the file says
    kinds: dict[str, str] = field(default_factory=dict)  # by task, where an export says
    is_scenario: bool = False
    skipped: int = 0
    detected: list[str] = field(default_factory=list)


def read_table(table: ResultTable, hints: Hints, contents: Contents) -> None:
    """Add a table of scores or of qualities to `contents`."""
    keys = table.take_keys(hints.task, hints.dataset)
    is_about_scores = hints.score or hints.measure or hints.flow or table.usual("flow") or table.usual("score")
    if hints.kind:
        holds_scores = hints.kind == "scores"
    elif is_about_scores or _measure_columns(table) or _task_columns(table):
        holds_scores = True
    elif any(name in DEFINITIONS or is_landmarker(name) for name in table.free):
        holds_scores = False
    else:
        raise InputError(
            f"{table.place}: cannot tell what the columns {listed(table.free)} hold; give --score and --flow to name "
            "columns, --measure alone if each column has one flow's scores, or --kind qualities"
        )
    if holds_scores:
        read_scores(table, keys, hints, contents)
    else:
        read_qualities(table, keys, contents)


def read_qualities(table: ResultTable, keys: pd.DataFrame, contents: Contents) -> None:
    _require_keys(table)
    repeated = table.take("repetition")
    names = [table.claim(name) for name in table.free_numeric() if name.lower() not in _NOT_QUALITIES]
    if not names:
        raise InputError(f"{table.place} has no numeric column that could be a quality")
    if not repeated:
        table.require(~keys.duplicated(), table.detected.get("task") or table.detected["dataset"], "comes twice")
    values = pd.DataFrame({name: table.numbers(name) for name in names}).replace([np.inf, -np.inf], np.nan)
    means = values.groupby([keys[name] for name in keys], sort=False).mean()
    for key, row in zip(means.index, means.to_numpy().tolist(), strict=True):
        contents.qualities[Key(*key)] = {
            name: None if value != value else value for name, value in zip(names, row, strict=True)
        }
    table.detected["qualities"] = f"{len(names)} columns"
    contents.detected.append(table.description())


def read_scores(
    table: ResultTable,
    keys: pd.DataFrame,
    hints: Hints,
    contents: Contents,
    measures: Mapping[str, str] | None = None,
    scored: Collection[str] = (),
) -> None:
    """Add a table's runs. `measures` maps columns to measures, and the `scored` failures keep their scores."""
    if any(name.lower() == "fold" for name in table.free):
        raise InputError(f"{table.place} has a row per fold; import a table with a row per run, or --ignore fold")
    for name in hints.parameters:
        table.claim(name)
    status = table.texts(table.take("status", hints.status)).str.lower()
    is_ok = status.isin(["ok", *scored]) if "status" in table.detected else status == ""
    flow_column = hints.flow if hints.flow in table.frame or table.usual("flow") else None
    flows = table.texts(table.take("flow", flow_column))
    protocols = table.texts(table.take("protocol")).str.lower()
    runs = keys.assign(
        flow=flows,
        setup=table.texts(table.take("setup")),
        repetition=table.texts(table.take("repetition")),
        protocol=np.where(protocols == "optimistic", "optimistic", "standard"),
        failure=status.where(status.isin([*_FAILURES, *scored]), ""),
        version=table.texts(table.take("version")),
        failed_audit=table.texts(table.take("audit")).str.lower() == "failed",
    )
    if table.is_export and "kind" in table.free:
        contents.kinds = dict(zip(keys["task"], table.texts(table.claim("kind")), strict=True))
    blocks = _blocks(table, hints, measures)
    if "flow" in table.detected:
        table.require(flows != "", table.detected["flow"], "is empty")
    elif "flow" not in blocks[0].fixed:
        runs["flow"] = table.detected["flow name"] = _flow_name(table, hints)
    if "task" not in blocks[0].fixed:
        _require_keys(table)
    runs["parameters"] = _parameters(table, hints, runs, blocks[0])
    before = len(contents.scores)
    _collect(table, runs, blocks, is_ok, hints.percent, contents)
    if not any(row.measures for row in contents.scores[before:]):
        cause = f"the status is {listed(status.unique().tolist())}, never ok" if not is_ok.any() else "all are empty"
        raise InputError(f"{table.place} has no score to import: {cause}")
    contents.detected.append(table.description())


class _Block(NamedTuple):
    """A run for each row of the table. A wide table has a block per column, whose name fixes the task or flow."""

    columns: dict[str, str | pd.Series]  # to the measure that each holds, or to each row's
    fixed: dict[str, str]


def _blocks(table: ResultTable, hints: Hints, known: Mapping[str, str] | None) -> list[_Block]:
    if known:
        columns: dict[str, str | pd.Series] = {table.claim(column): measure for column, measure in known.items()}
    elif hints.score is None and (by_task := _task_columns(table)):
        measure = _stated_measure(table, hints)
        table.detected[measure] = f"{len(by_task)} columns, one per task"
        return [_Block({table.claim(column): measure}, {"task": task}) for column, task in by_task.items()]
    elif hints.score is None and (named := _measure_columns(table, hints.measure)):
        columns = {table.claim(column): measure for column, measure in named.items()}
    elif score := hints.score or table.usual("score"):
        columns = {score: _measure_of(table, hints, score)}
    elif hints.flow is None and "flow" not in table.detected and (by_flow := table.free_numeric()):
        measure = _stated_measure(table, hints)
        by_flow = [each for each in by_flow if not ((of := _SPREAD_COLUMN.fullmatch(each)) and of[1] in by_flow)]
        while len(by_flow) > 1 and SUMMARY.fullmatch(by_flow[-1]):
            by_flow.pop()
        table.detected[measure] = f"{len(by_flow)} columns, one per flow"
        return [_Block({table.claim(column): measure}, {"flow": column}) for column in by_flow]
    else:
        raise InputError(f"{table.place}: cannot tell which column holds the score; name one with --score")
    for column, held in columns.items():
        table.detected[held if isinstance(held, str) else "score"] = column
    return [_Block(columns, {})]


def known_measure(text: str) -> str | None:
    with suppress(InputError):
        return measure_name(text)
    return None


def _measure_columns(table: ResultTable, only: str | None = None) -> dict[str, str]:
    named = {column: measure for column in table.free if (measure := known_measure(column))}
    return {column: measure for column, measure in named.items() if not only or measure == known_measure(only)}


def _task_columns(table: ResultTable) -> dict[str, str]:
    if "task" in table.detected:
        return {}
    return {column: str(int(match[1])) for column in table.free if (match := _TASK_COLUMN.fullmatch(column))}


def _stated_measure(table: ResultTable, hints: Hints) -> str:
    if hints.measure is None:
        raise InputError(f"{table.place} does not say what its scores measure; give it, as in --measure accuracy")
    return measure_name(hints.measure)


def _measure_of(table: ResultTable, hints: Hints, score: str) -> str | pd.Series:
    table.claim(score)
    if hints.measure is None and (measure := known_measure(score)):
        return measure
    if hints.measure in table.free or (hints.measure is None and table.usual("measure")):
        column = table.take("measure", hints.measure)
        names = table.texts(column)
        table.require(names != "", str(column), "is empty")
        return names.map({name: known_measure(name) or name for name in names.unique()})
    return _stated_measure(table, hints)


def _flow_name(table: ResultTable, hints: Hints) -> str:
    if hints.flow:
        return hints.flow
    if match := _FLOW_RELATION.fullmatch(table.frame.attrs.get("relation") or ""):
        return match[1]
    raise InputError(f"{table.place} does not say whose scores these are; give --flow with a column or a flow's name")


def _require_keys(table: ResultTable) -> None:
    if "task" not in table.detected and "dataset" not in table.detected:
        raise InputError(
            f"{table.place}: cannot tell which of {listed(list(table.frame.columns))} says what a row is about; "
            "name that column with --task or --dataset"
        )


def _parameters(table: ResultTable, hints: Hints, runs: pd.DataFrame, block: _Block) -> pd.Series:
    """Return each row's (name, value) pairs. Beside a column of flows others may be anything, so none is guessed."""
    names = list(hints.parameters)
    if not names and "flow name" in table.detected:
        names = [table.claim(name) for name in list(table.free)]
    if not names and table.free:
        per_row = {name: each for name, each in block.columns.items() if not isinstance(each, str)}
        if runs.assign(**{f"measure {name}": each for name, each in per_row.items()}).duplicated().any():
            raise InputError(
                f"{table.place} has several rows for one flow and task; "
                f"say with --parameter or --ignore what {listed(table.free)} are"
            )
    if not names:
        return pd.Series([()] * len(runs), runs.index)
    table.detected["parameters"] = listed(names)
    columns = [[cell and (name, cell[0]) for cell in table.scalars(name)] for name in names]
    return pd.Series([tuple(filter(None, row)) for row in zip(*columns, strict=True)], runs.index)


def _checked_scores(table: ResultTable, column: str, measures: pd.Series, is_ok: pd.Series, percent: bool) -> pd.Series:
    # What a row without a result carries is no score, whatever it is.
    table.frame[column] = table.frame[column].where(is_ok)
    values, is_fraction = table.numbers(column), measures.isin(_FRACTIONS)
    table.require(~np.isinf(values), column, "is infinite")
    values = values.mask(table.are_percentages(column) | (is_fraction & percent), values / 100)
    lowest = np.select([measures == "r2", measures.isin(["kappa", "mcc"])], [-np.inf, -1], 0)
    advice = "is not between 0 and 100" if percent else "is not between 0 and 1; for percentages give --percent"
    table.require(~(is_fraction & ((values > 1 + 1e-9) | (values < lowest))), column, advice)
    return values


def _collect(
    table: ResultTable, runs: pd.DataFrame, blocks: list[_Block], is_ok: pd.Series, percent: bool, contents: Contents
) -> None:
    # Rows that agree in all else are repeats of a run, unless they give different measures of it.
    merged: dict[tuple[Key, SetupName, str], list[ScoreRow]] = {}
    for block in blocks:
        cells = []
        for column, measure in block.columns.items():
            names = pd.Series(measure, index=runs.index)
            cells.append(
                zip(names.tolist(), _checked_scores(table, column, names, is_ok, percent).tolist(), strict=True)
            )
        rows = zip(*(column.tolist() for _, column in runs.assign(**block.fixed).items()), strict=True)
        for row, *scores in zip(rows, *cells, strict=True):
            (
                task,
                dataset,
                dataset_name,
                flow,
                setup,
                repetition,
                protocol,
                failure,
                version,
                failed_audit,
                parameters,
            ) = row
            measures = {name: value for name, value in scores if value == value}
            if not measures and not failure:
                contents.skipped += 1
                continue
            key, name = Key(task, dataset, dataset_name), SetupName(flow, setup, parameters, version)
            repeats = merged.setdefault((key, name, repetition), [])
            is_long = "measure" in table.detected and measures
            lacking = (each for each in repeats if each.measures and each.measures.keys().isdisjoint(measures))
            if is_long and (same_run := next(lacking, None)):
                same_run.measures.update(measures)
            else:
                label = f"{repetition}#{len(repeats)}" if repeats else repetition
                repeats.append(ScoreRow(key, name, label, protocol, failure or None, measures, failed_audit))
    contents.scores += [row for repeats in merged.values() for row in repeats]


def read_task_map(table: ResultTable) -> tuple[dict[str, Key], dict[str, dict[str, Scalar]]]:
    """Return each task's dataset, and its other columns as properties."""
    keys = table.take_keys(None, None)
    for role in ("task", "dataset"):
        if role not in table.detected:
            raise unknown("column", f"{role}_id", table.frame.columns, f"in the task map {table.place}")
    table.require(~keys["task"].duplicated(), table.detected["task"], "comes twice")
    properties = dict(zip(keys["task"], table.properties(), strict=True))
    return {row[0]: Key(*row) for row in keys.itertuples(index=False)}, properties
