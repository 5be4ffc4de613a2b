"""What makes two estimators the same: their classes, the versions of those, and every parameter."""

import hashlib
import inspect
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property, partial, partialmethod
from importlib import metadata
from logging import Logger
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from openmeta.learners._base import Learner
from openmeta.learners._own_code import (
    contents_of,
    files_digest,
    is_bound_to_data,
    is_installed,
    is_library_object,
    is_own_module,
    members_of,
    names_used,
)

_LONGEST_SPELLING = 2**18
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def fingerprint(estimator: Any) -> str:
    """Return a digest that is equal, in any process, for estimators that behave alike, fitted or not."""
    versions = sorted(versions_of(estimator).items())
    return hashlib.sha256(f"{_spelled(estimator)}{versions}".encode()).hexdigest()[:32]


def is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def parameters_of(instance: Any) -> dict[str, Any] | None:
    """Return the constructor's arguments, or None where the object does not keep them under their own names."""
    cls: type = type(instance)
    if is_estimator(instance):
        found = instance.get_params(deep=False)
        if isinstance(instance, Learner):
            unset = {name for name in instance.opt_ins if found[name] is False or found[name] is None}
            found = {name: value for name, value in found.items() if name not in unset}
        # Constructor order reads better than scikit-learn's alphabetical one.
        return {name: found[name] for name in defaults_of(cls) if name in found} | found
    if isinstance(instance, type | FunctionType) or not cls.__module__.startswith("sklearn."):
        return None
    kept = vars(instance) | getattr(instance, "cvargs", {})
    names = defaults_of(cls)
    return {name: kept[name] for name in names} if names and all(name in kept for name in names) else None


@cache
def defaults_of(cls: type) -> dict[str, Any]:
    """Return each named argument of the constructor, with its default or `inspect.Parameter.empty`."""
    arguments = inspect.signature(cls).parameters.values()
    return {each.name: each.default for each in arguments if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)}


