"""Which setup to try next, and what it should cost."""

import statistics
from collections import Counter, defaultdict

from openmeta.automl.candidates import Candidate
from openmeta.automl.layout import Layout
from openmeta.automl.portfolio import Cost
from openmeta.automl.selection import Selection
from openmeta.errors import InputError
from openmeta.flows.resolve import resolve
from openmeta.learners.identity import estimators_in

_UNTRIED_SHARE = 0.3
_LEAST_SHARE = 0.12
_MOST_DENSE_CELLS = 25_000_000
_MOST_INDICATORS = 50


class Agenda:
    """The portfolio's order, bent towards the families that carry the ensemble so far, and away from dear setups."""

    def __init__(self, setups: dict[str, Cost], kind: str, layout: Layout) -> None:
        self._layout = layout
        self._paces: dict[str, list[float]] = defaultdict(list)
        self.unusable: list[Candidate] = []
        self.waiting: list[Candidate] = []
        for setup, cost in setups.items():
            try:
                flow = resolve(setup, ["sklearn"])  # A portfolio's file may be anybody's.
                flow.require(kind, "the table")
                if flow.protocol != "standard":
                    raise InputError("it is optimistic")
                self._check_memory(candidate := Candidate(setup, flow.estimator, cost))
                self.waiting.append(candidate)
            except InputError as error:
                self.unusable.append(Candidate(setup, None, cost, reason=str(error)))
        self._places = {each: place for place, each in enumerate(self.waiting, 1)}

    def seconds(self, candidate: Candidate) -> float:
        """Return what one fold should take, at the pace that its family, or else all others, kept on this table."""
        paces = self._paces.get(candidate.family) or [pace for each in self._paces.values() for pace in each]
        return self._modelled(candidate) * statistics.median(paces or [1])

    def record(self, candidate: Candidate) -> None:
        if candidate.folds:
            pace = candidate.folds[0].fit_seconds / self._modelled(candidate)
            self._paces[candidate.family].append(2 * pace if candidate.was_cut_short else pace)

    def next(self, selection: Selection, seconds: float, usual_seconds: float) -> Candidate | None:
        """Take the best candidate of which a fold fits into `seconds`. Beyond `usual_seconds`, it waits longer."""
        shares: Counter[str] = Counter()
        for pick in selection.picks:
            shares[pick.candidate.family] += pick.weight

        def turn(candidate: Candidate) -> float:
            share = shares[candidate.family] / shares.total() if candidate.family in self._paces else _UNTRIED_SHARE
            return self._places[candidate] / (_LEAST_SHARE + share) * max(expected[candidate] / usual_seconds, 1)

        expected = {each: self.seconds(each) for each in self.waiting}
        # Half of its rounds are most of a booster's worth. What cannot be stopped needs a margin.
        fitting = [each for each in self.waiting if expected[each] * (0.5 if each.can_stop else 1.3) < seconds]
        if (chosen := min(fitting, key=turn, default=None)) is not None:
            self.waiting.remove(chosen)
        return chosen

    def _modelled(self, candidate: Candidate) -> float:
        layout = self._layout
        return candidate.cost.of(len(layout.folds[0][0]), layout.table.shape[1], layout.outputs, candidate.can_stop)

    def _check_memory(self, candidate: Candidate) -> None:
        """All but the boosters make a dense copy with a column per label and per bin."""
        parts, sizes = list(estimators_in(candidate.estimator)), self._layout.table.cardinalities
        if hasattr(parts[-1], "library"):
            return
        bins = max(getattr(each, "bins", 0) for each in parts)
        width = sizes.clip(1, _MOST_INDICATORS).sum() + min(bins * (sizes == 0).sum(), 512)
        if width * len(self._layout.y) > _MOST_DENSE_CELLS:
            raise InputError("it would need too much memory")
