"""The cells of a delimited file, between reading its rows and typing its columns."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import pyarrow as pa
import pyarrow.compute as pc


@dataclass(frozen=True)
class TextColumns:
    """Numbers take up to three times their own memory as text, so only the column in use is not compressed."""

    width: int
    start: int = 0
    stop: int | None = None
    # For each run of rows, each column's cells with NUL between them: compressed, and their size before that.
    _chunks: list[list[tuple[bytes, int]]] = field(default_factory=list)

    def extend(self, cells: list[str]) -> None:
        """Add whole rows, given one after another. No cell holds a NUL."""
        texts = ("\0".join(cells[position :: self.width]).encode() for position in range(self.width))
        self._chunks.append([(pa.compress(text, "zstd", asbytes=True), len(text)) for text in texts])

    def rows(self, start: int, stop: int | None = None) -> TextColumns:
        """The same columns, from `start` to `stop` among all rows."""
        return replace(self, start=start, stop=stop)

    def __getitem__(self, position: int) -> pa.Array:
        """A column's cells, trimmed."""
        texts = [pa.decompress(*chunk[position], "zstd", asbytes=True) for chunk in self._chunks]
        cells = pc.split_pattern(pa.array(texts, pa.large_string()), "\0").flatten()
        return pc.utf8_trim_whitespace(cells[self.start : self.stop])

    def __iter__(self) -> Iterator[pa.Array]:
        return map(self.__getitem__, range(self.width))
