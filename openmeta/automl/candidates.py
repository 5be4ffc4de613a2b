"""One setup's out-of-fold predictions, at several numbers of rounds if it works in rounds."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Self

import numpy as np

from openmeta.automl.layout import Layout
from openmeta.automl.portfolio import Cost, family_of
from openmeta.errors import InputError
from openmeta.learners._base import Learner
from openmeta.learners.identity import estimators_in
from openmeta.learners.rounds import STAGES, staged_part
from openmeta.memo import pack, unpack

TOO_SLOW, TIME_WAS_UP = "it would have taken too long", "the time was up"
_BATCH = 100  # Fewer rows take about as long to predict.
_MANY_TEST_ROWS = 1200  # So many tell the best round well, and predicting them is dear.


@dataclass(frozen=True)
class FoldOutputs:
    """A fold's test rows as predicted after each number of rounds, or under 0 by a learner without rounds."""

    outputs: dict[int, np.ndarray]
    rounds: int
    fit_seconds: float
    row_seconds: float  # to predict a row at the last of those rounds

    def to_bytes(self) -> bytes:
        numbers = np.array([self.rounds, self.fit_seconds, self.row_seconds])
        return pack(numbers, np.array(list(self.outputs)), *self.outputs.values())

    @classmethod
    def from_bytes(cls, packed: bytes) -> Self:
        (rounds, *seconds), stages, *outputs = unpack(packed)
        return cls(dict(zip(stages.tolist(), outputs, strict=True)), int(rounds), *map(float, seconds))


@dataclass(eq=False)
class Candidate:
    """A setup, and what is known of it on this table. `reason` says why it has no score."""

    setup: str
    estimator: Any
    cost: Cost
    folds: dict[int, FoldOutputs] = field(default_factory=dict)
    models: dict[int, Learner] = field(default_factory=dict)
    seconds: float = 0.0
    was_cut_short: bool = False
    reason: str | None = None

    @property
    def family(self) -> str:
        return family_of(self.estimator)

    @property
    def can_stop(self) -> bool:
        return staged_part(self.estimator) is not None

    @property
    def is_too_slow(self) -> bool:
        return self.reason in (TOO_SLOW, TIME_WAS_UP)

    def outputs(self) -> dict[int, np.ndarray]:
        """Return the predictions of all scored rows, by the numbers of rounds that every fold reached."""
        folds = [self.folds[fold].outputs for fold in sorted(self.folds)]
        shared = [rounds for rounds in folds[0] if all(rounds in each for each in folds)]
        return {rounds: np.concatenate([each[rounds] for each in folds]) for rounds in shared}

    def fit_seconds(self, rounds: int) -> float:
        """Return what one more fit for so many rounds should take. A part does not depend on the rounds."""
        known = self.folds[max(self.folds)]
        return known.fit_seconds * (0.15 + 0.85 * rounds / known.rounds if rounds else 1)

    def row_seconds(self, rounds: int) -> float:
        known = self.folds[0]
        return known.row_seconds * (0.3 + 0.7 * rounds / max(known.outputs) if rounds else 1)


def evaluate(candidate: Candidate, layout: Layout, folds: int, seconds: float, is_over: Callable[[], bool]) -> None:
    """Fit and predict the first `folds` folds that it lacks, in about `seconds`. The first settles the rounds."""
    for part in estimators_in(candidate.estimator):
        for name in getattr(part, "slow_imports", ()):
            import_module(name)
    started = time.monotonic()
    # Predicting needs its share too.
    first_ends = started + 0.85 * seconds / folds
    for fold in (each for each in range(folds) if each not in candidate.folds):
        stages, begun = list(candidate.folds[0].outputs) if fold else None, time.monotonic()
        if fold:
            model = layout.fit(candidate.estimator, fold, (stages and max(stages)) or None, is_over)
        else:
            model = layout.fit(candidate.estimator, 0, None, lambda: is_over() or time.monotonic() > first_ends)
            candidate.was_cut_short = candidate.can_stop and time.monotonic() > first_ends
        if is_over():
            raise TimeoutError
        candidate.folds[fold] = _predicted(model, layout, fold, stages, time.monotonic() - begun)
        candidate.models[fold], candidate.seconds = model, time.monotonic() - started
        if not candidate.can_stop and (folds - 1 - fold) * (time.monotonic() - begun) > 2 * seconds:
            raise TimeoutError


def _predicted(model: Learner, layout: Layout, fold: int, stages: list[int] | None, seconds: float) -> FoldOutputs:
    table, staged, outputs = layout.test(fold).table, staged_part(model), {}
    done = staged.rounds_ if staged else 0
    for rounds in stages or (_stages(staged.used_rounds_, done, len(table)) if staged else [0]):
        if staged:
            staged.use_rounds(min(rounds, done))
        started = time.monotonic()
        output = model.predict_output(table)
        outputs[rounds] = output if output.ndim == 1 else output.astype(np.float32)
        if not np.isfinite(output).all():
            raise InputError("it predicted NaN or infinity")
    return FoldOutputs(outputs, done, seconds, (time.monotonic() - started) / max(len(table), _BATCH))


def _stages(best: int, done: int, test_rows: int) -> list[int]:
    """Return the rounds to keep: around the first fold's best, and the further from it the fewer rows said so."""
    known = sorted({*(each for each in STAGES if each <= done), best, done})
    wanted = (0.6, 1) if test_rows >= _MANY_TEST_ROWS else (0.45, 0.7, 1, 1.5, 2.5, 8)
    return sorted({min(known, key=lambda each: abs(np.log(each / best / factor))) for factor in wanted})
