"""Choosing a classifier's parameters by SMAC, random search or a grid."""

from importlib import import_module
from typing import Any

__all__ = ["Tuner"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.tuner"), name)


def __dir__() -> list[str]:
    return __all__
