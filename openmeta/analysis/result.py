"""The answer of an analysis."""

from __future__ import annotations

import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from openmeta.analysis.tables import format_table
from openmeta.store.outputs import Outputs, is_our_pdf, written_together

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NOTEBOOK_ROWS = 20


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A sentence, a table and a figure that say the same, with what is needed to check them.

    `draw` fills an empty figure and sets its size. `text` is a preformatted block such as a tree, `notes` are the
    choices that were made, and `sql` reads the runs from the public views. `typeset` writes the table for people in a
    given format, where the plain rows of `table` will not do.
    """

    title: str
    summary: str
    table: pd.DataFrame
    draw: Callable[[Figure], None]
    notes: tuple[str, ...]
    run_ids: tuple[int, ...]
    sql: str
    text: str | None = None
    typeset: Callable[[str], str] | None = None

    def formatted(self, format: str = "table") -> str:
        """Return the table as `table`, `markdown`, `latex` or `html` for people, or as `csv` or `json` for programs."""
        if self.typeset and format not in ("csv", "json"):
            return self.typeset(format)
        return format_table(self.table, format)

    @cached_property
    def figure(self) -> Figure:
        """Drawn on first use. pyplot never knows of it, so it opens no window and needs no closing."""
        from matplotlib.figure import Figure

        from openmeta.analysis.style import styled

        with styled():
            figure = Figure(layout="constrained")
            self.draw(figure)
            # Tick labels are made on demand, and must be made while the style holds.
            figure.findobj()
        return figure

    def svg(self) -> str:
        """The figure as an `<svg>` element, fit for a file or for the inside of a page."""
        document = self._render("svg", {"Date": None, "Creator": None, "Format": None, "Type": None}).decode()
        return document[document.index("<svg") :]

    def pdf(self) -> bytes:
        return self._render("pdf", {"CreationDate": None, "Creator": None, "Producer": None})

    def save(self, folder: str | Path, stem: str, pdf: bool = False, force: bool = False) -> list[Path]:
        """Write `stem.svg`, `stem.png`, `stem.csv`, on request `stem.pdf`, and a typeset table; return the paths.

        A file that the user wrote or edited is replaced only with `force`.
        """
        contents = {
            f"{stem}.svg": self.svg().encode(),
            f"{stem}.png": self._render("png", {"Software": None}),
            f"{stem}.csv": (format_table(self.table, "csv") + "\n").encode(),
        }
        if self.typeset:
            for suffix, format in {"tex": "latex", "md": "markdown", "html": "html"}.items():
                contents[f"{stem}.{suffix}"] = (self.typeset(format) + "\n").encode()
        if pdf:
            contents[f"{stem}.pdf"] = self.pdf()
        return _outputs(Path(folder), stem, force).write(contents)

    def _render(self, format: str, metadata: dict[str, None]) -> bytes:
        from openmeta.analysis.style import styled

        content = io.BytesIO()
        with styled():
            self.figure.savefig(content, format=format, metadata=metadata)
        return content.getvalue()

    def __repr__(self) -> str:
        table = self.typeset("table") if self.typeset else None
        return "\n\n".join(filter(None, (self.title, self.summary, table, self.text, "\n".join(self.notes))))

    def _repr_html_(self) -> str:
        hidden = 0 if self.typeset else len(self.table) - _NOTEBOOK_ROWS
        parts = [
            f"<h3>{escape(self.title)}</h3>",
            f"<p>{escape(self.summary)}</p>",
            self.svg(),
            f"<pre>{escape(self.text)}</pre>" if self.text else "",
            self.typeset("html") if self.typeset else format_table(self.table.head(_NOTEBOOK_ROWS), "html"),
            f"<p>{hidden} more rows are in <code>.table</code>.</p>" if hidden > 0 else "",
            f"<ul>{''.join(f'<li>{escape(note)}</li>' for note in self.notes)}</ul>",
            f"<details><summary>SQL</summary><pre>{escape(self.sql)}</pre></details>",
        ]
        return "\n".join(filter(None, parts))


def check_saving(folder: str | Path, stem: str, pdf: bool = False, force: bool = False) -> None:
    """Refuse now what `Result.save` would refuse after the work."""
    _outputs(Path(folder), stem, force).check(f"{stem}.{kind}" for kind in ("svg", "png", "csv", *["pdf"] * pdf))


def _outputs(folder: Path, stem: str, force: bool) -> Outputs:
    def recognise() -> list[str]:
        svg = folder / f"{stem}.svg"
        # Matplotlib's own files open with a declaration, and an editor's do.
        if not (svg.is_file() and re.match(rb'<svg xmlns:xlink=.*?<g id="figure_1">', svg.read_bytes(), re.S)):
            return []
        pdf = [f"{stem}.pdf"] * is_our_pdf(folder / f"{stem}.pdf")
        return written_together(folder, [f"{stem}.csv", *pdf], [svg.name, f"{stem}.png"])

    return Outputs(folder, force, recognise)
