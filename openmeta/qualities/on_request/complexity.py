"""How entangled the classes are (Ho and Basu 2002), in the forms of Lorena et al. (2019): higher is harder."""

from collections.abc import Iterator

import numpy as np

from openmeta.data.table import Table
from openmeta.data.task import Dataset
from openmeta.qualities._neighbours import nearest_rows, neighbourhood
from openmeta.qualities.group import Group, Quality
from openmeta.qualities.sampling import sampled

_MOST_ROWS = 5000
_MOST_LABELS = 100
_MOST_CLASSES = 1000
_BLOCK_CELLS = 2_000_000
_DEFINITIONS = {
    "ComplexityF1": "1 / (1 + r), where r is the best attribute's variance between the classes over that within them.",
    "ComplexityF2": "Share of two classes' joint range that both cover, multiplied over attributes; mean of all pairs.",
    "ComplexityF3": "Share of two classes' rows where their ranges overlap, on the best attribute; mean of all pairs.",
    "ComplexityN1": "Share of rows that the minimum spanning tree joins to a row of another class.",
    "ComplexityN2": "Mean over rows of a / (a + b), the distances to the nearest row of its own and of another class.",
    "ComplexityN3": "Leave-one-out error rate of the nearest neighbour; a tie with another class counts half.",
    "ComplexityN4": "Error rate of the nearest neighbour on random points between two rows of one class.",
    "ComplexityT2": "Predictors over rows.",
}


def _compute(dataset: Dataset) -> dict[str, Quality]:
    shape = {"ComplexityT2": Quality(len(dataset.X.attributes) / len(dataset))}
    dataset = sampled(dataset, _MOST_ROWS)
    classes, y = np.unique(dataset.y, return_inverse=True)
    by_class = np.argsort(y, kind="stable")
    values, y = _scaled(dataset.X)[by_class], y[by_class]
    nominal = dataset.X.cardinalities > 0
    if not 2 <= len(classes) <= _MOST_CLASSES:
        reason = "only one class occurs" if len(classes) < 2 else f"there are more than {_MOST_CLASSES:,} classes"
        return dict.fromkeys(_DEFINITIONS, Quality(None, reason)) | shape
    if np.isnan(values).all():
        return dict.fromkeys(_DEFINITIONS, Quality(None, "no predictor has a value")) | shape
    measures = [*_overlap(values, nominal, y), *_closeness(values, nominal, y)]
    return {name: Quality(float(value)) for name, value in zip(_DEFINITIONS, measures, strict=False)} | shape


def _scaled(table: Table) -> np.ndarray:
    """Numbers run from 0 to 1, and labels keep their codes."""
    halves = table.values / 2  # So that no range overflows.
    low = np.fmin.reduce(halves, axis=0)
    width = np.fmax.reduce(halves, axis=0) - low
    return np.where(table.cardinalities > 0, table.values, (halves - low) / np.where(width > 0, width, 1))


def _numeric_blocks(values: np.ndarray, nominal: np.ndarray, width: int) -> Iterator[np.ndarray]:
    """The numeric attributes, then an indicator for each common label, up to `width` columns at a time."""
    numeric = np.flatnonzero(~nominal)
    for start in range(0, len(numeric), width):
        yield values[:, numeric[start : start + width]]
    for column in values.T[nominal]:
        labels, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        common = labels[np.argsort(-counts, kind="stable")[:_MOST_LABELS]]
        for start in range(0, len(common), width):
            yield np.where(np.isnan(column[:, None]), np.nan, column[:, None] == common[start : start + width])


def _overlap(values: np.ndarray, nominal: np.ndarray, y: np.ndarray) -> tuple[float, float, float]:
    """F1 to F3, of rows sorted by class."""
    sizes = np.bincount(y)
    starts = np.cumsum(sizes) - sizes
    first, second = np.triu_indices(len(sizes), 1)
    fisher, volume, crowding = 1.0, np.ones(len(first)), np.ones(len(first))
    for block in _numeric_blocks(values, nominal, max(1, _BLOCK_CELLS // max(len(y), len(sizes) ** 2))):
        fisher = min(fisher, _unexplained_shares(block, y, starts).min())
        low, high = np.fmin.reduceat(block, starts), np.fmax.reduceat(block, starts)
        common = np.minimum(high[first], high[second]) - np.maximum(low[first], low[second])
        joint = np.maximum(high[first], high[second]) - np.minimum(low[first], low[second])
        volume *= np.divide(common.clip(0), joint, out=np.ones_like(joint), where=joint > 0).prod(axis=1)
        # [class, other class, attribute]: the other's rows that lie outside the class's range. A gap lies within.
        outside = np.array(
            [np.add.reduceat((block < a) | (block > b), starts, dtype=np.int32) for a, b in zip(low, high, strict=True)]
        )
        separated = (outside[first, second] + outside[second, first]).max(axis=1)
        crowding = np.minimum(crowding, 1 - separated / (sizes[first] + sizes[second]))
    return fisher, volume.mean(), crowding.mean()


def _unexplained_shares(block: np.ndarray, y: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Each column's variance within the classes over its whole variance, which is 1 / (1 + r); 1 if it is constant."""
    counts = np.add.reduceat(~np.isnan(block), starts, dtype=np.int32)
    sums = np.add.reduceat(np.nan_to_num(block), starts)
    within = np.nansum((block - (sums / counts.clip(1))[y]) ** 2, axis=0)
    whole = np.nansum((block - sums.sum(axis=0) / counts.sum(axis=0).clip(1)) ** 2, axis=0)
    return np.divide(within, whole, out=np.ones_like(whole), where=whole > 0)


def _closeness(values: np.ndarray, nominal: np.ndarray, y: np.ndarray) -> tuple[float, float, float, float]:
    """N1 to N4, of rows sorted by class."""
    columns = np.ascontiguousarray(values.T)
    friend, enemy, borders = neighbourhood(columns, y)
    is_tie = np.isclose(friend, enemy, rtol=1e-12, atol=0)
    ratios = np.where(is_tie, 0.5, 1 - enemy / np.where(is_tie, 1, friend + enemy))
    mistaken = y[nearest_rows(columns, _between(values, nominal, y))] != y
    return borders.mean(), ratios.mean(), np.where(is_tie, 0.5, enemy < friend).mean(), mistaken.mean()


def _between(values: np.ndarray, nominal: np.ndarray, y: np.ndarray) -> np.ndarray:
    """For each row, a random point on the line between two random rows of its class. Labels are the nearer end's."""
    generator, sizes = np.random.default_rng(1), np.bincount(y)
    one, other = values[(np.cumsum(sizes) - sizes)[y] + generator.integers(sizes[y], size=(2, len(y)))]
    way = generator.random((len(y), 1))
    return np.where(nominal, np.where(way < 0.5, one, other), one + (other - one) * way)


GROUP = Group("complexity", _DEFINITIONS, _compute, needs_classes=True)
