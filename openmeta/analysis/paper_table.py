"""A table of datasets by methods, typeset for a terminal, Markdown, HTML or LaTeX."""

from __future__ import annotations

import html
import math
import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from rich.cells import cell_len

from openmeta.analysis.tables import FORMATS, latex_text, markdown_text, printable
from openmeta.errors import unknown

OPTIMISTIC, UNTESTED, MISSING = "†", "‡", "\N{EN DASH}"
_LATEX_MARKS = {OPTIMISTIC: r"\dagger", UNTESTED: r"\ddagger", "±": r"\pm"}
_FEWEST_DIGITS, _MOST_DIGITS = 3, 6
_PLAIN = (1e-4, 1e7)  # Beyond these sizes a number is written with a power of ten.


@dataclass(frozen=True)
class Cell:
    """A number as it is printed. A power of ten applies to both `mean` and `deviation`."""

    mean: str
    deviation: str = ""
    power: int = 0
    is_bold: bool = False
    marks: str = ""


Row = tuple[str, Sequence[Cell]]


@dataclass(frozen=True)
class PaperTable:
    """`caption` is the user's text and `legend` ours. With `bare`, the LaTeX is a `tabular` without its float."""

    methods: Sequence[str]
    body: Sequence[Row]
    foot: Sequence[Row]
    caption: str
    legend: str
    label: str
    bare: bool = False

    def typeset(self, format: str) -> str:
        writers = {"table": self._text, "markdown": self._markdown, "html": self._html, "latex": self._latex}
        if format not in writers:
            raise unknown("format", format, FORMATS)
        return writers[format]()

    def _rows(self, escape: Callable[[str], str], write: Callable[[Cell], str]) -> list[list[str]]:
        heading = ["Dataset", *map(escape, self.methods)]
        return [heading, *([escape(name), *map(write, cells)] for name, cells in [*self.body, *self.foot])]

    def _words(self, escape: Callable[[str], str], legend: str) -> str:
        return f"{escape(self.caption)} {legend}".strip()

    def _text(self) -> str:
        rows = self._rows(printable, lambda cell: _plain(cell) + cell.marks + ("*" if cell.is_bold else ""))
        pairs = list(zip(rows[1:], [*self.body, *self.foot], strict=True))
        for column in range(1, len(rows[0])):  # What follows the means is padded, so that they line up.
            tails = [len(row[column].partition(cells[column - 1].mean)[2]) for row, (_, cells) in pairs]
            for row, tail in zip(rows[1:], tails, strict=True):
                row[column] += " " * (max(tails) - tail)
        heading, *lines = ("  ".join(row).rstrip() for row in _padded(rows))
        rule = "-" * max(map(cell_len, [heading, *lines]))
        words = textwrap.fill(self._words(printable, self.legend.replace("Bold:", "*:")), max(len(rule), 80))
        return "\n".join([heading, rule, *lines[: len(self.body)], rule, *lines[len(self.body) :], "", words])

    def _markdown(self) -> str:
        heading, *rows = _padded(self._rows(markdown_text, lambda cell: _emphasised(cell, "**", "**")))
        lines = [f"| {' | '.join(row)} |" for row in [heading, ["---", *["---:"] * len(self.methods)], *rows]]
        return "\n".join([*lines, "", self._words(markdown_text, markdown_text(self.legend))])

    def _html(self) -> str:
        def escape(text: str) -> str:
            return html.escape(printable(text))

        def part(name: str, rows: list[list[str]], tag: str) -> str:
            sides = ["left", *["right"] * len(self.methods)]
            lines = (
                "".join(
                    f'<{tag} style="text-align:{side};white-space:nowrap">{text}</{tag}>'
                    for side, text in zip(sides, row, strict=True)
                )
                for row in rows
            )
            return "\n".join([f"<{name}>", *(f"<tr>{line}</tr>" for line in lines), f"</{name}>"])

        heading, *rows = self._rows(escape, lambda cell: _emphasised(cell, "<strong>", "</strong>"))
        body, foot = rows[: len(self.body)], rows[len(self.body) :]
        parts = [part("thead", [heading], "th"), part("tbody", body, "td"), part("tfoot", foot, "td")]
        return "\n".join(["<table>", *parts, "</table>", f"<p>{self._words(escape, escape(self.legend))}</p>"])

    def _latex(self) -> str:
        # A method has two columns, so that its means line up whatever follows them.
        heading, *rows = self._rows(latex_text, _latex_cell)
        heading[1:] = (rf"\multicolumn{{2}}{{c}}{{{name}}}" for name in heading[1:])
        top, *lines = (" & ".join(row) + r" \\" for row in [heading, *rows])
        tabular = [
            rf"\begin{{tabular}}{{l{'r@{}l' * len(self.methods)}}}",
            *(r"\toprule", top, r"\midrule"),
            *lines[: len(self.body)],
            r"\midrule",
            *lines[len(self.body) :],
            r"\bottomrule",
            r"\end{tabular}",
        ]
        legend = re.sub("|".join(_LATEX_MARKS), lambda sign: f"${_LATEX_MARKS[sign[0]]}$", latex_text(self.legend))
        words = self._words(latex_text, legend.replace(MISSING, "--"))
        if self.bare:
            return "\n".join([r"% Needs \usepackage{booktabs}", f"% {words}", *tabular])
        return "\n".join(
            [
                r"% Needs \usepackage{booktabs,graphicx}",
                r"\begin{table}[htbp]",
                r"\centering",
                rf"\caption{{{words}}}",
                rf"\label{{tab:{re.sub(r'[^A-Za-z0-9]+', '-', self.label)}}}",
                r"\smallskip",
                "% Shrunk only if it is too high or too wide for the page.",
                r"\resizebox*{!}{\ifdim\totalheight>0.85\textheight 0.85\textheight\else\totalheight\fi}{%",
                r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
                *tabular[:-1],
                tabular[-1] + "}}",
                r"\end{table}",
            ]
        )


