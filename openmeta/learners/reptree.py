"""A gain tree with reduced-error pruning."""

from typing import ClassVar

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._base import Learner, Properties
from openmeta.learners._gain_grow import Entries, GainGrower
from openmeta.learners._kernel import as_bool, kernel
from openmeta.learners._options import SEED, Integer, Number, Option, Switch, whole
from openmeta.learners._tree import NodeArrays, Tree, branch_taken

# A subtree stays only if it saves more than this part of the held-out weight that reaches it.
_TIE = 1e-10


class REPTree(Learner):
    """An information-gain tree, pruned by its errors on held-out rows (Quinlan 1987).

    The rows are dealt into stratified folds, and all but one grow the tree. Numeric attributes are cut halfway between
    neighbouring values; nominal ones get a branch per label. Ties go to the first attribute and the lowest cut. From
    the leaves up, a subtree then becomes a leaf unless it errs less on the last fold, whose rows finally join the
    leaves' class weights. A row that lacks the tested value is shared among the branches, in training and in
    prediction. A branch that no row took answers as its parent does. The folds are not Weka's.

    Parameters
    ----------
    min_leaf : a node stays a leaf unless two branches of its best test have this much weight.
    max_depth : the most tests on a path; None sets no limit.
    prune : if false, all rows grow the tree and nothing is random.
    folds : one row in so many is held out.
    random_state : the seed; None draws a fresh one.
    """

    short_name = "reptree"
    weka_class = "trees.REPTree"
    properties = Properties("tree", randomised=True)
    options: ClassVar[dict[str, Option]] = {
        "min_leaf": Number(0, weka="M", sweep=whole(1, 64)),
        "max_depth": Integer(0, weka="L", sweep=whole(1, 20), also=(None,)),
        "prune": Switch(weka="P", weka_negates=True),
        "folds": Integer(2, weka="N", sweep=whole(2, 10)),
        "random_state": SEED,
    }

    def __init__(
        self,
        *,
        min_leaf: float = 2,
        max_depth: int | None = None,
        prune: bool = True,
        folds: int = 3,
        random_state: int | None = 1,
    ) -> None:
        self.min_leaf = min_leaf
        self.max_depth = max_depth
        self.prune = prune
        self.folds = folds
        self.random_state = random_state

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        entries = Entries.of(np.arange(len(y)), y, weights)
        self.tree_ = pruned_tree(self, table, entries, len(self.classes_), strata=y, squared=False)

    def _predict_proba(self, table: Table) -> np.ndarray:
        return self.tree_.probabilities(table)

    def _model_text(self) -> str:
        return str(self.tree_)


def pruned_tree(
    settings: REPTree, table: Table, entries: Entries, classes: int, *, strata: np.ndarray, squared: bool
) -> Tree:
    """The tree that `settings` describes. With `squared`, the probabilities' squared error grows and prunes it."""
    least = settings.min_leaf
    grower = GainGrower(
        table,
        classes,
        features=None,
        min_node=2 * least,
        min_branch=least,
        max_depth=settings.max_depth,
        squared=squared,
    )
    held_rows = np.zeros(len(table), bool)
    if settings.prune and not table.rule.is_by_row:
        held_rows = table.rule.held_out(strata.astype(np.intp), int(settings.folds), settings.random_state)
    elif settings.prune:
        shuffled = np.random.default_rng(settings.random_state).permutation(len(table))
        held_rows[shuffled[np.argsort(strata[shuffled], kind="stable")][settings.folds - 1 :: settings.folds]] = True
    held = held_rows[entries.rows]
    nodes = grower.grow(entries.take(~held))
    if settings.prune:
        held_weights = np.zeros_like(nodes.class_weights)
        size = len(held_weights)
        _send_down(
            table.values,
            table.cardinalities,
            entries.take(held),
            nodes,
            np.empty(size, int),
            np.empty(size),
            held_weights,
        )
        _prune(nodes, held_weights, _leaf_errors(nodes, held_weights, squared))
        nodes.class_weights[:] += held_weights
    return Tree(table, nodes, strict=True)


def _leaf_errors(nodes: NodeArrays, held_weights: np.ndarray, squared: bool) -> np.ndarray:
    """Each node's error on the held-out weight, were it a leaf."""
    tests = np.flatnonzero(nodes.branches)
    tests = tests[np.argsort(nodes.first_child[tests])]
    parents = np.concatenate([[0], np.repeat(tests, nodes.branches[tests])])
    grown = nodes.class_weights[np.where(nodes.share > 0, np.arange(len(parents)), parents)]
    if not squared:
        return held_weights.sum(axis=1) - held_weights[np.arange(len(grown)), grown.argmax(axis=1)]
    shares = grown / grown.sum(axis=1, keepdims=True)
    return (held_weights * (1 - 2 * shares + (shares**2).sum(axis=1, keepdims=True))).sum(axis=1)


@kernel
def _send_down(
    values: np.ndarray,
    cardinalities: np.ndarray,
    held: Entries,
    nodes: NodeArrays,
    pending_nodes: np.ndarray,
    pending_weights: np.ndarray,
    held_weights: np.ndarray,
) -> None:
    """Add each entry's weight to every node that it passes."""
    for entry in range(len(held.rows)):
        pending_nodes[0], pending_weights[0], pending = 0, held.weights[entry], 1
        while pending:
            pending -= 1
            node, weight = pending_nodes[pending], pending_weights[pending]
            held_weights[node, held.classes[entry]] += weight
            if not nodes.branches[node]:
                continue
            attribute, first = nodes.attribute[node], nodes.first_child[node]
            value = values[held.rows[entry], attribute]
            if not np.isnan(value):
                branch = branch_taken(value, nodes.threshold[node], cardinalities[attribute] > 0, as_bool(True))
                pending_nodes[pending], pending_weights[pending] = first + branch, weight
                pending += 1
                continue
            for child in range(first, first + nodes.branches[node]):
                if nodes.share[child] > 0:
                    pending_nodes[pending], pending_weights[pending] = child, weight * nodes.share[child]
                    pending += 1


@kernel
def _prune(nodes: NodeArrays, held_weights: np.ndarray, errors: np.ndarray) -> None:
    """From the leaves up, turn `errors` from each node's as a leaf into its pruned subtree's."""
    for node in range(len(errors) - 1, -1, -1):
        below = 0.0
        for position in range(held_weights.shape[1]):
            below += _TIE * held_weights[node, position]
        for branch in range(nodes.branches[node]):
            below += errors[nodes.first_child[node] + branch]
        if nodes.branches[node] and below < errors[node]:
            errors[node] = below
        else:
            nodes.branches[node] = 0
