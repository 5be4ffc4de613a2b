"""What a user's own code consists of: a class's members, and the values, functions and modules that they use.

What the code itself changes, such as a counter or a log, counts with the value that it had when it was first seen. Else
running the code would look like an edit.
"""

import dis
import hashlib
import io
import re
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from functools import cache
from importlib import import_module, metadata
from importlib.util import find_spec, resolve_name
from itertools import pairwise, takewhile
from logging import Logger
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, GetSetDescriptorType, MemberDescriptorType, ModuleType
from typing import Any

import numpy as np

_GROWING = ("append", "extend", "add", "update", "setdefault")
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")
_METHODS = FunctionType | staticmethod | classmethod | property
_NOT_CODE = Logger | io.IOBase | GetSetDescriptorType | MemberDescriptorType
_BOOKKEEPING = ("_abc_impl", "_sklearn_auto_wrap_output_keys", "_parameter_constraints", "_estimator_type")
_PYTHONS = re.compile(
    r"__(doc|module|qualname|dict|weakref|slots|slotnames|hash|annotat\w+|abstractmethods|dataclass_\w+|match_args"
    r"|orig_bases|parameters|type_params|firstlineno|static_attributes|class\w+|sklearn\w+)__"
)
_PLAIN_BASES = ("builtins", "abc", "typing", "sklearn.base", "sklearn.utils", "openmeta.learners._base")
# By the id of a class or namespace, and a name: that owner, the value first seen, and a copy of it unless it was empty.
_first_seen: dict[tuple[int, str], tuple[Any, Any, list[Any]]] = {}


@cache
def is_installed(module: str) -> bool:
    """Return whether a loaded module is part of Python or of an installed package, and not a file being worked on."""
    if module.partition(".")[0] in ("builtins", "openmeta"):
        return True
    file = getattr(sys.modules.get(module), "__file__", None)
    # In a worker, a script's classes arrive under the worker's own name.
    return file is not None and module != "__main__" and _is_library_file(file)


@cache
def files_digest(package: str, is_versioned: bool) -> str | None:
    """Return a digest of an installed package's files, unless its release number can be trusted to tell of edits.

    It cannot if the package was installed from a folder or a repository.
    """
    try:
        found = [metadata.distribution(package)]
    except metadata.PackageNotFoundError:
        found = [metadata.distribution(name) for name in metadata.packages_distributions().get(package, ())]
    # conda's packages name the folder in which they were built.
    is_local = any(each.read_text("direct_url.json") and each.read_text("INSTALLER") != "conda" for each in found)
    if is_versioned and not is_local:
        return None
    module = sys.modules[package]
    sources = sorted(path for folder in getattr(module, "__path__", ()) for path in Path(folder).rglob("*.py"))
    sources = sources or [Path(module.__file__ or "")]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


def members_of(cls: type) -> list[tuple[str, Any]]:
    """Return the methods and attributes that a class and its own bases define, and the library classes it extends."""
    own = [base for base in cls.__mro__ if base is cls or not is_installed(base.__module__)]
    methods = [getattr(each, "__func__", each) for base in own for each in vars(base).values()]
    names = {base.__name__ for base in own}
    logs = {name for each in methods if isinstance(each, FunctionType) for name in _changed_attributes(each, names)}
    members = []
    for base in own:
        for name, member in sorted(vars(base).items()):
            if name in logs and not isinstance(member, _METHODS):
                members += [(name, start) for start in _initial_value(base, name, member)]
            elif _is_written(name, member):
                members.append((name, member))
    extended = [each for base in own for each in base.__bases__ if each not in own]
    return [*members, *(("extends", each) for each in extended if not each.__module__.startswith(_PLAIN_BASES))]


def names_used(function: FunctionType) -> dict[str, Any]:
    """Return the module-level values that a function reads, and the user's modules that it imports."""
    steps, namespace = list(_instructions(function.__code__)), function.__globals__
    assigned = _assigned_places(steps)
    used: dict[Any, Any] = {}
    logs = {}
    for position, step in enumerate(steps):
        if step.opname == "STORE_GLOBAL":
            logs[step.argval] = namespace.get(step.argval)
        elif step.opname == "LOAD_GLOBAL" and step.argval == "globals":
            texts = (each.argval for each in steps if each.opname == "LOAD_CONST" and isinstance(each.argval, str))
            used |= {text: namespace[text] for text in texts if text in namespace}
        elif step.opname == "IMPORT_NAME":
            used |= _imported(step.argval, steps[position - 2].argval, steps[position - 1].argval, namespace)
        elif step.opname == "LOAD_GLOBAL" and step.argval in namespace:
            name, value = step.argval, namespace[step.argval]
            path = [
                each.argval for each in takewhile(lambda each: each.opname in _ATTRIBUTE_LOADS, steps[position + 1 :])
            ]
            while path and is_own_module(value):
                name, value = f"{name}.{path[0]}", getattr(value, path.pop(0), None)
            is_container = not (callable(value) or isinstance(value, ModuleType))
            if is_container and (_place(step) in assigned or any(each in _GROWING for each in path[:1])):
                logs[name] = value
            elif not isinstance(value, FunctionType) and hasattr(value, "__wrapped__") and is_library_object(value):
                used[name] = value.__wrapped__  # A cached or compiled function.
            elif _can_be_edited(name, value):
                used[name] = value
    starts = {name: start for name, value in logs.items() for start in _initial_value(namespace, name, value)}
    return {name: value for name, value in used.items() if name not in logs} | starts