def _plain(cell: Cell) -> str:
    text = f"{cell.mean} ± {cell.deviation}" if cell.deviation else cell.mean
    return f"{f'({text})' if cell.deviation else text}e{cell.power}" if cell.power else text


def _emphasised(cell: Cell, opening: str, closing: str) -> str:
    return (f"{opening}{_plain(cell)}{closing}" if cell.is_bold else _plain(cell)) + cell.marks


def _latex_cell(cell: Cell) -> str:
    if cell.mean == MISSING:
        return "-- &"

    def number(text: str) -> str:
        text = text.replace(",", "{,}").replace("inf", r"\infty")
        return rf"\mathbf{{{text}}}" if cell.is_bold else text

    first, rest = number(cell.mean), rf"{{}}\pm {number(cell.deviation)}" if cell.deviation else ""
    if cell.power:
        first, rest = (f"({first}", f"{rest})") if rest else (first, "{}")
        rest += rf"\cdot 10^{{{cell.power}}}"
    if cell.marks:
        rest += f"{{}}^{{{''.join(_LATEX_MARKS[mark] for mark in cell.marks)}}}"
    return f"${first}$ &" + (f" ${rest}$" if rest else "")


def _padded(rows: list[list[str]]) -> list[list[str]]:
    """Return the rows with columns of even width: names to the left, numbers to the right."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    gaps = [[" " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True)] for row in rows]
    return [
        [row[0] + gap[0], *(each + text for each, text in zip(gap[1:], row[1:], strict=True))]
        for row, gap in zip(rows, gaps, strict=True)
    ]


def number_cells(rows: Sequence[pd.DataFrame], decimals: int | None) -> list[list[Cell]]:
    """Return the cells for rows that have `mean`, `std`, `is_best`, `is_bold` and `marks` for each method.

    Without `decimals`, each row gets those that suit its scale. Rows of much the same scale get the same number.
    """
    sizes = [_size(row) for row in rows]
    places = [_decimals(row, size) if decimals is None else decimals for row, size in zip(rows, sizes, strict=True)]
    if np.ptp(places) <= 1 or all(0.01 <= size <= 1 for size in sizes):
        places = [max(places)] * len(rows)
    return [
        [
            replace(_cell(mean, std, size, place, decimals is not None), is_bold=is_bold, marks=marks)
            for mean, std, is_bold, marks in row[["mean", "std", "is_bold", "marks"]].itertuples(index=False)
        ]
        for row, size, place in zip(rows, sizes, places, strict=True)
    ]


def _size(row: pd.DataFrame) -> float:
    """Return a row's scale: that of its bold cells, which one method's huge error does not move."""
    sizes = row[["mean", "std"]].abs().max(axis=1)
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    if sizes.empty:
        return 1.0
    bold = sizes[row["is_bold"] & (sizes > 1e-6 * sizes.median())]  # An exact fit leaves only rounding errors.
    return float(bold.max() if len(bold) else sizes.median())


def _power(size: float) -> int:
    return math.floor(math.log10(size) + 1e-9)


def _decimals(row: pd.DataFrame, size: float) -> int:
    """Return enough decimals for three digits, for the usual deviation to show, and to tell the best from the worse."""
    power = -1 if size == 1 else _power(size)  # A perfect score is written as those just below it are.
    places, most = _FEWEST_DIGITS - 1 - power, _MOST_DIGITS - 1 - power
    if len(deviations := row.loc[row["std"] > 0, "std"]):
        places = min(max(places, -_power(deviations.median())), most)
    best, others = row.loc[row["is_best"], "mean"], row.loc[~row["is_bold"], "mean"]
    while places < most and others.round(places).isin(best.round(places)).any():
        places += 1
    return places


def _cell(mean: float, deviation: float, size: float, places: int, is_fixed: bool) -> Cell:
    if not math.isfinite(mean):
        return Cell(MISSING if math.isnan(mean) else str(mean))
    power, own = 0, max(abs(mean), 0 if math.isnan(deviation) else deviation)
    if own >= _PLAIN[1] and own > 100 * size:
        power, places = _power(own), _FEWEST_DIGITS - 1
    elif not is_fixed and not _PLAIN[0] <= size < _PLAIN[1]:
        power = _power(size)
        places += power
    shown = ["" if math.isnan(each) else f"{each / 10.0**power:z,.{max(places, 0)}f}" for each in (mean, deviation)]
    return Cell(shown[0], shown[1], power)
