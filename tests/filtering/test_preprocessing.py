import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

import openmeta
from openmeta.errors import InputError
from openmeta.filtering import CFS, Downsample
from openmeta.flows.resolve import resolve
from openmeta.learners import OneR, ZeroR
from openmeta.runner import warmup
from tests.filtering.weka_selections import our_selection, weka_selections
from tests.shared_files import needs_shared


def test_samples_are_stratified_nested_and_seeded():
    y = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [120, 60, 20]))
    X = np.zeros((200, 1))
    samples = [Downsample(ZeroR(), percent=percent).fit(X, y).rows_ for percent in range(10, 101, 10)]
    assert [np.bincount(y[rows]).tolist() for rows in samples] == [[12 * n, 6 * n, 2 * n] for n in range(1, 11)]
    assert all(set(smaller) < set(larger) for smaller, larger in pairwise(samples))
    assert samples[-1].tolist() == list(range(200))
    assert set(Downsample(ZeroR(), percent=10, random_state=2).fit(X, y).rows_) != set(samples[0])


@pytest.mark.parametrize("base", [OneR(), DecisionTreeClassifier()])
def test_a_sample_of_one_row_still_knows_every_class(base):
    model = Downsample(base, percent=0.1).fit([[0], [1], [2], [3]], ["b", "b", "b", "a"])
    assert model.predict_proba([[3]]).tolist() == [[0, 1]]


def test_selection_drops_noise_constants_and_weaker_copies():
    generator = np.random.default_rng(0)
    y = generator.integers(4, size=400)
    half = np.where(y < 2, "low", "high")
    blurred = np.where(generator.random(400) < 0.1, "low", half)
    frame = pd.DataFrame(
        {"noise": generator.random(400), "blurred": blurred, "half": half, "constant": 1.0, "parity": y % 2 + 0.0}
    )
    model = CFS(DecisionTreeClassifier()).fit(frame, y)
    assert model.selected_names_ == ["half", "parity"]
    assert pickle.loads(pickle.dumps(model)).score(frame, y) == 1


def test_without_a_telling_attribute_the_majority_is_predicted():
    X = np.column_stack([np.ones(6), np.full(6, np.nan)])
    model = CFS(DecisionTreeClassifier(), locally_predictive=False).fit(X, [0, 1, 1, 1, 1, 0])
    assert model.selected_names_ == []
    assert model.predict(X).tolist() == [1] * 6


def test_identifiers_need_no_table_of_rows_by_rows():
    names = np.arange(30_000).astype(str)
    y = np.arange(30_000) % 2
    frame = pd.DataFrame({"first": names, "second": names[::-1], "signal": y + 0.0})
    assert CFS(ZeroR(), locally_predictive=False).fit(frame, y).selected_names_ == ["signal"]


@needs_shared
@pytest.mark.parametrize(
    "name", ["iris", "glass", "vote", "labor", "anneal.ORIG", "balance-scale", "hepatitis", "soybean", "ionosphere"]
)
def test_selection_is_wekas(name):
    assert our_selection(name) == weka_selections()[name]


@pytest.mark.parametrize("wrapper", [Downsample, CFS])
def test_scikit_learns_checks(wrapper):
    check_estimator(wrapper(DecisionTreeClassifier(random_state=0)), on_skip=None)


def test_bad_parameters_are_refused():
    for flow, cause in [("downsample(j48, percent=0)", "percent"), ("cfs", "estimator")]:
        with pytest.raises(InputError, match=cause):
            resolve(flow)
    with pytest.raises(InputError, match="must be a classifier, not LinearRegression"):
        resolve(CFS(LinearRegression()))


def test_warming_up_reaches_the_base_learner(monkeypatch):
    monkeypatch.setattr(warmup, "_warm", set())
    warmup.warm_up(CFS(OneR()))
    assert {variant[0] for variant in warmup._warm} == {CFS, OneR}


def test_preprocessing_is_queryable_and_curves_are_scored_per_sample(tmp_path):
    lab = openmeta.Lab(tmp_path)
    lab.add(load_iris(as_frame=True).frame.astype({"target": str}), "target", name="iris", procedure="curve10")
    runs = lab.run(["iris"], ["oner", "downsample(cfs(oner), percent=30)"], jobs=1)
    assert runs["status"].tolist() == ["ok", "ok"]
    stored = lab.sql("SELECT family, value FROM learners JOIN parameters USING (setup_id) WHERE name = 'percent'")
    assert stored.to_numpy().tolist() == [["preprocessing", 30]]
    curve = lab.sql(
        "SELECT count(accuracy) AS folds, avg(accuracy) AS accuracy FROM fold_results WHERE flow = 'oner' "
        "GROUP BY sample ORDER BY sample"
    )
    assert curve["folds"].tolist() == [10] * 4  # 64, 91, 128 and all 135 rows
    assert runs.set_index("flow").loc["oner", "accuracy"] == pytest.approx(curve["accuracy"].iloc[-1])
