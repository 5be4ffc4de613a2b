"""What Python callers may pass for tasks, flows and runs, as the plain lists that the rest takes."""

from collections.abc import Iterable
from typing import Any

import pandas as pd


def as_list(things: Any) -> list[Any]:
    """One thing stands for a list of it. A pipeline or a forest can be iterated over, yet is one flow."""
    is_one = isinstance(things, str) or hasattr(things, "get_params") or not isinstance(things, Iterable)
    return [things] if is_one else list(things)


def listed_filters(options: dict[str, Any]) -> dict[str, Any]:
    if isinstance(options.get("runs"), pd.DataFrame):
        options["runs"] = options["runs"]["run_id"]
    lists = {"runs": as_list, "tasks": task_names, "flows": expressions}
    return options | {name: listed(options[name]) for name, listed in lists.items() if options.get(name) is not None}


def expressions(flows: Any) -> list[Any]:
    """An estimator stands for the setup under which its runs are stored."""
    return [_expression(flow) if hasattr(flow, "get_params") else flow for flow in as_list(flows)]


def _expression(estimator: Any) -> str:
    from openmeta.flows.resolve import resolve

    return resolve(estimator).setup.expression


def task_names(tasks: Any) -> list[Any]:
    return [getattr(task, "task_id", task) for task in as_list(tasks)]
