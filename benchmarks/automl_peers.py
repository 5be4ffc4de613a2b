"""One system's fit to one split, in whatever environment has that system. `benchmarks.automl` calls it.

python benchmarks/automl_peers.py SYSTEM FOLDER SECONDS
"""

import json
import resource
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

TARGET = "target"


def cpu_seconds() -> float:
    return sum(sum(resource.getrusage(each)[:2]) for each in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def openmeta(train: pd.DataFrame, task: dict, seconds: float, folder: Path):
    from openmeta import AutoClassifier, AutoRegressor
    from openmeta.data.readers import dataset_from_frame

    yield
    dataset = dataset_from_frame(train, TARGET, guess_ids=False, kind=task["kind"], **task["rule"])
    cls = AutoClassifier if task["classes"] else AutoRegressor
    model = cls(budget=seconds, portfolio=str(folder / "portfolio.json")).fit(dataset.X, dataset.y)
    print(model.setups_.dropna(subset="score").drop(columns="dropped").to_string(), model.estimate_, sep="\n")
    yield model.predict_output


def flaml(train: pd.DataFrame, task: dict, seconds: float, folder: Path):
    from flaml import AutoML

    yield
    model, rule = AutoML(), task["rule"]
    split = {"split_type": "group", "groups": train[rule["group"]].to_numpy()} if "group" in rule else {}
    model.fit(
        train.drop(columns=[TARGET, *rule.values()]),
        train[TARGET].cat.codes if task["classes"] else train[TARGET],
        task=task["kind"],
        metric="log_loss" if task["classes"] else "rmse",
        time_budget=seconds,
        n_jobs=1,
        seed=1,
        verbose=0,
        **{"split_type": "time"} if "time" in rule else split,
    )
    yield model.predict_proba if task["classes"] else model.predict


def autogluon(train: pd.DataFrame, task: dict, seconds: float, folder: Path, **options):
    from autogluon.tabular import TabularPredictor

    yield
    kind = {0: "regression", 2: "binary"}.get(task["classes"], "multiclass")
    measure, rule, rows = (
        "log_loss" if task["classes"] else "rmse",
        task["rule"],
        train.drop(columns=task["rule"].values()),
    )
    if task["classes"]:
        rows[TARGET] = rows[TARGET].cat.codes
    settings = {}
    if rule and not options:  # Related or later rows are validated on apart from the rest.
        keys = train[next(iter(rule.values()))].rank(method="dense")
        held = keys % 5 == 0 if "group" in rule else keys > keys.quantile(0.8)
        rows, options = rows[~held], {"tuning_data": rows[held]}
    elif "group" in rule:
        rows["fold"], settings = train[rule["group"]].rank(method="dense").astype(int) % 5, {"groups": "fold"}
    model = TabularPredictor(TARGET, kind, measure, str(folder / "models"), verbosity=1, **settings)
    model.fit(rows, time_limit=seconds, num_cpus=1, num_gpus=0, **options)
    yield lambda test: model.predict_proba(test).sort_index(axis=1) if task["classes"] else model.predict(test)


def autogluon_best(*arguments):
    return autogluon(*arguments, presets="best_v150", ag_args_ensemble={"fold_fitting_strategy": "sequential_local"})


def catboost(train: pd.DataFrame, task: dict, seconds: float, folder: Path):
    from openmeta.data.readers import dataset_from_frame
    from openmeta.learners import CatBoost

    yield
    dataset = dataset_from_frame(train, TARGET, guess_ids=False, kind=task["kind"], **task["rule"])
    yield CatBoost().fit(dataset.X, dataset.y).predict_output


if __name__ == "__main__":
    system, folder, seconds = globals()[sys.argv[1]], Path(sys.argv[2]), float(sys.argv[3])
    train, test = (pd.read_parquet(folder / f"{part}.parquet") for part in ("train", "test"))
    steps = system(train, json.loads((folder / "task.json").read_text()), seconds, folder)
    next(steps)  # Importing is start-up.
    started = time.monotonic(), cpu_seconds()
    predict = next(steps)
    fitted = time.monotonic(), cpu_seconds()
    np.save(folder / "output.npy", np.asarray(predict(test), float))
    figures = {
        "seconds": fitted[0] - started[0],
        "cpu_seconds": fitted[1] - started[1],
        "ms_per_row": 1000 * (time.monotonic() - fitted[0]) / len(test),
        "peak_mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }
    (folder / "figures.json").write_text(json.dumps(figures))
