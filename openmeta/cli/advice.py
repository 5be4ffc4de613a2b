"""The command that says what to try on a new dataset."""

import sys
from typing import Annotated

import typer

from openmeta.cli.common import Format, open_lab, print_table

app = typer.Typer()


@app.command()
def advise(
    context: typer.Context,
    source: Annotated[str, typer.Argument(metavar="TASK_OR_FILE", help="A task's id or name, or a data file.")],
    target: Annotated[str | None, typer.Option(metavar="COL", help="A file's class column.")] = None,
    ignore: Annotated[list[str], typer.Option(metavar="COL", help="A file's column to leave out.")] = [],
    tries: Annotated[
        int | None, typer.Option("--try", metavar="N", help="Run N candidates, each chosen by the results so far.")
    ] = None,
    budget: Annotated[float | None, typer.Option(metavar="SECONDS", help="Run candidates for this long.")] = None,
    format: Format = "table",
) -> None:
    """What to try on a new dataset, whether to filter or tune, and why."""
    from openmeta.analysis.tables import printable

    advice = open_lab(context).advise(source, target, ignore=ignore, tries=tries, budget=budget)
    print_table(advice.table, format)
    lines = ["", advice.summary, "", *(advice.text or "").split("\n"), "", *(f"- {note}" for note in advice.notes)]
    if "selected" in advice.table:
        lines += ["", f"Use: {advice.flow}"]
    print(*map(printable, lines), sep="\n", file=sys.stdout if format == "table" else sys.stderr)
