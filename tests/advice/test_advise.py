import json

import numpy as np
import pandas as pd
import pytest

from openmeta.advice.outlook import Outlook
from openmeta.advice.selectors import Advisor
from openmeta.errors import InputError
from openmeta.flows.resolve import resolve
from tests.advice.worlds import add_results, frame
from tests.shared_files import needs_shared, shared_dataset

OWN = "sklearn.tree.DecisionTreeClassifier(max_depth=2)"


@pytest.fixture
def file(tmp_path):
    frame(0).to_csv(tmp_path / "mine.csv", index=False)
    return tmp_path / "mine.csv"


def test_a_fresh_install_gives_advice_with_reasons_and_stores_nothing(lab, file):
    advice = lab.advise(file, "y")
    table = advice.table
    assert table["rank"].tolist() == [1, 2, 3, 4, 5] and table["setup"].is_unique and advice.flow == table["setup"][0]
    assert all(resolve(setup).protocol == "standard" for setup in table["setup"])
    assert table.eval("0.5 < low <= expected_accuracy <= high <= 1 and 0 < expected_seconds < 60").all()
    assert "The database has no runs" in advice.notes[0] and not lab.cache.exists() and not advice.is_unlike
    assert advice.nearest["nearest"][0] in advice.text and "Filter or tune?" in advice.text
    assert advice.flow in advice.svg()


def test_json_is_alone_on_standard_output(command, file):
    outcome = command("advise", file, "--target", "y", "--format", "json")
    assert len(json.loads(outcome.out)) == 5 and "Why?" in outcome.err


def test_tries_are_stored_and_the_winner_is_marked_as_selected(command, lab, file, monkeypatch):
    seen, choose = [], Outlook.next_try

    def cheaply(outlook, tried, allowed):
        seen.append(dict(tried))
        return choose(outlook, tried, [each for each in allowed if each in ("j48", "knn", "naive_bayes")] or allowed)

    monkeypatch.setattr(Outlook, "next_try", cheaply)
    outcome = command("--cache", lab.cache, "advise", file, "--target", "y", "--try", 3)
    runs = lab.sql("SELECT setup, accuracy FROM results WHERE task = 'mine' ORDER BY run_id")
    assert outcome.out.splitlines()[-1] == f"Use: {runs['setup'][runs['accuracy'].idxmax()]}"
    assert "(selected)" in outcome.out and seen[-1] == dict(runs.values[:2])
    table = lab.advise("mine", tries=3).table
    assert table["run_id"].tolist() == [1, 2, 3] and table["selected"].sum() == 1

    frame(1).to_csv(file, index=False)
    assert "on the task mine-" in lab.advise(file, "y", tries=1).summary


def test_a_probe_that_beats_all_tries_is_named(lab, file, monkeypatch):
    monkeypatch.setattr(
        "openmeta.experiments.advise._runnable", lambda known: dict.fromkeys(known.scores, resolve("zeror"))
    )
    assert "but was not among the tries" in lab.advise(file, "y", tries=1).summary


def test_a_budget_that_is_spent_runs_nothing(lab, file):
    advice = lab.advise(file, "y", budget=1e-6)
    assert advice.summary.startswith("The budget allowed no try") and lab.sql("SELECT * FROM results").empty


def test_a_spent_budget_still_counts_stored_tries(lab, file):
    tried = lab.advise(file, "y", tries=1)
    assert lab.advise(file, "y", budget=1e-6).table["run_id"].tolist() == tried.table["run_id"].tolist()


def test_a_budget_leaves_out_what_would_not_fit(lab, file, monkeypatch):
    monkeypatch.setattr(Outlook, "seconds", lambda _, setup: 0.01 if setup in ("j48", "knn") else 1e6)
    assert sorted(lab.advise(file, "y", budget=3600).table["setup"]) == ["j48", "knn"]


def test_the_users_own_runs_change_the_advice(lab):
    for seed in range(1, 9):
        add_results(lab._store, frame(seed, 110 + seed), f"d{seed}", {"j48": 0.7, "knn": 0.7, "mlp": 0.7, OWN: 0.95})
    advice = lab.advise(frame(0), "y")
    assert advice.flow == OWN and "32 from local" in advice.notes[0] and len(advice.run_ids) == 32


def test_an_odd_dataset_or_useless_qualities_get_the_fixed_portfolio(lab, monkeypatch):
    wide = pd.DataFrame(np.random.default_rng(0).random((12, 600))).assign(y=["a", "b"] * 6)
    odd = lab.advise(wide, "y")
    assert odd.is_unlike and "unlike anything known: its attributes number 600" in odd.text and "guesses" in odd.summary
    monkeypatch.setattr(Advisor, "_best_trust", lambda _: 0.0)
    usual = lab.advise(frame(0), "y")
    assert "choosing by similarity did not help" in usual.text
    assert usual.table["setup"].tolist() == odd.table["setup"].tolist()


@needs_shared
def test_a_known_dataset_is_held_out_of_its_own_advice(lab):
    advice = lab.advise(shared_dataset("iris").to_frame(), "class")
    assert "iris" not in set(advice.nearest["nearest"]) and "1 dataset (iris)" in advice.notes[1]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (frame(0).assign(y="yes"), "is 'yes' in every row, so there is nothing to learn"),
        (frame(0).assign(y=frame(1).x0), "advice is for classification, but .* is numeric"),
        (frame(0)[["y"]].assign(note=[f"a remark on case {row} of many" for row in range(120)]), "free text"),
        (frame(0)[:6], "has 6 labelled rows"),
    ],
)
def test_data_that_allows_no_advice_is_explained(lab, table, message):
    with pytest.raises(InputError, match=message):
        lab.advise(table, "y")


@pytest.mark.parametrize("options", [{"tries": 0}, {"tries": 1.5}, {"budget": -1}, {"budget": float("nan")}])
def test_tries_and_budgets_are_above_zero(lab, options):
    with pytest.raises(InputError, match="above zero"):
        lab.advise(frame(0), "y", **options)
