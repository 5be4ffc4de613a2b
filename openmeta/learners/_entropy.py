"""Split statistics that trees and rules share.

For class weights that sum to `total`, `xlogx(total) - sum(xlogx(weight))` is their entropy in bits times `total`.
"""

import math

import numpy as np

from openmeta.learners._kernel import kernel

_BITS_PER_NAT = 1 / math.log(2)
_counts_table = np.zeros(1)


@kernel
def xlogx(x: float) -> float:
    """x log2 x. It is 0 at 0, and below, where rounding may leave a running sum."""
    return x * math.log(x) * _BITS_PER_NAT if x > 0 else 0.0


@kernel
def tabulated_xlogx(x: float, table: np.ndarray) -> float:
    """`xlogx`, looked up in an `xlogx_table` if `x` is a whole number that it holds."""
    count = np.uint64(np.int64(x))
    if np.float64(count) == x and count < np.uint64(len(table)):
        return table[count]
    return xlogx(x)


def xlogx_table(most: int) -> np.ndarray:
    """`xlogx` of 0, 1, ..., `most` at least. The array is shared: do not write to it."""
    global _counts_table
    table = _counts_table
    if len(table) <= most:
        counts = np.arange(most + 1.0)
        table = _counts_table = counts * np.log(np.maximum(counts, 1)) * _BITS_PER_NAT
    return table
