"""Commands that look after the cache."""

import logging
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from openmeta.cli.common import Format, Suite, Tasks, Where, open_lab, print_results, print_table
from openmeta.errors import InputError, OpenMetaError

logger = logging.getLogger(__name__)

app = typer.Typer()

Force = Annotated[bool, typer.Option("--force", help="Replace files that you wrote or edited, too.")]
_Runs = Annotated[list[int], typer.Option("--run", metavar="ID...", min=0, max=10**17, help="A run_id of the cache.")]
_Flows = Annotated[list[str], typer.Option("--flow", metavar="F...", help='A flow, or one setup such as "knn(k=5)".')]
_Origin = Annotated[str | None, typer.Option(metavar="NAME", help="local, a server, or an imported file.")]
_Status = Annotated[Literal["ok", "failed", "unscored"] | None, typer.Option(help="Only runs with this status.")]
_Protocol = Annotated[Literal["standard", "optimistic"] | None, typer.Option(help="Only runs under this protocol.")]
_Audit = Annotated[Literal["sound", "failed"] | None, typer.Option(help="Only runs whose audit had this outcome.")]
_MOST_PROBLEMS_PRINTED = 30


class _FiltersOnce(TyperCommand):
    """Of an option that is given twice the last would count alone, and select more than the user meant."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = [word.partition("=")[0] for word in args]
        for option in ("--suite", "--where", "--origin", "--status", "--protocol", "--audit"):
            if given.count(option) > 1:
                advice = "join the conditions with `and`" if option == "--where" else "it takes one value"
                raise InputError(f"{option} is given twice; {advice}")
        return super().parse_args(ctx, args)


@app.command(cls=_FiltersOnce)
def export(
    context: typer.Context,
    out: Annotated[
        Path, typer.Argument(metavar="OUT", help="A folder; or a .csv or .parquet file for `results` alone.")
    ],
    format: Annotated[
        Literal["parquet", "csv", "aslib"] | None, typer.Option(help="[default: OUT's suffix, or else parquet]")
    ] = None,
    runs: _Runs = [],
    tasks: Tasks = [],
    suite: Suite = None,
    where: Where = None,
    flows: _Flows = [],
    origin: _Origin = None,
    status: _Status = None,
    protocol: _Protocol = None,
    audit: _Audit = None,
    measure: Annotated[str | None, typer.Option(metavar="M", help="ASlib's performance [default: accuracy].")] = None,
    lower_is_better: Annotated[bool, typer.Option("--lower-is-better", help="For an imported measure.")] = False,
    force: Force = False,
) -> None:
    """Write the SQL views as Parquet or CSV, or the results as an ASlib scenario; prints the files' paths."""
    paths = open_lab(context).export(
        out, format, runs=runs or None, tasks=tasks or None, suite=suite, where=where, flows=flows or None,
        origin=origin, status=status, protocol=protocol, audit=audit, measure=measure, lower_is_better=lower_is_better,
        force=force,
    )  # fmt: skip
    print(*paths, sep="\n")


@app.command(cls=_FiltersOnce)
def delete(
    context: typer.Context,
    runs: _Runs = [],
    tasks: Tasks = [],
    suite: Suite = None,
    where: Where = None,
    flows: _Flows = [],
    origin: _Origin = None,
    status: _Status = None,
    protocol: _Protocol = None,
    audit: _Audit = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the runs, and delete none.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Delete without asking.")] = False,
    format: Format = "table",
) -> None:
    """Delete from the cache the runs that meet every filter given, after asking."""
    table = open_lab(context).delete_runs(
        runs=runs or None, tasks=tasks or None, suite=suite, where=where, flows=flows or None, origin=origin,
        status=status, protocol=protocol, audit=audit, dry_run=dry_run, confirm=None if yes else _ask,
    )  # fmt: skip
    if dry_run:
        print_results(table, format)


@app.command()
def doctor(
    context: typer.Context,
    free: Annotated[bool, typer.Option("--free", help="Also delete orphaned files and the memo; no result.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only check, and repair nothing.")] = False,
    format: Format = "table",
) -> None:
    """Check the cache's files against its database, repair what can be, and print its disk use."""
    checkup = open_lab(context).doctor(free=free, dry_run=dry_run)
    problems, use = checkup.problems, checkup.disk_use
    for each in problems.sort_values("is_repaired", kind="stable").head(_MOST_PROBLEMS_PRINTED).itertuples():
        logger.warning("%s%s; %s", "repaired: " if each.is_repaired else "", each.problem, each.remedy)
    if format not in ("csv", "json"):
        use = use.assign(MiB=[f"{each / 2**20:,.2f}".rjust(10) for each in use["bytes"]]).drop(columns="bytes")
    print_table(use, format)
    if left := int((~problems["is_repaired"]).sum()):
        raise OpenMetaError(f"{left:,} of {len(problems):,} problem(s) remain")
    logger.info("the cache is sound%s", f", after {len(problems):,} repair(s)" if len(problems) else "")


def _ask(description: str) -> bool:
    from openmeta.analysis.tables import printable

    if not sys.stdin.isatty():
        raise InputError(f"{description} Nobody is here to confirm that; add --yes")
    return typer.confirm(f"{printable(description)}\nThis cannot be undone. Delete?", err=True)
