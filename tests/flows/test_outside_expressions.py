"""An outside estimator's defaults are recognised, and its stored expression gives the same setup again."""

import math

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from sklearn.utils import all_estimators

from openmeta.filtering import Cleanlab, GFilter, Vote
from openmeta.flows.resolve import resolve
from openmeta.learners import J48, KNN, Bagging
from openmeta.tuning import Tuner
from tests.toy import toy_frame


class Base(ClassifierMixin, BaseEstimator):
    def __init__(self, missing=math.nan, depth=3, random_state=None, helper=None, estimator=None):
        self.missing, self.depth, self.random_state = missing, depth, random_state
        self.helper, self.estimator = helper, estimator

    def fit(self, X, y):
        return self

    def predict(self, X):
        return np.zeros(len(X))


class Passing(Base):
    def __init__(self, loss="log", **others):
        super().__init__(**others)
        self.loss = loss

    def get_params(self, deep=True):
        return {"loss": self.loss} | {name: getattr(self, name) for name in Base._get_param_names()}


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    for cls in Base, Passing:
        monkeypatch.setattr(cls, "__module__", "__main__")
        monkeypatch.setattr(f"__main__.{cls.__name__}", cls, raising=False)


def check(estimator):
    setup = resolve(estimator).setup
    again = resolve(setup.expression).setup
    assert (again.key, again.expression, again.is_default) == (setup.key, setup.expression, setup.is_default)
    return setup


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("__main__.Base", "depth=4"),
        ("__main__.Passing", "depth=4"),
        ("__main__.Passing", "depth=none"),
        ("xgboost.XGBClassifier", "missing=0"),
        ("xgboost.XGBRFClassifier", "max_depth=2"),
        ("lightgbm.LGBMClassifier", "max_bin=7"),
        ("catboost.CatBoostClassifier", "random_state=1"),
    ],
)
def test_defaults_are_recognised(name, change):
    pytest.importorskip(name.partition(".")[0])
    default, changed = check(name), check(f"{name}({change})")
    assert (default.expression, default.is_default) == (name, True)
    assert (changed.expression, changed.is_default) == (f"{name}({change})", False)
    assert check(f"bagging({name})").is_default


def test_every_classifier_of_scikit_learn_is_at_its_defaults():
    for _, cls in all_estimators("classifier"):
        try:
            estimator = cls()
        except TypeError:
            continue
        if hasattr(estimator, "predict"):
            assert check(estimator).is_default, cls


@pytest.mark.parametrize(
    "make",
    [
        lambda: Base(helper=J48()),
        lambda: Base(helper="j48", estimator="knn"),
        lambda: Base(helper={"first": J48(), "estimator": [KNN(), "auto"]}),
        lambda: Base(helper=(J48(), "true", -math.inf, "a.b", "é")),
        lambda: MLPClassifier(hidden_layer_sizes=[100]),
        lambda: SVC(C=1, class_weight={"true": 2, 0: 1}),
        lambda: VotingClassifier([("knn", KNN()), ("j48", "drop")]),
        lambda: make_pipeline(SimpleImputer(), FunctionTransformer(np.log1p, np.mean), KNN()),
        lambda: Vote((J48(), KNN())),
        lambda: GFilter(J48(), members=(J48(), KNN())),
        lambda: Tuner(Bagging(), space={"estimator": [J48(), KNN(k=3)]}),
        lambda: Tuner(make_pipeline(KNN()), space={"knn": [J48(), KNN()]}),
        lambda: pytest.importorskip("cleanlab") and Cleanlab(J48(), judge=KNN()),
    ],
)
def test_an_expression_gives_its_setup_again(make):
    check(make())


def test_a_flow_with_a_lambda_is_found_as_an_object_and_by_its_stored_text(lab):
    flow = make_pipeline(FunctionTransformer(lambda X: X), KNN())
    (run,) = lab.run([lab.add(toy_frame(), name="toy", procedure="2")], [flow], jobs=1).itertuples()
    for name in (flow, run.setup):
        assert lab.analyze("time", flows=[name]).run_ids == (run.run_id,)
