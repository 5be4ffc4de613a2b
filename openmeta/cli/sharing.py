"""Commands that talk to an OpenML server, or are one."""

from __future__ import annotations

import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from openmeta.cli.common import Format, Suite, Tasks, open_lab, print_results, print_table
from openmeta.errors import InputError, ServerError, needing_extra

if TYPE_CHECKING:
    import pandas as pd

    from openmeta.lab import Lab

logger = logging.getLogger(__name__)

app = typer.Typer()
pull = typer.Typer(help="Fetch tasks, suites or others' runs from the server into the cache.")
key = typer.Typer(help="Make, list and revoke the keys to the hub that serves this cache.")
app.add_typer(pull, name="pull")
app.add_typer(key, name="key")

_NoData = Annotated[bool, typer.Option("--no-data", help="Leave the big files until a run needs them.")]
_IgnoreChecksum = Annotated[
    bool, typer.Option("--ignore-checksum", help="Take an ARFF file whose MD5 is not that in its description.")
]
_Yes = Annotated[bool, typer.Option("--yes", "-y", help="Upload to the public server without asking.")]
_Respell = Annotated[
    bool,
    typer.Option("--respell", help="Upload names and labels that OpenML cannot process in a spelling that it can."),
]
_RunId = Annotated[int, typer.Argument(metavar="RUN", min=0, max=10**17, help="A run_id of the cache.")]
_Remote = Annotated[bool, typer.Option("--remote", help="RUN is the server's id; the run is pulled if it is new.")]
_MOST_RUNS_PRINTED = 50


@pull.command("task")
def pull_task(
    context: typer.Context,
    ids: Annotated[list[str], typer.Argument(metavar="ID...")],
    no_data: _NoData = False,
    ignore_checksum: _IgnoreChecksum = False,
    format: Format = "table",
) -> None:
    """Fetch tasks: data, splits and qualities."""
    lab = open_lab(context)
    print_table(lab.pull_tasks(ids, data=not no_data, ignore_checksum=ignore_checksum), format)
    fail_if_tasks_are_missing(lab)


@pull.command("suite")
def pull_suite(
    context: typer.Context,
    suite: Annotated[str, typer.Argument(metavar="ID", help="Its id or alias, such as 99 or OpenML-CC18.")],
    no_data: _NoData = False,
    ignore_checksum: _IgnoreChecksum = False,
    refresh: Annotated[bool, typer.Option("--refresh", help="Ask whether a cached suite has gained tasks.")] = False,
    format: Format = "table",
) -> None:
    """Fetch a suite's tasks."""
    lab = open_lab(context)
    print_table(lab.pull_suite(suite, data=not no_data, refresh=refresh, ignore_checksum=ignore_checksum), format)
    fail_if_tasks_are_missing(lab)


@pull.command("cache")
def pull_cache(
    context: typer.Context,
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="[default: openml-python's own]")] = None,
    ignore_checksum: _IgnoreChecksum = False,
    format: Format = "table",
) -> None:
    """Take tasks, datasets and splits from openml-python's cache folder; it needs no network."""
    print_table(open_lab(context).pull_cache(folder, ignore_checksum=ignore_checksum), format)


