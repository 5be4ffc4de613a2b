"""Every learner's short name. Modules are imported on first use, since each brings its kernels."""

from importlib import import_module
from typing import Any, NamedTuple


class Entry(NamedTuple):
    module: str
    class_name: str
    weka_class: str | None = None


CATALOGUE = {
    "zeror": Entry("zeror", "ZeroR", "rules.ZeroR"),
    "oner": Entry("oner", "OneR", "rules.OneR"),
    "j48": Entry("j48", "J48", "trees.J48"),
    "stump": Entry("stump", "Stump", "trees.DecisionStump"),
    "reptree": Entry("reptree", "REPTree", "trees.REPTree"),
    "random_tree": Entry("random_tree", "RandomTree", "trees.RandomTree"),
    "random_forest": Entry("random_forest", "RandomForest", "trees.RandomForest"),
    "part": Entry("part", "PART", "rules.PART"),
    "ripper": Entry("ripper", "Ripper", "rules.JRip"),
    "ridor": Entry("ridor", "Ridor", "rules.Ridor"),
    "nnge": Entry("nnge", "NNge", "rules.NNge"),
    "knn": Entry("knn", "KNN", "lazy.IBk"),
    "lwl": Entry("lwl", "LWL", "lazy.LWL"),
    "naive_bayes": Entry("naive_bayes", "NaiveBayes", "bayes.NaiveBayes"),
    "mlp": Entry("mlp", "MLP", "functions.MultilayerPerceptron"),
    "logistic": Entry("logistic", "Logistic", "functions.Logistic"),
    "smo": Entry("smo", "SMO", "functions.SMO"),
    "hyperpipes": Entry("hyperpipes", "HyperPipes", "misc.HyperPipes"),
    "bagging": Entry("bagging", "Bagging", "meta.Bagging"),
    "adaboost": Entry("adaboost", "AdaBoost", "meta.AdaBoostM1"),
    "logitboost": Entry("logitboost", "LogitBoost", "meta.LogitBoost"),
    "raced_logitboost": Entry("raced_logitboost", "RacedLogitBoost", "meta.RacedIncrementalLogitBoost"),
    "hist_gradient_boosting": Entry("baselines", "HistGradientBoosting"),
    "extra_trees": Entry("baselines", "ExtraTrees"),
    "lda": Entry("baselines", "LDA"),
    "qda": Entry("baselines", "QDA"),
}


def learner_class(name: str) -> Any:
    entry = CATALOGUE[name]
    return getattr(import_module(f"openmeta.learners.{entry.module}"), entry.class_name)
