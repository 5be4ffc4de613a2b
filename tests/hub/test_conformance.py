"""The requests that openml-python once sent to OpenML's own server code, sent again in order to an empty hub."""

import json
import re

import pytest
import requests

from openmeta.exchange.wire import xml
from openmeta.exchange.wire.runs import as_measures, read_run
from openmeta.hub.errors import _MESSAGES
from openmeta.hub.file_ids import file_id
from openmeta.hub.keys import create_key
from openmeta.hub.server import running_hub
from openmeta.store.store import Store
from tests.servers import API, RECORDED, exchanges
from tests.shared_files import needs_shared

pytestmark = needs_shared

# docs/hub.md gives these differences. Any other fails the test, and so does one of these that has gone.
OTHER_ANSWER = {
    "datasets are processed and runs scored at once": (
        "data-features-unprocessed data-qualities-unprocessed task-upload-inactive-data evaluation-list-unevaluated"
    ),
    "no regression": "task-get-regression sklearn-regression-upload sklearn-regression-scored",
    "no curation and no JSON": "data-edit data-fork json-error json-evaluation-list",
    "its database was not down": "database-down database-down-file",
}
# These came from another database, in which the same ids meant other flows.
NOT_REPLAYED = re.compile(r"weka-.*")
FILE_IDS = {"/3/iris": f"/{file_id('dataset', 3)}/iris", "/20/predictions": f"/{file_id('predictions', 7)}/predictions"}


class Replay:
    def __init__(self, store, address):
        self.store, self.address, self.session = store, address, requests.Session()
        self.keys = [create_key(store, "Test User"), create_key(store, "Another")]

    def send(self, call, key):
        path = call["path"]
        for theirs, ours in FILE_IDS.items():
            path = path.replace(theirs, ours)
        query, form = (
            {name: key if value == "API_KEY" else value for name, value in call.get(part, {}).items()}
            for part in ("query", "form")
        )
        files = {
            name: (part["filename"], (RECORDED / part["file"]).read_bytes())
            for name, part in call.get("parts", {}).items()
        }
        return self.session.request(call["method"], self.address + path, params=query, data=form, files=files)

    def upload(self, kind, description, **files):
        parts = {name: (f"{name}.arff", content) for name, content in {"description": description, **files}.items()}
        reply = self.session.post(self.address + API + kind, data={"api_key": self.keys[0]}, files=parts)
        assert reply.status_code == 200, reply.text

    def dataset(self, name):
        content = {"name": name, "description": name, "format": "arff", "default_target_attribute": "class"}
        arff = (RECORDED.parent / "public" / name / "dataset.arff").read_bytes()
        self.upload("data", xml.document("data_set_description", content), dataset=arff)

    def task(self, dataset, procedure, task_type=1):
        inputs = {"source_data": dataset, "estimation_procedure": procedure, "target_feature": "class"}
        content = {"task_type_id": task_type, "input": [{"@name": name, "#": value} for name, value in inputs.items()]}
        self.upload("task", xml.document("task_inputs", content))

    def skip_ids(self, table, last):
        self.store.database.write("UPDATE sqlite_sequence SET seq = ? WHERE name = ?", (last, table))

    def prepare(self, name):
        """What happened between the recorded exchanges, as far as later ones depend on it."""
        if name == "data-get-unprocessed":
            self.dataset("anneal")
            self.dataset("balance-scale")
        elif name == "task-list":
            for arguments in ((3, 2), (3, 6), (3, 25), (3, 13, 3), (1, 1)):
                self.task(*arguments)
            self.skip_ids("task", 8)
        elif name == "sklearn-curve-upload":
            self.skip_ids("run", 4)
            self.skip_ids("hub_setup", 4)
        elif name == "edge-disagree-upload":
            sent = [
                (RECORDED / f"run-upload.sent-{part}").read_bytes() for part in ("description.xml", "predictions.arff")
            ]
            for value in (b"6", b"1", b"2", b"3"):
                self.upload("run", sent[0].replace(b"value>6<", b"value>" + value + b"<"), predictions=sent[1])
        elif name == "edge-nan-upload":
            self.skip_ids("run", 17)


