"""The best model for a table: fitting it with the cache's help, explaining it, and predicting with its file."""

from __future__ import annotations

import logging
import re
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from rich import progress as bars

from openmeta.analysis.result import Result
from openmeta.analysis.scope import counted
from openmeta.analysis.tables import format_table
from openmeta.automl.candidates import Candidate
from openmeta.automl.estimators import AutoClassifier, AutoRegressor, FitContext, within
from openmeta.automl.model_file import check_storable, load_model, save_model
from openmeta.automl.portfolio import Portfolio, family_of, read_portfolio
from openmeta.automl.search import Search
from openmeta.data.encoding import label_text
from openmeta.data.readers import is_frame, read_dataset, read_frame
from openmeta.data.task import Dataset
from openmeta.errors import InputError, unknown
from openmeta.flows.resolve import resolve
from openmeta.measures.catalogue import find_measure
from openmeta.runner.progress import progress_console
from openmeta.store.outputs import Outputs
from openmeta.store.store import Store

if TYPE_CHECKING:
    from matplotlib.figure import Figure

logger = logging.getLogger(__name__)
_OWN_PORTFOLIO = "portfolio.json"
_LISTED_ATTRIBUTES = 10


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fitted(Result):
    """`model` is the fitted estimator, and `table` has its members."""

    model: AutoClassifier


def fit(
    store: Store,
    source: str | Path | pd.DataFrame,
    target: str | None,
    out: str | Path | None,
    force: bool,
    reading: dict[str, Any],
    settings: dict[str, Any],
) -> Fitted:
    """Fit a model, and write it to `out`. After Ctrl-C the best so far is written, and the interrupt goes on."""
    started, path = time.monotonic(), None if out is None else Path(out).expanduser()
    AutoClassifier(**settings).check_options()
    if path:
        Outputs(path.parent, force).check([path.name])
    dataset = read_dataset(source, target, name="data" if is_frame(source) else None, **reading)
    check_target(dataset, settings.get("measure"))
    store.require_writable()
    if settings.get("portfolio") is None and (own := own_portfolio(store)):
        settings = settings | {"portfolio": str(own)}
    model = (AutoClassifier if dataset.target.is_nominal else AutoRegressor)(**settings)
    is_whole = dataset.labelled.all()
    X, y = (dataset.X, dataset.y) if is_whole else (dataset.X.take(dataset.labelled), dataset.y[dataset.labelled])
    try:
        with (
            _progress(model.budget) as report,
            within(FitContext(started, store.memo, report, partial(_check_storable, path))),
        ):
            model.fit(X, y)
    finally:
        if model.__sklearn_is_fitted__() and dataset.target.is_nominal:
            model.classes_ = _as_given(dataset, source)
        if model.__sklearn_is_fitted__() and path:
            _write(model, path, force)
    return _explained(model, dataset, time.monotonic() - started)


def _check_storable(path: Path | None, candidate: Candidate) -> None:
    is_shipped = any(candidate.setup in costs for costs in read_portfolio().costs.values())
    if path and candidate.models and not is_shipped and candidate.family not in _shipped_families():
        check_storable(candidate.models[min(candidate.models)])


@cache
def _shipped_families() -> set[str]:
    return {family_of(resolve(setup).estimator) for costs in read_portfolio().costs.values() for setup in costs}


def _as_given(dataset: Dataset, source: str | Path | pd.DataFrame) -> np.ndarray:
    """Return the classes as a frame holds them. A file's are text, or whole numbers if all are written so."""
    if isinstance(source, pd.DataFrame):
        column = source.rename(columns=str).get(dataset.target.name, pd.Series())
        own = {label_text(each): each for each in column.dropna().unique()}
    else:
        are_whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", label) for label in dataset.classes)
        own = {label: int(label) for label in dataset.classes if are_whole}
    return pd.Series([own.get(label, label) for label in dataset.classes], dtype=object).infer_objects().to_numpy()


def _write(model: AutoClassifier, path: Path, force: bool) -> None:
    if model.was_interrupted_ and path.exists() and (model.lost_members_ or _only_guesses(model)):
        logger.info("%s stays as it was, since no whole model was ready", path)
        return
    Outputs(path.parent, force).write({path.name: partial(save_model, model)})
    logger.info("wrote %s%s", path, ", the best model so far" * model.was_interrupted_)


def _only_guesses(model: AutoClassifier) -> bool:
    return model.setups_.query("weight > 0 and learner != 'zeror'").empty


