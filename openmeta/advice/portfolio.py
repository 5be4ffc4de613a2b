"""Learning a portfolio from stored predictions: next comes the setup that most improves the ensembles for its time."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

import numpy as np
import pandas as pd

from openmeta.automl.blend import sharpened, smoothing
from openmeta.automl.portfolio import ATTRIBUTES, ROWS, Cost, Portfolio, family_of, order_name
from openmeta.automl.selection import Losses, greedy_weights
from openmeta.errors import InputError
from openmeta.flows.names import name_of
from openmeta.flows.resolve import resolve
from openmeta.learners._catalogue import CATALOGUE
from openmeta.learners.identity import estimators_in
from openmeta.lookup.versions import choose_versions, dropped_versions
from openmeta.store.runs import COUNTED
from openmeta.store.store import Store

LEAST_DATASETS = 3
_LONGEST = 45
_UNCOMPILED = ("baselines", "boosters", "zeror")  # modules of the catalogue
_MOST_ROWS = 3000
_POWERS = (0.75, 1, 1.25, 1.6, 2.2)
_SHARES = (0.1, 0.3, 0.6)  # of a newcomer in the ensemble
_SMALL_GAIN = 0.005  # Gains count by their logarithm beyond this share of the loss, so that no one dataset decides.
_USUAL_POWERS = np.array([0.8, 0.6, 0.5])  # in rows, attributes and classes, where a family's runs do not tell


@dataclass(frozen=True, eq=False)
class Evidence:
    """One dataset's setups, with a line of `Losses` and the CPU seconds per fold for each."""

    dataset: str
    kind: str
    rows: int
    sizes: tuple[float, int, int]  # training rows, attributes, outputs
    setups: list[str]
    families: list[str]
    lines: np.ndarray
    seconds: np.ndarray
    loss: Losses
    guess: np.ndarray  # the line of guessing


def gather(store: Store, task_ids: Collection[int] | None = None, portable: bool = False) -> list[Evidence]:
    """Return what the runs with predictions say, whatever their origin, of each dataset's task with most setups.

    If `portable`, learners that compile on first use are left out: on a fresh install, that would take the budget.
    """
    query = COUNTED.but(tasks=task_ids)
    query = query.but(without_versions=dropped_versions(choose_versions(store, query)))
    columns = "run_id, task_id, dataset, kind, setup, cpu_seconds"
    runs = store.sql(f"{query.select(columns)} AND has_predictions AND cpu_seconds > 0 ORDER BY run_id")
    runs["family"] = runs["setup"].map({setup: _family(setup, portable) for setup in runs["setup"].unique()})
    runs = runs.dropna(subset="family").drop_duplicates(["task_id", "setup"], keep="last")
    tasks = sorted((each for _, each in runs.groupby("task_id")), key=len)
    with_data = store.task_sizes()
    largest = {
        each["dataset"].iloc[0]: each for each in tasks if len(each) > 1 and each["task_id"].iloc[0] in with_data
    }
    return [_evidence(store, largest[name]) for name in sorted(largest)]


def learn_portfolio(evidence: Sequence[Evidence], beside: Portfolio | None = None) -> Portfolio:
    """Return the portfolio that these datasets suggest. Its setups take turns with those of the one `beside` it."""
    orders: dict[str, list[str]] = {}
    costs: dict[str, dict[str, Cost]] = {}
    for kind in sorted({each.kind for each in evidence}):
        of_kind = [each for each in evidence if each.kind == kind]
        for name in (order_name(kind, 0), order_name(kind, 10**9)):
            # Tables of the other size count too, a little, since either alone may be few.
            weights = np.array([1 if order_name(kind, each.rows) == name else 0.25 for each in of_kind])
            if order := _order(of_kind, weights):
                orders[name] = order
        chosen = {setup for name, order in orders.items() if name.endswith(kind) for setup in order}
        costs[kind] = {setup: cost for setup, cost in _costs(of_kind).items() if setup in chosen}
    if not orders:
        raise InputError(
            f"no setup has stored predictions beside another on {LEAST_DATASETS} datasets of one kind; "
            "run some, as with `openmeta study portfolio`"
        )
    datasets = [each.dataset for each in evidence]
    for name, order in beside.orders.items() if beside else ():
        orders[name] = [each for each in dict.fromkeys(chain(*zip_longest(orders.get(name, ()), order))) if each]
    if beside:
        costs = {kind: beside.costs.get(kind, {}) | costs.get(kind, {}) for kind in beside.costs | costs}
    return Portfolio(datasets=sorted({*datasets, *(beside.datasets if beside else ())}), orders=orders, costs=costs)


def _family(setup: str, portable: bool) -> str | None:
    """Return None for a setup that no search should try: another tool's, the user's own code, or itself a search."""
    try:
        flow = resolve(setup, ["sklearn"])
    except InputError:
        return None
    names = (name_of(type(each)) for each in estimators_in(flow.estimator))
    if portable and any(name in CATALOGUE and CATALOGUE[name].module not in _UNCOMPILED for name in names):
        return None
    return (
        None
        if {"auto", "tune", "zeror"} & {flow.setup.learner, family_of(flow.estimator)}
        else family_of(flow.estimator)
    )


