"""What each analysis costs on a large database: `python -m benchmarks.analyses [--runs N] [--keep DIR] [NAME...]`.

The database is synthetic, in the shape of Vanschoren, Pfahringer and Holmes's: on each dataset 60 flows at their
defaults, one-parameter sweeps, 1,000 or more random settings of three flows, and learning curves. More runs are more
datasets. Each analysis runs in a process of its own, and is timed from the call to the finished SVG. Beside
it, SQLite finds the best accuracy of each flow on each task among the same runs.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from openmeta.analysis.catalogue import analyze, find_analysis
from openmeta.flows.setup import Setup
from openmeta.store.store import Store

CALLS = {
    "versus": ("versus", ["j48", "oner"], {}),
    "versus, best": ("versus", ["j48", "oner"], {"pick": "best"}),
    "meta-tree": ("meta-tree", ["j48", "oner"], {}),
    "compare": ("compare", ["data-1"], {}),
    "parameter": ("parameter", ["j48", "a"], {"by": "NumberOfInstances"}),
    "best-parameter": ("best-parameter", ["j48", "a"], {}),
    "importance": ("importance", ["j48"], {}),
    "ranking": ("ranking", [], {}),
    "ranking, best": ("ranking", [], {"pick": "best"}),
    "ranking, best, 4 measures": (
        "ranking",
        [],
        {"pick": "best", "measures": ["accuracy", "macro_f_measure", "macro_precision", "macro_recall"]},
    ),
    "significance": ("significance", [], {}),
    "time": ("time", [], {}),
    "learning-curve": ("learning-curve", [], {}),
    "bias-variance": ("bias-variance", [], {}),
    "bias-variance, by size": ("bias-variance", [], {"by": "NumberOfInstances"}),
    "trend": ("trend", ["year"], {"flow": "j48", "over": "oner"}),
}
SCORES = ("accuracy", "macro_f_measure", "macro_precision", "macro_recall", "kappa", "auc", "f_measure", "precision")
RUNS_PER_DATASET = 5814  # 86 datasets make the paper's 500,000
FLOWS = ["zeror", "oner", "j48", "bagging(j48)", *(f"learner_{number}" for number in range(56))]
DEFAULTS = {"a": 1.0, "b": 1.0, "c": 1.0, "d": 1.0}


def setups(random: np.random.Generator) -> list[tuple[Setup, int, float]]:
    """Each with its flow's number and what its settings cost in accuracy."""

    def of(number: int, **changed: float) -> tuple[Setup, int, float]:
        flow, values = FLOWS[number], DEFAULTS | changed
        expression = f"{flow}({', '.join(f'{name}={value}' for name, value in changed.items())})" if changed else flow
        cost = 0.01 * np.log10(values["a"] / 3) ** 2 + 0.004 * np.log10(values["b"]) ** 2
        return Setup(flow, expression, "1", values, is_default=not changed), number, cost

    def step(number: int, percent: int) -> tuple[Setup, int, float]:
        flow = FLOWS[number]
        expression, base = f"downsample({flow}, percent={percent})", {"base_learner": flow}
        setup = Setup(f"downsample({flow})", expression, "1", {"percent": percent}, False, "downsample", base)
        return setup, number, (1 + number % 5) * 0.015 * np.log(100 / percent)

    swept = [float(f"{value:.3g}") for value in np.geomspace(0.01, 100, 20)]
    found = [of(number) for number in range(len(FLOWS))]
    found += [of(number, **{name: value}) for number in range(1, 8) for name in DEFAULTS for value in swept]
    found += [step(number, percent) for number in range(len(FLOWS)) for percent in range(10, 100, 10)]
    while len(found) < RUNS_PER_DATASET:
        found.append(of(1 + len(found) % 3, **{name: 10 ** random.uniform(-2, 2) for name in DEFAULTS}))
    return found


