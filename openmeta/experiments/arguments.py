"""What Python callers may pass for tasks, flows and runs, as the plain lists that the rest takes."""

from typing import Any

import pandas as pd

from openmeta.flows.listing import as_list


def listed_filters(options: dict[str, Any]) -> dict[str, Any]:
    if isinstance(options.get("runs"), pd.DataFrame):
        options["runs"] = options["runs"]["run_id"]
    lists = {"runs": as_list, "tasks": task_names, "flows": _flow_filters}
    return options | {name: listed(options[name]) for name, listed in lists.items() if options.get(name) is not None}


def expressions(flows: Any) -> list[Any]:
    """An estimator stands for the setup under which its runs are stored."""
    return [_expression(flow) if hasattr(flow, "get_params") else flow for flow in as_list(flows)]


def _flow_filters(flows: Any) -> list[Any]:
    return [_one_setup(_expression(flow)) if hasattr(flow, "get_params") else flow for flow in as_list(flows)]


def _one_setup(expression: str) -> str:
    """In a filter, `knn` means every setup of the flow, and `knn()` the default one alone."""
    if "=" in expression:
        return expression
    innermost, closing, rest = expression.partition(")")
    return f"{innermost}(){closing}{rest}"


def _expression(estimator: Any) -> str:
    from openmeta.flows.resolve import resolve

    return resolve(estimator).setup.expression


def task_names(tasks: Any) -> list[Any]:
    return [getattr(task, "task_id", task) for task in as_list(tasks)]
