"""SMAC as Auto-WEKA runs it: the default first, then expected improvement under a forest and chance in turn."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from ConfigSpace import Configuration, ConfigurationSpace
from smac import AlgorithmConfigurationFacade, Scenario
from smac.acquisition.maximizer import RandomSearch
from smac.intensifier import Intensifier
from smac.main.config_selector import ConfigSelector
from smac.main.exceptions import ConfigurationSpaceExhaustedException
from smac.model.random_forest import RandomForest
from smac.random_design import ModulusRandomDesign
from smac.runhistory import TrialInfo, TrialValue

from openmeta.tuning.proposals import REPEATS, Proposals, near_the_best, point

_RANKED_POINTS = 500
_PROPOSALS_PER_FOREST = 4


def by_smac(space: ConfigurationSpace, seed: int, opening: Sequence[Configuration] = ()) -> Proposals:
    with TemporaryDirectory(prefix="openmeta-smac-") as folder:
        # SMAC is not told the budget, so a longer search begins as a shorter one did.
        scenario = Scenario(space, "tune", Path(folder), deterministic=True, n_trials=2**31, seed=seed)
        smac = AlgorithmConfigurationFacade(
            scenario,
            # With no limit on leaves, scikit-learn grows trees depth first, which is much quicker.
            model=_Forest(space, n_trees=10, max_leaf_nodes=None, n_jobs=1, splitter="best", seed=seed),  # type: ignore[arg-type]
            acquisition_maximizer=_RankedRandomSearch(space, challengers=_RANKED_POINTS, seed=seed),
            random_design=ModulusRandomDesign(modulus=2, seed=seed),
            intensifier=_AskOnce(scenario, max_config_calls=1),
            config_selector=ConfigSelector(scenario, retrain_after=_PROPOSALS_PER_FOREST, max_new_config_tries=REPEATS),
            logging_level=False,
            overwrite=True,
        )
    # A warm start is in the right region already, where half of SMAC's proposals would be drawn from anywhere.
    tried: list[tuple[float, Configuration]] = []
    for configuration in chain(opening, near_the_best(tried, seed)):
        error = yield configuration
        tried.append((error, configuration))
        smac.tell(TrialInfo(configuration, seed=0), TrialValue(cost=error), save=False)
    while True:
        try:
            trial = smac.ask()
        except (ConfigurationSpaceExhaustedException, StopIteration):
            return
        smac.tell(trial, TrialValue(cost=(yield trial.config)), save=False)


class _AskOnce(Intensifier):
    """Asks for each configuration once, since the tuner races them itself, alike for every method."""

    def __iter__(self) -> Iterator[TrialInfo]:
        return (TrialInfo(configuration, seed=0) for configuration in self.config_generator)

    def update_incumbents(self, config: Configuration) -> None:
        pass


class _RankedRandomSearch(RandomSearch):
    """Ranks random points by expected improvement. SMAC's local search is slow, and varies with PYTHONHASHSEED."""

    def _maximize(self, previous_configs: list[Configuration], n_points: int, _sorted: bool = True) -> Any:
        seen = {point(configuration) for configuration in previous_configs}
        ranked = super()._maximize(previous_configs, n_points, _sorted=True)
        fresh: list[tuple[float, Configuration]] = []
        for value, configuration in ranked:
            if len(fresh) < 2 * _PROPOSALS_PER_FOREST and point(configuration) not in seen:
                seen.add(point(configuration))
                fresh.append((value, configuration))
        return fresh or ranked[:1]


class _Forest(RandomForest):
    """Predicts its training points in one batch, since SMAC goes on to ask for each of them singly."""

    def train(self, X: np.ndarray, Y: np.ndarray) -> Any:
        super().train(X, Y)
        means, variances = super().predict_marginalized(X)
        self._known = {row.tobytes(): (means[[i]], variances[[i]]) for i, row in enumerate(X)}
        return self

    def predict_marginalized(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._known.get(X.tobytes()) or super().predict_marginalized(X)
