"""K*, radial basis functions and the two online linear learners."""

import numpy as np
import pytest
from sklearn.datasets import make_circles
from sklearn.svm import LinearSVC

from openmeta.learners import KStar, RBFNetwork, SPegasos, VotedPerceptron

RINGS = make_circles(200, noise=0.05, factor=0.3, random_state=0)


@pytest.mark.parametrize("blend", [10, 50])
def test_kstar_spreads_its_votes_over_as_many_rows_as_the_blend_says(blend):
    X = np.arange(21.0)[:, None] ** 1.5
    with pytest.warns(UserWarning, match="unique classes"):
        votes = KStar(blend=blend).fit(X, np.arange(21)).predict_proba([[30.0]])[0]
    assert 1 / (votes**2).sum() == pytest.approx(1 + blend / 100 * 20, rel=1e-3)


@pytest.mark.parametrize("learner", [RBFNetwork(), VotedPerceptron(exponent=2, epochs=5), KStar()], ids=repr)
def test_rings_need_no_line(learner):
    assert learner.fit(*RINGS).score(*RINGS) > 0.97 > VotedPerceptron().fit(*RINGS).score(*RINGS) + 0.2


def test_pegasos_comes_close_to_the_exact_machine():
    random = np.random.default_rng(0)
    X = np.vstack([np.zeros(3), np.ones(3), random.random((198, 3))])
    y = X @ [2, -1, 0] + random.normal(0, 0.3, 200) > 0.5
    exact = LinearSVC(loss="hinge", C=1 / (0.01 * 200), max_iter=10**5).fit(X, y)
    found = SPegasos(penalty=0.01).fit(X, y).coefficients_[:, 1]
    assert found == pytest.approx([*exact.coef_[0], *exact.intercept_], abs=0.05)
