import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import openmeta
from openmeta.measures.bias_variance import decompose

NAMES = ["kw_bias", "kw_variance", "webb_bias", "webb_variance"]


def parts_of(predictions_by_row, labels, classes=3):
    rows = np.repeat(np.arange(len(labels)), [len(each) for each in predictions_by_row])
    parts = decompose(rows, np.concatenate(predictions_by_row), np.array(labels), classes)
    return [parts[name] for name in NAMES]


@pytest.mark.parametrize(
    ("predictions", "expected"),
    [
        ([0, 0, 0, 0], [0, 0, 0, 0]),
        ([1, 1, 1, 1], [1, 0, 1, 0]),
        # p = (3/4, 1/4): bias 1/16 and variance 3/16, and the correction moves 1/16.
        ([0, 0, 0, 1], [0, 1 / 4, 0, 1 / 4]),
        # p = (1/4, 1/2, 1/4): bias 7/16 and variance 5/16, and the correction moves 5/48.
        ([0, 1, 1, 2], [1 / 3, 5 / 12, 1 / 2, 1 / 4]),
        # The label ties for commonest, so half of the errors are bias.
        ([0, 0, 1, 1], [1 / 6, 1 / 3, 1 / 4, 1 / 4]),
        ([1, 1, 2, 2], [2 / 3, 1 / 3, 1 / 2, 1 / 2]),
    ],
)
def test_a_row_of_the_first_class_on_paper(predictions, expected):
    assert parts_of([predictions], [0]) == pytest.approx(expected)


def test_rows_count_by_their_predictions_and_a_single_one_has_no_variance():
    assert parts_of([[0, 1, 1, 2], [0]], [0, 1]) == pytest.approx([7 / 15, 5 / 15, 3 / 5, 1 / 5])


def test_rows_tested_once_give_nothing():
    assert decompose(np.arange(3), np.zeros(3, int), np.zeros(3, int), 2) == {}


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 2), st.lists(st.integers(0, 2), min_size=2, max_size=7)), min_size=1))
def test_each_pair_adds_up_to_the_error_whatever_the_order_of_classes(rows):
    labels, predictions = zip(*rows, strict=True)
    error = np.mean([each != label for label, row in rows for each in row])
    parts = parts_of(predictions, labels)
    assert [sum(parts[:2]), sum(parts[2:])] == pytest.approx([error, error])
    assert min(parts) >= 0
    assert parts_of([2 - np.array(row) for row in predictions], 2 - np.array(labels)) == pytest.approx(parts)


def test_repeated_tasks_have_the_columns_and_others_do_not(tmp_path):
    from sklearn.datasets import load_iris

    frame = load_iris(as_frame=True).frame.astype({"target": str})
    lab = openmeta.Lab(tmp_path)
    for procedure in ("4x2", "curve3"):
        lab.add(frame, target="target", name=f"iris-{procedure}", procedure=procedure)
    lab.run(tasks=["iris-4x2", "iris-curve3"], flows=["oner"], jobs=1)
    runs = lab.sql("SELECT * FROM results").set_index("task")
    repeated = runs.loc["iris-4x2"]
    assert repeated["kw_variance"] > 0
    assert repeated["kw_bias"] + repeated["kw_variance"] == pytest.approx(1 - repeated["accuracy"])
    assert repeated["webb_bias"] + repeated["webb_variance"] == pytest.approx(1 - repeated["accuracy"])
    assert runs.loc["iris-curve3", NAMES].isna().all()
