"""What tuners and filters weighed in a run."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from openmeta.store.database import Database

_COLUMNS = (
    *("repeat", "fold", "sample", "chooser", "search", "number"),
    *("score", "folds", "status", "reason", "seconds", "selected"),
)
_PUT = f"INSERT INTO trial (run_id, parameters, {', '.join(_COLUMNS)}) VALUES (?, ?{', ?' * len(_COLUMNS)})"


def put_trials(database: Database, run_id: int, trials: Iterable[Mapping[str, Any]]) -> None:
    """Replace a run's trials. Each has the columns of the view `trials`, from `repeat` on."""
    if rows := [(run_id, json.dumps(trial["parameters"]), *(trial[name] for name in _COLUMNS)) for trial in trials]:
        with database.transaction() as connection:
            connection.execute("DELETE FROM trial WHERE run_id = ?", (run_id,))
            connection.executemany(_PUT, rows)
