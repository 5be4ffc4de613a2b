"""Rows that a task's folds keep together, or in order, stay so in every sample and inner split."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from openmeta.data.readers import read_dataset
from openmeta.data.split_rules import SplitRule
from openmeta.data.splits import make_splits, restricted, splits_from_folds, splits_from_frame, splits_to_frame
from openmeta.data.task import Dataset, Split, Splits, Task
from openmeta.filtering import AFilter, Downsample, GFilter, Relabel, Weighted, hardness_measures, instance_hardness
from openmeta.flows.resolve import resolve
from openmeta.learners import KNN, LDA, RacedLogitBoost
from openmeta.memo import remembering
from openmeta.runner.work import FoldResult, work
from openmeta.tuning import Tuner
from tests.shared_files import SHARED, needs_shared


def subjects(count=40, copies=8, seed=0):
    """Near-copies of each subject in a random order, with a random label per subject; and each row's subject."""
    random = np.random.default_rng(seed)
    subject = random.permutation(np.repeat(np.arange(count), copies))
    values = random.normal(size=(count, 3))[subject] + random.normal(scale=1e-3, size=(len(subject), 3))
    labels = np.array(["a", "b"])[random.permutation(count) % 2]
    return pd.DataFrame(values, columns=list("uvw")).assign(label=labels[subject]), subject


@pytest.fixture(scope="module")
def task():
    frame, subject = subjects()
    dataset = read_dataset(frame, "label")
    return Task(dataset, splits_from_folds(dataset, subject % 5))


@pytest.fixture
def added(lab, tmp_path):
    frame, subject = subjects()
    np.savetxt(tmp_path / "folds.txt", subject % 5, fmt="%d")
    lab.add(frame, target="label", name="subjects", folds=tmp_path / "folds.txt")
    return lab


def fitted(flow, task):
    train = task.splits.folds[0].train
    return resolve(flow).estimator.fit(task.dataset.X.take(train), task.dataset.y[train])


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.integers(0, 9), st.integers(0, 2)), min_size=2, max_size=30),
    st.sampled_from(["group", "time"]),
    st.integers(2, 6),
)
def test_no_split_parts_a_key_or_trains_on_the_future(rows, kind, count):
    keys, y = np.array(rows).T
    rule = SplitRule.of(kind, keys)
    folds, held = rule.folds(y, count, 1), rule.held_out(y, count, 1)
    assert 1 <= len(folds) <= count
    for train, test in [*folds, (np.flatnonzero(~held), np.flatnonzero(held))]:
        assert len(train) and len(test) and not set(train) & set(test)
        if len(set(keys)) > 1:
            assert keys[train].max() < keys[test].min() if kind == "time" else not set(keys[train]) & set(keys[test])
    if kind == "group":
        assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(y)))
    order = keys[rule.sampling_order(y, 1)]
    assert np.count_nonzero(np.diff(order)) == len(set(keys)) - 1


def test_rows_of_one_key_are_cut_between_neighbours():
    y = np.repeat([0, 1, 0, 1], 4)
    tests = [test.tolist() for _, test in SplitRule.of("group", np.zeros(16)).folds(y, 2, 1)]
    assert sorted(tests) == [list(range(8)), list(range(8, 16))]


def test_the_folds_give_the_rule():
    dataset = read_dataset(pd.DataFrame({"x": np.arange(8.0), "y": list("abababab")}), "y")

    def rule(procedure, *folds):
        splits = Splits(procedure, tuple(Split(0, n, 0, *map(np.array, fold)) for n, fold in enumerate(folds)))
        found = Task(dataset, splits_from_frame(splits_to_frame(splits), 8, procedure)).rule
        return found.kind, pd.factorize(found.keys)[0].tolist()

    halves, others = ([0, 1, 2, 3], [4, 5, 6, 7]), ([0, 1, 4, 5], [2, 3, 6, 7])
    assert rule("1x2", halves, halves[::-1]) == ("row", [])
    assert rule("custom2", halves, halves[::-1]) == ("group", [0, 0, 0, 0, 1, 1, 1, 1])
    assert rule("custom2", halves, halves[::-1], others, others[::-1]) == ("group", [0, 0, 1, 1, 2, 2, 3, 3])
    assert rule("custom2", ([4, 5, 6, 7], [2, 3]), ([2, 3, 4, 5, 6, 7], [0, 1])) == ("time", [0, 0, 1, 1, 2, 2, 2, 2])


