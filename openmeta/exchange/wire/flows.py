"""Flows, and the settings that make a setup of one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from openmeta.exchange.wire.xml import Malformed, identifier, text, texts

DEEPEST = 30


class Parameter(NamedTuple):
    default: str = ""
    data_type: str = ""
    description: str = ""


class Setting(NamedTuple):
    """`flow_id` is the flow, or the component, that declares the parameter."""

    flow_id: int
    name: str
    value: str


@dataclass(frozen=True)
class FlowDescription:
    name: str
    external_version: str
    description: str = ""
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    components: Mapping[str, FlowDescription] = field(default_factory=dict)
    class_name: str = ""
    custom_name: str = ""
    dependencies: str = ""
    language: str = ""
    tags: tuple[str, ...] = ()
    # The server gives these.
    id: int = 0
    version: str = ""
    uploader: str = ""
    upload_date: str = ""

    def walk(self, prefix: str = "") -> Iterator[tuple[str, FlowDescription]]:
        """This flow and all within it, each with the prefix of its parameters' flat names: `estimator__`."""
        yield prefix, self
        for name, component in self.components.items():
            yield from component.walk(f"{prefix}{name}__")

    def content(self) -> dict[str, Any]:
        """The elements of `flow`, in the schema's order."""
        return {
            "id": self.id or None,
            "uploader": self.uploader or None,
            "name": self.name,
            "custom_name": self.custom_name or None,
            "class_name": self.class_name or None,
            "version": self.version or None,
            "external_version": self.external_version or None,
            "description": self.description,
            "upload_date": self.upload_date or None,
            "language": self.language or None,
            "dependencies": self.dependencies or None,
            "parameter": [self._declaration(name, each) for name, each in self.parameters.items()],
            "component": [{"identifier": name, "flow": each.content()} for name, each in self.components.items()],
            "tag": list(self.tags),
        }

    def _declaration(self, name: str, parameter: Parameter) -> dict[str, str | None]:
        # Replies have every element; an upload may not have empty ones.
        empty = "" if self.id else None
        return {
            "name": name,
            "data_type": parameter.data_type or empty,
            "default_value": parameter.default,
            "description": parameter.description or empty,
        }


def read_flow(element: Element, depth: int = 0) -> FlowDescription:
    if depth > DEEPEST or not text(element, "name"):
        raise Malformed(f"a flow has no name, or components nested more than {DEEPEST} deep")
    plain = ("name", "external_version", "description", "class_name", "custom_name", "dependencies", "language")
    return FlowDescription(
        **{name: text(element, name) for name in (*plain, "version", "uploader", "upload_date")},
        id=identifier(element, "id") if text(element, "id") else 0,
        tags=tuple(texts(element, "tag")),
        parameters={
            text(each, "name"): Parameter(
                text(each, "default_value"), text(each, "data_type"), text(each, "description")
            )
            for each in element.findall("parameter")
        },
        components={
            text(each, "identifier"): read_flow(inner, depth + 1)
            for each in element.findall("component")
            for inner in each.findall("flow")
        },
    )


def read_settings(setup: Element) -> list[Setting]:
    return [
        Setting(identifier(each, "flow_id"), text(each, "parameter_name"), text(each, "value"))
        for each in setup.findall("parameter")
    ]


def read_setups(element: Element) -> dict[int, list[Setting]]:
    """The settings of each setup in a listing."""
    return {identifier(setup, "setup_id"): read_settings(setup) for setup in element.findall("setup")}
