"""From an estimator to its setup: flow name, short expression and flat parameters."""

import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np

from openmeta.flows import names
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

DEFAULT_SEED = 1
# Raise it when `Prepared` encodes its input in another way.
_PREPARATION = {"preparation": "1"}
_REVISION_NAMES = {class_name: name for name, (_, class_name) in names.SHORT_NAMES.items()}


def describe(estimator: Any) -> Setup:
    parts = list(estimators_in(estimator))
    versions = {_REVISION_NAMES.get(name, name): version for name, version in versions_of(estimator).items()}
    if not all(isinstance(part, Learner) for part in parts):
        versions |= _PREPARATION
    base = next(_components(estimator), (None, None))[1] if hasattr(estimator, "estimator") else None
    kernel = getattr(estimator, "kernel", None)
    return Setup(
        flow=flow_name(estimator),
        expression=render(_syntax(estimator)),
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
    """The estimator and its components, without parameters. A filter's members count as a parameter."""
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
    """Each parameter that holds estimators, with their paths in scikit-learn's style."""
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
    """The estimator and the components that its parameters spell out."""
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
    """The parameters that are not at their defaults."""
    cls: type = type(instance)
    defaults = defaults_of(cls)
    if defaults.get("random_state", 0) is None and is_estimator(instance):
        defaults = defaults | {"random_state": DEFAULT_SEED}

    def is_default(name: str, value: Any) -> bool:
        default = defaults.get(name, None)
        if default is None:  # A digest of every nested component would be dear.
            return value is None
        if isinstance(instance, Learner) and isinstance(value, float):
            return bool(value == default)
        return default is not inspect.Parameter.empty and digest_of(value) == digest_of(default)

    return {name: value for name, value in (parameters_of(instance) or {}).items() if not is_default(name, value)}


def _syntax(value: Any, with_parameters: bool = True) -> Any:
    """What `render` writes as the expression for `value`."""
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        return (tuple if isinstance(value, tuple) else list)(_syntax(item, with_parameters) for item in value)
    if isinstance(value, range) or (isinstance(value, np.ndarray) and value.size <= 100):
        return _syntax(np.asarray(value).tolist())
    if type(value) is dict:
        return {_syntax(key): _syntax(item) for key, item in value.items()}
    if parameters_of(value) is not None:
        return _call(value) if with_parameters or not is_estimator(value) else Word(flow_name(value))
    if callable(value) and hasattr(value, "__name__") and names.name_of(value).startswith(("sklearn.", "numpy.")):
        return Word(names.name_of(value))
    return f"<{getattr(value, '__name__', type(value).__name__)} {digest_of(value)}>"


def _call(instance: Any) -> Call | Word:
    name = names.name_of(type(instance))
    changed = _changed(instance)
    if isinstance(instance, Learner):
        # `gamma=20` reads better than `gamma=20.0`, and our learners take either.
        changed = {
            key: int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e9 else value
            for key, value in changed.items()
        }
    keywords = {key: _syntax(value) for key, value in changed.items()}
    first = next(iter(inspect.signature(type(instance)).parameters.values()), None)
    arguments: tuple[Any, ...] = ()
    if first and first.kind == first.POSITIONAL_OR_KEYWORD and _holds_components(instance, first.name):
        held = keywords.pop(first.name)
        arguments = tuple(held) if first.name == "members" else (held,)
    return Call(name, arguments, keywords) if arguments or keywords or not is_estimator(instance) else Word(name)
