"""Scenarios of ASlib, the algorithm selection library: a folder of ARFF files with a description."""

from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from openmeta.errors import InputError
from openmeta.importing.layouts import Contents, known_measure, read_qualities, read_scores
from openmeta.importing.result_table import Hints, ResultTable

_PENALTY = 10  # PAR10: an unsolved instance costs ten times the cutoff.


def read_scenario(folder: Path, hints: Hints, contents: Contents) -> None:
    """Add the runs, and the features and folds if the scenario has them. `hints` are about the runs."""
    runs_file = _find(folder, "algorithm_runs.arff")
    if runs_file is None:
        raise InputError(f"{folder} is no ASlib scenario, as it has no algorithm_runs.arff; name a table in it")
    runs = ResultTable(runs_file, hints.ignore)
    description = _description(folder / "description.txt")
    stated = {} if hints.score or hints.measure else _per_measure(description, "maximize")
    contents.is_scenario = True
    contents.higher_is_better = {
        column: maximize for column, maximize in stated.items() if type(maximize) is bool and not known_measure(column)
    }
    keys = runs.take_keys(hints.task, hints.dataset)
    scored = _score_unsolved(runs, description, hints)
    read_scores(runs, keys, hints, contents, {column: known_measure(column) or column for column in stated}, scored)

    if features_file := _find(folder, "feature_values.arff"):
        features = ResultTable(features_file)
        read_qualities(features, features.take_keys(hints.task, hints.dataset), contents)
    if folds_file := _find(folder, "cv.arff"):
        folds = ResultTable(folds_file)
        tasks = folds.take_keys(hints.task, hints.dataset)["task"]
        repetitions = folds.texts(folds.claim("repetition"))
        for task, repetition, fold in zip(tasks, repetitions, folds.scalars(folds.claim("fold")), strict=True):
            name = "cv_fold" if repetition == "1" else f"cv_fold_{repetition}"
            contents.properties.setdefault(task, {})[name] = fold[0] if fold else None
        folds.detected["property cv_fold"] = "fold"
        contents.detected.append(folds.description())


def _find(folder: Path, name: str) -> Path | None:
    return next((path for path in (folder / name, folder / f"{name}.gz") if path.exists()), None)


def _score_unsolved(runs: ResultTable, description: dict[str, Any], hints: Hints) -> list[str]:
    """Turn runtimes into PAR10, and return the statuses beside `ok` whose rows then have a score."""
    types = _per_measure(description, "performance_type")
    times = [column for column in runs.free if types.get(column) == "runtime"]
    cutoff = pd.to_numeric(str(description.get("algorithm_cutoff_time")), errors="coerce")
    if not (times and cutoff > 0):
        return []
    status = runs.texts(hints.status if hints.status in runs.free else runs.usual("status")).str.lower()
    is_unsolved = ~status.isin(["ok", ""])
    for column in times:
        seconds = runs.numbers(column)
        runs.frame[column] = seconds.mask(is_unsolved | (seconds > cutoff), _PENALTY * cutoff)
        runs.detected[f"{column} of an unsolved instance"] = f"{_PENALTY * cutoff:g} (PAR10)"
    return status[is_unsolved].unique().tolist()


def _per_measure(description: dict[str, Any], field: str) -> dict[str, Any]:
    """Return what a field of the description says of each column of scores."""
    names, values = (
        each if isinstance(each, list) else [each]
        for each in (description.get("performance_measures", []), description.get(field))
    )
    return dict.fromkeys(map(str, names)) | dict(zip(map(str, names), values, strict=False))


def _description(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    try:
        description = yaml.safe_load(path.read_bytes())
    except (OSError, RecursionError, yaml.YAMLError) as error:
        raise InputError(f"cannot read {path}: {' '.join(str(error).split())}") from None
    if not isinstance(description, dict) or not description.get("performance_measures"):
        raise InputError(f"{path} does not list its performance_measures")
    return description
