import numpy as np
import pytest

from openmeta.errors import InputError
from openmeta.learners.raced_logitboost import RacedLogitBoost
from tests.learners.small_tables import noisy_table, one_attribute


def test_without_a_whole_chunk_it_answers_with_smoothed_class_shares():
    table, y = one_attribute("1a 2b 3b 4b")
    model = RacedLogitBoost().fit(table, y)
    np.testing.assert_allclose(model.predict_proba(table), [[2 / 7, 4 / 7, 1 / 7]] * 4)
    assert model.chunk_ is None
    assert "Too few rows" in str(model)


@pytest.mark.parametrize(("rows", "rounds"), [(69, 0), (70, 1), (149, 4)])
def test_a_round_per_whole_chunk(rows, rounds):
    model = RacedLogitBoost(min_chunk=20, max_chunk=39, validation=50, prune=False).fit(*noisy_table(0, rows))
    assert len(model.steps_) == rounds


def test_pruning_drops_rounds_that_fit_noise():
    random = np.random.default_rng(0)
    model = RacedLogitBoost(min_chunk=20, max_chunk=20, validation=200)
    assert 1 <= len(model.fit(random.random((600, 3)), random.integers(2, size=600)).steps_) < 10


def test_the_committee_of_least_validation_error_wins_and_the_smaller_of_equals():
    X = np.random.default_rng(0).integers(2, size=(400, 30)).astype(float)
    model = RacedLogitBoost(min_chunk=100, max_chunk=200, validation=200).fit(X, X[:, 29])
    assert model.chunk_ == 100
    assert str(model).startswith("Chunks of 100 rows\n\nRound 1")
    # In three rows, some earlier attribute nearly always fits as well as the right one.
    assert model.set_params(min_chunk=3, validation=370).fit(X, X[:, 29]).chunk_ > 3


def test_chunk_sizes_must_be_in_order():
    with pytest.raises(InputError, match="is 100, below its min_chunk 500"):
        RacedLogitBoost(max_chunk=100).fit(*noisy_table(0))
