"""parameter, best-parameter and importance."""

from itertools import product

import numpy as np
import pytest

from openmeta.analysis.catalogue import analyze
from openmeta.errors import InputError


@pytest.fixture
def tried(put):
    def tried(task, accuracy, **parameters):
        settings = ", ".join(f"{name}={value}" for name, value in parameters.items())
        return put(task, f"svm({settings})", accuracy, parameters=parameters)

    return tried


def test_a_sweep_is_told_from_the_flows_other_runs(store, tried):
    for gamma, accuracy in [(0.1, 0.6), (1, 0.9), (10, 0.5)]:
        for seed in (-1, 0, 1):
            tried(1, accuracy + seed / 100, gamma=gamma, C=1, kernel="rbf", random_state=seed)
    for cost in range(2, 12):
        tried(1, 0.1, gamma=0.1, C=cost, kernel="rbf", random_state=1)
    result = analyze(store, "parameter", "svm", "gamma")
    assert result.table.iloc[0, 2:].to_dict() == {"best_value": 1, "gamma=0.1": 0.6, "gamma=1": 0.9, "gamma=10": 0.5}
    assert "Only gamma varies, with C=1." in " ".join(result.notes)
    assert "best at gamma = 1 and worst at 10, 40 points" in result.summary
    assert analyze(store, "parameter", "svm", "gamma", pick="median").table.at[0, "gamma=0.1"] == 0.1


def test_random_settings_are_binned_and_can_be_narrowed(store, tried):
    random = np.random.default_rng(0)
    with store.transaction():
        for gamma, kernel in product(10 ** random.uniform(-3, 3, 120), ["rbf", "poly"]):
            accuracy = 0.9 - 0.02 * (np.log10(gamma) - (1 if kernel == "rbf" else -2)) ** 2
            tried(1, accuracy, svc__gamma=float(gamma), svc__C=random.random(), svc__kernel=kernel)
    for kernel, peak in [("rbf", 1), ("poly", -2)]:
        result = analyze(store, "parameter", "svm", "gamma", fixed=[f"kernel={kernel}"])
        assert abs(np.log10(result.table.at[0, "best_value"]) - peak) < 0.4 and result.table.shape == (1, 3 + 12)
        assert sorted(store.sql(result.sql)["run_id"]) == list(result.run_ids) and len(result.run_ids) == 120
    with pytest.raises(InputError, match="did you mean 'rbf'"):
        analyze(store, "parameter", "svm", "gamma", fixed=["kernel=rfb"])
    with pytest.raises(InputError, match="did you mean 'gamma'"):
        analyze(store, "parameter", "svm", "gama")


@pytest.mark.parametrize(
    ("values", "columns"),
    [([True, False], ["false", "true"]), ([None, 1, 2, 3], ["1", "2", "3"]), (["a", None], ["a", "none"])],
)
def test_switches_words_and_none(store, tried, values, columns):
    for number, value in enumerate(values):
        tried(1, 0.5 + number / 10, x=value)
    result = analyze(store, "parameter", "svm", "x")
    assert result.table.columns[3:].tolist() == [f"x={each}" for each in columns]
    assert "<svg" in result.svg()


def test_the_best_value_against_a_quality(store, tried):
    curves = {1: [0.1, 0.2, 0.3, 0.9], 2: [0.1, 0.9, 0.9, 0.9], 3: [0.1, 0.9, 0.3, 0.2], 4: [0.9, 0.2, 0.2, 0.2]}
    for task, curve in (curves | {5: [0.5] * 4}).items():
        for gamma, accuracy in enumerate(curve, 1):
            tried(task, accuracy, gamma=gamma)
        store.qualities.put(store.tasks.dataset_id(store.tasks.find(task)), "file", {"NumberOfFeatures": 10 * task})
    result = analyze(store, "best-parameter", "svm", "gamma")
    assert result.table["best_value"].tolist() == [4, 3, 2, 1]
    assert "falls with NumberOfFeatures (Spearman's rho -1.00" in result.summary
    assert "every value scores the same there: 1 dataset" in " ".join(result.notes)
    assert set(store.sql(result.sql)["value"]) == {10, 20, 30, 40, 50}


def test_importance_finds_the_variance_of_additive_effects(store, tried):
    with store.transaction():
        for a, b, c in product(range(2), range(2), range(100)):
            tried(1, 0.1 + 0.4 * a + 0.2 * b, a=a, b=["x", "y"][b], c=c / 7)
    shares = analyze(store, "importance", "svm").table.set_index("parameter")["median_share"]
    assert shares.to_dict() == pytest.approx({"a": 0.8, "b": 0.2, "c": 0}, abs=0.003)


@pytest.mark.parametrize("call", [("parameter", "knn", "k"), ("best-parameter", "knn", "k"), ("importance", "knn")])
def test_too_few_settings_give_the_command_for_a_sweep(store, put, call):
    put(1, "knn", 0.5, parameters={"k": 1})
    with pytest.raises(InputError, match=r"`openmeta run --task 1 --flow knn --flow 'knn\(k=2\)'"):
        analyze(store, *call)


def test_a_flow_without_runs_gets_a_sweep_that_turns_its_parameter_on(store, put):
    put(1, "knn", 0.5)
    with pytest.raises(InputError, match=r"smo has no run .* --flow 'smo\(kernel=rbf, gamma=0.001\)' --flow 'smo\("):
        analyze(store, "parameter", "smo", "gamma")
