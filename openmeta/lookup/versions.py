"""Which version of a flow counts. One answer never blends two."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from openmeta.errors import InputError
from openmeta.flows.setup import version_parts
from openmeta.lookup.flows import FlowName
from openmeta.store.runs import LOCAL, RunQuery
from openmeta.store.store import Store

_SUMMARY = f"""flow, flow_version, min(setup), count(DISTINCT task_id), max(origin = '{LOCAL}'),
    count(DISTINCT iif(is_default IS NOT 0, task_id, NULL)), min(created), min(run_id)"""


class Version(NamedTuple):
    flow: str
    version: str
    tasks: int
    reason: str  # why it would go before those that follow it


class VersionChoice(NamedTuple):
    kept: Version
    dropped: list[Version]


def choose_version(store: Store, query: RunQuery, name: str = "") -> VersionChoice | None:
    """Choose among the versions in a query's runs, which all answer to one name. None if they do not differ.

    The code that is here now goes first, then the newest that ran here, then whichever has results on most tasks.
    """
    rows = store.rows(f"{query.select(_SUMMARY)} GROUP BY flow, flow_version")
    ranked = []
    for flow, version, setup, tasks, is_local, default_tasks, created, run_id in rows if len(rows) > 1 else ():
        is_present = is_local and _version_here(setup, name) == version
        reason = "is here now" if is_present else "is the newest that ran here" if is_local else "has most tasks"
        rank = (is_present, is_local, *((0, 0) if is_local else (default_tasks, tasks)), created, run_id)
        ranked.append((rank, Version(flow, version, tasks, reason)))
    kept: list[Version] = []
    dropped: list[Version] = []
    for _, each in sorted(ranked, reverse=True):
        (kept if all(_agree(each, other) for other in kept) else dropped).append(each)
    return VersionChoice(kept[0], dropped) if dropped else None


def choose_versions(store: Store, query: RunQuery, names: Sequence[str] = ()) -> list[VersionChoice]:
    """The same for each flow among a query's runs. `names` are those by which the user asked for them."""
    stored = Counter(flow for flow, _ in store.setups.versions())
    if not (several := [flow for flow, versions in stored.items() if versions > 1]):
        return []
    by_flow = defaultdict(list)
    for setup_id, flow in store.rows(query.select_setups("setup_id, flow")):
        by_flow[flow].append(setup_id)
    choices = (
        choose_version(store, query.but(flows=None, setups=by_flow[flow]), next((n for n in names if n == flow), ""))
        for flow in several
        if flow in by_flow
    )
    return list(filter(None, choices))


def dropped_versions(choices: Iterable[VersionChoice]) -> tuple[tuple[str, str], ...]:
    """Return the pairs for `RunQuery.without_versions`."""
    return tuple((each.flow, each.version) for choice in choices for each in choice.dropped)


def _agree(one: Version, other: Version) -> bool:
    """Our setups of one flow can use different parts, as a filter's members, with none at two revisions."""
    ours, theirs = version_parts(one.version), version_parts(other.version)
    shared = ours.keys() & theirs.keys()
    return one.flow == other.flow and bool(shared) and all(ours[part] == theirs[part] for part in shared)


def _version_here(expression: str, name: str) -> str | None:
    """A cache may be anybody's, so only a name from the user imports a module."""
    if isinstance(name, FlowName) and name.setup:
        return name.setup.version
    # Imported late: most caches have one version of each flow, and need no scikit-learn.
    from openmeta.flows.resolve import resolve

    with suppress(InputError):
        return resolve(expression, None if isinstance(name, FlowName) else {"sklearn", *sys.modules}).setup.version
    return None
