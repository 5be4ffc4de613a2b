"""Commands that bring in data and results, and run experiments."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from openmeta.cli.common import Format, Suite, TaskKind, Tasks, Where, open_lab, print_results, print_table
from openmeta.cli.sharing import fail_if_tasks_are_missing
from openmeta.errors import InputError

app = typer.Typer()

_Jobs = Annotated[int | None, typer.Option(metavar="N", help="Worker processes [default: every core].")]
_Scheduler = Annotated[
    str | None, typer.Option(metavar="tcp://HOST:PORT", help="Run on the Dask cluster with this scheduler.")
]
_Timeout = Annotated[float | None, typer.Option(metavar="SECONDS", help="A cell that takes longer fails.")]
_Memory = Annotated[float | None, typer.Option(metavar="MIB", help="A cell whose worker needs more memory fails.")]
_Budget = Annotated[float | None, typer.Option(metavar="SECONDS", help="Run the cheapest cells first, and stop then.")]
_RetryFailed = Annotated[bool, typer.Option("--retry-failed", help="Try failed cells again.")]
_DryRun = Annotated[bool, typer.Option("--dry-run", help="Print the missing cells with an estimate, and run none.")]
_Force = Annotated[bool, typer.Option("--force", help="Also replace files that openmeta did not write.")]
_Ignore = Annotated[list[str], typer.Option(metavar="COL", help="A column to leave out; may be repeated.")]


def _column(help: str) -> Any:
    return typer.Option(metavar="COL", help=help)


@app.command()
def demo(
    context: typer.Context,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For the report [default: demo, in the cache].")
    ] = None,
    force: _Force = False,
) -> None:
    """The whole loop, offline, on the built-in suite; prints the report's path."""
    from openmeta.demo import run_demo

    print(run_demo(out or open_lab(context).cache / "demo", force))


@app.command()
def add(
    context: typer.Context,
    file: Annotated[Path | None, typer.Argument(metavar="FILE", help="ARFF, CSV, TSV, Excel or Parquet.")] = None,
    target: Annotated[str | None, _column("What to predict [default: the last column].")] = None,
    kind: Annotated[TaskKind | None, typer.Option(help="Settles a target that could be classes or counts.")] = None,
    name: Annotated[str | None, typer.Option(help="The task's name [default: the file's].")] = None,
    ignore: _Ignore = [],
    folds: Annotated[Path | None, typer.Option(metavar="FILE", help="One fold number per row of the data.")] = None,
    group: Annotated[str | None, _column("Rows that share a value here stay in one fold.")] = None,
    time: Annotated[str | None, _column("Train only on rows that are earlier by this column.")] = None,
    keep: Annotated[list[str], _column("A date, text or id column to keep; may be repeated.")] = [],
    procedure: Annotated[str | None, typer.Option(help="10, 5x10, holdout33, loo or curve10 [default: 10].")] = None,
    index: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Many at once: a table with a row of these options for each file."),
    ] = None,
    suite: Annotated[str | None, typer.Option(metavar="NAME", help="Put the tasks in this suite.")] = None,
    format: Format = "table",
) -> None:
    """Make a task of your own data."""
    from openmeta.store import listings

    lab = open_lab(context)
    if index and not (file or target or name or ignore or folds or kind or group or time or keep):
        print_table(lab.add_index(index, suite, procedure=procedure), format)
    elif file and not index:
        columns: dict[str, Any] = {"ignore": ignore, "group": group, "time": time, "keep": keep}
        added = lab.add(file, target, name=name, folds=folds, procedure=procedure, suite=suite, kind=kind, **columns)
        print_table(listings.tasks(lab._store, lab._store.tasks.select([added])), format)
    else:
        raise InputError("give either a FILE with its options, or --index, whose columns hold each file's options")


