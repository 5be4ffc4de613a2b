"""The setups that answer to each name in an analysis, all of one version."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from openmeta.analysis.scope import Scope, SetupRow, counted, listed
from openmeta.errors import InputError, unknown
from openmeta.flows.names import SHORT_NAMES
from openmeta.lookup.flows import FlowMatch, before_warm_start, is_in_this_folder, readings, setup_of
from openmeta.lookup.versions import VersionChoice, choose_version, choose_versions, dropped_versions
from openmeta.store.runs import RunQuery
from openmeta.store.schema import MEASURE_COLUMNS
from openmeta.store.store import Store

_MOST_SETUPS_UNNAMED = 5


@dataclass(frozen=True, eq=False)
class Members:
    """`frame` has a row per `name` and `setup_id`. `stated` says that the name spells out that setup's settings."""

    frame: pd.DataFrame
    query: RunQuery
    notes: tuple[str, ...]


def members_of(scope: Scope, names: Sequence[str], defaults: bool, strict: bool) -> Members:
    """Take the first reading of each name that has results. Unless `strict`, a stored name may have none."""
    rows: list[tuple[str, int, bool]] = []
    flows: set[str] = set()
    used: set[tuple[str, str]] = set()
    unused: set[tuple[str, str]] = set()
    notes = []
    for name in names:
        match, setups = _first_reading(scope, name, strict)
        versions = {(each.flow, each.flow_version) for each in setups}
        query = match.narrow(scope.counted)
        if len(versions) > 1 and scope.versions == "one" and (choice := choose_version(scope.store, query, name)):
            versions -= set(dropped_versions([choice]))
            notes.append(version_note(choice, name))
        notes += [match.note] if match.note else []
        flows.update(match.flows)
        used.update(pair for pair in versions if pair[0] in match.flows)
        unused.update({pair for pair in scope.store.setups.versions(match.flows) if pair not in versions})
        setups = [each for each in setups if (each.flow, each.flow_version) in versions]
        rows += [(name, each.setup_id, each.setup_id in match.setups) for each in setups]
    frame = pd.DataFrame(rows, columns=["name", "setup_id", "stated"])
    query = scope.counted.but(
        flows=sorted(flows),
        setups=frame.loc[frame["stated"], "setup_id"].unique().tolist() if rows else [],
        defaults_only=defaults,
        without_versions=sorted(unused - used),
    )
    return Members(frame, query, tuple(notes))


def all_members(scope: Scope, defaults: bool) -> Members:
    """Every flow under its own name. With `defaults`, one that never ran at its defaults goes by its setups."""
    choices = choose_versions(scope.store, scope.counted) if scope.versions == "one" else []
    query = scope.counted.but(without_versions=dropped_versions(choices))
    notes = [version_note(choice) for choice in choices]
    setups = pd.DataFrame(scope.setups(query), columns=["setup_id", "flow", "version", "setup", "is_default"])
    if not defaults:
        return Members(setups[["setup_id"]].assign(name=setups["flow"], stated=False), query, tuple(notes))
    # A setup whose parameters nobody knows stands for itself.
    bare = scope.store.column(
        "SELECT setup_id FROM learners WHERE is_default IS NULL "
        "AND NOT EXISTS (SELECT 1 FROM parameters WHERE parameters.setup_id = learners.setup_id)"
    )
    is_default = setups["is_default"] == 1
    is_kept = is_default | setups["setup_id"].isin(bare)
    is_spare = ~is_kept & setups["flow"].isin(setups.loc[is_kept, "flow"])
    names = setups["flow"].where(is_default, setups["setup"][~is_spare].map(before_warm_start))
    is_sweep = ~is_kept & ~is_spare & (names.groupby(setups["flow"]).transform("nunique") > _MOST_SETUPS_UNNAMED)
    if is_spare.any():
        notes.append(f"Other settings count only if --flow names them: {listed(setups['setup'][is_spare], 3)}.")
    if is_sweep.any():
        notes.append(
            "Left out, for having many settings and no run at the defaults: "
            f"{listed(sorted(setups['flow'][is_sweep].unique()))}. --pick best or median takes them in."
        )
    frame = setups[["setup_id"]].assign(name=names, stated=~is_kept)[~is_spare & ~is_sweep]
    return Members(frame, scope.counted.but(setups=frame["setup_id"].tolist()), tuple(notes))


