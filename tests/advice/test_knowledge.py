import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from openmeta.advice.filter_or_tune import Gains
from openmeta.advice.knowledge import TABLE, Knowledge, describe
from openmeta.data.readers import read_dataset
from openmeta.experiments.derived import derive
from tests.advice.worlds import add_results, frame
from tests.shared_files import SHARED, needs_shared, shared_dataset
from tests.test_docs import ROOT


def names_left(store, table, name="new"):
    knowledge = Knowledge.stored(store).apart_from(describe(read_dataset(table, "y", name=name)))
    return sorted(knowledge.datasets["name"])


def test_the_shipped_table_is_small_and_holds_only_standard_runs_of_our_studies(lab):
    assert sum(file.stat().st_size for file in TABLE.iterdir()) < 2_000_000
    saved = pd.concat(pd.read_csv(file, dtype=str) for file in ROOT.glob("studies/*/results.csv.gz"))
    saved = saved[saved["protocol"] == "standard"].assign(task=lambda rows: rows["task_hash"].str[:12])
    shipped = Knowledge.of(lab._store).runs
    found = shipped.merge(saved.drop_duplicates(["task", "setup"]), "left", ["task", "setup"])
    assert len(shipped) > 30_000 and np.allclose(found["accuracy_x"], found["accuracy_y"].astype(float), atol=1e-5)


def test_optimistic_and_failed_runs_are_no_knowledge(lab):
    store = lab._store
    add_results(store, frame(0), "a", {"j48": 0.7})
    add_results(store, frame(0), "a", {"tune(j48, protocol=optimistic)": 0.9}, protocol="optimistic")
    add_results(store, frame(0), "a", {"oner": 0.9}, status="failed")
    assert Knowledge.stored(store).runs[["setup", "accuracy"]].values.tolist() == [["j48", 0.7]]


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table,
        lambda table: table.sample(frac=1, random_state=0).rename(columns={"x0": "other"}),
        lambda table: table.assign(x0=table["x0"] * 10, extra=np.arange(120) % 7),
        lambda table: table.assign(y=table["y"].to_numpy()[::-1]),
        lambda table: table.assign(**{f"x{i}": table[f"x{i}"] + 0.1 * (table.index == i) for i in range(5)}),
        lambda table: table.assign(a=table["x0"], b=table["x1"].where(table.index > 5), c=table["x2"]),
    ],
    ids=["same", "shuffled", "rescaled", "relabelled", "corrected", "widened"],
)
def test_the_same_data_under_another_name_is_held_out_with_its_group_and_samples(lab, change):
    store = lab._store
    derive(store, add_results(store, frame(0), "original", {}, group="family"), "3", 50)
    add_results(store, frame(1, rows=80), "sibling", {}, group="family")
    add_results(store, frame(2), "stranger of the same shape", {})
    assert names_left(store, change(frame(0))) == ["stranger of the same shape"]
    assert len(names_left(store, frame(3))) == 4
    assert names_left(store, frame(3), "Original") == ["stranger of the same shape"]


def test_a_copy_whose_nominal_codes_became_numbers_is_held_out(lab):
    table = frame(0).assign(low=(np.arange(120) > 3).astype(int), high=(np.arange(120) < 2).astype(int))
    add_results(lab._store, table.astype({"low": "category", "high": "category"}), "original", {})
    assert names_left(lab._store, table) == []


def test_scikit_learns_iris_is_ours_though_two_rows_differ():
    everything = Knowledge.shipped()
    left = everything.apart_from(describe(read_dataset(load_iris(as_frame=True).frame, "target", name="flowers")))
    assert set(everything.datasets["name"]) - set(left.datasets["name"]) == {"iris"}


@needs_shared
def test_a_shipped_dataset_is_recognised_in_another_format(lab, tmp_path):
    table = shared_dataset("heart-c").to_frame()
    table.set_axis([f"c{number}" for number in range(14)], axis=1).to_csv(tmp_path / "mine.csv", index=False)
    everything = Knowledge.of(lab._store)
    left = everything.apart_from(describe(read_dataset(tmp_path / "mine.csv", "c13"))).datasets["name"]
    assert set(everything.datasets["name"]) - set(left) == {"heart-c", "heart-h", "heart-statlog"}


@needs_shared
def test_imported_runs_join_the_shipped_under_our_names(lab):
    lab.import_results(SHARED / "results/openml-weka-2017")
    setups = Knowledge.stored(lab._store).runs["setup"]
    assert (setups == "j48").sum() == 105 and not (setups == "1720_weka.J48").any()


def treated(store, advantage):
    """Filtering gains 1 point more than `advantage(number)`, and tuning and both gain 1."""
    for number in range(16):
        scores = {"j48": 0.7, "tune(j48, trials=3)": 0.71, "tune(gfilter(j48))": 0.71}
        add_results(
            store, frame(number, 40 + 10 * number), f"d{number}", scores | {"gfilter(j48)": 0.71 + advantage(number)}
        )
    return Gains.of(Knowledge.stored(store))


@pytest.mark.parametrize(("advantage", "answer"), [(0.03, "filtering"), (-0.02, "tuning")])
def test_the_treatment_that_gained_most_is_the_answer(lab, advantage, answer):
    treatment, words = treated(lab._store, lambda number: advantage + 0.01 * (-1) ** number).advice()
    assert treatment == answer and f"filtering {100 * advantage + 1:+.1f} (" in words
    assert "tuning +1.0 (+1.0 to +1.0)" in words and "comes from 16 other datasets" in words


def test_the_learners_behind_the_answer_are_named_with_their_settings(lab):
    flows = ["knn(k=3)", "gfilter(knn(k=3))", "tune(knn(k=3))", "tune(gfilter(knn(k=3)))"]
    add_results(lab._store, frame(0), "a", dict.fromkeys(flows, 0.7))
    assert Gains.of(Knowledge.stored(lab._store)).learners == ["knn(k=3)"]


def test_without_treated_runs_there_is_no_answer(lab):
    add_results(lab._store, frame(0), "a", {"j48": 0.7, "gfilter(j48)": 0.8})
    treatment, words = Gains.of(Knowledge.stored(lab._store)).advice()
    assert treatment is None and words.startswith("Too few other datasets (0)")
