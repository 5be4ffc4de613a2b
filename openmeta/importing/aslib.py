"""Scenarios of ASlib, the algorithm selection library: a folder of ARFF files with a description."""

from pathlib import Path

import yaml

from openmeta.errors import InputError
from openmeta.importing.layouts import Contents, known_measure, read_qualities, read_scores
from openmeta.importing.result_table import Hints, ResultTable


def read_scenario(folder: Path, hints: Hints, contents: Contents) -> None:
    """Add the runs, and the features and folds if the scenario has them. `hints` are about the runs."""
    runs_file = _find(folder, "algorithm_runs.arff")
    if runs_file is None:
        raise InputError(f"{folder} is no ASlib scenario, as it has no algorithm_runs.arff; name a table in it")
    runs = ResultTable(runs_file, hints.ignore)
    stated = {} if hints.score or hints.measure else _performance_measures(folder / "description.txt")
    measures = {column: known_measure(column) or column for column in stated}
    contents.higher_is_better = {
        column: maximize for column, maximize in stated.items() if maximize is not None and not known_measure(column)
    }
    keys = runs.take_keys(hints.task, hints.dataset)
    read_scores(runs, keys, hints, contents, measures)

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


def _performance_measures(path: Path) -> dict[str, bool | None]:
    """The columns that hold scores, and whether each is to be maximised, by the description's word."""
    if not path.exists():
        return {}
    try:
        description = yaml.safe_load(path.read_bytes())
    except (OSError, RecursionError, yaml.YAMLError) as error:
        raise InputError(f"cannot read {path}: {' '.join(str(error).split())}") from None
    fields = description if isinstance(description, dict) else {}
    names, maximize = (
        each if isinstance(each, list) else [each] for each in map(fields.get, ("performance_measures", "maximize"))
    )
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"{path} does not list its performance_measures")
    said = {name: each for name, each in zip(names, maximize, strict=False) if isinstance(each, bool)}
    return {str(name): said.get(name) for name in names}
