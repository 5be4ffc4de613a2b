"""AdaBoost.M1 over any classifier."""

from collections.abc import Iterator
from itertools import count
from typing import Any, ClassVar

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._base import Learner, Properties
from openmeta.learners._ensemble import Members, base_of, members_text, weighted_vote
from openmeta.learners._options import SEED, Estimator, Integer, Number, Option, Switch, whole
from openmeta.learners._sharing import first_members
from openmeta.learners.stump import Stump

# An error this close to none or to a half counts as that.
_MARGIN = 1e-6
_DRAWS = 10  # So many times, Weka's debugging output shows a base being fitted to classes that it can separate.


class AdaBoost(Learner):
    """AdaBoost.M1: each round puts half the weight on the last member's errors (Freund and Schapire 1996).

    A member with weighted error e votes for its class with the weight log((1 - e) / e), and the probabilities are the
    softmax of the votes. Boosting stops at a member that errs on nothing, or on half the weight or more. That member is
    dropped unless it is the first, and a lone member answers with its own probabilities. So stumps are rarely boosted
    at all when there are many classes. The members are in `estimators_` and their votes in `estimator_weights_`.

    Parameters
    ----------
    estimator : the base, one of ours or of scikit-learn's; None is `Stump()`.
    rounds : the most members.
    weight_percent : fit each member only to the heaviest rows that hold this much of the weight, and any as heavy.
    resample : draw rows by weight instead of passing weights on, up to ten times while the member errs on nothing.
        This always happens for a base that takes no weights.
    random_state : the seed for resampling, which also replaces the base's own; None draws a fresh one.
    """

    short_name = "adaboost"
    weka_class = "meta.AdaBoostM1"
    default_base = Stump
    properties = Properties("ensemble")
    options: ClassVar[dict[str, Option]] = {
        "estimator": Estimator(weka="W", also=(None,)),
        "rounds": Integer(1, weka="I", sweep=whole(1, 128)),
        "weight_percent": Number(0, 100, above=True, weka="P", sweep=tuple(range(50, 101, 5))),
        "resample": Switch(weka="Q"),
        "random_state": SEED,
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        rounds: int = 10,
        weight_percent: float = 100,
        resample: bool = False,
        random_state: int | None = 1,
    ) -> None:
        self.estimator = estimator
        self.rounds = rounds
        self.weight_percent = weight_percent
        self.resample = resample
        self.random_state = random_state

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        members = Members(base_of(self), np.random.default_rng(self.random_state), resample=self.resample)
        rounds = first_members(
            self, "rounds", _rounds(members, table, y, weights, self.weight_percent), table, y, weights
        )
        self.estimators_ = [member for member, _ in rounds]
        self.estimator_weights_ = np.array([vote for _, vote in rounds])

    def _predict_proba(self, table: Table) -> np.ndarray:
        return weighted_vote(self.estimators_, self.estimator_weights_, table, len(self.classes_))

    def _model_text(self) -> str:
        headings = (f"Round {number}, vote {vote:.2f}" for number, vote in enumerate(self.estimator_weights_, 1))
        return members_text(zip(headings, self.estimators_, strict=True))


def _rounds(
    members: Members, table: Table, y: np.ndarray, weights: np.ndarray, percent: float
) -> Iterator[tuple[Learner, float]]:
    """Yield each member and its vote, until boosting stops."""
    total = weights.sum()
    for number in count():
        training = _heaviest(table, y, weights, percent)
        for _ in range(_DRAWS if members.resamples else 1):
            member = members.fit(*training)
            wrong = member.predict(table) != y
            error = weights[wrong].sum() / total
            if error >= _MARGIN:
                break
        if not _MARGIN <= error < 0.5 - _MARGIN:
            if not number:
                yield member, 1.0
            return
        odds = (1 - error) / error
        yield member, np.log(odds)
        weights = np.where(wrong, weights * odds, weights)
        weights *= total / weights.sum()


def _heaviest(table: Table, y: np.ndarray, weights: np.ndarray, percent: float) -> tuple[Table, np.ndarray, np.ndarray]:
    if percent == 100:
        return table, y, weights
    falling = np.sort(weights)[::-1]
    last = np.searchsorted(falling.cumsum()[:-1], falling.sum() * percent / 100, side="right")
    kept = weights >= falling[last]
    return table.take(kept), y[kept], weights[kept]
