"""Quinlan's C4.5, release 8."""

from typing import ClassVar

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._base import Learner, Properties
from openmeta.learners._c45_grow import C45Grower
from openmeta.learners._c45_prune import Pessimism, collapse, prune
from openmeta.learners._c45_split import Search
from openmeta.learners._options import Integer, Number, Option, Switch, linear, whole
from openmeta.learners._sharing import fit_key
from openmeta.learners._tree import NodeArrays, Tree
from openmeta.reuse import reused

# A table's order takes half as much memory as its values. Past this size, sorting twice is the lesser cost.
_MOST_CELLS_KEPT_IN_ORDER = 2**22


class J48(Learner):
    """The C4.5 decision tree (Quinlan 1993, *C4.5: Programs for Machine Learning*; Quinlan 1996, JAIR 4).

    Each node takes the test of highest gain ratio among those of at least average gain: a branch per label of a
    nominal attribute, or a threshold on a numeric one. A threshold is a value from the training data. A row that
    lacks the tested value goes down every branch, in proportion to their weights, in training and in predicting.
    Afterwards a subtree is replaced by a leaf, or by its largest branch, wherever a pessimistic estimate of its
    errors allows.

    Ties go to the first attribute, the lowest threshold and the first declared class. A leaf that no training row
    reached answers as its parent does. As in C4.5, values within 0.00001 of each other are never separated, so
    rescale an attribute whose values are all that small. Weights count as rows, so they should average about 1.
    Weka also wants enough actual rows to cut a numeric attribute; here a weight of 2 always equals two rows.

    Parameters:
        min_leaf: the weight that at least two branches of every test must have.
        confidence: lower values prune more. Above 0.5 the estimate is the training error itself.
        prune: whether to prune. Without it, `confidence` and `subtree_raising` have no effect.
        subtree_raising: whether a subtree may be replaced by its largest branch.
        collapse: whether to remove, before any pruning, subtrees that do not lower the training error.
        binary_splits: test a nominal attribute for one label against the rest.
        mdl_correction: charge a numeric test the bits that it takes to name its threshold.
        laplace: add one to every class's weight in a leaf when giving probabilities.

    Once fitted, `tree_` describes the tree, and `print(model)` shows it.
    """

    short_name = "j48"
    weka_class = "trees.J48"
    properties = Properties("tree")
    options: ClassVar[dict[str, Option]] = {
        "min_leaf": Integer(1, weka="M", sweep=whole(1, 64)),
        "confidence": Number(0, 1, above=True, below=True, weka="C", sweep=linear(0.025, 0.5)),
        "prune": Switch(weka="U", weka_negates=True, sweep=(True, False)),
        "subtree_raising": Switch(weka="S", weka_negates=True, sweep=(True, False)),
        "collapse": Switch(weka="O", weka_negates=True),
        "binary_splits": Switch(weka="B", sweep=(False, True)),
        "mdl_correction": Switch(weka="J", weka_negates=True, sweep=(True, False)),
        "laplace": Switch(weka="A"),
    }

    def __init__(
        self,
        *,
        min_leaf: int = 2,
        confidence: float = 0.25,
        prune: bool = True,
        subtree_raising: bool = True,
        collapse: bool = True,
        binary_splits: bool = False,
        mdl_correction: bool = True,
        laplace: bool = False,
    ) -> None:
        self.min_leaf = min_leaf
        self.confidence = confidence
        self.prune = prune
        self.subtree_raising = subtree_raising
        self.collapse = collapse
        self.binary_splits = binary_splits
        self.mdl_correction = mdl_correction
        self.laplace = laplace

    def later_stages(self) -> list[Learner]:
        """Return learners that need only this one's later kernels, for other cores to compile meanwhile."""
        return [_Ungrown()]

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        pessimism = Pessimism.at(self.confidence)
        key = fit_key(self, table, y, weights, "confidence", "prune", "subtree_raising", "collapse", "laplace")
        grown = reused(key, lambda: self._grow(table, y, weights, pessimism))
        nodes, size = grown if key is None else NodeArrays(*map(np.copy, grown)), len(grown.branches)
        if self.collapse:
            collapse(nodes.first_child, nodes.branches, nodes.class_weights, np.empty(size))
        if self.prune:
            prune(nodes, size, table.columns, table.cardinalities, y, weights, pessimism, self.subtree_raising)
        self.tree_ = Tree(table, nodes, smoothing=1.0 if self.laplace else 0.0)

    def _grow(self, table: Table, y: np.ndarray, weights: np.ndarray, pessimism: Pessimism) -> NodeArrays:
        keep_order = table.columns.size <= _MOST_CELLS_KEPT_IN_ORDER
        search = Search.of(table, y, weights.sum(), self.min_leaf, self.binary_splits, self.mdl_correction, keep_order)
        grower = C45Grower(search, pessimism)
        size = grower.grow(weights, partial=False)
        return NodeArrays(*(line[:size].copy() for line in grower.nodes))

    def _predict_proba(self, table: Table) -> np.ndarray:
        return self.tree_.probabilities(table)

    def _model_text(self) -> str:
        return str(self.tree_)


class _Ungrown(J48):
    """Prunes and predicts with a lone leaf."""

    def _grow(self, table: Table, y: np.ndarray, weights: np.ndarray, pessimism: Pessimism) -> NodeArrays:
        return NodeArrays.empty(1, len(self.classes_))
