import numpy as np
import pytest
from sklearn.datasets import load_iris

from openmeta.data.java_random import JavaRandom
from openmeta.learners import Ridor, ridor
from openmeta.learners._rule_growing import generator_state, shuffle
from tests.learners.small_tables import noisy_table, one_attribute
from tests.shared_files import needs_shared, shared_dataset


def test_prints_the_rules_that_weka_finds_for_iris():
    X, y = load_iris(return_X_y=True, as_frame=True)
    X.columns = ["sepal_length", "sepal_width", "petal_length", "petal_width"]
    assert str(Ridor().fit(X, y)).splitlines() == [
        "target = 0 (50/0)",
        "    except (petal_length > 2.45) => target = 1 (57/7)",
        "        except (petal_width > 1.75) and (petal_length > 4.85) => target = 2 (43/0)",
    ]


def test_a_cut_lies_halfway_and_a_missing_value_gets_the_default():
    table, y = one_attribute("1a 1a 1a 1a 1a 1a 3b 3b 3b 3b 3b 3b")
    model = Ridor().fit(table, y)
    assert model.predict(one_attribute("2a 2.001a ?a")[0]).tolist() == [0, 1, 0]


def test_the_commonest_class_can_be_made_the_default():
    table, y = one_attribute("1a " * 6 + "3b " * 12)
    assert str(Ridor().fit(table, y)).startswith("class = a")
    assert str(Ridor(majority_default=True).fit(table, y)).startswith("class = b")


@pytest.mark.parametrize(("labels", "rules"), [(["u", "v"], 1), (["v", "u"], 2)])
def test_like_weka_overlooks_an_attribute_whose_first_label_has_no_exception(labels, rules):
    table, y = one_attribute("ua " * 12 + "vb " * 6, labels=labels)
    assert len(Ridor(majority_default=True).fit(table, y).rules_) == rules


def test_too_few_rows_to_prune_on_give_the_commonest_class():
    table, y = one_attribute("1a 2b 3b")
    assert str(Ridor().fit(table, y)) == "class = b (3/1)"


def test_past_the_limit_each_row_goes_to_one_exception(monkeypatch):
    X = np.random.default_rng(0).random((600, 3))
    y = (X > 0.5) @ [1, 2, 4]
    overlapping = Ridor().fit(X, y)
    monkeypatch.setattr(ridor, "_MOST_ROWS_PER_LEVEL", 0)
    bounded = Ridor().fit(X, y)
    assert len(bounded.rules_) < len(overlapping.rules_)
    assert bounded.score(X, y) > 0.95


def test_the_seed_matters():
    table, y = noisy_table(0)
    assert len({str(Ridor(random_state=seed).fit(table, y)) for seed in range(4)}) > 1


def test_shuffles_as_java_does():
    rows, expected = np.arange(70, dtype=np.uint32), list(range(70))
    shuffle(rows, generator_state(5))
    JavaRandom(5).shuffle(expected)
    assert rows.tolist() == expected


@needs_shared
@pytest.mark.parametrize(("name", "rules"), [("kr-vs-kp", 20), ("tic-tac-toe", 8), ("haberman", 6), ("vote", 3)])
def test_finds_as_many_rules_as_weka(name, rules):
    dataset = shared_dataset(name)
    assert len(Ridor().fit(dataset.X, dataset.y).rules_) == rules
