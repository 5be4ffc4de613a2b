"""scikit-learn's scorers, applied to stored predictions."""

from __future__ import annotations

import warnings
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from openmeta.data.table import Attribute
from openmeta.errors import InputError, unknown
from openmeta.measures.catalogue import Measure


def scorer_value(
    measure: Measure, y: np.ndarray, output: np.ndarray, target: Attribute, predicted: np.ndarray | None = None
) -> float:
    """Return a scorer's value for labelled rows, or NaN where these rows alone leave it undefined.

    `output` is as for `value_of`, and `predicted` the classes if they are not simply the likeliest.
    """
    from sklearn.metrics import get_scorer

    classes, is_whole = None, True
    if target.labels is not None:
        predicted = output.argmax(axis=1) if predicted is None else predicted
        classes = np.arange(len(target.labels))
        if measure.positive is not None:
            if measure.positive not in target.labels:
                raise unknown("class", measure.positive, target.labels, f"of {target.name!r} for --positive")
            code = target.labels.index(measure.positive)
            y, predicted, classes = (y == code).astype(int), (predicted == code).astype(int), np.arange(2)
            output = np.column_stack([1 - output[:, code], output[:, code]]).clip(0, 1)
        elif not isinstance(measure.scorer, str):  # It may name a label, as the user's own data spells it.
            labels = _natural(target.labels)
            y, predicted, classes, output = labels[y], labels[predicted], np.sort(labels), output[:, labels.argsort()]
        is_whole = len(np.unique(y)) == len(classes)
    replay = _replay_class()(output, predicted, classes)
    try:
        with warnings.catch_warnings(action="ignore"):
            value = float(get_scorer(measure.scorer)(replay, np.arange(len(y)), y))
    except Exception as error:  # The user's own scorer may fail in any way.
        if not is_whole and isinstance(error, ValueError):
            return np.nan
        raise InputError(f"{measure.name} cannot score {target.name!r}: {' '.join(str(error).split()):.200}") from None
    # A scorer is always a gain, and may stand for a loss of ours.
    return measure.sign * value if np.isfinite(value) else np.nan


def _natural(labels: tuple[str, ...]) -> np.ndarray:
    numbers = pd.to_numeric(pd.Series(labels), errors="coerce")
    is_whole = numbers.dtype.kind == "i" and tuple(map(str, numbers)) == labels
    return numbers.to_numpy() if is_whole else np.array(labels, dtype=object)


@cache
def _replay_class() -> type:
    """Made on first use, since importing scikit-learn takes a second."""
    from sklearn.base import BaseEstimator

    class Replay(BaseEstimator):
        """Answers with the stored predictions of the rows whose numbers it is given."""

        def __init__(self, output: np.ndarray, predicted: np.ndarray | None, classes: np.ndarray | None) -> None:
            self.output, self.predicted, self.classes = output, predicted, classes
            self.classes_ = classes

        def predict(self, rows: np.ndarray) -> np.ndarray:
            return (self.output if self.classes is None or self.predicted is None else self.predicted)[rows]

        def predict_proba(self, rows: np.ndarray) -> np.ndarray:
            return self.output[rows]

        def __sklearn_tags__(self) -> Any:
            tags = super().__sklearn_tags__()
            tags.estimator_type = "regressor" if self.classes is None else "classifier"
            return tags

    return Replay
