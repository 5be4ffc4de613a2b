"""Compiling, or loading compiled code, before any clock runs."""

import logging
from contextlib import suppress
from importlib import import_module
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


class _Announcer(event.Listener):
    def __init__(self, name: str) -> None:
        self.name, self.has_spoken = name, False

    def on_start(self, _: Any) -> None:
        if not self.has_spoken:
            logger.info("compiling %s; this happens once", self.name)
            self.has_spoken = True

    def on_end(self, _: Any) -> None:
        pass


@printing_to_stderr()
def warm_up(estimator: Any) -> None:
    """Fit each of our learners in it to a tiny table, once per process and variant."""
    for part in estimators_in(estimator):
        for module in getattr(part, "slow_imports", ()):
            with suppress(ImportError):
                import_module(module)
        if not isinstance(part, Learner) or part.properties.family == "meta" or hasattr(part, "library"):
            continue
        # Numbers choose no other kernel; words, switches and base learners may.
        values = part.get_params(deep=False).values()
        variant = (type(part), *(each if isinstance(each, str | bool) else type(each) for each in values))
        if variant not in _warm:
            _warm.add(variant)
            table, y = _tiny_table(CLASSIFICATION in part.kinds)
            # A learner that fails here fails again in its cell, where the reason is kept.
            with event.install_listener("numba:compile", _Announcer(name_of(type(part)))), suppress(Exception):
                clone(part).fit(table, y).predict_output(table)


def _tiny_table(has_classes: bool) -> tuple[Table, np.ndarray]:
    y = np.arange(30, dtype=np.int32) % 3
    values = np.column_stack([y + np.linspace(0, 1.5, 30), (y + (np.arange(30) % 7 == 0)) % 3])
    values[0, 0] = values[1, 1] = np.nan
    labels = ("a", "b", "c")
    target = Attribute("target", labels if has_classes else None)
    return Table(values, (Attribute("number"), Attribute("label", labels)), target), y
