"""The command that computes qualities."""

from typing import Annotated

import typer

from openmeta.cli.common import Format, Suite, Tasks, Where, open_lab, print_table

app = typer.Typer()


@app.command()
def qualities(
    context: typer.Context,
    groups: Annotated[
        list[str] | None, typer.Argument(metavar="[GROUP]...", help="landmarkers, tree, complexity or all.")
    ] = None,
    tasks: Tasks = [],
    suite: Suite = None,
    where: Where = None,
    format: Format = "table",
) -> None:
    """Compute and keep groups of qualities for tasks in the cache, or print those that are there."""
    table = open_lab(context).qualities(groups or (), tasks=tasks, suite=suite, where=where)
    # For people, the longer side runs down the page.
    if format == "table" and len(table) < len(table.columns) - 1:
        table = table.set_index("task").T.reset_index(names="quality", allow_duplicates=True)
    print_table(table, format)