@pull.command("runs")
def pull_runs(
    context: typer.Context,
    tasks: Annotated[list[int], typer.Option("--task", metavar="ID...", help="On these tasks.")] = [],
    suite: Annotated[str | None, typer.Option(metavar="ID", help="On this suite's tasks.")] = None,
    study: Annotated[str | None, typer.Option(metavar="ID", help="In this study.")] = None,
    flows: Annotated[list[str], typer.Option("--flow", metavar="F...", help="Of these flows, by id or name.")] = [],
    runs: Annotated[list[int], typer.Option("--run", metavar="ID...", help="These runs.")] = [],
    tag: Annotated[str | None, typer.Option(metavar="T", help="With this tag.")] = None,
    uploader: Annotated[int | None, typer.Option(metavar="ID", help="From this user.")] = None,
    measures: Annotated[
        list[str],
        typer.Option("--measure", metavar="M", help="Beside accuracy or the errors [default: auc, kappa, f_measure]."),
    ] = [],
    folds: Annotated[bool, typer.Option("--folds", help="Every measure of every fold too.")] = False,
    traces: Annotated[bool, typer.Option("--traces", help="The traces of searches too.")] = False,
    predictions: Annotated[bool, typer.Option("--predictions", help="Their predictions too, audited.")] = False,
    format: Format = "table",
) -> None:
    """Fetch others' results, with their parameters. It resumes, and fetches only what is new."""
    from openmeta.exchange import mirror
    from openmeta.store import listings
    from openmeta.store.runs import RunQuery

    lab = open_lab(context)
    pulled = mirror.pull_runs(
        lab._store, lab._client, tasks=tasks, suite=suite, study=study, flows=flows, runs=runs, tag=tag,
        uploader=uploader, measures=measures or mirror.DEFAULT_MEASURES, folds=folds, traces=traces,
        predictions=predictions,
    )  # fmt: skip
    logger.info("%s run(s) from %s, %s of them new", len(pulled.run_ids), lab._client.name, pulled.new)
    if format == "table" and len(pulled.run_ids) > _MOST_RUNS_PRINTED:
        print_table(listings.results_by_flow(lab._store, pulled.run_ids), format)
        logger.info("this sums them up by flow; --format csv prints every run")
    else:
        print_results(lab._store.results(RunQuery(runs=pulled.run_ids)), format)
    if pulled.problems:
        raise ServerError("the result is partial; the same command fetches the rest")


@app.command()
def publish(
    context: typer.Context,
    runs: Annotated[
        list[int],
        typer.Option("--run", metavar="ID...", min=0, max=10**17, help="A run_id [default: every local run]."),
    ] = [],
    tasks: Tasks = [],
    suite: Suite = None,
    flows: Annotated[list[str], typer.Option("--flow", metavar="F...", help="Only the runs of these flows.")] = [],
    study: Annotated[
        str | None, typer.Option(metavar="FILE_OR_NAME", help="A study's runs, gathered in a study on the server.")
    ] = None,
    alias: Annotated[str | None, typer.Option(metavar="NAME", help="The server's name for that study.")] = None,
    datasets: Annotated[
        list[str], typer.Option("--dataset", metavar="T", help="A local task to upload, with all its data.")
    ] = [],
    respell: _Respell = False,
    tags: Annotated[list[str], typer.Option("--tag", metavar="T", help="A tag for the runs.")] = [],
    later: Annotated[bool, typer.Option("--later", help="Only queue the runs; it needs no network.")] = False,
    queued: Annotated[bool, typer.Option("--queued", help="The runs in the queue, and those not yet scored.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be uploaded.")] = False,
    yes: _Yes = False,
    format: Format = "table",
) -> None:
    """Upload local runs; safe to repeat. The key comes from OPENMETA_API_KEY."""
    from openmeta.exchange import studies
    from openmeta.exchange.outbox import Outbox
    from openmeta.exchange.publish import queue_runs

    if (alias and not study) or (later and (datasets or dry_run)):
        raise InputError("--alias needs --study, and --later goes with neither --dataset nor --dry-run")
    lab = open_lab(context)
    chosen, title = list(runs), ""
    if queued:
        entries = Outbox(lab._store, lab._client).entries().values()
        chosen += [each.run_id for each in entries if each.state in ("queued", "uploaded")]
    if study:
        members, folder, title = _study_runs(lab, study)
        studies.check_alias(alias := alias or folder)
        chosen += members
    selection = chosen if runs or queued or study else None
    if later:
        table = queue_runs(lab._store, lab._client, lab._run_ids(selection, tasks or None, suite, flows or None), tags)
    else:
        confirm = None if yes else _ask
        table = lab.publish(
            selection,
            tasks=tasks or None,
            suite=suite,
            flows=flows or None,
            tags=tags,
            datasets=datasets,
            respell=respell,
            dry_run=dry_run,
            confirm=confirm,
        )
    if dry_run:
        return print_results(table, format)
    print_table(table, format)
    _check_outcome(table, runs)
    if alias and not later:
        study_id = studies.publish_study(lab._client, alias, table["remote_id"].dropna().tolist(), title)
        logger.info("study %s on %s has the id %s", alias, lab._client.name, study_id)


