"""Results as a scenario of ASlib, the algorithm selection library: tasks are its instances, setups its algorithms."""

import logging
import math
import re
import string
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd
import yaml

from openmeta._version import __version__
from openmeta.analysis.picking import picked
from openmeta.analysis.runs import current_runs
from openmeta.analysis.scope import Scope, listed
from openmeta.data.arff import write_arff
from openmeta.errors import InputError
from openmeta.measures.catalogue import MEASURES
from openmeta.store.aliases import PUBLIC_SERVER
from openmeta.store.outputs import Outputs, written_together
from openmeta.store.runs import COUNTED, RunQuery
from openmeta.store.sql import among
from openmeta.store.store import Store

logger = logging.getLogger(__name__)

_MOST_CELLS = 5_000_000
_FOLDS = 10
_FILES = ("algorithm_runs.arff", "feature_values.arff", "feature_runstatus.arff", "cv.arff", "description.txt")
_RUN_STATUS = pd.CategoricalDtype(["ok", "timeout", "memout", "not_applicable", "crash", "other"])
_FEATURE_STATUS = pd.CategoricalDtype(["ok", "timeout", "memout", "presolved", "crash", "other"])
_FAILURES = {"timeout": "timeout", "memout": "memout", "memory": "memout"}  # by the first word of the reason
_README = """\
Written by openmeta {version}. Instances are learning tasks, and algorithms are learners with fixed settings.

Performance is {measure}, over all of a task's folds. The runs came from: {origins}.
Of several runs of one algorithm on one instance, the median one counts.
Runs in which test labels influenced the model are left out, and so are those that failed an audit.

ASlib allows no gap among the runs. {failed} failed, and have the status crash, timeout or memout; {untried} were never
made or lack this measure, and have the status other. These are no measurements: each carries {filler}.
The causes of failures: {causes}.

The features are the datasets' qualities from the source {source}. A step holds the features that the same instances
lack. Its status is other, and the values are missing, where they are undefined or the source does not give them.

The folds split instances. {folds}
"""


def write_scenario(
    store: Store, folder: Path, chosen: RunQuery, flows: Sequence[str], measure: str, lower_is_better: bool, force: bool
) -> list[Path]:
    """Write the chosen runs that count, and return the files. `flows` are the names by which they were chosen."""
    outputs = Outputs(folder, force, partial(_unrecorded_scenario, folder))
    outputs.check([*_FILES, "readme.txt"])
    scope = Scope(store, measure=measure, lower_is_better=lower_is_better, pick="median")
    query = chosen.but(status="ok", protocol="standard", audit=chosen.audit or COUNTED.audit, measure=scope.measure)
    runs = current_runs(scope, query, flows)
    asks_for_others = chosen.status not in (None, "ok") or chosen.protocol == "optimistic" or chosen.audit == "failed"
    if runs.frame.empty or asks_for_others:
        raise InputError(
            f"none of these runs has {scope.measure} under the standard protocol and without a failed audit, "
            "so there is no scenario"
        )
    if not chosen.protocol and (optimistic := store.run_ids(chosen.but(protocol="optimistic"))):
        logger.warning("left out %d optimistic run(s), since ASlib has no way to mark them", len(optimistic))
    if not chosen.audit and (unsound := store.run_ids(chosen.but(audit="failed"))):
        logger.warning("left out %d run(s) that failed their audit", len(unsound))
    best = picked(scope, runs.frame.assign(name=runs.frame["setup_id"].map(runs.setups["setup"])))
    for note in runs.notes:
        logger.warning("%s", note)
    names = _instance_names(store, runs.tasks)
    failures = _failures(store, query.but(status="failed", measure=None))
    cells = _cells(scope, best, names.index, failures)
    source, features = _features(store, runs.tasks)
    folds, about_folds = _folds(store, runs.tasks)

    scenario = re.sub(r"[^A-Za-z0-9_.-]+", "_", folder.resolve().name)
    column = _ascii((scope.measure in MEASURES and MEASURES[scope.measure].openml_name) or scope.measure)
    steps = _steps(features)
    statuses = pd.DataFrame({step: features[provided[0]].isna() for step, provided in steps.items()})
    causes = cells.pop("cause").dropna().unique()
    tables = {
        "algorithm_runs": cells.rename(columns={"score": column}),
        "feature_values": features,
        "feature_runstatus": statuses.map(lambda is_gap: "other" if is_gap else "ok").astype(_FEATURE_STATUS),
        "cv": folds.to_frame("fold"),
    }
    contents = {
        f"{name}.arff": write_arff(_keyed(table, names), f"{name.upper()}_{scenario}") for name, table in tables.items()
    }
    description = _description(scope, best, cells, steps) | {"scenario_id": scenario, "performance_measures": [column]}
    contents["description.txt"] = yaml.safe_dump(description).encode()
    counts = cells["runstatus"].value_counts()
    filler = "the longest time of all" if _is_time(scope) else "the worst score that its instance has"
    contents["readme.txt"] = _README.format(
        version=__version__,
        measure=column,
        origins=", ".join(sorted(best["origin"].unique())),
        failed=len(cells) - counts["ok"] - counts["other"],
        untried=counts["other"],
        filler=filler,
        causes=listed(sorted(causes), 20) or "none",
        source=source,
        folds=about_folds,
    ).encode()
    if gaps := len(cells) - counts["ok"]:
        logger.warning(
            "%d of %d cells have no result; their runstatus says so, and they carry %s", gaps, len(cells), filler
        )
    return outputs.write(contents)


