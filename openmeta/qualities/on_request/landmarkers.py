"""OpenML's landmarkers: how well quick learners do, here our own."""

import numpy as np

from openmeta.data.predictions import Predictions
from openmeta.data.splits import make_splits
from openmeta.data.task import Dataset
from openmeta.filtering.preprocessing import CFS
from openmeta.learners._base import Learner
from openmeta.learners.j48 import J48
from openmeta.learners.knn import KNN
from openmeta.learners.naive_bayes import NaiveBayes
from openmeta.learners.prepared import as_learner
from openmeta.learners.random_tree import RandomTree
from openmeta.learners.reptree import REPTree
from openmeta.learners.stump import Stump
from openmeta.measures.scores import score
from openmeta.qualities.group import Group, Quality
from openmeta.qualities.sampling import sampled

_MOST_ROWS = 10_000
_MOST_CLASSES = 1000
_PLAIN = {
    "DecisionStump": ("stump", Stump()),
    "NaiveBayes": ("naive_bayes", NaiveBayes()),
    "kNN1N": ("knn", KNN(k=1)),
}
# The beginning of OpenML's name -> the flow, as an expression and as a learner.
_LEARNERS: dict[str, tuple[str, Learner]] = {
    **_PLAIN,
    **{f"CfsSubsetEval_{name}": (f"cfs({flow})", CFS(learner)) for name, (flow, learner) in _PLAIN.items()},
    **{f"J48{c}.": (f"j48(confidence=0{c})", J48(confidence=float(c))) for c in (".00001", ".0001", ".001")},
    **{f"REPTreeDepth{n}": (f"reptree(max_depth={n})", REPTree(max_depth=n)) for n in (1, 2, 3)},
    **{f"RandomTreeDepth{n}": (f"random_tree(max_depth={n})", RandomTree(max_depth=n)) for n in (1, 2, 3)},
}
_SCORES = {"AUC": "ROC area, weighted by class size,", "ErrRate": "Error rate", "Kappa": "Cohen's kappa"}
_DEFINITIONS = {
    prefix + suffix: f"{words} of {flow} in two-fold cross-validation."
    for prefix, (flow, _) in _LEARNERS.items()
    for suffix, words in _SCORES.items()
}


def _compute(dataset: Dataset) -> dict[str, Quality]:
    if len(dataset) < 2:
        return dict.fromkeys(_DEFINITIONS, Quality(None, "two folds need two rows"))
    if len(dataset.classes) > _MOST_CLASSES:
        return dict.fromkeys(_DEFINITIONS, Quality(None, f"there are more than {_MOST_CLASSES:,} classes"))
    dataset = sampled(dataset, _MOST_ROWS)
    splits = make_splits(dataset, "1x2")
    folds = [(dataset.X.take(split.train), dataset.y[split.train], dataset.X.take(split.test)) for split in splits]
    rows = np.concatenate([split.test for split in splits])
    zeros = np.zeros_like(rows)
    qualities = {}
    for prefix, (_, learner) in _LEARNERS.items():
        probabilities = np.concatenate([as_learner(learner).fit(X, y).predict_proba(unseen) for X, y, unseen in folds])
        scores = score(Predictions(zeros, zeros, zeros, rows, probabilities.argmax(axis=1), probabilities), dataset)
        values = scores.pooled.get("auc"), 1 - scores.pooled["accuracy"], scores.pooled.get("kappa")
        for suffix, value in zip(_SCORES, values, strict=True):
            qualities[prefix + suffix] = Quality(value, "only one class occurs" if value is None else None)
    return qualities


GROUP = Group("landmarkers", _DEFINITIONS, _compute, splits_rows=True, needs_classes=True)
