"""Keeping a learner to one thread, and what it prints off standard output, while it works in the calling process."""

import ctypes
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from contextvars import ContextVar
from typing import Any

from threadpoolctl import ThreadpoolController

from openmeta.learners._threads import THREAD_VARIABLES
from openmeta.learners.identity import defaults_of, estimators_in

_THREAD_PARAMETERS = ("n_jobs", "thread_count", "num_threads", "n_threads", "nthread")

_is_limited = ContextVar("is_limited", default=False)
_redirection = ExitStack()
_redirection_lock = threading.Lock()
_redirection_users = 0


@contextmanager
def isolated(estimators: Any = ()) -> Iterator[None]:
    """Within this block, `estimators` use one thread and print to standard error."""
    with printing_to_stderr(), ExitStack() as restore:
        restore.callback(_is_limited.reset, _is_limited.set(True))
        if any(not type(part).__module__.startswith(("openmeta.", "sklearn.")) for part in estimators_in(estimators)):
            import numba  # It refuses a change of its variable, and asking for its threads starts them.

            restore.callback(numba.set_num_threads, numba.get_num_threads())
            numba.set_num_threads(1)
        loaded = ThreadpoolController()  # After numba, which may load the OpenMP library that LightGBM uses too.
        restore.callback(_release_new_libraries, {each["filepath"] for each in loaded.info()})
        restore.enter_context(loaded.limit(limits=1))
        for name in THREAD_VARIABLES:
            restore.callback(_set_variable, name, os.environ.get(name))
            os.environ[name] = "1"
        yield


def limit_threads(estimator: Any) -> None:
    """Within `isolated`, give one thread to each part that would take every core. A number that was given stays."""
    for part in list(estimators_in(estimator)) if _is_limited.get() else ():
        given, is_sklearn = part.get_params(deep=False), type(part).__module__.startswith("sklearn.")
        # Libraries take several names for it, and may refuse two at once.
        names = [name for name in _THREAD_PARAMETERS if given.get(name) is not None]
        for name in names or [each for each in _THREAD_PARAMETERS if each in given | defaults_of(part.__class__)][:1]:
            value = given.get(name)
            if hasattr(part, "set_params") and (not is_sklearn if value is None else value in range(-1024, 1)):
                part.set_params(**{name: 1})


def prediction_arguments(method: Any) -> dict[str, int]:
    """Return the arguments that keep a prediction to one thread where, as in CatBoost, it does not heed `fit`'s."""
    code = getattr(method, "__code__", None)
    is_asked = _is_limited.get() and code is not None and "thread_count" in code.co_varnames[: code.co_argcount]
    return {"thread_count": 1} if is_asked else {}


@contextmanager
def printing_to_stderr() -> Iterator[None]:
    """Within this block, what Python, compiled code or a child process prints goes to standard error."""
    global _redirection_users
    with _redirection_lock:  # Standard output belongs to the process, so the last thread to leave restores it.
        if not _redirection_users:
            _redirection.enter_context(_redirected())
        _redirection_users += 1
    try:
        yield
    finally:
        with _redirection_lock:
            _redirection_users -= 1
            if not _redirection_users:
                _redirection.close()


@contextmanager
def _redirected() -> Iterator[None]:
    with ExitStack() as restore:
        _flush()
        with suppress(OSError):  # A process may have been started without one of the two.
            original = os.dup(1)
            restore.callback(os.close, original)
            restore.callback(os.dup2, original, 1)
            os.dup2(2, 1)
        restore.callback(_flush)
        with redirect_stdout(sys.stderr):
            yield


def _flush() -> None:
    """Write out Python's and C's buffers, which would otherwise reach whatever standard output is later."""
    for stream in sys.stdout, sys.__stdout__:
        with suppress(AttributeError, OSError, ValueError):
            stream.flush()  # type: ignore[union-attr]
    with suppress(AttributeError, OSError):
        (ctypes.cdll.ucrtbase if sys.platform == "win32" else ctypes.pythonapi).fflush(None)


def _set_variable(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


def _release_new_libraries(earlier: set[str]) -> None:
    """Give the libraries that loaded with one thread as many as they would have had, for the caller's later work."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    for library in ThreadpoolController().lib_controllers:
        if library.filepath not in earlier:
            library.set_num_threads(int(asked) if asked.isdigit() else os.cpu_count() or 1)
