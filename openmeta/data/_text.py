"""Text files, plain or gzipped, as a stream of blocks, so that no reader holds a large file whole."""

from __future__ import annotations

import codecs
import gzip
import io
import logging
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import chardet

from openmeta.data import limits
from openmeta.errors import InputError

_log = logging.getLogger(__name__)
_BLOCK_BYTES = 2**21
_MOST_GZIP_EXPANDS = 1032
# With more to choose from, the detector misreads the few accents of a Western table.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "cp1251"]


@contextmanager
def opened(source: Path | bytes, name: str) -> Iterator[io.BufferedReader[Any]]:
    """Open the file as it is stored. What goes wrong while it is read becomes an InputError."""
    try:
        limits.check(_stored_bytes(source), limits.FILE_BYTES, "bytes", name)
        with io.BufferedReader(io.BytesIO(source)) if isinstance(source, bytes) else source.open("rb") as file:
            yield file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{name}: the gzip file is truncated or damaged ({error})") from None
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror or error}") from None


@contextmanager
def within_memory(name: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise InputError(f"{name} does not fit in memory") from None


def text_blocks(source: Path | bytes, name: str) -> Iterator[str]:
    """Yield runs of whole lines, each ending in a line feed, whatever the file's own line ends."""
    _check_unpacking(source, name)
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    rest = ""
    for text in _decoded(byte_blocks(source, name), name):
        lines, line_feed, unfinished = newlines.decode(text).rpartition("\n")
        if line_feed:
            limits.check(
                len(rest) + len(lines.partition("\n")[0]), limits.LINE_CHARACTERS, "characters in a line", name
            )
            yield rest + lines + line_feed
            rest = ""
        rest += unfinished
        limits.check(len(rest), limits.LINE_CHARACTERS, "characters in a line", name)
    # Some servers end a file with NUL, and DOS did with Ctrl-Z.
    if rest := rest.rstrip("\0\x1a"):
        yield rest + "\n"


def byte_blocks(source: Path | bytes, name: str) -> Iterator[bytes]:
    """Yield the content, unpacked if it is gzip."""
    with opened(source, name) as file:
        is_packed = _is_packed(file)
        stream = gzip.GzipFile(fileobj=file) if is_packed else file
        size = 0
        while block := stream.read(_BLOCK_BYTES):
            size += len(block)
            limits.check_unpacked(size, file.tell() if is_packed else size, name)
            yield block


def _stored_bytes(source: Path | bytes) -> int:
    return len(source) if isinstance(source, bytes) else source.stat().st_size


def _is_packed(file: io.BufferedReader[Any]) -> bool:
    return file.peek(2).startswith(b"\x1f\x8b")


def _check_unpacking(source: Path | bytes, name: str) -> None:
    """Unpacking alone is quick and takes no memory, so a file that could pass a limit is tried before it is parsed."""
    with opened(source, name) as file:
        could_pass = _stored_bytes(source) * _MOST_GZIP_EXPANDS > limits.EXPANSION_FREE_BYTES and _is_packed(file)
    if could_pass:
        for _ in byte_blocks(source, name):
            pass


def _decoded(blocks: Iterator[bytes], name: str) -> Iterator[str]:
    encoding, decoder = "ascii", codecs.getincrementaldecoder("ascii")()
    try:
        for block in blocks:
            if encoding == "ascii":  # It says nothing of the blocks to come.
                found = chardet.detect(block, max_bytes=len(block), include_encodings=_ENCODINGS)
                encoding = found["encoding"] or "utf-8"
                decoder = codecs.getincrementaldecoder(encoding)()
                if encoding.startswith("Windows"):
                    _log.warning("%s is read as %s; if letters look wrong, save it as UTF-8", name, encoding)
            yield decoder.decode(block)
        yield decoder.decode(b"", final=True)
    except UnicodeError as error:
        raise InputError(f"{name} is not text, is truncated or mixes encodings ({error}); save it as UTF-8") from None
