import gzip
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given
from hypothesis import strategies as st

from openmeta.data.readers import read_frame
from openmeta.errors import InputError

PLAIN = "size,kind,class\n1.5,café,yes\n-1234.25,tea,no\n,café,no\n"
EXPECTED = {"size": [1.5, -1234.25, None], "kind": ["café", "tea", "café"], "class": ["yes", "no", "no"]}
GERMAN = PLAIN.replace(",", ";").replace(".", ",")


def read_delimited(content, name):
    with TemporaryDirectory() as folder:
        (Path(folder) / name).write_bytes(content)
        return read_frame(Path(folder) / name)


def read(content):
    frame = read_delimited(content.encode() if isinstance(content, str) else content, "my.csv")
    return frame.astype(object).where(frame.notna(), None).to_dict("list")


SPELLINGS = {
    "plain": PLAIN,
    "tabs": PLAIN.replace(",", "\t"),
    "bars": PLAIN.replace(",", "|"),
    "aligned": "size   kind class\n  1.5  café yes\n-1234.25 tea no \nNA café no\n",
    "spaces after commas": PLAIN.replace(",", " , "),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1234", "1.234"),
    "thousands spaces": GERMAN.replace("1234", "1\u202f234"),
    "thousands commas": PLAIN.replace("-1234.25", '"-1,234.25"'),
    "brackets": PLAIN.replace("-1234.25", "(1234.25)"),
    "trailing minus": PLAIN.replace("-1234.25", "1234.25-"),
    "minus sign": PLAIN.replace("-", "−"),
    "unit": PLAIN.replace("5,", "5 €,"),
    "sep line": "sep=~\n" + PLAIN.replace(",", "~"),
    "title": "Survey\n\n" + PLAIN,
    "padded title": "Survey,,\n,,\n" + PLAIN,
    "title with a comma": "Survey, March\n" + PLAIN,
    "padded title of two cells": "Exported,today,\n" + PLAIN,
    "comment": "# one, two, three, four\n" + PLAIN,
    "empty rows": PLAIN.replace("yes\n", "yes\n\n,,\n  \n"),
    "trailing separators": PLAIN.replace("\n", ",\n"),
    "totals": PLAIN + "Total,,3\n",
    "question mark": PLAIN.replace("\n,", "\n?,"),
    "spreadsheet error": PLAIN.replace("\n,", "\n#DIV/0!,"),
    "separate accent": PLAIN.replace("é", "e\u0301", 1),
    "carriage returns": PLAIN.replace("\n", "\r"),
    "gzip": gzip.compress(PLAIN.encode()),
    **{name: PLAIN.replace("\n", "\r\n").encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")},
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_one_table_however_it_is_saved(spelling):
    assert read(SPELLINGS[spelling]) == EXPECTED


@pytest.mark.parametrize(("label", "encoding"), [("€", "utf-8"), ("°µ±", "utf-8"), ("año", "cp1252"), ("да", "cp1251")])
def test_short_words_keep_their_letters(label, encoding):
    assert read(f"size,kind\n1.5,{label}\n2,other\n".encode(encoding))["kind"] == [label, "other"]


@pytest.mark.parametrize(
    ("text", "expected", "note"),
    [
        ("1.5,a\n2,b\n3,a\n", {"column_1": [1.5, 2, 3], "column_2": ["a", "b", "a"]}, "looks like data"),
        ("x,a\ny,a\nx,b\n", {"column_1": ["x", "y", "x"], "column_2": ["a", "a", "b"]}, "looks like data"),
        ("1,5;2\n3,5;4\n", {"column_1": [1.5, 3.5], "column_2": [2, 4]}, "looks like data"),
        ("0,1\n5,7\n", {"0": [5], "1": [7]}, "taken as the header"),
        ("2019,2020,c\n5,3,a\n", {"2019": [5], "2020": [3], "c": ["a"]}, "taken as the header"),
        ("a,a,a_2\n1,2,3\n", {"a": [1], "a_3": [2], "a_2": [3]}, "is called 'a_3'"),
        ("a;b\n1.234;0,5\n", {"a": [1234], "b": [0.5]}, "line 2: '1.234' is read as thousands"),
        ("a,b\n1,no\n2,No.\n3,no\n", {"a": [1, 2, 3], "b": ["no", "No.", "no"]}, "'no' and 'No.' count as different"),
        ("Survey\na,b\n1,2\n", {"a": [1], "b": [2]}, "starts at line 2"),
    ],
)
def test_decisions_are_told(caplog, text, expected, note):
    assert read(text) == expected
    assert note in caplog.text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a,b\n1.234,None\n2.500,-\n", {"a": [1.234, 2.5], "b": [None, None]}),
        ("a,b\n1,None\n2,mild\n3,NA\n", {"a": [1, 2, 3], "b": ["None", "mild", None]}),
        ("a;b\n1,234;0,5\n", {"a": [1.234], "b": [0.5]}),
        ('a,b\n1,"x;\n""y"", z"\n', {"a": [1], "b": ['x;\n"y", z']}),
        (",a\n0,x\n1,y\n", {"unnamed_1": [0, 1], "a": ["x", "y"]}),
        ("a,b\nx,\ny,z\n", {"a": ["x", "y"], "b": [None, "z"]}),
    ],
)
def test_clear_tables_need_no_note(caplog, text, expected):
    assert read(text) == expected
    assert not caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN + "2,tea", "line 5: 2 cells, where other rows have 3"),
        (PLAIN + "2", "line 5: 1 cells"),
        (PLAIN.replace("tea", "tea,milk"), "line 3: 4 cells"),
        ("a,b\n1,2,x\n1,4,y\n", "line 1: 2 cells"),
        ('a,b\n1,"x\ny"\n2\n3,z\n', "line 4: 1 cells"),
        (PLAIN + '2,"tea,no\n', "line 5: a quote is never closed"),
        (PLAIN + PLAIN, "line 5: the header is repeated"),
        ("a;b\n12;x\n1.234;y\n", "line 3: '1.234' could be a fraction or thousands"),
        ('a,b\n"1,234",x\n', "line 2: '1,234' could be a fraction or thousands"),
        ("\n\n", "is empty"),
        ("\x7fELF\x02\x01\x01", "is not text"),
    ],
)
def test_errors_name_the_line(text, message):
    with pytest.raises(InputError, match=rf"my\.csv.*{message}"):
        read(text)


@given(st.lists(st.sampled_from([*'1.,;\t "\n\n-ea%(', "234", "NA", "é", "sep="]), max_size=25).map("".join))
def test_any_text_gives_a_frame_or_one_line(text):
    try:
        assert read_delimited(text.encode(), "my.csv").columns.is_unique
    except InputError as error:
        assert "\n" not in str(error)


def test_a_column_is_typed_by_all_its_chunks(monkeypatch):
    monkeypatch.setattr("openmeta.data._layout._CELLS_AT_ONCE", 1)
    rows = [f"x{row};1.250;1,5; 1.50 " for row in range(99)]
    frame = read_delimited("\n".join(["name;mass;size;code", *rows, "y;;2;A", "Total;1;2;3"]).encode(), "t")
    assert frame.iloc[[0, 98]].to_numpy().tolist() == [["x0", 1250, 1.5, "1.50"], ["x98", 1250, 1.5, "1.50"]]
    assert (len(frame), frame["code"].iloc[-1], frame["mass"].count()) == (100, "A", 99)