def _unrecorded_scenario(folder: Path) -> list[str]:
    readme = folder / "readme.txt"
    is_ours = readme.is_file() and re.match(rb"Written by openmeta (?!.*failed an audit)", readme.read_bytes(), re.S)
    return written_together(folder, _FILES, ["description.txt", "readme.txt"]) if is_ours else []


def _ascii(name: str) -> str:
    return quote(name, safe=string.punctuation.replace("%", "") + " ")


def _is_time(scope: Scope) -> bool:
    return scope.measure.endswith(("_seconds", "runtime")) and not scope.higher_is_better


def _keyed(table: pd.DataFrame, names: pd.Series) -> pd.DataFrame:
    """With the two columns that each file opens with, in place of an index of task ids."""
    keys = pd.DataFrame({"instance_id": names[table.index].to_numpy(), "repetition": 1})
    return pd.concat([keys, table.reset_index(drop=True)], axis=1)


def _instance_names(store: Store, tasks: pd.DataFrame) -> pd.Series:
    """Readers take a bare number for an id of openml.org, so another server's gets that server's name."""

    def name_of(task_id: int, name: str) -> str:
        servers = [server for server, key in store.aliases.of("task", task_id) if key == name]
        is_plain = not name.isdigit() or PUBLIC_SERVER in servers
        return _ascii(name if is_plain else f"{name}@{servers[0] if servers else 'unknown'}")

    return pd.Series([name_of(*each) for each in tasks["task"].items()], index=tasks.index)


def _failures(store: Store, query: RunQuery) -> dict[tuple[int, str], str]:
    """Return the reason's first word by task id and setup: the rest may hold paths or values of the data."""
    rows = store.rows(query.select("task_id, setup, reason"))
    return {(task_id, setup): re.split(r"[:\s]", reason or "unknown")[0] for task_id, setup, reason in rows}


def _cells(scope: Scope, runs: pd.DataFrame, task_ids: pd.Index, failures: dict[tuple[int, str], str]) -> pd.DataFrame:
    """Every algorithm on every task, by task id."""
    algorithms = sorted(runs["name"].unique())
    if len(task_ids) * len(algorithms) > _MOST_CELLS:
        raise InputError(
            f"ASlib needs a row for each of {len(algorithms):,} setups on each of {len(task_ids):,} tasks, which is "
            f"more than the limit of {_MOST_CELLS:,}; narrow the export with --flow or --suite"
        )
    grid = pd.MultiIndex.from_product([task_ids, algorithms], names=["task_id", "name"])
    scores = runs.set_index(["task_id", "name"])["score"].reindex(grid)
    causes = [failures.get(cell) if is_gap else None for cell, is_gap in scores.isna().items()]
    statuses = [
        ("other" if is_gap else "ok") if cause is None else _FAILURES.get(cause, "crash")
        for cause, is_gap in zip(causes, scores.isna(), strict=True)
    ]
    worst = scores.groupby("task_id").transform("min" if scope.higher_is_better else "max")
    return pd.DataFrame(
        {
            "algorithm": np.tile(np.array([_ascii(each) for each in algorithms], dtype=object), len(task_ids)),
            "score": scores.fillna(scores.max() if _is_time(scope) else worst).to_numpy(),
            "runstatus": pd.Categorical(statuses, dtype=_RUN_STATUS),
            "cause": pd.Categorical(causes),
        },
        index=grid.get_level_values("task_id"),
    )


