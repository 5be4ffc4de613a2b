"""What the cache knows of a server's runs, flows and tasks."""

import json
from typing import NamedTuple

from openmeta.store.runs import LOCAL
from openmeta.store.store import Store


class KnownRun(NamedTuple):
    run_id: int
    is_own: bool
    status: str
    asked: frozenset[str]  # measures, `folds`, `predictions`, `trace`: what the server may lack is asked for once


def known_runs(store: Store, server: str) -> dict[int, KnownRun]:
    """Return the pulled and published runs by the server's ids."""
    rows = store.rows(
        "SELECT key, run.id, origin = ?, status, details FROM alias JOIN run ON run.id = local_id "
        "WHERE server = ? AND kind = 'run'",
        (LOCAL, server),
    )
    asked = {text: frozenset(json.loads(text or "{}").get("asked", ())) for text in {row[4] for row in rows}}
    return {int(key): KnownRun(run_id, is_own, status, asked[text]) for key, run_id, is_own, status, text in rows}


def flow_id_of(store: Store, setup_id: int) -> int:
    return store.value("SELECT flow_id FROM setup WHERE id = ?", (setup_id,))
