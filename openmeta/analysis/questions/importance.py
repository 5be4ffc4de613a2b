"""The share of the variance in a flow's score that each parameter explains."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from openmeta.analysis.result import Result
from openmeta.analysis.runs import run_notes
from openmeta.analysis.scope import Scope, counted
from openmeta.analysis.settings import binned, read_settings
from openmeta.errors import InputError
from openmeta.store.store import Store

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BINS = 10
_FEWEST_SETUPS = 20


def importance(store: Store, flow: str, *, fixed: Sequence[str] = (), **shared: Any) -> Result:
    """The share of the variance in a flow's score that each parameter explains alone, on each dataset."""
    scope = Scope(store, **shared)
    settings = read_settings(scope, flow, fixed)
    runs, names = settings.runs, settings.varied()
    frame = runs.frame[runs.frame["setup_id"].isin(settings.values.index)]
    # Seeds of one setting are one observation, or the defaults would outweigh everything else.
    setting = settings.values.groupby(names, dropna=False, sort=False).ngroup() if names else pd.Series()
    scores = frame.groupby(["task_id", frame["setup_id"].map(setting)], as_index=False).agg(
        score=("score", "mean"), first=("setup_id", "first")
    )
    by_task = scores.groupby("task_id")["score"]
    spread = by_task.transform("max") - by_task.transform("min")
    scores = scores[(by_task.transform("size") >= _FEWEST_SETUPS) & (spread > 1e-9)]
    if scores.empty:
        raise InputError(
            f"importance needs {_FEWEST_SETUPS} or more settings of {flow} on one task, with different scores, but no "
            f"task has that; {settings.remedy()}"
        )
    shares = pd.DataFrame(
        {
            settings.short(name): _main_effect(scores, scores["first"].map(_levels(settings.values[name])))
            for name in names
        }
    )
    shares = shares[shares.median().sort_values(ascending=False, kind="stable").index]
    table = shares.quantile([0.5, 0.25, 0.75]).set_axis(["median_share", "lower_quartile", "upper_quartile"]).T
    table["mean_share"] = shares.mean()
    table["datasets_led"] = shares[shares.max(axis=1) > 0].idxmax(axis=1).value_counts().reindex(shares.columns)
    table = table.fillna(0).astype({"datasets_led": int}).reset_index(names="parameter")

    count = counted(len(shares), scope.per)
    leaders = ", then ".join(f"{row.parameter} ({row.median_share:.0%})" for row in table.head(3).itertuples())
    notes = [
        f"A share is a main effect: the variance between a parameter's values (in {_BINS} bins if it has more), less "
        "what chance gives, over all variance on that dataset. It depends on the ranges that were tried, and is sound "
        "where parameters were drawn independently; otherwise shares overlap.",
        f"In the median the shares add up to {shares.sum(axis=1).median():.0%}; the rest is interactions and noise.",
    ]
    if lacking := len(runs.tasks) - len(shares):
        notes.append(f"Left out, for under {_FEWEST_SETUPS} settings or equal scores: {counted(lacking, scope.per)}.")
    return Result(
        title=f"Which parameters of {flow} matter?",
        summary=f"On {count}, the largest median share of the variance in the {runs.label()} of {flow} is explained by "
        f"{leaders}.",
        table=table,
        draw=partial(_draw, f"{flow}: what explains its {runs.label()}, on {count}", shares),
        notes=(*notes, *runs.notes, *run_notes(scope, frame[frame["task_id"].isin(shares.index)])),
        run_ids=runs.run_ids,
        sql=runs.sql,
    )


def _levels(values: pd.Series) -> pd.Series:
    """A number for each bin of numbers, for each word, and for lacking the parameter."""
    numbers = pd.to_numeric(values, errors="coerce")
    words = pd.Series(pd.factorize(values.where(numbers.isna()), use_na_sentinel=False)[0], values.index)
    return binned(numbers, _BINS).fillna(-1 - words)


def _main_effect(scores: pd.DataFrame, levels: pd.Series) -> pd.Series:
    """Kelley's epsilon squared for each task: one less the ratio of the variance within levels to all variance."""
    tasks, score = scores["task_id"], scores["score"]
    residuals = score - score.groupby([tasks, levels]).transform("mean")
    freedom = score.groupby(tasks).size() - levels.groupby(tasks).nunique()
    within = (residuals**2).groupby(tasks).sum() / freedom.replace(0, np.nan)
    return (1 - within / score.groupby(tasks).var()).clip(lower=0).fillna(0)


def _draw(title: str, shares: pd.DataFrame, figure: Figure) -> None:
    from openmeta.analysis import charts
    from openmeta.analysis.style import BLUE, INK

    rows = np.arange(shares.shape[1])
    charts.start(figure, title, 1.7 + 0.36 * len(rows))
    axes = figure.add_subplot(xlabel="per cent of the variance", xlim=(-2, 102))
    offsets = np.linspace(-0.28, 0.28, len(shares) + 2)[1:-1, None]
    dots: dict[str, Any] = {"color": BLUE, "alpha": 0.45, "markersize": 3.5, "markeredgewidth": 0}
    axes.plot(100 * shares.to_numpy().ravel(), (rows + offsets).ravel(), "o", label="a dataset", **dots)
    low, middle, high = 100 * shares.quantile([0.25, 0.5, 0.75]).to_numpy()
    errors = [middle - low, high - middle]
    axes.errorbar(middle, rows, xerr=errors, fmt="D", color=INK, ms=4.5, capsize=4, label="median and middle half")
    charts.name_rows(axes, shares.columns.tolist())
    figure.legend(loc="outside lower center", ncols=2)
