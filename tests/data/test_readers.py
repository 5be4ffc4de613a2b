import gzip

import numpy as np
import pandas as pd
import pytest

from openmeta.data import limits
from openmeta.data.arff import read_arff, write_arff
from openmeta.data.readers import dataset_from_frame, read_dataset, read_frame
from openmeta.errors import InputError
from tests.shared_files import SHARED, dataset_index, needs_shared, shared_dataset


@pytest.fixture
def frame():
    return pd.DataFrame(
        {
            "size": [1.5, None, 3, 4],
            "kind": pd.Categorical(["z", "?", None, "z"], categories=["z", "unused", "?"]),
            "class": pd.Categorical(["yes", None, "no", "no"], categories=["yes", "never", "no"]),
        }
    )


def names(dataset):
    return [attribute.name for attribute in dataset.X.attributes]


@needs_shared
@pytest.mark.parametrize("name", dataset_index())
def test_real_files_load_with_their_counts(name):
    expected, dataset = dataset_index()[name], shared_dataset(name)
    ignored = [column for column in expected["ignore_attributes"].split(";") if column]
    missing = np.isnan(dataset.X.values).sum() + (dataset.y < 0).sum()
    if ignored:
        missing += read_frame(SHARED / "datasets" / expected["file"])[ignored].isna().sum(axis=None)
    counts = {
        "rows": len(dataset),
        "attributes": dataset.X.shape[1] + len(ignored) + 1,
        "classes": len(set(dataset.y.tolist()) - {-1}),
        "classes_declared": len(dataset.classes),
        "missing_values": missing,
        "missing_targets": (dataset.y < 0).sum(),
    }
    assert counts == {key: int(expected[key]) for key in counts}


def test_one_hash_whatever_the_format(frame, tmp_path):
    (tmp_path / "t.arff").write_bytes(write_arff(frame, "t"))
    (tmp_path / "no-suffix").write_bytes(gzip.compress(b"% note\n" + write_arff(frame, "t")))
    frame.to_parquet(tmp_path / "t.parquet")
    dataset = read_dataset(frame)
    for source in (tmp_path / "t.arff", tmp_path / "no-suffix", str(tmp_path / "t.parquet"), dataset.to_frame()):
        assert read_dataset(source).hash == dataset.hash
        pd.testing.assert_frame_equal(read_frame(source), frame)
    assert read_dataset(tmp_path / "t.arff").name == "t"


@needs_shared
@pytest.mark.parametrize("name", ["anneal", "bridges_version1", "monks-problems-1_test", "cylinder-bands"])
def test_real_datasets_survive_every_format(name, tmp_path):
    dataset = shared_dataset(name)
    dataset.to_frame().to_parquet(tmp_path / "t.parquet")
    (tmp_path / "t.arff").write_bytes(write_arff(dataset.to_frame(), name))
    for source in (dataset.to_frame(), tmp_path / "t.parquet", tmp_path / "t.arff"):
        assert read_dataset(source).hash == dataset.hash


def test_unlabelled_rows_keep_their_place(frame, caplog):
    dataset = read_dataset(frame)
    assert dataset.y.tolist() == [0, -1, 2, 2]
    assert dataset.classes == ("yes", "never", "no")
    assert "1 of 4 rows have no label and are left out" in caplog.text


def test_a_csv_loses_what_no_learner_should_see(tmp_path, caplog):
    lines = [
        f"{row},{900 - 7 * row},note {row},0{row % 2 + 1}/02/2024,{row * row},c{row % 3},1,{row % 2}"
        for row in range(24)
    ]
    (tmp_path / "t.csv").write_text("\n".join(["n,customerId,note,day,income,colour,batch,y", *lines]))
    dataset = read_dataset(tmp_path / "t.csv", "y", ignore=["batch"])
    assert names(dataset) == ["income", "colour"]
    assert dataset.X.attributes[1].labels == ("c0", "c1", "c2")
    assert dataset.classes == ("0", "1")
    for note in ("'batch' (ignored)", "'n', 'customerId' (row ids)", "'note' (free text)", "'day' (dates)"):
        assert f"t: dropped {note}" in caplog.text


