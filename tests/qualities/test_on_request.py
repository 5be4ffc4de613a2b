import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier

from openmeta.data.table import Attribute, Table
from openmeta.data.task import Dataset
from openmeta.qualities.catalogue import GROUPS, compute_qualities, is_landmarker
from openmeta.qualities.on_request import ON_REQUEST
from openmeta.qualities.on_request.tree import describe_tree
from openmeta.qualities.sampling import sampled
from tests.qualities import pymfe_peer
from tests.qualities.test_qualities import ATTRIBUTES, make_dataset
from tests.shared_files import SHARED, needs_shared, shared_dataset


def values_of(dataset, *groups):
    computed = compute_qualities(dataset, [ON_REQUEST[name] for name in groups] or GROUPS)
    return {name: quality.value for name, quality in computed.items()}


def blobs(rows=240):
    generator = np.random.default_rng(0)
    y = generator.choice(3, rows, p=[0.5, 0.3, 0.2])
    values = generator.gamma(3, size=(rows, 4)) * [1, 10, 100, 1] + y[:, None] * [2, 10, 0, -1]
    return make_dataset(np.column_stack([values, y]), tuple(Attribute(name) for name in "abcd"))


def test_numeric_and_complexity_qualities_equal_pymfes():
    pytest.importorskip("pymfe")
    dataset = blobs()
    theirs = pymfe_peer.pymfe_values(pymfe_peer.NUMERIC | pymfe_peer.COMPLEXITY, dataset.X.values, dataset.y)
    ours = values_of(dataset) | values_of(dataset, "complexity")
    # pymfe's distances are single precision.
    assert {name: ours[name] for name in theirs} == pytest.approx(theirs, rel=1e-6)


def test_information_qualities_equal_pymfes():
    pytest.importorskip("pymfe")
    numeric = blobs()
    codes = (numeric.X.values > numeric.X.values.mean(axis=0)).astype(int)
    dataset = make_dataset(np.column_stack([codes, numeric.y]), tuple(Attribute(name, ("0", "1")) for name in "abcd"))
    theirs = pymfe_peer.pymfe_values(pymfe_peer.NOMINAL, codes, dataset.y, cat_cols=[0, 1, 2, 3])
    assert {name: values_of(dataset)[name] for name in theirs} == pytest.approx(theirs)


def test_pymfes_tree_gets_pymfes_descriptors():
    pytest.importorskip("pymfe")
    dataset = blobs()
    tree = DecisionTreeClassifier(random_state=0).fit(dataset.X.values, dataset.y).tree_
    tested = [None if feature < 0 else feature for feature in tree.feature]
    ours = describe_tree(list(zip(tree.compute_node_depths() - 1, tested, strict=True)))
    theirs = pymfe_peer.pymfe_values(pymfe_peer.TREE, dataset.X.values, dataset.y)
    assert {name: ours[name].value for name in theirs} == pytest.approx(theirs)


def test_a_tree_on_paper():
    # Red and green decide the class; blue asks for the size.
    rows = [[1, 0, 0], [2, 0, 0], [1, 1, 1], [2, 1, 1], [1, 2, 0], [2, 2, 2]] * 10
    values = values_of(make_dataset(rows), "tree")
    assert [values[f"Tree{name}"] for name in ("Nodes", "Leaves", "Width", "Height")] == [2, 4, 3, 3]
    assert [values[f"{each}TreeBranchLength"] for each in ("Min", "Max", "Mean")] == [1, 2, 1.5]
    leaf = compute_qualities(make_dataset([[1, 0, 0]] * 3), [ON_REQUEST["tree"]])
    assert leaf["MeanTreeAttributeUses"].reason == "the tree is a single leaf"


def test_complexity_on_paper():
    values = values_of(make_dataset([[0, 0], [1, 0], [6, 0], [4, 1], [9, 1], [10, 1]], ATTRIBUTES[:1]), "complexity")
    del values["ComplexityN4"]
    ratios = [1 / 5, 1 / 4, 5 / 7, 5 / 7, 1 / 4, 1 / 5]
    expected = [(124 / 3) / 84, 2 / 10, 2 / 6, 4 / 6, np.mean(ratios), 2 / 6, 1 / 6]
    assert list(values.values()) == pytest.approx(expected)


