"""Write study.toml: seeded random settings of each family of learners.

python studies/portfolio/design.py
"""

import json
import math
import random
from pathlib import Path

STOP = "early_stopping_rounds"
# LightGBM's six settings that together do best in TabRepo's published results (Salinas and Erickson; Apache-2.0):
# extra_trees, colsample_bytree, min_child_samples and num_leaves. Their rates suit hours, so ours are drawn.
FROM_TABREPO = [
    (True, 0.86, 18, 72),
    (False, 0.73, 6, 121),
    (True, 0.8, 2, 24),
    (True, 0.84, 11, 105),
    (False, 0.83, 3, 52),
    (True, 0.93, 7, 22),
]


def call(name, *inner, **settings):
    def spelled(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key}: {spelled(each)}" for key, each in value.items()) + "}"
        return (
            f"{value:.2g}"
            if isinstance(value, float) and 1e-4 <= value < 100
            else str(value).replace("True", "true").replace("False", "false")
        )

    return f"{name}({', '.join([*inner, *(f'{key}={spelled(value)}' for key, value in settings.items())])})"


class Draws(random.Random):
    def log(self, low, high):
        value = math.exp(self.uniform(math.log(low), math.log(high)))
        return round(value) if isinstance(low, int) else value

    def encoded(self, flow, share):
        return call("target_encode", flow) if self.random() < share else flow

    def inputs(self):
        return {"scaling": self.choice(["standard", "standard", "quantile"]), "bins": self.choice([0, 0, 4, 8, 16])}


