"""Every analysis by name. A module is imported when its analysis is first asked for.

An analysis is a module in `questions`, with a function of the same name: `(store, <positional strings>, *, <typed
options>, **shared) -> Result`, where `shared` stands for the options of `Scope`. Its signature is all that the command
line, study files and the explorer need to know of it.
"""

from __future__ import annotations

import ast
import inspect
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Any, Literal, Union, get_args, get_origin

from openmeta.analysis import questions
from openmeta.errors import InputError, unknown

if TYPE_CHECKING:
    from openmeta.analysis.result import Result
    from openmeta.analysis.scope import StandIns
    from openmeta.store.store import Store


@dataclass(frozen=True)
class Analysis:
    module: str

    @property
    def function(self) -> Callable[..., Result]:
        return getattr(import_module(self._path), self.module)

    @cached_property
    def description(self) -> str:
        """Read from the source, so that a list of all imports none."""
        source = Path(find_spec(self._path).origin).read_text(encoding="utf-8")  # type: ignore[union-attr, arg-type]
        return (ast.get_docstring(ast.parse(source)) or "").partition("\n")[0]

    @property
    def by_flow(self) -> bool:
        """A study fills the option `flows` with its setups, or if the module says `BY_FLOW` with their flows."""
        return getattr(import_module(self._path), "BY_FLOW", False)

    @property
    def unused(self) -> Sequence[str]:
        """The shared options that the module lists as `UNUSED`, since they cannot change its answer."""
        return getattr(import_module(self._path), "UNUSED", ())

    @property
    def arguments(self) -> list[str]:
        """The names of the positional strings."""
        return [each.name for each in self._parameters if each.kind is each.POSITIONAL_OR_KEYWORD]

    @property
    def options(self) -> dict[str, inspect.Parameter]:
        """The keyword options, each with its type and default."""
        from openmeta.analysis.scope import SHARED_OPTIONS

        own = {each.name: each for each in self._parameters if each.kind is each.KEYWORD_ONLY}
        own.pop("stand_ins", None)  # A study gives these, and no user.
        takes_shared = any(each.kind is each.VAR_KEYWORD for each in self._parameters)
        return SHARED_OPTIONS | own if takes_shared else own

    @property
    def _path(self) -> str:
        return f"{questions.__name__}.{self.module}"

    @property
    def _parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.function, eval_str=True).parameters.values())[1:]


def _found() -> dict[str, Analysis]:
    return {each.name.replace("_", "-"): Analysis(each.name) for each in pkgutil.iter_modules(questions.__path__)}


ANALYSES = _found()


def analyze(store: Store, name: str, /, *args: str, stand_ins: StandIns | None = None, **options: Any) -> Result:
    """Run one analysis. Options may be given as text, as a command line has them."""
    analysis, checked = find_analysis(name), check_call(name, args, options)
    if stand_ins and "tasks" in analysis.options:
        checked["stand_ins"] = stand_ins
    result, tasks, suite = analysis.function(store, *args, **checked), checked.get("tasks", ()), checked.get("suite")
    if tasks or suite is not None:
        from openmeta.flows.listing import as_list
        from openmeta.store.pulled import missing_note

        if note := missing_note(store, store.tasks.select(as_list(tasks), suite)):
            return replace(result, notes=(*result.notes, f"{note}."))
    return result


def find_analysis(name: str) -> Analysis:
    try:
        return ANALYSES[name.replace("_", "-")]
    except KeyError:
        raise unknown("analysis", name, ANALYSES) from None


def check_call(name: str, args: Sequence[str], options: Mapping[str, Any]) -> dict[str, Any]:
    """Refuse a call that cannot work, with no need of a database. Returns the options as the function takes them."""
    analysis = find_analysis(name)
    expected, known = analysis.arguments, analysis.options
    if len(args) != len(expected) or not all(isinstance(each, str) for each in args):
        usage = " ".join([name, *(each.upper() for each in expected)])
        raise InputError(
            f"{name} takes {len(expected)} name{'s' * (len(expected) != 1)}, as in `{usage}`, but got {list(args)}"
        )
    checked = {}
    for key, value in options.items():
        option = known.get(key.replace("-", "_"))
        if option is None:
            raise unknown("option", key, known, f"of {name}")
        is_scorer = option.name == "measure" and callable(value)
        checked[option.name] = value if is_scorer else _converted(value, option.annotation, f"option {key} of {name}")
    return checked


_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def _converted(value: Any, annotation: Any, place: str) -> Any:
    """`value` as the annotated type: a scalar, a Literal, a Sequence or a union of these."""
    container, parts = get_origin(annotation), get_args(annotation)
    if container in (Union, UnionType):
        if type(value) in parts or (str in parts and isinstance(value, str)):
            return value
        return _converted(value, next(part for part in parts if part is not NoneType), place)
    if container is Literal:
        if value not in parts:
            raise unknown("value", str(value), parts, f"for {place}")
        return value
    if container is Sequence:
        if isinstance(value, Mapping):
            value = [f"{key}={each}" for key, each in value.items()]
        values = value if hasattr(value, "__iter__") and not isinstance(value, str) else [value]
        return [_converted(each, parts[0], place) for each in values]
    if annotation is str and isinstance(value, str):
        return value
    with suppress(KeyError, ValueError):
        if annotation is bool:
            return {"true": True, "false": False}[str(value).lower()]
        if hasattr(value, "__float__") or isinstance(value, str):
            return annotation(str(value))
    raise InputError(f"{place} must be {_KINDS[annotation]}, not {value!r}")
