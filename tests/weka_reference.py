"""Weka's recorded folds and predictions, and how our learners compare with them on the same folds."""

import gzip
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pandas as pd

from openmeta.learners._catalogue import CATALOGUE, learner_class
from tests.shared_files import SHARED, read_rows, shared_dataset

LARGE_SET_ROWS = 500
MEAN_ACCURACY_GAP = 0.005
LARGE_SET_GAP = 0.04


@dataclass(frozen=True)
class Counterpart:
    """Our learner for one of Weka's. One without a least `agreement` is judged by its accuracy alone."""

    learner: str
    parameters: dict = field(default_factory=dict)
    agreement: float | None = None
    worst_agreement: float = 0.0

    def __str__(self):
        settings = ", ".join(f"{name}={value}" for name, value in self.parameters.items())
        return f"{self.learner}({settings})" if settings else self.learner

    def build(self, **changes):
        return learner_class(self.learner)(**self.parameters, **changes)


COUNTERPARTS = {
    "ZeroR": Counterpart("zeror", agreement=0.995),
    "OneR": Counterpart("oner", agreement=0.995),
    "J48": Counterpart("j48", agreement=0.99, worst_agreement=0.95),
    "DecisionStump": Counterpart("stump", agreement=0.98),
    "IB1": Counterpart("knn", {"k": 1}, agreement=0.98),
    "IB5": Counterpart("knn", {"k": 5}, agreement=0.98),
    "LWL": Counterpart("lwl", agreement=0.98),
    "NaiveBayes": Counterpart("naive_bayes", agreement=0.98),
    "HyperPipes": Counterpart("hyperpipes", agreement=0.98),
    "Logistic": Counterpart("logistic", agreement=0.98),
    "SMO": Counterpart("smo", agreement=0.98),
    "AdaBoostM1": Counterpart("adaboost", agreement=0.98),
    "LogitBoost": Counterpart("logitboost", agreement=0.98),
    "NNge": Counterpart("nnge"),
    "PART": Counterpart("part"),
    "JRip": Counterpart("ripper"),
    "Ridor": Counterpart("ridor"),
    "REPTree": Counterpart("reptree"),
    "RandomTree": Counterpart("random_tree"),
    "RandomForest10": Counterpart("random_forest", {"trees": 10}),
    "RandomForest": Counterpart("random_forest"),
    "MultilayerPerceptron": Counterpart("mlp"),
    "Bagging": Counterpart("bagging"),
    "RacedIncrementalLogitBoost": Counterpart("raced_logitboost"),
}
RECORDED = [name for name in COUNTERPARTS if name not in ("PART", "RacedIncrementalLogitBoost")]
_DETERMINISTIC = [
    *("adtree", "ladtree", "id3", "decision_table", "prism", "kstar", "vfi"),
    *("bayes_net", "aode", "hnb", "multinomial_bayes", "complement_bayes"),
]
COUNTERPARTS |= {
    entry.weka_class.rpartition(".")[2]: Counterpart(name, agreement=0.97 if name in _DETERMINISTIC else None)
    for name, entry in CATALOGUE.items()
    if entry.weka_class and name not in {each.learner for each in COUNTERPARTS.values()}
}
# StackingC combines by least squares on each class's probabilities, as ours does by default.
_STACKED = ("trees.J48", "bayes.NaiveBayes", "lazy.IBk -K 3")


def command_of(weka_name):
    """What Weka's runner calls the learner: it has short names only for some."""
    if weka_name == "Stacking":
        return " ".join(["weka.classifiers.meta.StackingC", *(f'-B "weka.classifiers.{each}"' for each in _STACKED)])
    weka_class = CATALOGUE[COUNTERPARTS[weka_name].learner].weka_class
    return weka_name if weka_name in RECORDED else f"weka.classifiers.{weka_class}"


@dataclass(frozen=True)
class Comparison:
    """Over a set's labelled rows. Those for which Weka `abstained` count as disagreements, and as its errors."""

    rows: int
    agreement: float
    accuracy: float
    weka_accuracy: float
    abstained: int


@cache
def recorded_results():
    """The lines of Weka's results by (Weka's learner, dataset), also those where it hit its time limit."""
    return {(row["learner"], row["dataset"]): row for row in read_rows("weka/reference.csv")}


def recorded_sets(weka_name):
    """The datasets on which this learner of Weka's finished."""
    return [name for (each, name), row in recorded_results().items() if each == weka_name and row["status"] == "ok"]


@cache
def recorded_folds(name):
    with gzip.open(SHARED / "weka" / "folds" / f"{name}.txt.gz", "rt") as file:
        return np.array(file.read().split(), dtype=np.int64)


def recorded_predictions(weka_name, name):
    """Weka's class for each row while it was held out, or -1 where it gave every class zero."""
    return pd.read_csv(SHARED / "weka" / "predictions" / f"{name}.csv.gz")[weka_name].to_numpy()


def cross_validate(estimator, dataset, folds):
    """Each row's class while its fold was held out. Rows of fold -1 are only trained on, and get -1."""
    predicted = np.full(len(dataset), -1)
    for fold in np.unique(folds[folds >= 0]):
        train, test = np.flatnonzero((folds != fold) & (dataset.y >= 0)), np.flatnonzero(folds == fold)
        predicted[test] = estimator.fit(dataset.X.take(train), dataset.y[train]).predict(dataset.X.take(test))
    return predicted


def compare(weka_name, name, weka_predictions=None, **changes):
    """Run the counterpart of Weka's learner on the recorded folds, against the recorded or the given predictions."""
    dataset = shared_dataset(name)
    if weka_predictions is None:
        weka_predictions = recorded_predictions(weka_name, name)
    labelled = dataset.y >= 0
    ours = cross_validate(COUNTERPARTS[weka_name].build(**changes), dataset, recorded_folds(name))[labelled]
    theirs, truth = weka_predictions[labelled], dataset.y[labelled]
    return Comparison(
        rows=len(truth),
        agreement=float(np.mean(ours == theirs)),
        accuracy=float(np.mean(ours == truth)),
        weka_accuracy=float(np.mean(theirs == truth)),
        abstained=int(np.sum(theirs < 0)),
    )