def lightgbm(draw, number, role):
    drawn = draw.random() < 0.4, draw.uniform(0.15, 0.9), draw.log(2, 50), draw.log(3, 64 if number < 16 else 200)
    extra, columns, rows, leaves = FROM_TABREPO[number // 3] if number % 3 == 0 and number < 18 else drawn
    rate = draw.log(0.03, 0.15) * (1.5 if extra else 1)
    more = {
        "max_bin": draw.choice([63, 255]),
        "max_cat_to_onehot": draw.choice([4, 32]),
        "min_data_per_group": draw.log(5, 100),
    }
    flow = call(
        "lightgbm",
        n_estimators=2000,
        learning_rate=rate,
        num_leaves=leaves,
        min_child_samples=rows,
        subsample=draw.choice([0.6, 0.8, 1.0]),
        subsample_freq=1,
        colsample_bytree=columns,
        reg_lambda=draw.log(0.01, 10.0),
        extra_trees=extra,
        **{STOP: 40},
        params=more,
    )
    return draw.encoded(flow, 0.25)


def xgboost(draw, number, role):
    flow = call(
        "xgboost",
        n_estimators=2000,
        learning_rate=draw.log(0.03, 0.15),
        max_depth=draw.randint(3, 9),
        min_child_weight=draw.log(0.1, 5.0),
        subsample=draw.uniform(0.6, 1),
        reg_lambda=draw.log(0.1, 10.0),
        **{STOP: 40},
        params={
            "colsample_bynode": draw.uniform(0.15, 0.7),
            "max_bin": draw.choice([64, 256]),
            "max_cat_to_onehot": draw.choice([4, 32]),
        },
    )
    return draw.encoded(flow, 0.25)


def catboost(draw, number, role):
    return call(
        "catboost",
        iterations=1500,
        learning_rate=draw.log(0.05, 0.15),
        depth=[6, 4, 7, 5][number % 4],
        l2_leaf_reg=draw.log(1.0, 10.0),
        one_hot_max_size=draw.choice([10, 32]),
        **{STOP: 50},
        params={
            "border_count": draw.choice([64, 128]),
            "max_ctr_complexity": 1,
            "leaf_estimation_iterations": draw.choice([1, 3]),
        },
    )


def network(draw, number, role):
    flow = call(
        "network",
        width=draw.choice([32, 64, 64, 128] if number < 20 else [32, 64, 128, 128, 256]),
        depth=draw.choice([1, 2, 2, 3, 3]),
        rounds=1500,
        batch=draw.choice([64, 128, 256]),
        learning_rate=draw.log(0.004, 0.03),
        decay=draw.log(0.02, 1.0),
        dropout=draw.choice([0.0, 0.0, 0.1, 0.3]),
        **draw.inputs(),
        **{STOP: 40},
    )
    return draw.encoded(flow, 0.2)


def kernel_ridge(draw, number, role):
    flow = call(
        "kernel_ridge",
        centres=draw.choice([400, 700, 1200] if number < 9 else [400, 700, 1200, 2000]),
        width=draw.log(0.6, 4.0),
        exponent=draw.choice([1.0, 1.0, 1.4, 1.8]),
        updates=[1, 0, 2, 3][number % 4],
        metric=draw.choice(["diagonal", "full"]),
        **draw.inputs(),
    )
    return draw.encoded(flow, 0.3)


def forest(draw, number, role):
    name = "RandomForest" if number % 3 == 1 else "ExtraTrees"
    features = draw.choice(["sqrt", 0.3] if name == "RandomForest" else ["sqrt", 0.5, 0.8])
    # A share of the rows, so that the trees of a large table stay small.
    leaf = draw.choice([0.0002, 0.0002, 0.0006, 0.002])
    flow = call(
        f"sklearn.ensemble.{name}{role}",
        n_estimators=draw.choice([50, 100]),
        min_samples_leaf=leaf,
        max_features=features,
    )
    return call("target_encode", flow) if number % 4 != 2 else flow


def linear(draw, number, role):
    strength = draw.log(0.3, 30.0)
    model = (
        call("sklearn.linear_model.Ridge", alpha=strength)
        if role == "Regressor"
        else call("sklearn.linear_model.LogisticRegression", C=3 / strength)
    )
    return call("encode", model, scaling=draw.inputs()["scaling"], bins=[0, 8, 4, 24][number % 4])


def neighbours(draw, number, role):
    model = call(
        f"sklearn.neighbors.KNeighbors{role}",
        n_neighbors=draw.log(3, 40),
        weights="distance",
        algorithm="brute",
        p=draw.choice([1, 2]),
    )
    return call("encode", model, scaling=draw.inputs()["scaling"])


# How many setups each has. A setup's draws depend only on its number, so a larger design holds this one.
FAMILIES = {network: 48, kernel_ridge: 32, forest: 14, linear: 12, neighbours: 8}
# A booster grows a tree per class, so a few datasets of many classes would take most of the time. Only the first few
# setups run on those: the number in all, and that number.
BOOSTERS = {lightgbm: (48, 10), xgboost: (14, 3), catboost: (5, 0)}
# The papers' learners and filters, which are for classes alone.
FILTERED = ["lightgbm", "lda", "network", "kernel_ridge(centres=400)", "random_forest(trees=50)"]
CLASSIC = [
    *("naive_bayes", "lda", "j48", "knn(k=5)", "random_forest(trees=50)", "bagging(j48)", "adaboost(j48)"),
    *(f"gfilter({flow}, members=[naive_bayes, j48, knn(k=5)], phi=0.7)" for flow in FILTERED),
]
# Made-up problems, and second forms of datasets that are there already.
LEFT_OUT = (
    *("kdd_synthetic_control", "car", "monks-problems-1_test", "monks-problems-2_test", "monks-problems-3_test"),
    *("anneal.ORIG", "colic.ORIG", "heart-h", "solar-flare_2", "mfeat-morphological"),
)
ANSWER = """\
No one setup does: by log loss, 57 different ones are best on 78 classification datasets, and none on more than four.
The lowest mean log loss, 0.341, is that of a CatBoost that takes 0.85 s. A LightGBM gets within 0.001 of it (95%
interval -0.004 to 0.007) in 0.12 s. Logistic regression on binned numbers takes 0.05 s, and is 0.027 behind (0.013 to
0.042). Each is the best of many settings on these same datasets, so all three are flattered a little.
"""
HEAD = f"""# Written by design.py.
title = "Which setups belong in a portfolio?"
answer = \"\"\"
{ANSWER}\"\"\"
description = "Boosters, networks, kernels, forests, linear models, neighbours and classic learners at random settings."
note = "A dataset of 15,000 rows or more is cut to 15,000, and any other to at most 4,500. A third of that is held out."
suite = "portfolio"
where = "NumberOfInstances >= 200 and dataset not in {LEFT_OUT}"
procedure = "holdout33"
timeout = 180"""
SIZES = {4500: "NumberOfInstances between 200 and 14999", 15000: "NumberOfInstances >= 15000"}
ANALYSES = """
[[analyses]]
name = "time"
title = "What does a low log loss cost?"
where = "kind = 'classification'"
measure = "log_loss"

[[analyses]]
name = "time"
title = "What does a low error of regression cost?"
where = "kind = 'regression'"
measure = "rmse"
"""


def setups(family, count, role):
    return [family(Draws(f"{family.__name__} {number}"), number, role) for number in range(count)]


def experiments(where, flows):
    for rows, size in SIZES.items():
        yield from ["", "[[experiments]]", f'where = "{where} and {size}"', f"max_rows = {rows}", "flows = ["]
        yield from [*(f"    {json.dumps(flow)}," for flow in flows), "]"]


if __name__ == "__main__":
    lines = [HEAD]
    for kind, role in (("classification", "Classifier"), ("regression", "Regressor")):
        flows = [flow for family, count in FAMILIES.items() for flow in setups(family, count, role)]
        flows += [flow for family, (_, first) in BOOSTERS.items() for flow in setups(family, first, role)]
        dear = [flow for family, (count, first) in BOOSTERS.items() for flow in setups(family, count, role)[first:]]
        if kind == "regression":
            lines += experiments("kind = 'regression'", flows + dear)
        else:
            lines += experiments("kind = 'classification' and NumberOfClasses <= 20", flows + CLASSIC)
            lines += experiments("kind = 'classification' and NumberOfClasses <= 7 and NumberOfFeatures <= 170", dear)
    Path(__file__).with_name("study.toml").write_text("\n".join([*lines, ANALYSES]), encoding="utf-8")
