"""The trace of a search: what was tried in each fold, how it scored, and what was chosen."""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

import pandas as pd

from openmeta.data.arff import write_arff
from openmeta.exchange.wire.predictions import Unscorable, whole_numbers
from openmeta.exchange.wire.xml import identifier, number, text

_PLACE = ("repeat", "fold", "iteration")
_PARAMETER = "parameter_"


class TraceRow(NamedTuple):
    repeat: int
    fold: int
    iteration: int
    parameters: str  # JSON: from `parameter_<name>` to the value as text
    score: float | None
    selected: bool


def read_trace(element: Element) -> list[TraceRow]:
    return [
        TraceRow(
            identifier(each, "repeat"),
            identifier(each, "fold"),
            identifier(each, "iteration"),
            text(each, "setup_string"),
            number(each, "evaluation"),
            text(each, "selected") == "true",
        )
        for each in element.findall("trace_iteration")
    ]


def write_trace_file(rows: Sequence[TraceRow]) -> bytes:
    frame = pd.DataFrame(rows)
    parameters = pd.DataFrame([json.loads(each) for each in frame["parameters"]], dtype="str")
    frame["evaluation"] = frame["score"].astype(float)
    frame["selected"] = pd.Categorical.from_codes(1 - frame["selected"].astype(int), ["true", "false"])
    return write_arff(pd.concat([frame[[*_PLACE, "evaluation", "selected"]], parameters], axis="columns"), "trace")


def trace_parameters(parameters: Mapping[str, object]) -> str:
    return json.dumps({_PARAMETER + name: json.dumps(value) for name, value in parameters.items()})


def read_trace_file(frame: pd.DataFrame) -> list[TraceRow]:
    required = (*_PLACE, "evaluation", "selected")
    names = [name for name in frame if name.startswith(_PARAMETER)]
    if not names or not all(name in frame for name in required) or frame.shape[1] > len(required) + len(names) + 1:
        raise Unscorable(f"A trace needs {', '.join(required)} and {_PARAMETER} columns, and may have one other")
    places = [whole_numbers(frame, name).tolist() for name in _PLACE]
    parameters = [json.dumps(row) for row in frame[names].astype("str").fillna("?").to_dict("records")]
    scores = [None if pd.isna(each) else each for each in pd.to_numeric(frame["evaluation"], errors="coerce").tolist()]
    selected = (frame["selected"].astype("str") == "true").tolist()
    return [TraceRow(*row) for row in zip(*places, parameters, scores, selected, strict=True)]
