"""Regression measures, the newer ones for classes, and scorers, against scikit-learn on the same numbers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from openmeta.data.predictions import Predictions
from openmeta.data.table import Attribute, Table
from openmeta.data.task import Dataset
from openmeta.errors import InputError
from openmeta.measures.catalogue import find_measure
from openmeta.measures.scores import score, value_of
from tests.toy import tamper, toy_frame


def made(y, output, labels=None):
    rows = np.arange(len(y))
    dataset = Dataset("d", Table(np.zeros((len(y), 0)), (), Attribute("t", labels)), y)
    predicted, probabilities = (output.argmax(axis=1), output) if labels else (output, np.zeros((len(y), 0)))
    return Predictions(rows * 0, rows % 2, rows * 0, rows, predicted, probabilities), dataset


def classes(seed, count):
    random = np.random.default_rng(seed)
    y = np.r_[np.arange(count).repeat(2), random.integers(count, size=30)]
    votes = random.integers(1, 4, (len(y), count))  # Few values, so many ties.
    return y, votes / votes.sum(axis=1, keepdims=True), tuple("zyxw"[:count])


@given(st.integers(0, 999), st.integers(2, 4))
def test_measures_of_classes(seed, count):
    y, output, labels = classes(seed, count)
    scores = score(*made(y, output, labels))
    rarer = 0 if (y == 0).sum() < (y == 1).sum() else 1
    for found, rows in [(scores.pooled, slice(None)), (scores.folds[0, 1, 0], slice(1, None, 2))]:
        areas = [metrics.average_precision_score(y[rows] == each, output[rows, each]) for each in range(count)]
        assert found["average_precision"] == pytest.approx(areas[rarer] if count == 2 else np.mean(areas))
        assert found["mcc"] == pytest.approx(metrics.matthews_corrcoef(y[rows], output[rows].argmax(axis=1)))
        assert found["brier_score"] == pytest.approx(metrics.brier_score_loss(y[rows], output[rows]))
    for name in ("accuracy", "auc", "log_loss", "mcc", "average_precision"):
        assert value_of(find_measure(name), y, output, Attribute("t", labels)) == pytest.approx(scores.pooled[name])


@given(st.integers(0, 999), st.sampled_from([1e-6, 1, 1e9]))
def test_measures_of_numbers(seed, scale):
    y, predicted = scale * np.random.default_rng(seed).normal(-3, 1, (2, 21))
    y[0] = np.nan
    scores = score(*made(y, predicted))
    for found, rows in [(scores.pooled, slice(1, None)), (scores.folds[0, 1, 0], slice(1, None, 2))]:
        peers = {"rmse": metrics.root_mean_squared_error, "mae": metrics.mean_absolute_error, "r2": metrics.r2_score}
        for name, peer in peers.items():
            assert found[name] == pytest.approx(peer(y[rows], predicted[rows]), rel=1e-9)
    assert scores.pooled["r2"] == pytest.approx(1 - scores.pooled["root_relative_squared_error"] ** 2)


def test_scorers_and_positive_classes():
    y, output, labels = classes(0, 3)
    predicted, named = output.argmax(axis=1), np.array(labels)
    expected = {
        "f1_macro": metrics.f1_score(y, predicted, average="macro"),
        "roc_auc_ovr": metrics.roc_auc_score(y, output, multi_class="ovr"),
        "recall[y]": metrics.recall_score(y == 1, predicted == 1),
        "brier_score[z]": metrics.brier_score_loss(y == 0, output[:, 0]),
        metrics.make_scorer(metrics.fbeta_score, beta=2, labels=["z"], average="macro"): metrics.fbeta_score(
            named[y], named[predicted], beta=2, labels=["z"], average="macro"
        ),
        metrics.get_scorer("neg_log_loss"): -metrics.log_loss(y, output),
    }
    for name, value in expected.items():
        measure = find_measure(name)
        assert score(*made(y, output, labels), measure).pooled == {measure.name: pytest.approx(value)}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("rmse", "rmse is a measure for regression"),
        ("neg_mean_squared_error", "for regression"),
        ("recall[q]", "unknown class 'q'"),
        ("accuracy[z]", "has no positive class"),
        ("f1", "f1 cannot score"),
        ("cpu_seconds", "nothing can be chosen by it"),
        ("f1_macor", "did you mean 'f1_macro'"),
    ],
)
def test_a_measure_that_does_not_suit_is_refused(name, message):
    y, output, labels = classes(0, 3)
    with pytest.raises(InputError, match=message):
        value_of(find_measure(name), y, output, Attribute("t", labels))


def test_analyses_compute_a_measure_that_runs_lack_from_their_predictions(lab):
    runs = lab.run(lab.add(toy_frame(), "class", name="toy", procedure="2"), ["oner", "zeror"], jobs=1)
    tamper(lab.cache, "UPDATE run SET mcc = NULL; UPDATE fold SET mcc = NULL")
    lines = lab.predictions(runs["run_id"][0])
    recall = metrics.recall_score(lines["label"], lines["prediction"], pos_label="c0")
    for options, value in [({"measure": "mcc"}, runs["mcc"][0]), ({"measure": "recall", "positive": "c0"}, recall)]:
        assert lab.analyze("versus", "oner", "zeror", **options).table["oner"][0] == pytest.approx(value)
    assert lab.sql("SELECT count(mcc) AS n FROM fold_results")["n"][0] == 4
    scorer = metrics.make_scorer(metrics.recall_score, pos_label="c0")
    assert lab.analyze("versus", "oner", "zeror", measure=scorer).table["oner"][0] == pytest.approx(recall)
