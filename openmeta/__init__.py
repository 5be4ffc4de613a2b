"""Ask questions about learning algorithms: reuse what anyone ran, run only what is missing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from openmeta._version import __version__
from openmeta.errors import InputError, OpenMetaError, ServerError

if TYPE_CHECKING:
    from openmeta import designs
    from openmeta.lab import Lab

__all__ = ["InputError", "Lab", "OpenMetaError", "ServerError", "__version__", "designs"]


def __getattr__(name: str) -> Any:
    # Late, because the command imports this package just to print its help.
    if name == "designs":
        return import_module("openmeta.designs")
    if name != "Lab":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from openmeta.lab import Lab

    return Lab
