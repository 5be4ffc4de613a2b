"""The learners whose verdicts judge training rows: G, unless others are given."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from openmeta.fit_cache import Candidate, Sample
from openmeta.learners._catalogue import CATALOGUE, learner_class
from openmeta.learners._options import Estimator, Option

_G: dict[str, dict[str, int]] = {
    "mlp": {},
    "j48": {},
    "lwl": {},
    "knn": {"k": 5},
    "nnge": {},
    "naive_bayes": {},
    "ridor": {},
    "random_forest": {"trees": 10},
    "ripper": {},
}
_SHORT_NAMES = {entry.class_name: name for name, entry in CATALOGUE.items()}


@dataclass(frozen=True)
class _Members(Option):
    def _allows(self, value: Any) -> bool:
        return isinstance(value, list | tuple) and len(value) > 0 and all(map(Estimator().allows, value))

    def _describe(self) -> str:
        return "a list of one classifier or more"


MEMBERS = _Members(also=(None,))


def members_or_g(members: Sequence[Any] | None) -> list[Any]:
    """`members`, or for None the nine diverse learners that Smith, Martinez and Giraud-Carrier call G."""
    return [learner_class(name)(**_G[name]) for name in _G] if members is None else list(members)


def member_names(members: Sequence[Any]) -> list[str]:
    """Short names; a second learner of one kind is `knn#2`."""
    seen: Counter[str] = Counter()
    names = []
    for member in members:
        name = _SHORT_NAMES.get(type(member).__name__, type(member).__name__)
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return names


def cross_validated_verdicts(members: Sequence[Any], sample: Sample, folds: int, seed: int) -> np.ndarray:
    """`verdicts[member, row]`: the class predicted by a model that did not learn from that row."""
    return np.array([Candidate(member).verdicts(sample, folds, seed) for member in members])


def count_votes(verdicts: np.ndarray, classes: int) -> np.ndarray:
    """`votes[row, class]` from `verdicts[member, row]`."""
    votes = np.zeros((verdicts.shape[1], classes))
    for predicted in verdicts:
        votes[np.arange(len(predicted)), predicted] += 1
    return votes
