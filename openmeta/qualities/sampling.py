"""The sample that bounds the time and memory of the dearer qualities."""

import numpy as np

from openmeta.data.task import Dataset
from openmeta.filtering.preprocessing import stratified_order

_MOST_CELLS = 2_000_000
_LEAST_ROWS = 100


def sampled(dataset: Dataset, most_rows: int) -> Dataset:
    """The dataset, or if it is too large a seeded, stratified sample in its order."""
    size = min(most_rows, max(_LEAST_ROWS, _MOST_CELLS // max(len(dataset.X.attributes), 1)))
    if len(dataset) <= size:
        return dataset
    rows = np.sort(stratified_order(dataset.y, seed=1)[:size])
    return Dataset(dataset.name, dataset.X.take(rows), dataset.y[rows])
