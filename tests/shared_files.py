"""Real data that belongs to others. It is read in place, beside the checkout, and never committed."""

import csv
from functools import cache
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the folder ../shared with real data is absent")


def read_rows(relative_path):
    """A CSV file's rows, or none where the folder is absent, so that tests can still be collected."""
    if not SHARED.is_dir():
        return []
    with (SHARED / relative_path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@cache
def dataset_index():
    return {row["name"]: row for row in read_rows("datasets/index.csv")}


@cache
def shared_dataset(name):
    from openmeta.data.readers import read_dataset

    row = dataset_index()[name]
    ignored = [column for column in row["ignore_attributes"].split(";") if column]
    return read_dataset(SHARED / "datasets" / row["file"], target=row["target"], ignore=ignored, name=name)
