"""A task's splits: drawn as OpenML draws them, taken from the user's folds, or in the server's own table."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from openmeta.data import limits
from openmeta.data._text import text_blocks
from openmeta.data.java_random import JavaRandom
from openmeta.data.split_rules import strata
from openmeta.data.task import Dataset, Split, Splits, Task
from openmeta.errors import InputError

_CROSS_VALIDATION = re.compile(r"(curve)?(?:(\d{1,6})x)?(\d{1,6})(?:fold|cv)?")
_HOLDOUT = re.compile(r"holdout(\d{1,6})%?")
_FOLD_NUMBER = re.compile(r"-?\d{1,9}(\.0*(e\+?00)?)?")


def make_splits(dataset: Dataset, procedure: str = "1x10") -> Splits:
    """Split the labelled rows as openml.org does, or by group or time if the table has such a rule.

    `procedure` is folds (`10`), repeats and folds (`5x2`), a percentage to test on (`holdout33`), `loo`, or
    the folds of a learning curve (`curve10`, `curve10x10`).
    """
    name = procedure_name(procedure)
    rows = np.flatnonzero(dataset.labelled).astype(np.int32)
    subject = f"{dataset.name or 'the dataset'} has {len(rows)} labelled rows"
    if match := _HOLDOUT.fullmatch(name):
        splits = _holdout(subject, rows, int(match[1]))
        return splits if dataset.X.rule.is_by_row else _holdout_by_rule(dataset, rows, splits)
    if match := _CROSS_VALIDATION.fullmatch(name):
        is_curve, repeats, folds = bool(match[1]), int(match[2] or 1), int(match[3])
        if repeats < 1 or folds < 2:
            raise InputError(f"the procedure {procedure!r} needs at least 1 repeat and 2 folds")
        _check_size(subject, len(rows), repeats, folds)
        if not dataset.X.rule.is_by_row:
            return _cross_validation_by_rule(dataset, rows, repeats, folds, is_curve)
        drawn = _cross_validation(rows, dataset.y, repeats, folds, is_curve)
        return Splits(_name(repeats, folds, is_curve), tuple(drawn))
    if not dataset.X.rule.is_by_row:
        keys = max(len(np.unique(dataset.X.rule.keys[rows])), 2)
        _check_size(subject, len(rows), 1, keys)
        return _cross_validation_by_rule(dataset, rows, 1, keys, is_curve=False)
    _check_size(subject, len(rows), 1, max(len(rows), 2))
    return Splits("loo", tuple(Split(0, fold, 0, *parts) for fold, parts in enumerate(_blocks(rows, len(rows)))))


def procedure_name(procedure: str) -> str:
    """The procedure without case or spacing. One that `make_splits` does not know is an error."""
    name = re.sub(r"[\s_-]", "", str(procedure).lower())
    if name in ("loo", "leaveoneout") or _HOLDOUT.fullmatch(name) or _CROSS_VALIDATION.fullmatch(name):
        return name
    raise InputError(f"unknown procedure {procedure!r}; write it like 10, 5x2, 10x10, holdout33, loo or curve10")


def splits_from_folds(dataset: Dataset, folds: np.ndarray) -> Splits:
    """Splits from a fold number per row; a row with -1 is always trained on. Folds are renumbered from 0."""
    folds = np.asarray(folds)
    if folds.shape != (len(dataset),):
        raise InputError(f"{folds.size} fold numbers for {len(dataset)} rows; give one number per row")
    if folds.dtype.kind not in "iuf" or not (np.isfinite(folds) & (folds >= -1) & (folds == np.round(folds))).all():
        raise InputError("fold numbers must be whole: 0 or more, or -1 for a row that is always trained on")
    rows = np.flatnonzero(dataset.labelled).astype(np.int32)
    folds = folds[rows]
    numbers = np.unique(folds[folds >= 0])
    if len(np.unique(folds)) < 2:
        raise InputError("the labelled rows need at least two different fold numbers, to train on one and test another")
    limits.check(len(numbers) * len(rows), limits.SPLIT_ROWS, "rows in all splits", "the folds")
    splits = [Split(0, fold, 0, rows[folds != number], rows[folds == number]) for fold, number in enumerate(numbers)]
    rule = dataset.X.rule
    for number, split in zip(numbers, splits, strict=True) if not rule.is_by_row else ():
        trained, tested = rule.keys[split.train], rule.keys[split.test]
        if (trained.max() >= tested.min()) if rule.kind == "time" else np.isin(tested, trained).any():
            fault = "trains on rows that are not earlier than its test rows" if rule.kind == "time" else "parts a group"
            raise InputError(f"fold {number:g} {fault}, by the column {rule.column!r}; leave out the folds")
    return Splits(f"custom{len(numbers)}", tuple(splits), None if rule.is_by_row else rule)


def restricted(task: Task, rows: np.ndarray) -> Splits:
    """Return a task's splits for a sample of its rows, numbered as in the sample. A fold left empty is dropped."""
    places = np.full(len(task.dataset), -1, dtype=np.int32)
    places[rows] = np.arange(len(rows))
    splits = []
    for split in task.splits:
        train, test = (part[part >= 0] for part in (places[split.train], places[split.test]))
        if len(train) and len(test):
            splits.append(replace(split, train=train, test=test))
    if not splits:
        raise InputError(f"{len(rows)} rows of {task.dataset.name} leave none of its folds both sides; take more rows")
    return Splits(task.splits.procedure, tuple(splits), task.splits.rule and task.splits.rule.take(rows))


