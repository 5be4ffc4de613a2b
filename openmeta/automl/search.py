"""Trying setups until the time is up that the finish does not need."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import psutil

from openmeta.automl.agenda import Agenda
from openmeta.automl.candidates import TIME_WAS_UP, TOO_SLOW, Candidate, FoldOutputs, evaluate
from openmeta.automl.layout import REFIT, Layout
from openmeta.automl.portfolio import Cost, Portfolio, read_portfolio
from openmeta.automl.refining import Refiner
from openmeta.automl.selection import Pick, Selector
from openmeta.automl.workers import Workers
from openmeta.data.split_rules import ENOUGH_KEYS
from openmeta.errors import OpenMetaError
from openmeta.learners.identity import fingerprint
from openmeta.learners.zeror import ZeroR
from openmeta.measures.catalogue import Measure
from openmeta.memo import Memo, content_key

_SCORED_ROWS = 2500  # Enough to choose by at a budget of 30 seconds.
_SECONDS_FOR_SMAC = 8
_MOST_BYTES = 1000 * 2**20  # of models and predictions


@dataclass(frozen=True)
class Budget:
    """Wall time from `started`, on `time.monotonic`'s clock."""

    seconds: float
    started: float
    jobs: int
    setups: int | None

    @property
    def used(self) -> float:
        return time.monotonic() - self.started

    def at(self, share: float) -> float:
        return self.started + share * self.seconds