def predict(
    model: AutoClassifier | str | Path, source: str | Path | pd.DataFrame, proba: bool, copy: Sequence[str] = ()
) -> pd.DataFrame:
    """Return a row for each of the table's: the columns `copy`, the prediction, and with `proba` each probability."""
    model = model if isinstance(model, AutoClassifier) else load_model(model)
    if proba and model.regresses_:
        raise InputError("the model predicts a number, so it has no probabilities; leave out --proba")
    nominal = {each.name: each.labels for each in model.attributes_ if each.labels is not None}
    numeric = {each.name for each in model.attributes_} - nominal.keys()
    frame = read_frame(source, as_text=({*nominal, *copy} - numeric).__contains__, keep_empty=True)
    for name in (each for each in copy if each not in frame):
        raise unknown("column", name, frame.columns)
    copied = frame[list(dict.fromkeys(copy))].reset_index(drop=True)
    frame = frame.assign(
        **{name: _as_trained(frame[name], labels) for name, labels in nominal.items() if name in frame}
    )
    try:
        output = model.predict_output(frame)
    except InputError as error:
        raise InputError(f"{'the table' if is_frame(source) else source}: {error}") from None
    for attribute, fill in zip(model.attributes_, model.ensemble_.fills_, strict=True):
        if not np.isnan(fill) and attribute.name in frame and (gaps := frame[attribute.name].isna().sum()):
            words = "the column %r is empty in %s, as it never was in training; its median, %g, stands in"
            logger.warning(words, attribute.name, counted(gaps, "row"), fill)
    table = pd.DataFrame({"prediction": output if model.regresses_ else model.classes_[output.argmax(axis=1)]})
    if proba:
        table[[f"probability_{label}" for label in model.classes_]] = output
    table = pd.concat([copied, table], axis=1)
    return table.set_axis(source.index) if isinstance(source, pd.DataFrame) else table


def _as_trained(column: pd.Series, labels: tuple[str, ...]) -> pd.Series:
    """Return the labels, with 2 for 2.0, as which a column of codes with a gap is often written. Warn of new ones."""
    codes, distinct = pd.factorize(column)
    known, texts = set(labels), map(label_text, distinct)
    found = [each if each in known else re.sub(r"^(-?\d+)\.0+$", r"\1", each) for each in texts]
    if new := [each for each in found if each not in known]:
        shown = f"{counted(len(new), 'label')} that training lacked, such as {new[0]!r:.40}"
        rows = counted(np.isin(codes, [code for code, each in enumerate(found) if each not in known]).sum(), "row")
        alike = "".join(f" (it had {each!r:.40})" for each in known if each.casefold() == new[0].strip().casefold())
        logger.warning("the column %r has %s%s, so it counts as missing in %s", column.name, shown, alike, rows)
    return pd.Series(np.array([*found, None], dtype=object)[codes], column.index)


def learn_portfolio(
    store: Store, task_ids: Collection[int] | None, out: str | Path | None, alone: bool, portable: bool, force: bool
) -> pd.DataFrame:
    """Write the portfolio that the cache's runs suggest, and return its setups in order."""
    from openmeta.advice import portfolio as learning

    path = store.folder / _OWN_PORTFOLIO if out is None else Path(out).expanduser()
    outputs = Outputs(path.parent, force)
    outputs.check([path.name])
    evidence = learning.gather(store, task_ids, portable)
    portfolio = learning.learn_portfolio(evidence, None if alone else read_portfolio())
    outputs.write({path.name: f"{portfolio.model_dump_json(indent=1)}\n".encode()})
    logger.info("wrote %s, from runs on %s", path, counted(len(evidence), "dataset"))
    return _listed(portfolio)


def own_portfolio(store: Store) -> Path | None:
    if not (path := store.folder / _OWN_PORTFOLIO).is_file():
        return None
    logger.info("using the portfolio %s", path)
    return path


def _listed(portfolio: Portfolio) -> pd.DataFrame:
    rows = [(name, *each) for name, order in portfolio.orders.items() for each in enumerate(order, 1)]
    return pd.DataFrame(rows, columns=["tables", "place", "setup"])


def check_target(dataset: Dataset, measure: Any) -> None:
    if measure is not None:
        find_measure(measure).require(dataset.target.task_kind, f"the target {dataset.target.name!r}")
    if len(np.unique(dataset.y[dataset.labelled])) < 2:
        raise InputError(
            f"{dataset.name}: the target {dataset.target.name!r} is the same in every row, so there is nothing to "
            "learn; name another column with --target"
        )


