"""Scoring configurations fold by fold against the best so far."""

import time
from typing import Any

import numpy as np

from openmeta.filtering.objective import Objective
from openmeta.filtering.trial import Trial
from openmeta.fit_cache import Candidate
from openmeta.tuning.spaces import Space


class Race:
    """One search's contest. A challenger must beat the incumbent over all folds to replace it.

    With `early`, it is compared after 1, 2, 4, ... folds in random order and leaves once it is behind. SMAC3's own
    intensifier also drops a challenger that is level, as most are on one small fold; the published rule does not.
    """

    def __init__(self, space: Space, objective: Objective, seed: int) -> None:
        self._space, self._objective = space, objective
        self._random = np.random.default_rng(seed)
        self._incumbent: np.ndarray | None = None  # its gain per fold

    def run(self, number: int, parameters: dict[str, Any], deadline: float, early: bool) -> tuple[Trial, float]:
        """The trial, and its cost from 0 to 1 as estimated for all folds. A failure has the worst, 1."""
        objective, sizes = self._objective, self._objective.sizes
        trial = Trial(number, parameters, None, 0, measure=objective.name)
        order = self._random.permutation(len(sizes))
        gains = np.zeros(len(order))
        try:
            candidate = Candidate(self._space.build(parameters))
            for fold in order:
                if reason := self._reason_to_leave(gains, order[: trial.folds], deadline, early):
                    trial.status = reason
                    break
                gains[fold], seconds = objective.gain(candidate, fold)
                trial.folds += 1
                trial.seconds += seconds
        except Exception as error:  # Any estimator may fail in any way, and the search goes on.
            trial.status, trial.reason = "failed", " ".join(f"{type(error).__name__}: {error}".split())[:300]
            return trial, 1.0
        done = order[: trial.folds]
        trial.score = objective.score(gains.sum(), done)
        if self._incumbent is None or (trial.status == "ok" and gains.sum() > self._incumbent.sum()):
            self._incumbent = gains
        # Folds differ in difficulty, so a partial score counts as a gap to the incumbent on the same folds.
        gap = (self._incumbent[done].sum() - gains.sum()) / max(sizes[done].sum(), 1)
        return trial, objective.cost(self._incumbent.sum() / max(sizes.sum(), 1), gap)

    def _reason_to_leave(self, gains: np.ndarray, done: np.ndarray, deadline: float, early: bool) -> str | None:
        if self._incumbent is None or not len(done):
            return None
        if early and len(done).bit_count() == 1 and gains.sum() < self._incumbent[done].sum():
            return "raced_out"
        return "out_of_time" if time.monotonic() > deadline else None
