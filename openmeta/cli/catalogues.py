"""The tables that `list` and `show` print."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING

import pandas as pd

from openmeta.errors import InputError, unknown
from openmeta.store import listings
from openmeta.store.runs import RunQuery
from openmeta.store.store import Store

if TYPE_CHECKING:
    from openmeta.flows.resolve import Flow


def flows(store: Store) -> pd.DataFrame:
    """Ours, then the others that have runs in the cache."""
    from openmeta.flows.names import SHORT_NAMES, find

    counts = dict(map(tuple, store.rows("SELECT flow, count(*) FROM results GROUP BY flow")))
    ours = [
        (name, cls.properties.family, counts.pop(name, 0), (inspect.getdoc(cls) or "").partition("\n")[0])
        for name in SHORT_NAMES
        for cls in [find(name)]
    ]
    others = [(name, None, runs, None) for name, runs in counts.items()]
    return pd.DataFrame(ours + others, columns=["flow", "family", "runs", "description"])


def analyses(_: Store) -> pd.DataFrame:
    from openmeta.analysis.catalogue import ANALYSES

    return pd.DataFrame(
        [(name, each.description) for name, each in ANALYSES.items()], columns=["analysis", "description"]
    )


def studies(_: Store) -> pd.DataFrame:
    from openmeta.study.file import named_studies, read_toml

    rows = []
    for name, path in named_studies().items():
        try:
            content = read_toml(path)
            rows.append((name, content.get("title"), ", ".join(content.get("profiles", ()))))
        except InputError as error:
            rows.append((name, str(error), ""))
    return pd.DataFrame(rows, columns=["study", "title", "profiles"])


def measures(_: Store) -> pd.DataFrame:
    from openmeta.measures.catalogue import MEASURES

    rows = [(name, each.openml_name, each.description) for name, each in MEASURES.items()]
    return pd.DataFrame(rows, columns=["measure", "on_openml", "description"])


def qualities(_: Store) -> pd.DataFrame:
    from openmeta.qualities.catalogue import GROUPS
    from openmeta.qualities.on_request import ON_REQUEST

    groups = (*GROUPS, *ON_REQUEST.values())
    rows = [(name, group.name, text) for group in groups for name, text in group.definitions.items()]
    return pd.DataFrame(rows, columns=["quality", "group", "definition"])


def schema(store: Store, view: str | None = None) -> pd.DataFrame:
    found = store.views()
    if view is None:
        return pd.DataFrame(
            [(name, ", ".join(columns)) for name, columns in found.items()], columns=["view", "columns"]
        )
    if view not in found:
        raise unknown("view", view, found)
    return pd.DataFrame({"column": found[view]})


def parameters(flow: "Flow") -> pd.DataFrame:
    options = getattr(flow.estimator, "options", {})
    rows = [
        (name, str(value), *((options[name].describe(), options[name].weka) if name in options else (None, None)))
        for name, value in flow.setup.parameters.items()
    ]
    return pd.DataFrame(rows, columns=["parameter", "value", "allowed", "weka_flag"])


def task_details(store: Store, name: str) -> pd.DataFrame:
    task_id = store.tasks.find(name)
    query = "SELECT name, value, source, reason FROM qualities WHERE dataset_id = ? ORDER BY source != 'local', 3, 1"
    qualities = store.rows(query, (store.tasks.dataset_id(task_id),))
    rows = [
        *((key, value, "") for key, value in listings.tasks(store, [task_id]).iloc[0].items()),
        *(("id", key, server) for server, key in store.aliases.of("task", task_id) if server),
        *((key, value, "property") for key, value in store.tasks.properties(task_id).items()),
        *((key, reason if value is None else value, source) for key, value, source, reason in qualities),
    ]
    return pd.DataFrame(rows, columns=["name", "value", "source"])


def run_details(store: Store, run_id: int) -> pd.DataFrame:
    setup = store.setups.load(store.runs.load(run_id).setup_id)
    rows = [
        *store.results(RunQuery(runs=[run_id])).iloc[0].dropna().items(),
        *((f"id on {server}", key) for server, key in store.aliases.of("run", run_id)),
        *((f"parameter {name}", str(value)) for name, value in setup.parameters.items()),
    ]
    return pd.DataFrame(rows, columns=["name", "value"])


TABLES: dict[str, Callable[[Store], pd.DataFrame]] = {
    "suites": listings.suites,
    "flows": flows,
    "analyses": analyses,
    "studies": studies,
    "measures": measures,
    "qualities": qualities,
    "schema": schema,
}
