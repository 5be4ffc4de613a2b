import gzip
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from openmeta.data import _arff_rows, _text, arff
from openmeta.data.arff import read_arff, write_arff
from openmeta.errors import InputError
from tests.shared_files import SHARED, needs_shared

HEADER = "@relation r\n@attribute x numeric\n@attribute c {b,a,'?','p, q'}\n@data\n"


def rows(text):
    frame = read_arff(text.encode() if isinstance(text, str) else text)
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


def test_types_follow_the_declarations():
    frame = read_arff(
        b"% title\n@RELATION 'my data' % why\n@ATTRIBUTE\t'a b'\tinteger [1,10]\n@attribute c{ z , y,x} % note\n"
        b"@attribute s STRING\n@attribute d date\n@attribute e date \"dd MMM yy 'at' HH:mm\"\n@DATA\n"
        b"3, y, 'it\\'s\\n50\\%', 2024-01-02T03:04:05, '02 Jan 24 at 03:04'\n?,?,?,?,?\n"
    )
    assert frame.attrs["relation"] == "my data"
    assert [str(dtype) for dtype in frame.dtypes] == ["float64", "category", "str", "datetime64[us]", "datetime64[us]"]
    assert list(frame["c"].cat.categories) == ["z", "y", "x"]
    moments = [pd.Timestamp("2024-01-02 03:04:05"), pd.Timestamp("2024-01-02 03:04")]
    assert frame.iloc[0].tolist() == [3, "y", "it's\n50%", *moments]
    assert frame.iloc[1].isna().all()


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("1,'?'\n?,?\n", [[1, "?"], [None, None]]),
        ("1,'p, q'\n'2',\"a\"\n", [[1, "p, q"], [2, "a"]]),
        ("1\ta\n2 b,\n", [[1, "a"], [2, "b"]]),
        ("1,a\n% 5,b\n\n  \n2,b % 3,a\n", [[1, "a"], [2, "b"]]),
        ("null,a\n-1E-2 , b ", [[None, "a"], [-0.01, "b"]]),
        ("1,a\n\0", [[1, "a"]]),
        ("-nan(ind) a\n", [[None, "a"]]),
        ("{0 5}\n{1 'p, q'}\n{}\n{0 ?, 1 ?}\n1,a\n", [[5, "b"], [0, "p, q"], [0, "b"], [None, None], [1, "a"]]),
        ("", []),
    ],
)
def test_rows(body, expected):
    assert rows(HEADER + body) == expected


def test_weights_are_ignored_aloud(caplog):
    assert rows(HEADER + "1,a,{2}\n{0 3}, {0.5}\n4,b,{1}\n") == [[1, "a"], [3, "b"], [4, "b"]]
    assert "weights of 2 rows are ignored" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_encodings_line_ends_and_gzip(encoding, line_end):
    content = "@relation r\n@attribute c {été,hiver}\n@data\nété\nhiver\n".replace("\n", line_end).encode(encoding)
    assert rows(content) == rows(gzip.compress(content)) == [["été"], ["hiver"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "1,a\n2", "line 6, column 2: 1 values for 2 attributes"),
        (HEADER + "1,a,b\n", "line 5, column 5: 3 values for 2"),
        (HEADER + ",a\n", "line 5, .*1 values for 2"),
        (HEADER + "1,a\n% c\n2, z\n", "line 7, column 4: 'z' is not a declared value of attribute 'c'"),
        (HEADER + "1_0,a\n", "line 5, column 1: '1_0' is not a number"),
        (HEADER + "1,'p, \n", "line 5, column 3: a quote is never closed"),
        (HEADER + "{0 1, 1 a\n", "line 5, .*closing }"),
        (HEADER + "{1 a, 0 1}\n", "line 5, column 7: sparse indices must rise"),
        (HEADER + "{2 1}\n", "sparse indices must rise from 0 to 1"),
        ("@relation r\n@attribute x numeric\n", "truncated: it ends at line 2 without @data"),
        ("@relation r\n@attribute x {a,b\n", "line 2, .*must end with one }"),
        ("@relation r\n@attribute x y real\n", "line 2, column 14: unknown type 'y'"),
        ("@relation r\n@attribute x real\n@attribute x real\n", "line 3, .*declared twice"),
        ("@relation r\n@attribute x relational\n", "multi-instance"),
        ("@relation r\n@attribute x date\n@data\nMonday\n", "line 4, .*not a date"),
        ("<html>", "line 1, column 1: expected @relation"),
        ("", "empty"),
    ],
)
def test_errors_name_the_place(text, message):
    with pytest.raises(InputError, match=rf"^my\.arff.*{message}"):
        read_arff(text.encode(), "my.arff")


