"""Outside `store/`, SQL only reads the public views."""

import ast
import re
from pathlib import Path

import pytest

import openmeta
from openmeta.store.store import Store

SOURCE = Path(openmeta.__file__).parent
WRITES = r"\b(INSERT|UPDATE|DELETE FROM|REPLACE INTO|CREATE|ALTER|DROP|ATTACH|PRAGMA|VACUUM)\b"


@pytest.fixture
def tables(tmp_path):
    with Store(tmp_path) as store, store.transaction():
        return store.column("SELECT name FROM sqlite_master WHERE type = 'table'")


def breaches(code, tables):
    forbidden = re.compile(rf"\b(FROM|JOIN)\s+(main\.)?({'|'.join(tables)})\b|{WRITES}")
    for node in ast.walk(ast.parse(code)):
        if (
            (isinstance(node, ast.Constant) and isinstance(node.value, str) and forbidden.search(node.value))
            or (isinstance(node, ast.Attribute) and node.attr == "database")
            or (isinstance(node, ast.Import | ast.ImportFrom) and "sqlite3" in ast.unparse(node))
        ):
            yield node.lineno


def test_only_the_store_knows_the_tables(tables):
    files = [each for each in SOURCE.rglob("*.py") if each.relative_to(SOURCE).parts[0] != "store"]
    found = [f"{each}:{line}" for each in files for line in breaches(each.read_text(encoding="utf-8"), tables)]
    assert len(files) > 100
    assert found == []


@pytest.mark.parametrize(
    "code", ['q = "SELECT id FROM run"', 'q = f"UPDATE {t} SET a = 1"', "store.database.write(q)", "import sqlite3"]
)
def test_each_kind_of_breach_is_seen(code, tables):
    assert list(breaches(code, tables)) == [1]
