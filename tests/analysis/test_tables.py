import csv
import io
import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from openmeta.analysis.tables import FORMATS, format_table
from openmeta.errors import InputError

NAMES = ["<b>", "a_b%", "$x$", "=1+1", "[bold]", "a|b", "_a_", "-1"]


@pytest.mark.parametrize(
    ("format", "expected"),
    [
        ("table", NAMES),
        ("csv", ["<b>", "a_b%", "$x$", "'=1+1", "[bold]", "a|b", "_a_", "-1"]),
        ("markdown", ["&lt;b&gt;", "a_b%", r"\$x\$", "=1+1", r"\[bold\]", r"a\|b", r"\_a\_", "-1"]),
        (
            "latex",
            [r"\textless{}b\textgreater{}", r"a\_b\%", r"\$x\$", "=1+1", "{[}bold{]}", r"a\textbar{}b", r"\_a\_", "-1"],
        ),
    ],
)
def test_names_stay_text(format, expected):
    lines = format_table(pd.DataFrame({"name": NAMES}), format).splitlines()
    cells = [line.removesuffix("\\\\").strip("| ") for line in lines if "hline" not in line and "tabular" not in line]
    assert cells[-len(NAMES) :] == expected


def test_people_get_rounded_numbers_and_programs_every_digit():
    frame = pd.DataFrame({"name": ["é\x1b[0m", None], "id": [3.0, None], "score": [1 / 3, 2e-7]})
    assert format_table(frame).splitlines() == [
        "name      id   score",
        "--------  --  ------",
        "é\\x1b[0m   3  0.3333",
        "               2e-07",
    ]
    assert json.loads(format_table(frame, "json")) == [
        {"name": "é\x1b[0m", "id": 3, "score": 1 / 3},
        {"name": None, "id": None, "score": 2e-7},
    ]
    assert pd.read_csv(io.StringIO(format_table(frame, "csv")))["score"].tolist() == [1 / 3, 2e-7]


def test_json_keeps_columns_of_one_name_and_stays_valid():
    frame = pd.DataFrame([[1, float("inf")]], columns=["a", "a"])
    assert json.loads(format_table(frame, "json")) == [{"a": 1, "a_": None}]


@pytest.mark.parametrize("format", FORMATS)
def test_a_table_without_rows(format):
    text = format_table(pd.DataFrame(columns=["only"]), format)
    assert text == "[]" if format == "json" else "only" in text


@given(st.lists(st.text('a=+@,"\r\n\t |\\', min_size=1), max_size=5))
def test_any_text_keeps_its_row_and_is_no_formula(texts):
    frame = pd.DataFrame({"text": texts, "number": range(len(texts))})
    _, *rows = csv.reader(io.StringIO(format_table(frame, "csv"), newline=""))
    assert [row[0].removeprefix("'") for row in rows] == texts
    assert not any(row[0].startswith(("=", "+", "@")) for row in rows)
    assert len(format_table(frame, "markdown").splitlines()) == len(texts) + 2


def test_an_unknown_format():
    with pytest.raises(InputError, match="did you mean 'markdown'"):
        format_table(pd.DataFrame(), "markdwn")