@app.command("publish-suite")
def publish_suite(
    context: typer.Context,
    suite: Annotated[str, typer.Argument(metavar="SUITE", help="A suite's name in the cache.")],
    alias: Annotated[
        str | None, typer.Option(metavar="NAME", help="The server's name for it [default: SUITE].")
    ] = None,
    respell: _Respell = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be uploaded.")] = False,
    yes: _Yes = False,
) -> None:
    """Publish a suite with its tasks and all their data, and print its id on the server. Safe to repeat."""
    confirm = None if yes else _ask
    suite_id = open_lab(context).publish_suite(suite, alias=alias, respell=respell, dry_run=dry_run, confirm=confirm)
    if suite_id is not None:
        print(suite_id)


@app.command()
def published(context: typer.Context, format: Format = "table") -> None:
    """Show each run's last known state on the server: queued, uploaded, scored or rejected."""
    from openmeta.exchange.outbox import Outbox

    lab = open_lab(context)
    print_table(Outbox(lab._store, lab._client).table(), format)


@app.command()
def unpublish(
    context: typer.Context,
    runs: Annotated[list[int], typer.Option("--run", metavar="ID", help="A run_id of the cache.")] = [],
    study: Annotated[int | None, typer.Option(metavar="ID", help="The server's id, as for the next three.")] = None,
    flow: Annotated[int | None, typer.Option(metavar="ID")] = None,
    task: Annotated[int | None, typer.Option(metavar="ID")] = None,
    dataset: Annotated[int | None, typer.Option(metavar="ID")] = None,
) -> None:
    """Delete your own uploads from the server, or take runs out of the queue. The cache keeps its copies."""
    from openmeta.exchange.outbox import Outbox
    from openmeta.exchange.uploads import delete_upload

    others = {"study": study, "flow": flow, "task": task, "dataset": dataset}
    if not runs and set(others.values()) == {None}:
        raise InputError("name what to delete, with --run, --study, --flow, --task or --dataset")
    lab = open_lab(context)
    Outbox(lab._store, lab._client).withdraw(runs)
    for kind, remote_id in others.items():
        if remote_id is not None:
            delete_upload(lab._store, lab._client, kind, remote_id)


@app.command()
def audit(context: typer.Context, run: _RunId, remote: _Remote = False, format: Format = "table") -> None:
    """Check a pulled run's predictions against its task and the server's measures. It fails if the run does."""
    from openmeta.exchange.audit import audit_run

    lab = open_lab(context)
    run_id = _pulled(lab, run, remote)
    findings = audit_run(lab._store, lab._client, run_id)
    print_table(lab.sql("SELECT * FROM audits WHERE run_id = ?", (run_id,)), format)
    if findings:
        raise InputError(f"run {run} fails the audit: {', '.join(findings)}")


@app.command()
def rerun(context: typer.Context, run: _RunId, remote: _Remote = False, format: Format = "table") -> None:
    """Rebuild a pulled run's flow, run it here, and compare."""
    from openmeta.exchange.rerun import rerun

    lab = open_lab(context)
    result = rerun(lab._store, lab._client, _pulled(lab, run, remote))
    agreement = "" if result.agreement is None else f"; {result.agreement:.2%} of the predictions are equal"
    logger.info("ours is run %s%s", result.run_id, agreement)
    print_table(result.measures, format)


@app.command()
def equivalents(context: typer.Context, format: Format = "table") -> None:
    """Show the expression of ours that each pulled Weka setup amounts to."""
    from openmeta.exchange.equivalents import equivalents

    print_table(equivalents(open_lab(context)._store), format)


