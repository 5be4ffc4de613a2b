"""Stacked generalisation: a classifier of other classifiers' probabilities."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from scipy.optimize import nnls

from openmeta.data.table import Attribute, Table
from openmeta.learners._base import Learner, Properties, UnweightedLearner
from openmeta.learners._ensemble import Members, members_text
from openmeta.learners._options import SEED, Classifiers, Estimator, Integer, Option, whole
from openmeta.learners.j48 import J48
from openmeta.learners.knn import KNN
from openmeta.learners.naive_bayes import NaiveBayes


class Stacking(UnweightedLearner):
    """Learns how to combine classifiers from their cross-validated probabilities (Wolpert 1992, Neural Networks 5).

    The defaults follow Ting and Witten (1999, JAIR 10): C4.5, naive Bayes and nearest neighbours, combined for each
    class by least squares on their probabilities of that class, with no negative coefficient. They are not Weka's,
    which stacks `zeror` on `zeror` and so always predicts the commonest class. After the cross-validation, the members
    learn from all the rows; they are in `estimators_`.

    Parameters
    ----------
    members : the classifiers, ours or scikit-learn's; None is `[J48(), NaiveBayes(), KNN(k=3)]`.
    final_estimator : a classifier that learns from all the members' probabilities; None is the least squares.
    folds : of the cross-validation, which keeps to the task's groups or times.
    random_state : the seed for the folds, which also replaces the classifiers' own; None draws a fresh one.
    """

    short_name = "stacking"
    weka_class = "meta.Stacking"
    properties = Properties("ensemble", randomised=True)
    options: ClassVar[dict[str, Option]] = {
        "members": Classifiers(weka="B", also=(None,)),
        "final_estimator": Estimator(weka="M", also=(None,)),
        "folds": Integer(2, weka="X", sweep=whole(2, 10)),
        "random_state": SEED,
    }

    def __init__(
        self,
        *,
        members: Sequence[Any] | None = None,
        final_estimator: Any = None,
        folds: int = 10,
        random_state: int | None = 1,
    ) -> None:
        self.members = members
        self.final_estimator = final_estimator
        self.folds = folds
        self.random_state = random_state

    def components(self) -> list[Any]:
        """Return the classifiers that are combined."""
        return [J48(), NaiveBayes(), KNN(k=3)] if self.members is None else list(self.members)

    def check_options(self) -> None:
        super().check_options()
        for each in [*self.components(), self.final_estimator]:
            if isinstance(each, Learner):
                each.check_options()

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        generator = np.random.default_rng(self.random_state)
        kinds = [Members(each, generator) for each in self.components()]
        self.estimators_ = [kind.fit(table, y) for kind in kinds]
        everything = np.arange(len(y))
        folds = table.rule.folds(y, int(self.folds), self.random_state) or [(everything, everything)]  # A lone row.
        held_out = []
        for train, test in folds:
            training = table.take(train)
            held_out.append(_probabilities([kind.fit(training, y[train]) for kind in kinds], table.take(test)))
        tested = np.concatenate([test for _, test in folds])
        rows, probabilities = np.sort(tested), np.concatenate(held_out)[np.argsort(tested)]
        if self.final_estimator is None:
            self.coefficients_ = np.array(
                [nnls(probabilities[..., each], y[rows] == each)[0] for each in self._codes()]
            )
        else:
            features = self._features(probabilities).with_rule(table.rule.take(rows))
            self.final_estimator_ = Members(self.final_estimator, generator).fit(features, y[rows])

    def _predict_proba(self, table: Table) -> np.ndarray:
        probabilities = _probabilities(self.estimators_, table)
        if self.final_estimator is not None:
            return self.final_estimator_.predict_proba(self._features(probabilities))
        scores = (probabilities * self.coefficients_.T).sum(axis=1)
        unscored = ~scores.any(axis=1)
        scores[unscored] = probabilities[unscored].sum(axis=1)
        return scores / scores.sum(axis=1, keepdims=True)

    def _codes(self) -> range:
        return range(len(self.classes_))

    def _features(self, probabilities: np.ndarray) -> Table:
        numbers = range(1, len(self.estimators_) + 1)
        names = (f"member {number}: {self._class_label(each)}" for number in numbers for each in self._codes())
        return Table(probabilities.reshape(len(probabilities), -1), tuple(map(Attribute, names)), self.target_)

    def _model_text(self) -> str:
        if self.final_estimator is None:
            final = "\n".join(
                f"{self._class_label(each)}: " + " + ".join(f"{c:.3f} member {n}" for n, c in enumerate(line, 1))
                for each, line in enumerate(self.coefficients_)
            )
        else:
            final = str(self.final_estimator_)
        members = ((f"Member {number}", member) for number, member in enumerate(self.estimators_, 1))
        return members_text([*members, ("Combined by", final)])


def _probabilities(members: list[Learner], table: Table) -> np.ndarray:
    """Return `[row, member, class]`."""
    return np.stack([member.predict_proba(table) for member in members], axis=1)
