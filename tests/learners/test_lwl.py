import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.neighbors import KNeighborsClassifier

from openmeta.errors import InputError
from openmeta.learners import LWL, Stump, ZeroR
from tests.learners.battery import mixed_frame
from tests.learners.small_tables import noisy_table, one_attribute

QUERY = one_attribute("0a")[0]


class FittedEachTime(Stump):
    """Not the stump itself, so it takes the general path."""


@pytest.mark.parametrize(
    ("kernel", "weights"),
    [
        ("linear", [1.0001, 0.5001, 0.0001]),
        ("epanechnikov", [1.0001, 0.7501, 0.0001]),
        ("tricube", [1.0001**3, 0.8751**3, 0.0001**3]),
        ("inverse", [1, 2 / 3, 1 / 2]),
        ("gaussian", np.exp([0, -0.25, -1])),
    ],
)
def test_kernels(kernel, weights):
    model = LWL(DummyClassifier(), kernel=kernel).fit(*one_attribute("0a 2b 4c"))
    np.testing.assert_allclose(model.predict_proba(QUERY)[0], np.divide(weights, sum(weights)))


def test_the_kth_neighbour_sets_the_scale_and_brings_its_ties():
    model = LWL(DummyClassifier(), k=2, kernel="inverse").fit(*one_attribute("0a 2b -2b 9c"))
    np.testing.assert_allclose(model.predict_proba(QUERY), [[0.5, 0.5, 0]])


def test_neighbours_that_all_equal_the_row_weigh_the_same():
    model = LWL(k=2).fit(*one_attribute("0a 0b 0b 9c"))
    np.testing.assert_allclose(model.predict_proba(QUERY), [[1 / 3, 2 / 3, 0]])


@pytest.mark.parametrize(("rows", "missing"), [(3, 0.3), (20, 0.5), (150, 0), (150, 0.2), (900, 0.1)])
@pytest.mark.parametrize("attributes", [[0, 1, 2, 3], [0], [0, 3], [1]])
def test_the_fused_stump_answers_as_stumps_fitted_one_by_one(rows, missing, attributes):
    (table, y), (queries, _) = noisy_table(rows, rows, missing), noisy_table(1, rows=40)
    table, queries = table.select(attributes), queries.select(attributes)
    weights = np.resize([1, 0.5, 3], rows)
    fused, general = LWL().fit(table, y, weights), LWL(FittedEachTime()).fit(table, y, weights)
    assert fused.stumps_ is not None and general.stumps_ is None
    np.testing.assert_allclose(fused.predict_proba(queries), general.predict_proba(queries), atol=1e-9)


def test_a_base_learner_without_weights_is_refused():
    with pytest.raises(InputError, match="must take sample weights, but KNeighborsClassifier does not"):
        LWL(KNeighborsClassifier()).fit(*one_attribute("0a 2b"))


def test_the_farthest_row_has_the_weight_that_wekas_probabilities_show():
    model = LWL(ZeroR()).fit([[0.0], [1.0]], ["a", "b"])
    assert model.predict_proba([[0.0]])[0, 0] == pytest.approx(0.7499500099980004, abs=1e-12)


def test_tiny_weights_answer_as_weights_of_one_do():
    X, y = mixed_frame(rows=80)
    tiny = LWL().fit(X, y, np.full(80, 2.0**-1060))
    assert tiny.predict_proba(X).tolist() == LWL().fit(X, y).predict_proba(X).tolist()
