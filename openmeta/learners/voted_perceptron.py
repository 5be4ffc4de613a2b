"""The voted perceptron."""

from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import softmax

from openmeta.data.table import Table
from openmeta.learners._base import Properties, UnweightedLearner
from openmeta.learners._numeric_inputs import NumericInputs
from openmeta.learners._options import SEED, Integer, Option, whole
from openmeta.learners._rule_growing import generator_state, shuffle

_BLOCK_ROWS = 128


class _Mistakes(NamedTuple):
    """The rows on which a perceptron erred, in turn. Each beginning of them is one perceptron."""

    inputs: np.ndarray
    signs: np.ndarray
    survived: np.ndarray  # how many rows the perceptron that ends here got right


class VotedPerceptron(UnweightedLearner):
    """Every perceptron met in training votes, by how long it lasted (Freund and Schapire 1999, Machine Learning 37).

    The kernel is (x . y + 1) ^ `exponent`. A missing value takes the training mean or the commonest label, and labels
    become indicators. As in Weka, numbers are not scaled, so scale them first if their ranges differ widely. The
    probabilities are the logistic function of the vote. Weka refuses more than two classes; here each is learned
    against the rest, as in the paper's experiments, and the probabilities are the softmax of half the votes.

    Parameters
    ----------
    epochs : the passes over the rows, all in one order.
    exponent : of the kernel.
    max_mistakes : training stops after so many.
    random_state : the seed for the order of the rows, which is Weka's; None draws a fresh one.
    """

    short_name = "voted_perceptron"
    weka_class = "functions.VotedPerceptron"
    properties = Properties("function", randomised=True)
    options: ClassVar[dict[str, Option]] = {
        "epochs": Integer(1, weka="I", sweep=whole(1, 30)),
        "exponent": Integer(1, 8, weka="E", sweep=(1, 2, 3, 4, 5)),
        "max_mistakes": Integer(1, weka="M"),
        "random_state": SEED,
    }

    def __init__(
        self, *, epochs: int = 1, exponent: int = 1, max_mistakes: int = 10_000, random_state: int | None = 1
    ) -> None:
        self.epochs = epochs
        self.exponent = exponent
        self.max_mistakes = max_mistakes
        self.random_state = random_state

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        self.inputs_, self.present_ = NumericInputs(table, weights, "none"), np.unique(y)
        order = np.arange(len(y), dtype=np.uint32)
        shuffle(order, generator_state(self.random_state))
        inputs = self.inputs_(table)[order]
        learned = self.present_[1:] if len(self.present_) == 2 else self.present_
        self.mistakes_ = [self._train(inputs, y[order] == each) for each in learned]

    def _predict_proba(self, table: Table) -> np.ndarray:
        probabilities = np.zeros((len(table), len(self.classes_)))
        for rows, inputs in self.inputs_.blocks(table, max(len(each.signs) for each in self.mistakes_)):
            votes = []
            for each in self.mistakes_:
                outputs = (self._kernel(inputs, each.inputs) * each.signs).cumsum(axis=1)
                votes.append(np.where(outputs > 0, 0.5, -0.5) @ each.survived)
            scores = [-votes[0], votes[0]] if len(self.present_) == 2 else votes
            probabilities[rows, self.present_] = softmax(scores, axis=0).T
        return probabilities

    def _kernel(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        products = left @ right.T + 1
        return products if self.exponent == 1 else products ** int(self.exponent)

    def _train(self, inputs: np.ndarray, positive: np.ndarray) -> _Mistakes:
        signs, size = np.where(positive, 1.0, -1.0), len(positive)
        steps: list[int] = []  # at which it erred, counted over all epochs
        net = np.zeros(size)  # each row's sign times the mistakes made on it
        end = self.epochs * size
        for first in (epoch + row for epoch in range(0, end, size) for row in range(0, size, _BLOCK_ROWS)):
            block = slice(first % size, first % size + _BLOCK_ROWS)
            rows, wanted = inputs[block], positive[block]
            if self.exponent == 1:
                outputs = rows @ (net @ inputs) + net.sum()
            else:
                outputs = self._kernel(rows, inputs[net != 0]) @ net[net != 0]
            changes = self._kernel(rows, rows) * signs[block, None]
            for position, is_positive in enumerate(wanted.tolist()):
                if (outputs.item(position) > 0) != is_positive:
                    outputs += changes[position]
                    net[block.start + position] += 1 if is_positive else -1
                    steps.append(first + position)
            if len(steps) >= self.max_mistakes:
                del steps[self.max_mistakes :]
                end = steps[-1] + 1
                break
        erred = np.array(steps, dtype=np.intp)
        return _Mistakes(inputs[erred % size], signs[erred % size], np.diff(erred, append=end) - 1.0)

    def _model_text(self) -> str:
        return f"Voted perceptron. Mistakes in training: {sum(len(each.signs) for each in self.mistakes_)}."