@app.command("check-server")
def check_server(
    context: typer.Context,
    task: Annotated[int | None, typer.Option(metavar="ID", help="The task to try [default: a small one].")] = None,
    write: Annotated[
        bool, typer.Option("--write", help="Also upload runs, a tiny dataset and a suite, and delete them.")
    ] = False,
    yes: _Yes = False,
    format: Format = "table",
) -> None:
    """Try each kind of request that openmeta relies on, and say what differs."""
    from openmeta.exchange.check import check_server

    client = open_lab(context)._client
    if (
        write
        and client.is_public
        and not yes
        and not _ask(f"Two runs of zeror and a made-up dataset to upload to {client.name}")
    ):
        raise InputError("nothing was published")
    table = check_server(client, task, write)
    print_table(table, format)
    if differing := (table["result"] == "differs").sum():
        raise ServerError(f"{client.name} differs from what openmeta expects in {differing} check(s)")


@app.command("switch-hub")
def switch_hub(
    context: typer.Context,
    same: Annotated[
        bool, typer.Option("--same", help="It is the earlier hub, restored from a backup say: keep the ids.")
    ] = False,
) -> None:
    """Go on with another hub that now answers at the server's address. The earlier one's ids are set aside."""
    open_lab(context).switch_hub(same=same)


@app.command()
def serve(
    context: typer.Context,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="The port to listen on.")] = 8000,
    open_reading: Annotated[bool, typer.Option("--open-reading", help="Let anybody read without a key.")] = False,
) -> None:
    """Serve the cache as a private OpenML: the explorer at /, and the v1 API at /api/v1/xml."""
    with needing_extra("hub", "serving"):
        from openmeta.hub.server import serve

    serve(open_lab(context)._store, host, port, open_reading)


@key.command("create")
def create_key(context: typer.Context, user: Annotated[str, typer.Argument(metavar="USER")]) -> None:
    """Print a new key. Only its hash is kept, so it cannot be shown again."""
    from openmeta.hub.keys import create_key

    print(create_key(open_lab(context)._store, user))


@key.command("list")
def list_keys(context: typer.Context, format: Format = "table") -> None:
    """List who has a key."""
    from openmeta.hub.keys import list_keys

    print_table(list_keys(open_lab(context)._store), format)


@key.command("revoke")
def revoke_key(context: typer.Context, name: Annotated[str, typer.Argument(metavar="USER_OR_ID")]) -> None:
    """Revoke one key, or all of a user's."""
    from openmeta.hub.keys import revoke_key

    logger.info("revoked %s key(s)", revoke_key(open_lab(context)._store, name))


def fail_if_tasks_are_missing(lab: Lab) -> None:
    """End a command that has printed its results with an error, if they lack tasks that could not be pulled."""
    if missing := lab.missing_tasks:
        raise ServerError(f"the result lacks task {', '.join(map(str, missing))}; the same command tries again")


def _ask(description: str) -> bool:
    if not sys.stdin.isatty():
        raise InputError("what is published on openml.org is public, and nobody is here to confirm it; add --yes")
    return typer.confirm(f"{description}\nEverybody will be able to see this. Publish?", err=True)


def _check_outcome(table: pd.DataFrame, named: list[int]) -> None:
    """A cache may hold runs that cannot be published; that is an error if they were named, or are all there is."""
    is_refused = table["state"] == "refused"
    failed = table[(table["state"] == "rejected") | (is_refused & (table["run_id"].isin(named) | is_refused.all()))]
    if len(failed):
        first = failed.iloc[0]
        raise InputError(f"{len(failed)} run(s) were not published; run {first['run_id']}: {first['reason']}")
    for name, reason in table.attrs.get("unpublished_tasks", {}).items():
        raise ServerError(f"the task {name} was not published: {reason}")


def _study_runs(lab: Lab, file_or_name: str) -> tuple[list[int], str, str]:
    """The runs that fill a study's cells, its name and its title."""
    from openmeta.study.execution import StudyRunner
    from openmeta.study.file import read_study

    study = read_study(file_or_name)
    name = study.path.resolve().parent.name if study.path.stem == "study" else study.path.stem
    return StudyRunner(lab._store, lab._client, study).local_runs(), name, study.title


def _pulled(lab: Lab, run: int, is_remote: bool) -> int:
    if not is_remote:
        return run
    if (table := lab.pull_runs(runs=[run])).empty:
        raise InputError(f"run {run} of {lab._client.name} is on neither a classification nor a regression task")
    return int(table["run_id"].iloc[0])
