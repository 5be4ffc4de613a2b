"""Every analysis as a form, made from its signature."""

import inspect
import math
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from starlette.exceptions import HTTPException

from openmeta.analysis.catalogue import ANALYSES, Analysis, find_analysis
from openmeta.analysis.scope import SHARED_OPTIONS
from openmeta.errors import InputError
from openmeta.hub.explorer import limits
from openmeta.hub.explorer.jobs import Unfinished
from openmeta.hub.explorer.visit import Download, Page, Visit
from openmeta.hub.explorer.wording import in_form_words, label
from openmeta.measures.catalogue import MEASURES
from openmeta.store.hub import overview

# Names to offer while typing, by a field's name.
_SUGGESTIONS = {
    **dict.fromkeys(["flow", "a", "b", "over", "control", "flows", "learners"], "SELECT DISTINCT flow FROM learners"),
    **dict.fromkeys(["task", "tasks"], "SELECT task FROM tasks UNION SELECT dataset FROM tasks"),
    "name": "SELECT name FROM parameters GROUP BY name HAVING count(DISTINCT value) > 1",
    "qualities": "SELECT DISTINCT source FROM qualities",
    "suite": "SELECT DISTINCT suite FROM suites",
    "origin": overview.ORIGINS,
    **dict.fromkeys(["quality", "by"], "SELECT DISTINCT name FROM qualities"),
}


@dataclass(frozen=True)
class _Field:
    """An argument or an option. `default` and `text` are as the form has them."""

    name: str
    control: Literal["text", "number", "checkbox", "select", "lines"]
    default: str
    text: str
    is_required: bool
    choices: dict[str, Any] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return label(self.name)

    @property
    def lines(self) -> list[str]:
        return [line for line in map(str.strip, self.text.splitlines()) if line]

    @property
    def value(self) -> Any:
        """Return the value to pass on; the analysis converts and checks it."""
        if self.control == "lines":
            return [self.choices.get(line, line) for line in self.lines]
        return self.choices.get(self.text, self.text)


def analyses(visit: Visit) -> Page:
    return Page("analyses", {"analyses": ANALYSES})


def analysis(visit: Visit) -> Page | Download:
    try:
        found = find_analysis(visit.name)
    except InputError as error:
        raise HTTPException(404, str(error)) from None
    # A link from another page gives some values and does not yet ask.
    is_asked = bool(visit.given) and "start" not in visit.given
    examples = {} if is_asked else _examples(visit, found)
    arguments = [
        _Field(name, "text", "", visit.text(name).strip() or examples.get(name, ""), True) for name in found.arguments
    ]
    options = [_field(visit, each, examples) for each in found.options.values() if each.name not in found.unused]
    table_form, answer, problem = visit.table_form(), None, None
    try:
        answer = _answer(visit, arguments, options, table_form) if is_asked else None
    except InputError as error:
        problem = str(error)
    except Unfinished as unfinished:
        return Page("working", {"job": unfinished.job}, 202)
    if answer and table_form["format"] == "csv":
        return Download(visit.name, answer)
    shared = [each for each in options if each.name in SHARED_OPTIONS and not each.is_required]
    values = {
        "description": found.description,
        "details": inspect.getdoc(found.function),
        "own": [each for each in arguments + options if each not in shared],
        "shared": shared,
        "suggestions": _suggestions(visit, found),
        "answer": answer,
        "figure": answer and f"data:image/svg+xml;base64,{b64encode(answer['svg'].encode()).decode()}",
        "problem": problem,
        "worded": partial(in_form_words, options=found.options),
    }
    return Page("analysis", values, 400 if problem else 200)


def _answer(visit: Visit, arguments: list[_Field], options: list[_Field], table_form: dict[str, Any]) -> dict[str, Any]:
    if empty := [f"“{each.label}”" for each in arguments + options if each.is_required and not each.text]:
        raise InputError(f"{visit.name} needs a value for {' and '.join(empty)}")
    changed = {each.name: each.value for each in options if each.text != each.default}
    order = {"name": visit.name, "arguments": [each.text for each in arguments], "options": changed, **table_form}
    if "cancel" in visit.given:
        visit.analyses.cancel(order)
        raise InputError("the analysis was cancelled")
    is_watching = visit.is_browser and table_form["format"] == "html"
    return visit.analyses.ask(order, limits.PATIENCE_SECONDS if is_watching else math.inf)


def _examples(visit: Visit, analysis: Analysis) -> dict[str, str]:
    """Return values with which the cache can answer, for the fields that need one."""
    store, needed = visit.store, set(analysis.arguments)
    found: dict[str, str] = {}
    if needed & {"a", "by"}:
        flows = dict.fromkeys(filter(None, [visit.text("a"), *store.column(overview.COMMONEST_FLOWS)]))
        found |= dict(zip(("a", "b") if "a" in needed else ("flow", "over"), flows, strict=False))
    if "by" in needed:
        found["by"] = "NumberOfInstances"
    if "task" in needed:
        found["task"] = store.value(overview.FULLEST_TASK) or ""
    for flow, name in store.rows(overview.MOST_VARIED, [visit.text("flow")]) if "flow" in needed else ():
        found |= {"flow": flow, "name": name}
    return found


def _field(visit: Visit, option: inspect.Parameter, examples: dict[str, str]) -> _Field:
    kind, is_required = option.annotation, option.default is option.empty
    if get_origin(kind) in (Union, UnionType):
        kind = next(part for part in get_args(kind) if part is not NoneType)
    default = "" if is_required else _spelled(option.default)
    control: Any = "number" if kind in (int, float) else "text"
    choices: Sequence[Any] = ()
    if get_origin(kind) is Sequence:
        control, (item,) = "lines", get_args(kind)
        choices = get_args(item) if get_origin(item) is Literal else ()
    elif get_origin(kind) is Literal:
        control, choices = "select", get_args(kind)
    elif kind is bool:  # A browser says nothing of an empty box, so that can only mean the default.
        control, choices = "checkbox" if option.default is False else "select", (True, False)
    lines = filter(None, map(str.strip, visit.text(option.name, default).splitlines()))
    text = "\n".join(lines) or examples.get(option.name, default)
    return _Field(option.name, control, default, text, is_required, {_spelled(each): each for each in choices})


def _spelled(value: Any) -> str:
    if isinstance(value, list | tuple):
        return "\n".join(map(_spelled, value))
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _suggestions(visit: Visit, analysis: Analysis) -> dict[str, list[str]]:
    names = _SUGGESTIONS.keys() & {*analysis.arguments, *analysis.options}
    column = visit.store.column
    found = {name: column(f"{_SUGGESTIONS[name]} ORDER BY 1 LIMIT {limits.SHOWN_ROWS}") for name in sorted(names)}
    return found | {name: list(MEASURES) for name in ("measure", "measures")}
