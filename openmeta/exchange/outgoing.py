"""Our setups as OpenML's flows and settings."""

import hashlib
import json
import logging
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from openmeta.errors import InputError
from openmeta.exchange.wire import xml
from openmeta.exchange.wire.flows import FlowDescription, Parameter, Setting
from openmeta.exchange.wire.schemas import validate
from openmeta.flows.setup import Setup, is_ours

if TYPE_CHECKING:
    from openmeta.flows.resolve import Flow

logger = logging.getLogger(__name__)

PREFIX = "openmeta."
PREPARED = f"{PREFIX}prepared("
# A parameter of every flow that we describe: JSON with what a setup has besides its parameters.
IDENTITY = f"{PREFIX}setup"
LONGEST_VALUE = 2048

_IDENTITY_PARAMETER = Parameter(description="What openmeta needs, besides the other parameters, to rebuild the setup.")
_PREPARATION = (
    "Where a scikit-learn estimator cannot take the data as it is, openmeta prepares it from the training rows: "
    "a 0/1 column for each nominal value, and the mean in place of a missing number."
)


class Undeclared(InputError):
    """A server has a flow of the same name and version, but with other parameters."""


@dataclass(frozen=True)
class Outgoing:
    """`values` go by the prefix of a component, which is empty for the flow itself, and the parameter's name."""

    flow: FlowDescription
    values: Mapping[tuple[str, str], str]

    def settings(self, stored: FlowDescription) -> list[Setting]:
        """The values under the ids that a server gave the flow and its components."""
        parts = dict(stored.walk())
        for prefix, name in self.values:
            if prefix not in parts or name not in parts[prefix].parameters:
                raise Undeclared(f"the server's flow {stored.id} ({stored.name}) lacks the parameter {prefix}{name}")
        return [Setting(parts[prefix].id, name, value) for (prefix, name), value in self.values.items()]


def rebuild(expression: str, packages: Collection[str] = ("sklearn",)) -> "Flow | None":
    """What the expression stands for, if it names nothing but our learners and the classes of these packages."""
    from openmeta.flows.resolve import resolve

    try:
        return resolve(expression, packages)
    except Exception as error:  # Constructors raise whatever they like.
        logger.debug("cannot rebuild %.200r: %s", expression, error)
        return None


def estimator_of(setup: Setup) -> Any:
    """None unless this installation rebuilds exactly this setup."""
    flow = rebuild(setup.expression) if is_ours(setup) else None
    return flow.estimator if flow and flow.setup.key == setup.key else None


def as_own_flow(setup: Setup) -> Outgoing:
    """A flow from which `incoming.as_setup` gets the same setup back. A base learner becomes a component."""
    flow, values = _own_flow(setup, estimator_of(setup))
    return Outgoing(flow, {**values, ("", IDENTITY): _identity(setup)})


def as_shared_flow(setup: Setup, prepared: bool) -> Outgoing | None:
    """The flow that openml-python makes of a scikit-learn estimator, inside one of ours if the data was `prepared`."""
    from openmeta.learners.identity import estimators_in

    estimator = estimator_of(setup) if setup.flow.startswith("sklearn.") else None
    if estimator is None or not all(type(each).__module__.startswith("sklearn.") for each in estimators_in(estimator)):
        return None
    try:
        shared = _converted(estimator)
        if prepared:
            shared = _prepared(shared, setup)
        validate(xml.parse(xml.document("flow", shared.flow.content())), "flow")
    except Exception as error:  # The converter has no one error for what it cannot express.
        logger.info("%s is published as a flow of openmeta's, since openml-python cannot: %s", setup.flow, error)
        return None
    return shared


@lru_cache(maxsize=1024)
def word(name: str, longest: int = 1024) -> str:
    """`name` within the characters that OpenML allows in names."""
    return re.sub(r"[^A-Za-z0-9_.,()-]", "_", name.replace(", ", ","))[:longest] or "_"


def ascii_text(text: str, longest: int) -> str:
    return text.encode("ascii", "backslashreplace").decode()[:longest]