def read_folds(path: str | Path, dataset: Dataset) -> Splits:
    """Splits from a plain or gzipped file with a fold number per line, under an optional header."""
    numbers = []
    lines = (line.strip(' \t"') for block in text_blocks(Path(path), str(path)) for line in block[:-1].split("\n"))
    for position, (line_number, line) in enumerate(each for each in enumerate(lines, 1) if each[1]):
        if _FOLD_NUMBER.fullmatch(line):
            numbers.append(int(float(line)))
        elif position or not any(character.isalpha() for character in line):
            raise InputError(f"{path}, line {line_number}: expected one whole fold number, found {line[:40]!r}")
    try:
        return splits_from_folds(dataset, np.array(numbers, dtype=np.int64))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def splits_from_frame(frame: pd.DataFrame, rows: int, procedure: str) -> Splits:
    """Splits from OpenML's table (type, rowid, repeat, fold, perhaps sample), for a dataset of so many `rows`.

    Only a `procedure` with `train` in its name, such as `test_on_train`, may test a row that it trains on.
    """
    for column in ("type", "rowid", "repeat", "fold"):
        if column not in frame:
            raise InputError(f"the splits have no column {column!r}")
    if frame.empty:
        raise InputError("the splits have no rows")
    is_test = (frame["type"] == "TEST").to_numpy()
    if not (is_test | (frame["type"] == "TRAIN").to_numpy()).all():
        raise InputError("the splits have a type that is neither TRAIN nor TEST")
    rowids = _whole_numbers(frame, "rowid")
    if rowids.max() >= rows:
        raise InputError(f"the splits name row {rowids.max()}, but the dataset's rows are 0 to {rows - 1}")
    keys = [_whole_numbers(frame, column) for column in ("repeat", "fold", "sample")]
    # The sort is stable, which keeps the server's order of training rows.
    order = np.lexsort(keys[::-1])
    starts = np.flatnonzero(np.logical_or.reduce([np.diff(key[order]) != 0 for key in keys])) + 1
    splits = []
    for lines in np.split(order, starts):
        repeat, fold, sample = (int(key[lines[0]]) for key in keys)
        split = Split(repeat, fold, sample, rowids[lines[~is_test[lines]]], rowids[lines[is_test[lines]]])
        _check_split(split, may_overlap="train" in procedure.lower())
        splits.append(split)
    return Splits(procedure, tuple(splits))


def splits_to_frame(splits: Splits) -> pd.DataFrame:
    """OpenML's table: each fold's training rows in order, then its test rows; a holdout's test rows come first."""
    step = -1 if splits.procedure.startswith("holdout") else 1
    parts = [part for split in splits for part in (split.train, split.test)[::step]]
    sizes = [len(part) for part in parts]
    types = np.repeat(np.tile(np.array([0, 1], dtype=np.int8)[::step], len(splits)), sizes)
    columns = {"type": pd.Categorical.from_codes(types, ["TRAIN", "TEST"]), "rowid": np.concatenate(parts)}
    is_curve = splits.procedure.startswith("curve") or any(split.sample for split in splits)
    for key in ("repeat", "fold", "sample") if is_curve else ("repeat", "fold"):
        columns[key] = np.repeat(np.array([getattr(split, key) for split in splits], dtype=np.int32).repeat(2), sizes)
    return pd.DataFrame(columns)


def _check_size(subject: str, rows: int, repeats: int, folds: int) -> None:
    if rows < folds:
        raise InputError(f"{subject}, too few for {folds} folds")
    limits.check(
        rows * repeats * folds, limits.SPLIT_ROWS, "rows in all splits", f"{subject} in {repeats}x{folds} folds"
    )


def _shuffled(rows: np.ndarray, random: JavaRandom) -> np.ndarray:
    items = rows.tolist()
    random.shuffle(items)
    return np.array(items, dtype=np.int32)


def _holdout(subject: str, rows: np.ndarray, percentage: int) -> Splits:
    tested = len(rows) * percentage // 100
    if not 0 < tested < len(rows):
        raise InputError(f"{subject}; holding out {percentage}% leaves none to {'train' if tested else 'test'} on")
    order = _shuffled(rows, JavaRandom(0))
    return Splits(f"holdout{percentage}", (Split(0, 0, 0, order[tested:], order[:tested]),))


