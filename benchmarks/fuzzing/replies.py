"""A server's replies, from the status line to the parsers and what is made of their results.

The client's transport is replaced, so no address in a reply is ever connected to.
"""

import copy
import gzip
import io
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd
from requests.adapters import HTTPAdapter
from urllib3 import HTTPResponse

from benchmarks.fuzzing import arff, flows
from benchmarks.fuzzing.mutation import NUMBERS, Case, awkward, mutated
from openmeta.data.arff import read_arff, write_arff
from openmeta.data.predictions import Predictions
from openmeta.data.readers import dataset_from_frame
from openmeta.data.splits import make_splits, splits_from_frame, splits_to_frame
from openmeta.data.task import Task
from openmeta.exchange.client import Client, Patience
from openmeta.exchange.incoming import FlowReader, names_of
from openmeta.exchange.outgoing import IDENTITY
from openmeta.exchange.remote_flows import read_flow_list
from openmeta.exchange.search import read_task_list
from openmeta.exchange.uploads import existing_id
from openmeta.exchange.wire import runs, tasks, xml
from openmeta.exchange.wire.flows import FlowDescription, Parameter, Setting, read_flow, read_settings, read_setups
from openmeta.exchange.wire.predictions import read_predictions, write_predictions
from openmeta.exchange.wire.schemas import validate
from openmeta.exchange.wire.traces import TraceRow, read_trace, read_trace_file, write_trace_file
from openmeta.measures.scores import score
from openmeta.store.store import Store

RECORDED = Path(__file__).resolve().parents[3] / "shared/openml/responses"
ADDRESS = "http://127.0.0.1:9"
WORDS = [*"<>/&=\"'", "<oml:id>", "</oml:id>", "<![CDATA[", "]]>", "<!--", "<!DOCTYPE a>", "&#0;", "&#xD800;", "&a;"]
WORDS += [f'<?xml version="1.0" encoding="{name}"?>' for name in ("utf-16", "latin-1", "utf-7", "idna", "hex", "x")]
_JSON = ["[]", "{}", '["1"]', '"\\ud800"', "[" * 3000, '{"flow": 1, "expression": [], "default": 2}', '"\\u0000"']
_HEADERS = {
    "Content-Encoding": ["gzip", "deflate", "gzip, gzip", "br"],
    "Content-Length": NUMBERS,
    "Retry-After": [*NUMBERS, "Fri, 31 Dec 99999 23:59:59 GMT", "1 Jan 0 00:00 +9999"],
    "Location": ["/", "//", "http://[", "http://127.0.0.1:99999", "http://\xff", "http://127.0.0.1:9/%", "x:y"],
    "Set-Cookie": ["a=b; Max-Age=x", "a=\xff; Expires=1"],
}
_OWN_REPLIES = {
    "flow": FlowDescription(
        "openmeta.j48", "1", "d", {IDENTITY: Parameter("{}"), "m": Parameter("2", "flag")}, id=1, dependencies="j48=1"
    ).content(),
    "run": runs.RunDescription(1, 2, [Setting(2, "m", "3")], evaluations=[runs.Evaluation("kappa", 1, 0, 0)]).content(),
    "error": {"code": 372, "message": "No results", "additional_information": "none"},
}


class Transport(HTTPAdapter):
    def __init__(self, body: bytes, status: int, headers: dict[str, str]) -> None:
        super().__init__()
        self.body, self.status, self.headers = body, status, headers

    def send(self, request: Any, *_: Any, **__: Any) -> Any:
        reply = HTTPResponse(io.BytesIO(self.body), self.headers, self.status, preload_content=False)
        return self.build_response(request, reply)


def cases(random: Random) -> Iterator[Case]:
    flows.allow_listed_paths_only()
    with TemporaryDirectory() as folder, Store(folder) as store:
        readers = _xml_readers(store, random) | _file_readers()
        seeds = _seeds(readers)
        print(f"{sum(map(len, seeds.values()))} seeds of {len(seeds)} kinds", flush=True)
        while True:
            kind = random.choice(sorted(seeds))
            body, is_file = random.choice(seeds[kind]), kind.endswith(".arff")
            if random.random() < 0.7:
                body = _changed_cells(random, body) if is_file else _changed_tree(random, body)
            else:
                body = mutated(random, body, seeds[kind], arff.WORDS if is_file else WORDS)
            status, headers = 412 if kind == "error" else 200, {}
            if random.random() < 0.1:
                name = random.choice(sorted(_HEADERS))
                status = random.choice({"Retry-After": [429, 503], "Location": [302]}.get(name, [200, 204, 404, 500]))
                headers = {name: random.choice(_HEADERS[name])}
                if name == "Content-Encoding":
                    body = mutated(random, gzip.compress(body, mtime=0), [body], WORDS)
            note = f"{kind} {status} {json.dumps(headers)}\n".encode()
            yield note + body, partial(_request, Transport(body, status, headers), kind, readers[kind])


def _request(transport: Transport, kind: str, read: Callable[[Any], object]) -> object:
    with Client(ADDRESS, "key", Patience(attempts=1)) as client:
        client._session.adapters.update(dict.fromkeys(client._session.adapters, transport))
        if kind.endswith(".arff"):
            return client.download(ADDRESS, "the file", lambda body: read(read_arff(body)))
        return client.get("it", kind.removesuffix(" upload"), read)


