"""The tuner: an estimator that searches its own parameters on its training rows."""

import logging
import math
import time
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from ConfigSpace import Configuration

from openmeta.data.split_rules import Fold
from openmeta.data.table import Table
from openmeta.errors import InputError
from openmeta.filtering.objective import Objective, best_trial
from openmeta.filtering.trial import Trial
from openmeta.filtering.wrapper import FOLDS, OBJECTIVE, PROTOCOL, RANDOM_STATE, ChoosingWrapper
from openmeta.fit_cache import Model, Sample
from openmeta.learners._base import kinds_of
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


@dataclass(frozen=True)
class _WarmStart(Option):
    def _allows(self, value: Any) -> bool:
        is_list = isinstance(value, list | tuple) and all(isinstance(each, dict) for each in value)
        return is_list or isinstance(value, bool)

    def _describe(self) -> str:
        return "true, false or a list of settings such as [{k: 5}]"


class Tuner(ChoosingWrapper):
    """Searches the parameters of `estimator` for the best `measure` over `folds` inner folds, then fits the winner.

    The measure is one of ours or any scikit-learn scorer; None is accuracy, or for regression `rmse`. With `positive`,
    that class is scored against the rest.

    `trials` counts configurations and `seconds` wall time; the first to run out ends the search, and with neither
    there are 50 trials. `method` is `smac`, `random` or `grid`; a space no larger than the trials is enumerated.
    `space` is a `ConfigurationSpace`, or a dict that makes one; None is Auto-WEKA's space for the learner, looking
    through any filter around it. With `race`, SMAC and random search give up on a configuration that falls behind.
    `seeds` searches run, each with the whole budget. The default comes first, and wins ties. A failed trial never
    wins. With `protocol="optimistic"` the task's own test folds are the folds.
    `warm_start` is a list of settings to try after the default, on all folds. A `Lab` turns True into such a list.

    After `fit`: `trials_`, `best_params_`, `best_score_`, `stop_reason_` and `estimator_`.
    """

    options: ClassVar[dict[str, Option]] = {
        "estimator": Estimator(may_regress=True),
        "trials": Integer(1, 100_000, also=(None,)),
        "seconds": Number(0, above=True, also=(None,)),
        "method": Choice(("smac", "random", "grid")),
        "space": _SearchSpace(also=(None,)),
        "folds": FOLDS,
        "race": Switch(),
        "seeds": Integer(1, 1000),
        "protocol": PROTOCOL,
        "random_state": RANDOM_STATE,
        "warm_start": _WarmStart(),
        **OBJECTIVE,
    }
    opt_ins = ("warm_start", *OBJECTIVE)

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
        warm_start: bool | list[dict[str, Any]] = False,
        measure: Any = None,
        positive: str | int | None = None,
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
        self.warm_start = warm_start
        self.measure = measure
        self.positive = positive

    @property
    def kinds(self) -> tuple[str, ...]:
        try:
            measure = self._measure()
        except InputError:  # `check_options` says what is wrong.
            measure = None
        return tuple(kind for kind in kinds_of(self.estimator) if measure is None or kind in measure.kinds)

    @property
    def slow_imports(self) -> tuple[str, ...]:
        """What a runner loads before it starts the clock."""
        return ("openmeta.tuning.smac_proposals",) if self.method == "smac" else ()

    @property
    def corrections(self) -> dict[str, str]:
        """A version that only those searches have whose results were wrong before it, so that no other runs again."""
        try:
            space = self.space and Space(self.estimator, self.space)
        except (AttributeError, InputError, TypeError):  # `check_options` says what is wrong.
            return {}
        if not space or not space.was_coerced(is_listed=False):
            return {}
        is_listed = self.method == "grid" or proposals.whole_space(space.configurations, self.trials or _DEFAULT_TRIALS)
        return {"choices": "2"} if space.was_coerced(bool(is_listed)) else {}

    def check_options(self) -> None:
        super().check_options()
        self._opening(Space(self.estimator, self.space))

    def _opening(self, space: Space) -> list[Configuration]:
        """The default and the settings of the warm start, each once; nothing for a cold search."""
        if isinstance(self.warm_start, bool) or not self.warm_start:
            return []
        return list({proposals.point(each): each for each in map(space.configuration, [{}, *self.warm_start])}.values())

    def _prepare(self, sample: Sample, seed: int) -> Model:
        return Model(self._tune(sample, sample.folds(self.folds, seed), seed), sample)

    def _predict_folds(self, sample: Sample, folds: list[Fold], tests: list[Table], seed: int) -> list[np.ndarray]:
        best = self._tune(sample, folds, seed)
        return [
            Model(best, sample.take(train)).predict_output(test) for (train, _), test in zip(folds, tests, strict=True)
        ]

    def _tune(self, sample: Sample, folds: list[Fold], seed: int) -> Any:
        """The unfitted winner."""
        if self.warm_start is True:
            raise InputError(
                "warm_start=True looks up other datasets in a database, so run this tuner on a task with Lab.run; "
                "to fit it by itself, give the settings, as in warm_start=[{'k': 5}]"
            )
        space = Space(self.estimator, self.space)
        self.trials_: list[Trial] = []
        if not folds:
            self.best_params_ = space.parameters(space.configurations.get_default_configuration())
            self.best_score_: float | None = None
            self.stop_reason_ = "too few rows"
            return space.build(self.best_params_)
        objective = self._objective(sample, folds)
        for search in range(self.seeds):
            self.stop_reason_ = self._search(space, objective, (seed + search) % 2**32, search)
            if self.stop_reason_ == "space exhausted":
                break
        finished = [trial for trial in self.trials_ if trial.status == "ok"]
        failed = [trial for trial in self.trials_ if trial.status == "failed"]
        name = type(self.estimator).__name__
        if not finished:
            raise InputError(f"all {len(failed)} trials of {name} failed; the first with {failed[0].reason}")
        if failed:
            logger.info("%d of %d trials of %s failed: %s", len(failed), len(self.trials_), name, failed[0].reason)
        best = best_trial(finished, objective.sign)
        best.selected = True
        self.best_params_, self.best_score_ = best.parameters, best.score
        return space.build(best.parameters)

    def _search(self, space: Space, objective: Objective, seed: int, search: int) -> str:
        """Add one search's trials, and say why it stopped."""
        size = self.trials or _DEFAULT_TRIALS
        limit = math.inf if self.trials is None and self.seconds is not None else size
        listing, ending = proposals.whole_space(space.configurations, size), "space exhausted"
        is_whole = listing is not None
        if listing is None and self.method == "grid":
            listing, ending = proposals.grid(space.configurations, size), "grid finished"
        opening = self._opening(space)
        recommended = len(opening)
        if listing is not None:
            source = proposals.opened_with(opening, proposals.listed(space.configurations, listing, seed))
        elif self.method == "random":
            source = proposals.opened_with(opening, proposals.at_random(space.configurations, seed))
            ending = "no new configuration found"
        else:
            from openmeta.tuning.smac_proposals import by_smac  # SMAC takes seconds to import.

            source, ending = by_smac(space.configurations, seed, opening), "no new configuration found"
            recommended += proposals.REFINING_STEPS * bool(opening)
        race = Race(space, objective, seed)
        deadline = time.monotonic() + (self.seconds or math.inf)
        configuration, tried = next(source), 0
        while True:
            # A setting that comes recommended is not dropped for one unlucky fold.
            early = self.race and listing is None and tried >= recommended
            trial, error = race.run(len(self.trials_), space.parameters(configuration), deadline, early)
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
