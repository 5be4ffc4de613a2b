"""Which rows are hard to classify, and measures of why (Smith, Martinez and Giraud-Carrier, 2014)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from openmeta.data.table import Table
from openmeta.data.task import Dataset
from openmeta.errors import InputError
from openmeta.filtering.members import MEMBERS, count_votes, cross_validated_verdicts, members_or_g
from openmeta.filtering.wrapper import FOLDS, RANDOM_STATE
from openmeta.fit_cache import Sample
from openmeta.learners._catalogue import learner_class
from openmeta.learners._distance import Distances, smallest

_NEIGHBOURS = 5


def instance_hardness(
    data: pd.DataFrame | Dataset,
    members: Sequence[Any] | None = None,
    *,
    target: str | None = None,
    folds: int = 10,
    random_state: int = 1,
) -> pd.DataFrame:
    """A line per labelled row, indexed by `row`, from one cross-validation of `members` (None: G).

    `hardness` is the share of them that miss its `label`. `instead` is their commonest wrong answer (missing if
    all are right), and `instead_share` the share that gives it. The `target` is by default the last column.
    The folds follow the rule of a task's dataset; by time, the earliest rows are never judged and have no line.
    """
    dataset = _as_dataset(data, target)
    given = {"members": (members, MEMBERS), "folds": (folds, FOLDS), "random_state": (random_state, RANDOM_STATE)}
    for name, (value, option) in given.items():
        option.check(value, name)
    rows, sample = _labelled(dataset)
    verdicts = cross_validated_verdicts(members_or_g(members), sample, folds, random_state)
    wrong_votes = count_votes(verdicts, len(dataset.classes))
    wrong_votes[np.arange(len(rows)), sample.y] = 0
    classes = np.array(dataset.classes, dtype=object)
    columns = {
        "label": classes[sample.y],
        "hardness": (verdicts != sample.y).mean(axis=0),
        "instead": pd.array(classes[wrong_votes.argmax(axis=1)], dtype="str"),
        "instead_share": wrong_votes.max(axis=1) / len(verdicts),
    }
    frame = pd.DataFrame(columns, index=rows)
    frame["instead"] = frame["instead"].where(frame["hardness"] > 0)
    return frame.iloc[np.sort(np.concatenate([test for _, test in sample.folds(folds, random_state)]))]


def hardness_measures(data: pd.DataFrame | Dataset, *, target: str | None = None) -> pd.DataFrame:
    """A line per labelled row, indexed by `row`: kdn, ds, dcp, td_pruned, td_unpruned, cl, cld, mv and cb."""
    dataset = _as_dataset(data, target)
    rows, sample = _labelled(dataset)
    sizes = np.bincount(sample.y)
    j48 = learner_class("j48")
    pruned, pruned_depth = _leaves(j48(), sample)
    unpruned, unpruned_depth = _leaves(j48(prune=False, collapse=False, min_leaf=1), sample)
    leaf_sizes = np.bincount(unpruned)
    _, alike, alike_sizes = np.unique(pruned * len(sizes) + sample.y, return_inverse=True, return_counts=True)
    own, rival = _class_likelihoods(sample)
    columns = {
        "kdn": _disagreeing_neighbours(sample),
        "ds": leaf_sizes[unpruned] / leaf_sizes.max(),
        "dcp": alike_sizes[alike] / np.bincount(pruned)[pruned],
        "td_pruned": pruned_depth,
        "td_unpruned": unpruned_depth,
        "cl": own,
        "cld": own - rival,
        "mv": 1 - sizes[sample.y] / sizes.max(),
        "cb": sizes[sample.y] / len(rows) - 1 / np.count_nonzero(sizes),
    }
    return pd.DataFrame(columns, index=rows)


def _as_dataset(data: pd.DataFrame | Dataset, target: str | None) -> Dataset:
    from openmeta.data.readers import read_dataset

    return data if isinstance(data, Dataset) else read_dataset(data, target)


def _labelled(dataset: Dataset) -> tuple[pd.Index, Sample]:
    dataset.require_classes("instance hardness")
    rows = np.flatnonzero(dataset.labelled)
    if len(rows) < 2:
        raise InputError(f"{dataset.name or 'the dataset'} has {len(rows)} labelled rows; hardness needs at least 2")
    return pd.Index(rows, name="row"), Sample(dataset.X, dataset.y).take(rows)


def _leaves(learner: Any, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """Each row's leaf, and that leaf's depth."""
    tree = learner.fit(sample.table, sample.y).tree_
    depths = np.zeros(tree.size, dtype=np.int64)
    for node in tree.nodes():
        depths[node.index] = node.depth
    leaves = tree.apply(sample.table).astype(np.int64)
    return leaves, depths[leaves]


def _class_likelihoods(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """Naive Bayes's likelihood of each row under its own class and under the best other, scaled to sum to one."""
    table, rows = sample.table, np.arange(len(sample.y))
    model = learner_class("naive_bayes")(numeric="kernel").fit(table, sample.y)
    # With every value missing, the prediction is the prior.
    prior = model.predict_proba(Table(np.full((1, table.shape[1]), np.nan), table.attributes))
    likelihoods = model.predict_proba(table) / prior * np.isin(model.classes_, sample.y)
    likelihoods /= np.maximum(likelihoods.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    own = likelihoods[rows, sample.y]
    likelihoods[rows, sample.y] = 0
    return own, likelihoods.max(axis=1)


def _disagreeing_neighbours(sample: Sample) -> np.ndarray:
    """By knn's distance, which also counts every row that is as near as the fifth."""
    shares = np.empty(len(sample.y))
    for rows, block in Distances(sample.table).blocks(sample.table):
        sample.table.rule.hide_related(block, rows, sample.y)
        near = block <= smallest(block, min(_NEIGHBOURS, len(shares) - 1))[:, -1:]
        near &= np.isfinite(block)
        with np.errstate(invalid="ignore"):  # The earliest rows have no neighbour.
            shares[rows] = (near & (sample.y != sample.y[rows, None])).sum(axis=1) / near.sum(axis=1)
    return shares
