"""What makes two estimators the same: their classes, the versions of those, and every parameter."""

import dis
import hashlib
import inspect
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import cache, partial
from importlib import metadata
from itertools import pairwise
from logging import Logger
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from openmeta.learners._base import Learner

_DATA = (
    int,
    float,
    str,
    bytes,
    range,
    tuple,
    list,
    dict,
    set,
    frozenset,
    np.generic,
    np.ndarray,
    pd.DataFrame,
    pd.Series,
)
_LONGEST_SPELLING = 2**18
_GROWING = ("append", "extend", "add", "update", "setdefault")


def fingerprint(estimator: Any) -> str:
    """Equal, in any process, for estimators that behave alike; fitted or not."""
    versions = sorted(versions_of(estimator).items())
    return hashlib.sha256(f"{_spelled(estimator)}{versions}".encode()).hexdigest()[:32]


def is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def parameters_of(instance: Any) -> dict[str, Any] | None:
    """The constructor's arguments, or None where the object does not keep them under their own names."""
    cls: type = type(instance)
    if is_estimator(instance):
        found = instance.get_params(deep=False)
        if isinstance(instance, Learner):
            found = {name: value for name, value in found.items() if value is not False or name not in instance.opt_ins}
        # Constructor order reads better than scikit-learn's alphabetical one.
        return {name: found[name] for name in defaults_of(cls) if name in found} | found
    if isinstance(instance, type | FunctionType) or not cls.__module__.startswith("sklearn."):
        return None
    kept = vars(instance) | getattr(instance, "cvargs", {})
    names = defaults_of(cls)
    return {name: kept[name] for name in names} if names and all(name in kept for name in names) else None


@cache
def defaults_of(cls: type) -> dict[str, Any]:
    """Each named argument of the constructor, with its default or `inspect.Parameter.empty`."""
    arguments = inspect.signature(cls).parameters.values()
    return {each.name: each.default for each in arguments if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)}


def estimators_in(value: Any) -> Iterator[Any]:
    """`value` and every estimator within it, those that a learner uses by default too."""
    if is_estimator(value):
        yield value
        given = list(value.get_params(deep=False).values())
        used = value.components() if isinstance(value, Learner) and hasattr(value, "components") else []
        # One that was given must not come twice, or each level of nesting would double the work.
        known = {id(item) for each in given for item in (each if isinstance(each, list | tuple) else [each])}
        yield from estimators_in([*given, *(each for each in used if id(each) not in known)])
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from estimators_in(item)


def versions_of(estimator: Any) -> dict[str, str]:
    """A revision for each of our classes in it, a release for each library, a digest for the user's own code."""
    versions = {}
    for cls in {type(each) for each in estimators_in(estimator)}:
        if issubclass(cls, Learner) and cls.__module__.startswith("openmeta."):
            versions[cls.__name__] = str(cls.revision)
            if library := getattr(cls, "library", None):
                versions[library] = metadata.version(library)
        else:
            versions.update(_outside_versions(cls))
    return versions


def digest_of(value: Any) -> str:
    """Stands for a value that no expression can say, such as a lambda or an array."""
    return hashlib.sha256(_spelled(value).encode()).hexdigest()[:12]


def _outside_versions(cls: type) -> dict[str, str]:
    package = cls.__module__.partition(".")[0]
    if is_installed(cls.__module__):
        release = getattr(sys.modules[package], "__version__", None)
        if release:
            return {"scikit-learn" if package == "sklearn" else package: str(release)}
    # Code that is being worked on has no release, and an edit to it must not find the old results.
    return {cls.__name__: digest_of(_members(cls)), "scikit-learn": sys.modules["sklearn"].__version__}


def _members(cls: type) -> list[tuple[str, Any]]:
    own = [base for base in cls.__mro__ if base is cls or not is_installed(base.__module__)]
    members = [
        (name, member) for base in own for name, member in sorted(vars(base).items()) if _is_written(name, member)
    ]
    return [*members, ("revision", cls.revision)] if issubclass(cls, Learner) else members


def _globals_read(function: FunctionType) -> dict[str, Any]:
    """The code and data of its module that it uses, but for the counters and logs that it keeps there."""
    used, kept = {}, set()
    steps = list(_instructions(function.__code__))
    # In `counts[key] += 1`, the name and the assignment start at the same place in the source.
    assigned = {_place(step) for step in steps if step.opname == "STORE_SUBSCR"}
    for step, following in pairwise(steps):
        is_changed = step.opname == "LOAD_GLOBAL" and (following.argval in _GROWING or _place(step) in assigned)
        if step.opname == "STORE_GLOBAL" or is_changed:
            kept.add(step.argval)
        elif step.opname == "LOAD_GLOBAL":
            name, value = step.argval, function.__globals__.get(step.argval)
            if isinstance(value, ModuleType) and hasattr(value, "__file__") and not is_installed(value.__name__):
                name, value = f"{name}.{following.argval}", vars(value).get(str(following.argval))
            if not isinstance(value, FunctionType):
                value = getattr(value, "__wrapped__", value)  # A cached or compiled function.
            if isinstance(value, (FunctionType, type, partial, *_DATA)) or is_estimator(value):
                used[name] = value
    return {name: value for name, value in used.items() if name not in kept}


def _place(step: dis.Instruction) -> tuple[int | None, int | None] | None:
    return step.positions and (step.positions.lineno, step.positions.col_offset)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):  # A lambda, a comprehension or an inner function.
            yield from _instructions(constant)


def _is_written(name: str, member: Any) -> bool:
    if isinstance(member, FunctionType | staticmethod | classmethod | property):
        return True
    return isinstance(member, bool | int | float | str | tuple) and name.isupper()


@cache
def is_installed(module: str) -> bool:
    if module.partition(".")[0] in ("builtins", "openmeta"):
        return True
    file = getattr(sys.modules.get(module), "__file__", None)
    if file is None or module == "__main__":  # In a worker, a script's classes arrive under the worker's own name.
        return False
    path = Path(file)
    return bool({"site-packages", "dist-packages"} & set(path.parts)) or path.is_relative_to(
        sysconfig.get_path("stdlib")
    )


def _spelled(value: Any, seen: frozenset[int] = frozenset(), code: dict[int, int] | None = None) -> str:
    """Text that depends on the value alone: on no address, and on no hash seed."""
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
    if isinstance(value, FunctionType | type) and not is_installed(value.__module__):
        if id(value) in code:  # Each is spelled once, or functions that call each other would take for ever.
            return f"#{code[id(value)]}"
        code[id(value)] = len(code)
        if isinstance(value, type):
            return spell([value.__qualname__, _members(value)])
        enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
        return spell([value.__code__, value.__defaults__, value.__kwdefaults__, enclosed, _globals_read(value)])
    if isinstance(value, ModuleType | Logger):  # Each leads to all the others.
        return value.name if isinstance(value, Logger) else value.__name__
    if isinstance(value, MethodType):
        return spell([value.__func__, value.__self__])
    if isinstance(value, staticmethod | classmethod | property):
        return spell(value.fget if isinstance(value, property) else value.__func__)
    if isinstance(value, partial):
        return spell([value.func, value.args, value.keywords])
    if isinstance(value, type) or inspect.isroutine(value) or isinstance(value, np.ufunc):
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
    return state if state or (state == {} and type(value).__repr__ is object.__repr__) else repr(value)
