"""What a flow's name means among the stored setups. Whatever `run` takes is found here."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from openmeta.errors import InputError
from openmeta.flows.expression import Call, packages_in, parse, plain_spelling, render
from openmeta.flows.listing import as_list
from openmeta.flows.setup import Setup
from openmeta.store.runs import RunQuery
from openmeta.store.store import Store


class FlowName(str):
    """A name from the user, which may import their modules as `run` does. Any other text imports only scikit-learn.

    One that was made from an estimator has its `setup`, and means that setup alone.
    """

    setup: Setup | None = None


def flow_names(flows: Any) -> list[Any]:
    """Return the user's expressions and estimators as names. Other values stay, for the caller to refuse."""

    def named(flow: Any) -> Any:
        if not hasattr(flow, "get_params"):
            return FlowName(flow) if type(flow) is str else flow
        from openmeta.flows.resolve import resolve

        setup = resolve(flow).setup
        name = FlowName(setup.expression)
        name.setup = setup
        return name

    return [named(flow) for flow in as_list(flows)]


def named_flows(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of an analysis's options that name flows, as `flow_names` makes them."""
    keys = ("flows", "flow", "over", "control")
    named = {key: flow_names(options[key]) for key in keys if options.get(key) is not None}
    return {key: names if key == "flows" or len(names) != 1 else names[0] for key, names in named.items()}


@dataclass(frozen=True)
class FlowMatch:
    """One reading of a name: every setup of `flows`, and the `setups` whose settings it spells out."""

    flows: tuple[str, ...] = ()
    setups: tuple[int, ...] = ()
    version: str | None = None  # if the name gives one
    note: str | None = None

    def narrow(self, query: RunQuery) -> RunQuery:
        return query.but(flows=self.flows, setups=self.setups)


def setup_of(name: str) -> Setup:
    """Return the setup that `run` would make of a name, or raise its `InputError`."""
    if isinstance(name, FlowName) and name.setup:
        return name.setup
    # Imported late: a name that is stored as written needs no scikit-learn.
    from openmeta.flows.resolve import resolve

    return resolve(str(name), None if isinstance(name, FlowName) else ["sklearn"]).setup


def is_in_this_folder(name: str) -> bool:
    """Return whether a name refers to a module of the user's, without importing it."""
    return any(os.path.isfile(f"{each}{end}") for each in packages_in(name) for end in (".py", "/__init__.py"))


def readings(store: Store, name: str, *, substitutes: bool = False) -> Iterator[FlowMatch]:
    """Yield what a name may mean, likeliest first, and only readings that have stored setups.

    With `substitutes`, Weka's flows and ours stand for each other, and `NAME@VERSION` and `flow-ID` are understood.
    """
    return (each for each in _readings(store, name, substitutes) if each.flows or each.setups)


def _readings(store: Store, name: str, substitutes: bool) -> Iterator[FlowMatch]:
    is_estimator = getattr(name, "setup", None) is not None
    if not is_estimator:
        yield _stored(store, name, name)
    if substitutes:
        yield from _one_version(store, name)
    elif name.startswith("weka."):
        return
    try:
        spelling, has_settings = (name, True) if is_estimator else plain_spelling(name)
    except InputError:
        return
    try:
        setup = setup_of(name)
    except InputError:  # Its module may be gone.
        yield _stored(store, None if has_settings else spelling, spelling)
        return
    is_whole = not has_settings and setup.expression == setup.flow
    note = None if setup.expression == name else f"{name} is read as {setup.expression}."
    setups = (*store.setups.with_expression(setup.expression), store.setups.find(setup), *_warm_started(store, setup))
    flows = store.setups.flows(name=setup.flow) if is_whole else ()
    yield FlowMatch(flows, tuple(dict.fromkeys(filter(None, setups))), note=note)
    if substitutes and is_whole and setup.learner == setup.flow:
        flows = store.setups.flows(learner=setup.learner)
        yield FlowMatch(flows, note=f"{name} is answered by the runs of {', '.join(flows)}.")


def _stored(store: Store, flow: str | None, expression: str) -> FlowMatch:
    return FlowMatch(store.setups.flows(name=flow) if flow else (), store.setups.with_expression(expression))


def _one_version(store: Store, name: str) -> Iterator[FlowMatch]:
    stem, _, version = name.rpartition("@")
    if stem:
        for each in readings(store, type(name)(stem), substitutes=True):
            yield FlowMatch(each.flows, each.setups, version)
    elif name.startswith("flow-"):  # What an export calls the flow that a server has under this id.
        for flow, version, server in store.setups.flows_with_id(name.removeprefix("flow-")):
            yield FlowMatch((flow,), (), version, f"{name} is {flow} of {server}.")


def _warm_started(store: Store, setup: Setup) -> list[int]:
    """A warm start is stored with the settings that it came to, which differ from task to task."""
    if not any(name.rpartition("__")[2] == "warm_start" and value is True for name, value in setup.parameters.items()):
        return []
    stored = store.rows("SELECT setup_id, setup FROM learners WHERE flow = ?", [setup.flow])
    return [setup_id for setup_id, expression in stored if before_warm_start(expression) == setup.expression]


def before_warm_start(expression: str) -> str:
    """Return the expression with `warm_start=true` in place of the settings that a search started from."""

    def opened(node: Any) -> Any:
        if not isinstance(node, Call):
            return node
        starts = {"warm_start": True} if isinstance(node.keywords.get("warm_start"), list) else {}
        return Call(node.name, tuple(map(opened, node.arguments)), node.keywords | starts)

    with suppress(InputError):
        if "warm_start" in expression and (changed := opened(tree := parse(expression))) != tree:
            return render(changed)
    return expression