@contextmanager
def _progress(seconds: float) -> Iterator[Any]:
    console = progress_console()
    if not (console.is_terminal or console.is_jupyter):
        yield lambda _: None
        return
    columns = bars.BarColumn(), bars.TextColumn("{task.description}", markup=False), bars.TimeElapsedColumn()
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False, refresh_per_second=4) as bar:
        line = bar.add_task("starting", total=seconds)

        def report(search: Search) -> None:
            text = f"{counted(len(search.trace), 'setup')}, {search.selector.measure.name} {search.trace[-1][-1]:.4g}"
            bar.update(line, completed=search.budget.used, description=text)

        yield report


def _expectation(model: AutoClassifier) -> str:
    measure, estimate, baseline = model.measure_, model.estimate_, model.baseline_
    if np.isnan(estimate):
        return f"The {measure} is undefined here, as when a class is never predicted; try a macro measure or log_loss."
    guessing = "" if np.isnan(baseline) else f"; guessing gives {baseline:.4g}"
    margin = f" ± {float(f'{model.margin_:.2g}'):g} (95% interval)" if model.margin_ > 0 else ""
    return f"Expect {measure} {estimate:.4g}{margin} on new data{guessing}."


def _explained(model: AutoClassifier, dataset: Dataset, seconds: float) -> Fitted:
    setups, measure = model.setups_, model.measure_
    members = setups[setups["weight"] > 0].drop(columns="dropped").rename(columns={"score": measure})
    title = f"The model that predicts {dataset.target.name!r} in {dataset.name}"
    if model.recipe:
        summary = f"The recipe was fitted in {seconds:.0f} s."
        return Fitted(title, summary, members[["learner", "weight", "setup"]], lambda _: None, (), (), "", model=model)
    summary = (
        f"{_expectation(model)} The model has {len(members)} of the "
        f"{len(model.trace_)} setups that were scored in {seconds:.0f} s."
    )
    if _only_guesses(model):
        summary += " It only guesses: " + ("nothing did better." if len(model.trace_) > 1 else "give it more time.")
    rule = dataset.X.rule
    notes = [
        f"The estimate is from {model.scored_rows_:,} rows, each predicted by models and by a selection that did not "
        f"use it{'' if rule.is_by_row else f', split by {rule.column}'}. A member's own score helped to choose it.",
        *[f"A sample of {model.rows_:,} rows was used; a larger budget takes more."]
        * (model.ensemble_.rows is not None),
        *(f"Dropped {counted(count, 'setup')}: {why}." for why, count in setups["dropped"].value_counts().items()),
    ]
    text = None
    if len(importance := model.importance_):
        among = f" Time allowed only the first {len(importance)}." * (len(importance) < len(model.attributes_))
        shown = format_table(importance.head(_LISTED_ATTRIBUTES))
        text = f"How much worse {measure} gets when an attribute is shuffled.{among}\n\n{shown}"
    draw = partial(_draw, title, model, seconds)
    return Fitted(title, summary, members, draw, tuple(notes), (), "", text, model=model)


def _draw(title: str, model: AutoClassifier, seconds: float, figure: Figure) -> None:
    from openmeta.analysis import charts
    from openmeta.analysis.style import BLUE, GREY, VERMILLION

    charts.start(figure, title, 4)
    axes = figure.add_subplot(xlabel="seconds", ylabel=model.measure_, xlim=(0, 1.04 * seconds))
    trace = model.trace_.iloc[1 if len(model.trace_) > 1 else 0 :]  # Guessing would flatten the rest.
    times: Sequence[float] = [*trace["seconds"], seconds]
    axes.plot(trace["seconds"], trace["alone"], "o", color=GREY, markersize=4, label="a setup alone")
    scores = [*trace["ensemble"], trace["ensemble"].iloc[-1]]
    axes.step(times, scores, where="post", color=BLUE, label="the ensemble, on the rows that chose it")
    margin, label = np.nan_to_num(model.margin_), "the estimate for new data"
    axes.errorbar(seconds, model.estimate_, margin, fmt="D", color=VERMILLION, linewidth=1, label=label)
    axes.grid(True, linewidth=0.5)
    figure.legend(loc="outside lower center", ncols=3)
