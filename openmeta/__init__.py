"""Ask questions about learning algorithms: reuse what anyone ran, run only what is missing."""

from openmeta._version import __version__
from openmeta.errors import OpenMetaError

__all__ = ["OpenMetaError", "__version__"]
