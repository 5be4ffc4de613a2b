"""Commands that talk to an OpenML server, or are one."""

import sys
from typing import Annotated

import typer

from openmeta.cli.common import Format, Tasks, open_lab, print_results, print_table
from openmeta.errors import InputError

app = typer.Typer()
pull = typer.Typer(help="Fetch tasks, suites or others' runs from the server into the cache.")
app.add_typer(pull, name="pull")

_NoData = Annotated[bool, typer.Option("--no-data", help="Leave the big files until a run needs them.")]


@pull.command("task")
def pull_task(
    context: typer.Context,
    ids: Annotated[list[str], typer.Argument(metavar="ID...")],
    no_data: _NoData = False,
    format: Format = "table",
) -> None:
    """Fetch tasks: data, splits and qualities."""
    print_table(open_lab(context).pull_tasks(ids, data=not no_data), format)


@pull.command("suite")
def pull_suite(
    context: typer.Context,
    suite: Annotated[str, typer.Argument(metavar="ID", help="Its id or alias, such as 99 or OpenML-CC18.")],
    no_data: _NoData = False,
    format: Format = "table",
) -> None:
    """Fetch a suite's tasks."""
    print_table(open_lab(context).pull_suite(suite, data=not no_data), format)


@pull.command("runs")
def pull_runs(
    context: typer.Context,
    tasks: Annotated[list[int], typer.Option("--task", metavar="ID...", help="On these tasks.")] = [],
    suite: Annotated[str | None, typer.Option(metavar="ID", help="On this suite's tasks.")] = None,
    study: Annotated[str | None, typer.Option(metavar="ID", help="In this study.")] = None,
    flows: Annotated[list[str], typer.Option("--flow", metavar="F...", help="Of these flows, by id or name.")] = [],
    runs: Annotated[list[int], typer.Option("--run", metavar="ID...", help="These runs.")] = [],
    predictions: Annotated[bool, typer.Option("--predictions", help="Their predictions too.")] = False,
    format: Format = "table",
) -> None:
    """Fetch others' results, with their parameters."""
    filters = {"suite": suite, "study": study, "runs": runs, "predictions": predictions}
    print_results(open_lab(context).pull_runs(tasks=tasks, flows=flows, **filters), format)


@app.command()
def publish(
    context: typer.Context,
    runs: Annotated[
        list[int], typer.Option("--run", metavar="ID...", help="A run_id [default: every local run].")
    ] = [],
    tasks: Tasks = [],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be uploaded.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Upload to the public server without asking.")] = False,
    format: Format = "table",
) -> None:
    """Upload local runs; safe to repeat. The key comes from OPENMETA_API_KEY."""
    table = open_lab(context).publish(runs or None, tasks=tasks, dry_run=dry_run, confirm=None if yes else _ask)
    (print_results if dry_run else print_table)(table, format)


@app.command()
def serve(
    context: typer.Context,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="The port to listen on.")] = 8000,
) -> None:
    """Serve the cache as a private OpenML: the v1 API, at /api/v1/xml."""
    from openmeta.hub.server import serve

    serve(open_lab(context)._store, host, port)


def _ask(description: str) -> bool:
    if not sys.stdin.isatty():
        raise InputError("what is published on openml.org is public, and nobody is here to confirm it; add --yes")
    return typer.confirm(f"{description}\nEverybody will be able to see this. Publish?", err=True)
