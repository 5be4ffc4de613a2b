"""A table as a dense float32 matrix of moderate values, for linear models, kernels and networks."""

import numpy as np
from scipy.special import ndtri

from openmeta.data.table import Table
from openmeta.learners._options import Choice, Integer, Option

INPUT_OPTIONS: dict[str, Option] = {"scaling": Choice(("standard", "quantile")), "bins": Integer(0, 64)}
_SAMPLED_ROWS = 20_000
_MOST_LABELS = 50
_MOST_RAMPS = 512
_QUANTILES = 48
_LARGEST = 1e150  # Its square is finite.
_CLIP = 4.0  # in standard deviations


class DenseInputs:
    """Numbers are standardised and softly clipped, or turned into normal scores by `quantile` scaling.

    With `bins`, each number also gives ramps between its quantiles (Gorishniy, Rubachev and Babenko 2022). The 50
    commonest labels of an attribute become indicators, and so does a gap wherever training had one.
    """

    def __init__(self, table: Table, scaling: str, bins: int) -> None:
        values = table.values[:: len(table) // _SAMPLED_ROWS + 1]
        numeric = np.flatnonzero(table.cardinalities == 0)
        numbers = np.sort(values[:, numeric].clip(-_LARGEST, _LARGEST), axis=0)
        known = (~np.isnan(numbers)).sum(axis=0)
        varies = numbers[0] < numbers[np.maximum(known - 1, 0), np.arange(len(numeric))]
        self.numeric, numbers, known = numeric[varies], numbers[:, varies], known[varies]

        def quantiles(shares: np.ndarray) -> np.ndarray:
            return np.take_along_axis(numbers, np.rint(shares[:, None] * (known - 1)).astype(np.intp), axis=0)

        inner = numbers.clip(*quantiles(np.array([0.01, 0.99])))
        self.centres = np.nanmean(inner, axis=0)
        self.scales = np.maximum(np.nanstd(inner, axis=0), 0.25 * np.nanstd(numbers, axis=0)).clip(1e-150)
        self.knots = quantiles((np.arange(_QUANTILES) + 0.5) / _QUANTILES) if scaling == "quantile" else None
        bins = min(bins, _MOST_RAMPS // max(len(self.numeric), 1))
        edges = quantiles(np.linspace(0.005, 0.995, bins + 1))
        is_ramp = edges[1:] > edges[:-1]
        is_ramp &= is_ramp.sum(axis=0) > 1
        self.ramp_columns, self.ramp_starts = np.nonzero(is_ramp)[1], edges[:-1][is_ramp]
        self.ramp_widths = np.diff(edges, axis=0)[is_ramp]
        gaps = np.isnan(values).mean(axis=0)
        self.with_gaps = np.flatnonzero((gaps > 0) & (gaps < 1))
        pairs = [
            (position, label)
            for position in np.flatnonzero(table.cardinalities)
            for label in _common_labels(values[:, position])
        ]
        self.label_columns, self.labels = np.array(pairs, np.intp).reshape(-1, 2).T

    def __call__(self, table: Table) -> np.ndarray:
        numbers = table.values[:, self.numeric].clip(-_LARGEST, _LARGEST)
        numbers = np.where(np.isnan(numbers), self.centres, numbers)
        scaled = ((numbers - self.centres) / self.scales).clip(-1e3, 1e3).astype(np.float32)
        scaled /= np.sqrt(1 + (scaled / _CLIP) ** 2)
        for column, knots in enumerate(() if self.knots is None else self.knots.T):
            places, firsts, counts = np.unique(knots, return_index=True, return_counts=True)
            if len(places) > 2:
                scaled[:, column] = np.interp(numbers[:, column], places, ndtri((firsts + counts / 2) / _QUANTILES))
        ramps = ((numbers[:, self.ramp_columns] - self.ramp_starts) / self.ramp_widths).clip(0, 1) - 0.5
        indicators = np.isnan(table.values[:, self.with_gaps]), table.values[:, self.label_columns] == self.labels
        parts = [scaled, ramps, *indicators]
        return np.hstack(
            parts if any(each.shape[1] for each in parts) else [np.zeros((len(table), 1))], dtype=np.float32
        )


def _common_labels(column: np.ndarray) -> np.ndarray:
    labels, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    return labels[np.argsort(-counts, kind="stable")[:_MOST_LABELS]] if len(labels) > 1 else labels[:0]
