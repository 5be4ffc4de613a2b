"""Choosing a learner's parameters by SMAC, random search or a grid."""

from importlib import import_module
from typing import Any

_MODULES = {"Tuner": ".tuner", "LogRange": ".ranges"}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
