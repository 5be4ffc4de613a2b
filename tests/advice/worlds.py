"""Made-up results in which the right advice is known."""

import numpy as np
import pandas as pd

from openmeta.data.readers import read_dataset
from openmeta.data.splits import make_splits
from openmeta.data.task import Task
from openmeta.flows.resolve import resolve
from openmeta.store.runs import Run


def two_kinds(count=30, seed=0):
    """Setup 0 wins where the first quality is positive and setup 1 elsewhere; setup 2 is the best on average."""
    random = np.random.default_rng(seed)
    qualities = random.normal(size=(count, 2))
    qualities[:, 0] += 2 * np.where(np.arange(count) % 2, 1, -1)
    scores = np.where(qualities[:, :1] > 0, [0.9, 0.6, 0.8, 0.5], [0.6, 0.9, 0.8, 0.5])
    return qualities, scores + random.normal(0, 0.002, scores.shape), np.arange(count)


def frame(seed, rows=120):
    random = np.random.default_rng(seed)
    y = np.arange(rows) % 2
    columns = {f"x{column}": (random.gamma(2, size=rows) + y).round(3) for column in range(5)}
    return pd.DataFrame(columns).assign(y=np.array(["no", "yes"])[y])


def add_results(store, table, name, scores, group=None, **run):
    """A task with made-up accuracies by flow expression. Returns its id."""
    dataset = read_dataset(table, "y", name=name)
    task_id = store.tasks.add(Task(dataset, make_splits(dataset, "2")), name)
    store.tasks.set_properties(task_id, {"group": group} if group else {})
    store.qualities.compute_missing([task_id])
    for flow, accuracy in scores.items():
        setup_id = store.setups.add(resolve(flow).setup)
        store.runs.put(Run(task_id, setup_id, measures={"accuracy": accuracy, "cpu_seconds": 0.01}, **run))
    return task_id
