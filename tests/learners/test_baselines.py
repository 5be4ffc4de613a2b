import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier

from openmeta.data.splits import make_splits
from openmeta.learners import LDA, QDA, ExtraTrees, HistGradientBoosting
from tests.shared_files import shared_dataset


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (
            HistGradientBoosting(rounds=4, max_leaves=3, l2=2),
            HistGradientBoostingClassifier(max_iter=4, max_leaf_nodes=3, l2_regularization=2),
        ),
        (ExtraTrees(trees=4, min_leaf=5), ExtraTreesClassifier(4, min_samples_leaf=5, random_state=1)),
        (LDA(shrinkage=1e-8), LinearDiscriminantAnalysis(solver="lsqr")),
        (QDA(shrinkage=1e-8), QuadraticDiscriminantAnalysis(solver="eigen")),
    ],
)
def test_numeric_data_gets_the_answers_of_scikit_learn(ours, theirs):
    X, y = load_iris(return_X_y=True)
    np.testing.assert_allclose(ours.fit(X, y).predict_proba(X), theirs.fit(X, y).predict_proba(X), atol=1e-4)


def test_qda_takes_hundreds_of_labels_that_a_class_lacks():
    dataset = shared_dataset("cylinder-bands")
    split = make_splits(dataset).folds[0]
    model = QDA().fit(dataset.X.take(split.train), dataset.y[split.train])
    assert model.score(dataset.X.take(split.test), dataset.y[split.test]) > 0.7


@pytest.mark.parametrize("learner", [LDA, QDA])
def test_discriminants_take_more_inputs_than_rows_and_a_class_of_one_row(learner):
    X, y = np.random.default_rng(0).random((7, 30)), list("aaabbbc")
    assert learner().fit(X, y).predict(X).tolist() == y
