"""The same words name the same runs in `analyze`, `export`, `delete` and `publish`."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from openmeta import InputError, Lab
from openmeta.analysis.runs import named_runs
from openmeta.analysis.scope import Scope
from openmeta.lookup.flows import flow_names
from tests.servers import hub  # noqa: F401
from tests.toy import toy_task

TASKS = [1, 2, 3]
SETUPS = ["zeror", "oner", "oner(min_bucket=3)", "stump"]
# Each name, with the setups that it means.
NAMES = {
    "zeror": {"zeror"},
    "oner": {"oner", "oner(min_bucket=3)"},
    "OneR": {"oner", "oner(min_bucket=3)"},
    "oner()": {"oner"},
    "oner(min_bucket=6)": {"oner"},
    "oner( B = 3 )": {"oner(min_bucket=3)"},
    "stump": {"stump"},
}
CELLS = [(task, setup) for task in TASKS for setup in SETUPS]


@pytest.fixture(autouse=True)
def third_task(hub):  # noqa: F811
    hub.store.tasks.add(toy_task(procedure="10"), "toy")


def some(values, least=0):
    return st.lists(st.sampled_from(values), min_size=least, unique=True)


def ids_of(command):
    try:
        return set(command())
    except InputError as error:
        assert any(words in str(error) for words in ("no run", "no local run", "nothing to publish")), error
        return set()


def test_the_commands_name_the_same_runs(hub, tmp_path):  # noqa: F811
    with Lab(tmp_path / "all", hub.address, "key") as full:
        every_run = full.run(TASKS, SETUPS, jobs=1)

    @settings(max_examples=20)
    @given(some(CELLS, 1), some(CELLS), some(TASKS, 1), some(TASKS), st.booleans(), some(list(NAMES)))
    def check(local, imported, members, tasks, by_suite, flows):
        with TemporaryDirectory() as folder, Lab(Path(folder, "cache"), hub.address, "key") as lab:
            lab.import_cache(full.cache)
            store, expected = lab._store, set()
            store.tasks.add_suite("some", [store.tasks.find(task) for task in members])
            for run_id, task, setup in lab.sql("SELECT run_id, task, setup FROM results").to_numpy().tolist():
                is_named = not (tasks or by_suite) or int(task) in [*tasks, *members * by_suite]
                if (int(task), setup) in imported:
                    store.runs.put(replace(store.runs.load(run_id), origin="paper"))
                if (int(task), setup) not in local:
                    store.runs.delete([run_id])
                elif is_named and (not flows or any(setup in NAMES[name] for name in flows)):
                    expected.add(run_id)
            place = {"tasks": tasks or None, "suite": "some" if by_suite else None}
            words = place | {"flows": flows or None, "origin": "local"}

            def analysed():
                scope = Scope(store, tasks=tasks, suite=place["suite"], origin="local")
                for name in flows or [None]:
                    yield from ids_of(lambda: named_runs(scope, flow_names(name or []), defaults=False).run_ids)  # noqa: B023

            def exported():
                return pd.read_csv(*lab.export(Path(folder, "runs.csv"), **words))["run_id"]

            assert set(analysed()) == ids_of(exported) == expected
            assert ids_of(lambda: lab.publish(**place, flows=flows or None, dry_run=True)["run_id"]) == expected
            try:
                assert set(lab.delete_runs(**words, dry_run=True)["run_id"]) == expected
            except InputError:
                assert tasks and by_suite, "only the ambiguous form is refused"

    assert len(every_run) == len(CELLS)
    check()


def test_a_ranking_reads_the_runs_that_an_export_writes(hub, tmp_path):  # noqa: F811
    with Lab(tmp_path / "lab", hub.address) as lab:
        lab.run(TASKS, SETUPS, jobs=1)
        lab._store.tasks.add_suite("some", [lab._store.tasks.find(1)])
        words = {"suite": "some", "tasks": [2], "flows": ["oner", "zeror"]}
        exported = pd.read_csv(*lab.export(tmp_path / "runs.csv", **words))
        assert set(exported["run_id"]) == set(lab.analyze("ranking", pick="median", **words).run_ids)
        assert set(exported["task"]) == {1, 2}
        with pytest.raises(InputError, match="--task"):
            lab.delete_runs(**words)
