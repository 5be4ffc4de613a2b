import json

import numpy as np
import pandas as pd

LINEAR = "encode(sklearn.linear_model.LogisticRegression)"
QUICK = [
    "lightgbm(n_estimators=60, num_leaves=4, subsample=0.8, subsample_freq=1, early_stopping_rounds=5)",
    "target_encode(xgboost(n_estimators=20, max_depth=2, subsample=0.8, early_stopping_rounds=5))",
    "catboost(iterations=20, learning_rate=0.3, depth=3, early_stopping_rounds=5)",
    "network(width=8, rounds=30, dropout=0.1, early_stopping_rounds=5)",
    "kernel_ridge(centres=100)",
    "target_encode(sklearn.ensemble.ExtraTreesClassifier(n_estimators=5))",
    LINEAR,
]


def portfolio_of(folder, setups):
    """Write a portfolio of these classifiers, and of the like regressors."""
    regressors = [each.replace("LogisticRegression", "Ridge").replace("Classifier", "Regressor") for each in setups]
    kinds, cost = {"classification": setups, "regression": regressors}, {"seconds": 0.01}
    cost |= dict.fromkeys(("rows", "attributes", "outputs"), 1)
    orders = {f"{size} {kind}": own for kind, own in kinds.items() for size in ("small", "large")}
    costs = {kind: dict.fromkeys(own, cost) for kind, own in kinds.items()}
    (path := folder / "portfolio-of-test.json").write_text(
        json.dumps({"datasets": [], "orders": orders, "costs": costs})
    )
    return path


def mixed_table(classes, rows=200, seed=0):
    """Numbers with gaps and labels, and a target of so many classes, or of numbers."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(rows, 3)), columns=["noise", "signal", "bend"])
    X["colour"] = random.choice(["01", "1", "NA", "red"], rows)
    value = 2 * X["signal"] + X["bend"].abs() + (X["colour"] == "01") + random.normal(0, 0.7, rows) - 1
    X.loc[::9, "noise"] = np.nan
    edges = [0] if classes == 2 else [-1, 1]
    return X, np.array(["low", "mid", "top"])[np.digitize(value, edges)] if classes else value.to_numpy()
