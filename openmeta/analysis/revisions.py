"""Which version of a flow's code counts, where a cell was run under several."""

import json
import re
import sys
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

from openmeta.errors import InputError
from openmeta.store.store import Store

_RIVALS = """SELECT flow, flow_version, setup FROM (
        SELECT flow, flow_version, setup, count(*) OVER (PARTITION BY setup, task_id) AS runs FROM results
        WHERE origin = 'local' AND status = 'ok' AND flow IN (SELECT name FROM flow GROUP BY name HAVING count(*) > 1)
    ) WHERE runs > 1"""
_PACKAGE = re.compile(r"(?<![\w.])[^\W\d]\w*(?=\.[^\W\d])")


class Rival(NamedTuple):
    flow: str
    version: str
    setup: str  # one of those that were run under it


def packages_in(expression: str) -> set[str]:
    return set(_PACKAGE.findall(expression))


def rivals(store: Store) -> list[Rival]:
    """The versions that share a cell with another."""
    query = f"SELECT flow, flow_version, min(setup) FROM ({_RIVALS}) GROUP BY 1, 2 ORDER BY 1, 2"
    return [Rival(*row) for row in store.database.rows(query)]


def present(found: Iterable[Rival]) -> list[Rival]:
    """Those that `run` would use now. A cache may be anybody's, so its word alone imports no module of the user's."""
    loaded = {"sklearn", *sys.modules}
    return [each for each in found if _version_here(each.setup, loaded) == each.version]


def load_named(store: Store, names: Iterable[str]) -> None:
    """Import the user's own flows among these, as `run` would, if it is in question which of their versions counts."""
    own = [name for name in names if packages_in(name) - {"sklearn", "weka", *sys.modules}]
    if own:
        query = f"SELECT min(setup) FROM ({_RIVALS}), json_each(?) WHERE value IN (flow, setup) GROUP BY flow"
        for setup in store.database.column(query, [json.dumps(own)]):
            _version_here(setup, None)


def _version_here(expression: str, packages: Collection[str] | None) -> str | None:
    # Imported late: most caches have no rivals, and need no scikit-learn.
    from openmeta.flows.resolve import resolve

    with suppress(InputError):
        return resolve(expression, packages).setup.version
    return None
