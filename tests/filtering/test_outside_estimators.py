"""A filter that drops nothing must predict what the scikit-learn estimator inside it does by itself."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.svm import SVC

from openmeta.errors import InputError
from openmeta.filtering import GFilter
from openmeta.learners import OneR
from openmeta.learners.prepared import Prepared
from openmeta.memo import remembering
from openmeta.tuning import Tuner
from tests.toy import toy_frame


def frame(seed, rows=60):
    random = np.random.default_rng(seed)
    y = np.arange(rows) % 2
    hint = (y + (random.random(rows) < 0.2)) % 2
    columns = {
        "colour": pd.Series(np.array(["red", "green"])[hint]).mask(random.random(rows) < 0.1),
        "number": y + random.normal(size=rows),
        "flag": hint > 0,
        "code": pd.Categorical(hint + 1),
        "text": [f"{['bad', 'good'][each]} word{random.integers(1000)}" for each in hint],
    }
    return pd.DataFrame(columns), y


def after(step):
    return make_pipeline(step, LogisticRegression())


def number_and_flag(X):
    return X[["number", "flag"]]


def keeping_all(estimator):
    return GFilter(estimator, phi=1, members=[OneR()], folds=2)


ENCODER = OneHotEncoder(handle_unknown="ignore")
READERS = {
    "text by type": after(make_column_transformer((ENCODER, make_column_selector(dtype_include="str")))),
    "booleans": after(make_column_transformer(("passthrough", make_column_selector(dtype_include="bool")))),
    "numbered categories": after(make_column_transformer((OneHotEncoder(categories=[[1, 2]]), ["code"]))),
    "free text": after(make_column_transformer((TfidfVectorizer(), "text"))),
    "a function": after(FunctionTransformer(number_and_flag)),
    "named categories": HistGradientBoostingClassifier(categorical_features=["colour", "code", "text"], max_iter=3),
}


@pytest.mark.parametrize("name", READERS)
def test_it_gets_the_callers_own_columns(name):
    (X, y), (new, _) = frame(0), frame(1)
    new.loc[:5, "colour"] = "never seen"
    wrapped = pickle.loads(pickle.dumps(keeping_all(READERS[name]).fit(X, y)))
    np.testing.assert_allclose(wrapped.predict_proba(new), clone(READERS[name]).fit(X, y).predict_proba(new))


def test_the_memo_tells_new_texts_apart():
    X, y = frame(0)
    with remembering():
        tuner = Tuner(READERS["free text"], space={"logisticregression__C": [1.0, 2.0]}, folds=2).fit(X, y)
        assert [tuner.predict(X[:1].assign(text=text))[0] for text in ("bad news", "good news")] == [0, 1]


def test_a_run_warns_of_a_selector_for_types_that_a_task_has_not(lab, caplog):
    task = lab.add(toy_frame(), "class", name="toy", procedure="2")
    for dtype, warns in (("category", False), ("str", True)):
        selector = make_column_selector(dtype_include=dtype)
        columns = make_column_transformer(("passthrough", ["signal"]), (ENCODER, selector))
        lab.run(task, after(columns), jobs=1)
        assert ("nominal columns have the dtype 'category'" in caplog.text) == warns


@pytest.mark.parametrize("classes", [2, 3])
def test_margins_pass_through(classes):
    table = toy_frame(classes=classes)
    X, y = table[["signal"]], table["class"]
    nested = Tuner(keeping_all(SVC()), space={"C": [1.0]}, folds=2).fit(X, y)
    np.testing.assert_allclose(nested.decision_function(X), SVC().fit(X, y).decision_function(X))
    assert not hasattr(keeping_all(LogisticRegression()), "decision_function")


@pytest.mark.parametrize("kept", [["c0", "c2"], ["c1"]])
def test_margins_agree_with_predictions_when_a_class_was_dropped(kept):
    table = toy_frame(classes=3)
    X, y = table[["signal"]], table["class"]
    model = Prepared(SVC()).fit(X, y, sample_weight=y.isin(kept))
    assert model.classes_[model.decision_function(X).argmax(axis=1)].tolist() == model.predict(X).tolist()


def test_the_fitted_estimator_is_the_callers_kind():
    X, y = frame(0)
    assert keeping_all(LogisticRegression()).fit(X[["number"]], y).estimator_.coef_.shape == (1, 1)


def test_a_regressor_is_refused():
    with pytest.raises(InputError, match="estimator of GFilter must be a classifier"):
        keeping_all(LinearRegression()).fit(*frame(0))
