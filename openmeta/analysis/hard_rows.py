"""A dataset's hardest rows. Unlike the analyses, this fits learners, and it stores what it finds."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from openmeta.analysis.result import Result
from openmeta.analysis.scope import counted
from openmeta.data.task import Dataset
from openmeta.filtering.hardness import hardness_measures, instance_hardness
from openmeta.filtering.members import members_or_g
from openmeta.flows.resolve import resolve
from openmeta.learners.isolation import isolated
from openmeta.runner.fold_memo import fold_memo
from openmeta.runner.recorder import memo_scope
from openmeta.runner.warmup import warm_up
from openmeta.store.instances import put_instances
from openmeta.store.sql import literal
from openmeta.store.store import Store

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CLASSES_DRAWN = 25


def hard_rows(
    store: Store, dataset: Dataset, members: Sequence[Any] = (), folds: int = 10, names: pd.DataFrame | None = None
) -> Result:
    """Every labelled row, hardest first, by the verdicts of the flows `members` (none: G).

    `names` are columns that no learner sees, but by which the user knows the rows.
    """
    dataset.require_classes("instance hardness")
    flows = [resolve(member) for member in members]
    judges = members_or_g([flow.estimator for flow in flows] or None)
    named = ", ".join(flow.setup.expression for flow in flows) or "G"
    scope = memo_scope(dataset)  # An optimistic filter asks for the same verdicts.
    with isolated(judges), fold_memo(store.memo.entries(scope), partial(store.memo.add, scope)):
        warm_up(judges)
        hardness = instance_hardness(dataset, judges, folds=folds)
    measured = hardness.join(hardness_measures(dataset))
    rule, labelled, stored_as = dataset.X.rule, dataset.y >= 0, named
    if not rule.is_by_row:  # The same dataset may also be split by row, with other results.
        stored_as, folds = f"{named} by {rule.kind}", len(rule.take(labelled).folds(dataset.y[labelled], folds, 1))
    dataset_id = put_instances(store, dataset, stored_as, folds, measured)
    order = measured.sort_values(["hardness", "instead_share", "kdn"], ascending=False).index
    values = pd.concat([names, dataset.X.to_frame()], axis=1)
    values = values.rename(columns={name: f"{name} (data)" for name in ("row", *hardness)})
    table = pd.concat([hardness, values], axis=1, join="inner").loc[order]
    these = f"dataset_id = {dataset_id} AND members = {literal(stored_as)} AND folds = {int(folds)}"
    table.insert(0, "row", order)
    hard, hopeless = (hardness["hardness"] > 0.5).sum(), (hardness["hardness"] == 1).sum()
    return Result(
        title=f"The hardest rows of {dataset.name}",
        summary=f"Of {counted(len(table), 'row')} in {dataset.name}, {hard:,} ({hard / len(table):.1%}) are missed by "
        f"most of {counted(len(judges), 'learner')}, and {hopeless:,} by all. Mean hardness is "
        f"{hardness['hardness'].mean():.3f}.",
        table=table.reset_index(drop=True),
        draw=partial(draw_hardness, dataset.name, hardness, len(judges)),
        notes=(
            f"Hardness is the share of the learners ({named}) that miss a row's label in {folds}-fold "
            f"cross-validation{'' if rule.is_by_row else f' by {rule.kind}'}; "
            "instead is their commonest wrong answer. Rows are numbered from 0.",
            f"The view instances has every row with its hardness measures, under {these}.",
        ),
        run_ids=(),
        sql=f"SELECT * FROM instances WHERE {these} ORDER BY hardness DESC, instead_share DESC, kdn DESC, row",
    )


def draw_hardness(name: str, rows: pd.DataFrame, judges: int, figure: Figure) -> None:
    from openmeta.analysis.style import BLUE, VERMILLION, shortened

    is_hard = (rows["hardness"] > 0.5).groupby(rows["label"])
    classes = is_hard.agg(["mean", "sum", "size"]).sort_values("mean", kind="stable").tail(_CLASSES_DRAWN)
    figure.set_size_inches(8.6, max(3.2, 1.2 + 0.2 * len(classes)))
    spread, by_class = figure.subplots(1, 2)
    levels = np.arange(judges + 1) / judges
    counts = np.bincount(np.rint(rows["hardness"] * judges).astype(int), minlength=judges + 1)
    bars = spread.bar(levels, counts, 0.8 / judges, color=np.where(levels > 0.5, VERMILLION, BLUE).tolist())
    spread.bar_label(bars, size=7)
    spread.set(title=f"Hardness in {shortened(name, 30)}", xlabel="share of learners that miss the row", ylabel="rows")
    bars = by_class.barh(range(len(classes)), 100 * classes["mean"], color=VERMILLION)
    by_class.bar_label(
        bars, [f" {hard} of {size}" for hard, size in zip(classes["sum"], classes["size"], strict=True)], size=7
    )
    by_class.set_yticks(range(len(classes)), [shortened(label, 24) for label in classes.index])
    by_class.set_xlim(0, 120 * max(classes["mean"].max(), 0.01))
    which = "class" if len(classes) == is_hard.ngroups else f"class (hardest {len(classes)})"
    by_class.set(title=f"Missed by most, per {which}", xlabel="per cent of the class")
