"""How the outputs of fitted models become one."""

from collections.abc import Mapping, Sequence

import numpy as np

from openmeta.automl.layout import REFIT
from openmeta.data.table import Table
from openmeta.learners._base import Learner

_FLOOR = 1e-6


def sharpened(output: np.ndarray, power: float) -> np.ndarray:
    """Return probabilities raised to a power and scaled to sum to one. Values stay as they are."""
    if output.ndim == 1 or power == 1:
        return output
    raised = (output + _FLOOR) ** power
    return raised / raised.sum(axis=1, keepdims=True)


def smoothing(class_counts: np.ndarray) -> float:
    """Return what is added to each probability: so many rows cannot show that a class is much rarer than this."""
    return float(0.2 / class_counts.sum() / len(class_counts))


def mixed(
    outputs: Sequence[np.ndarray],
    weights: Sequence[float],
    power: float,
    balance: float,
    class_counts: np.ndarray,
    floor: float | None,
) -> np.ndarray:
    """Return the weighted mean. Probabilities are then sharpened, and divided by the classes' sizes ** `balance`."""
    mean = np.asarray(sum(weight * each for weight, each in zip(weights, outputs, strict=True)) / sum(weights), float)
    if mean.ndim == 1:
        return mean if floor is None else mean.clip(floor)
    scaled = (sharpened(mean, power) + smoothing(class_counts)) / np.maximum(class_counts, 1) ** balance
    return scaled / scaled.sum(axis=1, keepdims=True)


def bagged(models: Mapping[int, Learner], table: Table) -> np.ndarray:
    """Return the mean output of one member's models by fold. The refit counts as much as all others, or as two."""
    weights = {fold: max(len(models) - 1, 2) if fold == REFIT else 1 for fold in sorted(models)}
    total = sum(weight * models[fold].predict_output(table) for fold, weight in weights.items())
    return np.asarray(total / sum(weights.values()))
