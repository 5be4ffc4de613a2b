"""OpenML's flows and settings as our setups."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from importlib.metadata import version
from typing import Any

from openmeta.exchange import boosters
from openmeta.exchange.outgoing import IDENTITY, PREFIX, PREPARED, rebuild, word
from openmeta.exchange.wire.flows import FlowDescription, Parameter, Setting
from openmeta.flows.expression import render
from openmeta.flows.names import short_name
from openmeta.flows.setup import Scalar, Setup, is_ours

_NUMBER = re.compile(r"[+-]?(\d{1,300}(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_CONSTANTS = {"true": True, "false": False, "null": None}
_NOT_FINITE = ("NaN", "Infinity", "-Infinity", "Inf", "-Inf")  # as Python's JSON, Java and R write them
JSON_STARTS = ("[", "{", '"')
_PRIVATE_MODULE = re.compile(r"\._\w+(?=\.)")
# The R client records its random generator among the parameters.
_NO_SETTINGS = ("openml.seed", "openml.kind", "openml.normal.kind")


class FlowReader:
    """Makes setups of one flow's settings."""

    def __init__(self, flow: FlowDescription) -> None:
        self.flow = flow
        parts = list(flow.walk())
        self._prefixes = {part.id: prefix for prefix, part in reversed(parts)}
        self._components = {prefix.removesuffix("__") for prefix, _ in parts}
        self._is_described_by_us = IDENTITY in flow.parameters
        is_from_python = "sklearn." in flow.name or boosters.library_of(flow.name) is not None
        self._typed = _python_value if is_from_python else typed
        self.declared = {prefix + name: each for prefix, part in parts for name, each in part.parameters.items()}
        self.defaults = {name: self._default(each) for name, each in self.declared.items() if self._has_default(each)}
        # scikit-learn flows declare as defaults whatever their first uploader had set.
        self._knows_defaults = not is_from_python
        self._libraries = {prefix: boosters.library_of(part.class_name or part.name) for prefix, part in parts}
        # Whether openmeta, as installed here, publishes runs under this flow that it shares with others.
        self.could_be_ours = flow.name.startswith("sklearn.") and has_our_sklearn(flow)

    def setup(self, settings: Iterable[Setting], expression: str = "") -> Setup:
        """`expression` is the `setup_string` of a run that openmeta published under a shared flow."""
        values = {self._prefixes.get(flow_id, f"{flow_id}__") + name: value for flow_id, name, value in settings}
        if self._is_described_by_us:
            return self._own_setup(values)
        if expression and self.could_be_ours and (rebuilt := rebuild(expression)):
            return rebuilt.setup
        parameters = {name: self._typed(value) for name, value in values.items()}
        return self._plain_setup(self.flow.name, self.flow.external_version or self.flow.version, parameters)

    def changed(self, parameters: Mapping[str, Scalar]) -> dict[str, Scalar]:
        """The parameters that are not known to be at their defaults."""
        return {
            name: value
            for name, value in parameters.items()
            if name not in self._components
            and name not in _NO_SETTINGS
            and not self._is_booster_default(name, value)
            and not (self._knows_defaults and (self.defaults.get(name, "") == value or self._are_both_nan(name, value)))
        }

    def _is_booster_default(self, name: str, value: Scalar) -> bool:
        prefix, separator, own_name = name.rpartition("__")
        library = self._libraries.get(prefix + separator)
        return library is not None and boosters.is_at_default(library, own_name, value)

    def _are_both_nan(self, name: str, value: Scalar) -> bool:
        return all(isinstance(each, float) and math.isnan(each) for each in (self.defaults.get(name), value))

    def _own_setup(self, values: dict[str, str]) -> Setup:
        identity = _json(values.pop(IDENTITY, ""))
        identity = identity if isinstance(identity, dict) else {}
        name, expression, distinction = (str(identity.get(key, "")) for key in ("flow", "expression", "distinction"))
        if word(name) not in (self.flow.name, self.flow.name.removeprefix(PREFIX)):
            name = self.flow.name
        parameters = {key: _json_scalar(value) for key, value in values.items()}
        is_default = identity.get("default") if isinstance(identity.get("default"), bool) else None
        setup = Setup(
            name, expression, self.flow.dependencies, parameters, is_default, learner_of(name), {}, distinction
        )
        if expression and not is_ours(setup):
            return setup
        # The expression is taken only where it gives what was published: local runs will share the setup's row.
        rebuilt = rebuild(
            expression, ["sklearn", *(boosters.LIBRARIES if boosters.names_only_boosters(expression) else ())]
        )
        is_wrapper = self.flow.name.startswith(PREPARED)
        if rebuilt and (rebuilt.setup.version == setup.version if is_wrapper else rebuilt.setup.key == setup.key):
            return rebuilt.setup
        plain = self._plain_setup(name, setup.version, parameters)
        return replace(setup, expression=plain.expression, learner=setup.learner or name.partition("(")[0])

    def _plain_setup(self, name: str, flow_version: str, parameters: dict[str, Scalar]) -> Setup:
        changed = self.changed(parameters)
        is_changed = self._knows_defaults and any(each in self.defaults for each in changed)
        listed = ", ".join(f"{key}={render(value)}" for key, value in sorted(changed.items()))
        return Setup(
            flow=name,
            expression=f"{name}({listed})" if listed else name,
            version=flow_version,
            parameters=parameters,
            is_default=False if is_changed else None if changed else True,
            learner=learner_of(name),
        )

    def _has_default(self, parameter: Parameter) -> bool:
        return bool(parameter.default) or parameter.data_type == "flag"

    def _default(self, parameter: Parameter) -> Scalar:
        if self._is_described_by_us:
            return _json_scalar(parameter.default)
        return False if parameter.data_type == "flag" and parameter.default in ("", "[]") else typed(parameter.default)


