"""Descriptions of tasks, datasets and studies, and OpenML's estimation procedures."""

import re
from typing import NamedTuple
from xml.etree.ElementTree import Element

from openmeta.data import kinds
from openmeta.exchange.wire.xml import Malformed, identifier, is_id, number, text, texts

CLASSIFICATION, REGRESSION, LEARNING_CURVE = 1, 2, 3
TASK_TYPES = {
    CLASSIFICATION: "Supervised Classification",
    REGRESSION: "Supervised Regression",
    LEARNING_CURVE: "Learning Curve",
}


class Procedure(NamedTuple):
    """`id` is 0 for one that OpenML does not list."""

    id: int
    task_type: int
    name: str
    type: str
    repeats: int | None = 1
    folds: int | None = None
    percentage: int | None = None

    @property
    def is_stratified(self) -> bool:
        return self.type == "crossvalidation" and self.task_type != REGRESSION


_FOR_CLASSES = {
    "1x10": Procedure(1, CLASSIFICATION, "10-fold Crossvalidation", "crossvalidation", 1, 10),
    "5x2": Procedure(2, CLASSIFICATION, "5 times 2-fold Crossvalidation", "crossvalidation", 5, 2),
    "10x10": Procedure(3, CLASSIFICATION, "10 times 10-fold Crossvalidation", "crossvalidation", 10, 10),
    "loo": Procedure(4, CLASSIFICATION, "Leave one out", "leaveoneout"),
    "holdout33": Procedure(6, CLASSIFICATION, "33% Holdout set", "holdout", percentage=33),
    "curve10": Procedure(13, LEARNING_CURVE, "10-fold Learning Curve", "crossvalidation", 1, 10),
    "curve10x10": Procedure(14, LEARNING_CURVE, "10 times 10-fold Learning Curve", "crossvalidation", 10, 10),
    "100x10": Procedure(23, CLASSIFICATION, "100 times 10-fold Crossvalidation", "crossvalidation", 100, 10),
    "1x4": Procedure(25, CLASSIFICATION, "4-fold Crossvalidation", "crossvalidation", 1, 4),
}
_FOR_NUMBERS = {
    name: _FOR_CLASSES[name]._replace(id=number, task_type=REGRESSION)
    for name, number in {"1x10": 7, "5x2": 8, "10x10": 9, "loo": 10, "holdout33": 12}.items()
}
# By the kind of task, and then by our name.
PROCEDURES = {kinds.CLASSIFICATION: _FOR_CLASSES, kinds.REGRESSION: _FOR_NUMBERS}
LISTED_PROCEDURES = [(name, each) for by_name in PROCEDURES.values() for name, each in by_name.items()]


def kind_of(task_type: int) -> str:
    return kinds.REGRESSION if task_type == REGRESSION else kinds.CLASSIFICATION


def procedure_of(name: str, kind: str) -> Procedure:
    """Return how OpenML would describe one of our procedures on this kind of task."""
    if name in PROCEDURES[kind]:
        return PROCEDURES[kind][name]
    task_type = REGRESSION if kind == kinds.REGRESSION else CLASSIFICATION
    if match := re.fullmatch(r"(curve)?(?:(\d+)x)?(\d+)", name):
        task_type = LEARNING_CURVE if match[1] and task_type == CLASSIFICATION else task_type
        return Procedure(0, task_type, name, "crossvalidation", int(match[2] or 1), int(match[3]))
    if match := re.fullmatch(r"holdout(\d+)", name):
        return Procedure(0, task_type, name, "holdout", percentage=int(match[1]))
    if match := re.fullmatch(r"custom(\d+)", name):
        return Procedure(0, task_type, name, "customholdout", 1, int(match[1]))
    return Procedure(0, task_type, name, name or "unknown", None)


class TaskDescription(NamedTuple):
    id: int
    type: str
    dataset_id: int
    target: str
    splits_url: str
    procedure: str  # as we write it: `1x10`
    fold_count: int | None  # over all repeats, where the procedure says and every row takes part in each

    @property
    def kind(self) -> str:
        return kinds.REGRESSION if self.type == TASK_TYPES[REGRESSION] else kinds.CLASSIFICATION