def _features(store: Store, tasks: pd.DataFrame) -> tuple[str, pd.DataFrame]:
    """Sources define qualities differently, so one gives them all: that which knows most of the datasets."""
    known = f"FROM qualities WHERE value NOT NULL AND {among('dataset_id', tasks['dataset_id'].unique())}"
    source = store.value(
        f"SELECT source {known} GROUP BY source ORDER BY count(DISTINCT dataset_id) DESC, source != 'local', source"
    )
    if source is None:
        raise InputError("a scenario needs features, and none of these tasks has qualities; pull or import some")
    rows = store.sql(f"SELECT dataset_id, name, value {known} AND source = ?", [source])
    values = rows.pivot(index="dataset_id", columns="name", values="value")
    return source, values.reindex(tasks["dataset_id"]).set_axis(tasks.index).rename(columns=_ascii)


def _steps(features: pd.DataFrame) -> dict[str, list[str]]:
    """A feature may be missing only where its whole step is, so features with the same gaps make a step."""
    by_gaps = defaultdict(list)
    for name, column in features.items():
        by_gaps[column.isna().to_numpy().tobytes()].append(str(name))
    return {f"step_{number}": by_gaps[gaps] for number, gaps in enumerate(sorted(by_gaps), 1)}


def _folds(store: Store, tasks: pd.DataFrame) -> tuple[pd.Series, str]:
    def stored(name: str) -> pd.Series:
        rows = store.sql("SELECT task_id, value FROM properties WHERE name = ?", [name])
        return rows.set_index("task_id")["value"].reindex(tasks.index)

    if (folds := pd.to_numeric(stored("cv_fold"), errors="coerce")).notna().all():
        return folds.astype(int), "They are those that the tasks came with."
    named = stored("group").groupby(tasks["dataset_id"]).transform("first")
    groups, distinct = pd.factorize(named.astype("str").where(named.notna(), "\0" + tasks["dataset_id"].astype(str)))
    folds = pd.Series(np.random.default_rng(0).permutation(len(distinct))[groups] % _FOLDS + 1, index=tasks.index)
    return folds, "They are drawn at random; tasks on one dataset, or on variants of it, share a fold."


def _description(scope: Scope, runs: pd.DataFrame, cells: pd.DataFrame, steps: dict[str, list[str]]) -> dict[str, Any]:
    """Both ways of listing algorithms: the specification's, and `metainfo_algorithms`, which today's readers need."""
    query = f"SELECT DISTINCT setup FROM learners WHERE randomised AND {among('setup_id', runs['setup_id'].unique())}"
    stochastic = {_ascii(each) for each in scope.store.column(query)}
    algorithms = cells["algorithm"].unique().tolist()
    return {
        "maximize": [scope.higher_is_better],
        "performance_type": ["runtime" if _is_time(scope) else "solution_quality"],
        "algorithm_cutoff_time": math.floor(cells["score"].max()) + 1 if _is_time(scope) else "?",
        **dict.fromkeys(["algorithm_cutoff_memory", "features_cutoff_time", "features_cutoff_memory"], "?"),
        "algorithms_deterministic": [each for each in algorithms if each not in stochastic],
        "algorithms_stochastic": sorted(stochastic),
        "metainfo_algorithms": {
            each: {"configuration": "", "deterministic": each not in stochastic} for each in algorithms
        },
        "number_of_feature_steps": len(steps),
        "feature_steps": {step: {"provides": provided} for step, provided in steps.items()},
        "default_steps": list(steps),
        "features_deterministic": sorted(name for provided in steps.values() for name in provided),
        "features_stochastic": [],
    }
