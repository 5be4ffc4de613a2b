import importlib
import sys

import pytest

from openmeta.errors import OpenMetaError
from openmeta.flows.resolve import resolve
from openmeta.runner.serialisation import pack_estimator, unpack_estimator
from tests.toy import toy_frame

ESTIMATOR = """
from functools import lru_cache
from sklearn.base import BaseEstimator, ClassifierMixin
import packed_helper

@lru_cache(maxsize=2)
def factorial(n):
    return n * factorial(n - 1) if n else 1

class Mine(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        raise RuntimeError(factorial(3) * packed_helper.factor())

    def predict(self, X): ...
"""
PLAIN = "FACTOR = 1\ndef factor():\n    return FACTOR\n"
LOCKED = f"import threading\nLOCK = threading.Lock()\n{PLAIN}"


@pytest.fixture
def own_modules(tmp_path, monkeypatch):
    """Imports an estimator and its helper anew, or with None makes them absent."""

    def forget():
        for name in ("packed_helper", "packed_estimator"):
            sys.modules.pop(name, None)
            (tmp_path / f"{name}.py").unlink(missing_ok=True)

    def load(helper):
        forget()
        if helper is not None:
            (tmp_path / "packed_helper.py").write_text(helper)
            (tmp_path / "packed_estimator.py").write_text(ESTIMATOR)
            importlib.invalidate_caches()
            return importlib.import_module("packed_estimator")

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield load
    forget()


@pytest.mark.parametrize("there", [None, PLAIN], ids=["absent", "older"])
def test_own_code_travels_where_a_worker_has_none_or_another(own_modules, there):
    packed = pack_estimator(resolve(own_modules(PLAIN.replace("1", "7")).Mine()))
    own_modules(there)
    with pytest.raises(RuntimeError, match=r"^42$"):
        unpack_estimator(packed).fit(None, None)


def test_a_worker_sees_a_variable_that_was_set_after_the_import(own_modules, lab):
    module = own_modules(PLAIN)
    module.packed_helper.FACTOR = 5
    runs = lab.run(lab.add(toy_frame(), "class", name="toy", procedure="2"), module.Mine(), jobs=1, timeout=100)
    assert runs["reason"].tolist() == ["RuntimeError: 30"]


@pytest.mark.parametrize(
    ("there", "fault"),
    [(None, "No module named 'packed_estimator'; install"), (LOCKED.replace("1", "7"), "its modules differ there")],
)
def test_code_that_cannot_travel_must_be_there_and_the_same(own_modules, there, fault):
    module = own_modules(LOCKED)
    packed = pack_estimator(resolve(module.Mine()))
    assert type(unpack_estimator(packed)) is module.Mine
    own_modules(there)
    with pytest.raises(OpenMetaError, match=fault):
        unpack_estimator(packed)


def test_an_estimator_that_a_worker_cannot_rebuild_fails_no_cell(own_modules, lab):
    module = own_modules(LOCKED)
    module.packed_helper.FACTOR = 5
    with pytest.raises(OpenMetaError, match="cannot be rebuilt in a worker"):
        lab.run(lab.add(toy_frame(), "class", name="toy", procedure="2"), module.Mine(), jobs=1, timeout=100)
    assert lab.sql("SELECT * FROM results").empty
