"""Commands that ask the database."""

import inspect
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from openmeta.cli.common import Format, open_lab, print_table
from openmeta.errors import InputError, unknown

app = typer.Typer()
_LONGEST_IDS = 2000


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []})
def analyze(
    context: typer.Context,
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="See `openmeta list analyses`.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the figure and the table here.")] = None,
    pdf: Annotated[bool, typer.Option("--pdf", help="With --out, also write the figure as PDF.")] = False,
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
    arguments, options = _read_words(name, context.args)
    result = open_lab(context).analyze(name, *arguments, **options)
    saved = result.save(out, name, pdf) if out else []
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
    from openmeta.analysis.catalogue import find_analysis

    analysis = find_analysis(name)
    usage = " ".join(["Usage: openmeta analyze", name, *map(str.upper, analysis.arguments), "[OPTIONS]"])
    lines = [usage, "", inspect.getdoc(analysis.function) or analysis.description, "", "Options:"]
    for option in analysis.options.values():
        values = "|".join(get_args(option.annotation)) if get_origin(option.annotation) is Literal else "VALUE"
        shown = "" if option.annotation is bool else f" {values}{' (may be repeated)' if _is_list(option) else ''}"
        default = "" if option.default in (None, (), False, option.empty) else f"  [default: {option.default}]"
        lines.append(f"  --{option.name.replace('_', '-')}{shown}{default}")
    return "\n".join(
        [*lines, "  --out DIR", "  --pdf", "  --show-sql", "  --format table|csv|json|markdown|latex|html"]
    )


def _read_words(name: str, words: Sequence[str]) -> tuple[list[str], dict[str, Any]]:
    """The analysis's own arguments and options, which its signature declares."""
    from openmeta.analysis.catalogue import find_analysis

    known = find_analysis(name).options
    arguments: list[str] = []
    options: dict[str, Any] = {}
    remaining = iter(words)
    for word in remaining:
        if not word.startswith("--"):
            arguments.append(word)
            continue
        flag, has_value, value = word.partition("=")
        key = flag[2:].replace("-", "_")
        option = known.get(key) or known.get(f"{key}s")
        if option is None:
            raise unknown("option", flag, (f"--{each.replace('_', '-')}" for each in known), f"of {name}")
        if not has_value:
            value = "true" if option.annotation is bool else next(remaining, "")
        if not value:
            raise InputError(f"the option {flag} needs a value")
        options[option.name] = [*options.get(option.name, []), value] if _is_list(option) else value
    return arguments, options


def _is_list(option: inspect.Parameter) -> bool:
    return get_origin(option.annotation) is Sequence