class DatasetDescription(NamedTuple):
    id: int
    name: str
    url: str
    md5: str  # empty if the server has none
    default_target: str
    unused_columns: tuple[str, ...]
    status: str
    parquet_url: str  # empty if the server offers none; one that it offers may not exist
    error: str  # why the server could not process it


class Feature(NamedTuple):
    name: str
    type: str  # numeric, nominal, string or date
    labels: tuple[str, ...]
    is_unused: bool  # a row id, or to be ignored
    missing: float | None


class StudyDescription(NamedTuple):
    id: int
    alias: str
    task_ids: list[int]
    setup_ids: list[int]
    run_ids: list[int]


def read_task(element: Element) -> TaskDescription:
    """Replies of earlier years lack the ids of the type and of the procedure, so neither is used."""
    task_type, source = text(element, "task_type"), "input/data_set/"
    method = "input/estimation_procedure/"
    repeats, folds, percentage = (
        int(value) if is_id(value := text(element, f"{method}parameter[@name='{name}']")) else None
        for name in ("number_repeats", "number_folds", "percentage")
    )
    kind, repeats, fold_count = text(element, method + "type"), repeats or 1, None
    if kind == "crossvalidation" and folds:
        is_curve = task_type == TASK_TYPES[LEARNING_CURVE]
        procedure = f"curve{folds}" if is_curve and repeats == 1 else f"{'curve' * is_curve}{repeats}x{folds}"
        fold_count = repeats * folds
    elif kind == "holdout" and percentage:
        procedure, fold_count = f"holdout{percentage}", repeats
    else:
        procedure = {"leaveoneout": "loo", "customholdout": f"custom{folds or 1}"}.get(kind, kind)
    return TaskDescription(
        identifier(element, "task_id"),
        task_type,
        identifier(element, source + "data_set_id") if task_type in TASK_TYPES.values() else 0,
        text(element, source + "target_feature"),
        text(element, method + "data_splits_url"),
        procedure,
        fold_count,
    )


def read_dataset_description(element: Element) -> DatasetDescription:
    checksum = text(element, "md5_checksum").lower()
    return DatasetDescription(
        identifier(element, "id"),
        text(element, "name"),
        text(element, "url"),
        checksum if re.fullmatch(r"[0-9a-f]{32}", checksum) else "",
        text(element, "default_target_attribute"),
        unused_columns(element),
        text(element, "status"),
        text(element, "parquet_url"),
        " ".join(text(element, "error").split())[:400],
    )


def unused_columns(description: Element) -> tuple[str, ...]:
    """Row ids and ignored columns. Some descriptions list several in one element, so both readings are given."""
    listed = texts(description, "row_id_attribute") + texts(description, "ignore_attribute")
    return tuple(dict.fromkeys([*listed, *(part.strip(" \"'") for each in listed for part in each.split(","))]))


def read_features(element: Element) -> list[Feature]:
    """Labels keep their spaces, as in the data."""
    return [
        Feature(
            text(each, "name"),
            text(each, "data_type"),
            tuple(label.text or "" for label in each.findall("nominal_value")),
            "true" in (text(each, "is_ignore"), text(each, "is_row_identifier")),
            number(each, "number_of_missing_values"),
        )
        for each in element.findall("feature")
    ]


def read_qualities(element: Element) -> dict[str, float | None]:
    return {text(each, "name"): number(each, "value") for each in element.findall("quality")}


def read_study(element: Element) -> StudyDescription:
    tasks, setups, runs = (texts(element, f"{kind}s/{kind}_id") for kind in ("task", "setup", "run"))
    if not all(map(is_id, tasks + setups + runs)):
        raise Malformed("a study lists an id that is no number")
    return StudyDescription(
        identifier(element, "id"),
        text(element, "alias"),
        *([int(each) for each in ids] for ids in (tasks, setups, runs)),
    )