@app.command("import")
def import_(
    context: typer.Context,
    path: Annotated[
        Path, typer.Argument(metavar="PATH", help="A cache, an ASlib folder, or a table of scores or qualities.")
    ],
    task: Annotated[str | None, _column("The column of tasks.")] = None,
    dataset: Annotated[str | None, _column("The column of datasets.")] = None,
    flow: Annotated[str | None, _column("The column of flows, or the name of the table's one flow.")] = None,
    score: Annotated[str | None, _column("The column of scores.")] = None,
    measure: Annotated[str | None, _column("The column of measures, or the name of the table's one measure.")] = None,
    status: Annotated[str | None, _column("The column that says `ok` for a result.")] = None,
    parameter: Annotated[list[str], _column("A column that holds a parameter; may be repeated.")] = [],
    ignore: _Ignore = [],
    percent: Annotated[bool, typer.Option("--percent", help="The scores run from 0 to 100.")] = False,
    kind: Annotated[Literal["scores", "qualities"] | None, typer.Option(help="What the table holds.")] = None,
    task_map: Annotated[Path | None, typer.Option(metavar="FILE", help="A table of each task's dataset.")] = None,
    suite: Annotated[
        str | None, typer.Option(metavar="NAME", help="The tasks' suite [default: the file's name].")
    ] = None,
    origin: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The runs' origin [default: the file's name; a cache's own stay local]."),
    ] = None,
    ids_of: Annotated[str, typer.Option(metavar="SERVER", help="The server whose ids the table uses.")] = "openml.org",
) -> None:
    """Merge another cache, or read others' scores or qualities from files. Usual column names need no option."""
    from openmeta.store.merge.other_cache import folder_of

    columns = {"task": task, "dataset": dataset, "flow": flow, "score": score, "measure": measure, "status": status}
    names = {"suite": suite, "origin": origin, "server": ids_of}
    reading = {"parameters": parameter, "ignore": ignore, "percent": percent, "kind": kind, "task_map": task_map}
    if folder_of(path) is None:
        print(open_lab(context).import_results(path, **columns, **names, **reading))
    elif any([*columns.values(), *reading.values(), suite, ids_of != "openml.org"]):
        raise InputError(f"{path} is a cache, so of the options only --origin applies")
    else:
        print(open_lab(context).import_cache(path, origin=origin))


@app.command()
def run(
    context: typer.Context,
    tasks: Tasks = [],
    flows: Annotated[list[str], typer.Option("--flow", metavar="F...", help='Such as j48 or "knn(k=5)".')] = [],
    suite: Suite = None,
    where: Where = None,
    measure: Annotated[
        str | None, typer.Option(metavar="M", help="What to print: one of `list measures`, or a scikit-learn scorer.")
    ] = None,
    positive: Annotated[str | None, typer.Option(metavar="LABEL", help="Score this class against the rest.")] = None,
    jobs: _Jobs = None,
    scheduler: _Scheduler = None,
    timeout: _Timeout = None,
    memory: _Memory = None,
    budget: _Budget = None,
    retry_failed: _RetryFailed = False,
    dry_run: _DryRun = False,
    format: Format = "table",
) -> None:
    """Run the cells of tasks by flows that are missing, and print the results of all."""
    limits = {"timeout": timeout, "memory": memory, "budget": budget}
    options = {"jobs": jobs, "scheduler": scheduler, "retry_failed": retry_failed, **limits}
    lab = open_lab(context)
    table = lab.run(
        tasks, flows, suite=suite, where=where, measure=measure, positive=positive, dry_run=dry_run, **options
    )
    (print_table if dry_run else print_results)(table, format)
    fail_if_tasks_are_missing(lab)


@app.command()
def study(
    context: typer.Context,
    file_or_name: Annotated[str, typer.Argument(metavar="FILE_OR_NAME", help="See `openmeta list studies`.")],
    suite: Annotated[
        str | None, typer.Option(metavar="S", help="Use this suite in place of the study's tasks.")
    ] = None,
    profile: Annotated[str | None, typer.Option(metavar="NAME", help="One of the study's profiles.")] = None,
    where: Where = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="For the report [default: beside the study].")] = None,
    pdf: Annotated[bool, typer.Option("--pdf", help="Also write each figure as PDF.")] = False,
    force: _Force = False,
    jobs: _Jobs = None,
    scheduler: _Scheduler = None,
    timeout: _Timeout = None,
    memory: _Memory = None,
    budget: _Budget = None,
    retry_failed: _RetryFailed = False,
    dry_run: _DryRun = False,
    format: Format = "table",
) -> None:
    """Pull, run what is missing, analyse, and print the path of the report."""
    limits = {"timeout": timeout, "memory": memory, "budget": budget}
    options = {"jobs": jobs, "scheduler": scheduler, "retry_failed": retry_failed, **limits}
    lab = open_lab(context)
    outcome = lab.study(
        file_or_name,
        suite=suite,
        profile=profile,
        where=where,
        out=out,
        pdf=pdf,
        force=force,
        dry_run=dry_run,
        **options,
    )
    if isinstance(outcome, Path):
        print(outcome)
    else:
        print_table(outcome, format)
    fail_if_tasks_are_missing(lab)
