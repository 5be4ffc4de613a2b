"""Whether filtering, tuning, both or neither has paid on the known datasets."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from openmeta.advice.knowledge import Knowledge, one_task_each
from openmeta.advice.scoring import resampling_weights
from openmeta.errors import InputError
from openmeta.flows.expression import Call, parse, render

TREATMENTS = ["filtering", "tuning", "both"]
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
_LEAST_GROUPS = 8
_WORTHWHILE_POINTS = 0.5


@dataclass(frozen=True, eq=False)
class Gains:
    """`points` has a row per dataset and a column per treatment: its gain in accuracy, as a mean over learners."""

    points: pd.DataFrame
    groups: np.ndarray
    learners: list[str]

    @classmethod
    def of(cls, knowledge: Knowledge) -> Gains:
        """A learner counts on a dataset where it ran plain and with every treatment."""
        runs = knowledge.runs
        wrapped = runs.loc[runs["setup"].str.startswith(("tune(", "gfilter(")), "setup"].unique()
        parts = pd.DataFrame(filter(None, map(_take_apart, wrapped)), columns=["setup", "learner", "treatment"])
        parts = pd.concat([parts, parts.assign(setup=parts["learner"], treatment="plain").drop_duplicates()])
        cells = runs.merge(parts.astype(str), on="setup")
        cells = one_task_each(cells[cells.groupby(["task", "learner"])["treatment"].transform("nunique") == 4])
        scores = cells.pivot_table("accuracy", ["dataset", "learner"], "treatment").reindex(
            columns=["plain", *TREATMENTS]
        )
        points = 100 * scores[TREATMENTS].sub(scores["plain"], axis=0).groupby("dataset").mean().round(9)
        return cls(points, knowledge.groups[points.index].to_numpy(), sorted(set(cells["learner"])))

    def advice(self) -> tuple[str | None, str]:
        """Return one of TREATMENTS or `neither`, or None if too little is known; and the reasons."""
        if len(set(self.groups)) < _LEAST_GROUPS:
            return None, (
                f"Too few other datasets ({len(self.points)}) have a learner L as it is, as gfilter(L), tune(L) and "
                "tune(gfilter(L)) to say whether filtering or tuning pays."
            )
        gains = self.points.mean()
        means = resampling_weights(self.groups)[1:] @ self.points
        low, high = means.quantile(0.025), means.quantile(0.975)
        # Each step of further work must earn its keep.
        answer, gain = "neither", 0.0
        for treatment in (gains[:2].idxmax(), "both"):
            if gains[treatment] >= gain + _WORTHWHILE_POINTS:
                answer, gain = treatment, gains[treatment]
        figures = ", ".join(f"{name} {gains[name]:+.1f} ({low[name]:+.1f} to {high[name]:+.1f})" for name in TREATMENTS)
        return answer, (
            f"{_VERDICTS[answer]} likely to pay for L = {', '.join(self.learners)}. That comes from "
            f"{len(self.points)} other datasets, and is no test of this one or of other learners. The mean gains "
            f"over plain L, in points of accuracy with 95% intervals, are: {figures}."
        )


def _take_apart(setup: str) -> tuple[str, str, str] | None:
    wrappers: tuple[str, ...] = ()
    try:
        node = parse(setup)
    except InputError:  # An estimator that no expression can say.
        return None
    while isinstance(node, Call) and node.name in ("tune", "gfilter") and node.arguments:
        node, wrappers = node.arguments[0], (*wrappers, node.name)
    return (setup, render(node), _BY_WRAPPERS[wrappers]) if wrappers in _BY_WRAPPERS else None
