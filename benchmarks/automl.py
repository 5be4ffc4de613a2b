"""`fit` against FLAML, AutoGluon and default CatBoost, each on one core with the same split.

    python -m benchmarks.automl INDEX [--cache DIR] [--flaml PYTHON] [--autogluon PYTHON] [--systems S] [--sets NAME]

The sets are dealt into five parts, each with its variants, and a part's portfolio is learned without it. Those are
kept beside the results; `--cache`, with the runs of `studies/portfolio`, learns them anew. The two PYTHONs are of
environments with `flaml[automl]` and `autogluon.tabular`, and `pyarrow`. A third of each set is held out, by its groups
or its time. Results are added to benchmarks/results/automl.csv as they arrive, and what is there is not run again.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.automl_peers import TARGET
from openmeta.advice.knowledge import Knowledge
from openmeta.advice.portfolio import Evidence, gather, learn_portfolio
from openmeta.data.readers import read_dataset
from openmeta.data.task import Dataset
from openmeta.learners._threads import THREAD_VARIABLES
from openmeta.measures.catalogue import MEASURES
from openmeta.measures.scores import value_of
from openmeta.store.store import Store

RESULTS = Path(__file__).with_name("results") / "automl.csv"
PORTFOLIOS = RESULTS.with_name("automl-portfolios.json.gz")
PARTS = 5
MOST_BUDGETS = 10  # CatBoost has no budget, and can take an hour.
SYSTEMS = ("openmeta", "flaml", "autogluon", "autogluon_best", "catboost")


def write_split(dataset: Dataset, folder: Path) -> np.ndarray:
    """Write the training rows, the test rows without their labels, and the task; return the test labels."""
    rule, labels = dataset.X.rule, dataset.target.labels
    frame = dataset.X.to_frame().set_axis([f"x{place}" for place in range(dataset.X.shape[1])], axis=1)
    held = rule.held_out(dataset.y, 3, seed=2)
    frame[held].to_parquet(folder / "test.parquet")
    frame[TARGET] = pd.Categorical.from_codes(dataset.y, labels) if labels else dataset.y
    keyed = frame if rule.is_by_row else frame.assign(key=rule.keys).sort_values("key", kind="stable")
    keyed.drop(index=np.flatnonzero(held)).reset_index(drop=True).to_parquet(folder / "train.parquet")
    task = {"kind": dataset.target.task_kind, "classes": len(labels or ())}
    (folder / "task.json").write_text(json.dumps(task | {"rule": {} if rule.is_by_row else {rule.kind: "key"}}))
    return dataset.y[held]


def unrelated(evidence: list[Evidence], knowledge: Knowledge, names: set[str]) -> list[Evidence]:
    """Return the evidence of the datasets that share no name, group or contents with these."""
    datasets, groups = knowledge.datasets, knowledge.groups
    related = datasets[groups.isin(groups[~datasets["names"].map(names.isdisjoint)])]
    return [
        each
        for each in evidence
        if each.dataset not in {*related["name"]} and each.dataset.partition("/")[0] not in names
    ]


def write_portfolios(cache: str, index: pd.DataFrame) -> None:
    with Store(cache) as store:
        evidence, knowledge = gather(store, portable=True), Knowledge.stored(store)
    parts = []
    for _, sets in index.groupby(pd.factorize(index["group"])[0] % PARTS):
        portfolio = learn_portfolio(unrelated(evidence, knowledge, {*sets.index, *sets["group"]}))
        parts.append({"without": sets.index.tolist(), "portfolio": portfolio.model_dump()})
    PORTFOLIOS.write_bytes(gzip.compress(json.dumps(parts).encode(), mtime=0))


def portfolio_without(name: str) -> str:
    parts = json.loads(gzip.decompress(PORTFOLIOS.read_bytes()))
    return json.dumps(next(each["portfolio"] for each in parts if name in each["without"]))


def measure(system: str, python: str, folder: Path, seconds: float, dataset: Dataset, y: np.ndarray) -> dict:
    line = [python, Path(__file__).with_name("automl_peers.py"), system, folder, str(seconds)]
    environment = os.environ | dict.fromkeys(THREAD_VARIABLES, "1")
    limit = MOST_BUDGETS * seconds
    try:
        done = subprocess.run(
            line, env=environment, stdout=sys.stderr, stderr=subprocess.PIPE, text=True, timeout=limit
        )
    except subprocess.TimeoutExpired:
        return {"error": f"stopped after {limit:g} s"}
    if done.returncode:
        return {"error": done.stderr.strip().splitlines()[-1][:100].replace(str(folder), "")}
    loss = MEASURES["log_loss" if dataset.target.is_nominal else "rmse"]
    figures = json.loads((folder / "figures.json").read_text())
    output, labels = np.load(folder / "output.npy"), dataset.target.labels
    if output.shape != ((len(y), len(labels)) if labels else y.shape):
        return {"error": f"its predictions have the shape {output.shape}"} | figures
    return {"loss": value_of(loss, y, output, dataset.target)} | figures


def summary(results: pd.DataFrame) -> pd.DataFrame:
    """Return how `fit` at 30 seconds compares with each other system, on the sets where both gave a model."""
    results = results.assign(
        system=results["system"] + results["budget"].map(lambda each: f" {each:g} s" * (each != 30))
    )
    losses = results.pivot(index="set", columns="system", values="loss")
    peers = losses.filter(["flaml", "autogluon", "autogluon_best"])
    losses["the best peer"] = peers.dropna(how="all").min(axis=1)
    ratios = losses.rdiv(losses["openmeta"], axis=0)
    table = {"sets": ratios.count(), "ours is lower": (ratios < 1).sum(), "loss ratio": np.exp(np.log(ratios).mean())}
    return pd.DataFrame(table).join(
        results.groupby("system")["cpu_seconds"].agg(["median", "max"]).add_suffix(" CPU s")
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("index", type=Path)
    parser.add_argument("--cache")
    parser.add_argument("--flaml")
    parser.add_argument("--autogluon")
    parser.add_argument("--systems", nargs="*", choices=SYSTEMS, default=SYSTEMS)
    parser.add_argument("--sets", nargs="*")
    parser.add_argument("--budget", type=float, default=30)
    arguments = parser.parse_args()
    pythons = {"flaml": arguments.flaml, "autogluon": arguments.autogluon, "autogluon_best": arguments.autogluon}
    columns = ["set", "system", "budget", "loss", "seconds", "cpu_seconds", "ms_per_row", "peak_mib", "error"]
    if not RESULTS.exists():
        pd.DataFrame(columns=columns).to_csv(RESULTS, index=False)
    index = pd.read_csv(arguments.index).set_index("name").replace({np.nan: None})
    if arguments.cache:
        write_portfolios(arguments.cache, index)
    for name, entry in index.loc[arguments.sets or index.index].iterrows():
        roles = {"group": entry["group_column"], "time": entry["time_column"]}
        dataset = read_dataset(arguments.index.parent / entry["file"], entry["target"], kind=entry["kind"], **roles)
        for system in arguments.systems:
            key = {"set": name, "system": system, "budget": arguments.budget}
            if (pd.read_csv(RESULTS)[list(key)] == pd.Series(key)).all(axis=1).any():
                continue
            with TemporaryDirectory() as folder:
                y = write_split(dataset, Path(folder))
                if system == "openmeta":
                    Path(folder, "portfolio.json").write_text(portfolio_without(name))
                row = key | measure(
                    system, pythons.get(system) or sys.executable, Path(folder), arguments.budget, dataset, y
                )
            pd.DataFrame([row], columns=columns).to_csv(
                RESULTS, mode="a", header=False, index=False, float_format="%.6g"
            )
            print(row, file=sys.stderr)
    if "openmeta" in {*(results := pd.read_csv(RESULTS))["system"]}:
        print(summary(results).round(3).to_string())


if __name__ == "__main__":
    main()
