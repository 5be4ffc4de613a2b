import pytest

from openmeta.advice import similarity


@pytest.fixture(autouse=True)
def small_forests(monkeypatch):
    monkeypatch.setattr(similarity, "_TREES", 30)
