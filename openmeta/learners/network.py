"""A small network for tables, trained in mini-batches."""

from itertools import pairwise
from typing import ClassVar

import numpy as np
from scipy.special import log_softmax, softmax

from openmeta.data.kinds import TASK_KINDS
from openmeta.data.table import Table
from openmeta.learners._base import Properties, UnweightedLearner
from openmeta.learners._dense_inputs import INPUT_OPTIONS, DenseInputs
from openmeta.learners._options import SEED, Integer, Number, Option
from openmeta.learners.rounds import STAGES, Stopping, current_control, held_out_rows

_STEPS_PER_ROUND = 5
_AVERAGING = 6  # The average rests mostly on the last so-manieth of the steps.
_FACTOR_PACE = 4.0  # The inputs' factors learn so much faster than the weights.
_MASK_ROWS = 1024
_ROWS_AT_ONCE = 4096


class Network(UnweightedLearner):
    """A multilayer perceptron with SiLU units and a learned factor on each input (after Holzmüller et al. 2024).

    AdamW trains it at a constant rate, and it predicts with a running average of its weights. Inputs are as for
    `encode`. A regression's predictions stay within the range of the training targets.

    Parameters
    ----------
    width, depth : the units in each hidden layer, and the number of those layers.
    rounds : the most rounds, each of five batches.
    batch : the rows in a batch.
    learning_rate : Adam's step.
    decay : the weight decay, as a multiple of the step.
    dropout : the share of hidden units that each row goes without.
    scaling, bins : as for `encode`.
    early_stopping_rounds : stop after so many rounds without progress on a fifth of the rows, which is held out.
    random_state : the seed.
    """

    properties = Properties("function", randomised=True)
    stages_: dict[int, np.ndarray]
    options: ClassVar[dict[str, Option]] = {
        "width": Integer(1, 4096),
        "depth": Integer(1, 16),
        "rounds": Integer(1),
        "batch": Integer(1, _MASK_ROWS),
        "learning_rate": Number(0, 1, above=True),
        "decay": Number(0, 10),
        "dropout": Number(0, 1, below=True),
        **INPUT_OPTIONS,
        "early_stopping_rounds": Integer(1, also=(None,)),
        "random_state": SEED,
    }

    def __init__(
        self,
        *,
        width: int = 64,
        depth: int = 2,
        rounds: int = 200,
        batch: int = 128,
        learning_rate: float = 0.01,
        decay: float = 0.05,
        dropout: float = 0.0,
        scaling: str = "standard",
        bins: int = 0,
        early_stopping_rounds: int | None = None,
        random_state: int | None = 1,
    ) -> None:
        self.width = width
        self.depth = depth
        self.rounds = rounds
        self.batch = batch
        self.learning_rate = learning_rate
        self.decay = decay
        self.dropout = dropout
        self.scaling = scaling
        self.bins = bins
        self.early_stopping_rounds = early_stopping_rounds
        self.random_state = random_state

    @property
    def kinds(self) -> tuple[str, ...]:
        return TASK_KINDS

    def use_rounds(self, rounds: int, for_good: bool = False) -> None:
        """Predict with the weights of an earlier stage; `for_good` forgets the others."""
        self.weights_, self.used_rounds_ = self.stages_[rounds], rounds
        if for_good:
            self.stages_ = {rounds: self.weights_}

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        control = current_control()
        held_out = control.held_out if control else None
        is_own_stop = control is None and self.early_stopping_rounds
        if is_own_stop and (held := held_out_rows(table, y, self.random_state or 0)).any():
            held_out, table, y = (table.take(held), y[held]), table.take(~held), y[~held]
        self.inputs_ = DenseInputs(table, self.scaling, self.bins)
        X = self.inputs_(table)
        if self.regresses_:
            self.centre_, self.spread_, self.range_ = y.mean(), y.std() or 1.0, np.array([y.min(), y.max()])
        self.sizes_ = [X.shape[1], *[self.width] * self.depth, 1 if self.regresses_ else len(self.classes_)]
        stopping = Stopping(control, self.early_stopping_rounds)
        self._train(X, y, held_out and (self.inputs_(held_out[0]), held_out[1]), stopping)
        self.rounds_ = stopping.done
        self.use_rounds(stopping.best or self.rounds_, for_good=control is None)

    def _train(self, X: np.ndarray, y: np.ndarray, held_out: tuple[np.ndarray, ...] | None, stopping: Stopping) -> None:
        generator = np.random.default_rng(self.random_state)
        flat, decays = self._initial_weights(y, generator)
        gradient, mean, square, average = (np.zeros_like(flat) for _ in range(4))
        layers, slopes = self._layers(flat), self._layers(gradient)
        masks = (generator.random((2 * _MASK_ROWS, self.width)) >= self.dropout) / np.float32(1 - self.dropout)
        targets = ((y - self.centre_) / self.spread_).astype(np.float32) if self.regresses_ else y
        batch, order, step = min(self.batch, len(y)), np.empty(0, np.intp), 0
        self.stages_ = {}
        for done in range(1, self.rounds + 1):
            for _ in range(_STEPS_PER_ROUND):
                order = order if len(order) >= batch else generator.permutation(len(y))
                rows, order, step = order[:batch], order[batch:], step + 1
                starts = generator.integers(_MASK_ROWS, size=self.depth) if self.dropout else ()
                _backpropagate(layers, slopes, X[rows], targets[rows], [masks[each : each + batch] for each in starts])
                mean += 0.1 * (gradient - mean)
                square += 0.02 * (gradient * gradient - square)
                rate = self.learning_rate * min(step / 10, 1) * (1 - 0.98**step) ** 0.5 / (1 - 0.9**step)
                flat -= rate * mean / (np.sqrt(square) + 1e-7)
                flat *= decays
                average += (flat - average) * (_AVERAGING / (step + _AVERAGING - 1))
            # Numbers that decay into the subnormal range slow the processor down many times.
            mean[np.abs(mean) < 1e-20], square[square < 1e-30] = 0, 0
            loss = self._loss(average, *held_out) if held_out and done in STAGES else None
            is_last = not stopping.goes_on(done, loss) or done == self.rounds
            if is_last or done in STAGES:
                self.stages_[done] = average.copy()
            if is_last:
                return

    def _initial_weights(self, y: np.ndarray, generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return all weights as one vector, and the factor by which each decays in a step."""
        count = self.sizes_[0] + sum((fan_in + 1) * fan_out for fan_in, fan_out in pairwise(self.sizes_))
        flat, decays = np.zeros(count, np.float32), np.ones(count, np.float32)
        factors, *layers = self._layers(flat)
        factors[:] = 1 / _FACTOR_PACE
        for matrix in layers[:-2:2]:
            matrix[:] = generator.normal(0, len(matrix) ** -0.5, matrix.shape)
        if not self.regresses_:
            layers[-1][:] = log_softmax(np.log(np.bincount(y, minlength=len(self.classes_)) + 0.1))
        for part in self._layers(decays)[1::2]:
            part[:] = 1 - self.learning_rate * self.decay
        return flat, decays

    def _layers(self, flat: np.ndarray) -> list[np.ndarray]:
        """Return views of the inputs' factors, and of each layer's matrix and bias."""
        shapes = [(self.sizes_[0],), *(each for pair in pairwise(self.sizes_) for each in (pair, pair[1:]))]
        parts = np.split(flat, np.cumsum([np.prod(shape) for shape in shapes])[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]

    def _scores(self, flat: np.ndarray, X: np.ndarray) -> np.ndarray:
        factors, *layers = self._layers(flat)
        hidden = X * (_FACTOR_PACE * factors)
        for matrix, bias in zip(layers[:-2:2], layers[1:-2:2], strict=True):
            hidden = hidden @ matrix + bias
            hidden *= _sigmoid(hidden)
        scores = (hidden @ layers[-2] + layers[-1]).astype(np.float64)
        return (scores[:, 0] * self.spread_ + self.centre_).clip(*self.range_) if self.regresses_ else scores

    def _loss(self, flat: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
        scores = self._scores(flat, X)
        return float(np.mean((scores - y) ** 2 if self.regresses_ else -log_softmax(scores, 1)[np.arange(len(y)), y]))

    def _predict_output(self, table: Table) -> np.ndarray:
        X = self.inputs_(table)
        scores = np.concatenate(
            [self._scores(self.weights_, each) for each in np.array_split(X, len(X) // _ROWS_AT_ONCE + 1)]
        )
        return scores if self.regresses_ else softmax(scores, axis=1)


def _sigmoid(values: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * values)


def _backpropagate(
    layers: list[np.ndarray], slopes: list[np.ndarray], X: np.ndarray, y: np.ndarray, masks: list[np.ndarray]
) -> None:
    """Write into `slopes` the gradient of the batch's log loss, or for numbers of half its squared error."""
    inputs, derivatives = [X * (_FACTOR_PACE * layers[0])], []
    for level, (matrix, bias) in enumerate(zip(layers[1:-2:2], layers[2:-2:2], strict=True)):
        summed = inputs[-1] @ matrix
        summed += bias
        gate = _sigmoid(summed)
        hidden = summed * gate
        derivative = gate + hidden * (1 - gate)
        if masks:
            hidden *= masks[level]
            derivative *= masks[level]
        inputs.append(hidden)
        derivatives.append(derivative)
    error = inputs[-1] @ layers[-2] + layers[-1]
    if y.dtype.kind == "f":
        error -= y[:, None]
    else:
        error = np.exp(np.maximum(error - error.max(axis=1, keepdims=True), -30))
        error /= error.sum(axis=1, keepdims=True)
        error[np.arange(len(y)), y] -= 1
    error /= len(y)
    for level in reversed(range(len(inputs))):
        np.matmul(inputs[level].T, error, out=slopes[1 + 2 * level])
        error.sum(axis=0, out=slopes[2 + 2 * level])
        error = error @ layers[1 + 2 * level].T
        if level:
            error *= derivatives[level - 1]
    np.einsum("ij,ij->j", error, X, out=slopes[0])
    slopes[0] *= _FACTOR_PACE
