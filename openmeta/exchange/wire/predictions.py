"""The predictions file of a run, and the rules by which the server accepts it for scoring."""

from typing import Any

import numpy as np
import pandas as pd

from openmeta.data.arff import write_arff
from openmeta.data.predictions import Predictions
from openmeta.data.task import Task
from openmeta.errors import InputError

# Rounding may leave a confidence a little above one; the server's scoring breaks down not far beyond.
_HIGHEST_CONFIDENCE = 1.001


class Unscorable(InputError):
    """The server would reject these predictions."""


class RowMismatch(Unscorable):
    """The predicted rows are not the task's test rows."""


def write_predictions(predictions: Predictions, task: Task) -> bytes:
    classes, truth = pd.Index(task.dataset.classes, dtype="str"), task.dataset.y[predictions.row]
    columns: dict[str, Any] = {
        "repeat": predictions.repeat,
        "fold": predictions.fold,
        "sample": predictions.sample,
        "row_id": predictions.row,
    }
    if task.dataset.target.is_nominal:
        columns["prediction"] = pd.Categorical.from_codes(predictions.predicted, classes)
        columns["correct"] = pd.Categorical.from_codes(truth, classes)
        columns |= {f"confidence.{label}": predictions.probabilities[:, at] for at, label in enumerate(classes)}
    else:
        columns |= {"prediction": predictions.predicted, "truth": truth}
        if not predictions.sample.any():
            del columns["sample"]
    return write_arff(pd.DataFrame(columns), "predictions")


def read_predictions(frame: pd.DataFrame, task: Task) -> Predictions:
    """Columns go by name. A missing number is refused, though OpenML's engine would score it as zero."""
    repeat, fold, row = (whole_numbers(frame, name) for name in ("repeat", "fold", "row_id"))
    sample = whole_numbers(frame, "sample") if "sample" in frame else np.zeros_like(row)
    if task.dataset.target.is_nominal:
        predictions = Predictions(repeat, fold, sample, row, *_classes_and_confidences(frame, task))
    elif np.isfinite(values := _numbers(frame, "prediction")).all():
        predictions = Predictions.of(repeat, fold, sample, row, values)
    else:
        raise Unscorable("a prediction is infinite")
    check_rows(predictions, task)
    return predictions


def _classes_and_confidences(frame: pd.DataFrame, task: Task) -> tuple[np.ndarray, np.ndarray]:
    """The class that counts is the first of highest confidence, if any is positive."""
    confidences = np.column_stack([_numbers(frame, f"confidence.{label}") for label in task.dataset.classes])
    if ((confidences < 0) | (confidences > _HIGHEST_CONFIDENCE)).any():
        raise Unscorable("a confidence lies outside 0 to 1")
    predicted = np.where(
        confidences.max(axis=1) > 0, confidences.argmax(axis=1), target_values(frame, "prediction", task)
    )
    if (predicted < 0).any():
        raise Unscorable("a row has neither a positive confidence nor a declared class as its prediction")
    return predicted.astype(np.int32), confidences


def target_values(frame: pd.DataFrame, column: str, task: Task) -> np.ndarray:
    """Return a column as a dataset's `y` would hold it, with -1 or NaN for what is no class or number."""
    if not task.dataset.target.is_nominal:
        return pd.to_numeric(_column(frame, column).astype(object), errors="coerce").to_numpy(np.float64)
    return pd.Index(task.dataset.classes, dtype="str").get_indexer(_column(frame, column).astype("str"))


def check_rows(predictions: Predictions, task: Task) -> None:
    """Each fold needs exactly its test rows, once each, in any order."""
    keys = pd.DataFrame({name: getattr(predictions, name) for name in ("repeat", "fold", "sample")})
    lines = dict(keys.groupby(list(keys)).indices)
    for split in task.splits:
        found = predictions.row[lines.pop((split.repeat, split.fold, split.sample), [])]
        if not np.array_equal(np.sort(found), np.sort(split.test)):
            missing = len(np.setdiff1d(split.test, found))
            raise RowMismatch(
                f"Prediction count does not match: repeat {split.repeat} fold {split.fold} sample {split.sample} "
                f"lacks {missing} of its {len(split.test)} test rows "
                f"and has {len(found) - len(split.test) + missing} more"
            )
    if lines:
        repeat, fold, sample = next(iter(lines))
        raise RowMismatch(
            f"Prediction count does not match: the task has no repeat {repeat} fold {fold} sample {sample}"
        )


def _column(frame: pd.DataFrame, name: str) -> pd.Series:
    if name not in frame:
        raise Unscorable(f"Attribute {name} not found among predictions")
    return frame[name]


def _numbers(frame: pd.DataFrame, name: str) -> np.ndarray:
    column = _column(frame, name)
    if column.dtype.kind != "f":
        column = pd.to_numeric(column.astype("str"), errors="coerce")
    values = column.to_numpy(dtype=np.float64, na_value=np.nan)
    if np.isnan(values).any():
        raise Unscorable(f"Prediction file contains missing values for important attribute ({name})")
    return values


def whole_numbers(frame: pd.DataFrame, name: str) -> np.ndarray:
    values = _numbers(frame, name)
    if not ((values >= 0) & (values < 2**31) & (values == np.round(values))).all():
        raise Unscorable(f"Attribute {name} must hold whole numbers from 0")
    return values.astype(np.int32)