@pytest.fixture(scope="module")
def replies(tmp_path_factory):
    """For each exchange, its calls with the hub's replies."""
    with Store(tmp_path_factory.mktemp("hub")) as store, running_hub(store) as address:
        replay, found = Replay(store, address), {}
        for name, calls in exchanges().items():
            if not NOT_REPLAYED.fullmatch(name):
                replay.prepare(name)
                key = {"run-delete-not-owned": replay.keys[1], "auth-wrong-key-get": "wrong"}.get(name, replay.keys[0])
                found[name] = [(call, replay.send(call, key)) for call in calls]
            if name == "task-upload-inactive-data":  # The hub took it, which would shift every later id.
                replay.send({"method": "DELETE", "path": API + "task/1", "query": {"api_key": "API_KEY"}}, key)
                replay.skip_ids("task", 0)
        return found


def recorded(call):
    return (RECORDED / call["reply"]).read_bytes()


def answer(status, body):
    """The status, the top element, and an error's code or an upload's id."""
    if not re.match(rb"\s*(<\?xml[^>]*>\s*)?<oml:", body):
        return status, b"@" in body, body[:1] == b"{" and body[:9]
    reply = xml.parse(body)
    return status, reply.tag, *(xml.text(reply, name) for name in ("code", "id", "run_id", "exists", "linked_entities"))


def shape(element, path=""):
    path += element.tag
    return {path, *(f"{path}@{name}" for name in element.attrib)}.union(*(shape(each, path + "/") for each in element))


def test_status_code_and_ids_are_the_real_servers(replies):
    differing = {
        name
        for name, calls in replies.items()
        for call, reply in calls
        if answer(call["status"], recorded(call)) != answer(reply.status_code, reply.content)
    }
    assert differing == set(" ".join(OTHER_ANSWER.values()).split()) and len(replies) == 158


def test_each_error_has_the_real_servers_words():
    theirs = json.loads((RECORDED.parent / "error-codes.json").read_bytes())
    assert {code: theirs[str(code)].strip() for code in _MESSAGES} == _MESSAGES


def test_replies_have_every_element_of_the_real_servers(replies):
    absent = set()
    for name, calls in replies.items():
        for call, reply in calls:
            if (
                call["status"] == 200
                and call["reply"].endswith(".xml")
                and name not in " ".join(OTHER_ANSWER.values()).split()
            ):
                assert reply.headers["Content-Type"] == call["content_type"]
                absent |= shape(xml.parse(recorded(call))) - shape(xml.parse(reply.content))
    assert absent == set()


def test_runs_are_scored_or_rejected_as_on_the_real_server(replies):
    names = [name for name in replies if name.endswith("-scored") and "regression" not in name] + ["run-get"]
    compared = 0
    for name in names:
        ((call, reply),) = replies[name]
        theirs, ours = (read_run(xml.parse(body)) for body in (recorded(call), reply.content))
        assert bool(theirs.error) == bool(ours.error), name
        (pooled, folds), (our_pooled, our_folds) = (
            as_measures(run.evaluations, "classification") for run in (theirs, ours)
        )
        assert our_pooled == pytest.approx(pooled, abs=1e-5) and our_folds.keys() == folds.keys(), name
        for key, values in folds.items():
            assert our_folds[key] == pytest.approx(values, abs=1e-5), (name, key)
        compared += len(pooled)
    assert compared > 80


@pytest.mark.parametrize("name", ["run-list", "run-list-show-errors", "evaluation-list", "evaluation-list-per-fold"])
def test_listings_hold_the_same_runs(replies, name):
    call, reply = replies[name][0]
    theirs, ours = ({*xml.texts(xml.parse(body), "*/run_id")} for body in (recorded(call), reply.content))
    assert ours == theirs - {"17"}  # Its upload was not recorded.


def test_splits_are_the_real_servers(replies):
    pairs = [
        pair for name in ("cv10", "cv5x2", "holdout", "curve", "anneal") for pair in replies[f"task-get-{name}"][-1:]
    ]
    for call, reply in pairs:
        theirs, ours = (re.findall(rb"(?m)^T[A-Z]+,[\d,]+", body) for body in (recorded(call), reply.content))
        assert theirs and sorted(theirs) == sorted(ours)
