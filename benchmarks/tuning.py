"""SMAC's own overhead, and SMAC against random search: python -m benchmarks.tuning"""

import argparse
import resource
import time

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from openmeta.analysis.tables import format_table
from openmeta.learners._catalogue import learner_class
from openmeta.memo import remembering
from openmeta.tuning import Tuner
from openmeta.tuning.smac_proposals import by_smac
from openmeta.tuning.spaces import Space
from tests.shared_files import dataset_index, shared_dataset

MOST_OVERHEAD_MS = 40
MOST_MEMORY_MIB = 1024


def overhead_ms(learner: str, steps: int) -> float:
    """CPU time per ask and tell, on a smooth cost with noise that takes no time to compute."""
    source = by_smac(Space(learner_class(learner)()).configurations, seed=1)
    noise = np.random.default_rng(0).normal(scale=0.01, size=steps)
    start = time.process_time()
    configuration = next(source)
    for step in range(steps):
        configuration = source.send(np.nanmean((configuration.get_array() - 0.3) ** 2) + noise[step])
    return 1000 * (time.process_time() - start) / steps


def validation_accuracies(learner: str, names: list[str], trials: int, seeds: int) -> pd.DataFrame:
    """A row per set, in per cent, averaged over seeds. Both methods race, on the same folds."""
    rows = []
    for name in names:
        dataset = shared_dataset(name)
        X, y = dataset.X.take(dataset.y >= 0), dataset.y[dataset.y >= 0]
        for seed in range(1, seeds + 1):
            with remembering():
                smac, random = (
                    Tuner(learner_class(learner)(), trials=trials, method=method, random_state=seed).fit(X, y)
                    for method in ("smac", "random")
                )
            scores = {"default": smac.trials_[0].score, "smac": smac.best_score_, "random": random.best_score_}
            rows.append({"set": name, **scores})
    return 100 * pd.DataFrame(rows).groupby("set").mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for option, default in {"--steps": 500, "--sets": 20, "--trials": 60, "--seeds": 3}.items():
        parser.add_argument(option, type=int, default=default)
    arguments = parser.parse_args()
    # The first in the index with 200 to 1,000 rows: enough for folds to tell settings apart, and quick.
    index = dataset_index().values()
    names = [row["name"] for row in index if row["filtering_standin"] == "1" and 200 <= int(row["rows"]) <= 1000]
    passed = []
    for learner in ("j48", "mlp"):
        milliseconds = overhead_ms(learner, arguments.steps)
        passed.append(milliseconds < MOST_OVERHEAD_MS)
        print(f"SMAC on the space of {learner}: {milliseconds:.1f} ms a step over {arguments.steps} steps", flush=True)
    rows = []
    for learner in ("j48", "knn"):
        scores = validation_accuracies(learner, names[: arguments.sets], arguments.trials, arguments.seeds)
        lead = (scores["smac"] - scores["random"]).round(9)
        passed.append(lead.mean() >= 0)
        record = f"{(lead > 0).sum()}, {(lead == 0).sum()}, {(lead < 0).sum()}"
        rows.append({"learner": learner, **scores.mean(), "lead": lead.mean(), "s.e.": lead.sem(), "g, e, l": record})
    print(format_table(pd.DataFrame(rows), "markdown"))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    passed.append(peak < MOST_MEMORY_MIB)
    print(f"Peak memory: {peak:.0f} MiB. {sum(passed)} of {len(passed)} targets met.")
    raise SystemExit(not all(passed))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
