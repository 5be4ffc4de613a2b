"""Every analysis by name. A module is imported when its analysis is first asked for.

An analysis is a function `(store, <positional strings>, *, <typed options>, **shared) -> Result`, where `shared` stands
for the options of `Scope`. Its signature is all that the command line and study files need to know of it.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Any, Literal, Union, get_args, get_origin

from openmeta.errors import InputError, unknown

if TYPE_CHECKING:
    from openmeta.analysis.result import Result
    from openmeta.store.store import Store


@dataclass(frozen=True)
class Analysis:
    """`module` is the name of a module in this package, and of the function in it.

    A study fills the option `flows` with its setups, or if `by_flow` with their flows.
    """

    module: str
    description: str
    by_flow: bool = False

    @property
    def function(self) -> Callable[..., Result]:
        return getattr(import_module(f"openmeta.analysis.{self.module}"), self.module)

    @property
    def arguments(self) -> list[str]:
        """The names of the positional strings."""
        return [each.name for each in self._parameters if each.kind is each.POSITIONAL_OR_KEYWORD]

    @property
    def options(self) -> dict[str, inspect.Parameter]:
        """The keyword options, each with its type and default."""
        from openmeta.analysis.scope import SHARED_OPTIONS

        own = {each.name: each for each in self._parameters if each.kind is each.KEYWORD_ONLY}
        takes_shared = any(each.kind is each.VAR_KEYWORD for each in self._parameters)
        return SHARED_OPTIONS | own if takes_shared else own

    @property
    def _parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.function, eval_str=True).parameters.values())[1:]


ANALYSES = {
    "compare": Analysis("compare", "Every run on one dataset, by flow and kernel.", by_flow=True),
    "ranking": Analysis("ranking", "Flows ranked over all datasets, scaled from ZeroR to the best.", by_flow=True),
    "significance": Analysis("significance", "Friedman's and Wilcoxon's tests, with a plot of ranks.", by_flow=True),
    "time": Analysis("time", "Mean score against CPU time, with the Pareto front.", by_flow=True),
    "parameter": Analysis("parameter", "One parameter's effect on a flow's score, on each dataset."),
    "best-parameter": Analysis("best_parameter", "A parameter's best value against a quality of the datasets."),
    "importance": Analysis("importance", "The share of the variance in a flow's score that each parameter explains."),
    "learning-curve": Analysis("learning_curve", "Scores by training size, and where curves cross.", by_flow=True),
    "bias-variance": Analysis("bias_variance", "Bias as a share of error, by flow or by a quality.", by_flow=True),
    "trend": Analysis("trend", "A quality, a score or one flow's gain over another, by a property such as year."),
    "versus": Analysis("versus", "Two flows on every dataset: a scatter, and counts of draws, wins and large wins."),
    "meta-tree": Analysis(
        "meta_tree", "A decision tree that tells from a dataset's qualities which of two flows wins."
    ),
    "treatments": Analysis("treatments", "Learners as they are, tuned and filtered: accuracy, rank, Wilcoxon, cost."),
    "filtering-claims": Analysis("filtering_claims", "The claims of the paper on filtering and tuning, each checked."),
    "selection": Analysis("selector_scores", "How well selectors choose a flow for datasets that are left out."),
    "advice": Analysis("advice_check", "How good `advise` is on what it knows, leaving each dataset out."),
    "diversity": Analysis("diversity", "Flows clustered by how often their predictions differ, and one of each kind."),
}


def analyze(store: Store, name: str, /, *args: str, **options: Any) -> Result:
    """Run one analysis. Options may be given as text, as a command line has them."""
    checked = check_call(name, args, options)
    return find_analysis(name).function(store, *args, **checked)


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
        checked[option.name] = _converted(value, option.annotation, f"option {key} of {name}")
    return checked


_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def _converted(value: Any, annotation: Any, place: str) -> Any:
    """`value` as the annotated type: a scalar, a Literal, a Sequence or a union of these."""
    container, parts = get_origin(annotation), get_args(annotation)
    if container in (Union, UnionType):
        if type(value) in parts:
            return value
        return _converted(value, next(part for part in parts if part is not NoneType), place)
    if container is Literal:
        if value not in parts:
            raise unknown("value", str(value), parts, f"for {place}")
        return value
    if container is Sequence:
        values = value if hasattr(value, "__iter__") and not isinstance(value, str) else [value]
        return [_converted(each, parts[0], place) for each in values]
    with suppress(KeyError, ValueError):
        if annotation is bool:
            return {"true": True, "false": False}[str(value).lower()]
        if hasattr(value, "__float__") or isinstance(value, str):
            return annotation(str(value))
    raise InputError(f"{place} must be {_KINDS[annotation]}, not {value!r}")
