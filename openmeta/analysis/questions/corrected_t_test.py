"""Two flows on one dataset: the corrected resampled t-test, and the odds that they are practically equivalent."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import stats

from openmeta.analysis import paired_tests
from openmeta.analysis.fold_scores import FoldScores, fold_scores
from openmeta.analysis.grid import grid
from openmeta.analysis.result import Result
from openmeta.analysis.runs import named_runs
from openmeta.analysis.scope import Scope, counted
from openmeta.errors import InputError
from openmeta.store.sql import among
from openmeta.store.store import Store

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_USUAL_ROPE = 0.01
UNUSED = ("per",)


def corrected_t_test(
    store: Store, task: str, a: str, b: str, *, rope: float | None = None, alpha: float = 0.05, **shared: Any
) -> Result:
    """Test A against B on the folds of one task, by Nadeau and Bengio's corrected t-test and by its Bayesian form.

    `rope` is the largest difference that does not matter, in the measure's units. By default it is 0.01 for a score
    such as accuracy, and 1% of the better mean for an error such as rmse.
    """
    paired_tests.check_level(alpha)
    if rope is not None and not 0 <= rope < math.inf:
        raise InputError(f"rope must be 0 or more, not {rope:g}")
    if a == b:
        raise InputError(f"both flows are {a}; name two different ones")
    scope = _on_one(Scope(store, **shared), task)
    named_runs(scope, [a, b], defaults=scope.pick == "default", strict=True)  # Says why, if one has no result.
    cells = grid(scope, [a, b], "datasets")
    if len(cells.scores) > 1:
        raise InputError(f"{task} could be any of the tasks {', '.join(cells.tasks['task'])}; name one of them")
    [scores] = fold_scores(cells)
    dataset, task_name = cells.tasks.iloc[0][["dataset", "task"]]
    folds, ratio = _paired(scores, a, b, task_name)
    sign, means = scope.sign(scope.measure), folds.mean()
    test = paired_tests.corrected_t_test(sign * folds[a], sign * folds[b], ratio)
    leader = a if test.mean >= 0 else b
    rope, rope_note = (rope, "as given") if rope is not None else _usual_rope(scope, means[leader])
    chances, (low, high) = test.probabilities(rope), test.interval(alpha)
    row = {"dataset": dataset, "a": a, "b": b, "mean_a": means[a], "mean_b": means[b], "folds": len(folds)}
    row |= {"lead_of_a": test.mean, "low": low, "high": high, "t": test.t, "p": test.p, "rope": rope}
    row |= dict(zip(("a_better", "equivalent", "b_better"), chances, strict=True))

    label = cells.runs.label()
    lead = f"{leader} leads {b if leader == a else a} by {abs(test.mean):.3g}" if test.mean else f"{a} and {b} tie"
    verdict = "significant" if test.p < alpha else "not significant"
    notes = [
        f"The variance of the {counted(len(folds), 'difference')} is multiplied by 1/{len(folds)} + {ratio:.3g}, the "
        f"ratio of test to training rows, since training sets overlap; t = {test.t:.3g}, two-sided at {alpha:g}.",
        f"A positive lead is in favour of {a}. Its {100 * (1 - alpha):g}% interval is {low:.3g} to {high:.3g}.",
        f"The region of practical equivalence (rope) is ±{rope:.3g}, {rope_note}.",
    ]
    outcomes = dict(zip((f"{a} is better", "practically equivalent", f"{b} is better"), chances, strict=True))
    gains = (sign * (folds[a] - folds[b])).to_numpy()
    return Result(
        title=f"{a} against {b} on {dataset}",
        summary=f"By {label} on {dataset}, {lead} ({verdict}: corrected t-test, p = {test.p:.2g}); the probability is "
        f"{chances[0]:.2f} that {a} is better by over {rope:.3g}, {chances[2]:.2f} that {b} is, and {chances[1]:.2f} "
        "that they are practically equivalent.",
        table=pd.DataFrame([row]),
        draw=partial(_draw, f"{a} against {b} on {dataset}", f"lead of {a} in {label}", test, gains, rope, outcomes),
        notes=(*notes, *cells.notes),
        run_ids=cells.runs.run_ids,
        sql=cells.runs.sql,
    )


def _on_one(scope: Scope, name: str) -> Scope:
    """Return the scope of the task with this name, or else of the tasks on a dataset with this name."""
    query = f"SELECT task FROM tasks WHERE ? IN (task, dataset) AND {among('task_id', scope.task_ids)}"
    found = scope.store.column(query, [name])
    return scope.on_named([name] if name in found or not found else found)


def _paired(scores: FoldScores, a: str, b: str, task: str) -> tuple[pd.DataFrame, float]:
    """Return the two flows' common folds and the ratio of test to training rows, or say why there is no test."""
    folds, measure = scores.paired(a, b), scores.scope.measure
    if folds is not None and scores.test_ratio is not None:
        return folds, scores.test_ratio
    if lacking := [name for name in (a, b) if name not in scores.folds]:
        raise InputError(
            f"the test needs {measure} on two or more folds, and the run of {lacking[0]} on {task} has none such: a "
            "holdout, leave-one-out, and most pulled or imported runs have only an overall score"
        )
    if scores.test_ratio is None:
        raise InputError(f"the test needs the sizes of the splits of {task}, whose data is not in the cache")
    raise InputError(f"{a} and {b} have {measure} on fewer than two common folds of {task}")