def test_arff_declarations_rule(tmp_path):
    frame = pd.DataFrame({"id": range(30), "text": ["a", "b"] * 15, "grade": [1, 2] * 15, "c": [True, False] * 15})
    (tmp_path / "t.arff").write_bytes(write_arff(frame, "t"))
    dataset = read_dataset(tmp_path / "t.arff")
    assert names(dataset) == names(read_dataset(dataset.to_frame())) == ["id", "text", "grade"]
    assert names(read_dataset(frame)) == ["text", "grade"]
    assert names(dataset_from_frame(frame, "c", guess_ids=False)) == ["id", "text", "grade"]
    assert read_dataset(tmp_path / "t.arff", "grade").kind == "regression"


def test_pandas_types():
    frame = pd.DataFrame(
        {
            0: pd.array([1, None, 1], dtype="Int8"),
            "flag": pd.array([True, None, False], dtype="boolean"),
            "bytes": [b"a", b"b", b"a"],
            "mixed": [1, "a", 1],
            "when": pd.to_datetime(["2024-01-01"] * 3, utc=True),
            "y": [10, 2, 10],
        },
        index=[7, 7, 3],
    )
    original = frame.copy()
    dataset = read_dataset(frame)
    assert [each.labels for each in dataset.X.attributes] == [None, ("False", "True"), ("a", "b"), ("1", "a")]
    np.testing.assert_array_equal(dataset.X.values, [[1, 1, 0, 0], [np.nan, np.nan, 1, 1], [1, 0, 0, 0]])
    assert (dataset.classes, dataset.y.tolist()) == (("2", "10"), [1, 0, 1])
    pd.testing.assert_frame_equal(frame, original)


def test_the_default_target_is_told(caplog):
    frame = pd.DataFrame({"Class": ["a", "b"], "x": [0.5, 1.5], "last": [1, 2]})
    assert read_dataset(frame).target.name == "Class"
    assert "'Class' is taken for its name" in caplog.text
    assert read_dataset(frame.astype({"last": "category"})).target.name == "last"
    assert "the last column, 'last', is taken, and not 'Class'" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "clas"}, "unknown target 'clas' .*did you mean 'class'"),
        ({"ignore": ["knd"]}, "unknown column 'knd' .*did you mean 'kind'"),
        ({"target": "class", "kind": "regression"}, "regression needs finite numbers"),
        ({"target": "class", "ignore": ["class"]}, "both the target and one to ignore"),
        ({"ignore": ["size", "kind"]}, "no numeric or nominal column to predict from"),
    ],
)
def test_unusable_choices(frame, options, message):
    with pytest.raises(InputError, match=message):
        read_dataset(frame, **options)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("t.parquet", b"PAR1 cut", "truncated or not Parquet"),
        ("t.xlsx", b"PK\x03\x04", "no workbook.*save the table as CSV"),
        ("t.csv", b"a,b\n", "has no rows"),
        ("t.csv", b"a,b\n1,\n2,\n", "no value in any row"),
        ("t.csv", b"a,b\ninf,x\n", "'a' holds infinity"),
        ("t.csv", b"a,b\n" + b"".join(b"1,%d\n" % (age % 20) for age in range(40)), "counts or class codes"),
        ("t.csv", None, "cannot read .*t.csv: No such file"),
    ],
)
def test_unusable_files(tmp_path, file, content, message):
    if content:
        (tmp_path / file).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_dataset(tmp_path / file)


@pytest.mark.parametrize("suffix", ["arff", "csv", "parquet"])
@pytest.mark.parametrize("limit", ["FILE_BYTES", "COLUMNS", "NOMINAL_VALUES", "CELLS"])
def test_limits_hold_in_every_format(frame, tmp_path, monkeypatch, suffix, limit):
    (tmp_path / "t.arff").write_bytes(write_arff(frame, "t"))
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.to_parquet(tmp_path / "t.parquet")
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(InputError, match="more than the limit of 1 "):
        read_dataset(tmp_path / f"t.{suffix}")


def test_small_files_that_stand_for_huge_tables_are_refused(monkeypatch):
    header = b"@relation r\n" + b"".join(b"@attribute a%d real\n" % number for number in range(5000)) + b"@data\n"
    with pytest.raises(InputError, match="2,000,000,000 cells"):
        read_arff(header + b"{}\n" * 500_000)
    with pytest.raises(InputError, match="limit of 100 times its size"):
        read_arff(gzip.compress(b"1,2,yes\n" * 500_000) * 40)
    monkeypatch.setattr(limits, "LINE_CHARACTERS", 10)
    with pytest.raises(InputError, match="10 characters in a line"):
        read_arff(b"%" * 11)
