"""Rebuilding a pulled run's flow, running it here, and comparing.

No class is built but our learners, scikit-learn's and three boosters, and nothing that a server sent is evaluated.
"""

import json
import logging
import re
from collections.abc import Mapping
from itertools import filterfalse
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import all_estimators

from openmeta.errors import InputError
from openmeta.exchange import boosters
from openmeta.exchange.client import Client
from openmeta.exchange.equivalents import equivalent
from openmeta.exchange.incoming import JSON_STARTS, has_our_sklearn
from openmeta.exchange.outgoing import estimator_of, rebuild
from openmeta.exchange.pull import ensure_data
from openmeta.exchange.remote_flows import flow_of
from openmeta.exchange.wire.flows import FlowDescription
from openmeta.flows.expression import packages_in
from openmeta.flows.resolve import Flow, resolve
from openmeta.flows.setup import Scalar, is_ours
from openmeta.learners.identity import defaults_of, estimators_in
from openmeta.runner.plan import plan
from openmeta.runner.run import RunOptions, run_cells
from openmeta.store.runs import LOCAL
from openmeta.store.store import Store

logger = logging.getLogger(__name__)
_SERIALISED = "oml-python:serialized_object"
_PACKAGES = {"sklearn", *boosters.LIBRARIES}
_TYPES = {"np.float64": np.float64, "np.float32": np.float32, "float": float, "int": int, "bool": bool}


class Rerun(NamedTuple):
    """`agreement` is the share of equal predictions, if the cache has the pulled run's."""

    run_id: int
    measures: pd.DataFrame  # measure, theirs, ours, difference
    agreement: float | None


def rerun(store: Store, client: Client, run_id: int, options: RunOptions = RunOptions()) -> Rerun:
    """The new run is stored like any local one, so a cell that was run before is not run again."""
    theirs = store.runs.load(run_id)
    if theirs.origin == LOCAL:
        raise InputError(f"run {run_id} was run here; rerun is for pulled runs")
    flow = rebuild_flow(store, theirs.setup_id)
    task_ids = [ensure_data(store, client, theirs.task_id)]
    run_cells(store, plan(store, task_ids, [flow]).missing, options)
    (new_id,) = plan(store, task_ids, [flow]).stored
    ours = store.runs.load(new_id)
    if ours.status != "ok":
        raise InputError(f"{flow.setup.expression} failed here, as run {new_id}: {ours.reason}")
    shared = [name for name in theirs.measures if name in ours.measures and not name.endswith("_seconds")]
    table = pd.DataFrame(
        [(name, theirs.measures[name], ours.measures[name]) for name in shared], columns=["measure", "theirs", "ours"]
    )
    return Rerun(new_id, table.assign(difference=table["ours"] - table["theirs"]), _agreement(store, run_id, new_id))


def rebuild_flow(store: Store, setup_id: int) -> Flow:
    setup, described = store.setups.load(setup_id), flow_of(store, setup_id)
    if opaque := re.search(r"<\w+ [0-9a-f]{12}>", setup.expression):
        raise InputError(f"the run's setup holds an object that was not published, {opaque[0]}, so it cannot run again")
    if (estimator := estimator_of(setup)) is not None:
        flow = resolve(estimator)
    elif is_ours(setup) and (rebuilt := rebuild(setup.expression)):
        logger.warning("the run is of %s, and this is %s", setup.version, rebuilt.setup.version)
        flow = rebuilt
    elif (
        is_ours(setup) and packages_in(setup.expression) <= _PACKAGES and boosters.names_only_boosters(setup.expression)
    ):
        flow = resolve(setup.expression, _PACKAGES)
    elif setup.flow.startswith("weka."):
        flow = equivalent(store, setup_id)
        logger.warning("running our %s in place of Weka's learner", flow.setup.expression)
    elif described is not None and (described.name.startswith("sklearn.") or boosters.library_of(described.name)):
        if described.name.startswith("sklearn.") and not has_our_sklearn(described):
            logger.warning("the run is of another scikit-learn (%s)", described.external_version)
        logger.warning(
            "nominal attributes, missing values and an unset seed get openmeta's treatment, not the uploader's"
        )
        flow = resolve(_estimator(described, "", setup.parameters, dict(all_estimators())))
    else:
        raise InputError(
            f"cannot rebuild {setup.flow}: only openmeta's learners, scikit-learn's classes and "
            "the estimators of XGBoost, LightGBM and CatBoost are built"
        )
    for part in estimators_in(flow.estimator):
        boosters.check_settings(part)
    # A pipeline's cache is a folder from which it would unpickle.
    if any(part.get_params(deep=False).get("memory") for part in estimators_in(flow.estimator)):
        raise InputError(f"{setup.flow} names a folder on its uploader's machine as `memory`, so it is not run")
    return flow