def has_our_sklearn(flow: FlowDescription) -> bool:
    return f"sklearn=={version('scikit-learn')}" in flow.external_version.split(",")


@lru_cache(maxsize=1024)  # Most values recur in every setup of a flow.
def typed(value: str) -> Scalar:
    """A value as Weka, R or Python clients write it: plain, as JSON, or as a JSON list of one string."""
    if _NUMBER.fullmatch(value):
        return int(value) if value.lstrip("+-").isdigit() else float(value)
    if value in _NOT_FINITE:
        return float(value)
    if value.lower() in _CONSTANTS:
        return _CONSTANTS[value.lower()]
    content = _json(value) if value[:1] in '"[' else None
    if isinstance(content, list) and len(content) == 1 and isinstance(content[0], str):
        return typed(content[0])
    return _scalar(content, value) if isinstance(content, str) else value


def learner_of(flow_name: str) -> str:
    """The algorithm behind a flow, by our name for it where we have one; empty if the name does not tell."""
    outermost = flow_name.partition("(")[0]
    if library := boosters.library_of(outermost):
        return library
    if flow_name.startswith("weka."):
        return short_name(outermost.partition("_")[0]) or ""
    return _PRIVATE_MODULE.sub("", outermost) if flow_name.startswith("sklearn.") else ""


def names_of(flow_name: str) -> set[str]:
    """The names by which a user may ask for a server's flow: its own, and that which its runs have here."""
    inner = flow_name[len(PREPARED) : -1] if flow_name.startswith(PREPARED) else flow_name.removeprefix(PREFIX)
    if inner.startswith("sklearn."):
        inner = re.sub(r"[\w.-]+=", "", _PRIVATE_MODULE.sub("", inner))
    return {flow_name, inner}


@lru_cache(maxsize=1024)
def _python_value(value: str) -> Scalar:
    """A value as openml-python writes it. Lists stay JSON, and so does a string that could be taken for JSON."""
    content = _json(value)
    if content is value:
        return typed(value)
    return value if isinstance(content, str) and content.startswith(JSON_STARTS) else _scalar(content, value)


@lru_cache(maxsize=1024)
def _json_scalar(value: str) -> Scalar:
    return _scalar(_json(value), value)


def _json(value: str) -> Any:
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        return value


def _scalar(content: Any, text: str) -> Scalar:
    """Lists and objects stay as their text, and so does a string with half a surrogate pair, which SQLite refuses."""
    if isinstance(content, str):
        return text if re.search("[\ud800-\udfff]", content) else content
    return text if isinstance(content, list | dict) else content
