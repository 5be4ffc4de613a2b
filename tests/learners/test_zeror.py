import pytest

from openmeta.learners import ZeroR
from tests.learners.small_tables import one_attribute


def test_one_is_added_to_every_declared_class():
    table, y = one_attribute("1b 2b 3c 4c 5c 6c")
    model = ZeroR().fit(table, y)
    assert model.predict_proba(table)[0] == pytest.approx([1 / 9, 3 / 9, 5 / 9])
    assert str(model) == "always c"


def test_weights_count_and_a_tie_goes_to_the_first_class():
    table, y = one_attribute("1c 2c 3b")
    assert str(ZeroR().fit(table, y, sample_weight=[1, 1, 2])) == "always b"