def is_bound_to_data(value: Any) -> bool:
    """Return whether this is a container's own method, such as `{"a": 1}.get`."""
    return isinstance(value, BuiltinFunctionType) and isinstance(value.__self__, dict | list | set | tuple | str)


def is_library_object(value: Any) -> bool:
    return is_installed(type(value).__module__)


def is_own_module(value: Any) -> bool:
    if not isinstance(value, ModuleType):
        return False
    places = [value.__file__] if getattr(value, "__file__", None) else list(getattr(value, "__path__", ()))
    return bool(places) and value.__name__.partition(".")[0] != "openmeta" and not _is_library_file(str(places[0]))


def contents_of(module: ModuleType) -> dict[str, Any]:
    """Return all that one of the user's modules defines, for code that may use any of it."""
    return {name: value for name, value in vars(module).items() if name[:2] != "__" and _can_be_edited(name, value)}


def _is_library_file(file: str) -> bool:
    path = Path(file)
    is_in_packages = bool({"site-packages", "dist-packages"} & set(path.parts))
    return is_in_packages or path.is_relative_to(sysconfig.get_path("stdlib"))


def _is_written(name: str, member: Any) -> bool:
    """Return whether the class's author wrote this member, and not Python or scikit-learn."""
    if isinstance(member, _METHODS):
        return True
    is_generated = type(member).__name__ == "RequestMethod" or "__metadata_request__" in name
    return not (is_generated or _PYTHONS.fullmatch(name) or name in _BOOKKEEPING or isinstance(member, _NOT_CODE))


def _can_be_edited(name: str, value: Any) -> bool:
    """A library's module is none of the user's code, nor is its compiled function under its own name."""
    if isinstance(value, ModuleType):
        return is_own_module(value)
    if callable(value) and not isinstance(value, FunctionType | type) and hasattr(value, "__name__"):
        is_library = isinstance(value, BuiltinFunctionType | np.ufunc) or is_installed(getattr(value, "__module__", ""))
        return not (is_library and value.__name__ == name) or is_bound_to_data(value)
    return not isinstance(value, _NOT_CODE)


def _imported(name: str, level: Any, wanted: Any, namespace: dict[str, Any]) -> dict[str, Any]:
    """Return what an import within a function brings in, if that is the user's own code."""
    with suppress(Exception):  # The function will meet the same error, unless it never gets there.
        name = resolve_name("." * level + name, namespace.get("__package__"))
        package = name.partition(".")[0]
        spec = None if package in sys.modules else find_spec(package)
        if spec and (spec.has_location or spec.submodule_search_locations):
            is_own = not _is_library_file(spec.origin or next(iter(spec.submodule_search_locations or ())))
        else:
            is_own = is_own_module(sys.modules.get(package))
        if is_own:
            module = import_module(name)
            found = {
                each: getattr(module, each) if hasattr(module, each) else import_module(f"{name}.{each}")
                for each in wanted or ()
            }
            return {f"import {name} {each}": value for each, value in (found or {"": module}).items()}
    return {}


def _changed_attributes(method: FunctionType, classes: set[str]) -> Iterator[str]:
    """Yield the attributes of its class that a method appends to, fills or sets, as in `type(self).calls += 1`."""
    steps = list(_instructions(method.__code__))
    assigned = _assigned_places(steps)
    of_class = {_place(step) for step in steps if step.opname.startswith("LOAD") and _names_class(step, classes)}
    for step, following in pairwise(steps):
        is_filled = step.opname == "LOAD_ATTR" and (following.argval in _GROWING or _place(step) in assigned)
        if is_filled or (step.opname == "STORE_ATTR" and _place(step) in of_class):
            yield step.argval


def _names_class(step: dis.Instruction, classes: set[str]) -> bool:
    return step.opname != "LOAD_CONST" and step.argval in {"type", "cls", "__class__", *classes}


def _initial_value(owner: Any, name: str, value: Any) -> list[Any]:
    """Return, in a list, what a variable held when it was first seen; nothing if that was empty or zero."""
    known = _first_seen.get((id(owner), name))
    # Code that fills a container keeps the object, so another object is the user's edit.
    if known is None or (value is not known[1] and isinstance(value, list | dict | set | np.ndarray) and len(value)):
        start = []
        with suppress(Exception):  # It may be anything.
            start = [deepcopy(value)] if (value.any() if isinstance(value, np.ndarray) else value) else []
        known = _first_seen[id(owner), name] = (owner, value, start)
    return known[2]


def _assigned_places(steps: list[dis.Instruction]) -> set[Any]:
    """In `counts[key] += 1`, the name and the assignment start at the same place in the source."""
    return {_place(step) for step in steps if step.opname == "STORE_SUBSCR"}


def _place(step: dis.Instruction) -> tuple[int | None, int | None] | None:
    return step.positions and (step.positions.lineno, step.positions.col_offset)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):  # A lambda, a comprehension or an inner function.
            yield from _instructions(constant)
