"""Scoring configurations fold by fold against the best so far."""

import time
from typing import Any

import numpy as np

from openmeta.data.split_rules import Fold
from openmeta.filtering.trial import Trial
from openmeta.fit_cache import Candidate, Sample
from openmeta.tuning.spaces import Space


class Race:
    """One search's contest. A challenger must beat the incumbent over all folds to replace it.

    With `early`, it is compared after 1, 2, 4, ... folds in random order and leaves once it is behind. SMAC3's own
    intensifier also drops a challenger that is level, as most are on one small fold; the published rule does not.
    """

    def __init__(self, space: Space, sample: Sample, folds: list[Fold], seed: int) -> None:
        self._space, self._sample, self._folds = space, sample, folds
        self._sizes = np.array([len(test) for _, test in folds])
        self._random = np.random.default_rng(seed)
        self._incumbent: np.ndarray | None = None  # its correct rows per fold

    def run(self, number: int, parameters: dict[str, Any], deadline: float, early: bool) -> tuple[Trial, float]:
        """The trial, and its error rate as estimated for all folds. A failure has the worst, 1."""
        trial = Trial(number, parameters, None, 0)
        order = self._random.permutation(len(self._folds))
        correct = np.zeros(len(order), dtype=np.int64)
        try:
            candidate = Candidate(self._space.build(parameters))
            for fold in order:
                if reason := self._reason_to_leave(correct, order[: trial.folds], deadline, early):
                    trial.status = reason
                    break
                correct[fold], seconds = candidate.correct(self._sample, *self._folds[fold])
                trial.folds += 1
                trial.seconds += seconds
        except Exception as error:  # Any estimator may fail in any way, and the search goes on.
            trial.status, trial.reason = "failed", " ".join(f"{type(error).__name__}: {error}".split())[:300]
            return trial, 1.0
        done = order[: trial.folds]
        trial.score = float(correct.sum() / max(self._sizes[done].sum(), 1))
        if self._incumbent is None or (trial.status == "ok" and correct.sum() > self._incumbent.sum()):
            self._incumbent = correct
        # Folds differ in difficulty, so a partial score counts as a gap to the incumbent on the same folds.
        gap = (self._incumbent[done].sum() - correct.sum()) / max(self._sizes[done].sum(), 1)
        return trial, float(min(1 - self._incumbent.sum() / max(self._sizes.sum(), 1) + gap, 1))

    def _reason_to_leave(self, correct: np.ndarray, done: np.ndarray, deadline: float, early: bool) -> str | None:
        if self._incumbent is None or not len(done):
            return None
        if early and len(done).bit_count() == 1 and correct.sum() < self._incumbent[done].sum():
            return "raced_out"
        return "out_of_time" if time.monotonic() > deadline else None
