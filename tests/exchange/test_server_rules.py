"""Publishing keeps the official server's rules, which the hub has too."""

import math
import re
from dataclasses import replace
from tempfile import mkdtemp

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.dummy import DummyClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.tree import DecisionTreeClassifier

from openmeta import Lab
from openmeta.data.table import Attribute, Table
from openmeta.data.task import Dataset
from openmeta.exchange.client import Client, Patience
from openmeta.exchange.incoming import FlowReader
from openmeta.exchange.outgoing import as_own_flow, as_shared_flow
from openmeta.exchange.remote_flows import keep_flow
from openmeta.exchange.rerun import rebuild_flow
from openmeta.exchange.wire import xml
from openmeta.exchange.wire.runs import RunDescription, read_run
from openmeta.flows.resolve import resolve
from openmeta.store.store import Store
from tests.servers import error_reply


def frame(column="size", labels=("a", "b"), target="class"):
    return pd.DataFrame({column: np.arange(20) / 2, target: pd.Categorical([labels[0]] * 12 + [labels[1]] * 8, labels)})


@pytest.mark.parametrize(
    ("data", "offer"),
    [
        (frame("größe"), "'größe' as 'grosse'"),
        (frame(labels=("café", "日本")), "'café' as 'cafe', '日本' as 'u65e5u672c'"),
        (frame(labels=("é", "e")), "'é' as 'e_2'"),
        (frame("x" * 65), f"as '{'x' * 64}'"),
        (frame(target="the class"), "'the class' as 'the_class'"),
    ],
)
def test_names_that_the_server_cannot_process_are_respelled_on_request(altered, lab, command, tmp_path, data, offer):
    (accuracy,) = lab.run(lab.add(data, data.columns[-1], name="mine"), "stump", jobs=1)["accuracy"]
    outcome = command("publish", "--dataset", "mine")
    assert outcome.status == 1 and offer in outcome.err and not altered.requests
    assert command("publish", "--dataset", "mine", "--respell").status == command("audit", 1).status == 0
    assert lab.sql("SELECT server_accuracy FROM publications").values.tolist() == [[pytest.approx(accuracy)]]
    assert lab.publish(lab.run("mine", "zeror", jobs=1))["state"].tolist() == ["scored"]


@given(
    st.lists(st.text(max_size=70), min_size=2, max_size=5, unique=True), st.lists(st.text(), unique=True, min_size=1)
)
def test_respelled_names_are_distinct_and_keep_the_rules(names, labels):
    from openmeta.exchange.wire.spelling import respelled, respellings

    target, *attributes = (Attribute(name, (*labels, "é" * 300, "è" * 300)) for name in names)
    dataset = respelled(Dataset("d", Table(np.zeros((0, len(attributes))), tuple(attributes), target), np.zeros(0)))
    columns = [*dataset.X.attributes, dataset.target]
    assert len({each.name for each in columns}) == len(names) and len(set(dataset.classes)) == len(labels) + 2
    assert all(re.fullmatch("[ -~]{1,64}", each.name) for each in columns) and not respellings(dataset)
    assert all(re.fullmatch("[ -~]{1,256}", each) for each in dataset.classes)


@pytest.mark.parametrize("error", ["Problem validating features", ""])
def test_a_dataset_that_is_not_activated_fails_the_command_with_the_servers_reason(
    altered, lab, command, monkeypatch, error
):
    def unprocessed(reply):
        said = f"<oml:error>{error}</oml:error><oml:status>in_preparation".encode()
        return reply._replace(body=reply.body.replace(b"<oml:status>active", said))

    if not error:
        monkeypatch.setattr(Client.__init__, "__defaults__", (None, None, Patience(activation=0.05)))
    lab.run(lab.add(frame(), "class", name="mine"), "zeror", jobs=1)
    altered.changes = {"task": error_reply(623), "data/3": unprocessed}
    outcome = command("publish", "--dataset", "mine")
    assert outcome.status == 1 and (error or "not yet activated") in outcome.err.splitlines()[-1]
    assert lab.sql("SELECT state FROM publications")["state"].tolist() == ["rejected" if error else "queued"]


def test_unlabelled_rows_are_refused_before_the_first_upload(altered, lab, command):
    data = frame()
    lab.add(data, "class", name="whole", suite="both")
    data.loc[3, "class"] = None
    lab.run(lab.add(data, "class", name="gaps", suite="both"), "zeror", jobs=1)
    for line in ("publish --dataset whole --dataset gaps", "publish-suite both"):
        outcome = command(*line.split())
        assert outcome.status == 1 and "1 of its rows have no label" in outcome.err and not altered.requests


