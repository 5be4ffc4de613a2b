import pickle
import time

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from openmeta.errors import InputError
from openmeta.filtering import AFilter, Cleanlab, GFilter, Relabel, Vote, Weighted
from openmeta.filtering.filters import survivors
from openmeta.filtering.members import member_names
from openmeta.fit_cache import Sample, remembered
from openmeta.memo import remembering
from openmeta.reuse import counting_savings
from tests.filtering.toys import Near, Reads, blobs, dataset_of, fits, fits_of, judges, task_of

# Four members' verdicts on six rows, of which they miss 0, 1, 2, 3, 4 and 0.
VERDICTS = dataset_of(
    [[0, 0, 0, 0], [1, 0, 0, 0], [1, 1, 0, 0], [0, 0, 0, 1], [0, 0, 0, 0], [1, 1, 1, 1]], [0, 0, 0, 1, 1, 1]
)
READERS = [Reads(column) for column in range(4)]
WRAPPERS = [GFilter, AFilter, Weighted, Relabel]


@pytest.mark.parametrize(("phi", "dropped"), [(0, [1, 2, 3, 4]), (0.5, [3, 4]), (0.75, [4]), (1, [])])
def test_a_row_goes_when_more_than_phi_miss_it(phi, dropped):
    model = GFilter(Near(), phi=phi, members=READERS).fit(VERDICTS.X, VERDICTS.y)
    assert model.hardness_.tolist() == [0, 0.25, 0.5, 0.75, 1, 0]
    assert np.flatnonzero(~model.kept_).tolist() == dropped
    assert model.dropped_ == {0: sum(row < 3 for row in dropped), 1: sum(row >= 3 for row in dropped)}
    assert len(model.estimator_.rows_) == 6 - len(dropped)


def test_weights_labels_and_votes_follow_the_verdicts():
    X, y = VERDICTS.X, VERDICTS.y
    weighted = Weighted(Near(), members=READERS).fit(X, y)
    assert weighted.estimator_.votes_.sum(axis=1).tolist() == [1, 0.75, 0.5, 0.25, 1]
    assert weighted.dropped_ == {0: 0, 1: 1}
    relabelled = Relabel(Near(), phi=0.25, members=READERS).fit(X, y)
    assert relabelled.labels_.tolist() == [0, 0, 0, 0, 0, 1]
    assert relabelled.relabelled_ == {0: 0, 1: 2}
    vote = Vote(READERS).fit(X, y)
    assert vote.predict_proba(X)[:, 1].tolist() == [0, 0.25, 0.5, 0.25, 0, 1]
    assert vote.predict(X)[2] == 0


def test_a_class_that_would_vanish_keeps_its_easiest_rows():
    hardness, y = np.array([0, 0.9, 0.7, 0.7, 1]), np.array([0, 1, 1, 1, 2])
    assert survivors(hardness, y, 0.5).tolist() == [True, False, True, True, True]
    assert survivors(hardness, y, 0.5, "drop").tolist() == [True, False, False, False, False]


@pytest.mark.parametrize("vanishing", ["keep", "drop"])
def test_a_filter_that_would_drop_everything_drops_nothing(vanishing):
    data = dataset_of([[1], [1], [0], [0]], [0, 0, 1, 1])
    model = GFilter(Near(), members=[Reads()], vanishing=vanishing).fit(data.X, data.y)
    assert model.hardness_.min() == 1
    assert model.kept_.all()
    assert Weighted(Near(), members=[Reads()]).fit(data.X, data.y).weights_.tolist() == [0.5] * 4


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 3)), min_size=1), st.floats(0, 1))
def test_no_class_vanishes_and_no_easier_row_goes_before_a_harder_one(rows, phi):
    misses, y = np.array(rows).T
    kept = survivors(misses / 9, y, phi)
    assert set(y[kept]) == set(y)
    for label in set(y[~kept]):
        assert misses[kept & (y == label)].max() < misses[~kept & (y == label)].min()


