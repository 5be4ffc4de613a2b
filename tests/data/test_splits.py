import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from openmeta.data.arff import read_arff, write_arff
from openmeta.data.java_random import JavaRandom
from openmeta.data.readers import read_dataset
from openmeta.data.splits import make_splits, read_folds, splits_from_folds, splits_from_frame, splits_to_frame
from openmeta.data.table import Attribute, Table
from openmeta.data.task import Dataset
from openmeta.errors import InputError
from tests.shared_files import SHARED, needs_shared, shared_dataset

PROCEDURES = {"1882": "10x10", "test-20": "5x2"}
PROCEDURES |= dict.fromkeys(["1", "3", "59", "test-1", "test-19"], "10")
PROCEDURES |= dict.fromkeys(["test-6", "test-11", "test-119"], "holdout33")


def labelled(y):
    table = Table(np.zeros((len(y), 1)), (Attribute("x"),), Attribute("class", tuple("abcd")))
    return Dataset("toy", table, np.array(y, dtype=np.int32))


def parts(splits):
    return [(split.train.tolist(), split.test.tolist()) for split in splits]


def test_java_random():
    random = JavaRandom(42)
    assert [random.next_int(10) for _ in range(5)] == [0, 3, 8, 4, 0]


@needs_shared
@pytest.mark.parametrize("task", PROCEDURES)
def test_the_servers_splits_row_for_row(task):
    dataset = read_dataset(SHARED / "tasks" / task / "dataset.arff.gz")
    recorded = read_arff(SHARED / "tasks" / task / "datasplits.arff.gz")
    ours = make_splits(dataset, PROCEDURES[task])
    assert parts(splits_from_frame(recorded, len(dataset), ours.procedure)) == parts(ours)
    pd.testing.assert_frame_equal(splits_to_frame(ours), recorded, check_dtype=False)


@needs_shared
def test_splits_recorded_without_their_task():
    recorded = read_arff(SHARED / "tasks/partial/postoperative/datasplits.arff.gz")
    assert splits_to_frame(make_splits(shared_dataset("postoperative-patient-data"), "10x10")).rowid.tolist() == list(
        recorded.rowid
    )


@needs_shared
def test_a_regression_tasks_splits_are_read():
    splits = splits_from_frame(read_arff(SHARED / "tasks/test-631/datasplits.arff.gz"), 52, "1x10")
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(52))


@needs_shared
def test_a_learning_curve_tests_the_rows_of_a_recorded_run():
    recorded = read_arff(SHARED / "tasks/partial/68/runs/1/predictions.arff.gz")
    splits = make_splits(shared_dataset("autos"), "curve10x10")
    ours = splits_to_frame(splits).query("type == 'TEST'")[["repeat", "fold", "sample", "rowid"]]
    np.testing.assert_array_equal(ours, recorded[["repeat", "fold", "sample", "row_id"]])
    assert [len(split.train) for split in splits.folds[:5]] == [64, 91, 128, 181, 184]


@given(st.lists(st.integers(-1, 3), max_size=40), st.sampled_from(["3", "2x4", "loo", "curve3"]))
def test_each_repeat_tests_every_labelled_row_once(y, procedure):
    y = [*y, 0, 1, 1, 3]
    rows = [row for row, label in enumerate(y) if label >= 0]
    splits = make_splits(labelled(y), procedure)
    assert all(sorted(train + test) == rows for train, test in parts(splits))
    assert sorted(row for split in splits if split.repeat == 0 for row in split.test) == rows
    assert splits_from_frame(read_arff(write_arff(splits_to_frame(splits), "s")), len(y), procedure).hash == splits.hash


@pytest.mark.parametrize(
    ("given_name", "name"), [("10", "1x10"), ("5 X 2", "5x2"), ("Holdout-33", "holdout33"), ("curve1x10", "curve10")]
)
def test_names_are_normalised(given_name, name):
    assert make_splits(labelled([0, 1] * 10), given_name).procedure == name


@pytest.mark.parametrize(
    ("procedure", "message"),
    [
        ("10", "toy has 4 labelled rows, too few for 10 folds"),
        ("1", "2 folds"),
        ("0x2", "1 repeat"),
        ("holdout10", "none to test"),
        ("holdout100", "none to train"),
        ("bootstrap", "unknown procedure"),
    ],
)
def test_impossible_procedures(procedure, message):
    with pytest.raises(InputError, match=message):
        make_splits(labelled([0, 1, 0, 1, -1]), procedure)


def test_too_many_splits_are_refused():
    with pytest.raises(InputError, match="rows in all splits"):
        make_splits(labelled([0, 1] * 20_000), "loo")


def test_own_folds(tmp_path):
    dataset, expected = labelled([0, 1, 0, -1, 1]), [([0, 2], [1, 4]), ([1, 2, 4], [0])]
    assert parts(splits_from_folds(dataset, np.array([5, 1, -1, 1, 1]))) == expected
    for content in (b"5\n1\n-1\n1\n1", gzip.compress(b'"fold"\r\n5.0\r\n1\r\n-1\r\n1\r\n1\r\n\r\n')):
        (tmp_path / "folds").write_bytes(content)
        assert parts(read_folds(tmp_path / "folds", dataset)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0\n1\n", "2 fold numbers for 3 rows"),
        ("0\n1.5\n1\n", "line 2: expected one whole fold number"),
        ("0\n0\n0\n", "two different"),
        ("0\n-2\n1\n", "0 or more, or -1"),
    ],
)
def test_bad_folds(tmp_path, text, message):
    (tmp_path / "folds").write_text(text)
    with pytest.raises(InputError, match=message):
        read_folds(tmp_path / "folds", labelled([0, 1, 0]))


def server_table(types, rowids):
    return pd.DataFrame({"type": types.split(), "rowid": rowids, "repeat": 0, "fold": 0})


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (server_table("TRAIN TEST", [0, 3]), "row 3, but the dataset's rows are 0 to 2"),
        (server_table("TRAIN TEST", [0, -1]), "rowid -1"),
        (server_table("TRAIN TEST", [0, None]), "rowid nan"),
        (server_table("TRAIN TEST", [1, 1]), "both trains and tests on row 1"),
        (server_table("TRAIN TEST TEST", [0, 1, 1]), "tests row 1 twice"),
        (server_table("TRAIN TRAIN", [0, 1]), "no test rows"),
        (server_table("TRAIN OTHER", [0, 1]), "neither TRAIN nor TEST"),
        (server_table("TRAIN TEST", [0, 1]).drop(columns="fold"), "no column 'fold'"),
    ],
)
def test_bad_server_splits(frame, message):
    with pytest.raises(InputError, match=message):
        splits_from_frame(frame, 3, "1x10")


def test_only_test_on_train_may_overlap():
    assert parts(splits_from_frame(server_table("TRAIN TEST", [1, 1]), 3, "test_on_train")) == [([1], [1])]
