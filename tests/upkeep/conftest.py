import shutil

import pytest

from openmeta import Lab
from tests.caches.make import fill
from tests.servers import hub  # noqa: F401


@pytest.fixture(scope="session")
def filled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filled")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(folder / "config"))
        fill(folder)
    return folder / "cache"


@pytest.fixture
def rich(filled, tmp_path):
    """A cache with 14 runs of every kind: see tests/caches/make.py."""
    with Lab(shutil.copytree(filled, tmp_path / "rich")) as opened:
        yield opened
