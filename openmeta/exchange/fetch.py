"""Single descriptions and files from a server. Nothing here touches the cache."""

import logging
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from urllib.parse import quote

import numpy as np
import pandas as pd

from openmeta.data.arff import read_arff
from openmeta.data.readers import dataset_from_frame
from openmeta.data.splits import splits_from_frame
from openmeta.data.task import Dataset, Splits
from openmeta.errors import InputError, ServerError
from openmeta.exchange.client import Client
from openmeta.exchange.failures import OtherHub, Refusal, WrongChecksum
from openmeta.exchange.wire import parquet
from openmeta.exchange.wire import tasks as wire
from openmeta.exchange.wire.runs import RunDescription, read_run
from openmeta.exchange.wire.xml import Malformed

logger = logging.getLogger(__name__)

Features = Sequence[wire.Feature]
FEATURES_ABSENT, QUALITIES_PENDING = 272, 363
_NO_FEATURES, _NO_QUALITIES = (FEATURES_ABSENT, 274), (362, QUALITIES_PENDING, 364)


def fetch_task(client: Client, remote_id: int) -> wire.TaskDescription:
    return client.get(f"task/{remote_id}", "task", wire.read_task)


def fetch_run(client: Client, remote_id: int) -> RunDescription:
    return client.get(f"run/{remote_id}", "run", read_run)


def fetch_study(client: Client, name: int | str) -> wire.StudyDescription:
    return client.get(f"study/{quote(str(name), safe='')}", "study", wire.read_study)


def fetch_qualities(client: Client, dataset_id: int) -> dict[str, float | None]:
    try:
        return client.get(f"data/qualities/{dataset_id}", "data_qualities", wire.read_qualities)
    except Refusal as refusal:
        if refusal.code not in _NO_QUALITIES:
            raise
        return {}


def fetch_features(client: Client, dataset_id: int) -> Features:
    """Return the list of columns: empty if the server failed to make one. One that is yet to come is an error."""
    try:
        return client.get(f"data/features/{dataset_id}", "data_features", wire.read_features)
    except Refusal as refusal:
        if refusal.code not in _NO_FEATURES:
            raise
        return []


def fetch_splits(client: Client, task: wire.TaskDescription, dataset: Dataset) -> Splits:
    what = f"the splits of task {task.id}"

    def read(body: bytes) -> Splits:
        try:
            splits = splits_from_frame(read_arff(body, what), len(dataset), task.procedure)
        except InputError as error:
            raise Malformed(str(error)) from None
        # Splits have no checksum, and a file that is cut between two lines still parses.
        sizes = {(split.repeat, split.fold): len(split.train) + len(split.test) for split in splits}
        labelled = np.count_nonzero(dataset.labelled)
        expected = labelled if task.procedure == "loo" else task.fold_count
        if expected and (len(sizes) < expected or min(sizes.values()) < labelled):
            raise Malformed(f"the file lacks folds or rows of the procedure {task.procedure}")
        return splits

    return client.download(task.splits_url, what, read)


def fetch_description(client: Client, dataset_id: int) -> wire.DatasetDescription:
    return client.get(f"data/{dataset_id}", "data_set_description", wire.read_dataset_description)


def unused_among(columns: Iterable[str], source: wire.DatasetDescription, features: Features) -> list[str]:
    """Return the row ids and ignored columns. The description and the features can disagree; either one counts."""
    flagged = {*source.unused_columns, *(each.name for each in features if each.is_unused)}
    return [name for name in columns if name.strip() in flagged]


def fetch_dataset(
    client: Client,
    source: wire.DatasetDescription,
    features: Features,
    target: str,
    kind: str | None,
    known_hash: str | None = None,
) -> Dataset:
    """Return the dataset without its unused columns. `known_hash` is the one that stored runs were made on."""
    frame = _fetch_table(client, source, features)
    unused = unused_among(frame.columns.drop(target, errors="ignore"), source, features)
    dataset = dataset_from_frame(frame, target, unused, source.name, guess_ids=False, kind=kind)
    texts = [each.name for each in dataset.X.attributes if frame[each.name].dtype == "str"]
    if known_hash not in (None, dataset.hash) and texts:  # Format 1 was written without `string` columns.
        return without_columns(dataset, texts)
    return dataset


def without_columns(dataset: Dataset, names: Collection[str]) -> Dataset:
    kept = [position for position, each in enumerate(dataset.X.attributes) if each.name not in names]
    return replace(dataset, X=dataset.X.select(kept))


def _fetch_table(client: Client, source: wire.DatasetDescription, features: Features) -> pd.DataFrame:
    """Parquet has no checksum and may have lost types, so it comes first only where the features bear it out."""
    what = f"dataset {source.id} ({source.name})"
    frame, problem = None, ""
    if source.parquet_url:
        try:
            stored = parquet.read_table(client.download_parquet(source.parquet_url, f"the Parquet file of {what}"))
            frame = parquet.as_declared(stored, features)
            if features and parquet.has_declared_order(stored, features):
                return frame
        except OtherHub:
            raise
        except (ServerError, InputError) as error:
            logger.debug("%s; taking the ARFF file", error)
            problem = f"; and as Parquet: {error}"
    try:
        return client.download(source.url, what, lambda body: read_arff(body, f"{what} of {client.name}"), source.md5)
    except (Refusal, WrongChecksum) as error:
        if frame is not None:
            return frame
        way_on = "; `openmeta pull` with --ignore-checksum takes it as it is" * isinstance(error, WrongChecksum)
        raise ServerError(f"{error}{way_on}{problem}") from None
