"""What the ensembles that average their members' probabilities share."""

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._base import Learner, Properties
from openmeta.learners._ensemble import members_text


class MeanOfMembers(Learner):
    """An ensemble whose `_fit` leaves its fitted members in `estimators_`."""

    properties = Properties("ensemble", randomised=True)
    estimators_: list[Learner]

    def _view(self, member: int, table: Table) -> Table:
        """Return the table as the member at this position reads it."""
        return table

    def _predict_proba(self, table: Table) -> np.ndarray:
        sums = np.zeros((len(table), len(self.classes_)))
        for position, member in enumerate(self.estimators_):
            sums += member.predict_proba(self._view(position, table))
        return sums / sums.sum(axis=1, keepdims=True)

    def _model_text(self) -> str:
        return members_text((f"Member {number}", member) for number, member in enumerate(self.estimators_, 1))


def unless_ones(weights: np.ndarray) -> np.ndarray | None:
    """Return None for unweighted rows, so that a member that takes no weights gets the rows and not a sample."""
    return None if (weights == 1).all() else weights