@given(st.lists(st.integers(0, 3), min_size=2, max_size=40), st.integers(2, 12))
def test_inner_folds_test_each_row_once_and_spread_each_class(y, count):
    data = dataset_of(np.zeros((len(y), 1)), y, classes=4)
    folds = Sample(data.X, data.y).folds(count, seed=1)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(y)))
    assert all(len(test) and sorted([*train, *test]) == list(range(len(y))) for train, test in folds)
    assert np.ptp([np.bincount(data.y[test], minlength=4) for _, test in folds], axis=0).max() <= 1


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("y", [[0], [1, 1, 1], [0, 1], [0] * 8 + [1] * 6 + [2]])
def test_tiny_classes_and_tables_give_a_result(wrapper, y):
    data = dataset_of(np.array(y)[:, None] * 10 + np.linspace(0, 1, len(y))[:, None], y, classes=4)
    model = wrapper(Near(), members=judges()).fit(data.X, data.y)
    assert model.predict(data.X).tolist() == y
    assert model.predict_proba(data.X).shape == (len(y), 4)


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_flipped_labels_do_less_harm(wrapper):
    noisy, clean = blobs(160, flipped=30), blobs(400, seed=1)
    plain = Near(k=2).fit(noisy.X, noisy.y).score(clean.X, clean.y)
    members = [Near("judge", k=k) for k in (5, 9, 15)]
    assert wrapper(Near(k=2), members=members).fit(noisy.X, noisy.y).score(clean.X, clean.y) > plain + 0.08


def test_cleanlab_drops_most_flipped_rows_and_no_others():
    pytest.importorskip("cleanlab")
    noisy = blobs(120, apart=5, flipped=10)
    model = Cleanlab(Near(), judge=Near(k=9)).fit(noisy.X, noisy.y)
    assert model.kept_[10:].all()
    assert sum(model.dropped_.values()) == 120 - len(model.estimator_.rows_) > 5


def test_phi_is_chosen_by_accuracy_and_a_tie_drops_least():
    noisy, clean = blobs(flipped=16), blobs(apart=20)
    model = GFilter(Near(), members=judges()).fit(noisy.X, noisy.y)
    scores = {trial.parameters["phi"]: trial.score for trial in model.trials_}
    assert list(scores) == [0.9, 0.7, 0.5]
    assert scores[model.phi_] == max(scores.values()) > scores[0.9]
    assert GFilter(Near(), members=judges()).fit(clean.X, clean.y).phi_ == 0.9
    # One neighbour is right about every row that it still has.
    assert GFilter(Near(), phi=[0.5, 1], members=judges(), validation="resubstitution").fit(noisy.X, noisy.y).phi_ == 1


def test_the_greedy_search_takes_the_member_that_helps_and_stops():
    noisy = blobs(apart=6, flipped=14)
    truth = np.arange(80) % 2
    data = dataset_of(np.column_stack([noisy.y * 0, truth, 100 * noisy.X.values]), noisy.y)
    model = AFilter(Near(), members=[Reads(0), Reads(1)]).fit(data.X, data.y)
    assert model.members_ == ["Reads#2"]
    assert [trial.parameters["members"] for trial in model.trials_] == [
        [],
        ["Reads"],
        ["Reads#2"],
        ["Reads#2", "Reads"],
    ]
    assert np.flatnonzero(~model.kept_).tolist() == list(range(14))
    clean = blobs(apart=20)
    assert AFilter(Near(), members=judges()).fit(clean.X, clean.y).members_ == []


def test_nested_validation_scores_a_threshold_as_a_plain_cross_validation_of_the_filter_does():
    data = blobs(apart=0.5, flipped=10)
    model = GFilter(Near(), members=judges(), validation="nested").fit(data.X, data.y)
    hits = 0
    for train, test in Sample(data.X, data.y).folds(5, seed=1):
        inner = GFilter(Near(), phi=0.5, members=judges()).fit(data.X.take(train), data.y[train])
        hits += (inner.predict(data.X.take(test)) == data.y[test]).sum()
    shared = GFilter(Near(), members=judges()).fit(data.X, data.y)
    assert model.trials_[-1].score == hits / 80 < shared.trials_[-1].score


def test_each_member_is_fitted_once_per_inner_fold_for_six_targets_and_three_thresholds():
    data, unseen = blobs(flipped=12), blobs(seed=1)
    with remembering():
        for k in range(1, 7):
            flows = [GFilter(Near(k=k), phi=phi, members=judges()) for phi in (0.5, 0.7, 0.9, None)]
            flows += [wrapper(Near(k=k), members=judges()[1:]) for wrapper in (AFilter, Weighted, Relabel)]
            for flow in flows:
                flow.fit(data.X, data.y).predict(unseen.X)
    assert fits_of("judge") == [1] * (len(judges()) * 5)


