"""Compiling, or loading compiled code, before any clock runs."""

import gc
import logging
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from itertools import chain
from typing import Any

import numpy as np
from numba.core import event
from sklearn.base import clone

from openmeta.data.kinds import CLASSIFICATION
from openmeta.data.table import Attribute, Table
from openmeta.flows.names import name_of
from openmeta.learners._base import Learner
from openmeta.learners.identity import estimators_in
from openmeta.learners.isolation import printing_to_stderr

logger = logging.getLogger(__name__)
_warm: set[tuple[Any, ...]] = set()


class _NotCompiledError(BaseException):
    """It names the kernel's module, and passes through a learner's own handlers."""


class _OnCompile(event.Listener):
    def __init__(self, act: Callable[[str], None]) -> None:
        self._act, self._thread = act, threading.current_thread()

    def on_start(self, started: Any) -> None:
        if threading.current_thread() is self._thread:
            self._act(started.data["dispatcher"].py_func.__module__)

    def on_end(self, _: Any) -> None:
        pass


def warm_up(estimator: Any, announce: bool = True) -> None:
    """Fit each of our learners in it to a tiny table, once per process and variant."""
    for variant, part in _cold_parts([estimator]).items():
        _try_out(part, partial(_announce, name_of(type(part)), []) if announce else lambda _: None)
        _warm.add(variant)


def uncompiled(estimators: Iterable[Any]) -> list[list[Learner]]:
    """Warm up the learners in these whose code is on the disk. Return the others, grouped by what they lack."""

    def refuse(module: str) -> None:
        raise _NotCompiledError(module)

    groups: dict[str, list[Learner]] = {}
    for variant, part in _cold_parts(estimators).items():
        try:
            _try_out(part, refuse)
            _warm.add(variant)
        except _NotCompiledError as error:
            groups.setdefault(str(error), []).append(part)
    return list(groups.values())


def _announce(name: str, modules: list[str], module: str) -> None:
    if not modules:
        logger.info("compiling %s; this happens once", name)
    modules.append(module)


@printing_to_stderr()
def _cold_parts(estimators: Iterable[Any]) -> dict[tuple[Any, ...], Learner]:
    parts: dict[tuple[Any, ...], Learner] = {}
    for part in chain.from_iterable(map(estimators_in, estimators)):
        for module in getattr(part, "slow_imports", ()):
            with suppress(ImportError):
                import_module(module)
        if isinstance(part, Learner) and part.properties.family != "meta" and not hasattr(part, "library"):
            # Numbers choose no other kernel; words, switches and base learners may.
            values = part.get_params(deep=False).values()
            parts.setdefault(
                (type(part), *(each if isinstance(each, str | bool) else type(each) for each in values)), part
            )
    return {variant: part for variant, part in parts.items() if variant not in _warm}


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Collecting among the compiler's many objects would take a tenth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def _no_lost_interrupt() -> Iterator[None]:
    """Ctrl-C often strikes where LLVM calls back into Python, which would print it and carry on."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    report = sys.unraisablehook
    lost: list[Any] = []
    sys.unraisablehook = lambda each: lost.append(each) if each.exc_type is KeyboardInterrupt else report(each)
    try:
        yield
    finally:
        sys.unraisablehook = report
        if lost:
            raise KeyboardInterrupt


@printing_to_stderr()
@_no_garbage_collection()
@_no_lost_interrupt()
def _try_out(learner: Learner, on_compile: Callable[[str], None]) -> None:
    table, y = _tiny_table(CLASSIFICATION in learner.kinds)
    # A learner that fails here fails again in its cell, where the reason is kept.
    with event.install_listener("numba:compile", _OnCompile(on_compile)), suppress(Exception):
        clone(learner).fit(table, y).predict_output(table)


def _tiny_table(has_classes: bool) -> tuple[Table, np.ndarray]:
    y = np.arange(30, dtype=np.int32) % 3
    values = np.column_stack([y + np.linspace(0, 1.5, 30), (y + (np.arange(30) % 7 == 0)) % 3])
    values[0, 0] = values[1, 1] = np.nan
    labels = ("a", "b", "c")
    target = Attribute("target", labels if has_classes else None)
    return Table(values, (Attribute("number"), Attribute("label", labels)), target), y
