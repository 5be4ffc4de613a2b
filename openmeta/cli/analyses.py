"""Commands that ask the database."""

import inspect
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from openmeta.cli.common import Format, open_lab, print_table, with_flags_repeated
from openmeta.errors import InputError

app = typer.Typer()
_LONGEST_IDS = 2000


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []})
def analyze(
    context: typer.Context,
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="See `openmeta list analyses`.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the figure and the table here.")] = None,
    pdf: Annotated[bool, typer.Option("--pdf", help="With --out, also write the figure as PDF.")] = False,
    force: Annotated[bool, typer.Option("--force", help="With --out, also replace files that you wrote.")] = False,
    show_sql: Annotated[bool, typer.Option("--show-sql", help="Print the query that finds the runs.")] = False,
    format: Format = "table",
    help: Annotated[bool, typer.Option("-h", "--help", help="Show this; after a NAME, its own options.")] = False,
) -> None:
    """Answer one question, as in `analyze versus j48 oner` or `analyze meta-tree j48 oner`."""
    if help or name is None:
        print(context.get_help() if name is None else describe_analysis(name))
        return
    from openmeta.analysis.tables import id_ranges, printable

    if pdf and not out:
        raise InputError("--pdf needs a folder to write to; give --out DIR")
    arguments, options = _parse(name, context.args)
    result = open_lab(context).analyze(name, *arguments, **options)
    saved = result.save(out, name, pdf, force) if out else []
    ids = id_ranges(result.run_ids) or "none"
    if len(ids) > _LONGEST_IDS:
        ids = f"{len(result.run_ids):,}, which the query of --show-sql lists"
    words = [
        printable(result.summary),
        "\n".join(map(printable, (result.text or "").splitlines())),
        "\n".join(f"- {printable(note)}" for note in [*result.notes, f"Runs: {ids}."]),
        result.sql if show_sql else "",
    ]
    print(result.formatted(format))
    # In the other formats, standard output holds the table alone, for a program to read.
    print("", *filter(None, words), sep="\n\n", file=sys.stdout if format == "table" else sys.stderr)
    if saved:
        print(f"wrote {', '.join(map(str, saved))}", file=sys.stderr)


@app.command()
def sql(
    context: typer.Context,
    query: Annotated[str, typer.Argument(metavar="QUERY", help="One SELECT; - reads it from standard input.")],
    format: Format = "table",
) -> None:
    """Query the database, read-only. `openmeta show schema` lists the views."""
    print_table(open_lab(context).sql(sys.stdin.read() if query == "-" else query), format)


def describe_analysis(name: str) -> str:
    command = _command(name)
    shared = "  --out DIR, --pdf, --force, --show-sql and --format are as in `openmeta analyze --help`."
    return f"{command.get_help(command.make_context(f'openmeta analyze {name}', []))}\n\n{shared}"


def _parse(name: str, words: Sequence[str]) -> tuple[list[str], dict[str, Any]]:
    """Return the analysis's own arguments, and the options that were given."""
    from openmeta.analysis.catalogue import find_analysis

    command = _command(name)
    context = command.make_context(f"openmeta analyze {name}", list(words))
    if len(context.args) > len(find_analysis(name).arguments):
        context = command.make_context(f"openmeta analyze {name}", with_flags_repeated(words))
    return context.args, {key: value for key, value in context.params.items() if value not in (None, (), [])}


def _command(name: str) -> Any:
    """Return a command with the options that an analysis's signature declares. Their values stay text."""
    from openmeta.analysis.catalogue import find_analysis

    def stand_in() -> None: ...

    analysis, commands = find_analysis(name), typer.Typer(rich_markup_mode=None, add_completion=False)
    stand_in.__signature__ = inspect.Signature(list(map(_option, analysis.options.values())))  # type: ignore[attr-defined]
    commands.command(
        help=inspect.getdoc(analysis.function) or analysis.description,
        options_metavar=" ".join([*map(str.upper, analysis.arguments), "[OPTIONS]"]),
        add_help_option=False,
        context_settings={"allow_extra_args": True},
    )(stand_in)
    return typer.main.get_command(commands)


def _option(declared: inspect.Parameter) -> inspect.Parameter:
    flag, origin = declared.name.replace("_", "-"), get_origin(declared.annotation)
    kind: Any = list[str] if origin is Sequence else bool if declared.annotation is bool else str
    if origin is Sequence:
        flags, help = dict.fromkeys([f"--{flag.removesuffix('s')}", f"--{flag}"]), "May be repeated."
    else:
        flags, help = {f"--{flag}/--no-{flag}" if declared.default is True else f"--{flag}": None}, ""
    if declared.default not in (None, (), "", False, declared.empty):
        help += f"[default: {declared.default}]"
    values = "|".join(get_args(declared.annotation)) if origin is Literal else None if kind is bool else "VALUE"
    option = typer.Option(*flags, metavar=values, help=help, show_default=False)
    return declared.replace(annotation=Annotated[kind | None, option], default=None)
