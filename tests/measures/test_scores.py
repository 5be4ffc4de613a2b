import json
import math
import warnings
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from openmeta.data.predictions import Predictions
from openmeta.data.readers import read_dataset, read_frame
from openmeta.data.table import Attribute, Table
from openmeta.data.task import Dataset
from openmeta.errors import InputError
from openmeta.measures.catalogue import MEASURES, measure_name
from openmeta.measures.scores import per_class, score
from tests.shared_files import SHARED, needs_shared

OML = "{http://openml.org/openml}"
RECORDED = "openml/responses/recorded"
PUBLIC = "openml/responses/public"
IRIS = f"{PUBLIC}/iris/dataset.arff"
# Run description, predictions, data.
CURRENT_RUNS = [
    (f"{RECORDED}/run-get.xml", f"{RECORDED}/run-upload.sent-predictions.arff", IRIS),
    *[
        (f"{RECORDED}/edge-{name}-scored.xml", f"{RECORDED}/edge-{name}-upload.sent-predictions.arff", IRIS)
        for name in ("disagree", "tie", "zeros")
    ],
    *[
        (
            f"{RECORDED}/sklearn-{name}-scored.xml",
            f"{RECORDED}/sklearn-{name}-upload.run-upload.sent-predictions.arff",
            IRIS,
        )
        for name in ("tree", "pipeline", "holdout", "curve")
    ],
]
OLD_RUNS = [
    *[
        (
            f"tasks/{task}/runs/{run}/run.xml",
            f"tasks/{task}/runs/{run}/predictions.arff.gz",
            f"tasks/{task}/dataset.arff.gz",
        )
        for task, run in [("59", 572944), ("test-20", 220), ("test-20", 222)]
    ],
    tuple(f"{PUBLIC}/balance-scale/{name}" for name in ("run-219.xml", "run-219-predictions.arff", "dataset.arff")),
]


def make_dataset(y, n_classes):
    target = Attribute("class", tuple(f"c{label}" for label in range(n_classes)))
    return Dataset("made", Table(np.empty((len(y), 0)), (), target), np.array(y, dtype=np.int32))


def make_predictions(probabilities, fold=0, sample=0, row=None):
    probabilities = np.array(probabilities, dtype=float)
    size = len(probabilities)
    columns = (0, fold, sample, np.arange(size) if row is None else row, probabilities.argmax(axis=1))
    return Predictions(*(np.broadcast_to(column, size).astype(np.int32) for column in columns), probabilities)


def read_run(predictions_file, data_file):
    dataset = read_dataset(SHARED / data_file, target="class")
    frame = read_frame(SHARED / predictions_file)
    probabilities = frame[[f"confidence.{label}" for label in dataset.classes]].to_numpy(float)
    stated = frame["prediction"].astype(str).map(dataset.classes.index).to_numpy()
    predicted = np.where(probabilities.max(axis=1) > 0, probabilities.argmax(axis=1), stated)
    numbers = frame.reindex(columns=["repeat", "fold", "sample", "row_id"], fill_value=0).to_numpy(np.int32).T
    return Predictions(*numbers, predicted.astype(np.int32), probabilities), dataset


def server_evaluations(run_file):
    """(fold key or None, our name, value, array) for every evaluation of a measure that we compute."""
    known = {measure.openml_name for measure in MEASURES.values()} | {"recall"}
    for element in ElementTree.parse(SHARED / run_file).iter(f"{OML}evaluation"):
        name = element.findtext(f"{OML}name")
        if name in known:
            key = tuple(int(element.get(part, 0)) for part in ("repeat", "fold", "sample"))
            value, array = float(element.findtext(f"{OML}value")), element.findtext(f"{OML}array_data")
            yield key if "fold" in element.attrib else None, measure_name(name), value, array


@needs_shared
@pytest.mark.parametrize("files", CURRENT_RUNS, ids=lambda files: files[0].rsplit("/")[-1])
def test_values_and_gaps_equal_the_servers(files):
    predictions, dataset = read_run(*files[1:])
    scores, arrays = score(predictions, dataset), per_class(predictions, dataset)
    expected = {}
    for key, name, value, array in server_evaluations(files[0]):
        expected.setdefault(key, {})[name] = value
        if array and key is None:
            assert arrays[name] == pytest.approx(json.loads(array), abs=1e-5)
    assert None in expected
    for key, values in expected.items():
        ours = scores.pooled if key is None else scores.folds[key]
        shared = {name: value for name, value in ours.items() if MEASURES[name].openml_name}
        assert shared == pytest.approx(values, abs=1e-5)


