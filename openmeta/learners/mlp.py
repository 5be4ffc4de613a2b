"""The multilayer perceptron."""

import secrets
from typing import ClassVar

import numpy as np
from scipy.special import expit

from openmeta.data.table import Table
from openmeta.errors import InputError
from openmeta.learners._backpropagation import SparseRows, train
from openmeta.learners._base import Learner, Properties
from openmeta.learners._java_doubles import JavaDoubles
from openmeta.learners._numeric_inputs import NumericInputs
from openmeta.learners._options import SEED, Integer, Number, Option, Switch, linear, whole

_INITIAL_WEIGHT = 0.05  # With it and Java's draws, the network ends at Weka's predictions.
_MOST_WEIGHTS = 2**24
_MOST_RESTARTS = 20
_LEAST_SIGNAL = -700  # A little lower, the sigmoid is 0, and all outputs might be.


class MLP(Learner):
    """One hidden layer of sigmoid units, trained row by row (Rumelhart, Hinton and Williams 1986).

    There is a sigmoid output per class, trained on squared error; the outputs are scaled to sum to one, and ties go
    to the first class. Inputs are scaled to [-1, 1], and a missing value is 0. Weights start within ±0.05, and the
    rows are shuffled once; a seed gives the same weights and order as in Weka. A sample weight multiplies that row's
    learning rate.

    Unlike Weka's, it trains in single precision, passes over a row whose outputs are all within 0.001 of their
    targets, and leaves out inputs that are constant in training. A network may have 2^24 weights at most.

    Parameters
    ----------
    learning_rate : the size of a step.
    momentum : the share of each step that is added to the next.
    hidden : the number of hidden units, or `i` (inputs), `o` (classes), `t` (their sum) or `a` (half of that).
    epochs : the number of passes over the rows.
    binarise : give each label of a nominal attribute an input, rather than reading its position as a number.
    restart : if the weights overflow, start again at half the learning rate, rather than raising an error.
    decay : divide the learning rate by the number of the epoch.
    random_state : the seed for the first weights and the order of the rows; 0 is Weka's default.
    """

    short_name = "mlp"
    weka_class = "functions.MultilayerPerceptron"
    properties = Properties("function", randomised=True)
    options: ClassVar[dict[str, Option]] = {
        "learning_rate": Number(0, 1, above=True, weka="L", sweep=linear(0.05, 1)),
        "momentum": Number(0, 1, weka="M", sweep=linear(0, 0.95)),
        "hidden": Integer(1, weka="H", also=("a", "i", "o", "t"), sweep=whole(1, 128)),
        "epochs": Integer(1, 10**7, weka="N", sweep=whole(5, 1000)),
        "binarise": Switch(weka="B", weka_negates=True, sweep=(False, True)),
        "restart": Switch(weka="R", weka_negates=True),
        "decay": Switch(weka="D", sweep=(False, True)),
        "random_state": SEED,
    }

    def __init__(
        self,
        *,
        learning_rate: float = 0.3,
        momentum: float = 0.2,
        hidden: int | str = "a",
        epochs: int = 500,
        binarise: bool = True,
        restart: bool = True,
        decay: bool = False,
        random_state: int | None = 0,
    ) -> None:
        self.learning_rate = learning_rate
        self.momentum = momentum
        self.hidden = hidden
        self.epochs = epochs
        self.binarise = binarise
        self.restart = restart
        self.decay = decay
        self.random_state = random_state

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        self.inputs_ = NumericInputs(table, weights, "centre", impute=False, binarise=self.binarise)
        classes, hidden = len(self.classes_), self._hidden_units()
        if (self.inputs_.declared + classes) * hidden > _MOST_WEIGHTS:
            raise InputError(
                f"{self.inputs_.declared:,} inputs, {hidden:,} hidden units and {classes:,} classes exceed MLP's limit "
                f"of {_MOST_WEIGHTS:,} weights; set hidden to a smaller number"
            )
        random = JavaDoubles(secrets.randbits(32) if self.random_state is None else int(self.random_state))
        order = random.permutation(len(table))
        rows = SparseRows(block for _, block in self.inputs_.blocks(table.take(order)))
        rates = self.learning_rate / (np.arange(1, self.epochs + 1) if self.decay else np.ones(self.epochs))
        for restarts in range(_MOST_RESTARTS + 1 if self.restart else 1):
            layers = self._first_layers(hidden, random)
            layers = train(rows, y[order], weights[order], layers, rates / 2**restarts, self.momentum)
            if all(np.isfinite(layer).all() for layer in layers):
                self.hidden_layer_, self.output_layer_ = layers
                return
        raise InputError("the weights of MLP overflowed; lower learning_rate or the sample weights")

    def _first_layers(self, hidden: int, random: JavaDoubles) -> tuple[np.ndarray, np.ndarray]:
        """Drawn in the order that gives the weights which Weka prints for an untrained network."""
        classes = len(self.classes_)
        output_biases, hidden_biases, first, second = (
            (2 * random.next_doubles(rows * columns).reshape(rows, columns) - 1) * _INITIAL_WEIGHT
            for rows, columns in [(1, classes), (1, hidden), (max(self.inputs_.declared, 1), hidden), (hidden, classes)]
        )
        return np.vstack([first[self.inputs_.places], hidden_biases]), np.vstack([second, output_biases])

    def _hidden_units(self) -> int:
        if not isinstance(self.hidden, str):
            return int(self.hidden)
        inputs, classes = self.inputs_.declared, len(self.classes_)
        return max({"a": (inputs + classes) // 2, "i": inputs, "o": classes, "t": inputs + classes}[self.hidden], 1)

    def _predict_proba(self, table: Table) -> np.ndarray:
        outputs = np.empty((len(table), len(self.classes_)))
        for rows, signal in self.inputs_.blocks(table, len(self.output_layer_)):
            for layer in (self.hidden_layer_, self.output_layer_):
                signal = expit(np.maximum(signal @ layer[:-1] + layer[-1], _LEAST_SIGNAL))
            outputs[rows] = signal
        return outputs / outputs.sum(axis=1, keepdims=True)
