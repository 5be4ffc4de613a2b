"""A digest of the source, which tells two checkouts of one release apart."""

import hashlib
from pathlib import Path

_RUN_BY_WORKERS = ("data", "learners", "filtering", "tuning", "runner")


def code_digest() -> str:
    """Return a digest of the source on disk that decides a worker's answers, whatever its line endings."""
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    files = [path for name in _RUN_BY_WORKERS for path in (package / name).rglob("*.py")]
    for path in sorted([*files, package / "fit_cache.py", package / "memo.py"], key=Path.as_posix):
        digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:12]
