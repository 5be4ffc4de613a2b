import numpy as np
import pytest
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeClassifier

from openmeta.errors import InputError
from tests.toy import toy_frame

FRAME = toy_frame()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"source": np.zeros((60, 3))}, "a file or a DataFrame"),
        ({"target": FRAME["class"]}, "the name of a column"),
        ({"folds": KFold(3)}, "not a splitter"),
        ({"folds": list(KFold(3).split(FRAME))}, "not a splitter"),
        ({"suite": " "}, "cannot be empty"),
    ],
)
def test_add_says_what_it_takes(lab, arguments, complaint):
    with pytest.raises(InputError, match=complaint):
        lab.add(**{"source": FRAME, "target": "class", "name": "toy"} | arguments)
    assert not lab.cache.exists()


def test_an_estimator_names_its_runs_in_an_analysis(lab):
    tree = DecisionTreeClassifier(max_depth=1)
    runs = lab.run(lab.add(FRAME, "class", name="toy", procedure="3"), [tree, "zeror"], jobs=1)
    assert lab.analyze("versus", tree, "zeror").table["gain"][0] == pytest.approx(100 * (runs["accuracy"][0] - 0.5))
    assert sorted(lab.analyze("compare", "toy", flows=[tree, "zeror"]).run_ids) == sorted(runs["run_id"])
    assert lab.meta_dataset(tree).scores.to_numpy().tolist() == [[runs["accuracy"][0]]]
