"""The whole loop on the built-in suite, with a hub on loopback in the place of openml.org."""

import logging
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from openmeta.data.builtin import BUILTIN_GROUPS, builtin_datasets, builtin_regression_dataset
from openmeta.data.splits import make_splits
from openmeta.data.task import Task
from openmeta.errors import InputError, MissingExtra, needing_extra
from openmeta.hub.keys import create_key
from openmeta.importing.own_data import add_tasks
from openmeta.lab import Lab
from openmeta.store.outputs import HIDDEN_RECORD, Outputs, written_together
from openmeta.store.store import Store
from openmeta.study.report import Report, Section, report_outputs, write_report

logger = logging.getLogger(__name__)

_FLOWS = ["j48", "oner", "zeror"]
_REGRESSION_FLOWS = ["knn(k=10)", "extra_trees", "zeror"]
_READER = "demo-cache"
_TITLE = "When does a decision tree beat a single rule?"
_SHARED = (
    "One cache pulled the built-in tasks from a hub, ran C4.5 (j48), OneR and ZeroR on their folds, and published the "
    "runs. A second cache pulled those runs, ran nothing itself, and made this report."
)
_ALONE = "C4.5 (j48), OneR and ZeroR ran on the folds of the built-in tasks."


def run_demo(folder: Path, force: bool = False) -> Path:
    """Return the report's path. The reader's cache stays beside it, to be queried."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; the demo needs a folder for its report")
    cache = Outputs(folder / _READER, force, partial(_unrecorded_cache, folder))
    cache.check(_files(cache.folder))
    report_outputs(folder, force).check(["report.md", "report.html"])
    with TemporaryDirectory() as scratch:
        try:
            _share(Path(scratch))
            method = _SHARED
        except MissingExtra as error:
            logger.info("%s. Without it, the demo runs %s and three regressors here", error, ", ".join(_FLOWS))
            with Lab(Path(scratch, _READER)) as reader:
                _run(reader, *(list(map(reader._store.tasks.name, ids)) for ids in _add_tasks(reader._store)))
            method = _ALONE
        with Lab(Path(scratch, _READER)) as reader:
            report = _report(reader, method)
        cache.check(_files(cache.folder))
        path = write_report(report, folder, force=force)
        shutil.rmtree(cache.folder, ignore_errors=True)
        cache.write({name: Path(scratch, _READER, name).read_bytes() for name in _files(Path(scratch, _READER))})
    logger.info("%s", report.sections[0].result and report.sections[0].result.summary)
    logger.info("to go on with these results: openmeta --cache %s list runs", folder / _READER)
    return path


def _share(scratch: Path) -> None:
    """Fill the reader's cache by way of a hub."""
    with needing_extra("hub", "publishing to a hub of its own"):
        from openmeta.hub.server import running_hub

    with Store(scratch / "hub") as hub, running_hub(hub) as address:
        task_ids, regression_ids = _add_tasks(hub)
        all_ids = task_ids + regression_ids
        logger.info("1/5 a hub at %s serves the %d built-in tasks", address, len(all_ids))
        with Lab(scratch / "author", address, create_key(hub, "demo")) as author:
            logger.info("2/5 one cache pulls them by id, and runs %s, and three regressors", ", ".join(_FLOWS))
            runs = _run(author, task_ids, regression_ids)
            logger.info("3/5 it publishes the %d runs", len(runs))
            author.publish(runs)
        with Lab(scratch / _READER, address, create_key(hub, "reader")) as reader:
            logger.info("4/5 a second cache pulls the tasks and those runs")
            reader.pull_tasks(all_ids)
            reader.pull_runs(tasks=all_ids)
    logger.info("5/5 it compares j48 with oner, and learns the meta-tree")


def _add_tasks(store: Store) -> tuple[list[int], list[int]]:
    """Return the ids of the built-in tasks of classification, and of regression."""
    task_ids = add_tasks(store, [(Task(each, make_splits(each)), {}) for each in builtin_datasets()], "built-in")
    numeric = builtin_regression_dataset()
    return task_ids, add_tasks(store, [(Task(numeric, make_splits(numeric)), {})], "built-in-regression")


def _run(lab: Lab, tasks: Sequence[int | str], regression_tasks: Sequence[int | str]) -> pd.DataFrame:
    return pd.concat([lab.run(tasks, _FLOWS), lab.run(regression_tasks, _REGRESSION_FLOWS)])


def _files(cache: Path) -> list[str]:
    """Return all that would be lost with a cache. An empty log holds nothing, and a reader may have left it."""
    paths = [path for path in cache.rglob("*") if path.is_file() and path.stat().st_size]
    return [path.relative_to(cache).as_posix() for path in paths if path.name not in (HIDDEN_RECORD, "openmeta.db-shm")]


def _unrecorded_cache(folder: Path) -> list[str]:
    """Return the files that an earlier demo made before its report, which then has no record."""
    page = folder / "report.md"
    if (folder / _READER / HIDDEN_RECORD).exists() or not (page.is_file() and _TITLE.encode() in page.read_bytes()):
        return []
    names = written_together(folder, [f"{_READER}/{name}" for name in _files(folder / _READER)], [page.name])
    return [name.removeprefix(f"{_READER}/") for name in names]


def _report(reader: Lab, method: str) -> Report:
    store = reader._store
    for task_id in store.tasks.select():
        if group := BUILTIN_GROUPS.get(store.tasks.dataset_name(task_id)):
            store.tasks.set_properties(task_id, {"group": group})
    results = {name: reader.analyze(name, "j48", "oner") for name in ("versus", "meta-tree")}
    results["regression"] = reader.analyze("compare", builtin_regression_dataset().name)
    return Report(
        title=_TITLE,
        description=method,
        answer="",
        lead=0,
        facts=[],
        cautions=[
            "A dozen datasets only illustrate the method: they are too few to support a conclusion. "
            "`openmeta study j48-vs-oner` asks the same question of many more."
        ],
        sections=[Section(name, result.title, None, result) for name, result in results.items()],
        runs=reader.sql("SELECT * FROM results"),
    )
