"""A dataset's name in place of a task's: it finds the dataset's other tasks, where the one of that name will not do."""

from dataclasses import replace
from typing import Any

from openmeta.analysis.catalogue import analyze
from openmeta.analysis.result import Result
from openmeta.analysis.scope import listed
from openmeta.errors import InputError
from openmeta.flows.listing import as_list
from openmeta.store.runs import RunQuery
from openmeta.store.store import Store


def analyze_named(store: Store, name: str, /, *arguments: str, **options: Any) -> Result:
    """Run an analysis. A dataset's tasks stand in for the one of its name if that has no run, or gives no answer."""
    given = [str(each) for each in as_list(options.get("tasks", ()))]
    query = "SELECT task FROM tasks WHERE dataset = ?1 AND task != ?1 ORDER BY task_id"
    others = {each: store.column(query, [each]) for each in given if not each.isdigit()}
    if not any(others.values()):
        return analyze(store, name, *arguments, **options)
    own = {each: store.column("SELECT task_id FROM tasks WHERE task = ?", [each]) for each in others}

    def widened(datasets: list[str]) -> Result:
        added = [task for each in datasets for task in others[each]]
        kept = [each for each in given if each not in datasets or own[each] or not others[each]]
        asked: dict[str, Any] = options | {"tasks": [*kept, *added]}
        result = analyze(store, name, *arguments, **asked)
        note = f"A dataset's name also stands for its other tasks: {listed(added)}."
        return replace(result, notes=(*result.notes, note)) if added else result

    try:
        return widened([each for each in others if not store.has_runs(RunQuery(tasks=own[each]))])
    except InputError as error:
        try:
            return widened(list(others))
        except InputError:
            raise error from None
