"""One thing where a list is expected."""

from collections.abc import Iterable
from typing import Any


def as_list(things: Any) -> list[Any]:
    """One thing stands for a list of it. A pipeline or a forest can be iterated over, yet is one flow."""
    is_one = isinstance(things, str) or hasattr(things, "get_params") or not isinstance(things, Iterable)
    return [things] if is_one else list(things)
