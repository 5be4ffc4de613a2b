"""Whether files that can be read also make sense."""

from collections.abc import Mapping

import numpy as np

from openmeta.data.predictions import Predictions
from openmeta.data.task import Task
from openmeta.measures.scores import agree, score


def is_in_bounds(task: Task) -> bool:
    """A hash shows only that a file is as its author meant it, and compiled learners check no index."""
    dataset = task.dataset
    if dataset.target.is_nominal:
        has_labels = bool(dataset.classes) and _within(dataset.y, -1, len(dataset.classes))
    else:
        has_labels = not np.isinf(dataset.y).any()
    if not (has_labels and len(task.splits)):
        return False
    for attribute, column in zip(dataset.X.attributes, dataset.X.values.T, strict=True):
        if attribute.labels is not None:
            codes = column[~np.isnan(column)]
            if not (_within(codes, 0, len(attribute.labels)) and (codes == codes.round()).all()):
                return False
    return all(_within(rows, 0, len(dataset)) for split in task.splits for rows in (split.train, split.test))


def why_unfit(predictions: Predictions, task: Task, scores: Mapping[str, float | None]) -> str | None:
    """Why these cannot be the predictions of a run with these scores on this task."""
    classes = len(task.dataset.classes)
    bounds = {
        name: (0, max(getattr(split, name) for split in task.splits) + 1) for name in ("repeat", "fold", "sample")
    }
    bounds |= {"row": (0, len(task.dataset))} | ({"predicted": (-1, classes)} if classes else {})
    if predictions.probabilities.shape[1] != classes or predictions.probabilities.dtype.kind != "f":
        return "its predictions are for other classes than its task's"
    if not all(_within(getattr(predictions, name), *ends) for name, ends in bounds.items()):
        return "its predictions are for other rows or folds than its task's"
    pooled = score(predictions, task.dataset).pooled
    for name, stored in scores.items():
        if stored is not None and (name not in pooled or not agree(pooled[name], stored)):
            return f"its {name} is stored as {stored:.6g}, but its predictions give {pooled.get(name, 0):.6g}"
    return None


def _within(values: np.ndarray, low: int, end: int) -> bool:
    return not len(values) or bool(low <= values.min() and values.max() < end)
