"""Warm-started SMAC against cold SMAC: python -m benchmarks.warm_start --cache DIR

It gives the best validation accuracy in per cent after 20 trials of 5 inner folds, as a mean of 20 datasets, each held
out of the shipped table with its variants. The lead's interval is for 95%, paired, from resampling the datasets.
Warm settings are scored on all folds while a cold search races, so the fits are counted too.
"""

import argparse
import logging
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from openmeta.advice.knowledge import Knowledge, describe
from openmeta.advice.scoring import resampling_weights, with_interval
from openmeta.advice.warm_start import best_settings
from openmeta.analysis.tables import format_table
from openmeta.learners._catalogue import learner_class
from openmeta.memo import remembering
from openmeta.store.store import Store
from openmeta.tuning import Tuner
from tests.shared_files import dataset_index, shared_dataset

LEARNERS = ("j48", "knn", "smo")
SETS, TRIALS, FOLDS = 20, 20, 5


def set_names(learner):
    """The first in the index that are quick enough. Unscaled, a large number costs `smo` seconds a fit."""
    rows = dataset_index().values()
    if learner != "smo":
        fit = (row for row in rows if row["filtering_standin"] == "1" and int(row["attributes"]) <= 40)
        return [row["name"] for row in fit if 200 <= int(row["rows"]) < 1000][:SETS]
    fit = (row["name"] for row in rows if 30 <= int(row["rows"]) <= 450 and int(row["classes"]) <= 7)
    tables = ((name, shared_dataset(name).X) for name in fit)
    return [name for name, X in tables if not (np.abs(X.values[:, X.cardinalities == 0]) > 10).any()][:SETS]


def searches(learner, knowledge):
    for name in set_names(learner):
        dataset = shared_dataset(name)
        dataset, others = dataset.take(dataset.labelled), knowledge.apart_from(describe(dataset))
        search = Tuner(learner_class(learner)(), trials=TRIALS, folds=FOLDS)
        row = {"group": dataset_index()[name]["group"]}
        for start, settings in {"cold": False, "warm": best_settings(search, others, {})[0]}.items():
            trials = search.set_params(warm_start=settings).fit(dataset.X, dataset.y).trials_
            row[start] = 100 * max(trial.score for trial in trials if trial.status == "ok")
            row[f"{start} fits"] = sum(trial.folds for trial in trials)
        yield row | {"default": 100 * trials[0].score}


def summarised(learner, rows):
    leads = resampling_weights(rows.pop("group").to_numpy()) @ (rows["warm"] - rows["cold"]).to_numpy()
    lead = {name: value[0] for name, value in with_interval("lead", leads[:, None]).items()}
    return {"learner": learner, **rows.mean(), **lead}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, required=True, help="it keeps the fits, so an interrupted run goes on")
    logging.disable(logging.WARNING)
    with Store(parser.parse_args().cache) as store, remembering(store.memo):
        rows = [summarised(each, pd.DataFrame(searches(each, Knowledge.shipped()))) for each in LEARNERS]
    print(format_table(pd.DataFrame(rows)))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
