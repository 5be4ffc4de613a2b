import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from openmeta.learners import NNge
from tests.learners.small_tables import noisy_table, one_attribute
from tests.shared_files import needs_shared, shared_dataset


def test_a_row_of_another_class_splits_the_box_that_holds_it():
    assert str(NNge().fit(*one_attribute("1a 2a 3a 9a 8a 5b"))).splitlines() == [
        "(1 <= x <= 3) => class = a (3)",
        "(8 <= x <= 9) => class = a (2)",
        "(x = 5) => class = b (1)",
    ]


def test_a_box_does_not_grow_over_another():
    assert len(NNge().fit(*one_attribute("1a 5b 9a")).exemplars_) == 3


def test_further_attempts_reach_farther_boxes():
    table, y = one_attribute("1a 6b 7a 5a")
    assert len(NNge(attempts=1).fit(table, y).exemplars_) == 4
    assert str(NNge(attempts=2).fit(table, y)).startswith("(1 <= x <= 5) => class = a (2)")


def test_the_later_of_two_contradicting_rows_wins():
    assert str(NNge().fit(*one_attribute("1a 1b"))) == "(x = 1) => class = b (1)"


def test_in_training_a_missing_label_is_a_label_and_a_missing_number_is_zero():
    assert str(NNge().fit(*one_attribute("ua ?a", labels=["u", "v"]))) == "(x in {u, ?}) => class = a (2)"
    assert str(NNge().fit(*one_attribute("4a ?a"))) == "(0 <= x <= 4) => class = a (2)"


def test_in_prediction_a_missing_value_is_left_out():
    X = pd.DataFrame({"size": [0, 1, 8, 9], "colour": [None, None, "red", "red"]})
    model = NNge().fit(X, list("aabb"))
    assert model.predict(pd.DataFrame({"size": [5, np.nan], "colour": [None, "red"]})).tolist() == ["b", "b"]


def test_labels_past_the_sixty_fourth_are_kept_apart():
    labels = [f"v{position}" for position in range(200)]
    X = pd.DataFrame({"code": pd.Categorical(labels, labels)})
    y = np.arange(200) // 64 % 2
    model = NNge().fit(X, y)
    assert model.score(X, y) == 1
    assert len(model.exemplars_) == 2


def test_attributes_weigh_what_they_tell_of_the_class():
    X, y = load_iris(return_X_y=True)
    information = NNge().fit(X, y).scales_ * np.ptp(X / 2, axis=0)
    np.testing.assert_allclose(information[[0, 2, 3]], [0.640242, 1.266253, 1.324531], atol=0.01)
    one_bin = NNge(bins=1).fit(X, y)
    assert not one_bin.scales_.any()


@pytest.mark.parametrize("seed", range(3))
def test_every_training_row_ends_in_a_box_of_its_class(seed):
    table, y = noisy_table(seed, rows=400, missing=0)
    model = NNge().fit(table, y)
    assert model.score(table, y) == 1
    assert sum(int(line.rpartition("(")[2][:-1]) for line in str(model).splitlines()) == 400


@needs_shared
@pytest.mark.parametrize(
    ("name", "sizes"), [("iris", [50, 46, 34, 10, 3, 2, 2, 1, 1, 1]), ("labor", [30, 7, 6, 5, 3, 2, 1, 1, 1, 1])]
)
def test_boxes_hold_as_many_rows_as_those_of_weka(name, sizes):
    dataset = shared_dataset(name)
    lines = str(NNge().fit(dataset.X, dataset.y)).splitlines()
    assert [int(line.rpartition("(")[2][:-1]) for line in lines] == sizes
