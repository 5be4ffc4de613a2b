"""The commands that build a model and use it."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from openmeta.cli.common import Format, Suite, TaskKind, Where, open_lab, print_table
from openmeta.cli.upkeep import Force

app = typer.Typer()


@app.command()
def fit(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="ARFF, CSV, Excel or Parquet.")],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model's file.")],
    target: Annotated[str | None, typer.Option(metavar="COL", help="The column to predict.")] = None,
    measure: Annotated[
        str | None, typer.Option(metavar="M", help="What to do well by [default: log_loss, or rmse].")
    ] = None,
    positive: Annotated[str | None, typer.Option(metavar="LABEL", help="The class that the measure is of.")] = None,
    budget: Annotated[float, typer.Option(metavar="SECONDS", help="The wall time to take.")] = 30,
    jobs: Annotated[int, typer.Option(metavar="N", help="Setups to fit at a time.")] = 1,
    group: Annotated[str | None, typer.Option(metavar="COL", help="Keep each group's rows in one fold.")] = None,
    time: Annotated[str | None, typer.Option(metavar="COL", help="Validate only on later rows.")] = None,
    kind: Annotated[TaskKind | None, typer.Option(help="Settles a doubtful target.")] = None,
    ignore: Annotated[list[str], typer.Option(metavar="COL", help="A column to leave out.")] = [],
    portfolio: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The setups to try [default: the cache's, or openmeta's].")
    ] = None,
    recipe: Annotated[
        str | None,
        typer.Option(metavar="EXPRESSION", help="Make the model that an earlier fit printed, with no search."),
    ] = None,
    force: Force = False,
    format: Format = "table",
) -> None:
    """Build the best model for a table in a given time, and say how good it is."""
    from openmeta.analysis.result import check_saving
    from openmeta.analysis.tables import printable

    lab = open_lab(context)
    check_saving(lab.cache / "reports", "fit", force=force)
    reading = {"group": group, "time": time, "kind": kind, "ignore": ignore}
    settings = {"measure": measure, "positive": positive, "budget": budget, "jobs": jobs, "portfolio": portfolio}
    result = lab.fit(file, target, out=out, force=force, recipe=recipe, **reading, **settings)  # type: ignore[arg-type]
    print_table(result.table.drop(columns="setup") if format == "table" else result.table, format)
    lines = ["", result.summary, "", *(result.text or "").split("\n"), "", *(f"- {note}" for note in result.notes)]
    lines += ["", f"Recipe: {result.model.recipe_}"]
    print(*map(printable, lines), sep="\n", file=sys.stdout if format == "table" else sys.stderr, flush=True)
    if recipe is None:
        print(f"wrote {', '.join(map(str, result.save(lab.cache / 'reports', 'fit', force=force)))}", file=sys.stderr)


@app.command()
def predict(
    context: typer.Context,
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A file from `openmeta fit`.")],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A table with the model's columns, in any order.")],
    proba: Annotated[bool, typer.Option("--proba", help="Add each class's probability.")] = False,
    copy: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="Copy a column, such as an id; may be repeated.")
    ] = None,
    format: Format = "csv",
) -> None:
    """Print a model's prediction for each row of a table."""
    print_table(open_lab(context).predict(model, file, proba=proba, copy=copy or ()), format)


@app.command()
def portfolio(
    context: typer.Context,
    suite: Suite = None,
    where: Where = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="[default: in the cache, where `fit` finds it]")
    ] = None,
    alone: Annotated[bool, typer.Option("--alone", help="Leave out the setups that come with openmeta.")] = False,
    portable: Annotated[
        bool, typer.Option("--portable", help="Leave out learners that compile on their first use.")
    ] = False,
    force: Force = False,
    format: Format = "table",
) -> None:
    """Learn from the cache's runs which setups `fit` should try, and in which order."""
    table = open_lab(context).portfolio(suite=suite, where=where, out=out, alone=alone, portable=portable, force=force)
    print_table(table, format)
