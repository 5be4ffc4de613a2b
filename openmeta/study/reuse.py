"""Pulled runs in the cells of a study that says `reuse_pulled`."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import pandas as pd

from openmeta.analysis.result import Result
from openmeta.exchange.equivalents import equivalent_setups, stand_ins
from openmeta.experiments.cells import Designs, missing_cells
from openmeta.flows.setup import Setup
from openmeta.store import listings
from openmeta.store.read_only import views
from openmeta.store.store import Store

_RELABELLED = ("flow", "setup", "setup_id", "learner", "is_default")
_SQL_NOTE = (
    "-- While this ran, the view `results` also had the pulled runs that fill this study's cells under our names.\n"
    "-- In the cache they have only their own; the report lists both.\n"
)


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
        runs = listings.results(self._store, setups)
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

    @contextmanager
    def under_our_names(self) -> Iterator[None]:
        """Meanwhile `results` has a relabelled copy of each run, for this thread alone and with no run changed."""
        if not self._runs:
            yield
            return
        store, rows = self._store, []
        for (task_id, key), run_id in self._runs.items():
            setup = self._setups[key]
            labels = (setup.flow, setup.expression, store.setups.find(setup) or store.setups.add(setup))
            rows.append((task_id, run_id, *labels, setup.learner or setup.flow, setup.is_default))
        columns = ", ".join(
            f"{'stand_in' if name in _RELABELLED else 'pulled'}.{name}" for name in views(store.database)["results"]
        )
        connection = store.database.connection()
        try:
            connection.execute(
                "CREATE TEMP TABLE stand_in (task_id INTEGER, run_id INTEGER, flow TEXT, setup TEXT, setup_id INTEGER, "
                "learner TEXT, is_default INTEGER, PRIMARY KEY (task_id, setup_id))"
            )
            connection.executemany("INSERT INTO stand_in VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
            # A filled cell holds the listed run alone, and not also a second upload or an outdated local run.
            connection.execute(
                "CREATE TEMP VIEW results AS SELECT * FROM main.results AS kept WHERE NOT EXISTS "
                "(SELECT 1 FROM stand_in WHERE task_id = kept.task_id AND setup = kept.setup) "
                f"UNION ALL SELECT {columns} FROM stand_in JOIN main.results AS pulled USING (run_id)"
            )
            yield
        finally:
            connection.execute("DROP VIEW IF EXISTS temp.results")
            connection.execute("DROP TABLE IF EXISTS temp.stand_in")

    def noted(self, result: Result) -> Result:
        """The result, saying so if its SQL gives other rows on the cache."""
        return result if set(self.run_ids).isdisjoint(result.run_ids) else replace(result, sql=_SQL_NOTE + result.sql)
