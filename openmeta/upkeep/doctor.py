"""`openmeta doctor`: the store's checks and repairs, and running again what has lost its predictions."""

from openmeta.exchange.outgoing import rebuild
from openmeta.runner.plan import plan
from openmeta.runner.run import RunOptions, run_cells
from openmeta.store.integrity import Checkup, check_cache
from openmeta.store.store import Store

_MOST_SECONDS_RECOMPUTED = 60.0


def check_up(store: Store, dry_run: bool, free: bool) -> Checkup:
    seconds_left = _MOST_SECONDS_RECOMPUTED

    def recompute(run_id: int) -> bool:
        """Only what is quick, and only what this installation rebuilds exactly without importing a user's module."""
        nonlocal seconds_left
        run = store.runs.load(run_id)
        setup, seconds = store.setups.load(run.setup_id), run.measures.get("cpu_seconds", 0.0)
        is_reproducible = store.value("SELECT is_reproducible FROM results WHERE run_id = ?", (run_id,))
        flow = rebuild(setup.expression) if is_reproducible and seconds <= seconds_left else None
        if flow is None or flow.setup.key != setup.key:
            return False
        seconds_left -= seconds
        run_cells(store, plan(store, [run.task_id], [flow], retry_failed=True).missing, RunOptions(jobs=1))
        return True

    return check_cache(store, dry_run, free, recompute)