def _estimator(flow: FlowDescription, prefix: str, values: Mapping[str, Scalar], allowed: Mapping[str, type]) -> Any:
    """Classes are found by their bare names, since scikit-learn's modules have moved over the years."""
    path = flow.class_name or flow.name.partition("(")[0]
    if path in ("passthrough", "drop"):
        return path
    if booster := boosters.booster_class(path):
        return _booster(booster, {name: values.get(prefix + name) for name in flow.parameters})
    if not path.startswith("sklearn.") or (cls := allowed.get(path.rpartition(".")[2])) is None:
        raise InputError(f"cannot rebuild the flow: {path} is not among scikit-learn's estimators")
    parts = {name: _estimator(each, f"{prefix}{name}__", values, allowed) for name, each in flow.components.items()}
    known = defaults_of(cls)
    arguments = {name: part for name, part in parts.items() if name in known}
    for name in flow.parameters:
        if prefix + name not in values or name in arguments:
            continue
        if name in known:
            arguments[name] = _like(known[name], _value(values[prefix + name], parts, name))
        else:
            logger.warning("left out %s=%s, which %s no longer has", name, values[prefix + name], cls.__name__)
    try:
        return cls(**arguments)
    except TypeError as error:
        raise InputError(f"cannot rebuild {path}: {error}") from None


def _booster(cls: type, values: Mapping[str, Scalar]) -> Any:
    given = {name: value for name, value in values.items() if value is not None}
    for name in sorted(filterfalse(boosters.is_allowed, given)):
        logger.warning("left out %s=%s, which is not on the list of safe settings", name, given.pop(name))
    arguments = {name: _value(np.nan if value == "NaN" else value, {}, name) for name, value in given.items()}
    try:
        return cls(**arguments)
    except TypeError as error:
        raise InputError(f"cannot rebuild {cls.__name__}: {error}") from None


def _like(default: Any, value: Any) -> Any:
    """JSON has no tuples, and format 1 kept NaN as text; the parameter's default shows where either is meant."""
    if isinstance(default, tuple) and isinstance(value, list):
        return tuple(value)
    return np.nan if value == "NaN" and isinstance(default, float) and np.isnan(default) else value


def _value(value: Scalar, parts: Mapping[str, Any], parameter: str) -> Any:
    def revive(content: dict[str, Any]) -> Any:
        kind, inner = content.get(_SERIALISED), content.get("value")
        if kind is None:
            return content
        if kind == "type" and str(inner) in _TYPES:
            return _TYPES[str(inner)]
        if kind != "component_reference" or not isinstance(inner, dict) or str(inner.get("key")) not in parts:
            raise InputError(f"cannot rebuild the flow: its parameter {parameter} holds a serialised {kind}")
        part, columns = parts[str(inner["key"])], [inner["argument_1"]] if "argument_1" in inner else []
        return part if inner.get("step_name") is None else (inner["step_name"], part, *columns)

    try:
        return (
            json.loads(value, object_hook=revive) if isinstance(value, str) and value.startswith(JSON_STARTS) else value
        )
    except (json.JSONDecodeError, RecursionError):
        return value


def _agreement(store: Store, *run_ids: int) -> float | None:
    classes = []
    for predictions in map(store.runs.predictions, run_ids):
        if predictions is None:
            return None
        order = np.lexsort((predictions.row, predictions.sample, predictions.fold, predictions.repeat))
        classes.append(predictions.predicted[order])
    return float(np.mean(np.isclose(classes[0], classes[1], rtol=1e-6)))
