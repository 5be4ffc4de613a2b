"""Finding tasks on a server."""

import re
from typing import Any
from xml.etree.ElementTree import Element

import pandas as pd

from openmeta.data import kinds
from openmeta.errors import InputError
from openmeta.exchange.client import Client
from openmeta.exchange.listing import every_row
from openmeta.exchange.wire import xml
from openmeta.exchange.wire.tasks import CLASSIFICATION, LISTED_PROCEDURES, REGRESSION

_COUNTS = {"instances": "NumberOfInstances", "features": "NumberOfFeatures", "classes": "NumberOfClasses"}
_PROCEDURE_NAMES = {str(each.id): name for name, each in LISTED_PROCEDURES}


def search_tasks(
    client: Client,
    *,
    name: str | None = None,
    instances: int | str | None = None,
    features: int | str | None = None,
    classes: int | str | None = None,
    tag: str | None = None,
    kind: str | None = None,
) -> pd.DataFrame:
    """Return the server's tasks of a `kind`, by default classification, on active datasets.

    `name` is a dataset's whole name. A count is a number or a range: `100..500`, `..500`, `100..`.
    Features include the target.
    """
    filters = {
        "type": REGRESSION if kind == kinds.REGRESSION else CLASSIFICATION,
        "data_name": name or None,
        "tag": tag or None,
    }
    for what, count in zip(_COUNTS, (instances, features, classes), strict=True):
        if count is not None:
            if not (match := re.fullmatch(r"([0-9]{1,15})|([0-9]{0,15})\.\.([0-9]{0,15})", str(count))):
                raise InputError(f"{what} must be a number or a range such as 100..500, not {count!r}")
            filters[f"number_{what}"] = match[1] or f"{match[2] or 0}..{match[3] or 10**15}"
    rows = every_row(client, "task", filters, read_task_list)
    table = pd.DataFrame(rows, columns=["task", "dataset", "dataset_id", "target", "procedure", *_COUNTS])
    return table.astype(dict.fromkeys(_COUNTS, "Int64"))


def read_task_list(element: Element) -> list[tuple[Any, ...]]:
    return [
        (
            xml.identifier(task, "task_id"),
            xml.text(task, "name"),
            xml.identifier(task, "did"),
            xml.text(task, "input[@name='target_feature']"),
            _PROCEDURE_NAMES.get(procedure := xml.text(task, "input[@name='estimation_procedure']"), procedure),
            *(xml.number(task, f"quality[@name='{quality}']") for quality in _COUNTS.values()),
        )
        for task in element.findall("task")
    ]
