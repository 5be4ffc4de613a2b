"""The predictions file of a run, and the rules by which the server accepts it for scoring."""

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
    classes = pd.Index(task.dataset.classes, dtype="str")
    columns = {
        "repeat": predictions.repeat,
        "fold": predictions.fold,
        "sample": predictions.sample,
        "row_id": predictions.row,
        "prediction": pd.Categorical.from_codes(predictions.predicted, classes),
        "correct": pd.Categorical.from_codes(task.dataset.y[predictions.row], classes),
    }
    columns |= {f"confidence.{label}": predictions.probabilities[:, at] for at, label in enumerate(classes)}
    return write_arff(pd.DataFrame(columns), "predictions")


def read_predictions(frame: pd.DataFrame, task: Task) -> Predictions:
    """Columns go by name. The class that counts is the first of highest confidence, if any is positive."""
    classes = task.dataset.classes
    repeat, fold, row = (whole_numbers(frame, name) for name in ("repeat", "fold", "row_id"))
    sample = whole_numbers(frame, "sample") if "sample" in frame else np.zeros_like(row)
    confidences = np.column_stack([_numbers(frame, f"confidence.{label}") for label in classes])
    if ((confidences < 0) | (confidences > _HIGHEST_CONFIDENCE)).any():
        raise Unscorable("a confidence lies outside 0 to 1")
    predicted = np.where(
        confidences.max(axis=1) > 0, confidences.argmax(axis=1), class_codes(frame, "prediction", task)
    )
    if (predicted < 0).any():
        raise Unscorable("a row has neither a positive confidence nor a declared class as its prediction")
    predictions = Predictions(repeat, fold, sample, row, predicted.astype(np.int32), confidences)
    check_rows(predictions, task)
    return predictions


def class_codes(frame: pd.DataFrame, column: str, task: Task) -> np.ndarray:
    """Positions among the declared classes; -1 for anything else."""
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