@pytest.mark.parametrize("kind", ["group", "time"])
@pytest.mark.parametrize("procedure", ["10", "5x2", "holdout33", "loo", "curve3"])
def test_every_procedure_follows_a_given_rule(kind, procedure):
    frame, subject = subjects()
    plain = read_dataset(frame, "label")
    dataset = Dataset("ruled", plain.X.with_rule(SplitRule.of(kind, subject)), plain.y)
    task = Task(dataset, make_splits(dataset, procedure))
    rows = np.arange(0, len(subject), 3)
    sample = Task(dataset.take(rows), restricted(task, rows))
    for each, keys in (task, subject), (sample, subject[rows]):
        assert each.rule.kind == kind and np.array_equal(each.rule.keys, keys)
        for split in each.splits:
            train, test = keys[split.train], keys[split.test]
            assert train.max() < test.min() if kind == "time" else not set(train) & set(test)


class Watchful(ClassifierMixin, BaseEstimator):
    """Fails if it is asked about a subject that it has seen."""

    def __init__(self, knob=0):
        self.knob = knob

    def fit(self, X, y, sample_weight=None):
        self.classes_, self.seen_ = np.unique(y), np.asarray(X)
        return self

    def predict_proba(self, X):
        assert np.abs(np.asarray(X)[:, None] - self.seen_).max(axis=2).min() > 0.01, "a subject is on both sides"
        return np.column_stack([share := 1 / (1 + np.exp(np.asarray(X)[:, 0])), 1 - share])

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


def search(estimator, **options):
    return GridSearchCV(estimator, {}, error_score="raise", **options)


TUNED = Tuner(Watchful(), space={"knob": [0]}, folds=3)
NESTED = {
    "tune": TUNED,
    "gfilter": GFilter(Watchful(), members=[Watchful()]),
    "afilter nested": AFilter(Watchful(), members=[Watchful()], validation="nested"),
    "optimistic": GFilter(Watchful(), members=[Watchful()], protocol="optimistic"),
    "weighted": Weighted(Watchful(), members=[Watchful()]),
    "relabel": Relabel(Watchful(), members=[Watchful()]),
    "tune(gfilter)": Tuner(GFilter(Watchful(), members=[Watchful()], phi=0.5), space={"knob": [0]}),
    "downsample(tune)": Downsample(TUNED, percent=80),
    "pipeline(tune)": make_pipeline(FunctionTransformer(), TUNED),
    "search": search(Watchful()),
    "shuffled search": search(Watchful(), cv=KFold(3, shuffle=True)),
    "search(search)": search(search(Watchful())),
    "search(pipeline(tune))": search(make_pipeline(FunctionTransformer(), TUNED)),
    "calibration": CalibratedClassifierCV(Watchful()),
    "stacking": StackingClassifier([("one", Watchful())], LogisticRegression()),
}


@pytest.mark.parametrize("name", NESTED)
def test_no_subject_is_on_both_sides_at_any_depth(name, task):
    (outcome, *_) = work(task, resolve(NESTED[name]).estimator, [0])
    assert isinstance(outcome, FoldResult), outcome


def test_inner_scores_are_at_chance_whatever_the_memo_holds(task):
    by_row = Task(task.dataset, Splits("1x5", task.splits.folds))
    flow = "tune(knn, space={k: [1, 2]})"
    with remembering():
        assert fitted(flow, by_row).best_score_ == 1
        assert fitted(flow, task).best_score_ < 0.7


def test_leave_one_out_leaves_out_the_whole_group(task):
    train = task.splits.folds[0].train
    X, y = task.dataset.X.take(train).select([1]), task.dataset.y[train]  # With one attribute, no scale matters.
    folds = X.rule.folds(y, 4, 1)
    ks = range(1, 41)
    errors = [sum((KNN(k=k).fit(X.take(a), y[a]).predict(X.take(b)) != y[b]).sum() for a, b in folds) for k in ks]
    chosen = KNN(k=40, select_k=True).fit(X, y).k_
    assert chosen == np.argmin(errors) + 1 > 1