def _xml_readers(store: Store, random: Random) -> dict[str, Callable[[Any], object]]:
    def flow(reply: Element) -> None:
        described = read_flow(reply)
        read_flow(xml.parse(xml.document("flow", described.content())))
        names_of(described.name)
        parts = [
            (part.id, name, each.default) for _, part in described.walk() for name, each in part.parameters.items()
        ]
        keep(described, [Setting(*each) for each in parts])

    def keep(described: FlowDescription, settings: list[Setting]) -> None:
        setup = FlowReader(described).setup(settings)
        with suppress(InterruptedError), store.transaction():
            store.setups.add(setup)
            raise InterruptedError  # Rolled back, so that the database does not grow.

    own = read_flow(xml.parse(xml.document("flow", _OWN_REPLIES["flow"])))
    uploads = ("flow", "run", "data_set_description", "task_inputs", "study")
    return {f"{root} upload": partial(validate, root=root) for root in uploads} | {
        "task": lambda reply: tasks.procedure_of(tasks.read_task(reply).procedure, "classification"),
        "data_set_description": tasks.read_dataset_description,
        "data_features": tasks.read_features,
        "data_qualities": tasks.read_qualities,
        "study": tasks.read_study,
        "tasks": read_task_list,
        "flow": flow,
        "flows": read_flow_list,
        "flow_exists": existing_id,
        "setup_exists": existing_id,
        "setup_parameters": lambda reply: keep(
            random.choice([own, FlowDescription("weka.J48", "1")]), read_settings(reply)
        ),
        "setups": read_setups,
        "run": lambda reply: runs.as_measures(runs.read_run(reply).evaluations, "classification"),
        "runs": runs.read_run_list,
        "evaluations": runs.read_score_list,
        "trace": read_trace,
        "upload_run": partial(xml.identifier, path="run_id"),
        "error": len,
    }


def _task() -> Task:
    dataset = dataset_from_frame(pd.DataFrame({"x": np.arange(6.0), "c": list("ababab")}), "c")
    return Task(dataset, make_splits(dataset, "2"))


def _file_readers() -> dict[str, Callable[[Any], object]]:
    task = _task()
    return {
        "dataset.arff": lambda frame: dataset_from_frame(frame, None, guess_ids=False).hash,
        "splits.arff": lambda frame: splits_from_frame(frame, 1000, "1x10").hash,
        "predictions.arff": lambda frame: score(read_predictions(frame, task), task.dataset),
        "trace.arff": read_trace_file,
    }


def _seeds(kinds: dict[str, Any]) -> dict[str, list[bytes]]:
    """Ours, and the beginnings of the recorded replies where those are at hand."""
    task = _task()
    rows, zeros = np.concatenate([split.test for split in task.splits]), np.zeros(6, np.int32)
    predictions = Predictions(zeros, np.repeat([0, 1], 3), zeros, rows, zeros, np.tile([0.75, 0.25], (6, 1)))
    seeds = {root: [xml.document(root, content)] for root, content in _OWN_REPLIES.items()} | {
        "dataset.arff": list(arff.SEEDS),
        "splits.arff": [write_arff(splits_to_frame(task.splits), "splits")] * 8,
        "predictions.arff": [write_predictions(predictions, task)] * 40,
        "trace.arff": [write_trace_file([TraceRow(0, 0, 0, '{"parameter_k": "1"}', 0.5, True)])],
    }
    for file in sorted(RECORDED.rglob("*.arff")):
        header, mark, body = file.read_bytes().replace(b"@DATA", b"@data").partition(b"@data")
        for kind in (kind for kind in seeds if file.name.endswith(kind)):
            seeds[kind].append(header + mark + b"\n".join(body.split(b"\n")[:20]))
    for file in sorted(RECORDED.rglob("*.xml")):
        with suppress(ElementTree.ParseError):
            root = ElementTree.fromstring(file.read_bytes().strip())
            for element in root.iter():
                element[:] = element[:40]
            kind = root.tag.rpartition("}")[2] + (" upload" if ".sent-" in file.name else "")
            if kind in kinds:
                seeds.setdefault(kind, []).append(ElementTree.tostring(root))
    return seeds


def _changed_tree(random: Random, body: bytes) -> bytes:
    """Still well-formed, but with other texts, and elements lost, doubled, renamed or nested."""
    root = ElementTree.fromstring(body)
    elements = list(root.iter())
    for _ in range(random.choice((1, 2, 4, 12))):
        element, other = random.choices(elements, k=2)
        change = random.randrange(9)
        if change < 4:
            element.text = random.choice([awkward(random), awkward(random), random.choice(_JSON), other.text])
        elif change == 4:
            element.set(random.choice(["repeat", "fold", "sample", "name"]), awkward(random))
        elif change == 5:
            element[:] = random.sample(list(element), random.randint(0, len(element)))
        elif change == 6 and element is not root:
            element.tag = other.tag
        elif change == 7 and len(body) < 5000:
            element.append(copy.deepcopy(other))
        elif change == 8:
            identity = {"flow": "j48", "expression": random.choice([flows.generated(random), "j48"]), "default": True}
            element.text = json.dumps(identity)
    return ElementTree.tostring(root)


def _changed_cells(random: Random, body: bytes) -> bytes:
    """Still much like ARFF, but with other types and cells, and lines lost or doubled."""
    lines = body.decode(errors="replace").split("\n")
    for _ in range(random.choice((1, 2, 4))):
        position = random.randrange(len(lines))
        cells = lines[position].split(",")
        if random.random() < 0.3:
            lines[position] = random.choice(["", random.choice(lines)])
        elif lines[position].lower().startswith("@attribute"):
            kind = random.choice(["string", "numeric", "date y", "date D", "date S", "{0,1,2,3,4,5}", "{}"])
            lines[position] = " ".join([*lines[position].split()[:2], kind])
        else:
            cells[random.randrange(len(cells))] = random.choice(["?", random.choice(NUMBERS), f"'{awkward(random)}'"])
            lines[position] = ",".join(cells)
    return "\n".join(lines).encode()