def test_truncated_gzip_is_refused():
    with pytest.raises(InputError, match="truncated"):
        read_arff(gzip.compress((HEADER + "1,a\n" * 50).encode())[:-6])


@pytest.mark.parametrize("block_bytes", [7, 64])
def test_blocks_leave_no_seams(monkeypatch, block_bytes):
    monkeypatch.setattr(_text, "_BLOCK_BYTES", block_bytes)
    text = (HEADER + "1,a % €\n2,'p, q'\n3,b\n" * 9).replace("\n", "\r\n")
    assert rows(text) == [[1, "a"], [2, "p, q"], [3, "b"]] * 9
    with pytest.raises(InputError, match="line 32,"):
        rows(text + "4,z")


PIECES = ["1", "2.5", "-", "e", "a", "b", "?", "'", '"', ",", ",", " ", "\t", "\n", "%", "{", "}", "\\", "nan", "0x"]


@given(st.lists(st.sampled_from([*PIECES, "1,a\n", " 2, '?'\n"]), max_size=8).map("".join))
def test_the_fast_path_agrees_with_the_tokeniser(body):
    def outcome(plain_rows):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(arff, "plain_rows", plain_rows)
            try:
                return rows(HEADER + body)
            except InputError as error:
                return str(error)

    assert outcome(_arff_rows.plain_rows) == outcome(lambda *_: None)


@given(st.integers(0, len(HEADER) + 8), st.integers(0, 9), st.binary(max_size=6))
def test_damage_gives_a_frame_or_one_line(start, length, noise):
    content = (HEADER + "1,a\n{0 2}\n").encode()
    try:
        assert "relation" in read_arff(content[:start] + noise + content[start + length :]).attrs
    except InputError as error:
        assert "\n" not in str(error)


TEXTS = st.text() | st.sampled_from(["?", "", " ", "null", "%", "{", "a,b", "'", "\\", "\r", "€", "\0" + "1", "\ufeff"])


@given(st.data(), st.lists(TEXTS, min_size=1, max_size=4, unique=True), TEXTS, st.integers(0, 5))
def test_what_is_written_is_read_back(data, labels, relation, length):
    def column(values):
        return data.draw(st.lists(values, min_size=length, max_size=length))

    frame = pd.DataFrame(
        {
            "n" + relation: np.array(column(st.floats()), dtype=float),
            "c": pd.Categorical(column(st.sampled_from([*labels, None])), categories=labels),
            "s": pd.array(column(TEXTS | st.none()), dtype="str"),
            "d": pd.array(column(st.datetimes().map(lambda at: at.replace(microsecond=7000))), dtype="datetime64[us]"),
        }
    )
    read = read_arff(write_arff(frame, relation))
    pd.testing.assert_frame_equal(read, frame, check_exact=True)
    assert read.attrs["relation"] == relation


def test_written_text():
    frame = pd.DataFrame({"a b": [1, 2], "x": [math.inf, None], "f": np.float32([0.1, 1]), "on": [True, False]})
    assert write_arff(frame, "r").decode() == (
        "@relation r\n\n@attribute 'a b' numeric\n@attribute x numeric\n@attribute f numeric\n"
        "@attribute on {False,True}\n\n@data\n1,Infinity,0.10000000149011612,True\n2,?,1,False\n"
    )


@needs_shared
def test_openmls_table_of_qualities_with_null():
    (path,) = SHARED.glob("results/studies/study_14_metafeatures*")
    frame = read_arff(path)
    assert len(frame) == 100
    assert frame.select_dtypes("float64").isna().any(axis=None)
