"""A booster's run against its library called directly: `python -m benchmarks.boosters INDEX [NAME...]`.

Both fit and predict the same holdout with the same settings, in turn, and the least of three CPU times counts.
Ours is the `cpu_seconds` of a stored run. The library gets a DataFrame with categoricals, prepared beforehand.
"""

import sys
import time
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from openmeta import Lab
from openmeta.data.task import Task
from openmeta.flows.resolve import resolve

FLOWS = {"xgboost": "XGB", "lightgbm": "LGBM", "catboost(iterations=100)": "CatBoost"}
SETS = ("churn", "cpu-act", "htru2", "in-vehicle-coupon", "diamonds")


def directly(flow: str, task: Task) -> tuple[np.ndarray, float]:
    booster, dataset, split = resolve(flow).estimator, task.dataset, task.splits.folds[0]
    X, settings, of_classes = dataset.X.to_frame(), booster.library_parameters(), dataset.target.is_nominal
    X.columns = [f"x{place}" for place in range(X.shape[1])]
    nominal, threads = list(X.select_dtypes("category")), {}
    if booster.library == "catboost":
        X = X.assign(**{name: X[name].cat.codes.astype(np.int32) for name in nominal})
        settings |= {"cat_features": nominal, "verbose": False, "allow_writing_files": False}
        threads = {"thread_count": 1}
    elif booster.library == "xgboost":
        settings |= {"enable_categorical": True}
    cls = getattr(import_module(booster.library), FLOWS[flow] + ("Classifier" if of_classes else "Regressor"))
    train, y, test = X.iloc[split.train], dataset.y[split.train], X.iloc[split.test]
    started = time.process_time()
    model = cls(**settings).fit(train, y)
    output = (model.predict_proba if of_classes else model.predict)(test, **threads)
    return output, time.process_time() - started


def main(index: Path, names: list[str]) -> None:
    entries, rows = pd.read_csv(index).set_index("name"), []
    with TemporaryDirectory() as folder, Lab(folder) as lab:
        for name, entry in entries.loc[names].iterrows():
            lab.add(index.parent / entry["file"], entry["target"], kind=entry["kind"], procedure="holdout33")
            task = lab._store.tasks.load(lab._store.tasks.select([name])[0])
            for flow in FLOWS:
                ours, theirs = [], []
                for _ in range(3):
                    run = lab.run([name], [flow], jobs=1).iloc[0]
                    stored = lab._store.runs.predictions(int(run["run_id"]))
                    lab.delete_runs(runs=[int(run["run_id"])])
                    output, seconds = directly(flow, task)
                    ours.append(run["cpu_seconds"])
                    theirs.append(seconds)
                rows.append(
                    (name, flow, min(ours), min(theirs), min(ours) / min(theirs), abs(stored.output - output).max())
                )
    print(pd.DataFrame(rows, columns=["set", "flow", "ours", "library", "ratio", "largest difference"]).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or list(SETS))
