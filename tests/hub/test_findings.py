"""The untidy cases in which OpenML's own server code was seen to part from a simple hub."""

import io
import re

import pandas as pd
import pytest
import requests

from openmeta.data.arff import read_arff, write_arff
from openmeta.data.readers import dataset_from_frame
from openmeta.data.splits import make_splits
from openmeta.data.task import Task
from openmeta.exchange.wire import xml
from openmeta.exchange.wire.flows import FlowDescription, Parameter
from openmeta.hub.keys import create_key
from tests.hub.test_hub import call, upload_flow
from tests.servers import add_task, builtin

ACTIVATED = [">50K", "a b", "it's", "x,y", "50%", 'say "hi"', "back\\slash", "{b}", "R&D", "?x", "A", "a"]


def table(column="x", labels=("a", "b")):
    return pd.DataFrame(
        {column: [float(row) for row in range(60)], "class": pd.Categorical((list(labels) * 60)[:60], list(labels))}
    )


def upload_data(hub, frame, key="key", **fields):
    content = {"name": "d", "description": "d", "format": "arff", "default_target_attribute": "class", **fields}
    files = {"description": xml.document("data_set_description", content), "dataset": write_arff(frame, "d")}
    reply = call(hub, "data", key, "POST", **files)
    return reply if isinstance(reply, int) else xml.text(reply, "id")


def upload_task(hub, dataset_id, procedure=1, key="key"):
    inputs = {"source_data": dataset_id, "estimation_procedure": procedure, "target_feature": "class"}
    content = {"task_type_id": 1, "input": [{"@name": name, "#": value} for name, value in inputs.items()]}
    reply = call(hub, "task", key, "POST", description=xml.document("task_inputs", content))
    return reply if isinstance(reply, int) else xml.text(reply, "id")


def set_status(hub, dataset_id, status, key="key"):
    reply = call(hub, "data/status/update", key, "POST", data={"data_id": dataset_id, "status": status})
    return reply if isinstance(reply, int) else xml.text(reply, "status")


def upload_run(hub, **content):
    reply = call(hub, "run", method="POST", description=("run.xml", xml.document("run", content)))
    return reply if isinstance(reply, int) else xml.text(reply, "run_id")


@pytest.mark.parametrize(
    ("frame", "culprit"),
    [
        (table("größe"), "größe"),
        (table(labels=("café", "tea")), "café"),
        (table("x" * 65), "x" * 65),
        (table(labels=("a", "b" * 257)), "b" * 257),
    ],
    ids=["column", "label", "long column", "long label"],
)
def test_a_name_that_the_engine_cannot_report_leaves_a_dataset_in_preparation(hub, frame, culprit):
    new = upload_data(hub, frame)
    described = call(hub, f"data/{new}")
    assert xml.text(described, "status") == "in_preparation" and culprit in xml.text(described, "error")
    assert [call(hub, f"data/{part}/{new}") for part in ("features", "qualities")] == [274, 364]
    assert (upload_task(hub, new), set_status(hub, new, "active")) == (623, 696)
    assert new not in xml.texts(call(hub, "data/list"), "*/did")
    assert xml.texts(call(hub, "data/list/status/in_preparation"), "*/did") == [new]


def test_awkward_ascii_is_activated_and_parquet_holds_the_table_of_the_arff(hub):
    frame = table("x" * 64, ACTIVATED)
    frame["class"] = frame["class"].cat.set_categories(["unused", *ACTIVATED])
    described = call(hub, f"data/{upload_data(hub, frame)}")
    assert xml.text(described, "status") == "active" and described.find("error") is None
    arff, parquet = (requests.get(xml.text(described, name)).content for name in ("url", "parquet_url"))
    for served in (read_arff(arff, "d"), pd.read_parquet(io.BytesIO(parquet))):
        assert list(served["class"].cat.categories) == ["unused", *ACTIVATED]
        assert served.values.tolist() == frame.values.tolist()


