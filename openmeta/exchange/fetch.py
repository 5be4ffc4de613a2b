"""Single descriptions and files from a server. Nothing here touches the cache."""

import logging
from collections.abc import Callable
from typing import TypeVar
from urllib.parse import quote
from xml.etree.ElementTree import Element

import numpy as np

from openmeta.data.arff import read_arff
from openmeta.data.readers import dataset_from_frame
from openmeta.data.splits import splits_from_frame
from openmeta.data.task import Dataset, Splits
from openmeta.errors import InputError
from openmeta.exchange.client import Client, Refusal
from openmeta.exchange.wire import tasks as wire
from openmeta.exchange.wire.runs import RunDescription, read_run
from openmeta.exchange.wire.xml import Malformed

T = TypeVar("T")
logger = logging.getLogger(__name__)


def fetch_task(client: Client, remote_id: int) -> wire.TaskDescription:
    return client.get(f"task/{remote_id}", "task", wire.read_task)


def fetch_run(client: Client, remote_id: int) -> RunDescription:
    return client.get(f"run/{remote_id}", "run", read_run)


def fetch_study(client: Client, name: int | str) -> wire.StudyDescription:
    return client.get(f"study/{quote(str(name), safe='')}", "study", wire.read_study)


def fetch_qualities(client: Client, dataset_id: int) -> dict[str, float | None]:
    return _optional(client, f"data/qualities/{dataset_id}", "data_qualities", wire.read_qualities)


def fetch_splits(client: Client, task: wire.TaskDescription, dataset: Dataset) -> Splits:
    what = f"the splits of task {task.id}"

    def read(body: bytes) -> Splits:
        try:
            splits = splits_from_frame(read_arff(body, what), len(dataset), task.procedure)
        except InputError as error:
            raise Malformed(str(error)) from None
        # Splits have no checksum, and a file that is cut between two lines still parses.
        sizes = {(split.repeat, split.fold): len(split.train) + len(split.test) for split in splits}
        labelled = np.count_nonzero(dataset.y >= 0)
        expected = labelled if task.procedure == "loo" else task.fold_count
        if expected and (len(sizes) < expected or min(sizes.values()) < labelled):
            raise Malformed(f"the file lacks folds or rows of the procedure {task.procedure}")
        return splits

    return client.download(task.splits_url, what, read)


def fetch_description(client: Client, dataset_id: int) -> wire.DatasetDescription:
    return client.get(f"data/{dataset_id}", "data_set_description", wire.read_dataset_description)


def fetch_dataset(client: Client, source: wire.DatasetDescription, target: str) -> Dataset:
    """The description and the features can disagree on what to ignore; a column that either names is dropped."""
    flagged = _optional(client, f"data/features/{source.id}", "data_features", wire.read_unused_features)
    what = f"dataset {source.id} ({source.name})"
    frame = client.download(source.url, what, lambda body: read_arff(body, f"{what} of {client.name}"), source.md5)
    unused = [name for name in frame if name != target and name in (*source.unused_columns, *flagged)]
    return dataset_from_frame(frame, target, unused, source.name, guess_ids=False)


def _optional(client: Client, path: str, root: str, read: Callable[[Element], T]) -> T:
    """A server has no features or qualities for a dataset until it has processed it, which may be never."""
    try:
        return client.get(path, root, read)
    except Refusal as refusal:
        logger.debug("%s", refusal)
        return read(Element(root))
