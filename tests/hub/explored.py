"""A small cache with awkward names, and a hub that serves it, for the explorer's tests."""

import csv
import hashlib
import io
from contextlib import contextmanager
from functools import partial
from unittest import mock

import lxml.html
import requests

from openmeta.flows.setup import Setup
from openmeta.hub import server
from openmeta.store.runs import Run
from openmeta.store.store import Store

MARKUP = "<script>document.title='run'</script><b id=\"bold\">a//b & c</b>"
ENDLESS = "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers)"


def put(store, task_id, setup, accuracy, **run):
    flow = setup if setup == MARKUP else setup.partition("(")[0]
    setup_id = store.setups.add(Setup(flow, setup, "1", is_default=flow == setup, distinction=setup))
    measures = {} if accuracy is None else {"accuracy": accuracy, "log_loss": 1 - accuracy}
    return store.runs.put(Run(task_id, setup_id, measures=measures, **run))


def fill(store):
    """60 tasks with j48 and oner. The first has a tie, an optimistic run, a failure and markup as well."""
    with store.transaction():
        tasks = [store.tasks.stub("", f"set-{number:02}", f"set-{number:02}") for number in range(60)]
        for number, task_id in enumerate(tasks):
            put(store, task_id, "j48", 0.75)
            put(store, task_id, "oner", 0.5 + number / 200)
        put(store, tasks[0], "j48(min_leaf=5)", 0.75)
        put(store, tasks[0], MARKUP, 0.625)
        put(store, tasks[0], "peeking", 0.99, protocol="optimistic")
        put(store, tasks[0], "broken", None, status="failed", reason="<i>no memory</i>")


class Visitor(requests.Session):
    def __init__(self, address, store):
        super().__init__()
        self.address, self.store, self.trust_env = address, store, False

    def fetch(self, path, /, **values):
        return self.get(self.address + path, params=values, timeout=600)

    def page(self, path, status=200, /, **values):
        reply = self.fetch(path, **values)
        assert reply.status_code == status, reply.text
        return lxml.html.fromstring(reply.text)

    def problem(self, path, status=400, /, **values):
        return self.page(path, status, **values).xpath("string(//*[@role='alert'])")

    def csv(self, path, /, **values):
        reply = self.fetch(path, **values, download="csv")
        assert reply.headers["Content-Type"].startswith("text/csv"), reply.text
        return list(csv.reader(io.StringIO(reply.text)))


@contextmanager
def visiting(folder, filling=fill, **access):
    """The hub listens on loopback, whatever `access` makes it believe."""
    with Store(folder) as store:
        filling(store)
        with (
            mock.patch.object(server, "create_app", partial(server.create_app, **access)),
            server.running_hub(store) as address,
            Visitor(address, store) as visitor,
        ):
            yield visitor


def rows(page):
    """The cells of the first table."""
    return [[cell.text_content().strip() for cell in row] for row in page.xpath("(//table)[1]/tbody/tr")]


def contents(store):
    """Of the database and the files. Readers, too, change SQLite's index of its log."""
    files = [each for each in store.folder.rglob("*") if each.is_file() and not each.name.endswith("-shm")]
    return {each: hashlib.sha256(each.read_bytes()).hexdigest() for each in files}