def test_renaming_an_ignored_column_activates_the_dataset(hub):
    frame = table().assign(**{"n" * 65: 1.0})
    stuck = upload_data(hub, frame, ignore_attribute="n" * 65)
    assert upload_task(hub, stuck) == 623
    assert upload_task(hub, upload_data(hub, table())) == "3"


def test_the_hubs_own_data_is_served_whatever_its_names(hub):
    iris = builtin("iris")
    frame = iris.to_frame().rename(columns={iris.X.attributes[0].name: "größe"})
    dataset = dataset_from_frame(frame, iris.target.name, name="own")
    hub.store.tasks.add(Task(dataset, make_splits(dataset)), "own")
    assert xml.text(call(hub, "data/3"), "status") == "active"
    assert xml.text(call(hub, "data/features/3"), "feature/name") == "größe"


def test_a_private_dataset_is_refused_rather_than_shown(hub):
    assert upload_data(hub, table(), visibility="private") == 131
    assert call(hub, "data/3") == 111


def test_leave_one_out_takes_no_value_for_a_fold_above_0(hub):
    task_id = add_task(hub.store, procedure="loo", called="iris-loo")
    upload_flow(hub)

    def timed(**place):
        evaluation = {**{f"@{name}": value for name, value in place.items()}, "name": "usercpu_time_millis", "value": 1}
        return upload_run(hub, task_id=task_id, flow_id=1, output_data={"evaluation": evaluation})

    assert [timed(repeat=0, fold=1), timed(repeat=0, fold=0), timed()] == [216, "1", "2"]


def test_unlabelled_rows_are_split_too(hub):
    frame = table()
    frame.loc[[3, 10, 20, 41], "class"] = None
    described = call(hub, f"task/{upload_task(hub, upload_data(hub, frame))}")
    splits = requests.get(xml.text(described, "input/estimation_procedure/data_splits_url")).text
    assert sorted(map(int, re.findall(r"TEST,(\d+)", splits))) == list(range(60))


def test_a_parameter_comes_back_as_it_was_sent(hub):
    values = {"a": "NaN", "b": "Infinity", "c": "6.0", "d": '"NaN"', "e": "[NaN, null]"}
    flow = FlowDescription("a.B", "1", "text", parameters={name: Parameter() for name in values})
    upload_flow(hub, xml.document("flow", flow.content()))
    upload_run(hub, task_id=1, flow_id=1, parameter_setting=[{"name": k, "value": v} for k, v in values.items()])
    for path, element in (
        ("run/1", "parameter_setting"),
        ("setup/1", "parameter"),
        ("setup/list/flow/1", "*/parameter"),
    ):
        assert xml.texts(call(hub, path), f"{element}/value") == list(values.values())


def test_a_suite_is_found_by_id_and_alias(hub):
    study = {"alias": "ours", "main_entity_type": "task", "name": "S", "tasks": {"task_id": [2, 1]}}
    new = xml.text(call(hub, "study", method="POST", description=xml.document("study", study)), "id")
    call(hub, "study/status/update", method="POST", data={"study_id": new, "status": "active"})
    for name in (new, "ours"):
        assert xml.texts(call(hub, f"study/{name}"), "tasks/task_id") == ["2", "1"]


def test_a_deactivated_dataset_is_served_but_not_listed_and_takes_no_new_task(hub):
    ada, bob = (create_key(hub.store, name) for name in ("ada", "bob"))
    new = upload_data(hub, table(), ada)
    task_id = upload_task(hub, new, key=ada)
    assert [set_status(hub, new, "deactivated", key) for key in (bob, ada, ada)] == [693, "deactivated", 694]
    assert xml.text(call(hub, f"data/{new}", ada), "status") == "deactivated"
    assert call(hub, f"task/{task_id}", ada).tag == "task" and call(hub, f"task/list/data_id/{new}", ada) == 482
    assert (upload_task(hub, new, 2, ada), upload_data(hub, table(), bob)) == (623, 130)
    assert upload_data(hub, table(), ada) == new and upload_task(hub, new, 2, ada) == "4"
