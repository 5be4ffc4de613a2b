import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from openmeta.advice.completion import completed, effects
from openmeta.advice.scoring import find_selector, folds_of, score_selectors
from openmeta.advice.selectors import Portfolio
from openmeta.errors import InputError
from tests.advice.worlds import two_kinds


def scored(names, qualities, scores, groups, numbers=None):
    folds = list(folds_of(qualities, scores, groups, groups % 3 if numbers is None else numbers))
    table, single = score_selectors({name: find_selector(name) for name in names}, folds, seeds=1)
    return table.set_index(["selector", "tries"]), single


def test_qualities_that_tell_close_the_gap_and_a_portfolio_needs_three_tries():
    table, single = scored(["forest", "portfolio", "sklearn.svm.SVR(epsilon=0.01)"], *two_kinds(120))
    closed = table["gap_closed"]
    assert single == pytest.approx(0.8, abs=0.002)
    assert closed["forest", 1] > 0.75 and closed["sklearn.svm.SVR(epsilon=0.01)", 1] > 0.75
    assert closed["portfolio"].tolist() == pytest.approx([0, 0.5, 1, 1, 1], abs=0.04)
    lead = table.loc["portfolio", 1]
    assert 0 < lead["lead_low"] <= lead["lead"] == pytest.approx(closed["forest", 1])


def test_the_single_best_comes_from_the_training_folds():
    scores = np.array([[1.0, 0.0], [0.0, 0.6], [0.0, 0.6]])
    table, single = scored(["portfolio"], np.zeros((3, 1)), scores, np.arange(3))
    assert single == 0 and table["regret"]["portfolio"].tolist() == pytest.approx([2.2 / 3, 0, 0, 0, 0])


def test_no_score_of_a_new_dataset_reaches_its_first_pick():
    random = np.random.default_rng(0)
    qualities, scores, groups = random.normal(size=(90, 3)), random.random((90, 8)), np.arange(90)
    table, _ = scored(["forest", "sklearn.neighbors.KNeighborsRegressor(n_neighbors=1)"], qualities, scores, groups)
    assert (table["gap_closed"][:, 1] < 0.25).all()


def test_a_portfolio_adds_what_complements_and_not_what_is_second_best():
    scores = np.array([[0.9, 0.89, 0.1], [0.9, 0.89, 0.1], [0.5, 0.49, 0.9]])
    portfolio = Portfolio().fit(np.zeros((3, 1)), scores)
    assert portfolio.predict(np.zeros((2, 1)), np.array([[1, 1, 1], [0, 1, 1]], bool), 3) == [[0, 2, 1], [1, 2]]


def test_a_setup_that_ran_only_on_easy_datasets_is_not_taken_for_good():
    scores = np.array([[0.99, 0.95]] * 4 + [[0.6, np.nan]] * 4)
    assert effects(scores)[1].argmax() == 0 and (completed(scores)[4:, 1] < 0.6).all()


@given(arrays(float, (6, 4), elements=st.sampled_from([np.nan, 0.0, 0.3, 0.9, 5000.0])))
def test_completion_keeps_results_and_each_datasets_best(scores):
    scores[np.isnan(scores).all(axis=1), 0] = 0.5
    filled, known = completed(scores), ~np.isnan(scores)
    assert np.isfinite(filled).all() and (filled[known] == scores[known]).all()
    assert (filled.max(axis=1) == np.nanmax(scores, axis=1)).all()


@pytest.mark.parametrize(
    ("name", "message"),
    [("forrest", "did you mean 'forest'"), ("os.system", "unknown selector"), ("sklearn.svm.SVC", "not a regressor")],
)
def test_only_our_selectors_and_regressors_are_taken(name, message):
    with pytest.raises(InputError, match=message):
        find_selector(name)
