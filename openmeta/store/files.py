"""The cache's Parquet files: datasets, splits and predictions. Each is written aside, then renamed."""

import errno
import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from openmeta.data.predictions import Predictions
from openmeta.data.split_rules import SplitRule
from openmeta.data.table import Attribute, Source, Table
from openmeta.data.task import Dataset, Split, Splits
from openmeta.errors import OpenMetaError
from openmeta.store import disks

_PREDICTION_COLUMNS = ("repeat", "fold", "sample", "row", "predicted")


class DamagedFile(OpenMetaError):
    """A file of the cache is missing, unreadable or not what was stored."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A place to write to, which becomes `path` only once it is whole."""
    aside = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield aside
            os.replace(aside, path)
        finally:
            aside.unlink(missing_ok=True)
    except OSError as error:
        raise disks.refusal("write", path, error) from None


def data_path(folder: Path, kind: str, content_hash: str) -> Path:
    """The file among `datasets` or `splits`."""
    return _inside(folder, f"{kind}/{content_hash}.parquet", r"\w+/[0-9a-f]{32}\.parquet")


def predictions_path(folder: Path, file: str) -> Path:
    return _inside(folder, file, r"predictions/[0-9a-f]{2}/[0-9a-f]{32}\.parquet")


def _inside(folder: Path, name: str, pattern: str) -> Path:
    """A copied cache's database is somebody else's word, and must not lead to a file outside it."""
    if not re.fullmatch(pattern, name):
        raise DamagedFile(f"the database of {folder} refers to {name!r:.80}, which is no file of a cache")
    return folder / name


def write_dataset(path: Path, dataset: Dataset) -> None:
    """Nominal values are stored as positions, with the labels in the file's metadata. Dates and text come last."""
    attributes = [*dataset.X.attributes, dataset.target]
    columns = {f"c{position}": column for position, column in enumerate([*dataset.X.values.T, dataset.y])}
    if dataset.X.unencoded:
        columns |= {f"={name}": pa.array(column) for name, column in dataset.X.unencoded.frame().items()}
    table = pa.table(columns, metadata={"attributes": json.dumps([(each.name, each.labels) for each in attributes])})
    with replacing(path) as aside:
        pq.write_table(table, aside, compression="zstd")


def has_unencoded(path: Path) -> bool:
    """Return whether a dataset's file has columns of dates or text."""
    with _reading(path) as file:
        return len(file.schema_arrow) > len(json.loads(file.schema_arrow.metadata[b"attributes"]))


def read_dataset(path: Path, name: str) -> Dataset:
    with _reading(path) as file:
        header = json.loads(file.schema_arrow.metadata[b"attributes"])
        *attributes, target = (Attribute(each, None if labels is None else tuple(labels)) for each, labels in header)
        values = np.empty((file.metadata.num_rows, len(attributes)))
        y = np.empty(len(values), dtype=np.int32 if target.is_nominal else np.float64)
        names, start = file.schema_arrow.names, 0
        for batch in file.iter_batches(columns=names[: len(header)], use_threads=False):
            rows = slice(start, start + len(batch))
            for column, array in zip([*values.T, y], batch.columns, strict=True):
                column[rows] = array.to_numpy()
            start = rows.stop
        unencoded = None
        if rest := names[len(header) :]:
            frame = file.read(use_threads=False).select(rest).to_pandas()
            unencoded = Source.of(frame.set_axis([each[1:] for each in rest], axis="columns"))
        dataset = Dataset(name, Table(values, tuple(attributes), target, unencoded=unencoded), y)
        _check_hash(path, dataset.hash)
        return dataset


def write_splits(path: Path, splits: Splits) -> None:
    rows = pa.large_list(pa.int32())
    table = pa.table(
        {
            **{name: [getattr(split, name) for split in splits] for name in ("repeat", "fold", "sample")},
            **{name: pa.array([getattr(split, name) for split in splits], rows) for name in ("train", "test")},
        }
    )
    if splits.rule is not None:  # The first line holds the keys, in a column named after the rule's kind.
        table = table.append_column(splits.rule.kind, pa.array([splits.rule.keys, *[None] * (len(splits) - 1)], rows))
    with replacing(path) as aside:
        pq.write_table(table, aside, compression="zstd", use_dictionary=False)


def read_splits(path: Path, procedure: str) -> Splits:
    with _reading(path) as file:
        table = file.read(use_threads=False)
        labels = [table[name].to_pylist() for name in ("repeat", "fold", "sample")]
        rows = [[np.array(each.values, dtype=np.int32) for each in table[name]] for name in ("train", "test")]
        kind = table.column_names[-1]
        rule = SplitRule(kind, np.array(table[kind][0].values, np.int32)) if kind in ("group", "time") else None
        splits = Splits(procedure, tuple(Split(*fields) for fields in zip(*labels, *rows, strict=True)), rule)
        _check_hash(path, splits.hash)
        return splits


def write_predictions(path: Path, predictions: Predictions) -> None:
    """`probability_0`, `probability_1`, ... follow the declared classes."""
    columns = {name: getattr(predictions, name) for name in _PREDICTION_COLUMNS}
    columns |= {f"probability_{code}": column for code, column in enumerate(predictions.probabilities.T)}
    with replacing(path) as aside:
        pq.write_table(pa.table(columns), aside, write_statistics=False, store_schema=False, write_page_checksum=True)


def read_predictions(path: Path) -> Predictions:
    with _reading(path) as file:
        table = file.read(use_threads=False)
        *numbers, predicted = (np.array(table[name]) for name in _PREDICTION_COLUMNS)
        classes = [np.array(each) for each in table.columns[len(_PREDICTION_COLUMNS) :]]
        repeat, fold, sample, row = (each.astype(np.int32, copy=False) for each in numbers)
        if not classes:
            return Predictions.of(repeat, fold, sample, row, predicted)
        return Predictions(repeat, fold, sample, row, predicted.astype(np.int32), np.column_stack(classes))


@contextmanager
def _reading(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path, page_checksum_verification=True, pre_buffer=False, buffer_size=2**16) as file:
            yield file
    except MemoryError:
        raise
    except (OSError, pa.ArrowException, KeyError, TypeError, ValueError) as error:
        # A file that may not be opened, or not just now, is not damaged, and must not be replaced for it.
        if isinstance(error, OSError) and error.errno not in (None, errno.ENOENT, errno.EINVAL):
            raise disks.refusal("read", path, error) from None
        raise DamagedFile(f"the cached file {path} is {'damaged' if path.exists() else 'missing'}") from None


def _check_hash(path: Path, found: str) -> None:
    if found != path.stem:
        raise ValueError("the content does not have the hash in the file's name")
