"""Greedy weighted selection from out-of-fold predictions (Caruana et al. 2004), and an honest estimate of its score."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from scipy.special import stdtrit

from openmeta.automl.blend import mixed, sharpened, smoothing
from openmeta.automl.candidates import Candidate
from openmeta.automl.layout import Layout
from openmeta.data.split_rules import Fold
from openmeta.errors import InputError
from openmeta.measures.catalogue import Measure
from openmeta.measures.scores import value_of

_STEPS = 20
_MEMBER_POWERS = (0.75, 1, 1.25, 1.6, 2.2)
_POWERS = (1, 0.9, 1.1, 1.25)
_BALANCES = (0, 0.25, 0.5, 0.75, 1)
_PARTS = 5
_BLOCKS = 10

Loss = Callable[[np.ndarray], np.ndarray]  # from lines of predictions, a column per row, to each line's mean loss


class Losses:
    """The smooth loss that stands in for a measure: log loss for classes, else the squared or the absolute error.

    It needs one number per row: the probability of the true class, or the error.
    """

    def __init__(self, y: np.ndarray, floor: float, is_absolute: bool = False) -> None:
        self._y, self._floor, self._is_absolute = y, np.float32(floor), is_absolute
        self._scale = (float(y.std()) or 1.0) if y.dtype.kind == "f" else None

    def line(self, output: np.ndarray) -> np.ndarray:
        if self._scale is None:
            return output[np.arange(len(self._y)), self._y].astype(np.float32)
        return ((output - self._y) / self._scale).clip(-1e6, 1e6).astype(np.float32)

    def __call__(self, lines: np.ndarray) -> np.ndarray:
        if self._scale is None:
            return -np.log(lines + self._floor).mean(axis=-1)
        return (np.abs(lines) if self._is_absolute else lines * lines).mean(axis=-1)


def greedy_weights(lines: np.ndarray, loss: Loss, steps: int = _STEPS) -> np.ndarray:
    """Return how often each line is taken, when each step takes the one that most lowers the loss of the mean."""
    counts, total = np.zeros(len(lines), dtype=int), np.zeros(lines.shape[1], dtype=np.float32)
    for step in range(1, steps + 1):
        best = loss((total + lines) / np.float32(step)).argmin()
        counts[best] += 1
        total += lines[best]
    return counts


@dataclass(frozen=True)
class Pick:
    candidate: Candidate
    rounds: int
    power: float
    weight: int = 1


@dataclass(frozen=True)
class Selection:
    """The picks, heaviest first, and what is done to their mean."""

    picks: tuple[Pick, ...]
    power: float = 1.0
    balance: float = 0.0


class Selector:
    """Holds the candidates' predictions of the scored rows, which are the test rows of the first `folds` folds."""

    def __init__(self, layout: Layout, folds: int, measure: Measure) -> None:
        assert layout.table.target is not None
        rows = np.concatenate([test for _, test in layout.folds[:folds]])
        self.y, self.rule, self._seed = layout.y[rows], layout.table.rule.take(rows), layout.seed
        self.measure, self.target = measure, layout.table.target
        labels = self.target.labels
        self.class_counts = np.bincount(layout.y, minlength=len(labels)) if labels else np.empty(0)
        self._loss = Losses(self.y, smoothing(self.class_counts) if labels else 0, _is_absolute(measure))
        self._folds = np.repeat(np.arange(folds), [len(test) for _, test in layout.folds[:folds]])
        # Scorers such as the Poisson deviance refuse predictions below zero.
        is_positive = not labels and measure.scorer is not None and layout.y.min() >= 0
        self.floor = float(f"{1e-6 * layout.y.mean():.1g}") if is_positive else None
        self._outputs: dict[Candidate, dict[int, np.ndarray]] = {}
        self._lines: dict[Candidate, tuple[list[Pick], np.ndarray]] = {}

    @property
    def candidates(self) -> list[Candidate]:
        return list(self._lines)

    def add(self, candidate: Candidate) -> None:
        self._outputs[candidate] = candidate.outputs()
        powers = _MEMBER_POWERS if self.target.is_nominal and candidate.family != "zeror" else (1,)
        picks = [Pick(candidate, *each) for each in product(self._outputs[candidate], powers)]
        self._lines[candidate] = picks, np.array([self._loss.line(self._output(each)) for each in picks])

    def loss(self, candidate: Candidate) -> float:
        return float(self._loss(self._lines[candidate][1]).min())

    def alone(self, candidate: Candidate) -> Selection:
        picks, lines = self._lines[candidate]
        return Selection((picks[self._loss(lines).argmin()],))

    def select(self, among: Collection[Candidate] | None = None, rows: Any = slice(None)) -> Selection:
        """Choose each candidate's rounds and power, then the weights, then the last two settings, all on `rows`."""
        picks, lines = [], []
        for own, own_lines in (self._lines[each] for each in among or self._lines):
            best = self._loss(own_lines[:, rows]).argmin()
            picks.append(own[best])
            lines.append(own_lines[best, rows])
        weights = greedy_weights(np.array(lines), self._loss)
        order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
        return self._adjusted(Selection(tuple(replace(picks[each], weight=int(weights[each])) for each in order)), rows)

    def output(self, selection: Selection, rows: Any = slice(None)) -> np.ndarray:
        return self.mean(selection, [self._output(pick, rows) for pick in selection.picks])

    def mean(self, selection: Selection, outputs: Sequence[np.ndarray]) -> np.ndarray:
        weights = [pick.weight for pick in selection.picks]
        return mixed(outputs, weights, selection.power, selection.balance, self.class_counts, self.floor)

    def value_for(self, y: np.ndarray, output: np.ndarray) -> float:
        """Return the measure, or NaN if a scorer refuses these predictions. One that refuses even a guess raises."""
        try:
            return value_of(self.measure, y, output, self.target)
        except InputError:
            if len(self._lines) > 1:
                return np.nan
            raise

    def value(self, output: np.ndarray, rows: Any = slice(None)) -> float:
        """Return the measure of these scored rows. A ranking is judged within each fold, as each has its own model."""
        y, folds = self.y[rows], self._folds[rows]
        if _is_ranking(self.measure):
            numbers, sizes = np.unique(folds, return_counts=True)
            values = np.array([self.value_for(y[folds == each], output[folds == each]) for each in numbers])
            if (known := ~np.isnan(values)).any():
                return float(np.average(values[known], weights=sizes[known]))
        return self.value_for(y, output)

    def score(self, selection: Selection) -> float:
        """Return the measure on the rows that chose it, which flatters."""
        return self.value(self.output(selection))

    @cached_property
    def parts(self) -> list[Fold]:
        """The splits of the scored rows by which `estimate` works."""
        return self.rule.folds(self.y, _PARTS, self._seed)

    def estimate(self, among: Collection[Candidate]) -> float:
        """Return the measure over rows that were each predicted by a selection made without them and their like."""
        return self.value(*self._held_out(among)) if self.parts else np.nan

    def estimate_with_margin(self, among: Collection[Candidate]) -> tuple[float, float]:
        """Return `estimate` and half its 95% interval, by a jackknife over blocks of rows, of groups or of time."""
        if not self.parts:
            return np.nan, np.nan
        output, rows = self._held_out(among)
        units = np.unique(rows if self.rule.is_by_row else self.rule.keys[rows], return_inverse=True)[1]
        count = min(_BLOCKS, units.max() + 1)
        if count < 2:
            return self.value(output, rows), np.nan
        blocks = units * count // (units.max() + 1) if self.rule.kind == "time" else units % count
        values = [self.value(output[blocks != each], rows[blocks != each]) for each in range(count)]
        return self.value(output, rows), float(stdtrit(count - 1, 0.975) * np.sqrt((count - 1) * np.var(values)))

    def _held_out(self, among: Collection[Candidate]) -> tuple[np.ndarray, np.ndarray]:
        output = np.concatenate([self.output(self.select(among, train), test) for train, test in self.parts])
        return output, np.concatenate([test for _, test in self.parts])

    def _output(self, pick: Pick, rows: Any = slice(None)) -> np.ndarray:
        return sharpened(self._outputs[pick.candidate][pick.rounds][rows], pick.power)

    def _adjusted(self, selection: Selection, rows: Any) -> Selection:
        if not self.target.is_nominal:
            return selection
        mean, y = self.output(selection, rows), self.y[rows]
        power = min(_POWERS, key=lambda each: self._loss(sharpened(mean, each)[np.arange(len(y)), y]).item())
        if not _may_favour_small_classes(self.measure):
            return replace(selection, power=power)

        def gain(balance: float) -> float:
            value = self.value_for(y, mixed([mean], [1], power, balance, self.class_counts, None))
            return float(np.nan_to_num(self.measure.sign * value, nan=-np.inf))

        return replace(selection, power=power, balance=max(_BALANCES, key=gain))


def _is_absolute(measure: Measure) -> bool:
    return measure.name == "mae" or "absolute" in measure.name


def _is_ranking(measure: Measure) -> bool:
    return measure.name.startswith(("auc", "roc_auc", "average_precision"))


def _may_favour_small_classes(measure: Measure) -> bool:
    """True probabilities are best for accuracy and for the measures of probabilities, but not for such as F1."""
    return measure.scorer is not None or (measure.needs == "predictions" and measure.name not in ("accuracy", "recall"))
