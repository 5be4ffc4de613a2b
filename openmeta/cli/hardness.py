"""The command that finds hard rows."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from openmeta.cli.common import Format, open_lab, print_table
from openmeta.cli.upkeep import Force

app = typer.Typer()


@app.command()
def hardness(
    context: typer.Context,
    source: Annotated[str, typer.Argument(metavar="TASK_OR_FILE", help="A task's id or name, or a data file.")],
    target: Annotated[str | None, typer.Option(metavar="COL", help="A file's class column.")] = None,
    ignore: Annotated[list[str], typer.Option(metavar="COL", help="A file's column to leave out.")] = [],
    members: Annotated[
        list[str], typer.Option("--member", metavar="FLOW", help="A learner that judges; repeat it [default: G].")
    ] = [],
    folds: Annotated[int, typer.Option(metavar="N", help="Folds of the cross-validation.")] = 10,
    pulled: Annotated[
        bool, typer.Option("--pulled", help="Fit nothing: the task's audited, pulled runs judge.")
    ] = False,
    top: Annotated[int, typer.Option(metavar="N", min=0, help="How many rows to print; 0 prints all.")] = 20,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the plot and all the rows here.")] = None,
    force: Force = False,
    format: Format = "table",
) -> None:
    """Show the rows that learners get wrong, with their values and what is predicted instead."""
    from openmeta.analysis.result import check_saving
    from openmeta.analysis.tables import printable

    lab = open_lab(context)
    out = out or lab.cache / "reports"
    check_saving(out, "hardness", force=force)
    result = lab.hardness(source, target, ignore=ignore, members=members, folds=folds, pulled=pulled)
    saved = result.save(out, "hardness", force=force)
    print_table(result.table.head(top or None), format)
    words = [result.summary, *(f"- {note}" for note in result.notes)]
    print("", *map(printable, words), sep="\n", file=sys.stdout if format == "table" else sys.stderr)
    print(f"wrote {', '.join(map(str, saved))}", file=sys.stderr)
