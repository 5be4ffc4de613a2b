"""MultiBoost: AdaBoost in several committees, each started from random weights."""

from typing import Any, ClassVar

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._base import Learner, Properties
from openmeta.learners._ensemble import Members, base_of, members_text, weighted_vote
from openmeta.learners._options import SEED, Estimator, Integer, Option, Switch, whole
from openmeta.learners.stump import Stump

# Both are from the paper's statement of the algorithm.
_ODDS_WITHOUT_ERROR = 1e10
_LEAST_WEIGHT = 1e-8
_ROUNDING = 1e-9


class MultiBoost(Learner):
    """AdaBoost.M1 that starts anew from random weights every few rounds (Webb 2000, Machine Learning 40).

    The first committee starts from the given weights, and each later one from those times exponential draws. A member
    with weighted error e votes with the weight log((1 - e) / e), and the probabilities are the softmax of the votes.
    A member that errs on nothing ends its committee. So does one that errs on half the weight or more, and that one is
    dropped. If it is the very first, it answers alone with its own probabilities, as in `AdaBoost`. The members are in
    `estimators_` and their votes in `estimator_weights_`. The random draws are not Weka's.

    Parameters
    ----------
    estimator : the base, one of ours or of scikit-learn's; None is `Stump()`.
    rounds : how many members to fit, in all.
    committees : how many committees share the rounds. One that ends early leaves its rounds to a further one.
    resample : draw rows by weight instead of passing weights on. This always happens for a base that takes no weights.
    random_state : the seed, which also replaces the base's own; None draws a fresh one.
    """

    short_name = "multiboost"
    weka_class = "meta.MultiBoostAB"
    default_base = Stump
    properties = Properties("ensemble", randomised=True)
    options: ClassVar[dict[str, Option]] = {
        "estimator": Estimator(weka="W", also=(None,)),
        "rounds": Integer(1, weka="I", sweep=whole(1, 128)),
        "committees": Integer(1, weka="C", sweep=whole(1, 10)),
        "resample": Switch(weka="Q"),
        "random_state": SEED,
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        rounds: int = 10,
        committees: int = 3,
        resample: bool = False,
        random_state: int | None = 1,
    ) -> None:
        self.estimator = estimator
        self.rounds = rounds
        self.committees = committees
        self.resample = resample
        self.random_state = random_state

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        generator = np.random.default_rng(self.random_state)
        members, given, total = Members(base_of(self), generator, resample=self.resample), weights, weights.sum()
        self.estimators_: list[Learner] = []
        votes: list[float] = []
        for done in range(self.rounds):
            member = members.fit(table, y, weights)
            wrong = member.predict(table) != y
            error = weights[wrong].sum() / weights.sum()
            is_useful = error < 0.5 - _ROUNDING
            if not (is_useful or votes):
                self.estimators_, votes = [member], [1.0]
                break
            odds = (1 - error) / error if error * _ODDS_WITHOUT_ERROR > 1 else _ODDS_WITHOUT_ERROR
            if is_useful:
                self.estimators_.append(member)
                votes.append(np.log(odds))
            is_last = (done + 1) * self.committees // self.rounds > done * self.committees // self.rounds
            if is_last or not (is_useful and error):
                weights = given * generator.exponential(size=len(y))
            else:
                weights = np.where(wrong, weights * odds, weights)
            weights = np.maximum(weights * (total / weights.sum()), _LEAST_WEIGHT * given)
        self.estimator_weights_ = np.array(votes)

    def _predict_proba(self, table: Table) -> np.ndarray:
        return weighted_vote(self.estimators_, self.estimator_weights_, table, len(self.classes_))

    def _model_text(self) -> str:
        headings = (f"Member {number}, vote {vote:.2f}" for number, vote in enumerate(self.estimator_weights_, 1))
        return members_text(zip(headings, self.estimators_, strict=True))
