"""What an analysis may import and open for a visitor. It holds for the whole process, so no analysis can forget it."""

import os
import site
import sys
import sysconfig
from pathlib import Path
from typing import Any

from openmeta.errors import InputError
from openmeta.flows.names import allow_only_public_sklearn

# Libraries count processors and find their thread pools here.
_SYSTEM = ("/sys/fs/cgroup", "/sys/devices/system/cpu", "/proc/cpuinfo", "/proc/self/maps", os.devnull)
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
_IMPORTER = ("importlib._bootstrap", "_frozen_importlib")


def confine(folder: Path) -> None:
    """Restrict this process, for the rest of its life, to public learners, installed code and a cache's data."""
    import matplotlib.font_manager  # It searches the machine for fonts, once.
    import matplotlib.style
    from numba.misc.appdirs import AppDirs

    allow_only_public_sklearn()
    libraries = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    compiled = [os.environ.get("NUMBA_CACHE_DIR"), AppDirs("numba", appauthor=False).user_cache_dir, sys.pycache_prefix]
    own = [Path(__file__).parents[2], matplotlib.get_data_path(), *libraries, *compiled, *_SYSTEM]
    program = [Path(each).resolve() for each in own if each]
    data = [(folder / each).resolve() for each in ("datasets", "splits", "predictions")]

    def check(event: str, details: tuple[Any, ...]) -> None:
        if event in ("socket.connect", "socket.getaddrinfo"):
            raise _Refused("the explorer asks no server for anything")
        if event == "open" and not isinstance(details[0], int):
            path, is_writing = Path(os.fsdecode(details[0])).resolve(), details[2] & _WRITING
            is_module = sys._getframe(1).f_globals.get("__name__", "").startswith(_IMPORTER)
            if not (is_module or any(map(path.is_relative_to, program if is_writing else program + data))):
                raise _Refused("the explorer opens no file but the cache's own data")

    sys.addaudithook(check)


class _Refused(InputError, PermissionError):
    """To a library that looks for an optional file, it is one that cannot be read."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.strerror = reason
