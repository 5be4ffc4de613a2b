"""The hard rows of whatever a user names: a task, a file or a DataFrame."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from openmeta.analysis.hard_rows import hard_rows
from openmeta.analysis.pulled_hardness import pulled_hardness
from openmeta.analysis.result import Result
from openmeta.data.readers import left_out_columns
from openmeta.errors import InputError
from openmeta.exchange.client import Client
from openmeta.experiments.sources import dataset_from
from openmeta.store.store import Store


def find_hard_rows(
    store: Store,
    client: Client,
    source: Any,
    target: str | None,
    name: str | None,
    ignore: Sequence[str],
    members: Sequence[Any],
    folds: int,
    pulled: bool,
) -> Result:
    if pulled:
        if isinstance(source, Path | pd.DataFrame) or target or ignore or folds != 10:
            raise InputError("pulled runs judge a task as it is, so name one, and no target, columns or folds")
        return pulled_hardness(store, store.tasks.find(getattr(source, "task_id", source), client.name), members)
    dataset, task_id = dataset_from(store, client, source, target, name, ignore)
    if task_id is not None:
        return hard_rows(store, dataset, members, folds)
    return hard_rows(store, dataset, members, folds, left_out_columns(source, dataset))
