"""learning-curve, bias-variance and trend."""

import pandas as pd
import pytest

from openmeta.analysis.catalogue import analyze
from openmeta.analysis.questions.learning_curve import find_crossings
from openmeta.errors import InputError
from tests.toy import toy_frame


def test_crossings_are_interpolated_and_noise_is_none():
    lines = pd.DataFrame(
        {"a": [70, 74, None, 75], "b": [60, 72, 78, 81], "c": [70.2, 73.9, 74, 75.3]}, [10, 20, 30, 40]
    )
    assert [each for each in find_crossings(lines, 0.5) if "c" not in each] == [(25, "a", "b")]
    assert find_crossings(lines[["a", "c"]], 0.5) == []
    assert len(find_crossings(lines[["a", "c"]], 0)) == 2


def test_curves_from_downsampled_runs_end_in_the_plain_run(lab):
    lab.add(toy_frame(0), "class", name="toy", procedure="2")
    flows = ["downsample(oner, percent=20)", "downsample(oner)", "oner", "downsample(zeror, percent=20)", "zeror"]
    accuracy = lab.run(["toy"], flows, jobs=1).set_index("setup")["accuracy"]
    result = lab.analyze("learning-curve", flows=["weka.OneR"])
    expected = dict(zip(["20 per cent", "50 per cent", "100 per cent"], accuracy[flows[:3]], strict=True))
    assert result.table.iloc[:, 2:].to_dict("records") == [{"flow": "oner"} | expected]
    assert sorted(lab.sql(result.sql)["run_id"]) == list(result.run_ids)
    assert len(lab.analyze("learning-curve").table) == 2


def test_curves_from_a_tasks_samples(store, put):
    for flow, curve in {"a": [0.6, 0.7, 0.7], "b": [0.4, 0.6, 0.8]}.items():
        folds = {(0, f, s): {"accuracy": each + f / 10 - 0.05} for f in (0, 1) for s, each in enumerate(curve)}
        put(1, flow, curve[-1], folds=folds)
    put(2, "a", 0.5)
    result = analyze(store, "learning-curve")
    assert result.table.iloc[0, 3:].to_dict() == pytest.approx({"64 rows": 0.6, "91 rows": 0.7, "128 rows": 0.7})
    assert result.text.endswith("b overtakes a near 110 rows") and len(store.sql(result.sql)) == 6


def test_bias_shares_overall_and_by_size(store, put):
    for task, rows, bias in [(1, 100, 0.1), (2, 1000, 0.2), (3, 10000, 0.3)]:
        for flow, variance in [("a", 0.1), ("b", 0.4 - bias)]:
            parts = {"kw_bias": bias, "kw_variance": variance, "webb_bias": 0.1, "webb_variance": 0.0}
            put(task, flow, None, measures={"accuracy": 1 - bias - variance, **parts})
        put(task + 10, "a", 0.5)
        store.qualities.put(store.tasks.dataset_id(store.tasks.find(task)), "file", {"NumberOfInstances": rows})
    assert analyze(store, "bias-variance").table["bias_share"].tolist() == pytest.approx(
        [(1 / 2 + 2 / 3 + 3 / 4) / 3, 0.5]
    )
    assert analyze(store, "bias-variance", method="webb").table["bias_share"].tolist() == [1, 1]
    table = analyze(store, "bias-variance", by="NumberOfInstances").table.set_index("flow")
    assert table.loc["b"].to_dict() == pytest.approx({"100": 0.25, "1000": 0.5, "10000": 0.75})


@pytest.fixture
def years(store, put):
    for task in range(1, 7):
        put(task, "a", 0.5 + task / 100), put(task, "b", 0.5)
        task_id = store.tasks.find(task)
        store.tasks.set_properties(task_id, {"year": 1990 + task if task < 6 else "", "field": "xy"[task % 2]})
        store.qualities.put(store.tasks.dataset_id(task_id), "file", {"NumberOfClasses": 10 - task})
    store.qualities.put(store.tasks.dataset_id(task_id), "other", {"NumberOfClasses": 99})


def test_trends(store, years):
    gain = analyze(store, "trend", "year", flow="a", over="b")
    assert gain.table["gain"].tolist() == [1, 2, 3, 4, 5] and "rises with year" in gain.summary
    assert "left out for lack of it: 1 dataset" in gain.notes[0]
    assert sorted(store.sql(gain.sql)["run_id"]) == list(gain.run_ids)
    classes = analyze(store, "trend", "year", quality="NumberOfClasses")
    assert classes.table["NumberOfClasses"].tolist() == [9, 8, 7, 6, 5] and "falls with year" in classes.summary
    assert sorted(store.sql(classes.sql)["quality"]) == [4, 5, 6, 7, 8, 9]
    grouped = analyze(store, "trend", "field", flow="a")
    assert "0.53 for y and 0.54 for x" in grouped.summary and "<svg" in grouped.svg()


@pytest.mark.parametrize(
    ("call", "options", "message"),
    [
        (["trend", "yaer"], {"flow": "a"}, "did you mean 'year'"),
        (["trend", "year"], {}, "either --quality"),
        (["bias-variance"], {}, "--procedure 10x2"),
        (["learning-curve"], {"tasks": ["1"]}, r"`openmeta run --task 1 --flow 'downsample\(j48, percent=10\)'"),
    ],
)
def test_what_is_missing_is_named(store, years, call, options, message):
    with pytest.raises(InputError, match=message):
        analyze(store, *call, **options)
