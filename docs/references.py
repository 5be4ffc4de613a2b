"""Writes `docs/reference/` and `tests/public_interface.txt` from the code: `python -m docs.references`."""

import dataclasses
import inspect
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

import typer

from openmeta import Lab
from openmeta.analysis.catalogue import ANALYSES
from openmeta.analysis.meta_data import meta_dataset
from openmeta.analysis.scope import SHARED_OPTIONS, Scope
from openmeta.cli.entry import app
from openmeta.exchange.mirror import pull_runs
from openmeta.flows.names import SHORT_NAMES, find
from openmeta.importing.results import import_results
from openmeta.learners.identity import defaults_of
from openmeta.lookup.filters import filtered
from openmeta.runner.run import RunOptions
from openmeta.store.read_only import views
from openmeta.store.store import Store
from openmeta.study import schema as study_schema
from openmeta.upkeep.deleting import delete_runs
from openmeta.upkeep.exporting import export

ROOT = Path(__file__).parents[1]
RECORD = ROOT / "tests/public_interface.txt"
PACKAGES = ("openmeta", "openmeta.designs", "openmeta.filtering", "openmeta.learners", "openmeta.tuning")
_NOTICE = "<!-- Written by `python -m docs.references`; edit the code instead. -->"
# Where a method's `**options` go.
_PASSED_ON: dict[str, tuple[Callable[..., Any], ...]] = {
    "run": (RunOptions,),
    "study": (RunOptions,),
    "pull_runs": (pull_runs,),
    "import_results": (import_results,),
    "meta_dataset": (meta_dataset, Scope),
    "export": (export, filtered),
    "delete_runs": (delete_runs, filtered),
}
_RETURNED = {
    "Result": "analysis.result",
    "Fitted": "experiments.models",
    "Advice": "experiments.advise",
    "MetaDataset": "analysis.meta_data",
    "ImportSummary": "importing.results",
    "MergeSummary": "store.merge.cache",
    "Checkup": "store.integrity",
}


def pages() -> dict[Path, str]:
    written = {"commands": _commands_page(), "flows": _flows_page(), "python": _python_page()}
    return {ROOT / f"docs/reference/{name}.md": "\n".join([_NOTICE, *lines, ""]) for name, lines in written.items()}


def interface() -> set[str]:
    """A line for each name, option, default and position that a program may rely on."""
    lines = {f"{package}.{name}" for package in PACKAGES for name in import_module(package).__all__}
    for words, command in _commands():
        lines |= {words, *(f"{words} {flag}" for each in command.params for flag in _flags(each))}
    for name, analysis in ANALYSES.items():
        lines.add(f"analysis {name}({', '.join(analysis.arguments)})")
        lines |= {f"analysis {name}: {_spelled(option)}" for option in analysis.options.values()}
    for name in SHORT_NAMES:
        lines |= {f"flow {name}", *(f"flow {name}: {_spelled(each)}" for each in _parameters(find(name)))}
    for name, function in _functions():
        for position, each in enumerate(_parameters(function, name)):
            place = "" if each.kind is each.KEYWORD_ONLY else f", at {position}"
            lines.add(f"{name}: {_spelled(each)}{place}")
        lines.add(name)
    lines |= {f"{name}.{member}" for name in _RETURNED for member in _members(name)}
    lines |= {f"study file: {key}" for key in study_keys()}
    with Store(ROOT / "no such cache") as store:
        return lines | {
            f"view {view}.{column}" for view, columns in views(store.database).items() for column in columns
        }


def study_keys() -> set[str]:
    tables = (each for name, each in vars(study_schema).items() if name.endswith("Table") and name != "AnalysisTable")
    return {key for table in tables for key in table.__annotations__}


def _commands(command: Any = None, words: str = "openmeta") -> Iterator[tuple[str, Any]]:
    command = command or typer.main.get_command(app)
    yield words, command
    for name, each in getattr(command, "commands", {}).items():
        yield from _commands(each, f"{words} {name}")


def _flags(parameter: Any) -> list[str]:
    return parameter.opts if parameter.param_type_name == "option" else []


def _commands_page() -> Iterator[str]:
    yield from ("# Commands", "", "`openmeta COMMAND --help` says the same.")
    for words, command in _commands():
        yield from ("", f"## `{words}`", "", " ".join(inspect.cleandoc(command.help or "").split()))
        hints = get_type_hints(command.callback) if command.callback else {}
        rows = [_option_row(each, hints.get(each.name, bool)) for each in command.params if "--help" not in each.opts]
        yield from _table(("argument or option", "default", "means"), rows)
    shared = ", ".join(f"`{_analysis_flag(each)}`" for each in SHARED_OPTIONS.values())
    yield from ("", "## The analyses", "", f"[Shared options](../analyses.md#which-runs-count): {shared}.")
    rows = [
        (
            f"`{' '.join([name, *map(str.upper, analysis.arguments)])}`",
            analysis.description,
            ", ".join(
                f"`{_analysis_flag(each)}`" for key, each in analysis.options.items() if key not in SHARED_OPTIONS
            ),
        )
        for name, analysis in ANALYSES.items()
    ]
    yield from _table(("`openmeta analyze`", "answers", "its own options, with their defaults"), rows)


