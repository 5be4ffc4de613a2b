"""From a parsed expression to an estimator."""

import inspect
from collections.abc import Collection
from typing import Any

from openmeta.errors import InputError, unknown
from openmeta.flows import names
from openmeta.flows.expression import Call, Word
from openmeta.learners._base import Learner
from openmeta.learners.identity import defaults_of
from openmeta.tuning.ranges import LogRange

_FLOW_PARAMETERS = {"estimator", "final_estimator", "members", "estimators", "steps", "judge"}
NO_FLOWS = ("passthrough", "drop")


def takes_flows(parameter: Any) -> bool:
    """Return whether a bare short name is a flow, and not a string, under this parameter or key of a search space."""
    return str(parameter).rpartition("__")[2] in _FLOW_PARAMETERS


def build(call: Call, packages: Collection[str] | None = None) -> Any:
    cls = names.find(call.name, packages)
    if not isinstance(cls, type):
        raise InputError(f"{call.name} is a function; name it without brackets")
    arguments = {name: _value(value, takes_flows(name), packages) for name, value in _bind(cls, call).items()}
    try:
        return cls(**arguments)
    except (TypeError, ValueError) as error:
        raise InputError(f"cannot build {call.name}: {' '.join(str(error).split())}") from None


def _bind(cls: type, call: Call) -> dict[str, Any]:
    """Return every argument under its parameter's name."""
    known = defaults_of(cls)
    signature = inspect.signature(cls).parameters.values()
    places = [each.name for each in signature if each.kind == each.POSITIONAL_OR_KEYWORD]
    positional = call.arguments
    if places[:1] == ["members"] and positional and not isinstance(positional[0], list):
        positional = (list(positional),)
    if len(positional) > len(places):
        example = next((name for name in known if name not in places), None)
        advice = f"; name each parameter, as in {call.name}({example}=...)" if example else ""
        raise InputError(f"{call.name} takes {len(places) or 'no'} argument(s) without a name{advice}")
    bound = dict(zip(places, positional, strict=False))
    takes_any = any(each.kind == each.VAR_KEYWORD for each in signature)
    for written, value in call.keywords.items():
        name = written if written in known else _synonyms(cls).get(written, written)
        if name not in known and not takes_any:
            raise unknown("parameter", written, known, f"of {call.name}")
        if name in bound:
            raise InputError(f"the parameter {name} of {call.name} is given twice")
        bound[name] = value
    for name, default in known.items():
        if default is inspect.Parameter.empty and name not in bound:
            example = f", as in {call.name}(j48)" if name == "estimator" else ""
            raise InputError(f"{call.name} needs its parameter {name}{example}")
    return bound


def _synonyms(cls: type) -> dict[str, str]:
    """Return the other names of parameters: `seed`, and those of Weka's flags that take a value."""
    options = cls.options if issubclass(cls, Learner) else {}
    flags = {
        each.weka: name for name, each in options.items() if each.weka and not getattr(each, "weka_negates", False)
    }
    return flags | ({"seed": "random_state"} if "random_state" in defaults_of(cls) else {})


def _value(value: Any, expects_flow: bool, packages: Collection[str] | None) -> Any:
    if isinstance(value, Call) and value.name == "log":
        if len(value.arguments) != 2 or value.keywords:
            raise InputError("a log-scaled range has two ends, as in log(0.001, 10)")
        return LogRange(*value.arguments)
    if isinstance(value, Call):
        return build(value, packages)
    if isinstance(value, Word):
        if "." in value:
            found = names.find(value, packages)
            return build(Call(value), packages) if hasattr(found, "get_params") else found
        return build(Call(str(value)), packages) if expects_flow and value not in NO_FLOWS else str(value)
    if isinstance(value, tuple) and value:  # A pipeline's step starts with its name.
        return (_value(value[0], False, packages), *(_value(each, expects_flow, packages) for each in value[1:]))
    if isinstance(value, list):
        return [_value(each, expects_flow, packages) for each in value]
    if isinstance(value, dict):
        return {key: _value(each, takes_flows(key), packages) for key, each in value.items()}
    return value
