"""Servers on loopback for the tests: hubs, OpenML's recorded replies, and a proxy that injects faults."""

import email
import gzip
import http.client
import json
import random
import re
import socket
import struct
import threading
import time
from contextlib import contextmanager
from fnmatch import fnmatch
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import urlsplit

import pytest

from openmeta.data.builtin import builtin_datasets
from openmeta.data.splits import make_splits
from openmeta.data.task import Task
from openmeta.exchange.client import Client, Patience
from openmeta.exchange.wire import xml
from openmeta.flows.resolve import resolve
from openmeta.flows.setup import Setup
from openmeta.hub.server import running_hub
from openmeta.runner.plan import plan
from openmeta.runner.run import RunOptions, run_cells
from openmeta.store.runs import Run
from openmeta.store.store import Store
from tests.shared_files import SHARED

RECORDED = SHARED / "openml/responses/recorded"
API = "/api/v1/xml/"
QUICK = Patience(first_pause=0.001, attempts=12, read=30, upload=30, outage=0, activation=0)
_FORWARDED_HEADERS = ("content-type", "x-openmeta-hub")
_ADDRESS = re.compile(rb"https?://[\w.:-]+(?=/+(data|api_splits)/)|(?<=parquet_url>)https?://[\w.:-]+")


class Request(NamedTuple):
    method: str
    path: str  # without the query
    query: str
    headers: dict
    body: bytes


class Reply(NamedTuple):
    body: bytes
    status: int = 200
    headers: tuple = ()
    sent: int | None = None  # bytes of the body after which the connection is closed


def error_reply(code, message="No"):
    return Reply(xml.document("error", {"code": code, "message": message}), 412)


def quick_client(address, key="key", **patience):
    return Client(address, key, Patience(**vars(QUICK) | patience))


class Server(ThreadingHTTPServer):
    """Answers with `respond(request)`; None resets the connection. `requests` keeps what it was asked."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, respond):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond, self.requests = respond, []
        self.address = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def pause_listening(self, seconds):
        """Refuse connections for a while, as a server does that restarts."""

        def listen_again():
            self.server_activate()
            self.__enter__()

        self.shutdown()
        self.socket.close()
        self.socket = socket.socket()
        self.server_bind()
        threading.Timer(seconds, listen_again).start()

    def paths(self, method="GET"):
        return [each.path.removeprefix(API) for each in self.requests if each.method == method]


class _Handler(BaseHTTPRequestHandler):
    def _handle(self):
        path, _, query = self.path.partition("?")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, re.sub("//+", "/", path), query, dict(self.headers), body)
        self.server.requests.append(request)
        reply = self.server.respond(request)
        try:
            if reply is None:
                self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                return self.connection.close()
            self.send_response(reply.status)
            for name, value in (("Content-Length", len(reply.body)), *reply.headers):
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body[: reply.sent])
        except OSError:  # The client has given up.
            pass

    do_GET = do_POST = do_DELETE = _handle

    def log_message(self, *_):
        pass


@contextmanager
def serving(replies, otherwise=Reply(b"<html>Not found</html>", 404)):
    """A server for `replies`, by path or by a path's beginning and `*`. File addresses in XML point back to it."""

    def respond(request):
        path = request.path.removeprefix(API)
        starts = (each for key, each in replies.items() if key.endswith("*") and path.startswith(key[:-1]))
        reply = replies.get(path) or next(starts, otherwise)
        reply = Reply(reply) if isinstance(reply, bytes) else reply
        is_xml = reply.body.lstrip().startswith(b"<")
        return reply._replace(body=_ADDRESS.sub(server.address.encode(), reply.body)) if is_xml else reply

    with Server(respond) as server:
        yield server


