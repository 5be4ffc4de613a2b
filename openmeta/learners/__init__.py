"""The classic learners as scikit-learn estimators that take nominal attributes and missing values."""

from importlib import import_module
from typing import Any

from openmeta.learners._catalogue import CATALOGUE, learner_class

_SHORT_NAMES = {entry.class_name: name for name, entry in CATALOGUE.items()}
# These are not in the catalogue, whose learners are what the papers' designs run.
_OTHERS = {
    "Encode": "encodings",
    "KernelRidge": "kernel_ridge",
    "Network": "network",
    "Regressor": "prepared",
    "TargetEncode": "encodings",
}
__all__ = [*_SHORT_NAMES, *_OTHERS]


def __getattr__(name: str) -> Any:
    if name in _OTHERS:
        return getattr(import_module(f"{__name__}.{_OTHERS[name]}"), name)
    if name not in _SHORT_NAMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return learner_class(_SHORT_NAMES[name])


def __dir__() -> list[str]:
    return __all__
