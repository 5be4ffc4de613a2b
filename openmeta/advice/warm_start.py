"""Turning `warm_start=true` into a portfolio of the settings that did best on other datasets."""

import json
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from openmeta.advice.completion import regrets
from openmeta.advice.knowledge import Knowledge, key_of, one_task_each
from openmeta.advice.selectors import greedy_order
from openmeta.errors import InputError
from openmeta.filtering.wrapper import Wrapper
from openmeta.flows.describe import flow_name
from openmeta.flows.names import name_of
from openmeta.flows.resolve import Flow, resolve
from openmeta.learners.identity import estimators_in
from openmeta.memo import content_key
from openmeta.store.runs import COUNTED
from openmeta.store.store import Store
from openmeta.tuning.spaces import Space
from openmeta.tuning.tuner import Tuner

logger = logging.getLogger(__name__)

_MOST_SETTINGS = 9
_MOST_WINNERS = 3
_MOST_SETUPS = 500
_WINNERS = """SELECT dataset_id, parameters FROM trials JOIN ({runs}) USING (run_id)
WHERE chooser = 'tune' AND selected
GROUP BY dataset_id, parameters ORDER BY count(*) DESC, avg(score) DESC, parameters"""
Settings = dict[str, Any]


@dataclass
class WarmStarts:
    """With `keep`, the cache remembers each choice, so that a command means the same cells while knowledge grows."""

    store: Store
    keep: bool

    @cached_property
    def knowledge(self) -> Knowledge:
        return Knowledge.of(self.store)

    def resolved(self, task_id: int, flow: Flow) -> Flow:
        """The flow with explicit settings; or as it is, while nothing is known of the task's data."""
        store = self.store
        key = key_of(store, store.tasks.dataset_id(task_id))
        target = self.knowledge.datasets.loc[[key]]
        if store.tasks.hash(task_id) is None or target["NumberOfInstances"].isna().all():
            return flow
        others, estimator = self.knowledge.apart_from(target), clone(flow.estimator)
        for part in reversed(list(estimators_in(estimator))):
            if isinstance(part, Tuner) and part.warm_start is True:
                part.set_params(warm_start=self._settings(part, target, others) or False)
        return resolve(estimator)

    def _settings(self, tuner: Tuner, target: pd.DataFrame, others: Knowledge) -> list[Settings]:
        # Searches that differ only in their budget or seed open alike.
        searched = resolve(Tuner(tuner.estimator, space=tuner.space)).setup
        key = content_key("warm start", target.index[0], searched.key)
        if kept := self.store.memo.get(key):
            settings, sources = json.loads(kept)
            if not self.knowledge.datasets.index.difference(others.datasets.index).isin(sources).any():
                return settings
        runs = COUNTED.but(flows=[searched.flow]).select("run_id, dataset_id")
        winners = self.store.sql(_WINNERS.format(runs=runs)).drop_duplicates("dataset_id")
        by_dataset = {key_of(self.store, row.dataset_id): json.loads(row.parameters) for row in winners.itertuples()}
        settings, sources = best_settings(tuner, others, by_dataset)
        if not settings:
            name = flow_name(tuner.estimator)
            logger.warning("no other dataset has results in the space of %s, so its search starts cold", name)
        if self.keep:
            self.store.memo.put(key, json.dumps([settings, sources]).encode())
        return settings


def best_settings(tuner: Tuner, others: Knowledge, winners: dict[str, Settings]) -> tuple[list[Settings], list[str]]:
    """Settings to open with, and the datasets that they come from. `winners` are of earlier searches, surest first."""
    space = Space(tuner.estimator, tuner.space)
    sources = [key for key in winners if key in others.datasets.index][:_MOST_WINNERS]
    found = [space.changes(winners[key]) for key in sources]

    known = dict(_known_settings(tuner, space, others.runs["setup"]))
    runs = one_task_each(others.runs[others.runs["setup"].isin(known)])
    scores = runs.pivot(index="dataset", columns="setup", values="accuracy").dropna(thresh=2).dropna(how="all", axis=1)
    if len(scores):
        # The search tries its default anyway.
        first = np.flatnonzero([known[name] == {} for name in scores.columns]).tolist()
        order = greedy_order(regrets(scores.to_numpy()), _MOST_SETTINGS, np.ones(scores.shape[1], bool), first)
        found += [known[name] for name in scores.columns[order]]
        sources += list(scores.index)
    distinct = {json.dumps(each): each for each in found if each}
    return list(distinct.values())[:_MOST_SETTINGS], sources


def _known_settings(tuner: Tuner, space: Space, setups: pd.Series) -> Iterator[tuple[str, Settings]]:
    """The setups of the learner inside that lie in the space. What is not searched is the tuner's, or a default."""
    learner, prefix = tuner.estimator, ""
    while isinstance(learner, Wrapper):
        learner, prefix = learner.estimator, f"{prefix}estimator__"
    name, own = name_of(type(learner)), resolve(learner).setup
    counts = setups[(setups == name) | setups.str.startswith(f"{name}(")].value_counts().sort_index()
    plain = _resolved(own.flow)
    for expression in counts.sort_values(ascending=False, kind="stable").index[:_MOST_SETUPS]:
        flow = _resolved(expression)
        if flow is None or flow.setup.flow != own.flow:
            continue
        values = flow.setup.parameters
        searched = {prefix + key: value for key, value in values.items() if prefix + key in space.searched}
        allowed = [own.parameters, (plain.setup if plain else own).parameters]
        rest = (key for key in values if prefix + key not in searched)
        is_alike = all(any(values[key] == each.get(key) for each in allowed) for key in rest)
        if is_alike and (changes := space.changes(searched)) is not None:
            yield expression, changes


def _resolved(expression: str) -> Flow | None:
    try:
        return resolve(expression, packages=["sklearn"])
    except InputError:
        return None