def test_an_identical_filtered_set_is_fitted_once_and_the_model_still_stands_alone():
    data, unseen, others = blobs(flipped=12), blobs(seed=1), blobs(seed=2)
    with remembering():
        first = GFilter(Near(), phi=0.61, members=judges()).fit(data.X, data.y)
        expected = first.predict_proba(unseen.X)
        second = GFilter(Near(), phi=0.79, members=judges()).fit(data.X, data.y)
        assert np.array_equal(second.predict_proba(unseen.X), expected)
    assert fits_of("target") == [1]
    assert np.array_equal(pickle.loads(pickle.dumps(second)).predict_proba(others.X), first.predict_proba(others.X))


def test_the_memo_tells_labels_rows_seeds_and_members_apart():
    data = blobs(flipped=12)
    variants = [
        (data, judges(), 1),
        (blobs(flipped=20), judges(), 1),
        (blobs(flipped=12, seed=1), judges(), 1),
        (data, [Near("judge", k=7)], 1),
        (data, judges(), 2),
    ]

    def outcomes():
        models = [GFilter(Near(), members=m, random_state=seed).fit(d.X, d.y) for d, m, seed in variants]
        return [(*model.hardness_, *model.predict(data.X)) for model in models]

    alone = outcomes()
    with remembering():
        assert outcomes() == outcomes() == alone
    assert len(set(alone)) == len(variants)


def test_work_found_in_the_memo_counts_once_at_its_first_cost(monkeypatch):
    clock = iter([10.0, 13.0])
    monkeypatch.setattr(time, "process_time", lambda: next(clock))
    with remembering():
        with counting_savings() as first:
            assert remembered("key", lambda: b"value") == remembered("key", bytes) == (b"value", 3)
        with counting_savings() as second:
            assert remembered("key", bytes) == remembered("key", bytes) == (b"value", 3)
    assert (first.seconds, second.seconds) == (0, 3)


def test_it_works_on_frames_with_scikit_learn_estimators():
    data = blobs(60, flipped=4)
    X = pd.DataFrame({"size": data.X.values[:, 0], "kind": np.where(data.X.values[:, 1] > 1, "big", "small")})
    y = pd.Series(np.array(["no", "yes"])[data.y])
    model = GFilter(DecisionTreeClassifier(random_state=0), phi=0.5, members=[KNeighborsClassifier()], folds=3)
    assert cross_val_score(model, X, y, cv=2).mean() > 0.75
    assert list(model.fit(X, y).dropped_) == ["no", "yes"]


@pytest.mark.parametrize("wrapper", [GFilter, AFilter, Weighted, Relabel, lambda _, members, folds: Vote(members)])
def test_scikit_learns_checks(wrapper):
    from openmeta.learners import NaiveBayes

    results = check_estimator(wrapper(NaiveBayes(), members=[NaiveBayes()], folds=2), on_fail=None, on_skip=None)
    assert [(each["check_name"], each["exception"]) for each in results if each["status"] == "failed"] == []


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (GFilter(Near(), phi=1.5), "phi of GFilter must be a number from 0 to 1"),
        (GFilter(Near(), phi=[]), "phi of GFilter"),
        (GFilter(Near(), members=[]), "a list of one classifier or more"),
        (GFilter(Near(k=0)), "k of Near"),
        (GFilter("j48"), "must be a classifier"),
        (AFilter(Near(), folds=1), "folds of AFilter"),
        (AFilter(Near(), reading="per_fold"), "needs protocol=optimistic"),
        (AFilter(Near(), protocol="optimistic"), "looks at test labels"),
        (GFilter(Near(), validation="resub"), "one of folds, nested, resubstitution"),
        (Weighted(KNeighborsClassifier()), "takes no sample weights"),
    ],
)
def test_bad_settings_are_refused_before_any_fit(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(VERDICTS.X, VERDICTS.y)
    assert not fits


def test_a_standard_flow_does_not_predict_a_whole_task():
    with pytest.raises(InputError, match="needs protocol=optimistic"):
        GFilter(Near()).predict_task(task_of(blobs()))


def test_g_is_the_papers():
    members = dict(zip(member_names(Vote().components()), Vote().components(), strict=True))
    assert sorted(members) == ["j48", "knn", "lwl", "mlp", "naive_bayes", "nnge", "random_forest", "ridor", "ripper"]
    assert (members["knn"].k, members["random_forest"].trees) == (5, 10)
