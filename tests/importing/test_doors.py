"""A random table, saved by several writers, means the same through every door."""

import csv
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from openmeta.data.readers import read_dataset
from openmeta.importing.own_data import read_index
from openmeta.importing.results import import_results
from openmeta.store.store import Store

LABELS = [
    ["NA", "EU", "AS"],
    ["01", "1", "001"],
    ["1-", "2", "2-"],
    ["größe", "Москва", "€ 5"],
    ["a,b", "c;d", "e\tf"],
    ['5" disk', "it's", "two\nlines"],
    ["None", "mild", "-"],
]


def with_csv(**dialect):
    def write(frame, path):
        with path.open("w", newline="", encoding="utf-8") as file:
            cells = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
            csv.writer(file, **dialect).writerows([list(frame), *cells])

    return write


def as_polars(frame):
    return pl.from_pandas(frame)


WRITERS = {
    "pandas.csv": lambda frame, path: frame.to_csv(path, index=False),
    "german.csv": lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=",", encoding="utf-8-sig"),
    "unicode.txt": lambda frame, path: frame.to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "packed.csv.gz": lambda frame, path: frame.to_csv(path, index=False, float_format="%.8E"),
    "pandas.parquet": lambda frame, path: frame.to_parquet(path),
    "openpyxl.xlsx": lambda frame, path: frame.to_excel(path, index=False, engine="openpyxl"),
    "polars.csv": lambda frame, path: as_polars(frame).write_csv(path),
    "polars.tsv": lambda frame, path: as_polars(frame).write_csv(path, separator="\t", quote_style="always"),
    "polars.parquet": lambda frame, path: as_polars(frame).write_parquet(path),
    "excel.csv": with_csv(dialect="excel"),
    "unix.csv": with_csv(dialect="unix"),
    "bars.csv": with_csv(delimiter="|", quoting=csv.QUOTE_NONNUMERIC),
}
FRACTIONS = st.integers(0, 10_000).map(lambda number: number / 10_000)


@st.composite
def tables(draw):
    """Columns of numbers, whole numbers and labels, with gaps after the rows that show each label twice."""
    rows = draw(st.integers(7, 12))

    def column(first, values):
        return first + draw(st.lists(values, min_size=rows - len(first), max_size=rows - len(first)))

    labels, classes = draw(st.sampled_from(LABELS)), draw(st.sampled_from(LABELS))
    return pd.DataFrame(
        {
            "size": column([0.5], st.none() | st.integers(-(10**7), 10**7).map(lambda number: number / 1000)),
            "whole": pd.array(column([5], st.none() | st.integers(-(10**6), 10**6)), dtype="Int64"),
            "region": column(labels * 2, st.none() | st.sampled_from(labels)),
            "outcome": column(classes * 2, st.sampled_from(classes)),
        }
    )


def cells(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("list")


@settings(max_examples=20, derandomize=True, deadline=None)
@given(tables())
def test_a_dataset_is_read_back_equal(table):
    whole = table.assign(id=np.arange(len(table)) + 100, day="2024-03-15")
    with TemporaryDirectory() as folder:
        for name, write in WRITERS.items():
            write(whole, Path(folder) / name)
        datasets = [read_dataset(each, "outcome") for each in (whole, as_polars(whole), *Path(folder).iterdir())]
    assert {each.name: cells(each.to_frame()) for each in datasets} == {each.name: cells(table) for each in datasets}
    assert len({each.hash for each in datasets}) == 1


@settings(max_examples=40, derandomize=True, deadline=None)
@given(tables(), st.sampled_from(list(WRITERS)), st.lists(FRACTIONS, min_size=12, max_size=12))
def test_an_index_a_task_map_and_scores_are_read_back_equal(table, writer, scores):
    table = table.drop(columns="outcome")
    expected = [{name: value for name, value in row.items() if pd.notna(value)} for row in table.to_dict("records")]
    tasks, scores = list(range(3, 3 + len(table))), scores[: len(table)]
    with TemporaryDirectory() as name, Store(Path(name) / "cache") as store:

        def saved(frame, prefix):
            WRITERS[writer](frame, Path(name) / f"{prefix}-{writer}")
            return Path(name) / f"{prefix}-{writer}"

        (Path(name) / "d.csv").write_text("x,class\n" + "1.5,a\n2.5,b\n" * 10)
        index = read_index(saved(table.assign(File="d.csv"), "index"), None)
        assert [properties for _, properties in index] == expected

        results = saved(pd.DataFrame({"task_id": tasks, "flow": "svm", "accuracy": scores}), "scores")
        import_results(store, results, task_map=saved(table.assign(task_id=tasks, dataset_id=tasks), "map"))
        assert store.column("SELECT accuracy FROM results ORDER BY run_id") == scores
        assert [store.tasks.properties(store.tasks.find(task)) for task in tasks] == expected
