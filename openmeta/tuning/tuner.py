"""The tuner: a classifier that searches its own parameters on its training rows."""

import logging
import math
import time
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from openmeta.data.table import Table
from openmeta.errors import InputError
from openmeta.filtering.reuse import Fold, Model, Sample
from openmeta.filtering.trial import Trial
from openmeta.filtering.wrapper import FOLDS, PROTOCOL, RANDOM_STATE, ChoosingWrapper
from openmeta.learners._options import Choice, Estimator, Integer, Number, Option, Switch
from openmeta.tuning import proposals
from openmeta.tuning.race import Race
from openmeta.tuning.spaces import Space

logger = logging.getLogger(__name__)
_DEFAULT_TRIALS = 50


@dataclass(frozen=True)
class _SearchSpace(Option):
    def _allows(self, value: Any) -> bool:
        return isinstance(value, Mapping)

    def _describe(self) -> str:
        return "a ConfigurationSpace, a dict of ranges"


class Tuner(ChoosingWrapper):
    """Searches the parameters of `estimator` for the best accuracy over `folds` inner folds, then fits the winner.

    `trials` counts configurations and `seconds` wall time; the first to run out ends the search, and with neither
    there are 50 trials. `method` is `smac`, `random` or `grid`; a space no larger than the trials is enumerated.
    `space` is a `ConfigurationSpace`, or a dict that makes one; None is Auto-WEKA's space for the learner, looking
    through any filter around it. With `race`, SMAC and random search give up on a configuration that falls behind.
    `seeds` searches run, each with the whole budget. The default comes first, and wins ties. A failed trial never
    wins. With `protocol="optimistic"` the task's own test folds are the folds.

    After `fit`: `trials_`, `best_params_`, `best_score_`, `stop_reason_` and `estimator_`.
    """

    options: ClassVar[dict[str, Option]] = {
        "estimator": Estimator(),
        "trials": Integer(1, 100_000, also=(None,)),
        "seconds": Number(0, above=True, also=(None,)),
        "method": Choice(("smac", "random", "grid")),
        "space": _SearchSpace(also=(None,)),
        "folds": FOLDS,
        "race": Switch(),
        "seeds": Integer(1, 1000),
        "protocol": PROTOCOL,
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self,
        estimator: Any,
        *,
        trials: int | None = None,
        seconds: float | None = None,
        method: str = "smac",
        space: Any = None,
        folds: int = 10,
        race: bool = True,
        seeds: int = 1,
        protocol: str = "standard",
        random_state: int | None = 1,
    ) -> None:
        self.estimator = estimator
        self.trials = trials
        self.seconds = seconds
        self.method = method
        self.space = space
        self.folds = folds
        self.race = race
        self.seeds = seeds
        self.protocol = protocol
        self.random_state = random_state

    @property
    def slow_imports(self) -> tuple[str, ...]:
        """What a runner loads before it starts the clock."""
        return ("openmeta.tuning.smac_proposals",) if self.method == "smac" else ()

    def check_options(self) -> None:
        super().check_options()
        Space(self.estimator, self.space)

    def _prepare(self, sample: Sample, seed: int) -> Model:
        return Model(self._tune(sample, sample.folds(self.folds, seed), seed), sample)

    def _predict_folds(self, sample: Sample, folds: list[Fold], tests: list[Table], seed: int) -> list[np.ndarray]:
        best = self._tune(sample, folds, seed)
        return [
            Model(best, sample.take(train)).predict_proba(test) for (train, _), test in zip(folds, tests, strict=True)
        ]

    def _tune(self, sample: Sample, folds: list[Fold], seed: int) -> Any:
        """The unfitted winner."""
        space = Space(self.estimator, self.space)
        self.trials_: list[Trial] = []
        if not folds:
            self.best_params_ = space.parameters(space.configurations.get_default_configuration())
            self.best_score_: float | None = None
            self.stop_reason_ = "too few rows"
            return space.build(self.best_params_)
        for search in range(self.seeds):
            self.stop_reason_ = self._search(space, sample, folds, (seed + search) % 2**32, search)
            if self.stop_reason_ == "space exhausted":
                break
        finished = [trial for trial in self.trials_ if trial.status == "ok"]
        failed = [trial for trial in self.trials_ if trial.status == "failed"]
        name = type(self.estimator).__name__
        if not finished:
            raise InputError(f"all {len(failed)} trials of {name} failed; the first with {failed[0].reason}")
        if failed:
            logger.info("%d of %d trials of %s failed: %s", len(failed), len(self.trials_), name, failed[0].reason)
        best = max(finished, key=lambda trial: trial.score or 0.0)
        best.selected = True
        self.best_params_, self.best_score_ = best.parameters, best.score
        return space.build(best.parameters)

    def _search(self, space: Space, sample: Sample, folds: list[Fold], seed: int, search: int) -> str:
        """Add one search's trials, and say why it stopped."""
        size = self.trials or _DEFAULT_TRIALS
        limit = math.inf if self.trials is None and self.seconds is not None else size
        listing, ending = proposals.whole_space(space.configurations, size), "space exhausted"
        is_whole = listing is not None
        if listing is None and self.method == "grid":
            listing, ending = proposals.grid(space.configurations, size), "grid finished"
        if listing is not None:
            source = proposals.listed(space.configurations, listing, seed)
        elif self.method == "random":
            source, ending = proposals.at_random(space.configurations, seed), "no new configuration found"
        else:
            from openmeta.tuning.smac_proposals import by_smac  # SMAC takes seconds to import.

            source, ending = by_smac(space.configurations, seed), "no new configuration found"
        race = Race(space, sample, folds, seed, early=self.race and listing is None)
        deadline = time.monotonic() + (self.seconds or math.inf)
        configuration, tried = next(source), 0
        while True:
            trial, error = race.run(len(self.trials_), space.parameters(configuration), deadline)
            trial.search, tried = search, tried + 1
            self.trials_.append(trial)
            if tried >= limit and not is_whole:
                return "trials used"
            if time.monotonic() > deadline:
                warnings.warn("a search that is ended by the clock cannot be reproduced; give trials", stacklevel=2)
                return "seconds used"
            try:
                configuration = source.send(error)
            except StopIteration:
                return ending
