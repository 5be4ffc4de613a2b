"""What sharing work between settings saves in the papers' studies: python -m benchmarks.shared_work

Each study's experiments on one repeat of ten folds run twice on the same datasets, in fresh caches: as usual, and with
no room to keep what settings have in common. A filter's verdicts and a search's fits are remembered both times.
"""

import argparse
import tempfile
import time
from pathlib import Path
from unittest import mock

import pandas as pd

from openmeta import Lab, reuse
from openmeta.runner.warmup import warm_up
from openmeta.study.file import read_study
from tests.shared_files import SHARED, dataset_index

STUDIES = Path(__file__).parents[1] / "studies"
SHARING, ALONE = "sharing", "alone"


def lab_with(folder, names):
    lab = Lab(folder)
    for name in names:
        entry = dataset_index()[name]
        ignored = [column for column in entry["ignore_attributes"].split(";") if column]
        lab.add(SHARED / "datasets" / entry["file"], entry["target"], name=name, ignore=ignored)
    return lab


def measure(study, names, folder):
    """A line per experiment. The two sides take turns, so that both meet the same load."""
    with lab_with(folder / SHARING, names) as sharing, lab_with(folder / ALONE, names) as alone:
        seen, known, task_ids = set(), sharing._store.tasks, sharing._selected(names, None, None)
        sharing._store.qualities.compute_missing(task_ids)
        for experiment in study.experiments:
            flows = [flow for flow in experiment.flows if flow.setup.key not in seen]
            tasks = [known.name(each) for each in known.meeting(task_ids, experiment.where)]
            if not (flows and tasks) or (experiment.procedure or study.main.procedure or "1x10") != "1x10":
                continue
            seen |= {flow.setup.key for flow in flows}
            warm_up([flow.estimator for flow in flows])
            line, scores = {"from": flows[0].setup.expression[:40], "runs": len(flows) * len(tasks)}, []
            for side, lab, room in ((SHARING, sharing, reuse._MOST_BYTES), (ALONE, alone, 0)):
                with mock.patch.object(reuse, "_MOST_BYTES", room):
                    started = time.process_time()
                    runs = lab.run(tasks, [flow.setup.expression for flow in flows], jobs=1)
                line |= {side: time.process_time() - started, f"charged, {side}": runs["cpu_seconds"].sum()}
                scores.append(runs.set_index(["task", "setup"])[["accuracy", "log_loss"]].sort_index().fillna(-1))
            yield line | {"runs that differ": (scores[0] != scores[1]).any(axis=1).sum()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=["glass", "heart-c"], metavar="SET")
    parser.add_argument("--studies", nargs="+", default=["experiment-database", "filter-or-tune"], metavar="STUDY")
    arguments = parser.parse_args()
    for name in arguments.studies:
        with tempfile.TemporaryDirectory() as folder:
            table = pd.DataFrame(measure(read_study(STUDIES / name), arguments.sets, Path(folder))).set_index("from")
        table.loc["all"] = table.sum()
        table["times as fast"] = table[ALONE] / table[SHARING]
        print(f"{name}, in CPU seconds\n{table.round(2).to_string()}\n", flush=True)


if __name__ == "__main__":
    main()
