import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.svm import SVC

from openmeta.errors import InputError
from openmeta.learners import SMO
from tests.learners.battery import mixed_frame


def cosine(a, b, offset):
    return (a @ b.T + offset) / np.sqrt(np.outer((a * a).sum(axis=1) + offset, (b * b).sum(axis=1) + offset))


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    ("settings", "kernel"),
    [
        ({}, lambda a, b: a @ b.T),
        ({"exponent": 3, "lower_order": True}, lambda a, b: (a @ b.T + 1) ** 3),
        ({"exponent": 1.5}, lambda a, b: (a @ b.T) ** 1.5),
        ({"kernel": "normalised_polynomial", "exponent": 2, "lower_order": True}, lambda a, b: cosine(a, b, 1) ** 2),
        ({"kernel": "normalised_polynomial"}, lambda a, b: cosine(a, b, 0)),
        ({"kernel": "rbf", "gamma": 3}, lambda a, b: np.exp(-3 * cdist(a, b) ** 2)),
        ({"kernel": "puk", "sigma": 2, "omega": 0.5}, lambda a, b: (1 + 3 * cdist(a, b) ** 2) ** -0.5),
    ],
)
def test_probabilities_are_the_shares_of_pairwise_votes(classes, settings, kernel):
    X, queries = np.random.default_rng(0).random((2, 80, 3))
    y = (classes * X[:, :2].mean(axis=1) + X[:, 2] / 3).astype(int) % classes
    machines = SVC(C=5, kernel=kernel, decision_function_shape="ovo").fit(X, y)
    queries = queries[(abs(machines.decision_function(queries)).reshape(80, -1) > 0.02).all(axis=1)]  # Clear of ties.
    decisions = machines.set_params(decision_function_shape="ovr").decision_function(queries)
    votes = np.column_stack([decisions < 0, decisions > 0]) if classes == 2 else decisions.round()
    assert len(votes) > 60
    probabilities = SMO(C=5, scaling="none", **settings).fit(X, y).predict_proba(queries)
    np.testing.assert_allclose(probabilities, votes / votes.sum(axis=1, keepdims=True))


def test_inputs_are_scaled_to_their_range():
    X, y = mixed_frame()
    stretched = X.assign(noise=X.noise * 1024)
    np.testing.assert_array_equal(SMO().fit(stretched, y).predict_proba(stretched), SMO().fit(X, y).predict_proba(X))


def test_calibrated_probabilities_match_the_shares_of_the_classes():
    X, y = [["p"]] * 10 + [["q"]] * 10 + [["r"]] * 10, list("aaaaaabbcc" + "aabbbbbbcc" + "aabbcccccc")
    two = SMO(calibrate=True).fit(X[:8] + X[10:18], y[:8] + y[10:18])
    np.testing.assert_allclose(two.predict_proba([["p"]]), [[0.75, 0.25]], atol=1e-3)
    assert SMO(calibrate=True).fit(X, y).predict(X[::10]).tolist() == list("abc")


def test_a_kernel_matrix_that_would_not_fit_is_refused():
    X = np.arange(10_002.0)[:, None]
    with pytest.raises(InputError, match="10,002 rows"):
        SMO(kernel="puk").fit(X, X[:, 0] % 2)


@pytest.mark.parametrize("exponent", [5, 4.5, 100])
def test_a_kernel_that_overflows_is_refused(exponent):
    with pytest.raises(InputError, match="overflows"):
        SMO(exponent=exponent, scaling="none").fit([[0], [1e9]], [0, 1])
