import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from openmeta.learners import Logistic, _logit
from tests.learners.battery import mixed_frame


def test_one_nominal_attribute_gives_each_label_its_class_shares():
    X = pd.DataFrame({"x": list("ppppqqqqq")})
    probabilities = Logistic().fit(X, list("aabcabbbc")).predict_proba(X[3:5])
    np.testing.assert_allclose(probabilities, [[0.5, 0.25, 0.25], [0.2, 0.6, 0.2]], atol=1e-4)


def test_the_ridge_applies_to_standardised_inputs():
    X, y = mixed_frame(missing=0)
    X, y = X.select_dtypes("number"), y == "top"
    standardised = (X - X.mean()) / X.std()
    expected = LogisticRegression(C=1 / (2 * 3), tol=1e-10).fit(standardised, y).predict_proba(standardised)
    np.testing.assert_allclose(Logistic(ridge=3).fit(X, y).predict_proba(X), expected, atol=1e-4)


def test_classes_that_can_be_separated_are():
    X = np.arange(10.0)[:, None]
    np.testing.assert_allclose(Logistic().fit(X, X[:, 0] > 4).predict_proba(X)[:, 1], X[:, 0] > 4, atol=1e-3)


def test_the_solver_for_many_coefficients_finds_the_same_optimum(monkeypatch):
    X, y = mixed_frame()
    expected = Logistic(ridge=0.1).fit(X, y).predict_proba(X)
    monkeypatch.setattr(_logit.fit_logit, "__defaults__", (0,))
    np.testing.assert_allclose(Logistic(ridge=0.1).fit(X, y).predict_proba(X), expected, atol=1e-3)