class Search:
    """After `run`, `selector` holds every scored candidate, and `selection` is the best that they give.

    `check` may raise `InputError` for a candidate that has been fitted, which drops it.
    """

    def __init__(
        self,
        layout: Layout,
        portfolio: Portfolio,
        measure: Measure,
        budget: Budget,
        memo: Memo | None = None,
        check: Callable[[Candidate], None] = lambda _: None,
    ) -> None:
        assert layout.table.target is not None
        kind = layout.table.target.task_kind
        self.layout, self.budget, self._memo, self._check = layout, budget, memo, check
        setups = portfolio.setups(kind, len(layout.y)) or read_portfolio().setups(kind, len(layout.y))
        self.agenda = Agenda(setups, kind, layout)
        self.folds = self._folds_to_score()
        self.selector = Selector(layout, self.folds, measure)
        self.tried: list[Candidate] = []
        self.trace: list[tuple[float, str, float, float]] = []  # seconds, setup, its score, the ensemble's
        self.is_stopped = False
        self._refiners: dict[Candidate, Refiner] = {}
        self._proposed: dict[Candidate, Refiner] = {}
        self._unfitted: list[Pick] = []
        self._selecting_seconds, self._memory = 0.0, psutil.Process().memory_info().rss
        self.baseline = Candidate("zeror", ZeroR(), Cost(seconds=1e-3, rows=0, attributes=0, outputs=0))
        evaluate(self.baseline, layout, self.folds, math.inf, lambda: False)
        self.baseline.models = {REFIT: layout.fit(ZeroR(), REFIT, None)}
        self._score(self.baseline)

    def run(self, report: Callable[[], None]) -> None:
        workers = Workers(self.budget.jobs)
        try:
            self._resume()
            while True:
                while workers.has_room and self._start(workers):
                    pass
                if not workers.running or time.monotonic() > self._ends() + 0.03 * self.budget.seconds:
                    return
                if ended := workers.wait(time.monotonic() + min(0.25, 0.01 * self.budget.seconds)):
                    self._take(workers, *ended)
                report()
        finally:
            self.is_stopped = True
            for candidate in (each for each in workers.running if isinstance(each, Candidate)):
                candidate.reason = TIME_WAS_UP
                self.tried.append(candidate)

    @property
    def closing_seconds(self) -> float:
        """What is needed after the last fit: for the estimate, the importances and the file."""
        return 7 * self._selecting_seconds + 0.04 * self.budget.seconds

    def _ends(self) -> float:
        """Return when the search must end, for the members to be fitted to all rows."""
        refits = sum(
            pick.candidate.fit_seconds(pick.rounds) * (1.45 if pick.candidate.models else 1.45 + self.folds / 2)
            for pick in self.selection.picks
        )
        return self.budget.at(1) - self.closing_seconds - min(refits / self.budget.jobs, 0.45 * self.budget.seconds)

    def _folds_to_score(self) -> int:
        """Return fewer folds than all where those have rows enough, or where more would leave time for few setups."""
        layout, seconds = self.layout, self.budget.seconds * self.budget.jobs
        groups = len(np.unique(layout.table.rule.keys)) if layout.table.rule.kind == "group" else math.inf
        telling = min(len(layout.y), 10 * groups)
        if layout.y.dtype.kind != "f":
            telling = min(telling, 8 * (len(layout.y) - np.bincount(layout.y).max()))
        wanted = _SCORED_ROWS * (seconds / 30) ** 0.5 * len(layout.folds) / max(min(telling, len(layout.y)), 1)
        usual = np.median([self.agenda.seconds(each) for each in self.agenda.waiting[:10]] or [1])
        most = 3 if layout.is_by_time else len(layout.folds)  # Earlier folds have too few rows to learn from.
        least = max(math.ceil(ENOUGH_KEYS * len(layout.folds) / groups), 1)
        return min(max(min(math.ceil(wanted), int(seconds / 8 / usual), most), least), len(layout.folds))

    def _start(self, workers: Workers) -> bool:
        if self._unfitted:
            workers.start(self._unfitted[0], partial(self._fit_first_fold, self._unfitted.pop(0)))
            return True
        if (
            self.budget.setups is not None
            and len(self.tried) + sum(not isinstance(each, Pick) for each in workers.running) > self.budget.setups
        ):
            return False
        usual = self.budget.seconds * self.budget.jobs / 15 / self.folds
        if candidate := self.agenda.next(self.selection, self._allowance() / self.folds, usual):
            self._evaluate(workers, candidate)
            return True
        if refiner := self._refiner(workers):
            workers.start(refiner, refiner.propose)
        return refiner is not None

    def _fit_first_fold(self, pick: Pick) -> None:
        model = self.layout.fit(pick.candidate.estimator, 0, pick.rounds or None, lambda: self.is_stopped)
        if not self.is_stopped:
            pick.candidate.models[0] = model

    def _allowance(self) -> float:
        """Return the seconds for a candidate's folds, such that its refit also has time."""
        left = self._ends() - time.monotonic()
        return min(left * self.folds / (self.folds + 1), self.budget.seconds * min(0.22 * self.budget.jobs, 0.4))

    def _evaluate(self, workers: Workers, candidate: Candidate) -> None:
        self._recall(candidate)
        seconds = self._allowance()

        def work() -> None:
            evaluate(candidate, self.layout, self.folds, seconds, lambda: self.is_stopped)
            self._check(candidate)

        workers.start(candidate, work)

    def _refiner(self, workers: Workers) -> Refiner | None:
        """Return the SMAC of the leader that has had least of it, if there is time for many more setups."""
        left = self._ends() - time.monotonic()
        is_due = self._refiners or left > _SECONDS_FOR_SMAC
        busy = [self._proposed.get(each, each) for each in workers.running]
        leaders = [pick.candidate for pick in self.selection.picks[:3] if pick.candidate is not self.baseline]
        refiners = []
        for leader in (each for each in leaders if is_due and self.folds * self.agenda.seconds(each) < left / 3):
            if leader not in self._refiners:
                own = Refiner(leader, self.selector.loss(leader), self.layout.seed or 0)
                self._refiners[leader] = self._proposed.get(leader, own)
            refiners += [each for each in [self._refiners[leader]] if not each.is_done and each not in busy]
        return min(refiners, key=list(self._proposed.values()).count, default=None)

    def _take(self, workers: Workers, key: Candidate | Refiner | Pick, result: object) -> None:
        if isinstance(key, Pick):
            return
        if isinstance(key, Refiner):
            key.is_done |= isinstance(result, Exception)
            if isinstance(result, Candidate):
                self._proposed[result] = key
                self._evaluate(workers, result)
            return
        self.agenda.record(key)
        if isinstance(result, Exception):
            key.reason, key.models = _reason(result), {}
            self.tried.append(key)
        else:
            self._remember(key)
            self._score(key)
        if refiner := self._proposed.get(key):
            refiner.loss = self.selector.loss(self.baseline if key.reason else key)

    def _score(self, candidate: Candidate) -> None:
        self.selector.add(candidate)
        self.tried.append(candidate)
        started = time.monotonic()
        self.selection = self.selector.select()
        together = self.selector.score(self.selection)
        self._selecting_seconds = time.monotonic() - started
        self.trace.append(
            (self.budget.used, candidate.setup, self.selector.score(self.selector.alone(candidate)), together)
        )
        if psutil.Process().memory_info().rss - self._memory > _MOST_BYTES:
            members = {self.baseline, *(pick.candidate for pick in self.selection.picks)}
            for each in set(self.tried) - members:
                each.models = {}

    def _resume(self) -> None:
        """Take up the setups that an earlier search of this table finished, if there is time to fit them again."""
        for candidate in list(self.agenda.waiting)[: self.budget.setups] if self._memo else ():
            self._recall(candidate)
            is_whole = len(candidate.folds) == self.folds
            if (
                is_whole
                and candidate.folds[0].fit_seconds < 0.15 * self.budget.seconds
                and time.monotonic() < self._ends()
            ):
                self.agenda.waiting.remove(candidate)
                self.agenda.record(candidate)
                self._score(candidate)
        # Their models come first, so that Ctrl-C loses none of them.
        self._unfitted = [pick for pick in self.selection.picks if not pick.candidate.models]

    def _key(self, candidate: Candidate, fold: int) -> str:
        layout = self.layout
        place = f"{fold} {layout.fold_count} {layout.seed}"
        return content_key("automl", layout.sample.key, fingerprint(candidate.estimator), place)

    def _recall(self, candidate: Candidate) -> None:
        for fold in range(self.folds):
            if not (self._memo and (stored := self._memo.get(self._key(candidate, fold)))):
                return
            candidate.folds[fold] = FoldOutputs.from_bytes(stored)

    def _remember(self, candidate: Candidate) -> None:
        for fold in candidate.models if self._memo and not candidate.was_cut_short else ():
            assert self._memo is not None
            self._memo.put(self._key(candidate, fold), candidate.folds[fold].to_bytes())


def _reason(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return TOO_SLOW
    message = " ".join(str(error).split())[:200]
    return message if isinstance(error, OpenMetaError) else f"{type(error).__name__}: {message}"
