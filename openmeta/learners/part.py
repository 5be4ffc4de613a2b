"""PART: a decision list read off partial C4.5 trees."""

from typing import Any, ClassVar

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._base import Learner, Properties
from openmeta.learners._c45_grow import C45Grower, entropy
from openmeta.learners._c45_prune import Pessimism
from openmeta.learners._c45_split import TOLERANCE, Search
from openmeta.learners._kernel import as_bool, kernel
from openmeta.learners._options import Integer, Number, Option, Switch, linear, whole
from openmeta.learners._tree import NodeArrays, branch_taken, condition_text, leaf_text

_ATTRIBUTE, _THRESHOLD, _BRANCH, _SHARE = range(4)  # the columns of a matrix of conditions


class PART(Learner):
    """A list of rules, each the largest leaf of a partial C4.5 tree (Frank and Witten 1998, ICML).

    Tests are chosen as in `J48`. The branches of a node are expanded from the purest up; a subtree of nothing but
    leaves becomes a leaf if its pessimistic error is no worse, and growth stops at the first subtree that stays.
    The heaviest leaf so far becomes a rule, its rows are removed, and a new tree is begun, until one is a lone leaf.

    A row gets the class weights of the first rule that covers it. If it lacks a tested value, the rule covers a
    part of it, in training and in predicting, and the rest passes on to later rules. Ties go to the first leaf in
    branch order and to the first declared class. Weights and very close values are treated as in `J48`.

    Parameters:
        min_leaf: the weight that at least two branches of every test must have.
        confidence: lower values prune more. Above 0.5 the estimate is the training error itself.
        binary_splits: test a nominal attribute for one label against the rest.

    Once fitted, `rule_count_` is the number of rules, the default included, and `print(model)` shows them.
    """

    short_name = "part"
    weka_class = "rules.PART"
    properties = Properties("rules")
    options: ClassVar[dict[str, Option]] = {
        "min_leaf": Integer(1, weka="M", sweep=whole(1, 64)),
        "confidence": Number(0, 1, above=True, below=True, weka="C", sweep=linear(0.025, 0.5)),
        "binary_splits": Switch(weka="B", sweep=(False, True)),
    }

    def __init__(self, *, min_leaf: int = 2, confidence: float = 0.25, binary_splits: bool = False) -> None:
        self.min_leaf = min_leaf
        self.confidence = confidence
        self.binary_splits = binary_splits

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        search = Search.of(table, y, weights.sum(), self.min_leaf, self.binary_splits, mdl_correction=True)
        grower = C45Grower(search, Pessimism.at(self.confidence))
        lists, weights, stays = grower.all_rows(), weights.copy(), np.empty(len(y), np.bool_)
        rules: list[np.ndarray] = []
        class_weights, left = [], len(y)
        while left:
            size = grower.grow(weights[:left], partial=True, lists=lists[:, :left])
            conditions = np.empty((size, 4))
            # Under weights many orders apart, rules could nibble at a heavy row for ever: the root then ends the list.
            leaf, length = _best_rule(grower.nodes, conditions) if len(rules) < len(y) else (0, 0)
            rules.append(conditions[:length].copy())
            class_weights.append(grower.nodes.class_weights[leaf].copy())
            left = _remove_covered(rules[-1], table.values, table.cardinalities, lists, weights, left, stays)
        self.rule_count_ = len(rules)
        self._conditions, self._class_weights = np.concatenate(rules), np.array(class_weights)
        self._bounds = np.cumsum([0, *map(len, rules)])

    def _predict_proba(self, table: Table) -> np.ndarray:
        answers = self._class_weights / self._class_weights.sum(axis=1, keepdims=True)
        sums = np.zeros((len(table), len(self.classes_)))
        _apply_rules(self._conditions, self._bounds, answers, table.values, table.cardinalities, sums)
        return sums

    def _model_text(self) -> str:
        lines: list[str] = []
        for start, stop, class_weights in zip(self._bounds, self._bounds[1:], self._class_weights, strict=False):
            tests = []
            for position, threshold, branch, _ in self._conditions[start:stop].tolist():
                attribute = self.attributes_[int(position)]
                tests.append(f"{attribute.name} {condition_text(attribute.labels, threshold, int(branch))}")
            answer = leaf_text(self._class_label(class_weights.argmax()), tuple(class_weights.tolist()))
            lines.append(f"{' and '.join(tests) or ('otherwise' if lines else 'always')}: {answer}")
        return "\n".join(lines)


