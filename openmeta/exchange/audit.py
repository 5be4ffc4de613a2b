"""Checking a pulled run against its own predictions."""

from dataclasses import replace

import numpy as np
import pandas as pd

from openmeta.data.arff import read_arff
from openmeta.data.predictions import Predictions
from openmeta.data.task import Task
from openmeta.errors import InputError
from openmeta.exchange.client import Client
from openmeta.exchange.failures import KeyRefused, Refusal
from openmeta.exchange.fetch import fetch_run
from openmeta.exchange.identity import confirm_server
from openmeta.exchange.pull import remote_id_of, task_on_server
from openmeta.exchange.wire.predictions import RowMismatch, Unscorable, read_predictions, target_values
from openmeta.exchange.wire.runs import RunDescription, as_measures
from openmeta.measures.scores import agree, score
from openmeta.store.runs import LOCAL
from openmeta.store.store import Store

SOUND = "sound"
_TRUTH_COLUMNS = ("correct", "truth")


def audit_run(store: Store, client: Client, run_id: int) -> dict[str, str]:
    """What is wrong with a pulled or published run of the cache, by kind of finding; empty if nothing is."""
    origin = store.runs.load(run_id).origin
    remote_id = remote_id_of(store, client, "run", run_id)
    if remote_id is None:
        raise InputError(
            f"run {run_id} has the origin {origin} and is not on {client.name}, so it cannot be audited there"
        )
    confirm_server(store, client)
    return record_audit(store, client, run_id, fetch_run(client, remote_id))


def record_audit(store: Store, client: Client, run_id: int, description: RunDescription) -> dict[str, str]:
    """Audit the run, and keep its predictions, with the measures that only they give, if it passes."""
    task = task_on_server(store, client, store.runs.load(run_id).task_id)
    predictions, findings = _examine(client, task, description)
    with store.transaction():
        run = store.runs.load(run_id)
        store.runs.put_parts(
            run_id, audit=findings or {SOUND: "its predictions fit the task and the server's measures"}
        )
        if predictions is not None and not findings and run.origin != LOCAL:
            scores = score(predictions, task.dataset)
            folds = {key: values | dict(run.folds.get(key, {})) for key, values in scores.folds.items()}
            measures = scores.pooled | dict(run.measures)
            store.runs.put(
                replace(run, status="ok", reason=None, measures=measures, folds=folds, predictions=predictions)
            )
    return findings


def _examine(client: Client, task: Task, run: RunDescription) -> tuple[Predictions | None, dict[str, str]]:
    if "predictions" not in run.files:
        return None, {"no predictions": "it has no predictions file"}
    try:
        frame = client.download(
            run.files["predictions"], "its predictions", lambda body: read_arff(body, "its predictions")
        )
        predictions = read_predictions(frame, task)
    except KeyRefused:
        raise
    except Refusal as error:
        if error.status not in (404, 410):  # That we may not read the file says nothing of the run.
            raise
        return None, {"no predictions": str(error)}
    except RowMismatch as error:
        return None, {"missing rows": str(error)}
    except InputError as error:
        return None, {"unscorable" if isinstance(error, Unscorable) else "unreadable": str(error)}
    return predictions, _compare_columns(frame, predictions, task) | _compare_measures(run, predictions, task)


def _compare_columns(frame: pd.DataFrame, predictions: Predictions, task: Task) -> dict[str, str]:
    column = next((name for name in _TRUTH_COLUMNS if name in frame), None)
    truth = task.dataset.y[predictions.row]

    def differs(name: str) -> np.ndarray:
        # Others write numbers to six decimals, or in single precision.
        return ~np.isclose(target_values(frame, name, task), truth, rtol=1e-6, atol=1e-6, equal_nan=True)

    if column is None or not (wrong := np.count_nonzero(differs(column))):
        return {}
    if not differs("prediction").any():
        what = "classes" if task.dataset.target.is_nominal else "values"
        return {"swapped columns": f"the true {what} are in the column 'prediction', and not in {column!r}"}
    return {"wrong truth": f"the column {column!r} differs from the dataset in {wrong} of {len(truth)} rows"}


def _compare_measures(run: RunDescription, predictions: Predictions, task: Task) -> dict[str, str]:
    """A value that only one side defines is no disagreement: engines differ on a class that is never predicted."""
    ours, (pooled, folds) = score(predictions, task.dataset), as_measures(run.evaluations, task.dataset.kind)
    places = [("", ours.pooled, pooled)]
    places += [(f" in repeat {key[0]} fold {key[1]}", ours.folds.get(key, {}), values) for key, values in folds.items()]
    gaps = [
        f"{name}{place} is {theirs[name]:.6g} on the server, but {value:.6g} by the predictions"
        for place, values, theirs in places
        for name, value in values.items()
        if not agree(theirs.get(name, value), value)
    ]
    return {"disagreement": gaps[0] + (f" (and {len(gaps) - 1} more)" if gaps[1:] else "")} if gaps else {}
