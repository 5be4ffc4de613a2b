"""What the tests that run over the whole catalogue share."""

import numpy as np
import pandas as pd
import pytest

from openmeta.learners._catalogue import CATALOGUE, learner_class

every_learner = pytest.mark.parametrize("name", CATALOGUE)

_LESS_WORK = {
    "mlp": {"epochs": 30},
    "random_forest": {"trees": 5},
    "bagging": {"members": 4},
    "adaboost": {"rounds": 5},
    "logitboost": {"rounds": 3},
    "raced_logitboost": {"min_chunk": 10, "max_chunk": 40, "validation": 20},
    "hist_gradient_boosting": {"rounds": 3, "learning_rate": 0.5, "min_leaf": 3, "max_leaves": 6},
    "extra_trees": {"trees": 4},
    **{name: {"members": 3} for name in ("rotation_forest", "random_subspace", "random_committee", "dagging")},
    "decorate": {"rounds": 3},
    "spegasos": {"epochs": 50},
    "stacking": {"folds": 3},
    "catboost": {"iterations": 10, "learning_rate": 0.5, "depth": 3},
    "lightgbm": {"n_estimators": 10, "learning_rate": 0.5, "min_child_samples": 3},
    "xgboost": {"n_estimators": 10},
}


def quick(name, **changes):
    """The learner with small ensembles and few epochs."""
    return learner_class(name)(**_LESS_WORK.get(name, {}) | changes)


def mixed_frame(rows=90, seed=0, missing=0.1):
    """Numbers, labels and gaps, and one of three classes that depends on them with a little noise."""
    random = np.random.RandomState(seed)  # Unlike the newer generator, its stream is frozen.
    length, count = random.normal(size=rows).round(2), random.randint(8, size=rows).astype(float)
    colour, shape = random.randint(4, size=rows), random.randint(2, size=rows)
    score = length + count / 3 + (colour == 1) - shape / 2 + random.normal(scale=0.4, size=rows)
    X = pd.DataFrame(
        {
            "length": length,
            "colour": pd.Categorical.from_codes(colour, ["blue", "green", "red", "white"]),
            "count": count,
            "shape": pd.Categorical.from_codes(shape, ["round", "square"]),
            "noise": random.uniform(size=rows).round(3),
        }
    )
    return X.mask(random.uniform(size=X.shape) < missing), np.array(["low", "mid", "top"])[
        np.digitize(score, [0.6, 1.8])
    ]
