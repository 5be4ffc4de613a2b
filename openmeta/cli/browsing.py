"""Commands that list and show what there is."""

import inspect
from typing import Annotated, Literal

import typer

from openmeta.cli.analyses import describe_analysis
from openmeta.cli.common import Format, Suite, TaskKind, Tasks, Where, open_lab, print_results, print_table
from openmeta.errors import InputError

app = typer.Typer()

_Kinds = Literal["tasks", "suites", "flows", "runs", "analyses", "studies", "measures", "qualities", "schema"]
_Count = Annotated[str | None, typer.Option(metavar="N|LOW..HIGH", help="How many the dataset has.")]
_Kind = Literal["task", "suite", "flow", "run", "predictions", "analysis", "study", "schema"]


@app.command("list")
def list_(
    context: typer.Context,
    kind: _Kinds,
    tasks: Tasks = [],
    suite: Suite = None,
    where: Where = None,
    remote: Annotated[
        bool, typer.Option("--remote", help="Search the server's tasks; the next six options imply it.")
    ] = False,
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="A dataset's whole name.")] = None,
    instances: _Count = None,
    features: _Count = None,
    classes: _Count = None,
    tag: Annotated[str | None, typer.Option(metavar="T", help="The task's tag.")] = None,
    task_kind: Annotated[TaskKind | None, typer.Option("--kind", help="[default: classification]")] = None,
    format: Format = "table",
) -> None:
    """List the cache's tasks, suites or runs, or the flows, analyses, studies, measures, qualities or SQL views."""
    from openmeta.cli import catalogues
    from openmeta.store import listings
    from openmeta.store.runs import RunQuery

    lab = open_lab(context)
    store = lab._store
    if remote or any(each is not None for each in (name, instances, features, classes, tag, task_kind)):
        from openmeta.exchange.search import search_tasks

        if kind != "tasks" or tasks or suite or where:
            raise InputError("a search of the server is for tasks, and takes none of --task, --suite and --where")
        found = search_tasks(
            lab._client, name=name, instances=instances, features=features, classes=classes, tag=tag, kind=task_kind
        )
        print_table(found, format)
    elif kind == "tasks":
        print_table(listings.tasks(store, store.tasks.select(tasks, suite, where)), format)
    elif kind == "runs":
        print_results(
            store.results(RunQuery(tasks=store.tasks.select(tasks, suite, where))).sort_values("run_id"), format
        )
    elif tasks or suite or where:
        raise InputError(f"--task, --suite and --where narrow tasks and runs, not {kind}")
    else:
        print_table(catalogues.TABLES[kind](store), format)


@app.command()
def show(
    context: typer.Context,
    kind: _Kind,
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="A name, a flow expression or a run's id.")] = None,
    format: Format = "table",
) -> None:
    """Show one task, suite, flow, run, run's predictions, analysis or study, or the SQL schema."""
    from openmeta.cli import catalogues
    from openmeta.store import listings

    lab = open_lab(context)
    store = lab._store
    if kind == "schema":
        print_table(catalogues.schema(store, name), format)
    elif name is None:
        raise InputError(f"which {kind}? Name it, as in `openmeta show {kind} NAME`")
    elif kind == "task":
        print_table(catalogues.task_details(store, name), format)
    elif kind == "suite":
        print_table(listings.tasks(store, store.tasks.suite(name)), format)
    elif kind == "flow":
        _show_flow(name, format)
    elif kind == "analysis":
        print(describe_analysis(name))
    elif kind == "study":
        from openmeta.study.file import read_study

        print(read_study(name).path.read_text(encoding="utf-8-sig"), end="")
    elif not name.isdecimal() or len(name) > 18:
        raise InputError(f"a run goes by its run_id, a whole number, not by {name!r}")
    else:
        print_table(catalogues.run_details(store, int(name)) if kind == "run" else lab.predictions(int(name)), format)


def _show_flow(expression: str, format: str) -> None:
    from openmeta.cli.catalogues import parameters
    from openmeta.flows.resolve import resolve

    flow = resolve(expression)
    if format == "table":
        text = inspect.getdoc(type(flow.estimator)) or ""
        print(
            f"{flow.setup.expression} ({flow.setup.version})",
            text.partition("\nParameters\n---")[0],
            "",
            sep="\n\n",
            end="",
        )
    print_table(parameters(flow), format)
