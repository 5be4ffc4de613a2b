"""Writing files for the user without replacing or removing any that the user wrote or edited.

A record in the folder holds the checksum of each file that openmeta wrote there. It is no part of a cache, so it
holds for every cache, and in a copy or a clone of the folder.
"""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

from openmeta.errors import InputError
from openmeta.store.files import replacing

Content = bytes | Callable[[Path], object]  # the bytes, or a function that writes them to a path

HIDDEN_RECORD = ".openmeta-files"
_RECORD = re.compile(rb"^<!-- openmeta wrote (\S*) -->\r?\n?", re.MULTILINE)
_LOCK_SECONDS = 60
_SECONDS_OF_ONE_WRITE = 10


@dataclass(frozen=True)
class Outputs:
    """The files of one folder, by their paths within it.

    The record is the last line of each of `pages`, which must be Markdown or HTML, or else it is a hidden file.
    Release 0.1 kept no record, so where there is none, `recognise` names the files that look like its output.
    """

    folder: Path
    force: bool = False
    recognise: Callable[[], Iterable[str]] = tuple
    pages: Sequence[str] = ()

    def check(self, names: Iterable[str]) -> None:
        """Refuse if writing these would replace a file of the user's. Call it before long work."""
        if self.folder.exists():
            with locked(self.folder):
                self._refuse(names, self._record())

    def own(self) -> dict[str, str]:
        """Return the checksums of the files that are as openmeta wrote them."""
        return {name: checksum for name, checksum in self._record().items() if self._checksum(name) == checksum}

    def write(self, contents: Mapping[str, Content], prune: tuple[str, ...] = ()) -> list[Path]:
        """Write all of the files or none. Our other files whose names start with one of `prune` are removed."""
        self.check(contents)
        # The stack renames the files at its end, and the lock, which is taken late, is released after that.
        with ExitStack() as lock, ExitStack() as stack:
            asides = {name: stack.enter_context(replacing(self.folder / name)) for name in contents}
            for name, content in contents.items():
                if isinstance(content, bytes):
                    asides[name].write_bytes(content)
                else:
                    content(asides[name])
            written = {name: _checksum(aside, name in self.pages) for name, aside in asides.items()}
            lock.enter_context(locked(self.folder))
            earlier = self._record()
            self._refuse(contents, earlier)
            for name in earlier.keys() - contents:
                if name.startswith(prune) and self._checksum(name) == earlier[name]:
                    (self.folder / name).unlink()
            record = {name: checksum for name, checksum in earlier.items() if (self.folder / name).exists()} | written
            if not self.pages:
                asides[HIDDEN_RECORD] = stack.enter_context(replacing(self.folder / HIDDEN_RECORD))
            for name in self.pages or [HIDDEN_RECORD]:
                with asides[name].open("ab") as file:
                    file.write(f"<!-- openmeta wrote {urlencode(sorted(record.items()), safe='/')} -->\n".encode())
        return [self.folder / name for name in contents]

    def _refuse(self, names: Iterable[str], record: Mapping[str, str]) -> None:
        for name in names:
            path = self.folder / name
            if path.is_dir():
                raise InputError(f"cannot write {path}: it is a folder")
            if not self.force and (path.exists() or path.is_symlink()) and self._checksum(name) != record.get(name, ""):
                why = "has changed since openmeta wrote it" if name in record else "is not known as openmeta's own"
                raise InputError(f"{path} {why}, so nothing was written; move it, write elsewhere, or give --force")

    def _record(self) -> dict[str, str]:
        paths = [path for name in self.pages or [HIDDEN_RECORD] if (path := self.folder / name).is_file()]
        lines = [line for path in paths for line in _RECORD.findall(path.read_bytes())]
        record = {name: checksum for line in lines for name, checksum in parse_qsl(line.decode("latin-1"))}
        if self.pages and lines:  # One page may have lost its line, but a hidden record may be of other files.
            return record
        return {name: self._checksum(name) or "" for name in self.recognise() if name not in record} | record

    def _checksum(self, name: str) -> str | None:
        """Return None for anything but a plain file in the folder: a record may come from anybody."""
        path = self.folder / name
        is_plain = path.is_file() and not path.is_symlink() and ".." not in Path(name).parts
        return _checksum(path, name in self.pages) if is_plain else None


def written_together(folder: Path, names: Iterable[str], last: Sequence[str]) -> list[str]:
    """Return the files that are no newer than those that were written `last`, and so were not edited since."""
    times = {name: (folder / name).stat().st_mtime for name in [*names, *last] if (folder / name).is_file()}
    end = min(times.get(name, 0) for name in last) + _SECONDS_OF_ONE_WRITE
    return [name for name, time in times.items() if time <= end]


def is_our_pdf(path: Path) -> bool:
    """Return whether a PDF file is from Matplotlib and names no producer, as only our figures do."""
    content = path.read_bytes() if path.is_file() else b""
    return content.startswith(b"%PDF-1.4\n%\xac\xdc \xab\xba") and b"/Producer" not in content


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other writers out of a folder. The lock's file is gone afterwards, and a killed holder's is taken over."""
    from filelock import SoftFileLock, Timeout

    lock = SoftFileLock(folder / f"{HIDDEN_RECORD}.lock", timeout=_LOCK_SECONDS)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(f"another process is writing to {folder}; if none is, delete {lock.lock_file}") from None
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None
    try:
        yield
    finally:
        lock.release()


def _checksum(path: Path, is_page: bool) -> str:
    """Line ends do not count, since git may convert them."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for line in file:
            digest.update((_RECORD.sub(b"", line) if is_page else line).replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:16]
