"""The tree that random forests are made of."""

from typing import ClassVar

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._base import Learner, Properties
from openmeta.learners._gain_grow import Entries, GainGrower
from openmeta.learners._options import SEED, Integer, Number, Option, whole
from openmeta.learners._tree import Tree

FEATURES = Integer(1, weka="K", sweep=whole(1, 32), also=(None,))
MAX_DEPTH = Integer(1, weka="depth", sweep=whole(1, 20), also=(None,))


class RandomTree(Learner):
    """An unpruned tree that tries a few random attributes at each node (Breiman 2001).

    The test of highest information gain wins, and the first attribute among equals. If none gains, more attributes are
    drawn until one does. Numeric attributes are cut halfway between neighbouring values; nominal ones get a branch per
    label. A row that lacks the tested value is shared among the branches, in training and in prediction. A branch
    that no training row took answers as its parent does. The random draws are not Weka's.

    Parameters
    ----------
    features : attributes to try per node; None is log2 of their number, rounded down, plus one.
    max_depth : the most tests on a path; None sets no limit.
    min_leaf : a node lighter than twice this is not split. As in Weka, a split may still leave a lighter leaf.
    random_state : the seed; None draws a fresh one.
    """

    short_name = "random_tree"
    weka_class = "trees.RandomTree"
    properties = Properties("tree", randomised=True)
    options: ClassVar[dict[str, Option]] = {
        "features": FEATURES,
        "max_depth": MAX_DEPTH,
        "min_leaf": Number(0, above=True, weka="M", sweep=whole(1, 64)),
        "random_state": SEED,
    }

    def __init__(
        self,
        *,
        features: int | None = None,
        max_depth: int | None = None,
        min_leaf: float = 1,
        random_state: int | None = 1,
    ) -> None:
        self.features = features
        self.max_depth = max_depth
        self.min_leaf = min_leaf
        self.random_state = random_state

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        grower = random_grower(table, len(self.classes_), self.features, self.max_depth, self.min_leaf)
        seed = int(np.random.default_rng(self.random_state).integers(2**63))
        self.tree_ = Tree(table, grower.grow(Entries.of(np.arange(len(y)), y, weights), seed), strict=True)

    def _predict_proba(self, table: Table) -> np.ndarray:
        return self.tree_.probabilities(table)

    def _model_text(self) -> str:
        return str(self.tree_)


def random_grower(
    table: Table, classes: int, features: int | None, max_depth: int | None, min_leaf: float
) -> GainGrower:
    """Grows the trees that `RandomTree` describes."""
    features = features or len(table.attributes).bit_length()
    return GainGrower(table, classes, features=features, min_node=2 * min_leaf, min_branch=0, max_depth=max_depth)
