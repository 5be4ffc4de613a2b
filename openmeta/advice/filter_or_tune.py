"""Whether filtering, tuning, both or neither is likely to pay, and whether that can be told from a dataset."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from openmeta.advice.features import all_features
from openmeta.advice.knowledge import Knowledge, one_task_each
from openmeta.advice.scoring import resampling_weights, with_interval
from openmeta.advice.similarity import Similarity
from openmeta.errors import InputError
from openmeta.flows.expression import Call, parse, render

TREATMENTS = ["filtering", "tuning", "both"]
SEEDS = 10
_BY_WRAPPERS = {
    ("gfilter",): "filtering",
    ("tune",): "tuning",
    ("tune", "gfilter"): "both",
    ("gfilter", "tune"): "both",
}
_VERDICTS = {
    "neither": "Neither is",
    "filtering": "Filtering, as gfilter(L), is",
    "tuning": "Tuning, as tune(L), is",
    "both": "Both together, as tune(gfilter(L)), are",
}
_PROBES = ["j48", "naive_bayes", "knn"]  # those that run beside filters and tuners
_LEAST_GROUPS = 8
_WORTHWHILE_POINTS = 0.5


@dataclass(frozen=True, eq=False)
class Gains:
    """`points` has a row per dataset and a column per treatment: its gain in accuracy, as a mean over learners."""

    points: pd.DataFrame
    features: pd.DataFrame
    groups: np.ndarray
    learners: list[str]
    runs: pd.DataFrame

    @classmethod
    def of(cls, knowledge: Knowledge) -> Gains:
        """A learner counts on a dataset where it ran plain and with every treatment."""
        runs, datasets = knowledge.runs, knowledge.datasets
        wrapped = runs.loc[runs["setup"].str.startswith(("tune(", "gfilter(")), "setup"].unique()
        parts = pd.DataFrame(filter(None, map(_take_apart, wrapped)), columns=["setup", "learner", "treatment"])
        parts = pd.concat([parts, parts.assign(setup=parts["learner"], treatment="plain").drop_duplicates()])
        cells = runs.merge(parts.astype(str), on="setup")
        cells = one_task_each(cells[cells.groupby(["task", "learner"])["treatment"].transform("nunique") == 4])
        scores = cells.pivot_table("accuracy", ["dataset", "learner"], "treatment").reindex(
            columns=["plain", *TREATMENTS]
        )
        points = 100 * scores[TREATMENTS].sub(scores["plain"], axis=0).groupby("dataset").mean().round(9)
        probes = runs[runs["task"].isin(cells["task"].unique()) & runs["setup"].isin(_PROBES)]
        probes = probes.pivot(index="dataset", columns="setup", values="accuracy").reindex(
            points.index, columns=_PROBES
        )
        features = all_features(datasets.loc[points.index], probes)
        groups = knowledge.groups[points.index].to_numpy()
        return cls(points, features, groups, sorted(set(cells["learner"])), cells)

    @property
    def are_enough(self) -> bool:
        return len(set(self.groups)) >= _LEAST_GROUPS

    @property
    def filtering_wins(self) -> np.ndarray:
        return (self.points["filtering"] > self.points["tuning"]).to_numpy()

    @property
    def commoner(self) -> str:
        return "filtering" if self.filtering_wins.mean() > 0.5 else "tuning"

    @cached_property
    def forecasts(self) -> np.ndarray:
        """For each seed and dataset, the chance that filtering beats tuning, with its group held out."""
        rows = np.arange(len(self.points))
        return np.array([each.held_out(rows) @ self.filtering_wins for each in self._similarities])

    @cached_property
    def test(self) -> dict[str, float]:
        """How often the `forecast` and the `commoner` answer are right, and the former's `lead`."""
        right = ((self.forecasts > 0.5) == self.filtering_wins).mean(axis=0)
        commoner = self.filtering_wins == (self.commoner == "filtering")
        leads = resampling_weights(self.groups) @ (right - commoner)
        lead = {name: float(value[0]) for name, value in with_interval("lead", leads[:, None]).items()}
        return {"forecast": right.mean(), "commoner": commoner.mean(), **lead}

    @property
    def is_predictable(self) -> bool:
        return self.test["lead_low"] > 0

    def evidence(self) -> str:
        if not self.are_enough:
            return (
                f"Too few other datasets ({len(self.points)}) have a learner L as it is, as gfilter(L), tune(L) and "
                "tune(gfilter(L)) to say whether filtering or tuning pays."
            )
        test = self.test
        verdict = "can be predicted" if self.is_predictable else "cannot be shown to be predictable"
        return (
            f"Whether filtering or tuning gains more {verdict} from a dataset: with each of {len(self.points)} held "
            f"out, the forecast is right on {test['forecast']:.0%}, and always answering {self.commoner} on "
            f"{test['commoner']:.0%} (a lead of {100 * test['lead']:.0f} points, with a 95% interval of "
            f"{100 * test['lead_low']:.0f} to {100 * test['lead_high']:.0f})."
        )

    def advice(self, row: pd.DataFrame, probes: pd.DataFrame, is_unlike: bool) -> tuple[str | None, str]:
        """One of TREATMENTS or `neither`, and the reasons. Where neighbours tell nothing, it is the general answer."""
        if not self.are_enough:
            return None, self.evidence()
        weights, where = np.ones(len(self.points)), f"On the {len(self.points)} known datasets"
        general = " So this is the general answer, not one for this dataset."
        if is_unlike:
            general = " This is the general answer, as no known dataset is like this one."
        elif self.is_predictable:
            features = all_features(row, probes[_PROBES]).to_numpy()
            weights, where, general = self._similarities[0].predict(features)[0], "On similar datasets", ""
        gains = pd.Series(np.average(self.points, axis=0, weights=weights), TREATMENTS)
        shares = pd.Series(np.average(self.points > 0, axis=0, weights=weights), TREATMENTS)
        # Each step of further work must earn its keep.
        answer, gain = "neither", 0.0
        for treatment in (gains[:2].idxmax(), "both"):
            if gains[treatment] >= gain + _WORTHWHILE_POINTS:
                answer, gain = treatment, gains[treatment]
        figures = ", ".join(f"{name} {gains[name]:+.1f} (it helps on {shares[name]:.0%})" for name in TREATMENTS)
        return answer, (
            f"{_VERDICTS[answer]} likely to pay. {where}, the gain in points of accuracy over plain L, as a mean for "
            f"L = {', '.join(self.learners)}, is: {figures}. {self.evidence()}{general}"
        )

    @cached_property
    def _similarities(self) -> list[Similarity]:
        leads = rankdata(self.points["filtering"] - self.points["tuning"])[:, None]
        return [Similarity(seed).fit(self.features.to_numpy(), leads, self.groups) for seed in range(1, SEEDS + 1)]


def _take_apart(setup: str) -> tuple[str, str, str] | None:
    wrappers: tuple[str, ...] = ()
    try:
        node = parse(setup)
    except InputError:  # An estimator that no expression can say.
        return None
    while isinstance(node, Call) and node.name in ("tune", "gfilter") and node.arguments:
        node, wrappers = node.arguments[0], (*wrappers, node.name)
    return (setup, render(node), _BY_WRAPPERS[wrappers]) if wrappers in _BY_WRAPPERS else None