def _option_row(parameter: Any, annotation: Any) -> tuple[str, str, str]:
    literal = next((each for each in (annotation, *get_args(annotation)) if get_origin(each) is Literal), None)
    value = "|".join(get_args(literal)) or parameter.metavar or parameter.name.upper()
    name = " ".join(filter(None, [", ".join(_flags(parameter)), "" if annotation is bool else value]))
    return f"`{name}`", f"`{parameter.default}`" if parameter.default else "", parameter.help or ""


def _analysis_flag(option: inspect.Parameter) -> str:
    has_default = option.default not in (None, (), False, option.empty)
    default = " ".join(option.default) if isinstance(option.default, tuple) else option.default
    return f"--{option.name.replace('_', '-')}{f' {default}' if has_default else ''}"


def _flows_page() -> Iterator[str]:
    yield from (
        "# Flows",
        "",
        "[Running](../running.md#flows) gives the syntax. `openmeta show flow NAME` says more of each.",
    )
    for name in SHORT_NAMES:
        cls = find(name)
        package = ".".join(cls.__module__.split(".")[:2]).replace(".automl", "")
        yield from ("", f"## `{name}`", "", f"`{package}.{cls.__name__}`. {_first_paragraph(cls)}")
        rows = [
            (f"`{key}`", "required" if default is inspect.Parameter.empty else f"`{default}`", option.describe(), flag)
            for key, default in defaults_of(cls).items()
            for option in [cls.options[key]]
            for flag in [f"`-{option.weka.replace('__', ' -')}`" if option.weka else ""]
        ]
        yield from _table(("parameter", "default", "takes", "in Weka"), rows)


def _python_page() -> Iterator[str]:
    yield from (
        "# Python",
        "",
        "The estimators are listed with the [flows](flows.md). Whatever a user can mend raises an",
    )
    yield "`openmeta.OpenMetaError`: an `InputError`, which is also a `ValueError`, or a `ServerError`."
    for name, function in _functions():
        parameters = _parameters(function, name)
        words = [_spelled(each) for each in parameters]
        keywords = [position for position, each in enumerate(parameters) if each.kind is each.KEYWORD_ONLY]
        if keywords:
            words.insert(keywords[0], "*")
        yield from ("", f"## `{name}`", "", f"`({', '.join(words)})`", "", inspect.getdoc(function) or "")
    yield from ("", "## What methods return")
    yield from _table(
        ("class", "has"), [(f"`{name}`", ", ".join(f"`{each}`" for each in _members(name))) for name in _RETURNED]
    )


def _functions() -> Iterator[tuple[str, Callable[..., Any]]]:
    yield "openmeta.Lab", Lab
    yield from ((f"Lab.{name}", each) for name, each in vars(Lab).items() if name[0] != "_" and callable(each))
    for package in map(import_module, PACKAGES):
        exported = ((name, getattr(package, name)) for name in package.__all__)
        yield from ((f"{package.__name__}.{name}", each) for name, each in exported if inspect.isfunction(each))


def _parameters(function: Callable[..., Any], name: str = "") -> list[inspect.Parameter]:
    found = {key: each for key, each in inspect.signature(function).parameters.items() if key != "self"}
    if targets := _PASSED_ON.get(name.removeprefix("Lab.")):
        found = {key: each for key, each in found.items() if each.kind is not each.VAR_KEYWORD}
        for target in targets:
            further = inspect.signature(target).parameters.items()
            found |= {key: each for key, each in further if each.kind is each.KEYWORD_ONLY and key not in found}
    return list(found.values())


def _spelled(parameter: inspect.Parameter) -> str:
    return str(parameter.replace(annotation=parameter.empty))


def _members(name: str) -> list[str]:
    cls = getattr(import_module(f"openmeta.{_RETURNED[name]}"), name)
    members = dict.fromkeys([*(field.name for field in dataclasses.fields(cls)), *dir(cls)])
    return [each for each in members if each[0] != "_" and each != "draw"]


def _first_paragraph(cls: type) -> str:
    return " ".join((inspect.getdoc(cls) or "").partition("\n\n")[0].split())


def _table(heads: tuple[str, ...], rows: list[Any]) -> Iterator[str]:
    if rows:
        yield from ("", f"| {' | '.join(heads)} |", "|" + "---|" * len(heads))
        yield from ("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows)


if __name__ == "__main__":
    for path, text in pages().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
    # Lines are only ever added: one that has stopped being true must fail the test.
    recorded = set(RECORD.read_text(encoding="utf-8").splitlines()) if RECORD.exists() else set()
    RECORD.write_text("".join(f"{line}\n" for line in sorted(recorded | interface())), encoding="utf-8")