def recorded_task(folder):
    """A task's id and its replies, as its server once sent them, from a folder of ../shared/tasks."""
    folder = SHARED / "tasks" / folder
    task = (folder / "task.xml").read_bytes()
    task_id, data_id = (xml.identifier(xml.parse(task), path) for path in ("task_id", "input/data_set/data_set_id"))
    replies = {
        f"task/{task_id}": task,
        f"/api_splits/get/{task_id}/*": gzip.decompress((folder / "datasplits.arff.gz").read_bytes()),
    }
    if (folder / "description.xml").exists():
        description = (folder / "description.xml").read_bytes()
    else:  # A server always has one, since nothing else gives the file's address.
        content = {"id": data_id, "name": "unnamed", "url": "http://openml.org/data/download/1/data.arff"}
        description = xml.document("data_set_description", content)
    replies[f"data/{data_id}"] = description
    address = urlsplit(xml.text(xml.parse(description), "url")).path
    replies[address] = gzip.decompress((folder / "dataset.arff.gz").read_bytes())
    for kind, code in (("features", 272), ("qualities", 363)):
        file = folder / f"{kind}.xml"
        replies[f"data/{kind}/{data_id}"] = file.read_bytes() if file.exists() else error_reply(code)
    for run in sorted(folder.glob("runs/*")):
        replies[f"run/{run.name}"] = (run / "run.xml").read_bytes()
        url = xml.text(xml.parse(replies[f"run/{run.name}"]), "output_data/file[name='predictions']/url")
        replies[urlsplit(url).path] = gzip.decompress((run / "predictions.arff.gz").read_bytes())
    return task_id, replies


@cache
def exchanges():
    if not RECORDED.is_dir():
        return {}
    return {each["name"]: each["calls"] for each in json.loads((RECORDED / "exchanges.json").read_text())}


def recorded_reply(name, call=0):
    found = exchanges()[name][call]
    return Reply((RECORDED / found["reply"]).read_bytes(), found["status"])


def forward(address, request):
    """The reply of the server at `address`. The Host header stays, so its links lead back through the proxy."""
    connection = http.client.HTTPConnection(urlsplit(address).netloc, timeout=600)
    try:
        headers = {name: value for name, value in request.headers.items() if name != "Accept-Encoding"}
        connection.request(request.method, f"{request.path}?{request.query}", request.body or None, headers)
        response = connection.getresponse()
        kept = tuple(each for each in response.getheaders() if each[0].lower() in _FORWARDED_HEADERS)
        return Reply(response.read(), response.status, kept)
    finally:
        connection.close()


def proxy(address, latency=0.0):
    def respond(request):
        time.sleep(latency)
        return forward(address, request)

    return Server(respond)


class Altered(Server):
    """A proxy on which `changes[path]` takes the place of a reply: another reply, or a function of the true one."""

    def __init__(self, address):
        super().__init__(self._respond)
        self._upstream, self.changes = address, {}

    def _respond(self, request):
        path = request.path.removeprefix(API)
        change = next((each for pattern, each in self.changes.items() if fnmatch(path, pattern)), lambda reply: reply)
        return change(forward(self._upstream, request)) if callable(change) else change


class FaultyProxy(Server):
    """Fails a share of the requests, in each of the ways that OpenML does, and pages runs in a new order each time."""

    FAULTS = ("stall", "reset", "429", "503", "107", "html", "sentence", "cut", "short", "lost")

    def __init__(self, address, share=0.2, stall=0.0, seed=0):
        super().__init__(self._respond)
        self._upstream, self._share, self._stall, self._random = address, share, stall, random.Random(seed)
        self._listings = {}
        self.faults = []

    def _respond(self, request):
        if self._random.random() >= self._share:
            return self._shuffled(request)
        self.faults.append(fault := self.FAULTS[len(self.faults) % len(self.FAULTS)])
        early = {
            "reset": None,
            "429": Reply(b"Slow down", 429, (("Retry-After", "0"),)),
            "503": Reply(b"<html>Unavailable</html>", 503),
            "107": error_reply(107, "Database connection error."),
            "html": Reply(b"<!DOCTYPE html><html><body>Maintenance</body></html>"),
            "sentence": Reply(b"Database connection error. Usually due to high server load."),
        }
        if fault in early:
            return early[fault]
        reply = self._shuffled(request)
        time.sleep(self._stall if fault == "stall" else 0)
        half = len(reply.body) // 2
        return {"cut": reply._replace(sent=half), "short": reply._replace(body=reply.body[:half])}.get(fault)

    def _shuffled(self, request):
        paged = re.fullmatch(rf"({API}run/list.*)/limit/(\d+)/offset/(\d+)", request.path)
        if not paged:
            self._listings = {} if request.method != "GET" else self._listings
            return forward(self._upstream, request)
        if (rows := self._listings.get(paged[1])) is None:
            rows = []
            while True:
                path = f"{paged[1]}/limit/10000/offset/{len(rows)}"
                page = re.findall(
                    rb"(?s)<oml:run>.*?</oml:run>", forward(self._upstream, request._replace(path=path)).body
                )
                rows += page
                if len(page) < 10000:
                    break
            if len(rows) > int(paged[2]):
                self._listings[paged[1]] = rows
        page = self._random.sample(rows, len(rows))[int(paged[3]) :][: int(paged[2])]
        opening = f'<oml:runs xmlns:oml="{xml.NAMESPACE}">'.encode()
        return Reply(opening + b"".join(page) + b"</oml:runs>") if page else error_reply(512)


