"""Input past each stated limit, at its real size, given to the command under `ulimit -v` of 2 GiB.

    python benchmarks/limits.py [WORD...]

Only the cases whose names have one of the words are tried. Replies come from a server on loopback. The exit status is 1
unless each is refused in one line that names its limit. It needs Linux.
"""

import gzip
import io
import json
import os
import resource
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import repeat
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

CAP = 2 * 2**30
HEADER = b"@relation r\n@attribute a real\n@attribute c {x,y}\n@data\n"


class Reply(NamedTuple):
    """Sent in chunks, unless the headers give a length."""

    parts: Iterable[bytes]
    headers: tuple[tuple[str, str], ...] = ()
    status: int = 200
    is_file: bool = False


def huge(path: Path) -> None:
    with path.open("wb") as file:
        file.truncate(17 * 2**30)


def attributes(count: int) -> bytes:
    return b"@relation r\n" + b"".join(b"@attribute a%d real\n" % each for each in range(count)) + b"@data\n"


def labels(separator: bytes) -> bytes:
    return separator.join(b"v%d" % each for each in range(1_000_001))


def bomb(start: bytes, row: bytes) -> bytes:
    """4 GB, once unpacked."""
    return gzip.compress(start) + gzip.compress(row * (4_000_000 // len(row))) * 1000


def parquet_file(path: Path, kind: str) -> None:
    import numpy as np
    import pyarrow as pa
    from pyarrow import parquet

    tables = {
        "columns": lambda: pa.table(dict.fromkeys(map(str, range(200_001)), pa.array([1.0]))),
        "cells": lambda: pa.table(dict.fromkeys(map(str, range(2001)), pa.nulls(1_000_000))),
        "text": lambda: pa.table({"a": pa.DictionaryArray.from_arrays(np.zeros(100_000, np.int8), ["x" * 2**20])}),
        "pages": lambda: pa.table({"a": np.zeros(20_000_000)}),
    }
    options = {"use_dictionary": kind == "text", "write_statistics": False, "store_schema": False}
    parquet.write_table(tables[kind](), path, compression="zstd", **options)


_GZIP = (("Content-Encoding", "gzip"),)
# By name: words of the refusal, and what makes the content of a file, an expression or a reply.
CASES: dict[str, tuple[str, Callable[[Path], Any]]] = {
    "bytes.csv": ("17,179,869,184 bytes", huge),
    "bytes.parquet": ("17,179,869,184 bytes", huge),
    "line.arff": ("characters in a line", lambda _: HEADER + b"1" * 40_000_000),
    "cell.csv": ("field limit (131072)", lambda _: b"a,b\n1,x\n" + b"1" * 200_000 + b",y\n"),
    "columns.arff": ("200,000 columns", lambda _: attributes(200_001)),
    "columns.csv": ("200,000 columns", lambda _: (b"0.5," * 200_000 + b"0.5\n") * 200),
    "many-columns.csv": ("200,000 columns", lambda _: (b"10," * 10_000_000 + b"10\n") * 5),
    "columns.parquet": ("200,000 columns", lambda path: parquet_file(path, "columns")),
    "labels.arff": ("1,000,000 nominal", lambda _: b"@relation r\n@attribute a {" + labels(b",") + b"}\n@data\n"),
    "labels.csv": ("1,000,000 nominal", lambda _: b"a,c\n" + (labels(b",x\n") + b",y\n") * 2),
    "sparse-cells.arff": ("2,000,000,000 cells", lambda _: attributes(1000) + b"{1 1}\n" * 2_000_001),
    "cells.parquet": ("2,000,000,000 cells", lambda path: parquet_file(path, "cells")),
    "bomb.arff.gz": ("100 times its size", lambda _: bomb(HEADER, b"1.25,x\n")),
    "bomb.csv.gz": ("100 times its size", lambda _: bomb(b"a,b,c\n", b"0.123456789," * 2 + b"yes\n")),
    "text-bomb.parquet": ("17,179,869,184 bytes", lambda path: parquet_file(path, "text")),
    "page-bomb.parquet": ("100 times its size", lambda path: parquet_file(path, "pages")),
    "deep expression": ("32 levels", lambda _: "bagging(" * 10_000 + "j48" + ")" * 10_000),
    "long expression": ("100,000 characters", lambda _: "vote(" + "j48," * 30_000 + ")"),
    "declared reply": ("268,435,456 bytes", lambda _: Reply([b"<"], (("Content-Length", str(2**40)),))),
    "endless reply": ("268,435,456 bytes", lambda _: Reply(repeat(b" " * 2**20))),
    "elements in a reply": ("5,000,000 XML", lambda _: Reply([b"<a>", b"<b/>" * 30_000_000, b"</a>"])),
    "bomb as a reply": ("100 bytes unpacked", lambda _: Reply([bomb(b"<a>", b" ")], _GZIP)),
    "bomb as a download": ("100 bytes unpacked", lambda _: Reply([bomb(HEADER, b"1,x\n")], _GZIP, is_file=True)),
    "bomb in a download": ("100 times its size", lambda _: Reply([bomb(HEADER, b"1,x\n")], is_file=True)),
    "endless download": ("4,294,967,296 bytes", lambda _: Reply(repeat(b"%" * 2**20), is_file=True)),
    "endless redirect": ("more than 5 times", lambda _: Reply(repeat(b" " * 2**20), (("Location", "/again"),), 302)),
}


@contextmanager
def serving(replies: list[Reply]) -> Iterator[str]:
    """A server under whose `/N` the N-th reply stands for the description of task 1, or for its dataset."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self) -> None:
            _, number, rest = self.path.split("/", 2)
            reply = replies[int(number)]
            if reply.is_file and rest != "file":
                reply = Reply([_description(rest.removeprefix("api/v1/xml/"), f"{address}/{number}/file")])
            headers = {name: f"/{number}{value}" if name == "Location" else value for name, value in reply.headers}
            self.send_response(reply.status)
            for name, value in (headers | {"Transfer-Encoding": "chunked", "Connection": "close"}).items():
                self.send_header(name, value)
            self.end_headers()
            with suppress(OSError):  # The client has had enough.
                for part in reply.parts:
                    self.wfile.write(b"%x\r\n%s\r\n" % (len(part), part))
                self.wfile.write(b"0\r\n\r\n")

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield address
        server.shutdown()


def _description(path: str, file: str) -> bytes:
    from openmeta.exchange.wire.xml import document

    source = {"data_set": {"data_set_id": 1, "target_feature": "c"}}
    if path == "task/1":
        return document("task", {"task_id": 1, "task_type": "Supervised Classification", "input": source})
    if path == "data/1":
        return document("data_set_description", {"id": 1, "name": "d", "url": file})
    return document(f"data_{path.split('/')[1]}", {})


def refusals(names: Iterable[str]) -> dict[str, tuple[bool, float, str]]:
    """For each case: whether it was refused for its limit, after how many CPU seconds, and in which words."""
    replies: list[Reply] = []
    with TemporaryDirectory() as scratch, serving(replies) as address:
        commands = {}
        for name in names:
            content = CASES[name][1](path := Path(scratch, name))
            if isinstance(content, Reply):
                commands[name] = ["--server", f"{address}/{len(replies)}", "pull", "task", "1"]
                replies.append(content)
            elif isinstance(content, str):
                commands[name] = ["run", "--task", "none", "--flow", content]
            else:
                commands[name] = ["add", str(path)]
                if content:
                    path.write_bytes(content)
        environment = os.environ | {"OPENMETA_CACHE": f"{scratch}/cache", "OPENMETA_SERVER": address}
        environment |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        orders = json.dumps(commands).encode()
        output = subprocess.check_output([sys.executable, __file__, "--capped"], input=orders, env=environment)
    return {
        name: (status == 1 and CASES[name][0] in line, seconds, line.replace(f"{scratch}/", ""))
        for name, (status, seconds, line) in json.loads(output).items()
    }


def run_capped(commands: dict[str, list[str]]) -> dict[str, tuple[Any, float, str]]:
    """All in one process, which so holds whatever any of them imports."""
    resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))
    from openmeta.cli import main

    outcomes = {}
    for name, sys.argv[1:] in commands.items():
        started, notes = time.process_time(), io.TextIOWrapper(io.BytesIO())
        try:
            with redirect_stderr(notes):
                main()
        except SystemExit as end:
            notes.seek(0)
            outcomes[name] = (end.code, time.process_time() - started, notes.read().strip().rpartition("\n")[2])
    return outcomes


if __name__ == "__main__":
    if sys.argv[1:] == ["--capped"]:
        print(json.dumps(run_capped(json.load(sys.stdin))))
    else:
        found = refusals(name for name in CASES if any(word in name for word in sys.argv[1:] or [""]))
        for name, (is_refused, seconds, line) in found.items():
            print(f"{'ok' if is_refused else 'FAILED':6} {name:20} {seconds:4.1f} CPU s  {line[:150]}")
        sys.exit(not all(is_refused for is_refused, _, _ in found.values()))