def build(folder: Path, runs: int) -> None:
    random = np.random.default_rng(0)
    with Store(folder) as store, store.transaction() as connection:
        made, numbers, costs = zip(*setups(random), strict=True)
        setup_ids, flows = [store.setups.add(setup) for setup in made], np.array(numbers)
        skill, bias_share = np.r_[0, 0.5, 0.8, 0.9, random.uniform(0.4, 0.95, 56)], random.uniform(0.3, 0.9, 60)
        slowness = 10 ** (4 * skill + random.normal(-4, 0.5, 60))
        columns = [*SCORES, "cpu_seconds", "kw_bias", "kw_variance"]
        insert = (
            "INSERT INTO run (task_id, setup_id, origin, origin_key, protocol, status, created, versions, "
            f"{', '.join(columns)}) VALUES (?, ?, 'local', '', 'standard', 'ok', '2020-01-31 12:00:00', "
            f"""'{{"openmeta": "0.1", "numpy": "2.0", "scikit-learn": "1.9"}}', {", ".join("?" * len(columns))})"""
        )
        for number in range(1, round(runs / RUNS_PER_DATASET) + 1):
            task_id = store.tasks.stub("openml.org", number, number, f"data-{number}")
            rows, classes = int(10 ** random.uniform(2, 5)), int(random.integers(2, 12))
            qualities = {f"Quality{each}": random.normal() for each in range(53)}
            qualities |= {"NumberOfInstances": rows, "NumberOfClasses": classes}
            qualities["NumberOfFeatures"] = int(10 ** random.uniform(0.5, 2.5))
            store.qualities.put(store.tasks.dataset_id(task_id), "openml.org", qualities)
            store.tasks.set_properties(task_id, {"year": int(random.integers(1985, 2008))})
            floor = 1 / classes
            accuracy = floor + (0.95 - floor) * (skill * random.normal(1, 0.07, 60))[flows] - np.array(costs)
            scores = np.clip(accuracy[:, None] + random.normal(0, 0.1 / rows**0.5, (len(flows), len(SCORES))), 0, 1)
            error, share = 1 - scores[:, 0], (bias_share ** (3 / np.log10(rows)))[flows]
            values = np.column_stack([scores, slowness[flows] * rows / 100, error * share, error * (1 - share)])
            connection.executemany(
                insert, [(task_id, setup_id, *row) for setup_id, row in zip(setup_ids, values.tolist(), strict=True)]
            )


def rows_read(label: str) -> str:
    """Return the condition on `results` for the runs that a call needs."""
    name, arguments, options = CALLS[label]
    if special := {"compare": "task_id = 1", "learning-curve": "learner = 'downsample'"}.get(name):
        return special
    flows = [f"'{each}'" for each in (*arguments, *options.values()) if each in FLOWS]
    at_defaults = "pick" not in options and name not in ("parameter", "best-parameter", "importance")
    return " AND ".join([f"flow IN ({', '.join(flows)})"] * bool(flows) + ["is_default"] * at_defaults) or "TRUE"


def measure(folder: Path, label: str) -> None:
    name, arguments, options = CALLS[label]
    for module in ("openmeta.analysis.charts", "scipy.stats", find_analysis(name).function.__module__):
        import_module(module)
    loaded = time.process_time()
    with Store(folder) as store:
        result = analyze(store, name, *arguments, **options)
    answered = time.process_time()
    result.svg()
    drawn = time.process_time()
    mebibytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    with Store(folder) as store:
        started = time.process_time()
        store.rows(f"SELECT task, flow, max(accuracy) FROM results WHERE {rows_read(label)} GROUP BY task, flow")
        grouping = time.process_time() - started
    print(json.dumps([loaded, answered - loaded, drawn - answered, drawn - loaded, grouping, mebibytes]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these analyses")
    parser.add_argument("--runs", type=int, default=500_000)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="build the database here, or use the one that is")
    parser.add_argument("--one", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.one:
        return measure(given.keep, given.one)
    with TemporaryDirectory() as scratch:
        folder = given.keep or Path(scratch)
        if not (folder / "openmeta.db").exists():
            build(folder, given.runs)
        with Store(folder) as store:
            print(f"{store.database.value('SELECT count(*) FROM run'):,} runs; CPU seconds, and peak memory")
        print(f"{'':28}{'imports':>8}{'answer':>8}{'figure':>8}{'both':>8}{'SQLite':>8}{'MiB':>8}")
        for label, (name, _, _) in CALLS.items():
            if name in given.names or not given.names:
                command = [sys.executable, "-m", "benchmarks.analyses", "--keep", str(folder), "--one", label]
                *seconds, memory = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
                print(f"{label:28}{''.join(f'{each:8.2f}' for each in seconds)}{memory:8.0f}", flush=True)


if __name__ == "__main__":
    main()