class Hub(NamedTuple):
    store: Store
    address: str


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "cache") as opened:
        yield opened


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """It has two tasks: 1 is on iris, which is numeric, and 2 on tic-tac-toe, which is nominal."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))  # Importing openml makes a folder there.
    with Store(tmp_path / "hub") as served, running_hub(served) as address:
        served.tasks.add_suite("pair", [add_task(served), add_task(served, "tic-tac-toe", "5x2")])
        yield Hub(served, address)


@pytest.fixture
def altered(hub, monkeypatch):
    """The commands' server and `lab`'s: the hub behind an `Altered`. Pauses between attempts are short."""
    monkeypatch.setattr(Client, "pause", lambda self, attempt: time.sleep(0.002))
    with Altered(hub.address) as server:
        monkeypatch.setenv("OPENMETA_SERVER", server.address)
        monkeypatch.setenv("OPENMETA_API_KEY", "key")
        monkeypatch.setenv("OPENMETA_CACHE", str(hub.store.folder.with_name("lab")))
        yield server


@pytest.fixture
def client(hub):
    with quick_client(hub.address) as opened:
        yield opened


def form_parts(request):
    """The fields and files of a multipart request, as bytes."""
    message = email.message_from_bytes(f"Content-Type: {request.headers['Content-Type']}\n\n".encode() + request.body)
    parts = message.get_payload() if message.is_multipart() else []
    return {part.get_param("name", header="content-disposition"): part.get_payload(decode=True) for part in parts}


@cache
def xsd(kind):
    from lxml import etree

    name = {"flow": "implementation"}.get(kind, kind)
    schema = etree.XMLSchema(file=str(SHARED / f"openml/xsd/openml.{name}.upload.xsd"))
    return lambda document: schema.validate(etree.fromstring(document))


@cache
def builtin(name):
    return next(dataset for dataset in builtin_datasets() if dataset.name == name)


def add_task(store, name="iris", procedure="1x10", called=None):
    return store.tasks.add(Task(builtin(name), make_splits(builtin(name), procedure)), called or name)


def run_flows(store, task_ids, *flows):
    """The ids of the runs, by flow and then by task."""
    resolved = [resolve(flow) for flow in flows]
    run_cells(store, plan(store, task_ids, resolved).missing, RunOptions(jobs=1))
    return plan(store, task_ids, resolved).stored


def add_results(store, tasks, setups, first=0):
    """Made-up scores of a Weka-like flow on tasks without data: every setup on every task."""
    with store.transaction():
        task_ids = [store.tasks.stub("", f"set-{each}", f"set-{each}") for each in range(tasks)]
        numbers = range(first, first + setups)
        made = [
            Setup(
                "other.Learner",
                f"other.Learner(M={number})",
                "Other_1",
                {"C": number / 8 + 0.0625, "M": number, "U": number % 2 == 0, "kernel": "rbf"},
            )
            for number in numbers
        ]
        store.runs.put_many(
            [
                Run(
                    task_id,
                    setup_id,
                    "made up",
                    measures={"accuracy": (number * 7919 + at * 104729) % 100_003 / 100_003},
                )
                for number, setup_id in zip(numbers, store.setups.add_many(made), strict=True)
                for at, task_id in enumerate(task_ids)
            ]
        )
    return task_ids
