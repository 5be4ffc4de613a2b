import numpy as np

from openmeta.learners.adaboost import AdaBoost
from openmeta.learners.stump import Stump
from tests.learners.small_tables import noisy_table, one_attribute

BAND = "1a 2a 3a 4b 5b 6a"


def root_weights(member):
    return next(member.tree_.nodes()).class_weights


def test_two_rounds_on_paper():
    # The cut at 3.5 errs on the last row, which then weighs 3 and the others 0.6. The cut at 5.5 errs on 1.2 of 6.
    table, y = one_attribute(BAND)
    model = AdaBoost(rounds=2).fit(table, y)
    np.testing.assert_allclose(model.estimator_weights_, np.log([5, 4]))
    np.testing.assert_allclose(root_weights(model.estimators_[1]), [4.8, 1.2, 0])
    np.testing.assert_allclose(model.predict_proba(table)[[0, 3]], [[20 / 22, 1 / 22, 1 / 22], [0.4, 0.5, 0.1]])
    assert str(model).splitlines()[:2] == ["Round 1, vote 1.61", "    x <= 3.5: a (3)"]


def test_a_first_member_that_is_perfect_or_too_weak_answers_alone():
    for rows in ("1a 2b", "1a 1b 1c 2a 2b 2c 2c"):
        table, y = one_attribute(rows)
        model = AdaBoost().fit(table, y)
        assert len(model.estimators_) == 1
        np.testing.assert_array_equal(model.predict_proba(table), Stump().fit(table, y).predict_proba(table))


def test_weight_percent_keeps_the_heaviest_rows_and_their_equals():
    model = AdaBoost(rounds=1, weight_percent=50).fit(*one_attribute(BAND), sample_weight=[1, 3, 1, 3, 3, 4])
    assert root_weights(model.estimators_[0]) == (7, 6, 0)


def test_resampling_passes_on_rows_instead_of_weights():
    table, y = noisy_table(0)
    members = AdaBoost(resample=True).fit(table, y % 2).estimators_
    weights = np.array([root_weights(member) for member in members])
    assert len(members) > 2
    assert (weights % 1 == 0).all()
    assert (weights.sum(axis=1) == len(y)).all()
