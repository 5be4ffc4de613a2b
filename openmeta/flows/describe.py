"""From an estimator to its setup: flow name, short expression and flat parameters."""

import inspect
import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from openmeta.errors import InputError
from openmeta.flows import names
from openmeta.flows.build import NO_FLOWS, takes_flows
from openmeta.flows.expression import Call, Word, render
from openmeta.flows.setup import Scalar, Setup
from openmeta.learners._base import Learner
from openmeta.learners.identity import (
    defaults_of,
    digest_of,
    estimators_in,
    is_estimator,
    parameters_of,
    versions_of,
)
from openmeta.learners.prepared import native_booster
from openmeta.tuning.ranges import LogRange

DEFAULT_SEED = 1
# Raise it when `Prepared` encodes its input in another way.
_PREPARATION, _BOOSTER_PREPARATION = "1", "2"
_REVISION_NAMES = {class_name: name for name, (_, class_name) in names.SHORT_NAMES.items()}


def describe(estimator: Any) -> Setup:
    parts = list(estimators_in(estimator))
    versions = {_REVISION_NAMES.get(name, name): version for name, version in versions_of(estimator).items()}
    if not all(isinstance(part, Learner) for part in parts):
        held = [estimator, *(each for part in parts if isinstance(part, Learner) for _, each in _components(part))]
        is_booster = any(native_booster(each) is not None for each in held)
        versions["preparation"] = _BOOSTER_PREPARATION if is_booster else _PREPARATION
    base = next(_components(estimator), (None, None))[1] if hasattr(estimator, "estimator") else None
    kernel = getattr(estimator, "kernel", None)
    return Setup(
        flow=flow_name(estimator),
        expression=render(_syntax(estimator, expects_flow=True)),
        version=",".join(f"{name}={version}" for name, version in sorted(versions.items())),
        parameters=dict(_flat_parameters(estimator, "")),
        is_default=not any(_changed(part).keys() - dict(_holders(part)).keys() for part in _written(estimator)),
        learner=names.name_of(type(estimator)),
        properties={
            "family": estimator.properties.family if isinstance(estimator, Learner) else None,
            "base_learner": None if base is None else flow_name(base),
            "kernel": kernel if isinstance(kernel, str) else None,
            "randomised": any(map(_is_randomised, parts)),
        },
    )


def flow_name(estimator: Any) -> str:
    """Return the name of the estimator and its components. A filter's members are left out, like any parameter."""
    name = names.name_of(type(estimator))
    components = [
        flow_name(component)
        for path, component in _components(estimator)
        if not (path.startswith("members__") and hasattr(estimator, "estimator"))
    ]
    return f"{name}({', '.join(components)})" if components else name


def _is_randomised(estimator: Any) -> bool:
    return estimator.properties.randomised if isinstance(estimator, Learner) else hasattr(estimator, "random_state")


def _holders(estimator: Any) -> Iterator[tuple[str, list[tuple[str, Any]]]]:
    """Yield each parameter that holds estimators, with their paths in scikit-learn's style."""
    for name, value in (parameters_of(estimator) or {}).items():
        held = [(name, value)] if is_estimator(value) else []
        for position, item in enumerate(value if isinstance(value, list | tuple) else ()):
            if is_estimator(item):
                held.append((f"{name}__{position}", item))
            elif isinstance(item, list | tuple) and len(item) > 1 and is_estimator(item[1]):
                held.append((str(item[0]), item[1]))
        if held:
            yield name, held


def _components(estimator: Any) -> Iterator[tuple[str, Any]]:
    return (pair for _, held in _holders(estimator) for pair in held)


def _written(estimator: Any) -> Iterator[Any]:
    """Yield the estimator and the components that its parameters spell out."""
    yield estimator
    for _, component in _components(estimator):
        yield from _written(component)


def _flat_parameters(estimator: Any, prefix: str) -> Iterator[tuple[str, Scalar]]:
    for name, value in (parameters_of(estimator) or {}).items():
        value = value.item() if isinstance(value, np.generic) else value
        if not (value is None or isinstance(value, bool | int | float | str)):
            value = render(_syntax(value, with_parameters=not _holds_components(estimator, name)))
        yield prefix + name, value
    for path, component in _components(estimator):
        yield from _flat_parameters(component, f"{prefix}{path}__")


def _holds_components(estimator: Any, parameter: str) -> bool:
    return any(name == parameter for name, _ in _holders(estimator))


