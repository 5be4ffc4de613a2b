"""Files as people save them mean what they say."""

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

from openmeta.data.arff import write_arff
from openmeta.data.columns import column_kinds, target_kind
from openmeta.data.readers import read_dataset, read_frame
from openmeta.errors import InputError

CLEAN = "x,v,class\n" + "".join(f"{7 * row % 11},{row % 3}.5,{'ab'[row % 2]}\n" for row in range(24))


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "t.csv").write_text(text, encoding="utf-8")
        return tmp_path / "t.csv"

    return save


@pytest.fixture
def with_column(saved):
    """A file whose first column repeats these cells."""

    def save(cells, name="c", rows=24):
        lines = (f'"{cells[row % len(cells)]}",{row * row % 7}.5,{"ab"[row % 2]}\n' for row in range(rows))
        return saved(f"{name},x,class\n{''.join(lines)}")

    return save


@pytest.mark.parametrize(
    "labels",
    [
        ["AS", "EU", "NA"],
        ["APAC", "EMEA", "NA"],
        ["DE", "NA", "NO"],
        ["001", "01", "1"],
        ["02134", "10001", "94103"],
        ["1", "1-", "2", "2-"],
        ["1", "1-", "2+"],
        ["(1)", "(2)"],
        ["1.2.3", "1.2.4", "2.0.10"],
        ["2018-19", "2019-20"],
        ["10-14", "15-19", "5-9", "Oct-14"],
        ["Feb", "Jan", "Mar"],
    ],
)
def test_labels_stay_as_they_are_written(with_column, labels):
    dataset = read_dataset(with_column(labels))
    assert dataset.X.attributes[0].labels == tuple(labels)
    assert dataset.X.values[: len(labels), 0].tolist() == list(range(len(labels)))
    assert read_dataset(with_column(labels), "c").classes == tuple(labels)


@pytest.mark.parametrize("labels", [["F", "M"], ["FALSE", "TRUE"], ["NO", "YES"], ["blue", "red"]])
def test_beside_words_na_is_missing(with_column, labels):
    assert read_dataset(with_column([*labels, "NA"])).X.attributes[0].labels == tuple(labels)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["0,25", "n/a", "2.5E-01"], [0.25, np.nan, 0.25]),
        (["120-", "35", "(7)"], [-120, 35, -7]),
        (["08.5", "10.5"], [8.5, 10.5]),
        (["+1", "-1", "0"], [1, -1, 0]),
    ],
)
def test_numbers_stay_numbers(with_column, cells, numbers):
    np.testing.assert_array_equal(read_dataset(with_column(cells)).X.values[: len(cells), 0], numbers)


@pytest.mark.parametrize(
    "dates",
    [
        ["15.03.24", "01.02.24"],
        ["Mar-24", "Apr-24"],
        ["2024-03", "2024-04"],
        ["01JAN2024", "15FEB2024"],
        ["01JAN2024:10:00:00", "15FEB2024:11:30:00"],
        ["2024-03-15", "2024-03-16", "unknown"],
        ["3/15/24", "12/1/24"],
        ["March 2024", "April 2024"],
        ["Fri, 15 Mar 2024", "Sat, 16 Mar 2024"],
        ["March 15th, 2024", "April 1st, 2024"],
        ["2024-Q1", "2024-Q2"],
        ["2024-03-15T10:00:00Z", "2024-03-16T10:00:00+01:00"],
    ],
)
def test_dates_in_any_spelling(with_column, dates):
    assert column_kinds(read_frame(with_column(dates))) == ["date", "numeric", "nominal"]


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("id", [*range(1001, 1024), 1007], "id"),
        ("patient_id", [f"P{number}" for number in (*range(23), 3)], "id"),
        ("ID", [f"{number:04}" for number in range(24)], "id"),
        ("n", [*range(1, 24), 23], "id"),
        ("store_id", [1, 2, 3], "numeric"),
        ("income", [1000 + 37 * number for number in range(24)], "numeric"),
    ],
)
def test_ids_may_have_slips(with_column, name, cells, kind):
    assert column_kinds(read_frame(with_column(cells, name)))[0] == kind


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("y", [0] * 95 + [1] * 5, "classes"),
        ("visits", [0, 1] * 50, "classes"),
        ("y", [-1, 0, 1] * 30, "classes"),
        ("y", [1] * 80 + [2] * 15 + [3] * 5, "classes"),
        ("target", list(range(10)) * 10, "classes"),
        ("diagnosis", [1, 2, 3, 5] * 10, "classes"),
        ("Cover_Type", [1] * 50 + [2] * 30 + [3] * 9 + [4], "classes"),
        ("labels", list(range(100)) * 3, "classes"),
        ("y", np.random.default_rng(0).poisson(2, 200), "doubtful"),
        ("y", list(range(12)) * 5, "doubtful"),
        ("visits", list(range(6)) * 10, "doubtful"),
        ("n_children", [0, 1, 2] * 10, "doubtful"),
        ("y", list(range(40)), "numeric"),
        ("class", [0.5, 1.5], "numeric"),
    ],
)
def test_what_a_target_of_numbers_holds(name, values, kind):
    assert target_kind(pd.Series(values, name=name)) == kind


