"""Ask questions about learning algorithms: reuse what anyone ran, run only what is missing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from openmeta._version import __version__
from openmeta.errors import InputError, OpenMetaError, ServerError

if TYPE_CHECKING:
    from openmeta import designs
    from openmeta.automl.ensemble import Ensemble
    from openmeta.automl.estimators import AutoClassifier, AutoRegressor
    from openmeta.automl.model_file import load_model, save_model
    from openmeta.lab import Lab

__all__ = [
    "AutoClassifier",
    "AutoRegressor",
    "Ensemble",
    "InputError",
    "Lab",
    "OpenMetaError",
    "ServerError",
    "__version__",
    "designs",
    "load_model",
    "save_model",
]
_MODULES = {
    "AutoClassifier": "automl.estimators",
    "AutoRegressor": "automl.estimators",
    "Ensemble": "automl.ensemble",
    "Lab": "lab",
    "load_model": "automl.model_file",
    "save_model": "automl.model_file",
}


def __getattr__(name: str) -> Any:
    # Late, because the command imports this package just to print its help.
    if name == "designs":
        return import_module("openmeta.designs")
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"openmeta.{_MODULES[name]}"), name)
