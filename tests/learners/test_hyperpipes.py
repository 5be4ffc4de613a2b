import numpy as np

from openmeta.learners import HyperPipes

MODEL = HyperPipes().fit([[1, "p"], [3, None], [2, "q"], [6, "q"], [np.nan, "r"]], list("aabbc"))


def test_a_class_scores_each_value_within_its_ranges():
    np.testing.assert_allclose(MODEL.predict_proba([[3, "q"], [1, "r"]]), [[1 / 3, 2 / 3, 0], [1 / 2, 0, 1 / 2]])


def test_a_missing_value_lies_in_no_range():
    np.testing.assert_allclose(MODEL.predict_proba([[np.nan, "q"], [5, None]]), [[0, 1, 0], [0, 1, 0]])


def test_a_row_outside_every_range_gives_equal_probabilities():
    np.testing.assert_allclose(MODEL.predict_proba([[9, "s"]]), [[1 / 3] * 3])
