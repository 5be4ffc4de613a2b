"""The one way in which learners are compiled."""

import hashlib
import logging
import re
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

_Function = TypeVar("_Function", bound=Callable[..., Any])
_SIBLING_IMPORT = re.compile(r"^from openmeta\.learners\.(\w+) import", re.MULTILINE)
_COMPILES = re.compile(r"^(@(allocating_|summing_)?kernel|from numba|import numba)", re.MULTILINE)

# For arguments: numba would compile a kernel again for a constant, or for a narrower integer.
as_int64 = cast(Callable[[Any], int], np.int64)
as_bool = cast(Callable[[Any], bool], np.bool_)


def kernel(function: _Function) -> _Function:
    """Compile on first use and cache on disk: beside the source, or in the user's cache if that is read-only.

    It counts no references to arrays, which would cost more than many a short loop, so it cannot make any.
    """
    return _compiled(function, allocates=False)


def allocating_kernel(function: _Function) -> _Function:
    """A `kernel` that may make arrays."""
    return _compiled(function, allocates=True)


def summing_kernel(function: _Function) -> _Function:
    """A `kernel` that may add in any order, and so several numbers at once. Last digits depend on the processor."""
    return _compiled(function, allocates=False, fastmath={"reassoc", "contract"})


def _compiled(function: _Function, allocates: bool, **options: object) -> _Function:
    # numba notices a change to a kernel's own file, but not to a kernel that it calls. It files compiled code by
    # name, so with this suffix an upgrade never runs what the release before it left behind.
    function.__qualname__ += "_" + source_digest(Path(function.__code__.co_filename))
    compiler = partial(numba.njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=allocates, **options)
    try:
        return cast(_Function, compiler(cache=True)(function))
    except RuntimeError:
        _warn_of_no_cache()
        return cast(_Function, compiler()(function))


@cache
def _warn_of_no_cache() -> None:
    logging.getLogger(__name__).warning(
        "no folder can keep compiled code, so every command compiles anew; set NUMBA_CACHE_DIR to a writable one"
    )


def writable(array: np.ndarray) -> np.ndarray:
    """A copy if it is read-only, as in a memory-mapped model: for that, numba would compile a kernel again."""
    return array if array.flags.writeable else array.copy(order="K")


@cache
def source_digest(file: Path) -> str:
    """Of a module with kernels and all such modules that it imports; empty for any other."""
    source = file.read_text(encoding="utf-8")
    if not _COMPILES.search(source):
        return ""
    imported = [source_digest(Path(__file__).with_name(f"{name}.py")) for name in _SIBLING_IMPORT.findall(source)]
    return hashlib.sha256("".join([source, *imported]).encode()).hexdigest()[:8]
