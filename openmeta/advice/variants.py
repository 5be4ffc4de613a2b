"""Which datasets are variants of one problem, and so must be held out together."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

# No label enters these, and neither renaming, reordering nor rescaling changes them.
_MARKS = ("MinSkewnessOfNumericAtts", "MaxSkewnessOfNumericAtts", "MinAttributeEntropy", "MaxAttributeEntropy")
_MOMENTS = [*_MARKS[:2], "MeanSkewnessOfNumericAtts", "MeanKurtosisOfNumericAtts"]
_COUNTS = ["NumberOfInstances", "NumberOfFeatures", "NumberOfNumericFeatures", "NumberOfMissingValues"]
QUALITIES = [*_COUNTS, *dict.fromkeys([*_MARKS, *_MOMENTS])]
_CORRECTED_ROWS = 3  # Each moves a moment by about one over the number of rows.
_TELLING_SKEWNESS = 0.01  # Every symmetric column has none.


def variant_groups(datasets: pd.DataFrame) -> pd.Series:
    """A number per dataset, equal for those that a chain of shared names, groups or contents joins."""
    numbered = datasets.reset_index(drop=True)
    names = numbered["names"].explode().dropna()
    firsts = names.index.to_series().groupby(names.to_numpy()).transform("first")
    pairs = [np.array([names.index, firsts], dtype=np.intp)]
    for _, alike in numbered[numbered.duplicated("NumberOfInstances", keep=False)].groupby("NumberOfInstances"):
        pairs.append(alike.index.to_numpy()[np.array(np.nonzero(_look_the_same(alike)))])
    first, second = np.hstack(pairs)
    links = sparse.coo_array((np.ones(len(first)), (first, second)), shape=(len(datasets),) * 2)
    return pd.Series(connected_components(links, directed=False)[1], datasets.index)


def _look_the_same(datasets: pd.DataFrame) -> np.ndarray:
    """Of datasets with equally many rows, each pair. One column may differ, such as an identifier.

    Where no mark can be compared, the counts decide: holding out too much does less harm than too little.
    """
    rows, columns, numeric, gaps = datasets[_COUNTS].to_numpy(float).T
    marks, moments = datasets[list(_MARKS)].to_numpy(float), datasets[_MOMENTS].to_numpy(float)
    agree = np.isclose(marks[:, None], marks, rtol=1e-5, atol=1e-7)
    comparable = ~np.isnan(marks[:, None] - marks).all(axis=2)
    # CSV turns nominal codes into numbers, which changes every mark.
    is_retyped = (columns[:, None] == columns) & (np.abs(numeric[:, None] - numeric) > 0)
    is_corrected = (np.abs(moments[:, None] - moments) * rows[0] <= _CORRECTED_ROWS).all(axis=2)
    share_a_column = (agree[..., :2] & (np.abs(marks[:, :2]) > _TELLING_SKEWNESS)).any(axis=2)
    same_shape = (np.abs(columns[:, None] - columns) <= 1) & (gaps[:, None] == gaps)
    return share_a_column | (same_shape & (agree.any(axis=2) | is_corrected | is_retyped | ~comparable))
