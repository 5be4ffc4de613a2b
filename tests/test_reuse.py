"""Settings that share work predict what they would alone, and are charged for it."""

import itertools

import numpy as np
import pandas as pd
import pytest

from openmeta import Lab, reuse
from openmeta.data.encoding import as_table
from openmeta.learners._ensemble import bag_of
from openmeta.learners._gain_grow import GainGrower
from openmeta.reuse import counting_savings, first, reused, reusing
from tests.learners.battery import mixed_frame

FAMILIES = [
    [
        f"j48({each})"
        for each in ("confidence=0.05", "prune=false", "subtree_raising=false", "min_leaf=7", "laplace=true")
    ],
    [f"random_forest({each})" for each in ("trees=4", "trees=9", "trees=2", "trees=4, seed=2", "trees=4, features=1")],
    ["bagging(members=3)", "bagging(members=6)", "bagging(j48, members=3)", "bagging(j48(min_leaf=9), members=3)"],
    ["adaboost(j48, rounds=4)", "adaboost(j48, rounds=1)", "adaboost(j48, rounds=7)", "adaboost(knn, rounds=2)"],
    ["logitboost(rounds=2)", "logitboost(rounds=5)", "logitboost(rounds=5, shrinkage=0.5)"],
    ["random_committee(members=4)", "random_committee(members=2)"],
    ["knn(k=9)", "knn", "knn(k=3, weighting=inverse)"],
]


def with_data(lab):
    X, y = mixed_frame(rows=120)
    lab.add(X.assign(answer=y), "answer", name="mixed", procedure="2")
    return lab


@pytest.mark.parametrize("flows", FAMILIES, ids=lambda flows: flows[0].partition("(")[0])
def test_setups_predict_together_what_they_do_alone(flows, lab, tmp_path):
    together = with_data(lab).run("mixed", flows, jobs=1).set_index("setup")["run_id"]
    with with_data(Lab(tmp_path / "alone")) as other:
        for flow in flows:
            (alone,) = other.run("mixed", flow, jobs=1).itertuples()
            ours = lab.predictions(together[alone.setup])
            pd.testing.assert_frame_equal(ours, other.predictions(alone.run_id), check_exact=True)


def test_the_largest_forest_serves_every_smaller_one(lab, monkeypatch):
    with_data(lab).run("mixed", "random_forest(trees=1, seed=5)", jobs=1)
    grow, grown = GainGrower.grow_on_drawn, []
    monkeypatch.setattr(GainGrower, "grow_on_drawn", lambda *arguments: grown.append(1) or grow(*arguments))
    lab.run("mixed", [f"random_forest(trees={trees})" for trees in (3, 8, 5)], jobs=1)
    assert len(grown) == 2 * 8


def test_reused_items_are_charged_once_at_what_they_took(monkeypatch):
    clock = itertools.count()
    now = [next(clock)]
    monkeypatch.setattr(reuse.time, "process_time", lambda: now[0])

    def items():
        while True:
            now[0] = next(clock)
            yield now[0]

    with reusing():
        with counting_savings() as nothing:
            assert first(3, items(), "key") == [1, 2, 3] == first(3, items(), "key")
        with counting_savings() as some:
            assert first(2, items(), "key") == [1, 2]
            assert some.seconds == 2
            assert first(5, items(), "key") == [1, 2, 3, 4, 5]
    assert (nothing.seconds, some.seconds) == (0, 3)


def test_the_work_that_ended_a_series_is_charged_too(monkeypatch):
    now = [0]
    monkeypatch.setattr(reuse.time, "process_time", lambda: now[0])

    def items():
        now[0] += 1
        yield "only"
        now[0] += 10

    with reusing():
        first(5, items(), "key")
        for count, seconds in ((1, 1), (2, 11), (9, 11)):
            with counting_savings() as savings:
                assert first(count, items(), "key") == ["only"]
            assert savings.seconds == seconds


def test_errors_and_what_is_too_much_are_not_kept(monkeypatch):
    monkeypatch.setattr(reuse, "_MOST_BYTES", 25_000)
    with reusing():
        with pytest.raises(ZeroDivisionError):
            reused("a", lambda: 1 / 0)
        assert [reused(key, lambda: np.zeros(1000))[0] for key in "abc"] == [0, 0, 0]
        assert [reused(key, lambda: np.ones(1000))[0] for key in "cba"] == [0, 0, 1]
    assert reused("a", lambda: 2) == 2


@pytest.mark.parametrize("size", [1, 2, 40, 500])
def test_a_bag_is_in_order_without_a_sort(size):
    table = as_table(mixed_frame(rows=60)[0])
    bag = bag_of(table, np.random.default_rng(size).integers(60, size=size))
    assert (np.sort(bag.order, axis=1) == np.arange(size)).all()
    for attribute in np.flatnonzero(table.cardinalities == 0):
        np.testing.assert_array_equal(bag.columns[attribute][bag.order[attribute]], np.sort(bag.columns[attribute]))
