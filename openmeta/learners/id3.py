"""Quinlan's ID3."""

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._base import Learner, Properties
from openmeta.learners._gain_grow import Entries, GainGrower
from openmeta.learners._tree import Tree
from openmeta.learners.discretise import cut_points, discretise


class Id3(Learner):
    """An unpruned tree that tests the attribute of highest information gain (Quinlan 1986, Machine Learning 1).

    A test has a branch per label, and growth stops where no attribute gains. Ties go to the first attribute.

    Weka's refuses numbers and missing values, and gives no answer at a leaf that no training row reached. Here numbers
    are discretised first (Fayyad and Irani 1993), a row that lacks the tested value is shared among the branches, and
    such a leaf answers as its parent does.
    """

    short_name = "id3"
    weka_class = "trees.Id3"
    properties = Properties("tree")

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        self.cuts_ = cut_points(table, y, weights, by_distinct_values=True)
        table = discretise(table, self.cuts_)
        grower = GainGrower(table, len(self.classes_), features=None, min_node=0, min_branch=0, max_depth=None)
        self.tree_ = Tree(table, grower.grow(Entries.of(np.arange(len(y)), y, weights)))

    def _predict_proba(self, table: Table) -> np.ndarray:
        return self.tree_.probabilities(discretise(table, self.cuts_))

    def _model_text(self) -> str:
        return str(self.tree_)
