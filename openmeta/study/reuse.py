"""Pulled runs in the cells of a study that says `reuse_pulled`."""

from collections import defaultdict

import pandas as pd

from openmeta.exchange.equivalents import equivalent_setups, stand_ins
from openmeta.experiments.cells import Designs, missing_cells
from openmeta.flows.setup import Setup
from openmeta.store.runs import RunQuery
from openmeta.store.store import Store


class Reuse:
    """The cells without a local run that a pulled run can fill. Without designs, it changes nothing."""

    def __init__(self, store: Store, designs: Designs = ()) -> None:
        self._store = store
        self._setups: dict[str, Setup] = {}
        open_tasks = defaultdict(list)
        for cell in missing_cells(store, designs):
            self._setups[cell.flow.setup.key] = cell.flow.setup
            open_tasks[cell.flow.setup.key].append(cell.task_id)
        equivalents = equivalent_setups(store) if open_tasks else {}
        self._runs = {
            (task_id, key): run_id
            for key, task_ids in open_tasks.items()
            for task_id, run_id in stand_ins(store, self._setups[key], task_ids, equivalents).items()
        }

    @property
    def run_ids(self) -> list[int]:
        return list(self._runs.values())

    def rest(self, designs: Designs) -> Designs:
        """The designs without the cells that are filled."""
        if not self._runs:
            return designs
        return [
            ([task_id for task_id in task_ids if (task_id, flow.setup.key) not in self._runs], [flow])
            for task_ids, flows in designs
            for flow in flows
        ]

    def table(self) -> pd.DataFrame:
        """A row per filled cell: our `flow` and `setup`, and the pulled run."""
        setups = {run_id: self._setups[key] for (_, key), run_id in self._runs.items()}
        runs = self._store.results(RunQuery(runs=setups))
        return pd.DataFrame(
            {
                "task": runs["task"],
                "flow": [setups[each].flow for each in runs["run_id"]],
                "setup": [setups[each].expression for each in runs["run_id"]],
                "pulled_flow": runs["flow"],
                "pulled_setup": runs["setup"],
                "origin": runs["origin"],
                "run_id": runs["run_id"],
            }
        )

    def stand_ins(self) -> dict[int, int]:
        """Return, by the id of each pulled run, the id of the setup of ours that analyses take it for."""
        setup_ids = dict(zip(self._setups, self._store.setups.add_many(list(self._setups.values())), strict=True))
        return {run_id: setup_ids[key] for (_, key), run_id in self._runs.items()}
