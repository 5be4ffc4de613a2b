"""Tables as text, in which names stay names: never markup, a formula or a terminal command."""

from __future__ import annotations

import csv
import html
import json
import math
import re
from collections.abc import Callable, Iterable
from html.entities import codepoint2name
from itertools import groupby
from types import SimpleNamespace
from typing import Any, NamedTuple

import pandas as pd
from rich.cells import cell_len

from openmeta.errors import unknown

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
# An underscore between letters or digits is no emphasis, and names are full of those.
_MARKDOWN_SIGNS = re.compile(r"[\\`*\[\]|$~]|(?<![^\W_])_|_(?![^\W_])")
# pdflatex stops at these signs, which the names of methods often have. HTML's names for Greek are LaTeX's.
_MATH_SIGNS = {sign: codepoint2name[ord(sign)] for sign in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"} | {
    "≤": "leq",
    "≥": "geq",
    "≈": "approx",
    "∞": "infty",
    "ℓ": "ell",
}
_LATEX_SIGNS = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {sign: "{" + sign + "}" for sign in "[]*"}  # After a line's end they would be read as its options.
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
    | {sign: rf"\ensuremath{{\{name}}}" for sign, name in _MATH_SIGNS.items()}
)
_FORMULA_SIGNS = ("=", "+", "-", "@", "\t", "\r")
_SIGNED_NUMBER = re.compile(r"[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def format_table(frame: pd.DataFrame, format: str = "table") -> str:
    """Return the frame as text, without its index or a final line break. Only csv and json keep every digit."""
    if format not in _WRITERS:
        raise unknown("format", format, _WRITERS)
    return _WRITERS[format](frame)


def printable(text: str) -> str:
    """Return the text on one line, with control characters spelled out."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def id_ranges(ids: Iterable[int]) -> str:
    """Return the ids as ranges, such as `1-96, 104`."""
    spans = ([each for _, each in span] for _, span in groupby(enumerate(sorted(ids)), lambda pair: pair[1] - pair[0]))
    return ", ".join(str(span[0]) if len(span) == 1 else f"{span[0]}-{span[-1]}" for span in spans)


def html_prose(text: str) -> str:
    """Return a message as HTML, with what is between backticks set as code."""
    return re.sub("`([^`]+)`", r"<code>\1</code>", html.escape(text))


def latex_text(text: str) -> str:
    """Return the text, escaped so that LaTeX shows it as it is."""
    return printable(text).translate(_LATEX_SIGNS)


def markdown_text(text: str) -> str:
    """Return the text, escaped so that Markdown shows it as it is."""
    return html.escape(_MARKDOWN_SIGNS.sub(r"\\\g<0>", printable(text)), quote=False)


class _Column(NamedTuple):
    """A heading and the cells below it, as people read them."""

    cells: list[str]
    is_numeric: bool


def _values(column: pd.Series) -> list[Any]:
    """Return plain Python values, with None for a gap."""
    return [None if missing else value for value, missing in zip(column.tolist(), column.isna(), strict=True)]


def _rounded(value: Any, whole_column: bool) -> str:
    if not isinstance(value, float):
        return "" if value is None else str(value)
    if whole_column:
        return f"{value:.0f}"
    return f"{value:.4f}" if value == 0 or 1e-3 <= abs(value) < 1e9 else f"{value:.3g}"


def _columns(frame: pd.DataFrame, escape: Callable[[str], str]) -> list[_Column]:
    columns = []
    for name, column in frame.items():
        values = _values(column)
        # A gap turns a column of ids or counts into floats.
        whole = all(value.is_integer() and abs(value) < 1e15 for value in values if isinstance(value, float))
        cells = [str(name), *(_rounded(value, whole) for value in values)]
        columns.append(_Column([escape(cell) for cell in cells], column.dtype.kind in "fiu"))
    return columns


def _aligned_rows(columns: list[_Column]) -> list[tuple[str, ...]]:
    padded = []
    for cells, is_numeric in columns:
        width = max(map(cell_len, cells))
        gaps = [" " * (width - cell_len(cell)) for cell in cells]
        padded.append([gap + cell if is_numeric else cell + gap for cell, gap in zip(cells, gaps, strict=True)])
    return list(zip(*padded, strict=True)) or [()]


def _as_table(frame: pd.DataFrame) -> str:
    heading, *rows = _aligned_rows(_columns(frame, printable))
    rule = tuple("-" * cell_len(cell) for cell in heading)
    return "\n".join("  ".join(row).rstrip() for row in [heading, rule, *rows])


def _as_markdown(frame: pd.DataFrame) -> str:
    columns = _columns(frame, markdown_text)
    heading, *rows = _aligned_rows(columns)
    rule = tuple("---:" if column.is_numeric else "---" for column in columns)
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, rule, *rows])


def _as_latex(frame: pd.DataFrame) -> str:
    columns = _columns(frame, latex_text)
    heading, *rows = (" & ".join(row) + r" \\" for row in _aligned_rows(columns))
    alignment = "".join("r" if column.is_numeric else "l" for column in columns)
    opening = [rf"\begin{{tabular}}{{{alignment}}}", r"\hline", heading, r"\hline"]
    return "\n".join([*opening, *rows, r"\hline", r"\end{tabular}"])


def _as_html(frame: pd.DataFrame) -> str:
    columns = _columns(frame, lambda text: html.escape(printable(text)))
    sides = ["right" if column.is_numeric else "left" for column in columns]

    def line(row: int, tag: str) -> str:
        cells = zip(columns, sides, strict=True)
        return "".join(f'<{tag} style="text-align:{side}">{column.cells[row]}</{tag}>' for column, side in cells)

    body = "".join(f"<tr>{line(row + 1, 'td')}</tr>\n" for row in range(len(frame)))
    return f"<table>\n<thead><tr>{line(0, 'th')}</tr></thead>\n<tbody>\n{body}</tbody>\n</table>"


def _rows(frame: pd.DataFrame) -> list[tuple[Any, ...]]:
    return list(zip(*(_values(column) for _, column in frame.items()), strict=True))


def _no_formula(value: Any) -> Any:
    """An apostrophe makes a spreadsheet show a cell as text."""
    if isinstance(value, str) and value.startswith(_FORMULA_SIGNS) and not _SIGNED_NUMBER.fullmatch(value):
        return "'" + value
    return value


def _as_csv(frame: pd.DataFrame) -> str:
    lines: list[str] = []
    # The writer quotes a carriage return only if its own lines end in one.
    writer = csv.writer(SimpleNamespace(write=lines.append), lineterminator="\r\n")
    writer.writerows(map(_no_formula, row) for row in [tuple(frame.columns), *_rows(frame)])
    return "\n".join(line.removesuffix("\r\n") for line in lines)


def _as_json(frame: pd.DataFrame) -> str:
    # A join can give two columns one name, and an object would keep only the last.
    keys: list[str] = []
    for name in map(str, frame.columns):
        while name in keys:
            name += "_"
        keys.append(name)
    records = [
        {key: None if value in (math.inf, -math.inf) else value for key, value in zip(keys, row, strict=True)}
        for row in _rows(frame)
    ]
    return json.dumps(records, indent=2, ensure_ascii=False, default=str)


_WRITERS = {
    "table": _as_table,
    "csv": _as_csv,
    "json": _as_json,
    "markdown": _as_markdown,
    "latex": _as_latex,
    "html": _as_html,
}
FORMATS = tuple(_WRITERS)