def test_complexity_with_labels_gaps_and_contradictions():
    apart = values_of(make_dataset([[0, 0, 0], [math.nan, 0, 0], [0.5, 2, 1], [1, 2, 1], [1, 2, 1]]), "complexity")
    assert [apart[f"Complexity{name}"] for name in ("F1", "F2", "F3", "N1", "N3", "N4")] == [0, 0, 0, 2 / 5, 0, 0]
    # A row without values is near to none, so only its own neighbour is in doubt.
    empty = make_dataset([[0, 0, 0], [1, 0, 0], [9, 2, 1], [10, 2, 1], [math.nan, math.nan, 1]])
    assert values_of(empty, "complexity")["ComplexityN3"] == 0.5 / 5
    same = values_of(make_dataset([[1, 1, 0], [1, 1, 1]] * 2), "complexity")
    assert [same[f"Complexity{name}"] for name in ("F1", "F2", "F3", "N2", "N3", "N4")] == [1, 1, 1, 0.5, 0.5, 0.5]


def test_n4_sees_a_class_that_lies_inside_another():
    sizes = np.arange(90.0)
    convex, nested = (make_dataset(np.column_stack([sizes, y]), ATTRIBUTES[:1]) for y in (sizes > 44, sizes // 30 == 1))
    assert values_of(convex, "complexity")["ComplexityN4"] == 0
    # Two thirds of the points are the outer class's, half of those span the gap, and half of these fall in it.
    assert values_of(nested, "complexity")["ComplexityN4"] == pytest.approx(1 / 6, abs=0.09)


@needs_shared
def test_landmarkers_have_the_servers_names_and_about_its_values():
    stated = json.loads((SHARED / "openml/responses/public/iris/qualities.json").read_text())
    theirs = {each["name"]: each["value"] for each in stated["data_qualities"]["quality"]}
    ours = values_of(shared_dataset("iris"), "landmarkers")
    assert len(ours) == 45 and set(ours) == set(filter(is_landmarker, theirs))
    for name in ours:
        if name.startswith(("DecisionStump", "NaiveBayes", "kNN1N", "J48")):
            assert ours[name] == pytest.approx(float(theirs[name]), abs=0.05)
    assert ours["REPTreeDepth1ErrRate"] >= 1 / 3 > ours["REPTreeDepth2ErrRate"]


def test_samples_are_bounded_by_rows_and_cells_and_always_the_same():
    dataset = blobs(1000)
    assert sampled(dataset, 1000) is dataset
    assert sampled(dataset, 200).hash == sampled(dataset, 200).hash
    assert np.bincount(sampled(dataset, 200).y) == pytest.approx(np.bincount(dataset.y) / 5, abs=1)
    wide = Table(np.zeros((1000, 4000)), (Attribute("x"),) * 4000, dataset.target)
    assert len(sampled(Dataset("wide", wide, dataset.y), 5000)) == 500


@pytest.mark.filterwarnings("error")
@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.lists(
        st.tuples(st.floats(allow_infinity=False), st.sampled_from([0, 1, 2, math.nan]), st.integers(-1, 2)), max_size=8
    ),
    st.sampled_from([0, 1, 2]),
)
def test_every_quality_is_finite_or_explained(rows, width):
    groups = list(ON_REQUEST.values())
    qualities = compute_qualities(make_dataset([(*row[:width], row[-1]) for row in rows], ATTRIBUTES[:width]), groups)
    assert len(qualities) == 45 + 16 + 8
    for name, quality in qualities.items():
        assert quality.reason if quality.value is None else math.isfinite(quality.value) and quality.reason is None
        if name.startswith(("ComplexityF", "ComplexityN")) and quality.value is not None:
            assert 0 <= quality.value <= 1
