"""No test label reaches a standard flow. The optimistic flows fail the same two checks, so the checks can fail."""

import numpy as np
import pytest

from openmeta.data.task import Dataset, Task
from openmeta.filtering import AFilter, Cleanlab, GFilter, Relabel, Vote, Weighted
from openmeta.memo import remembering
from openmeta.runner.work import work
from openmeta.tuning import Tuner
from tests.filtering.toys import Near, blobs, dataset_of, judges, task_of

SPACE = {"k": (1, 15), "view": (0, 1000)}
STANDARD = {
    "gfilter": GFilter(Near(), members=judges(), folds=3),
    "afilter": AFilter(Near(), members=judges(), folds=3),
    "afilter nested": AFilter(Near(), members=judges()[:3], folds=2, validation="nested"),
    "weighted": Weighted(Near(k=3), members=judges(), folds=3),
    "relabel": Relabel(Near(), members=judges(), folds=3),
    "cleanlab": Cleanlab(Near(k=3), folds=3),
    "vote": Vote(judges()),
    "tune": Tuner(Near(), space=SPACE, trials=5, folds=3),
    "tune(gfilter)": Tuner(
        GFilter(Near(), phi=0.5, members=judges(), folds=2), space=SPACE, trials=3, folds=2, method="random"
    ),
}
OPTIMISTIC = {
    "gfilter": GFilter(Near(), phi=0.3, members=judges(), protocol="optimistic"),
    "afilter once": AFilter(Near(), members=judges(), protocol="optimistic"),
    "afilter per fold": AFilter(Near(), members=judges(), protocol="optimistic", reading="per_fold"),
    "tune": Tuner(Near(), space=SPACE, trials=25, method="random", race=False, protocol="optimistic"),
}


def predictions(flow, task):
    """As the runner makes them: it has all the labels, so it could leak them."""
    if isinstance(flow, Cleanlab):
        pytest.importorskip("cleanlab")
    return [fold.output for fold in work(task, flow, range(len(task.splits)))]


def heeds_test_labels(flow):
    task = task_of(blobs(60, apart=1, flipped=10), folds=2)
    test, y = task.splits.folds[0].test, task.dataset.y.copy()
    y[test] = np.random.default_rng(0).permutation(y[test])
    scrambled = Task(Dataset("scrambled", task.dataset.X, y), task.splits)
    with remembering():  # One memo for both, as in a cache.
        return not np.array_equal(predictions(flow, task)[0], predictions(flow, scrambled)[0])


def beats_chance(flow):
    """On random labels, by over three standard errors."""
    hits = []
    for seed in range(12):
        random = np.random.default_rng(seed)
        task = task_of(dataset_of(random.normal(size=(60, 2)), random.permutation(60) % 2), folds=3)
        for split, probabilities in zip(task.splits, predictions(flow, task), strict=True):
            hits.extend(probabilities.argmax(axis=1) == task.dataset.y[split.test])
    assert np.mean(hits) > 0.4
    return np.mean(hits) > 0.5 + 3 * 0.5 / np.sqrt(len(hits))


@pytest.mark.parametrize("check", [heeds_test_labels, beats_chance])
@pytest.mark.parametrize("name", STANDARD)
def test_a_standard_flow_passes(name, check):
    assert not check(STANDARD[name])


@pytest.mark.parametrize("check", [heeds_test_labels, beats_chance])
@pytest.mark.parametrize("name", OPTIMISTIC)
def test_an_optimistic_flow_fails(name, check):
    assert check(OPTIMISTIC[name])


def test_the_optimistic_a_filter_scores_above_no_filter():
    task = task_of(blobs(apart=1, flipped=14))
    labels = np.concatenate([task.dataset.y[split.test] for split in task.splits])
    flows = [Near(), OPTIMISTIC["afilter once"], OPTIMISTIC["afilter per fold"]]
    plain, once, per_fold = ((np.vstack(predictions(flow, task)).argmax(axis=1) == labels).mean() for flow in flows)
    assert plain < min(once, per_fold)


@pytest.mark.parametrize("name", OPTIMISTIC)
def test_rows_without_a_label_are_predicted_but_not_learned_from(name):
    task = task_of(blobs(40, apart=20))
    y = np.where(np.arange(40) % 7 == 0, -1, task.dataset.y).astype(np.int32)
    per_split = predictions(OPTIMISTIC[name], Task(Dataset("gaps", task.dataset.X, y), task.splits))
    for split, probabilities in zip(task.splits, per_split, strict=True):
        assert probabilities.argmax(axis=1).tolist() == task.dataset.y[split.test].tolist()