def _usual_rope(scope: Scope, better_mean: float) -> tuple[float, str]:
    if not scope.is_relative:
        return _USUAL_ROPE, "one point; --rope sets another"
    return _USUAL_ROPE * abs(better_mean), "1% of the better mean; --rope sets another"


def _draw(
    title: str,
    axis: str,
    test: paired_tests.CorrectedTTest,
    gains: np.ndarray,
    rope: float,
    outcomes: dict[str, float],
    figure: Figure,
) -> None:
    from matplotlib.patches import Patch

    from openmeta.analysis import charts
    from openmeta.analysis.style import BLUE, GREY, INK, VERMILLION, shortened

    charts.start(figure, title, 4.2)
    axes = figure.add_subplot(xlabel=shortened(axis, 110), ylabel="posterior density of the mean lead", yticks=[])
    marks = [*gains, -rope, rope, test.mean - 4 * test.error, test.mean + 4 * test.error]
    margin = 0.05 * (np.ptp(marks) or 1)
    left, right = min(marks) - margin, max(marks) + margin
    colours, top = (BLUE, GREY, VERMILLION), 1.0
    if test.error:
        posterior = stats.t(test.degrees, test.mean, test.error)
        x = np.union1d(np.linspace(left, right, 300), [-rope, rope, *test.mean + test.error * np.linspace(-4, 4, 99)])
        density, top = posterior.pdf(x), posterior.pdf(test.mean)
        for colour, where in zip(colours, (x >= rope, np.abs(x) <= rope, x <= -rope), strict=True):
            axes.fill_between(x[where], density[where], color=colour, alpha=0.75, lw=0)
        axes.plot(x, density, color=INK, linewidth=0.8)
    else:  # Every fold has the same difference, so all the probability lies on it.
        axes.vlines(test.mean, 0, top, color=colours[int(np.argmax(list(outcomes.values())))], linewidth=3)
    bounds = axes.vlines([-rope, rope], 0, 1.05 * top, INK, "dashed", linewidth=0.7, label=f"rope: ±{rope:.3g}")
    [rug] = axes.plot(gains, np.full(len(gains), -0.04 * top), "|", color=INK, alpha=0.6, label="a fold")
    axes.set(xlim=(left, right), ylim=(-0.08 * top, 1.05 * top))
    keys = [
        Patch(color=colour, alpha=0.75, lw=0, label=f"{shortened(outcome, 60)}: {chance:.3f}")
        for colour, (outcome, chance) in zip(colours, outcomes.items(), strict=True)
    ]
    figure.legend(handles=[*keys, bounds, rug], loc="outside lower center", ncols=2)