def _cross_validation(order: np.ndarray, y: np.ndarray, repeats: int, folds: int, is_curve: bool) -> Iterator[Split]:
    random = JavaRandom(0)
    for repeat in range(repeats):
        order = _shuffled(order, random)
        if is_curve:
            order = order[_interleaved(strata(y)[order])]
        elif y.dtype.kind != "f":  # The server does not stratify a numeric target.
            grouped = order[_grouped(y[order])]
            order = np.concatenate([grouped[start::folds] for start in range(folds)])
        for fold, (train, test) in enumerate(_blocks(order, folds)):
            for sample, size in enumerate(_sample_sizes(len(train)) if is_curve else [len(train)]):
                yield Split(repeat, fold, sample, train[:size], test)


def _name(repeats: int, folds: int, is_curve: bool) -> str:
    return f"curve{folds}" if is_curve and repeats == 1 else f"{'curve' * is_curve}{repeats}x{folds}"


def _holdout_by_rule(dataset: Dataset, rows: np.ndarray, by_row: Splits) -> Splits:
    """Return the holdout of whole groups, or of the latest rows, that is nearest in size to the one `by_row`."""
    rule, y = dataset.X.rule.take(rows), dataset.y[rows]
    order, wanted = rule.sampling_order(y, seed=0), len(by_row.folds[0].test)
    ends = np.flatnonzero(np.diff(rule.keys[order])) + 1
    if len(ends):
        is_test = np.argsort(order) < ends[np.abs(ends - wanted).argmin()]
    else:
        is_test = rule.held_out(y, max(round(len(rows) / wanted), 2), seed=0)
    return Splits(f"{rule.kind}/{by_row.procedure}", (Split(0, 0, 0, rows[~is_test], rows[is_test]),), dataset.X.rule)


def _cross_validation_by_rule(dataset: Dataset, rows: np.ndarray, repeats: int, count: int, is_curve: bool) -> Splits:
    """Return folds that follow the table's rule. Where only one way of splitting is left, it is not repeated."""
    rule, y, splits = dataset.X.rule.take(rows), dataset.y[rows], []
    if rule.kind == "time" or len(np.unique(rule.keys)) <= count:
        repeats = 1
    for repeat in range(repeats):
        folds = rule.folds(y, count, seed=repeat)
        for fold, (train, test) in enumerate(folds):
            train = train[rule.take(train).sampling_order(y[train], repeat)] if is_curve else train
            for sample, size in enumerate(_sample_sizes(len(train)) if is_curve else [len(train)]):
                splits.append(Split(repeat, fold, sample, rows[train[:size]], rows[test]))
    return Splits(f"{rule.kind}/{_name(repeats, len(folds), is_curve)}", tuple(splits), dataset.X.rule)


def _blocks(order: np.ndarray, folds: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each consecutive block as test rows, after the rest as training rows."""
    start = 0
    for test in np.array_split(order, folds):
        yield np.concatenate([order[:start], order[start + len(test) :]]), test
        start += len(test)


def _grouped(classes: np.ndarray) -> np.ndarray:
    """Positions grouped by class. The swaps disturb the classes still to come, so a stable sort would differ."""
    positions = np.arange(len(classes))
    start = 0
    while start < len(positions):
        rest = positions[start:]
        members = np.flatnonzero(classes[rest] == classes[rest[0]]).tolist()
        for front, member in enumerate(members):
            rest[front], rest[member] = rest[member], rest[front]
        start += len(members)
    return positions


def _interleaved(classes: np.ndarray) -> np.ndarray:
    """Positions in an order in which every beginning has about the class shares of the whole."""
    _, codes, counts = np.unique(classes, return_inverse=True, return_counts=True)
    shares = counts / len(classes)
    taken = np.zeros(len(counts))
    turns = np.empty(len(classes), dtype=np.intp)
    for step in range(len(classes)):
        turns[step] = lagging = (shares - taken / max(step, 1)).argmax()
        taken[lagging] += 1
    positions = np.empty_like(turns)
    positions[np.argsort(turns, kind="stable")] = np.argsort(codes, kind="stable")
    return positions


def _sample_sizes(rows: int) -> list[int]:
    sizes = [64]
    while sizes[-1] < rows:
        sizes.append(round(2 ** (6 + len(sizes) / 2)))
    return sizes


def _whole_numbers(frame: pd.DataFrame, column: str) -> np.ndarray:
    if column not in frame:
        return np.zeros(len(frame), dtype=np.int32)
    values = pd.to_numeric(frame[column], errors="coerce").to_numpy(dtype=np.float64, na_value=np.nan)
    sound = (values >= 0) & (values < 2**31) & (values == np.round(values))
    if not sound.all():
        raise InputError(f"the splits have {column} {frame[column].iloc[sound.argmin()]}, not a whole number from 0")
    return values.astype(np.int32)


def _check_split(split: Split, may_overlap: bool) -> None:
    place = f"repeat {split.repeat}, fold {split.fold} of the splits"
    if not len(split.train) or not len(split.test):
        raise InputError(f"{place} has no {'test' if len(split.train) else 'training'} rows")
    tested, counts = np.unique(split.test, return_counts=True)
    if counts.max() > 1:
        raise InputError(f"{place} tests row {tested[counts.argmax()]} twice")
    leaked = split.train[np.isin(split.train, tested)]
    if len(leaked) and not may_overlap:
        raise InputError(f"{place} both trains and tests on row {leaked[0]}")
