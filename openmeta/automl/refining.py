"""SMAC around a setup that leads."""

from typing import Any

from openmeta.automl.candidates import Candidate
from openmeta.automl.portfolio import core_of
from openmeta.flows.describe import describe
from openmeta.tuning.proposals import Proposals
from openmeta.tuning.ranges import LogRange
from openmeta.tuning.spaces import Space

_REACH = 3  # Each parameter is searched from a third of its value to three times it, within these bounds.
_BOUNDS: dict[str, tuple[float, float]] = {
    **dict.fromkeys(("colsample_bytree", "max_features"), (0.05, 1)),
    **dict.fromkeys(("C", "alpha", "l2_leaf_reg", "min_child_weight", "reg_lambda"), (1e-4, 1e4)),
    **dict.fromkeys(("min_child_samples", "n_neighbors", "num_leaves", "width"), (2, 256)),
    **dict.fromkeys(("depth", "max_depth"), (1, 9)),
    "decay": (0.005, 3),
    "exponent": (0.6, 2),
    "learning_rate": (0.002, 0.3),
}


class Refiner:
    """Proposes one setup at a time, and is told its loss before the next."""

    def __init__(self, leader: Candidate, loss: float, seed: int) -> None:
        self.leader, self.loss, self._seed = leader, loss, seed
        self._ranges = _ranges(leader.estimator)
        self._proposals: Proposals | None = None
        self.is_done = not self._ranges

    def propose(self) -> Candidate | None:
        """Return the next setup, or None if there is none. The first call loads SMAC, which takes seconds."""
        from openmeta.tuning.smac_proposals import by_smac

        if self._proposals is None:
            self._space = Space(self.leader.estimator, self._ranges)
            opening = [self._space.configurations.get_default_configuration()]
            self._proposals = by_smac(self._space.configurations, self._seed, opening)
            next(self._proposals)
        try:
            parameters = self._space.parameters(self._proposals.send(self.loss))
        except StopIteration:
            self.is_done = True
            return None
        rounded = {name: type(value)(f"{value:.3g}") for name, value in parameters.items()}
        estimator = self._space.build(rounded)
        return Candidate(describe(estimator).expression, estimator, self.leader.cost)


def _ranges(estimator: Any) -> dict[str, LogRange]:
    prefix, core = core_of(estimator)
    ranges = {}
    for name, value in core.get_params(deep=False).items():
        if name in _BOUNDS and type(value) in (int, float) and value > 0:
            low, high = _BOUNDS[name]
            low, high = type(value)(min(value, max(value / _REACH, low))), type(value)(min(value * _REACH, high))
            if 0 < low < high and value <= high:
                ranges[prefix + name] = LogRange(low, high)
    return ranges
