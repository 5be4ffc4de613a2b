"""Flows clustered by how often their predictions differ, and one of each kind."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy

from openmeta.analysis.result import Result
from openmeta.analysis.scope import Pick, Scope, StandIns, counted
from openmeta.analysis.selection import Selection, select
from openmeta.errors import InputError
from openmeta.filtering.diversity import cluster_tree, clusters_at, output_difference, representatives
from openmeta.store.runs import RunQuery
from openmeta.store.store import Store

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def diversity(
    store: Store,
    *,
    flows: Sequence[str] = (),
    cut: float = 0.18,
    linkage: Literal["average", "complete", "single"] = "average",
    suite: str | None = None,
    tasks: Sequence[str] = (),
    origin: str | None = None,
    where: str | None = None,
    pick: Pick = "default",
    stand_ins: StandIns | None = None,
) -> Result:
    """Cluster flows by how often their predictions differ (COD), cut the tree, and pick one flow per cluster."""
    if not 0 <= cut <= 1:
        raise InputError(f"cut is a share of predictions, from 0 to 1, not {cut:g}")
    scope = Scope(store, stand_ins, suite=suite, tasks=tasks, origin=origin, where=where, pick=pick)
    selection = select(scope, list(flows), holes=True)
    # A vote lies amid its members, and would be chosen in place of them all.
    votes = [] if flows else [name for name in selection.scores if name.partition("(")[0] == "vote"]
    differences, run_ids = _differences(selection, votes)
    names = list(differences.columns)
    tree = cluster_tree(differences.to_numpy(), linkage)
    clusters = clusters_at(tree, cut)
    accuracy = selection.scores[names].where(run_ids.notna()).mean().to_numpy()
    chosen = representatives(differences.to_numpy(), clusters, accuracy)
    own = {"flow": names, "cluster": clusters, "representative": np.isin(range(len(names)), chosen)}
    table = pd.DataFrame(own | {"datasets": run_ids.count().to_numpy(), "accuracy": accuracy})
    order = hierarchy.leaves_list(tree)
    table = pd.concat([table, differences.reset_index(drop=True).iloc[:, order]], axis=1).iloc[order]
    members = ", ".join(names[position] for position in chosen)
    notes = [
        "COD is the share of test rows on which two flows predict different classes, averaged over the datasets where "
        f"both have predictions. Clusters are joined by {linkage} linkage.",
        "A representative is the flow nearest to the others in its cluster; of equals, the most accurate.",
    ]
    if lacking := [name for name in selection.scores if name not in (*names, *votes)]:
        notes.append(f"Left out, for want of stored predictions: {', '.join(lacking)}.")
    if votes:
        notes.append(f"Votes count only if they are named with --flow: {', '.join(votes)}.")
    used = tuple(sorted({int(each) for each in run_ids.stack().dropna()}))
    return Result(
        title="How differently learners predict",
        summary=f"At a cut of {cut:g}, {counted(len(names), 'flow')} on {counted(len(run_ids), 'dataset')} form "
        f"{counted(len(chosen), 'cluster')}, for which these stand: {members}.",
        table=table.reset_index(drop=True),
        draw=partial(_draw, tree, names, chosen, cut),
        notes=(*notes, *selection.notes),
        run_ids=used,
        sql=RunQuery(runs=used).select("run_id, task, dataset, setup, accuracy"),
        text=f"To filter by them: gfilter(j48, members=[{members}])",
    )


def _differences(selection: Selection, left_out: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The mean COD of each pair of flows, and the runs that it comes from."""
    scope, run_ids = selection.scope, selection.run_ids.drop(columns=left_out).astype(float)
    sums, counts = (pd.DataFrame(0.0, run_ids.columns, run_ids.columns) for _ in range(2))
    for task_id, runs in run_ids.iterrows():
        predicted = _aligned_predictions(scope.store, runs.dropna())
        names = list(predicted.columns) if predicted.shape[1] > 1 and len(predicted) else []
        run_ids.loc[task_id, ~run_ids.columns.isin(names)] = np.nan
        if names:
            sums.loc[names, names] += output_difference(predicted.to_numpy().T)
            counts.loc[names, names] += 1
    run_ids = run_ids.dropna(how="all").dropna(how="all", axis="columns")
    if run_ids.empty:
        remedy = scope.remedy(["j48", "knn", "naive_bayes"])
        raise InputError(f"no task has stored predictions of two flows; {remedy}, or pull runs with --predictions")
    means = (sums / counts).loc[run_ids.columns, run_ids.columns]
    if means.isna().any(axis=None):
        first, second = means.columns[np.argwhere(means.isna().to_numpy())[0]]
        raise InputError(f"{first} and {second} have predictions on no common task; choose others with --flow")
    return means, run_ids


def _aligned_predictions(store: Store, runs: pd.Series) -> pd.DataFrame:
    """A column per flow, and a line for each row and fold that all of them tested."""
    columns = {}
    for name, run_id in runs.items():
        if (found := store.runs.predictions(int(run_id))) is not None:
            places = pd.MultiIndex.from_arrays([found.repeat, found.fold, found.sample, found.row])
            columns[name] = pd.Series(found.predicted, places)[~places.duplicated()]
    return pd.DataFrame(columns).dropna()


def _draw(tree: np.ndarray, names: list[str], chosen: list[int], cut: float, figure: Figure) -> None:
    from openmeta.analysis.style import GREY, VERMILLION, shortened

    figure.set_size_inches(6.4, 1.2 + 0.22 * len(names))
    axes = figure.add_subplot()
    drawn = hierarchy.dendrogram(
        tree,
        labels=[shortened(name) for name in names],
        orientation="right",
        color_threshold=np.nextafter(cut, 2),
        above_threshold_color=GREY,
        leaf_font_size=9,
        ax=axes,
    )
    for leaf, label in zip(drawn["leaves"], axes.get_yticklabels(), strict=True):
        label.set_fontweight("bold" if leaf in chosen else "normal")
    axes.axvline(cut, color=VERMILLION, linestyle="--", linewidth=1)
    axes.set_xlim(0, 1.08 * max(tree[-1, 2], cut, 0.01))
    axes.set(
        title=f"Clusters at {cut:g}, with representatives in bold", xlabel="share of predictions that differ (COD)"
    )