@kernel
def _best_rule(nodes: NodeArrays, conditions: np.ndarray) -> tuple[int, int]:
    """Write the path to the heaviest leaf that was expanded; return that leaf and the length of the path.

    The tests of a partial tree form one chain, so every leaf hangs off it.
    """
    class_weights = nodes.class_weights
    best, best_weight, best_length, best_branch = 0, -1.0, 0, 0
    comes_later = False  # than all deeper leaves, in branch order
    node, length = 0, 0
    while node >= 0 and nodes.branches[node]:
        first, inner = nodes.first_child[node], -1
        for child in range(first, first + nodes.branches[node]):
            if nodes.branches[child]:
                inner = child
        reached = entropy(class_weights[inner]) if inner >= 0 else np.inf
        conditions[length, _ATTRIBUTE], conditions[length, _THRESHOLD] = nodes.attribute[node], nodes.threshold[node]
        conditions[length, _BRANCH], conditions[length, _SHARE] = inner - first, nodes.share[max(inner, first)]
        length += 1
        for child in range(first, first + nodes.branches[node]):
            weight = 0.0
            for position in range(class_weights.shape[1]):
                weight += class_weights[child, position]
            wins_tie = comes_later and best_length < length
            if child == inner or weight <= 0 or weight < best_weight + (-TOLERANCE if wins_tie else TOLERANCE):
                continue
            if entropy(class_weights[child]) < reached + (TOLERANCE if child < inner else -TOLERANCE):
                best, best_weight, best_length, best_branch = child, weight, length, child - first
                comes_later = child > inner
        node = inner
    if best_length:
        conditions[best_length - 1, _BRANCH], conditions[best_length - 1, _SHARE] = best_branch, nodes.share[best]
    return best, best_length


@kernel
def _covered_part(
    conditions: np.ndarray, start: Any, stop: int, values: np.ndarray, row: Any, cardinalities: np.ndarray
) -> float:
    part = 1.0
    for index in range(start, stop):
        attribute = int(conditions[index, _ATTRIBUTE])
        value, threshold = values[row, attribute], conditions[index, _THRESHOLD]
        if np.isnan(value):
            part *= conditions[index, _SHARE]
        elif branch_taken(value, threshold, cardinalities[attribute] > 0, as_bool(False)) != conditions[index, _BRANCH]:
            return 0.0
    return part


@kernel
def _remove_covered(
    conditions: np.ndarray,
    values: np.ndarray,
    cardinalities: np.ndarray,
    lists: np.ndarray,
    weights: np.ndarray,
    count: int,
    stays: np.ndarray,
) -> int:
    """Take what a rule covers out of the first `count` entries of the lists and weights, and count what is left."""
    left = 0
    for place in range(count):
        row = np.int64(lists[0, place])
        rest = 1 - _covered_part(conditions, np.int64(0), len(conditions), values, row, cardinalities)
        stays[row], weights[left] = rest > TOLERANCE, weights[place] * rest
        left += stays[row]
    for line in range(len(lists)):
        left = 0
        for place in range(count):
            listed = np.uint32(lists[line, place])
            lists[line, np.uint64(left)] = listed
            left += stays[listed]
    return left


@kernel
def _apply_rules(
    conditions: np.ndarray,
    bounds: np.ndarray,
    answers: np.ndarray,
    values: np.ndarray,
    cardinalities: np.ndarray,
    sums: np.ndarray,
) -> None:
    for row in range(len(values)):
        rest = 1.0
        for rule in range(len(answers)):
            part = rest * _covered_part(conditions, bounds[rule], bounds[rule + 1], values, row, cardinalities)
            if part > 0:
                for position in range(answers.shape[1]):
                    sums[row, position] += part * answers[rule, position]
                rest -= part
                if rest == 0:
                    break