def test_a_leave_one_out_run_is_published_with_its_whole_time(hub, altered, lab):
    results = lab.run(lab.add(frame(), "class", name="mine", procedure="loo"), "zeror", jobs=1)
    assert lab.publish(datasets=["mine"])["state"].tolist() == ["scored"]
    assert hub.store.value("SELECT cpu_seconds FROM results") == pytest.approx(results["cpu_seconds"].item())


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(SimpleImputer(), MinMaxScaler((-1, 1)), DecisionTreeClassifier()),
        GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1, 2]}, cv=2),
    ],
    ids=["imputer", "search"],
)
@pytest.mark.parametrize("has_expression", [True, False])
def test_a_run_with_a_nan_parameter_runs_again(altered, lab, command, tmp_path, estimator, has_expression):
    (remote_id,) = lab.publish(lab.run(1, [estimator], jobs=1))["remote_id"]
    if not has_expression:  # As when another client made the setup.
        altered.changes = {"run/1": lambda reply: reply._replace(body=reply.body.replace(b"setup_string", b"other"))}
    outcome = command("rerun", remote_id, "--remote", "--cache", tmp_path / "other", "--format", "json")
    assert outcome.status == 0, outcome.err
    with Lab(tmp_path / "other") as other:
        theirs, ours = other.sql("SELECT accuracy FROM results")["accuracy"]
    assert theirs == pytest.approx(ours)


AWKWARD = st.sampled_from(
    ["NaN", "nan", "Infinity", "true", "None", "null", "5", "[1]", '["a"]', '"a"', "{}", " a ", ""]
)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | AWKWARD
VALUES = SCALARS | st.lists(SCALARS, max_size=2) | st.dictionaries(st.text(max_size=3), SCALARS, max_size=2)


def numbered(flow, ids):
    return replace(flow, id=next(ids), components={name: numbered(each, ids) for name, each in flow.components.items()})


@pytest.mark.parametrize("describe", [as_own_flow, lambda setup: as_shared_flow(setup, False)], ids=["ours", "shared"])
def test_every_parameter_value_survives_the_round_trip(tmp_path, monkeypatch, describe):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))

    def check(value):
        # A store of its own, since one setup stands for a container and for the text that spells it.
        with Store(mkdtemp(dir=tmp_path)) as store:
            check_in(store, value)

    def check_in(store, value):
        outgoing = describe(resolve(DummyClassifier(constant=value)).setup)
        flow = numbered(outgoing.flow, iter(range(1, 99)))
        sent = xml.document("run", RunDescription(1, 1, outgoing.settings(flow)).content())
        setup_id = store.setups.add(FlowReader(flow).setup(read_run(xml.parse(sent)).settings))
        keep_flow(store, "server", flow, setup_id)
        back = rebuild_flow(store, setup_id).estimator.constant
        assert repr(dict(sorted(back.items())) if type(back) is dict else back) == repr(
            dict(sorted(value.items())) if type(value) is dict else value
        )

    for each in (math.nan, -math.inf, "NaN", "[1]", ["5"], [math.nan], 2**70, -0.0):
        check(each)
    given(VALUES)(check)()


def test_a_suite_is_published_with_one_command_and_pulled_by_its_id(hub, altered, lab, command, tmp_path):
    lab.add(frame(), "class", name="first", suite="bench")
    lab.add(frame("other"), "class", name="second", suite="bench", procedure="5x2")
    assert "first, second" in command("publish-suite", "bench", "--dry-run").err and not altered.requests
    outcome = command("publish-suite", "bench", "--alias", "pair")
    assert "a study of other tasks" in outcome.err and not altered.paths("POST")
    suite_id = command("publish-suite", "bench").out.strip()
    lab.add(frame("third"), "class", name="third", suite="bench")
    assert str(lab.publish_suite("bench")) == suite_id and altered.paths("POST").count("data") == 3
    hashes = "SELECT task_hash FROM tasks ORDER BY task_id"
    with Lab(tmp_path / "other") as other:
        assert len(other.pull_suite(int(suite_id))) == 3 and other.sql(hashes).equals(lab.sql(hashes))
    assert command("unpublish", "--study", suite_id).status == 0


def test_check_server_tries_a_suite_a_non_ascii_dataset_and_leave_one_out(hub, altered, command):
    def results(outcome):
        return dict(line.split(",")[:2] for line in outcome.out.strip().splitlines())

    checks = ["non-ASCII dataset", "leave-one-out", "publishing a suite"]
    outcome = command("check-server", "--write", "--format", "csv")
    assert outcome.status == 0 and [results(outcome)[each] for each in checks] == ["ok"] * 3
    altered.changes = {"run": error_reply(216), "study": error_reply(1033)}
    outcome = command("check-server", "--write", "--format", "csv")
    assert outcome.status == 1 and [results(outcome)[each] for each in checks] == ["ok", "differs", "differs"]
    assert [len(hub.store.sql(f"SELECT * FROM {view}")) for view in ("tasks", "suites", "results")] == [2, 2, 0]
