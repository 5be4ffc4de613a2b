"""The setups worth considering, with their scores and times on the known datasets."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from openmeta.advice.completion import effects
from openmeta.advice.features import PROBES, all_features
from openmeta.advice.knowledge import SHIPPED, Knowledge, one_task_each
from openmeta.errors import InputError
from openmeta.flows.names import TREATING
from openmeta.store.runs import LOCAL

_LEAST_DATASETS = 5
_LEAST_SETUPS = 3
_MOST_SETUPS = 40
_MOST_VARIATIONS = 2
_TREATED = rf"^(?:(?:{'|'.join(TREATING)})\()+([\w.]+).*"
_LEAST_DIFFERENCE = 0.005  # in mean accuracy, between a variation and its default


@dataclass(frozen=True, eq=False)
class Candidates:
    """`runs` has a row per cell, and all the rest one per dataset."""

    runs: pd.DataFrame
    scores: pd.DataFrame
    seconds: pd.DataFrame
    probes: pd.DataFrame
    features: pd.DataFrame
    groups: pd.Series
    names: pd.Series

    @classmethod
    def among(cls, knowledge: Knowledge) -> Candidates:
        runs = _comparable(knowledge)
        runs = runs[runs["setup"].isin(_promising(runs))]
        runs = runs[runs.groupby("dataset")["setup"].transform("size") >= _LEAST_SETUPS]
        if runs.empty:
            raise InputError("once this dataset and its variants are held out, no other has results to learn from")
        return cls.of_runs(knowledge, runs, sorted(runs["setup"].unique()))

    @classmethod
    def of_runs(cls, knowledge: Knowledge, runs: pd.DataFrame, setups: list[str]) -> Candidates:
        """`runs` are on one task of each dataset."""
        scores, seconds = (
            runs.pivot(index="dataset", columns="setup", values=each).reindex(columns=setups)
            for each in ("accuracy", "seconds")
        )
        datasets = knowledge.datasets.loc[scores.index]
        probes = scores.reindex(columns=PROBES)
        features = all_features(datasets, probes)
        return cls(runs, scores, seconds, probes, features, knowledge.groups[scores.index], datasets["name"])

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """As a selector takes them."""
        return self.features.to_numpy(), self.scores.to_numpy(), self.groups.to_numpy()

    @property
    def ran_here(self) -> set[str]:
        return _ran_here(self.runs)


def _ran_here(runs: pd.DataFrame) -> set[str]:
    return set(runs.loc[runs["origin"].isin([LOCAL, SHIPPED]), "setup"].unique())


def _comparable(knowledge: Knowledge) -> pd.DataFrame:
    """On a task with none of our own setups, a good learner could not be told from an easy dataset."""
    runs, datasets = knowledge.runs, knowledge.datasets
    runs = runs[runs["dataset"].isin(datasets.dropna(subset=["NumberOfInstances", "NumberOfFeatures"]).index)]
    runs = runs[runs["task"].isin(runs.loc[runs["setup"].isin(_ran_here(runs)), "task"].unique())]
    return _widely_run(one_task_each(_widely_run(runs)))


def _widely_run(runs: pd.DataFrame) -> pd.DataFrame:
    return runs[runs.groupby("setup")["dataset"].transform("nunique") >= _LEAST_DATASETS]


def _promising(runs: pd.DataFrame) -> list[str]:
    """By their lead over all datasets. A learner has its default, a few variations and a few filtered or tuned forms,
    or one study would fill the list.
    """
    scores = runs.pivot(index="dataset", columns="setup", values="accuracy")
    leads = pd.Series(effects(scores.to_numpy(float))[1], scores.columns).sort_values(ascending=False, kind="stable")
    variations = leads[leads.index.str.contains("=") | leads.index.str.match(_TREATED)]
    flows = variations.index.to_series().str.replace(_TREATED, r"treated \1", regex=True)
    flows = flows.str.replace(r"(\(|, )\w+=.*", "", regex=True)
    defaults = scores.reindex(columns=flows).set_axis(flows.index, axis=1)
    is_twin = (scores[flows.index] - defaults).abs().mean() < _LEAST_DIFFERENCE
    kept = flows[~is_twin].groupby(flows).head(_MOST_VARIATIONS)
    return [*leads.drop(flows.index.difference(kept.index)).index[:_MOST_SETUPS], *PROBES]