@pytest.mark.parametrize("flow", ["reptree", "ripper", "ridor"])
def test_pruning_is_not_fooled_by_near_copies(flow):
    """Held-out copies confirm every rule that memorises a subject; held-out subjects do not."""
    fits = {"custom5": [], "1x5": []}
    for seed in range(5):
        frame, subject = subjects(seed=seed)
        dataset = read_dataset(frame, "label")
        folds = splits_from_folds(dataset, subject % 5).folds
        for procedure, scores in fits.items():
            model, train = fitted(flow, Task(dataset, Splits(procedure, folds))), folds[0].train
            scores.append(np.mean(model.predict(dataset.X.take(train)) == dataset.y[train]))
    assert np.mean(fits["custom5"]) < np.mean(fits["1x5"]) - 0.08, fits


def test_a_race_is_judged_on_whole_groups(task, monkeypatch):
    sides, committee = [], RacedLogitBoost._committee

    def spy(self, regressors, rows, chunks, validation):
        sides.append((set(rows.table.rule.keys[chunks.ravel()]), set(validation.table.rule.keys)))
        return committee(self, regressors, rows, chunks, validation)

    monkeypatch.setattr(RacedLogitBoost, "_committee", spy)
    fitted("raced_logitboost(min_chunk=40, validation=80)", task)
    assert sides and all(len(train) == 3 and len(held) == 1 and not train & held for train, held in sides)


def test_downsampling_takes_whole_groups(task):
    kept = task.rule.keys[task.splits.folds[0].train][fitted("downsample(zeror)", task).rows_]
    assert np.unique(kept, return_counts=True)[1].tolist() == [64, 64]


def test_hardness_by_time_judges_no_row_by_its_future():
    frame, subject = subjects()
    plain = read_dataset(frame, "label")
    dataset = Dataset("timed", plain.X.with_rule(SplitRule.of("time", subject)), plain.y)
    judged = instance_hardness(dataset, [Watchful()], folds=3).index
    assert sorted(judged) == np.flatnonzero(subject >= 10).tolist()
    assert hardness_measures(dataset)["kdn"].isna().tolist() == (subject == 0).tolist()


def test_advice_hardness_and_landmarkers_of_a_stored_task(added):
    truth = added.run(tasks="subjects", flows="knn")["accuracy"][0]
    assert truth < 0.65
    assert added.advise("subjects").table["expected_accuracy"].max() < 0.75
    hardness = added.hardness("subjects", members=["knn"]).table["hardness"]
    assert hardness.mean() == pytest.approx(1 - truth)
    assert added.sql("SELECT avg(kdn) AS kdn FROM instances")["kdn"][0] > 0.3
    assert added.qualities(["landmarkers"])["kNN1NErrRate"][0] > 0.3


@pytest.mark.parametrize("change", ["max_rows = 200", 'procedure = "3x2"', 'max_rows = 200\nprocedure = "holdout33"'])
def test_a_study_keeps_the_rule(change, added, tmp_path):
    path = tmp_path / "study.toml"
    path.write_text(f'title = "t"\ntasks = ["subjects"]\nflows = ["knn", "tune(knn, space={{k: [1]}})"]\n{change}\n')
    added.study(path)
    assert added.sql("SELECT accuracy FROM results WHERE status = 'ok'")["accuracy"].between(0.2, 0.75).sum() == 2
    assert added.sql("SELECT score FROM trials")["score"].max() < 0.8


@needs_shared
def test_the_grouped_case(lab, tmp_path):
    cases = SHARED / "cases"
    lab.add(cases / "grp.csv", folds=cases / "grp.folds")
    (tmp_path / "grp.toml").write_text((cases / "grp.toml").read_text())
    lab.study(tmp_path / "grp.toml", profile="quick")
    assert lab.sql("SELECT accuracy FROM results")["accuracy"].tolist() == [pytest.approx(0.43, abs=0.05)]


@pytest.mark.parametrize("cls", [GFilter, AFilter])
def test_a_filters_inner_scores_are_chance_on_subjects_with_random_labels(cls):
    frame, subject = subjects(count=300, copies=4)
    dataset = read_dataset(frame.assign(subject=subject), "label", group="subject")
    model = cls(KNN(), members=[KNN(), LDA()]).fit(dataset.X, dataset.y)
    assert max(trial.score for trial in model.trials_) < 0.58  # Three standard errors above one half.