def _own_flow(setup: Setup, estimator: Any) -> tuple[FlowDescription, dict[tuple[str, str], str]]:
    from openmeta.flows.describe import describe
    from openmeta.learners.identity import is_estimator

    parameters, components = dict(setup.parameters), {}
    values: dict[tuple[str, str], str] = {}
    if is_estimator(base := getattr(estimator, "estimator", None)) and "estimator" in parameters:
        components["estimator"], inner = _own_flow(describe(base), base)
        values = {(f"estimator__{prefix}", name): value for (prefix, name), value in inner.items()}
        parameters = {name: value for name, value in parameters.items() if not name.startswith("estimator__")}
    values |= {("", word(name)): json.dumps(value) for name, value in parameters.items()}
    plain = rebuild(setup.flow) if is_ours(setup) else None
    defaults = plain.setup.parameters if plain else {}
    declared = {word(name): Parameter(json.dumps(defaults[name]) if name in defaults else "") for name in parameters}
    notes = [f"{setup.flow}, as openmeta {'runs' if is_ours(setup) else 'holds'} it. Values are JSON."]
    flow = FlowDescription(
        name=word(PREFIX * is_ours(setup) + setup.flow),
        external_version=_external_version(
            setup, sorted(declared), [each.external_version for each in components.values()]
        ),
        description=ascii_text(" ".join(notes + [_PREPARATION] * ("preparation=" in setup.version)), 1024),
        parameters=declared | {IDENTITY: _IDENTITY_PARAMETER},
        components=components,
        dependencies=ascii_text(setup.version, 1024),
        language="English",
        tags=("openmeta",),
    )
    return flow, values


def _external_version(setup: Setup, *shape: object) -> str:
    """To a server, a name and this make a flow, so it must change whenever the declarations do."""
    digest = hashlib.sha256(json.dumps([setup.flow, setup.version, shape]).encode()).hexdigest()[:8]
    return f"{ascii_text(setup.version, 119)};{digest}"


def _identity(setup: Setup) -> str:
    fields = {"flow": setup.flow, "expression": setup.expression, "default": setup.is_default}
    if setup.distinction:
        fields["distinction"] = setup.distinction
    whole = json.dumps(fields)
    return whole if len(whole) <= LONGEST_VALUE else json.dumps(fields | {"expression": ""})


def _prepared(shared: Outgoing, setup: Setup) -> Outgoing:
    flow = FlowDescription(
        name=f"{PREPARED}{shared.flow.name})",
        external_version=_external_version(setup, shared.flow.external_version),
        description=_PREPARATION,
        parameters={IDENTITY: _IDENTITY_PARAMETER},
        components={"estimator": shared.flow},
        dependencies=setup.version,
        language="English",
        tags=("openmeta",),
    )
    values = {(f"estimator__{prefix}", name): value for (prefix, name), value in shared.values.items()}
    return Outgoing(flow, values | {("", IDENTITY): _identity(setup)})


def _converted(estimator: Any) -> Outgoing:
    """Only the converter's pure functions are called; it wants server ids, and gets made-up ones."""
    from openml.extensions.sklearn import SklearnExtension

    prefixes: list[str] = []

    def convert(flow: Any, prefix: str) -> FlowDescription:
        prefixes.append(prefix)
        flow.flow_id = len(prefixes)
        return FlowDescription(
            flow.name,
            flow.external_version,
            ascii_text(flow.description or flow.name, 1024),
            parameters={
                name: Parameter(
                    default or "",
                    ascii_text(flow.parameters_meta_info[name]["data_type"] or "", 128),
                    ascii_text(flow.parameters_meta_info[name]["description"] or "", 1024),
                )
                for name, default in flow.parameters.items()
            },
            components={name: convert(each, f"{prefix}{name}__") for name, each in flow.components.items()},
            tags=tuple(flow.tags),
            class_name=flow.class_name or "",
            custom_name=flow.custom_name or "",
            dependencies=flow.dependencies or "",
            language=flow.language or "",
        )

    converter = SklearnExtension()
    theirs = converter.model_to_flow(estimator)
    flow = convert(theirs, "")
    settings = converter.obtain_parameter_values(theirs, estimator)
    return Outgoing(
        flow, {(prefixes[each["oml:component"] - 1], each["oml:name"]): each["oml:value"] for each in settings}
    )
