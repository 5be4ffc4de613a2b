import json
import math
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from openmeta.data.readers import read_dataset
from openmeta.data.table import Attribute, Table
from openmeta.data.task import Dataset
from openmeta.qualities.catalogue import DEFINITIONS, compute_qualities, is_landmarker
from tests.shared_files import SHARED, needs_shared

ATTRIBUTES = (Attribute("size"), Attribute("colour", ("red", "green", "blue")))


def make_dataset(rows, attributes=ATTRIBUTES):
    cells = np.array(rows, dtype=float).reshape(-1, len(attributes) + 1)
    table = Table(cells[:, :-1], attributes, Attribute("class", ("a", "b", "c")))
    return Dataset("made", table, cells[:, -1].astype(np.int32))


def assert_equals_server(data_file, stated):
    expected = {name: float(text) if text else math.nan for name, text in stated if not is_landmarker(name)}
    ours = compute_qualities(read_dataset(data_file, target="class"))
    assert len(expected) == 62
    values = {name: math.nan if quality.value is None else quality.value for name, quality in ours.items()}
    assert values == pytest.approx(expected, rel=1e-9, abs=1e-9, nan_ok=True)


@needs_shared
@pytest.mark.parametrize("task", ["test-1", "test-19"])
def test_qualities_equal_the_test_servers(task):
    folder = SHARED / "tasks" / task
    stated = [
        (each.findtext("{*}name"), each.findtext("{*}value"))
        for each in ElementTree.parse(folder / "qualities.xml").getroot()
    ]
    assert_equals_server(folder / "dataset.arff.gz", stated)


@needs_shared
def test_qualities_of_iris_equal_the_public_servers():
    folder = SHARED / "openml/responses/public/iris"
    stated = json.loads((folder / "qualities.json").read_text())["data_qualities"]["quality"]
    assert_equals_server(folder / "dataset.arff", [(each["name"], each["value"]) for each in stated])


def test_rows_without_a_label_are_left_out():
    rows = [[1, 0, 0], [2, 1, 1], [4, 1, 1]]
    assert compute_qualities(make_dataset([*rows, [100, 2, -1]])) == compute_qualities(make_dataset(rows))


def test_an_undefined_value_has_its_reason():
    qualities = compute_qualities(make_dataset([[1, 0, 0], [2, 0, 1]]))
    assert "needs 3" in qualities["MeanSkewnessOfNumericAtts"].reason
    assert "tells anything" in qualities["EquivalentNumberOfAtts"].reason
    numeric_only = compute_qualities(make_dataset([[1, 0], [2, 1]], ATTRIBUTES[:1]))
    assert numeric_only["MaxMutualInformation"].reason == "no predictor is nominal"
    target_only = compute_qualities(make_dataset([[0], [1]], ()))
    assert target_only["MinMeansOfNumericAtts"].reason == "no attribute is numeric"
    assert target_only["ClassEntropy"].value == 1


@pytest.mark.filterwarnings("error")
@given(
    st.lists(
        st.tuples(st.floats(allow_infinity=False), st.sampled_from([0, 1, 2, math.nan]), st.integers(-1, 2)), max_size=8
    )
)
def test_every_quality_is_finite_or_explained(rows):
    qualities = compute_qualities(make_dataset(rows))
    assert list(qualities) == list(DEFINITIONS)
    for quality in qualities.values():
        assert quality.reason if quality.value is None else math.isfinite(quality.value) and quality.reason is None