def estimators_in(value: Any) -> Iterator[Any]:
    """Yield `value` and every estimator within it, those that a learner uses by default too."""
    if is_estimator(value):
        yield value
        given = list(value.get_params(deep=False).values())
        used = value.components() if isinstance(value, Learner) and hasattr(value, "components") else []
        # One that was given must not come twice, or each level of nesting would double the work.
        known = {id(item) for each in given for item in (each if isinstance(each, list | tuple) else [each])}
        yield from estimators_in([*given, *(each for each in used if id(each) not in known)])
    elif isinstance(value, list | tuple | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from estimators_in(item)
    elif type(value).__module__.startswith("ConfigSpace."):
        yield from estimators_in(list(choices_of(value) or ()))


def choices_of(parameter: Any) -> Sequence[Any] | None:
    """Return the values of a ConfigSpace hyperparameter, or None if it is a range."""
    choices = getattr(parameter, "choices", None) or getattr(parameter, "sequence", None)
    return choices or ([parameter.value] if hasattr(parameter, "value") else None)


def versions_of(estimator: Any) -> dict[str, str]:
    """Return a revision for each of our classes in it, a release for each library, and a digest for the user's code."""
    found: dict[str, set[str]] = defaultdict(set)
    parts = list(estimators_in(estimator))
    for cls in set(map(type, parts)):
        for name, version in _class_versions(cls).items():
            found[name].add(version)
    for part in parts:
        for name, version in getattr(part, "corrections", {}).items() if isinstance(part, Learner) else ():
            found[name].add(version)
    # Two modules may each have a class of one name.
    return {name: "+".join(sorted(versions)) for name, versions in found.items()}


@cache
def installed_version(library: str) -> str:
    """Return a library's release without importing it, or `absent`. XGBoost also comes as `xgboost-cpu`."""
    found = (each.version for name in (library, f"{library}-cpu") for each in metadata.distributions(name=name))
    return next(found, "absent")


def digest_of(value: Any) -> str:
    """Return a digest that stands for a value that no expression can say, such as a lambda or an array."""
    return hashlib.sha256(_spelled(value).encode()).hexdigest()[:12]


def _class_versions(cls: type) -> dict[str, str]:
    package = cls.__module__.partition(".")[0]
    if issubclass(cls, Learner) and package == "openmeta":
        library = getattr(cls, "library", None)
        return {cls.__name__: str(cls.revision)} | ({library: installed_version(library)} if library else {})
    sklearn = {"scikit-learn": sys.modules["sklearn"].__version__}
    if package == "sklearn":
        return sklearn
    if is_installed(cls.__module__):
        release = getattr(sys.modules[package], "__version__", None)
        return {package: "+".join(map(str, filter(None, [release, files_digest(package, bool(release))])))}
    # Code that is being worked on has no release, and an edit to it must not find the old results.
    return {cls.__name__: digest_of(_members(cls))} | sklearn


def _members(cls: type) -> list[tuple[str, Any]]:
    return [*members_of(cls), ("revision", cls.revision)] if issubclass(cls, Learner) else members_of(cls)


def _spelled(value: Any, seen: frozenset[int] = frozenset(), code: dict[int, int] | None = None) -> str:
    """Return text that depends on the value alone: on no address, and on no hash seed."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str | bytes | range | slice):
        return repr(value)
    if id(value) in seen:
        return "..."
    code = {} if code is None else code
    spell = partial(_spelled, seen=seen | {id(value)}, code=code)
    if isinstance(value, np.ndarray) and value.dtype != object:
        return f"array{value.shape}{value.dtype}{hashlib.sha256(value.tobytes()).hexdigest()}"
    if isinstance(value, list | tuple | np.ndarray):
        return f"[{','.join(map(spell, value))}]"
    if isinstance(value, set | frozenset):
        return f"{{{','.join(sorted(map(spell, value)))}}}"
    if isinstance(value, CodeType):
        return spell([value.co_code, value.co_consts, value.co_names])
    if (isinstance(value, FunctionType | type) and not is_installed(value.__module__)) or is_own_module(value):
        if id(value) in code:  # Each is spelled once, or functions that call each other would take for ever.
            return f"#{code[id(value)]}"
        code[id(value)] = len(code)
        if isinstance(value, ModuleType):
            return spell(contents_of(value))
        if isinstance(value, type):
            return spell([value.__qualname__, _members(value)])
        enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
        attributes = {name: each for name, each in vars(value).items() if not name.startswith("_")}
        parts = [value.__code__, value.__defaults__, value.__kwdefaults__, enclosed, names_used(value)]
        return spell([*parts, attributes] if attributes else parts)
    if isinstance(value, ModuleType | Logger):  # Each leads to all the others.
        return value.name if isinstance(value, Logger) else value.__name__
    if isinstance(value, MethodType):
        return spell([value.__func__, value.__self__])
    if isinstance(value, staticmethod | classmethod):
        return spell(value.__func__)
    if isinstance(value, property):
        return spell([value.fget, value.fset] if value.fset else value.fget)
    if isinstance(value, cached_property | partialmethod):
        return spell([value.func, getattr(value, "args", ()), getattr(value, "keywords", {})])
    if not isinstance(value, FunctionType | type) and isinstance(getattr(value, "__wrapped__", None), FunctionType):
        # A library's is a cached or compiled function; the user's own decorator has code and settings too.
        return spell(value.__wrapped__ if is_library_object(value) else [type(value), vars(value)])
    if is_bound_to_data(value):
        return spell([value.__name__, value.__self__])
    if isinstance(value, partial):
        return spell([value.func, value.args, value.keywords])
    if isinstance(value, type | np.ufunc) or (inspect.isroutine(value) and hasattr(value, "__name__")):
        return f"{getattr(value, '__module__', '')}.{getattr(value, '__qualname__', value.__name__)}"
    if type(value) is dict:
        return spell({_bounded(f"{spell(key)}:{spell(item)}") for key, item in value.items()})
    return f"{spell(type(value))}{spell(_state(value))}"


def _bounded(text: str) -> str:
    """Each level of nesting quotes the text again, which doubles its backslashes."""
    return text if len(text) <= _LONGEST_SPELLING else hashlib.sha256(text.encode()).hexdigest()


def _state(value: Any) -> Any:
    if (parameters := parameters_of(value)) is not None:
        return parameters
    if isinstance(value, pd.DataFrame | pd.Series | pd.Index):
        return [each.to_numpy() for each in (value, *getattr(value, "axes", ()))]
    if isinstance(value, np.random.RandomState):
        return value.get_state()
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if hasattr(value, "to_serialized_dict"):  # a ConfigSpace
        return value.to_serialized_dict()
    if hasattr(value, "dist") and hasattr(value, "kwds"):  # one of SciPy's distributions
        return [value.dist.name, value.args, value.kwds]
    if isinstance(value, Mapping):
        return dict(value)
    state = getattr(value, "__dict__", None)
    if state or (state == {} and type(value).__repr__ is object.__repr__):
        return state
    slots = () if is_installed(type(value).__module__) else getattr(value, "__slots__", ())
    return [getattr(value, name, None) for name in slots] or _ADDRESS.sub("", repr(value))