@needs_shared
@pytest.mark.parametrize("files", OLD_RUNS, ids=lambda files: files[0])
def test_values_equal_the_older_engines(files):
    predictions, dataset = read_run(*files[1:])
    scores = score(predictions, dataset)
    evaluations = list(server_evaluations(files[0]))
    assert len(evaluations) > 100
    for key, name, value, array in evaluations:
        ours = scores.pooled if key is None else scores.folds[key]
        if name in ours:
            assert ours[name] == pytest.approx(value, abs=1e-5), (key, name)
        else:
            # That engine gave a class that is never predicted 0, where today's leaves the measure out.
            assert name in ("precision", "f_measure") and 0 in json.loads(array)


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.integers(2, 5), st.integers(6, 40))
def test_values_equal_scikit_learns(seed, n_classes, size):
    random = np.random.default_rng(seed)
    y = random.integers(n_classes, size=size)
    votes = random.multinomial(4, np.ones(n_classes) / n_classes, size=size)
    predictions = make_predictions(votes / 4, fold=np.arange(size) % 2)
    scores = score(predictions, make_dataset(y, n_classes))
    for ours, rows in [(scores.pooled, slice(None)), (scores.folds[0, 1, 0], slice(1, None, 2))]:
        truth, predicted, probabilities = y[rows], predictions.predicted[rows], predictions.probabilities[rows]
        present, counts = np.unique(truth, return_counts=True)
        with warnings.catch_warnings(action="ignore"):
            macro = metrics.precision_recall_fscore_support(truth, predicted, average="macro", zero_division=0)
            weighted = metrics.precision_recall_fscore_support(truth, predicted, average="weighted", zero_division=0)
            areas = [metrics.roc_auc_score(truth == label, probabilities[:, label]) for label in present]
            expected = {
                "accuracy": metrics.accuracy_score(truth, predicted),
                "kappa": metrics.cohen_kappa_score(truth, predicted),
                "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted),
                "log_loss": metrics.log_loss(truth, probabilities, labels=range(n_classes)),
                "auc": np.average(areas, weights=counts),
                "recall": weighted[1],
                **dict(zip(["macro_precision", "macro_recall", "macro_f_measure"], macro[:3], strict=True)),
            }
        all_predicted = set(truth) <= set(predicted)
        expected["precision"], expected["f_measure"] = weighted[::2] if all_predicted else (math.nan, math.nan)
        assert {name: ours.get(name, math.nan) for name in expected} == pytest.approx(expected, nan_ok=True)


def test_rows_without_a_label_are_not_scored():
    with_gap = score(make_predictions([[0.9, 0.1], [0.5, 0.5], [0.3, 0.7]]), make_dataset([0, -1, 1], 2))
    assert with_gap == score(make_predictions([[0.9, 0.1], [0.3, 0.7]]), make_dataset([0, 1], 2))
    assert with_gap.pooled["number_of_instances"] == 2
    assert score(make_predictions([[1, 0]]), make_dataset([-1], 2)).pooled == {}


def test_a_learning_curve_pools_its_last_sample_only():
    predictions = make_predictions([[0, 1], [1, 0], [1, 0], [0, 1]], sample=[0, 0, 1, 1], row=[0, 1, 0, 1])
    scores = score(predictions, make_dataset([0, 1], 2))
    assert [scores.folds[0, 0, sample]["accuracy"] for sample in (0, 1)] == [0, 1]
    assert scores.pooled == scores.folds[0, 0, 1]


def test_undefined_values_are_left_out():
    pooled = score(make_predictions([[1, 0], [1, 0]]), make_dataset([0, 0], 2)).pooled
    needing_repeats = {"kw_bias", "kw_variance", "webb_bias", "webb_variance"}
    for_classes = {name for name, each in MEASURES.items() if "classification" in each.kinds}
    assert for_classes - set(pooled) == {"kappa", "auc", "unweighted_recall", "cpu_seconds", *needing_repeats}
    single = score(make_predictions([[1.0]]), make_dataset([0], 1)).pooled
    assert single["accuracy"] == 1 and "relative_absolute_error" not in single


def test_measures_answer_to_both_names():
    names = ["predictive_accuracy", "area_under_roc_curve", "weighted_recall", "recall", "Log-Loss"]
    assert [measure_name(name) for name in names] == ["accuracy", "auc", "recall", "recall", "log_loss"]
    with pytest.raises(InputError, match="did you mean 'accuracy'"):
        measure_name("acuracy")