def test_counts_become_classes_only_on_request(with_column):
    counts = with_column([0, 1, 1, 2, 2, 3, 10], "visits")
    with pytest.raises(InputError, match=r"'visits' could hold counts or class codes.*--kind classification"):
        read_dataset(counts, "visits")
    assert read_dataset(counts, "visits", kind="classification").classes == ("0", "1", "2", "3", "10")
    with pytest.raises(InputError, match="unknown kind 'classes'"):
        read_dataset(counts, "visits", kind="classes")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN + "Average,1.5,\n",
        CLEAN + "\nMean,1.5,\nStd. dev.,0.8,\n",
        CLEAN + ",Total:,24\n",
        '"x" "v" "class"\n' + "".join(f'"{n}" {r}\n'.replace(",", " ") for n, r in enumerate(CLEAN.split()[1:], 1)),
        "x\tv\tclass\n" + "".join(f"car {n},{r}\n".replace(",", "\t") for n, r in enumerate(CLEAN.split()[1:])),
        "x,v,class\n" + "".join(f"{row},\n" for row in CLEAN.split()[1:]),
    ],
    ids=["average", "two summaries", "total in another column", "write.table", "named rows", "separator at the end"],
)
def test_a_file_equals_its_clean_twin(saved, text):
    assert read_dataset(saved(text)).hash == read_dataset(saved(CLEAN)).hash


def test_a_last_row_is_data_unless_it_sums_up(saved):
    assert len(read_dataset(saved("name,x,y\nAnn,1,0\nBob,2,1\nMax,3,0\n"))) == 3
    assert len(read_dataset(saved("grade,x,y\nAverage,1,0\nGood,2,1\nAverage,3,0\n"))) == 3


@pytest.mark.parametrize(
    ("text", "place"),
    [
        (CLEAN + "Yhteensä,1.5,\n", "line 26: 'Yhteensä' is unlike the numbers in 'x'"),
        (CLEAN.replace("class\n", "class\nkg,1.5,a\n"), "line 2: 'kg' is unlike the numbers in 'x'"),
        (CLEAN.replace("7,1.5", "7,ca. 1.5", 1), "line 3: 'ca. 1.5' is unlike the numbers in 'v'"),
    ],
)
def test_a_word_among_measurements_is_refused_unless_its_column_is_ignored(saved, text, place):
    with pytest.raises(InputError, match=f"{place}.*--ignore"):
        read_dataset(saved(text))
    assert read_dataset(saved(text), ignore=[place[-2]]).X.shape[1] == 1


def test_a_word_among_few_whole_numbers_is_a_label(with_column, caplog):
    assert read_dataset(with_column([2, 3, "5more", 4])).X.attributes[0].labels == ("2", "3", "4", "5more")
    read_dataset(with_column([1, 2, "3o", *[1, 2, 3] * 7]))
    assert "line 4: '3o' is unlike the numbers in 'c'" in caplog.text


def test_a_workbook_with_a_title_and_an_empty_first_sheet(saved, tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("data")
    for row in [["Survey"], [], *read_frame(saved(CLEAN)).T.reset_index().T.to_numpy().tolist(), ["Total", 3]]:
        sheet.append([None, *row])
    book.save(tmp_path / "t.xlsx")
    dataset = read_dataset(tmp_path / "t.xlsx")
    assert (dataset.name, dataset.hash) == ("t", read_dataset(saved(CLEAN)).hash)


def test_polars_types():
    frame = pl.DataFrame(
        {
            "id": [7, None, 9, 4],
            "size": pl.Series(["s", "l", None, "s"], dtype=pl.Enum(["s", "m", "l"])),
            "day": pl.Series(["2024-01-01"] * 4).str.to_date(),
            "class": pl.Series(["a", "b", "a", "b"], dtype=pl.Categorical),
        }
    )
    dataset = read_dataset(frame)
    assert [(each.name, each.labels) for each in dataset.X.attributes] == [("size", ("s", "m", "l"))]
    assert [dataset.classes[code] for code in dataset.y] == ["a", "b", "a", "b"]


def test_arff_strings_follow_the_rule_for_text(tmp_path):
    frame = pd.DataFrame({"sex": ["m", "f"] * 15, "note": [f"n{row}" for row in range(30)], "c": [True, False] * 15})
    (tmp_path / "t.arff").write_bytes(write_arff(frame, "t"))
    assert [(each.name, each.labels) for each in read_dataset(tmp_path / "t.arff").X.attributes] == [
        ("sex", ("f", "m"))
    ]


@pytest.mark.parametrize("start", ["BMI", "ID3", "MZ", "PK"])
def test_a_header_may_start_as_a_binary_format_does(saved, start):
    assert read_frame(saved(f"{start},b\n1,é\n2,é\n")).to_dict("list") == {start: [1, 2], "b": ["é", "é"]}
