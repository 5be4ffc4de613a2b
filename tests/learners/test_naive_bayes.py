import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from openmeta.learners import NaiveBayes

# The mean gap between distinct values is 2, so these round to 0, 2, 4, 4 and 8.
X, Y = [[0], [2.2], [3.5], [4.4], [8]], list("aaabb")


def step(value, mean, deviation):
    return norm.cdf(value + 1, mean, deviation) - norm.cdf(value - 1, mean, deviation)


def assert_proportional(probabilities, scores):
    np.testing.assert_allclose(probabilities, [np.divide(scores, sum(scores))])


def test_labels_and_classes_are_counted_from_one_and_gaps_are_left_out():
    frame = pd.DataFrame({"x": pd.Categorical(["p", "p", None, "q"], list("pqr"))})
    model = NaiveBayes().fit(frame, list("aaab"))
    assert_proportional(model.predict_proba(frame[:1]), [4 * 3 / 5, 2 * 1 / 4])
    assert_proportional(model.predict_proba(frame[2:3]), [4, 2])


def test_a_number_has_the_probability_of_its_step():
    scores = [4 * step(6, 2, np.sqrt(8 / 3)), 3 * step(6, 6, 2)]
    assert_proportional(NaiveBayes().fit(X, Y).predict_proba([[5.2]]), scores)


@given(st.lists(st.sampled_from([0.0, -0.0, np.nan, 5e-324]) | st.floats(-1e300, 1e300), min_size=1, max_size=60))
def test_the_precision_is_the_mean_gap_between_distinct_values(values):
    distinct = np.unique([value for value in values if not np.isnan(value)])
    model = NaiveBayes().fit(np.array(values)[:, None], np.zeros(len(values), int))
    assert model.precisions_.tolist() == [np.ptp(distinct) / (len(distinct) - 1) if len(distinct) > 1 else 0.01]


def test_a_class_without_spread_gets_a_sixth_of_a_step():
    model = NaiveBayes().fit([[0], [0], [2], [4]], list("aabb"))
    assert_proportional(model.predict_proba([[2]]), [step(2, 0, 2 / 6), step(2, 3, 1)])


def test_kernels_sit_on_the_training_values():
    model = NaiveBayes(numeric="kernel").fit(X, Y)
    for value in (6, 14):
        a, b = step(value, np.array([0, 2, 4]), 4 / np.sqrt(3)), step(value, np.array([4, 8]), 4 / np.sqrt(2))
        assert_proportional(model.predict_proba([[value]] * 9)[:1], [4 * a.mean(), 3 * b.mean()])


def test_discretised_numbers_count_as_labels():
    model = NaiveBayes(numeric="discretised").fit(np.arange(20)[:, None], [0] * 8 + [1] * 12)
    assert_proportional(model.predict_proba([[7.5]]), [9 * 9 / 10, 13 * 1 / 14])


def test_a_value_far_from_every_class_leaves_the_prior():
    assert_proportional(NaiveBayes().fit(X, Y).predict_proba([[1e6]]), [4, 3])


def test_the_unit_of_measurement_does_not_matter():
    tiny = np.multiply(X, 2.0**-60)
    np.testing.assert_allclose(NaiveBayes().fit(tiny, Y).predict_proba(tiny), NaiveBayes().fit(X, Y).predict_proba(X))
