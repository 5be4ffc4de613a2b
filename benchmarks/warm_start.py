"""Warm-started SMAC against cold SMAC: python -m benchmarks.warm_start --cache DIR --out studies/advisor

The cache keeps every fit and search, so an interrupted run goes on, and only a changed warm start is run again.
"""

import argparse
import logging
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from openmeta.advice.knowledge import Knowledge, describe
from openmeta.advice.scoring import resampling_weights, with_interval
from openmeta.advice.warm_start import best_settings
from openmeta.analysis import charts
from openmeta.analysis.result import Result
from openmeta.analysis.tables import format_table
from openmeta.fit_cache import remembered
from openmeta.learners._catalogue import learner_class
from openmeta.learners.identity import fingerprint
from openmeta.memo import content_key, pack, remembering, unpack
from openmeta.store.store import Store
from openmeta.tuning import Tuner
from tests.shared_files import dataset_index, shared_dataset

LEARNERS = ("j48", "knn", "smo")
SETS, SEEDS, TRIALS, FOLDS = 20, 3, 60, 5
METHOD = f"""\
Validation accuracy in per cent, over {FOLDS} inner folds, as a mean of {SETS} datasets and {SEEDS} seeds.
The knowledge is the shipped table without the dataset and its variants. The aim is that a warm search has after
{TRIALS // 3} trials what a cold one has after {TRIALS}: a lead of zero or more. Its interval is for 95%, paired,
from resampling datasets with their variants. One dataset can carry a mean, so the lead is also given without the one
on which it is greatest. Warm settings are scored on all folds while a cold search races, so the table also counts
fits."""


def set_names(learner):
    """The first in the index that are quick enough. Unscaled, a large number costs `smo` seconds a fit."""
    rows = dataset_index().values()
    if learner != "smo":
        fit = (row for row in rows if row["filtering_standin"] == "1" and int(row["attributes"]) <= 40)
        return [row["name"] for row in fit if 200 <= int(row["rows"]) < 1000][:SETS]
    fit = (row["name"] for row in rows if 30 <= int(row["rows"]) <= 450 and int(row["classes"]) <= 7)
    tables = ((name, shared_dataset(name).X) for name in fit)
    return [name for name, X in tables if not (np.abs(X.values[:, X.cardinalities == 0]) > 10).any()][:SETS]


def tuner(learner, seed, trials, warm_start=False):
    return Tuner(learner_class(learner)(), trials=trials, folds=FOLDS, random_state=seed, warm_start=warm_start)


def curves(search, dataset):
    """After each trial, the best validation accuracy and the fits so far."""

    def run():
        labelled = dataset.y >= 0
        trials = search.fit(dataset.X.take(labelled), dataset.y[labelled]).trials_
        scores = [trial.score if trial.status == "ok" else 0 for trial in trials]
        return pack(np.maximum.accumulate(scores), np.cumsum([trial.folds for trial in trials]))

    return unpack(remembered(content_key("search", fingerprint(search), dataset.hash), run)[0])


def searches(learner, knowledge):
    """A row per dataset, start and trial, with means over the seeds."""
    frames = []
    for name in set_names(learner):
        dataset = shared_dataset(name)
        row = describe(dataset)
        settings, _ = best_settings(tuner(learner, 1, 1), row, knowledge.apart_from(row), {})
        for start, options in {"cold": (TRIALS,), "warm": (TRIALS // 3, settings)}.items():
            found = [curves(tuner(learner, seed, *options), dataset) for seed in range(1, SEEDS + 1)]
            accuracy, fits = np.mean(found, axis=0)
            columns = {"trial": np.arange(len(fits)) + 1, "accuracy": 100 * accuracy, "fits": fits}
            frames.append(pd.DataFrame({"learner": learner, "dataset": name, "start": start, **columns}))
    return pd.concat(frames)


def summarised(learner, rows):
    ends = rows.groupby(["start", "dataset"]).last()
    leads = ends["accuracy"]["warm"] - ends["accuracy"]["cold"]
    weights = resampling_weights(np.array([dataset_index()[name]["group"] for name in leads.index]))
    means = rows.groupby(["start", "trial"])[["accuracy", "fits"]].mean()
    cold, warm = means["accuracy"]["cold"], means["accuracy"]["warm"]
    return {
        "learner": learner,
        "default": cold[1],
        f"cold after {TRIALS // 3}": cold[TRIALS // 3],
        f"cold after {TRIALS}": cold[TRIALS],
        f"warm after {TRIALS // 3}": warm.iloc[-1],
        **{name: value[0] for name, value in with_interval("lead", (weights @ leads.to_numpy())[:, None]).items()},
        "lead without the greatest": leads.drop(leads.idxmax()).mean(),
        "cold trials to match": str(next(iter(cold.index[cold >= warm.iloc[-1]]), f"over {TRIALS}")),
        "cold fits": round(means["fits"]["cold"].iloc[-1]),
        "warm fits": round(means["fits"]["warm"].iloc[-1]),
    }


def draw(rows, figure):
    charts.start(figure, f"Best validation accuracy so far, as a mean of {SETS} datasets and {SEEDS} seeds", 3.4)
    for axes, (learner, own) in zip(figure.subplots(1, len(LEARNERS)), rows.groupby("learner"), strict=True):
        means = own.groupby(["start", "trial"])["accuracy"].mean()
        for start in ("warm", "cold"):
            axes.plot(means[start], label=start)
        axes.axhline(means["cold"][TRIALS], color="grey", linestyle=":", label=f"cold after {TRIALS}")
        axes.set(title=learner, xlabel="trials", ylabel="per cent")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, required=True, help="a cache without runs")
    parser.add_argument("--out", type=Path, help="a folder for warm-start.md and its figure")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    with Store(arguments.cache) as store, remembering(store.memo):
        knowledge = Knowledge.of(store)
        rows = pd.concat(searches(learner, knowledge) for learner in LEARNERS)
    table = pd.DataFrame(summarised(learner, own) for learner, own in rows.groupby("learner"))
    is_met = table["lead"] >= 0
    verdicts = [f"{'met' if met else 'missed'} for {name}" for name, met in zip(table["learner"], is_met, strict=True)]
    summary = f"The aim is {', '.join(verdicts)}."
    print(format_table(table, "markdown"), summary, sep="\n")
    if arguments.out:
        figure = Result("", summary, table, partial(draw, rows), (), (), "").svg()
        (arguments.out / "figures").mkdir(parents=True, exist_ok=True)
        (arguments.out / "figures/warm-start.svg").write_text(figure, encoding="utf-8")
        sets = [f"- `{learner}`: {', '.join(f'`{name}`' for name in set_names(learner))}" for learner in LEARNERS]
        parts = ["# Warm starts", f"**{summary}**", "![Warm and cold searches](figures/warm-start.svg)", METHOD]
        parts += [format_table(table, "markdown"), "The datasets:", "\n".join(sets)]
        (arguments.out / "warm-start.md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")
    raise SystemExit(not is_met.all())


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
