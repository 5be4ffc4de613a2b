import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from openmeta.data.encoding import as_table
from openmeta.data.table import Attribute, Table
from openmeta.errors import InputError
from openmeta.learners import KNN
from openmeta.learners.prepared import Prepared, as_learner, takes_weights
from tests.learners.battery import mixed_frame

TRAIN = pd.DataFrame({"colour": pd.Categorical(["red", "blue", None], ["red", "green", "blue"]), "size": [1, None, 5]})
TEST = pd.DataFrame({"colour": ["green", "blue"], "size": [None, 100]})


class Recorder(ClassifierMixin, BaseEstimator):
    def fit(self, X, y, sample_weight=None):
        self.fitted_, self.y_, self.weights_ = X, y, sample_weight
        return self

    def predict(self, X):
        self.asked_ = X
        return np.ones(len(X))


def test_labels_become_indicators_and_gaps_take_the_training_mean():
    model = Prepared(Recorder()).fit(TRAIN, list("aba"))
    assert model.predict_proba(TEST).tolist() == [[0, 1], [0, 1]]
    assert model.estimator_.fitted_.tolist() == [[1, 1, 0], [3, 0, 1], [5, 0, 0]]
    assert model.estimator_.asked_.tolist() == [[3, 0, 0], [100, 0, 1]]


def test_an_imputer_gets_the_gaps():
    model = Prepared(make_pipeline(SimpleImputer(strategy="constant", fill_value=-9), Recorder())).fit(TRAIN, [0, 1, 0])
    assert model.estimator_[-1].fitted_[:, 0].tolist() == [1, -9, 5]


def test_a_column_transformer_gets_names_and_labels():
    columns = ColumnTransformer([("hot", OneHotEncoder(), ["colour"])])
    model = Prepared(make_pipeline(columns, Recorder())).fit(TRAIN, [0, 1, 0])
    assert model.estimator_[0]["hot"].categories_[0][:2].tolist() == ["blue", "red"]


def test_gradient_boosting_gets_categories():
    model = Prepared(HistGradientBoostingClassifier(max_iter=1)).fit(*mixed_frame())
    assert model.estimator_.is_categorical_.tolist() == [False, True, False, True, False]


@pytest.mark.parametrize(
    "estimator",
    [
        LinearSVC(),
        RandomForestClassifier(5, random_state=0),
        make_pipeline(StandardScaler(), LogisticRegression()),
        make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(), LogisticRegression()),
        GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 3]}, cv=2),
        GridSearchCV(KNN(), {"k": [1, 3]}, cv=2),
    ],
)
def test_estimators_of_many_kinds_learn_from_mixed_data(estimator):
    X, y = mixed_frame()
    assert Prepared(estimator).fit(X, y).score(X, y) > 0.65


def test_absent_classes_keep_their_columns_and_the_estimator_sees_consecutive_codes():
    table = Table(as_table(TRAIN).values, as_table(TRAIN).attributes, Attribute("class", tuple("abcd")))
    model = Prepared(Recorder()).fit(table, [1, 3, 1])
    assert model.estimator_.y_.tolist() == [0, 1, 0]
    assert model.predict_proba(table)[0].tolist() == [0, 0, 0, 1]
    assert Prepared(LogisticRegression()).fit(table, [2, 2, 2]).predict_proba(table)[0].tolist() == [0, 0, 1, 0]


def test_weights_reach_the_last_step_of_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), Recorder())
    assert takes_weights(pipeline)
    assert Prepared(pipeline).fit(TRAIN, [0, 1, 0], [1, 2, 3]).estimator_[-1].weights_.tolist() == [1, 2, 3]


def test_weights_that_cannot_be_used_are_refused_and_leave_it_unfitted():
    model = Prepared(KNeighborsClassifier(1)).fit(TRAIN, [0, 1, 0])
    assert not takes_weights(model)
    with pytest.raises(InputError, match="KNeighborsClassifier takes no sample weights"):
        model.fit(TRAIN, [0, 1, 0], [1, 2, 3])
    with pytest.raises(NotFittedError):
        model.predict(TEST)


@pytest.mark.parametrize("estimator", [KNN(), LogisticRegression()])
def test_as_learner_leaves_the_original_unfitted(estimator):
    as_learner(estimator).fit(TRAIN, [0, 1, 0])
    assert not hasattr(estimator, "classes_")


@pytest.mark.parametrize("labels", [[1, 2], ["yes", "no"]])
def test_class_weights_go_by_label(labels):
    X, y = np.zeros((4, 1)), labels * 2
    for favoured in labels:
        weighted = make_pipeline(StandardScaler(), LogisticRegression(class_weight={favoured: 10}))
        assert Prepared(weighted).fit(X, y).predict(X).tolist() == [favoured] * 4
    with pytest.raises(InputError, match="unknown class '7' in class_weight"):
        Prepared(LogisticRegression(class_weight={7: 10})).fit(X, y)
