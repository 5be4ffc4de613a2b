"""The groups of qualities that train learners or compare all rows, and so are computed only when asked for.

Each module here defines one, as `GROUP`.
"""

import pkgutil
import re
from collections.abc import Sequence
from importlib import import_module

from openmeta.errors import unknown
from openmeta.qualities.group import Group


def _found() -> dict[str, Group]:
    groups = [import_module(f"{__name__}.{each.name}").GROUP for each in pkgutil.iter_modules(__path__)]
    return {group.name: group for group in groups}


ON_REQUEST = _found()


def find_groups(names: Sequence[str]) -> list[Group]:
    """The groups of these names; `all` stands for every one."""
    for name in names:
        if name != "all" and name not in ON_REQUEST:
            raise unknown("group of qualities", name, [*ON_REQUEST, "all"])
    return [group for name, group in ON_REQUEST.items() if name in names or "all" in names]


def groups_named_in(text: str) -> list[str]:
    """The groups with a quality that the text, such as a condition, mentions."""
    words = set(re.findall(r"[\w.]+", text))
    return [name for name, group in ON_REQUEST.items() if words & group.definitions.keys()]