def _first_reading(scope: Scope, name: str, strict: bool) -> tuple[FlowMatch, list[SetupRow]]:
    tried = []
    for match in readings(scope.store, name, substitutes=True):
        setups = [
            each for each in scope.setups(match.narrow(scope.counted)) if match.version in (None, each.flow_version)
        ]
        if setups or not (strict or match.note or match.version is not None):
            return match, setups
        tried.append(match)
    raise _why_none(scope, name, tried)


def version_note(choice: VersionChoice, name: str = "") -> str:
    kept = choice.kept
    others = listed(f"{each.flow}@{each.version} on {counted(each.tasks, 'task')}" for each in choice.dropped)
    return (
        f"{name or kept.flow} has runs under several versions, and only the one that {kept.reason} counts: "
        f"{kept.flow}@{kept.version} on {counted(kept.tasks, 'task')}. Left out: {others}. "
        "Name another as written here, or pool them with --versions all."
    )


def _why_none(scope: Scope, name: str, matches: Sequence[FlowMatch]) -> InputError:
    store = scope.store
    flows, setups = ([each for match in matches for each in getattr(match, part)] for part in ("flows", "setups"))
    here = scope.place.but(flows=flows, setups=setups)
    scored = here.but(status="ok", measure=scope.measure)
    if store.has_runs(scored.but(protocol=scope.counted.protocol, audit=scope.counted.audit)):
        return unknown("version", name.rpartition("@")[2], store.distinct(scored, "flow_version"), f"in {name}")
    if store.has_runs(scored.but(audit=scope.counted.audit)):
        return InputError(
            f"every run of {name} is optimistic: test labels influenced it; --optimistic admits them, "
            "in an analysis that has this option"
        )
    if store.has_runs(scored):
        return InputError(f"every run of {name} failed its audit (see the view audits); --failed-audits admits them")
    if store.has_runs(here.but(status="ok")):
        known = store.sql(here.select(", ".join(f"count({each}) AS {each}" for each in MEASURE_COLUMNS))).iloc[0]
        choices = listed([*known.index[known > 0], *scope.other_measures(here)]) or "none"
        return InputError(f"no run of {name} has the measure {scope.measure}; for --measure they have {choices}")
    if reasons := store.distinct(here, "coalesce(reason, status)", limit=1):
        return InputError(f"no run of {name} on these tasks has a result: {' '.join(reasons[0].split())}")
    try:
        if not (is_in_this_folder(name) or store.has_runs(RunQuery(flows=flows, setups=setups))):
            setup_of(name)
    except InputError as complaint:
        if "(" in name:
            return complaint
        error = unknown("flow", name, [*SHORT_NAMES, *store.setups.flows()])
        return InputError(f"{error} (`openmeta pull runs --flow {shlex.quote(name)}` fetches a flow of OpenML's)")
    origin = "" if scope.origin is None else f" from {scope.origin}"
    return InputError(f"{name} has no run{origin} on these tasks; {scope.remedy([name])}")


def display_names(store: Store, names: Sequence[str], flows: Sequence[str], columns: Sequence[str]) -> dict[str, str]:
    """Return the display names by flow, dataset or task. Either side of `NAME=TEXT` may hold an equals sign."""
    if len(names) in (0, len(flows)) and not any("=" in entry for entry in names):
        return dict(zip(flows, names, strict=False))
    # All that the cache has are accepted, so that one list of names serves several tables.
    query = "SELECT flow, setup FROM learners UNION SELECT dataset, task FROM tasks"
    known = {*flows, *columns, *(name for row in store.rows(query) for name in row)}
    shown = {}
    for entry in names:
        if "=" not in entry:
            raise InputError(f"cannot tell what {entry!r} names; write it as in j48=C4.5, or give one for each --flow")
        name = max((each for each in known if entry.startswith(f"{each}=")), key=len, default=None)
        if name is None:
            raise unknown(
                "flow or dataset", re.split(r"=(?![^(]*\))", entry)[0], sorted(known), "among the display names"
            )
        shown[name] = entry[len(name) + 1 :]
    return shown
