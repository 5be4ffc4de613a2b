"""compare, ranking, time and the rules for holes."""

import numpy as np
import pytest

from openmeta.analysis.catalogue import analyze
from openmeta.errors import InputError


def column(result, name):
    return dict(zip(result.table["flow"], result.table[name], strict=True))


def fill(put, scores):
    for flow, row in scores.items():
        for task, score in enumerate(row, 1):
            if score is not None:
                put(task, flow, score)


def test_scores_are_scaled_from_zeror_to_the_best(store, put):
    fill(put, {"zeror": [0.5, 0.2, 0.9], "a": [0.9, 0.4, 0.9], "b": [0.4, 1.0, 0.8]})
    result = analyze(store, "ranking", flows=["a", "b"])
    assert column(result, "score") == pytest.approx({"a": (1 + 0.25) / 2, "b": (0 + 1) / 2})
    assert "no flow beats ZeroR there: 1 dataset" in " ".join(result.notes)
    assert sorted(store.sql(result.sql)["run_id"]) == list(result.run_ids)


def test_each_measure_has_its_own_best_run_and_direction(store, put):
    for setup, accuracy, loss in [("zeror", 0.5, 1.0), ("a", 0.9, 0.8), ("a(x=1)", 0.6, 0.2), ("b", 0.7, 0.4)]:
        put(1, setup, None, measures={"accuracy": accuracy, "log_loss": loss})
    result = analyze(store, "ranking", pick="best", measures=["accuracy", "log_loss"])
    assert column(result, "score") == pytest.approx({"a": 1, "b": (0.5 + 0.75) / 2, "zeror": 0})


def test_without_zeror_the_worst_flow_stands_in_and_the_command_is_given(store, put):
    fill(put, {"a": [0.9], "b": [0.7], "c": [0.6]})
    result = analyze(store, "ranking")
    assert column(result, "score") == pytest.approx({"a": 1, "b": 1 / 3, "c": 0})
    assert "`openmeta run --task 1 --flow zeror`" in " ".join(result.notes)


@pytest.mark.parametrize(
    ("holes", "means"),
    [
        ("trim", {"a": 0.7, "b": 0.5, "c": 0.3}),
        ("datasets", {"a": 0.8, "b": 0.6, "c": 0.4, "rare": 0.9}),
        ("worst", {"a": 0.6, "b": 0.45, "c": 0.3, "rare": 0.425}),
    ],
)
def test_rules_for_holes(store, put, holes, means):
    fill(put, {"a": [0.8, 0.7, 0.6, 0.3], "b": [0.6, 0.5, 0.4], "c": [0.4, 0.3, 0.2], "rare": [0.9]})
    put(2, "rare", None, status="failed", reason="timeout")
    fill(put, {"zeror": [0.1] * 4})
    result = analyze(store, "ranking", flows=["a", "b", "c", "rare"], holes=holes)
    assert column(result, "mean_accuracy") == pytest.approx(means)
    assert "5 of 16 cells (1 where the flow failed, 4 not run" in " ".join(result.notes)


@pytest.mark.parametrize("flows", [[], ["a", "cheat", "zeror"]])
def test_optimistic_runs_enter_only_when_asked(store, put, flows):
    fill(put, {"zeror": [0.5], "a": [0.7]})
    put(1, "cheat", 1.0, protocol="optimistic")
    assert set(analyze(store, "ranking", flows=flows).table["flow"]) == {"a", "zeror"}
    asked = analyze(store, "ranking", flows=flows, optimistic=True)
    assert asked.table["flow"][0] == "cheat" and "optimistic" in asked.summary


def test_names_may_be_setups_flows_or_other_spellings(store, put):
    fill(put, {"knn": [0.5], "knn(k=3)": [0.9], "knn(k=5)": [0.7], "j48": [0.6]})
    flows = ["knn", "knn(k=5)", "weka.J48"]
    assert column(analyze(store, "ranking", flows=flows), "mean_accuracy") == dict(
        zip(flows, [0.5, 0.7, 0.6], strict=True)
    )
    assert column(analyze(store, "ranking", flows=flows, pick="best"), "mean_accuracy")["knn"] == 0.9
    with pytest.raises(InputError, match="did you mean 'j48'"):
        analyze(store, "ranking", flows=["knn", "j84"])


def test_a_thousand_setups_can_be_named(store, put):
    names = [f"knn(k={k})" for k in range(2, 1002)]
    with store.transaction():
        fill(put, {name: [number / 1000] for number, name in enumerate(names)})
    assert analyze(store, "ranking", flows=names).table["flow"].tolist() == names[::-1]


def test_a_measure_without_a_column(store, put):
    for flow, runtime in [("a", 3.0), ("b", 1.0)]:
        put(1, flow, None, measures={"it's time": runtime})
    assert analyze(store, "ranking", measure="it's time").table["flow"][0] == "a"
    assert analyze(store, "ranking", measure="it's time", lower_is_better=True).table["flow"][0] == "b"
    result = analyze(store, "versus", "a", "b", measure="it's time")
    assert sorted(store.sql(result.sql)["score"]) == [1, 3] and "--lower-is-better" in " ".join(result.notes)
    with pytest.raises(InputError, match='did you mean "it\'s time"'):
        analyze(store, "ranking", measure="its time")


def test_the_pareto_front(store, put):
    for flow, accuracy, seconds in [("a", 0.5, 1), ("b", 0.8, 2), ("c", 0.8, 3), ("d", 0.7, 4), ("e", 0.9, 5)]:
        for task, factor in [(1, 0.1), (2, 10)]:
            put(task, flow, None, measures={"accuracy": accuracy, "cpu_seconds": seconds * factor})
    table = analyze(store, "time").table
    assert table.loc[table["on_front"], "flow"].tolist() == ["a", "b", "e"]
    assert np.allclose(table["typical_seconds"], [1, 2, 3, 4, 5])


def test_time_says_how_to_get_times(store, put):
    put(1, "j48", 0.5)
    with pytest.raises(InputError, match=r"has cpu_seconds .* `openmeta run --task 1 --flow j48`"):
        analyze(store, "time")


def test_compare_splits_kernels_and_never_mixes_tasks(store, put):
    store.tasks.stub("openml.org", 1, 6, "letter"), store.tasks.stub("openml.org", 2, 977, "letter")
    put(1, "svm", 0.6, parameters={"svc__kernel": "poly"})
    for gamma, accuracy in [(1, 0.5), (2, 0.9), (3, 0.7)]:
        put(1, f"svm(gamma={gamma})", accuracy, parameters={"svc__kernel": "rbf", "gamma": gamma})
    put(2, "svm", 0.99)
    table = analyze(store, "compare", "letter").table.fillna(0)
    assert table.to_numpy().tolist() == [
        ["svm, rbf kernel", 3, 0.9, 0.7, 0.5, 0, "svm(gamma=2)"],
        ["svm, poly kernel", 1, 0.6, 0.6, 0.6, 0.6, "svm"],
    ]
