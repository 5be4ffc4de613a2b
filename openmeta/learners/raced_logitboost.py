"""LogitBoost for large data: a round per chunk of rows."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import log_softmax

from openmeta.data.java_random import JavaRandom
from openmeta.data.table import Table
from openmeta.errors import InputError
from openmeta.learners._base import Learner, Properties
from openmeta.learners._ensemble import base_of
from openmeta.learners._logit_steps import Step, probabilities, steps_text, summed_scores
from openmeta.learners._options import SEED, Estimator, Integer, Option, Switch, whole
from openmeta.learners._regressors import Regressors
from openmeta.learners.stump import Stump

_GREATEST_RESPONSE = 4  # Friedman, Hastie and Tibshirani (2000) advise 2 to 4; 4 gives Weka's predictions.


class _Rows(NamedTuple):
    table: Table
    y: np.ndarray
    weights: np.ndarray

    def take(self, rows: np.ndarray) -> "_Rows":
        return _Rows(self.table.take(rows), self.y[rows], self.weights[rows])


class _Committee(NamedTuple):
    chunk: int
    steps: list[Step]
    error: float


class RacedLogitBoost(Learner):
    """Committees that each take one LogitBoost round per chunk of rows, raced (Frank, Holmes, Kirkby and Hall 2002).

    The rows are shuffled as Weka shuffles them, and the first are set aside for validation. The rest go to one
    committee per chunk size, which doubles from `min_chunk` up to `max_chunk`; an unfinished last chunk is not used.
    The committee with the least validation error answers, the one of smaller chunks among equals; `chunk_` is its
    chunk size. The working response is kept between -4 and 4, and the base is treated as in `LogitBoost`.

    With too few rows for one chunk (under 1,500 by default), the answer is the validation rows' class shares, as in
    Weka, and `chunk_` is None. That is why this learner does so badly on small datasets.

    Parameters
    ----------
    estimator : the base, one of ours or of scikit-learn's; None is `Stump()`.
    min_chunk, max_chunk : the rows per round of the first committee, and the most of any.
    validation : how many rows to set aside.
    prune : drop each round after the first that does not raise the validation rows' likelihood.
    random_state : the seed, which also replaces the base's own; None draws a fresh one.
    """

    short_name = "raced_logitboost"
    weka_class = "meta.RacedIncrementalLogitBoost"
    default_base = Stump
    properties = Properties("ensemble", randomised=True)
    options: ClassVar[dict[str, Option]] = {
        "estimator": Estimator(may_regress=True, weka="W", also=(None,)),
        "min_chunk": Integer(1, weka="C", sweep=whole(20, 2000)),
        "max_chunk": Integer(1, weka="M", sweep=(500, 1000, 2000, 4000, 8000)),
        "validation": Integer(1, weka="V", sweep=whole(20, 2000)),
        "prune": Switch(),  # Weka's -P takes a number, so it is no flag of this kind.
        "random_state": SEED,
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        min_chunk: int = 500,
        max_chunk: int = 2000,
        validation: int = 1000,
        prune: bool = True,
        random_state: int | None = 1,
    ) -> None:
        self.estimator = estimator
        self.min_chunk = min_chunk
        self.max_chunk = max_chunk
        self.validation = validation
        self.prune = prune
        self.random_state = random_state

    def check_options(self) -> None:
        super().check_options()
        if self.max_chunk < self.min_chunk:
            raise InputError(f"max_chunk of RacedLogitBoost is {self.max_chunk}, below its min_chunk {self.min_chunk}")

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        generator = np.random.default_rng(self.random_state)
        order = list(range(len(y)))
        if len(y) > self.validation:
            seed = generator.integers(2**31) if self.random_state is None else self.random_state
            JavaRandom(int(seed)).shuffle(order)
        held, stream = np.split(np.array(order), [self.validation])
        if len(stream) and not table.rule.is_by_row:
            is_held = table.rule.held_out(y, max(round(len(y) / self.validation), 2), self.random_state)[order]
            held, stream = np.array(order)[is_held], np.array(order)[~is_held]
        rows = _Rows(table, y, weights)
        validation, regressors = rows.take(held), Regressors(base_of(self), generator)
        committees, chunk = [], int(self.min_chunk)
        while chunk <= min(self.max_chunk, len(stream)):
            chunks = stream[: len(stream) // chunk * chunk].reshape(-1, chunk)
            committees.append(self._committee(regressors, rows, chunks, validation))
            chunk *= 2
        best = min(committees, key=lambda committee: committee.error, default=None)
        self.chunk_ = best.chunk if best else None
        self.steps_ = best.steps if best else []
        counts = np.bincount(validation.y, validation.weights, len(self.classes_)) + 1
        self.class_shares_ = counts / counts.sum()

    def _committee(self, regressors: Regressors, rows: _Rows, chunks: np.ndarray, validation: _Rows) -> _Committee:
        classes, steps = len(self.classes_), list[Step]()
        scores, likelihood = np.zeros((classes, len(validation.y))), -np.inf
        for chunk in map(rows.take, chunks):
            step = Step(regressors, *chunk, summed_scores(steps, chunk.table, classes), _GREATEST_RESPONSE)
            new_scores = scores + step.scores(validation.table)
            new_likelihood = (
                validation.weights @ log_softmax(new_scores, axis=0)[validation.y, np.arange(len(validation.y))]
            )
            if new_likelihood > likelihood or not self.prune:
                steps.append(step)
                scores, likelihood = new_scores, new_likelihood
        return _Committee(chunks.shape[1], steps, validation.weights @ (scores.argmax(axis=0) != validation.y))

    def _predict_proba(self, table: Table) -> np.ndarray:
        if not self.steps_:
            return np.tile(self.class_shares_, (len(table), 1))
        return probabilities(self.steps_, table, len(self.classes_))

    def _model_text(self) -> str:
        if not self.steps_:
            return "Too few rows for a chunk, so the most frequent class is predicted."
        return f"Chunks of {self.chunk_} rows\n\n{steps_text(self.steps_)}"
