"""A server for a cache that speaks OpenML's v1 API."""

from typing import Any


def __getattr__(name: str) -> Any:
    if name != "create_app":
        raise AttributeError(name)
    from openmeta.hub.app import create_app

    return create_app
