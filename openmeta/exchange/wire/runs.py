"""Runs and their evaluations."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from openmeta.data.kinds import CLASSIFICATION, REGRESSION
from openmeta.exchange.wire.flows import Setting
from openmeta.exchange.wire.xml import Malformed, identifier, is_id, number, text, texts
from openmeta.measures.catalogue import MEASURES, REGRESSION_SYNONYMS

FoldKey = tuple[int, int, int]

# What `run_details` begins with in a run that openmeta uploaded; a token that identifies the run follows.
OUR_MARK = "openmeta:"
TAG = re.compile(r"[A-Za-z0-9_.-]{1,64}")
SCORE_NAMES = {name: measure.openml_name for name, measure in MEASURES.items() if measure.openml_name}
# By the kind of task, the measure that the server has for every run that it has scored.
LEAD_MEASURES = {CLASSIFICATION: "accuracy", REGRESSION: "root_mean_squared_error"}
TIME_NAMES = {
    "cpu_seconds": "usercpu_time_millis",
    "fit_seconds": "usercpu_time_millis_training",
    "predict_seconds": "usercpu_time_millis_testing",
}
# Older runs say `recall` for what is now `weighted_recall`.
_OUR_NAMES = {theirs: ours for ours, theirs in (SCORE_NAMES | TIME_NAMES).items()} | {"recall": "recall"}


class Evaluation(NamedTuple):
    """Pooled if it has no `fold`."""

    name: str
    value: float | None
    repeat: int | None = None
    fold: int | None = None
    sample: int | None = None
    array_data: str | None = None

    def content(self) -> dict[str, Any]:
        place = {"@repeat": self.repeat, "@fold": self.fold, "@sample": self.sample}
        return place | {"name": self.name, "value": self.value, "array_data": self.array_data}


@dataclass(frozen=True)
class RunDescription:
    task_id: int
    flow_id: int
    settings: Sequence[Setting] = ()
    setup_string: str = ""
    error_message: str = ""  # the uploader's: the learner failed
    details: str = ""
    tags: Sequence[str] = ()
    evaluations: Sequence[Evaluation] = ()
    # The server gives these.
    error: str = ""  # why it could not score the run
    files: Mapping[str, str] = field(default_factory=dict)

    def content(self) -> dict[str, Any]:
        """The elements of an uploaded `run`, in the schema's order."""
        evaluations = [each.content() for each in self.evaluations]
        return {
            "task_id": self.task_id or None,
            "flow_id": self.flow_id,
            "setup_string": self.setup_string or None,
            "error_message": self.error_message or None,
            "run_details": self.details or None,
            "parameter_setting": [
                {"name": each.name, "value": each.value, "component": each.flow_id} for each in self.settings
            ],
            "tag": list(self.tags),
            "output_data": {"evaluation": evaluations} if evaluations else None,
        }


class ListedRun(NamedTuple):
    id: int
    task_id: int
    task_type: int
    setup_id: int
    flow_id: int
    uploaded: str
    error_message: str
    details: str


class ListedScore(NamedTuple):
    run_id: int
    dataset_id: int
    dataset_name: str
    value: float | None


def read_run(element: Element) -> RunDescription:
    flow_id = identifier(element, "flow_id")
    return RunDescription(
        task_id=identifier(element, "task_id") if text(element, "task_id") else 0,
        flow_id=flow_id,
        settings=[
            Setting(
                identifier(each, "component") if text(each, "component") else flow_id,
                text(each, "name"),
                text(each, "value"),
            )
            for each in element.findall("parameter_setting")
        ],
        setup_string=text(element, "setup_string"),
        error_message=text(element, "error_message"),
        details=text(element, "run_details"),
        tags=texts(element, "tag"),
        evaluations=[_read_evaluation(each) for each in element.findall("output_data/evaluation")],
        error=text(element, "error"),
        files={text(each, "name"): text(each, "url") for each in element.findall("output_data/file")},
    )


def _read_evaluation(element: Element) -> Evaluation:
    place = [element.get(name) for name in ("repeat", "fold", "sample")]
    if not all(each is None or is_id(each) for each in place):
        raise Malformed(f"an evaluation is for repeat, fold and sample {place}")
    repeat, fold, sample = (None if each is None else int(each) for each in place)
    array_data = text(element, "array_data") or None
    return Evaluation(text(element, "name"), number(element, "value"), repeat, fold, sample, array_data)


def read_run_list(element: Element) -> list[ListedRun]:
    return [
        ListedRun(
            identifier(each, "run_id"),
            identifier(each, "task_id"),
            identifier(each, "task_type_id") if text(each, "task_type_id") else 1,
            identifier(each, "setup_id"),
            identifier(each, "flow_id"),
            text(each, "upload_time"),
            text(each, "error_message"),
            text(each, "run_details"),
        )
        for each in element.findall("run")
    ]


def read_score_list(element: Element) -> list[ListedScore]:
    return [
        ListedScore(
            identifier(each, "run_id"), identifier(each, "data_id"), text(each, "data_name"), number(each, "value")
        )
        for each in element.findall("evaluation")
    ]


def with_synonyms(measures: dict[str, float], kind: str) -> dict[str, float]:
    """Return the server's measures, and for regression also `rmse` and `mae`, which are two of them."""
    names = REGRESSION_SYNONYMS if kind == REGRESSION else {}
    return measures | {ours: measures[theirs] for ours, theirs in names.items() if theirs in measures}


def as_measures(
    evaluations: Iterable[Evaluation], kind: str
) -> tuple[dict[str, float], dict[FoldKey, dict[str, float]]]:
    """Pooled and per-fold values under our names and in our units. Times add up over the folds."""
    pooled: dict[str, float] = {}
    folds: dict[FoldKey, dict[str, float]] = {}
    for each in evaluations:
        if each.value is not None and (name := _OUR_NAMES.get(each.name)):
            place = (
                pooled if each.fold is None else folds.setdefault((each.repeat or 0, each.fold, each.sample or 0), {})
            )
            place[name] = each.value / 1000 if name in TIME_NAMES else each.value
    for name in TIME_NAMES:
        if folds and all(name in fold for fold in folds.values()):
            pooled.setdefault(name, sum(fold[name] for fold in folds.values()))
    return with_synonyms(pooled, kind), {key: with_synonyms(values, kind) for key, values in folds.items()}


def as_evaluations(
    measures: Mapping[str, float], repeat: int | None = None, fold: int | None = None, sample: int | None = None
) -> Iterator[Evaluation]:
    """Those of our measures that OpenML has, under its names and in its units."""
    for name, value in measures.items():
        if name in SCORE_NAMES:
            yield Evaluation(SCORE_NAMES[name], value, repeat, fold, sample)
        elif name in TIME_NAMES:
            yield Evaluation(TIME_NAMES[name], value * 1000, repeat, fold, sample)
