"""Instance hardness, and classifiers that drop, weigh or relabel the training rows that other learners get wrong."""

from importlib import import_module
from typing import Any

_MODULES = {
    "GFilter": ".filters",
    "AFilter": ".filters",
    "Weighted": ".alternatives",
    "Relabel": ".alternatives",
    "Vote": ".alternatives",
    "Cleanlab": ".confident",
    "Downsample": ".preprocessing",
    "CFS": ".preprocessing",
    "Vectorize": ".vectorize",
    "instance_hardness": ".hardness",
    "hardness_measures": ".hardness",
    "remembering": "..memo",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
