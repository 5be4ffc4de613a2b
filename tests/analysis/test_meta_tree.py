import itertools

import numpy as np
import pandas as pd
import pytest

from openmeta.analysis.catalogue import analyze
from openmeta.analysis.meta_data import meta_dataset
from openmeta.data.readers import read_dataset
from openmeta.data.splits import make_splits
from openmeta.data.task import Task
from openmeta.errors import InputError
from openmeta.importing.results import import_results
from tests.shared_files import SHARED, needs_shared


@pytest.fixture
def describe(store, put):
    """Stores a task on which a leads b by `gain`, with qualities."""

    def describe(task, gain, source="server", group=None, **qualities):
        put(task, "a", 0.5 + gain)
        put(task, "b", 0.5)
        task_id = store.tasks.find(task)
        store.qualities.put(store.tasks.dataset_id(task_id), source, qualities)
        if group is not None:
            store.tasks.set_properties(task_id, {"group": group})

    return describe


def test_a_planted_rule_is_found_despite_gaps(store, describe):
    for task in range(24):
        describe(task, 0.3 * (task % 8 > 4), NumberOfClasses=task % 8 + 1, Noise=task if task % 3 else None)
    result = analyze(store, "meta-tree", "a", "b", resamples=20)
    assert result.text == "NumberOfClasses <= 5: draw (15)\nNumberOfClasses > 5: large_win_a (9)"
    assert "NumberOfClasses at its root (cut at 5; the root in 100% of resamples)" in result.summary
    assert "accuracy is 100.0%, beside a majority baseline of 62.5% (always draw)" in result.summary
    drawn = {each.get_text() for each in result.figure.axes[0].texts}
    assert {"NumberOfClasses\n≤ 5", "yes", "no", "large_win_a\n9 of 9"} <= drawn
    assert set(store.sql(result.sql)["run_id"]) == set(result.run_ids)


def test_the_rank_of_the_number_of_classes(store, describe):
    for task in range(20):
        wins = task >= 10
        describe(task, 0.1 * wins, Exact=wins, Close=wins != (task == 0), NumberOfClasses=2 + (task >= 6), Flat=1)
    notes = " ".join(analyze(store, "meta-tree", "a", "b", resamples=5).notes)
    assert "NumberOfClasses is not the root: it ranks 3 of 4" in notes


def test_variants_are_held_out_together(store, describe):
    # The outcome alternates from problem to problem, so only a variant left in training can give it away.
    for task in range(48):
        describe(task, 0.1 * (task // 12 % 2), Size=task // 12)

    def held_out_accuracy():
        table = analyze(store, "meta-tree", "a", "b", resamples=1).table
        return (table["outcome"] == table["predicted_when_held_out"]).mean()

    assert held_out_accuracy() == 1
    for task in range(48):
        store.tasks.set_properties(store.tasks.find(task), {"group": f"problem {task // 12}"})
    assert held_out_accuracy() == 0


def test_a_single_leaf_is_said_and_drawn(store, describe):
    for task in range(4):
        describe(task, 0, NumberOfClasses=2)
    result = analyze(store, "meta-tree", "a", "b", resamples=2)
    assert "single leaf" in result.summary and "4 of 4" in result.svg()


def test_too_little_data_says_what_is_missing(store, put, describe):
    put(9, "a", 0.5)
    put(9, "b", 0.5)
    with pytest.raises(InputError, match="none of these tasks has qualities"):
        analyze(store, "meta-tree", "a", "b")
    describe(1, 0, Size=1)
    with pytest.raises(InputError, match=r"needs 3 or more .* but has 1; .*`openmeta "):
        analyze(store, "meta-tree", "a", "b")


def test_sources_and_landmarkers_enter_only_when_asked(store, describe):
    describe(1, 0, "wide", Size=1, NaiveBayesAUC=0.9)
    describe(2, 0, "wide", Size=2, NaiveBayesAUC=0.8)
    describe(3, 0, "narrow", Size=3)
    store.qualities.put(store.tasks.dataset_id(store.tasks.find(1)), "narrow", {"Size": 10})
    describe(4, 0, "wide", Size=4)
    chosen = meta_dataset(store)
    assert chosen.qualities.to_dict("list") == {"Size": [1, 2, 4]}
    assert chosen.scores.index.equals(chosen.qualities.index) and list(chosen.scores) == ["a", "b"]
    assert "1 from wide, for 3 of 4 datasets, without 1 landmarker. Not mixed in: narrow for 2" in chosen.notes[-1]
    assert meta_dataset(store, qualities=["narrow", "wide"]).qualities["Size"].tolist() == [10, 2, 3, 4]
    assert list(meta_dataset(store, landmarkers=True).qualities) == ["NaiveBayesAUC", "Size"]
    with pytest.raises(InputError, match="did you mean 'wide'"):
        meta_dataset(store, qualities=["wid"])
    with pytest.raises(InputError, match="did you mean 'suite'"):
        meta_dataset(store, sute="x")


def test_our_qualities_are_computed_on_demand_and_holes_stay(store, put):
    for task, classes in [(1, "xy"), (2, "xyz")]:
        dataset = read_dataset(pd.DataFrame({"size": np.arange(6.0), "class": list(classes * 3)[:6]}), "class")
        put(task, "a", 0.5)
        store.tasks.attach(store.tasks.find(task), Task(dataset, make_splits(dataset, "2")))
    put(2, "b", 0.7)
    meta = meta_dataset(store, "a", "b")
    assert meta.qualities["NumberOfClasses"].tolist() == [2, 3]
    assert meta.scores["b"].isna().tolist() == [True, False]
    assert len(store.sql("SELECT * FROM qualities WHERE source = 'local'")) == 2 * 62


@needs_shared
def test_study_1(store):
    results = SHARED / "results"
    runs = results / "studies/study_1_run_evaluations_predictive_accuracy.arff.gz"
    assert import_results(store, runs, task_map=results / "task_map.csv").new_runs == 40_889
    table = analyze(store, "versus", "weka.J48", "weka.OneR").table
    counts = table["outcome"].value_counts().to_dict()
    assert counts.pop("win_weka.OneR") + counts.pop("large_win_weka.OneR") == 22
    assert counts == {"large_win_weka.J48": 47, "win_weka.J48": 197, "draw": 172}
    assert (table["gain"].abs() == 4).sum() == 6

    import_results(store, results / "listings/openml_datasets.csv.gz")
    tree = analyze(store, "meta-tree", "j48", "oner", resamples=10)
    assert tree.text.startswith("NumberOfClasses <= 5\n")
    assert tree.text.count(": ") >= 30
    tree.figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in tree.figure.axes[0].texts]
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))
    assert all(tree.figure.bbox.contains(*box.p0) and tree.figure.bbox.contains(*box.p1) for box in boxes)
