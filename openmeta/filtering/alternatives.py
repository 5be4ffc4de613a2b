"""Other uses of the members' verdicts than dropping rows: weights, new labels, or the vote itself."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from openmeta.data.table import Table
from openmeta.errors import InputError
from openmeta.filtering.filters import SHARE, VANISHING, count_per_class, survivors
from openmeta.filtering.members import MEMBERS, count_votes, cross_validated_verdicts, members_or_g
from openmeta.filtering.wrapper import FOLDS, RANDOM_STATE, Wrapper
from openmeta.fit_cache import Model, Sample
from openmeta.learners._base import Properties, UnweightedLearner
from openmeta.learners._options import Estimator, Option
from openmeta.learners.prepared import takes_weights


class _Judged(Wrapper):
    members: Sequence[Any] | None
    folds: int

    def components(self) -> list[Any]:
        """The learners that judge the rows."""
        return members_or_g(self.members)

    def _judge(self, sample: Sample, seed: int) -> np.ndarray:
        verdicts = cross_validated_verdicts(self.components(), sample, self.folds, seed)
        self.hardness_ = (verdicts != sample.y).mean(axis=0)
        return verdicts


class Weighted(_Judged):
    """Weighs each training row by p(y|x): the share of `members` that predict its label in a cross-validation.

    `estimator` must take sample weights. The rows of a class whose weights would all be zero get half a member's
    vote. After `fit`: `hardness_` and `weights_` per row, `dropped_` (rows without weight) per class, `estimator_`.
    """

    options: ClassVar[dict[str, Option]] = {
        "estimator": Estimator(),
        "members": MEMBERS,
        "folds": FOLDS,
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self, estimator: Any, *, members: Sequence[Any] | None = None, folds: int = 5, random_state: int | None = 1
    ) -> None:
        self.estimator = estimator
        self.members = members
        self.folds = folds
        self.random_state = random_state

    def check_options(self) -> None:
        super().check_options()
        if not takes_weights(self.estimator):
            raise InputError(f"{type(self.estimator).__name__} takes no sample weights; use gfilter or relabel")

    def _prepare(self, sample: Sample, seed: int) -> Model:
        verdicts = self._judge(sample, seed)
        self.weights_ = 1 - self.hardness_
        self.weights_[~np.isin(sample.y, sample.y[self.weights_ > 0])] = 0.5 / len(verdicts)
        self.dropped_ = count_per_class(self.classes_, sample.y[self.weights_ == 0])
        return Model(self.estimator, sample, self.weights_)


class Relabel(_Judged):
    """Gives the rows that `GFilter` would drop the class that most `members` predict for them.

    A row keeps its label if no class has more votes; otherwise the first class of most votes wins. After `fit`:
    `hardness_` and `labels_` per row, `relabelled_` per original class, and `estimator_`.
    """

    options: ClassVar[dict[str, Option]] = {
        "estimator": Estimator(),
        "phi": SHARE,
        "members": MEMBERS,
        "folds": FOLDS,
        "vanishing": VANISHING,
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self,
        estimator: Any,
        *,
        phi: float = 0.5,
        members: Sequence[Any] | None = None,
        folds: int = 5,
        vanishing: str = "keep",
        random_state: int | None = 1,
    ) -> None:
        self.estimator = estimator
        self.phi = phi
        self.members = members
        self.folds = folds
        self.vanishing = vanishing
        self.random_state = random_state

    def _prepare(self, sample: Sample, seed: int) -> Model:
        votes = count_votes(self._judge(sample, seed), len(self.classes_))
        outvoted = votes.max(axis=1) > votes[np.arange(len(votes)), sample.y]
        changed = outvoted & ~survivors(self.hardness_, sample.y, self.phi, self.vanishing)
        y = np.where(changed, votes.argmax(axis=1), sample.y).astype(np.int32)
        self.labels_ = self.classes_[y]
        self.relabelled_ = count_per_class(self.classes_, sample.y[changed])
        return Model(self.estimator, Sample(sample.table, y))


class Vote(UnweightedLearner):
    """The majority vote of `members` (None: G), each fitted on all the training rows.

    A class's probability is its share of the votes, so a tie goes to the first class.
    """

    properties = Properties("meta")
    options: ClassVar[dict[str, Option]] = {"members": MEMBERS}

    def __init__(self, members: Sequence[Any] | None = None) -> None:
        self.members = members

    def components(self) -> list[Any]:
        """The learners that vote."""
        return members_or_g(self.members)

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        sample = Sample(table, y)
        self.models_ = [Model(member, sample) for member in self.components()]

    def _predict_proba(self, table: Table) -> np.ndarray:
        verdicts = np.array([model.predict_output(table).argmax(axis=1) for model in self.models_])
        return count_votes(verdicts, len(self.classes_)) / len(verdicts)
