"""The stated limits are the code's, and they hold at their real size."""

import csv
import random
import re
import sys
from importlib import import_module
from itertools import islice
from pathlib import Path

import pytest

from openmeta.data import limits
from openmeta.errors import InputError, OpenMetaError
from openmeta.exchange import client, listing
from openmeta.flows import designs, expression, names
from openmeta.hub import app, call, flows
from openmeta.hub.explorer import limits as explorer
from openmeta.tuning import proposals

MIB, GIB = 2**20, 2**30
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's limits on memory and processor time")


def test_the_page_has_the_constants():
    patience, expansion = client.Patience(), [limits.EXPANSION, limits.EXPANSION_FREE_BYTES / MIB]
    page = (Path(__file__).parents[1] / "docs/limits.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| ([^|]+) \| ([^|]+) \|$", page, re.MULTILINE)
    stated = {what: [float(each.replace(",", "")) for each in re.findall(r"\d[\d,.]*", text)] for what, text in rows}
    assert stated == {
        "what": [],
        "a file, stored or unpacked": [limits.FILE_BYTES / GIB],
        "expansion by gzip or Parquet's compression": expansion,
        "a line": [limits.LINE_CHARACTERS],
        "a CSV cell": [csv.field_size_limit()],
        "columns": [limits.COLUMNS],
        "labels of one attribute": [limits.NOMINAL_VALUES],
        "rows times columns": [limits.CELLS],
        "rows in all local splits of a task": [limits.SPLIT_ROWS],
        "an expression": [expression.MAX_LENGTH, expression.MAX_DEPTH],
        "settings in a design": [designs.MOST_SETTINGS],
        "points in a tuner's grid": [proposals._LARGEST_GRID],
        "XML": [client.REPLY_BYTES / MIB, client.REPLY_NODES],
        "a downloaded file": [client.FILE_BYTES / GIB],
        "expansion in transit": expansion,
        "redirects": [client._REDIRECTS],
        "connecting": [patience.connect],
        "silence in a reply": [patience.read, patience.upload],
        "attempts": [patience.attempts, patience.first_pause],
        "`Retry-After`": [patience.longest_retry_after],
        "waiting out an outage": [patience.outage / 60],
        "connections at once": [listing.CONNECTIONS],
        "a request": [app.UPLOAD_BYTES / MIB, app.UPLOAD_FILES],
        "a description": [call.DESCRIPTION_BYTES / MIB],
        "a flow": [flows.MOST_PARTS, flows.DEEPEST],
        "the explorer: a query": [explorer.QUERY_SECONDS, explorer.QUERY_MEBIBYTES],
        "the explorer: an analysis": [explorer.ANALYSIS_SECONDS, explorer.ANALYSIS_MEBIBYTES],
        "the explorer: another page": [explorer.QUERY_SECONDS],
        "the explorer: rows": [explorer.SHOWN_ROWS, explorer.CSV_ROWS],
        "the explorer: a query's result": [explorer.VALUE_BYTES, explorer.RESULT_CHARACTERS],
        "the explorer: text in a field": [explorer.TEXT_CHARACTERS],
        "the explorer: questions at once": [explorer.PROCESSES, explorer.WAITING_REQUESTS],
    }


@on_linux
def test_input_past_a_limit_is_refused_under_a_memory_cap():
    from benchmarks.limits import CASES, refusals

    slow = {"labels.csv", "columns.parquet", "cells.parquet", "endless download"}
    found = refusals(name for name in CASES if name not in slow)
    assert len(found) == len(CASES) - len(slow)
    assert {name: line for name, (is_refused, _, line) in found.items() if not is_refused} == {}


@on_linux
def test_the_fuzzer_tells_findings_from_refusals():
    from benchmarks.fuzz import outcome

    def raising(error):
        def attempt():
            raise error

        return outcome(attempt)[0].split()[0]

    errors = [InputError("one line"), InputError("two\nlines"), KeyError()]
    assert [outcome(dict)[0], *map(raising, errors)] == ["read", "refused", "InputError", "KeyError"]


@on_linux
@pytest.mark.parametrize("target", ["arff", "flows", "replies"])
def test_a_little_fuzzing_meets_only_our_errors(target, monkeypatch):
    monkeypatch.setattr(names, "find", names.find)  # The fuzzers put a stricter one in its place.
    cases = import_module(f"benchmarks.fuzzing.{target}").cases(random.Random(0))
    read = 0
    for _, attempt in islice(cases, 150):
        try:
            attempt()
            read += 1
        except OpenMetaError as error:
            assert "\n" not in str(error)
    cases.close()
    assert 10 < read < 140