def _evidence(store: Store, runs: pd.DataFrame) -> Evidence:
    task = store.tasks.load(int(runs["task_id"].iloc[0]))
    dataset, labels = task.dataset, task.dataset.target.labels
    labelled = dataset.y[dataset.labelled]
    counts = np.bincount(labelled, minlength=len(labels)) if labels else None
    rows = np.unique(np.concatenate([each.test for each in task.splits]))
    rows = rows[dataset.labelled[rows]]
    rows = rows[:: len(rows) // _MOST_ROWS + 1]
    loss, lines = Losses(dataset.y[rows], 0 if counts is None else smoothing(counts)), []
    for run_id in runs["run_id"]:
        predictions = store.runs.predictions(run_id)
        assert predictions is not None
        places = np.zeros(len(dataset.y), dtype=np.intp)
        places[predictions.row] = np.arange(len(predictions.row))  # Of several predictions of a row, the last counts.
        own = np.array([loss.line(sharpened(predictions.output[places[rows]], power)) for power in _POWERS])
        lines.append(own[loss(own).argmin()])
    guess = np.full(len(rows), labelled.mean()) if counts is None else np.tile(counts / counts.sum(), (len(rows), 1))
    classes = 1 if counts is None else int(np.count_nonzero(counts))
    training_rows = float(np.mean([len(each.train) for each in task.splits]))
    return Evidence(
        dataset=str(runs["dataset"].iloc[0]),
        kind=dataset.target.task_kind,
        rows=len(labelled),
        sizes=(training_rows, dataset.X.shape[1], classes if classes > 2 else 1),
        setups=runs["setup"].tolist(),
        families=runs["family"].tolist(),
        lines=np.array(lines),
        seconds=runs["cpu_seconds"].to_numpy(float) / len(task.splits),
        loss=loss,
        guess=loss.line(guess),
    )


def _order(evidence: Sequence[Evidence], weights: np.ndarray) -> list[str]:
    known = Counter(setup for each in evidence for setup in each.setups)
    setups = pd.Index(sorted(setup for setup, count in known.items() if count >= LEAST_DATASETS))
    places = [setups.get_indexer(each.setups) for each in evidence]

    def means(values: Sequence[np.ndarray]) -> np.ndarray:
        """Over the datasets on which each setup ran."""
        table = np.full((len(evidence), len(setups) + 1), np.nan)
        for row, own, each in zip(table, places, values, strict=True):
            row[own] = each
        return np.nansum(weights[:, None] * table[:, :-1], axis=0) / (weights @ ~np.isnan(table[:, :-1]))

    # Something is added, since a setup that costs nearly nothing still takes its turn in selecting and predicting.
    costs = 0.5 + np.exp(means([np.log(each.seconds / np.median(each.seconds)) for each in evidence]))
    order: list[str] = []
    while len(order) < min(_LONGEST, len(setups)):
        worth = means([_gains(each, order) for each in evidence]) / costs
        worth[setups.isin(order)] = 0
        if not worth.max() > 0:
            break
        order.append(setups[worth.argmax()])
    return order


def _gains(evidence: Evidence, chosen: Collection[str]) -> np.ndarray:
    """Return how much each setup would lower the loss of the best ensemble of those chosen."""
    lines = np.vstack([evidence.guess, evidence.lines[[each in chosen for each in evidence.setups]]])
    weights = greedy_weights(lines, evidence.loss)
    mean = (weights @ lines / weights.sum()).astype(np.float32)
    losses = [evidence.loss(mean + np.float32(share) * (evidence.lines - mean)) for share in (*_SHARES, 1)]
    # A loss near zero differs by chance.
    floor = 0.01 * evidence.loss(evidence.guess) + 1e-9
    gains = np.log((evidence.loss(mean).clip(0) + floor) / (np.min(losses, axis=0).clip(0) + floor))
    return np.log1p(gains.clip(0) / _SMALL_GAIN)


def _costs(evidence: Sequence[Evidence]) -> dict[str, Cost]:
    """Fit a power law to each family's times, with a factor for each setup."""
    runs = pd.DataFrame(
        (setup, family, np.log(seconds), *np.log(np.divide(each.sizes, (ROWS, ATTRIBUTES, 1))))
        for each in evidence
        for setup, family, seconds in zip(each.setups, each.families, each.seconds, strict=True)
    ).set_index([0, 1])
    costs = {}
    for _, own in runs.groupby(level=1):
        means, counts = own.groupby(level=0).mean(), own.groupby(level=0).size().to_dict()
        centred = own.to_numpy() - own.groupby(level=0).transform("mean").to_numpy()
        seconds, sizes = centred[:, 0], centred[:, 1:]
        powers = np.linalg.solve(sizes.T @ sizes + np.eye(3), sizes.T @ seconds + _USUAL_POWERS).clip(0, 3).round(2)
        for setup, (mean, *size) in zip(means.index, means.to_numpy(), strict=True):
            factor = float(f"{np.exp(mean - powers @ size):.2g}")
            named = dict(zip(("rows", "attributes", "outputs"), powers, strict=True))
            costs[setup] = Cost(seconds=factor, datasets=counts[setup], **named)
    return dict(sorted(costs.items()))
