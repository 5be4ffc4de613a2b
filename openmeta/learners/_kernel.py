"""The one way in which learners are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile on first use and cache on disk: beside the source, or in the user's cache if that is read-only."""
    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def vector_kernel(function: _Function) -> _Function:
    """A `kernel` whose sums may be reordered and fused, so that they vectorise. NaN keeps its meaning."""
    relaxed = {"reassoc", "contract", "nsz", "arcp"}
    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=relaxed)(function))
