"""The sample that bounds the time and memory of the dearer qualities."""

import numpy as np

from openmeta.data.split_rules import stratified_order
from openmeta.data.task import Dataset

_MOST_CELLS = 2_000_000
_LEAST_ROWS = 100


def sampled(dataset: Dataset, most_rows: int) -> Dataset:
    """Return the dataset, or if it is too large a seeded, stratified sample that keeps its order and its rule."""
    size = min(most_rows, max(_LEAST_ROWS, _MOST_CELLS // max(len(dataset.X.attributes), 1)))
    if len(dataset) <= size:
        return dataset
    return dataset.take(np.sort(stratified_order(dataset.y, seed=1)[:size]))
