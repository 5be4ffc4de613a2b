"""The answer of an analysis."""

from __future__ import annotations

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from openmeta.analysis.tables import format_table
from openmeta.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NOTEBOOK_ROWS = 20


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A sentence, a table and a figure that say the same, with what is needed to check them.

    `draw` fills an empty figure and sets its size. `text` is a preformatted block such as a tree, `notes` are the
    choices that were made, and `sql` reads the runs from the public views.
    """

    title: str
    summary: str
    table: pd.DataFrame
    draw: Callable[[Figure], None]
    notes: tuple[str, ...]
    run_ids: tuple[int, ...]
    sql: str
    text: str | None = None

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

    def save(self, folder: str | Path, stem: str, pdf: bool = False) -> list[Path]:
        """Write `stem.svg`, `stem.png`, `stem.csv` and on request `stem.pdf`, and return those paths."""
        contents = {
            Path(folder, f"{stem}.svg"): self.svg().encode(),
            Path(folder, f"{stem}.png"): self._render("png", {"Software": None}),
            Path(folder, f"{stem}.csv"): (format_table(self.table, "csv") + "\n").encode(),
        }
        if pdf:
            contents[Path(folder, f"{stem}.pdf")] = self.pdf()
        try:
            Path(folder).mkdir(parents=True, exist_ok=True)
            for path, content in contents.items():
                path.write_bytes(content)
        except OSError as error:
            raise InputError(f"cannot write {error.filename or folder}: {error.strerror}") from None
        return list(contents)

    def _render(self, format: str, metadata: dict[str, None]) -> bytes:
        from openmeta.analysis.style import styled

        content = io.BytesIO()
        with styled():
            self.figure.savefig(content, format=format, metadata=metadata)
        return content.getvalue()

    def __repr__(self) -> str:
        return "\n\n".join(part for part in (self.title, self.summary, self.text, "\n".join(self.notes)) if part)

    def _repr_html_(self) -> str:
        hidden = len(self.table) - _NOTEBOOK_ROWS
        parts = [
            f"<h3>{escape(self.title)}</h3>",
            f"<p>{escape(self.summary)}</p>",
            self.svg(),
            f"<pre>{escape(self.text)}</pre>" if self.text else "",
            format_table(self.table.head(_NOTEBOOK_ROWS), "html"),
            f"<p>{hidden} more rows are in <code>.table</code>.</p>" if hidden > 0 else "",
            f"<ul>{''.join(f'<li>{escape(note)}</li>' for note in self.notes)}</ul>",
            f"<details><summary>SQL</summary><pre>{escape(self.sql)}</pre></details>",
        ]
        return "\n".join(filter(None, parts))