def _changed(instance: Any) -> dict[str, Any]:
    """Return the parameters that are not at their defaults."""
    defaults = _defaults(instance)
    if defaults.get("random_state", 0) is None and is_estimator(instance):
        defaults = defaults | {"random_state": DEFAULT_SEED}

    def is_default(name: str, value: Any) -> bool:
        default = defaults.get(name, inspect.Parameter.empty)
        if default is None or default is inspect.Parameter.empty:  # A digest of every nested component would be dear.
            return value is default
        if isinstance(instance, Learner) and isinstance(value, float):
            return bool(value == default)
        return isinstance(value, tuple) == isinstance(default, tuple) and digest_of(value) == digest_of(default)

    return {name: value for name, value in (parameters_of(instance) or {}).items() if not is_default(name, value)}


def _defaults(instance: Any) -> dict[str, Any]:
    """Return the parameters that an object of this class has when only those without a default are given."""
    cls: type = type(instance)
    declared = defaults_of(cls)
    given = parameters_of(instance) or {}
    # A signature does not show what `**kwargs` hands to a base class, nor what `get_params` leaves out.
    if isinstance(instance, Learner) or not is_estimator(instance) or given.keys() == declared.keys():
        return declared
    required = {name: default for name, default in declared.items() if default is inspect.Parameter.empty}
    try:
        return cls(**{name: given[name] for name in required}).get_params(deep=False) | required
    except Exception:  # The user's constructor may fail in any way.
        return declared


def _syntax(value: Any, with_parameters: bool = True, expects_flow: bool | None = None) -> Any:
    """Return what `render` writes for `value`.

    `expects_flow` says how `build` would read a bare word in this place, so that the text can be read back. It is None
    for the text of a parameter, which is only compared.
    """

    def inner(item: Any, place: bool) -> Any:
        return _syntax(item, with_parameters, None if expects_flow is None else place)

    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, str) and expects_flow and value not in NO_FLOWS:
        return Word(json.dumps(value))
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, LogRange):
        return Call("log", (value.low, value.high))
    if isinstance(value, list):
        return [inner(item, bool(expects_flow)) for item in value]
    if isinstance(value, tuple):  # A pipeline's step starts with its name.
        return tuple(inner(item, bool(expects_flow and position)) for position, item in enumerate(value))
    if isinstance(value, range) or (isinstance(value, np.ndarray) and value.size <= 100):
        return _syntax(np.asarray(value).tolist(), expects_flow=expects_flow)
    if type(value) is dict:
        with_parameters = True
        return {_syntax(key): inner(item, takes_flows(key)) for key, item in value.items()}
    if parameters_of(value) is not None:
        return _call(value, expects_flow) if with_parameters or not is_estimator(value) else Word(flow_name(value))
    if callable(value) and hasattr(value, "__name__") and names.name_of(value).startswith(("sklearn.", "numpy.")):
        name = names.name_of(value)
        return Word(name) if expects_flow is None or _can_be_named(value) else name
    return f"<{getattr(value, '__name__', type(value).__name__)} {digest_of(value)}>"


def _can_be_named(function: Any) -> bool:
    try:
        return names.find(names.name_of(function), ["sklearn", "numpy"]) is function and not hasattr(function, "fit")
    except InputError:
        return False


def _call(instance: Any, expects_flow: bool | None) -> Call | Word:
    name = names.name_of(type(instance))
    changed = _changed(instance)
    if isinstance(instance, Learner):
        # `gamma=20` reads better than `gamma=20.0`, and our learners take either.
        changed = {
            key: int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e9 else value
            for key, value in changed.items()
        }
    keywords = {
        key: _syntax(value, expects_flow=None if expects_flow is None else takes_flows(key))
        for key, value in changed.items()
    }
    first = next(iter(inspect.signature(type(instance)).parameters.values()), None)
    arguments: tuple[Any, ...] = ()
    is_held = first and first.kind == first.POSITIONAL_OR_KEYWORD and _holds_components(instance, first.name)
    if first and is_held and first.name in keywords:
        if first.name != "members":
            arguments = (keywords.pop(first.name),)
        elif isinstance(keywords[first.name], list) or expects_flow is None:
            arguments = tuple(keywords.pop(first.name))
    is_bare = is_estimator(instance) and not (arguments or keywords) and ("." in name or expects_flow is not False)
    return Word(name) if is_bare else Call(name, arguments, keywords)
