"""A table as the plain numbers that the perceptron, logistic regression and support vector machines read."""

from collections.abc import Iterator

import numpy as np

from openmeta.data.table import Table
from openmeta.errors import InputError

MOST_VALUES = 2**28
_BLOCK_VALUES = 2**20
_FARTHEST = 1e15


class NumericInputs:
    """One input per number and per two-valued nominal, and an indicator per label of any other nominal.

    Inputs that are constant in training are left out. `scaling` maps the training values to [0, 1] (`normalise`),
    to [-1, 1] (`centre`), to mean 0 and deviation 1 (`standardise`), or leaves them (`none`). With `impute`, a gap
    takes the training mean or the commonest label; otherwise its inputs are 0 after scaling. Without `binarise`,
    a nominal is one input: its label's position.
    """

    def __init__(
        self, table: Table, weights: np.ndarray, scaling: str, impute: bool = True, binarise: bool = True
    ) -> None:
        values, sizes, shares = table.values, table.cardinalities, weights / weights.sum()
        known = ~np.isnan(values)
        self.fill = np.full(len(sizes), np.nan)
        if impute:
            self.fill = shares @ np.where(known, values, 0) / np.maximum(shares @ known, np.finfo(float).tiny)
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        expanded = (sizes > 2) & binarise
        labels = {}
        for column in np.flatnonzero((sizes > 0) & (low < high)):
            rows = known[:, column]
            counts = np.bincount(values[rows, column].astype(np.intp), weights[rows])
            self.fill[column] = counts.argmax() if impute else np.nan
            labels[column] = np.flatnonzero(counts)
        indicated = [column for column in labels if expanded[column]]
        plain = np.flatnonzero((low < high) & ~expanded)
        self.labels = np.concatenate([np.empty(0, dtype=np.intp), *(labels[column] for column in indicated)])
        self.sources = np.concatenate([plain, *(np.full(len(labels[column]), column) for column in indicated)])
        self.width = len(self.sources)
        # How many inputs there would be with none left out, and the places of these among them.
        spans = np.where(expanded, sizes, 1)
        self.declared, self.places = int(spans.sum()), (spans.cumsum() - spans)[self.sources]
        self.places[len(plain) :] += self.labels
        if len(table) * self.width > MOST_VALUES:
            raise InputError(
                f"{len(table):,} rows of {self.width:,} inputs exceed the limit of {MOST_VALUES:,} values; "
                "drop nominal attributes with very many labels"
            )
        # Halves, so that no difference overflows.
        self.half_origin, self.half_unit = np.zeros(self.width), np.full(self.width, 0.5)
        if scaling != "none":
            self.half_origin[: len(plain)] = low[plain] / 2
            self.half_unit[: len(plain)] = np.maximum(high[plain] / 2 - low[plain] / 2, np.finfo(float).tiny)
        if scaling == "centre":
            self._rescale(0.5, 0.5)
        elif scaling == "standardise":
            self._standardise(table, weights)

    def __call__(self, table: Table) -> np.ndarray:
        """C-contiguous float64 `[row, input]`."""
        values = np.where(np.isnan(table.values), self.fill, table.values)
        inputs = values.take(self.sources, axis=1)
        gaps, indicators = np.isnan(inputs), inputs[:, self.width - len(self.labels) :]
        indicators[:] = indicators == self.labels
        with np.errstate(over="ignore"):
            inputs /= 2
            inputs -= self.half_origin
            inputs /= self.half_unit
        inputs[gaps] = 0
        return np.clip(inputs, -_FARTHEST, _FARTHEST, out=inputs)

    def blocks(self, table: Table, least_width: int = 1) -> Iterator[tuple[slice, np.ndarray]]:
        """Consecutive rows and their inputs, few enough that `least_width` values for each take little memory."""
        step = max(_BLOCK_VALUES // max(self.width, least_width), 1)
        for start in range(0, len(table), step):
            rows = slice(start, start + step)
            yield rows, self(Table(table.values[rows], table.attributes))

    def _standardise(self, table: Table, weights: np.ndarray) -> None:
        inputs, total = self(table), weights.sum()
        means = weights @ inputs / total
        inputs -= means
        inputs *= inputs
        deviations = np.sqrt(weights @ inputs / (total - 1 if total >= 2 else total))
        self._rescale(means, np.where(deviations > 0, deviations, 1))

    def _rescale(self, origin: np.ndarray | float, unit: np.ndarray | float) -> None:
        self.half_origin += origin * self.half_unit
        self.half_unit *= unit
