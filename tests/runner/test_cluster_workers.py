"""Workers that come and return, as a scheduler would tell of them."""

import platform
from types import SimpleNamespace

import pytest

from openmeta import __version__
from openmeta.errors import OpenMetaError
from openmeta.runner.cluster_workers import ClusterWorkers
from openmeta.runner.remote import software


class Told:
    def __init__(self, *names):
        self.workers, self.introduced = {}, []
        self.scheduler = SimpleNamespace(identity=lambda: {"workers": self.workers})
        for name in names:
            self.start(name)

    def start(self, name, folder="first", version=__version__, python=None):
        self.workers[name] = {"name": name, "nthreads": 1, "status": "running", "local_directory": folder}
        self.workers[name] |= {"version": version, "python": python or platform.python_version_tuple()}

    def sync(self, function, callback_timeout):
        return function()

    def run(self, function, workers, on_error):
        if function is platform.python_version_tuple:
            return {name: self.workers[name]["python"] for name in workers}
        self.introduced += workers
        return {name: dict(software([]), openmeta=self.workers[name]["version"]) for name in workers}


def test_a_worker_that_returns_at_its_address_is_vetted_again():
    told = Told("a", "b")
    registry = ClusterWorkers(told, [])
    registry.refresh()
    told.start("a", "second", version="0.0.1")
    registry.refresh()
    assert list(registry.threads) == ["b"] and registry.has_refused
    told.start("a", "third")
    registry.refresh()
    assert list(registry.threads) == ["a", "b"] and not registry.has_refused


def test_another_python_is_refused_before_it_gets_any_of_our_code():
    told = Told()
    told.start("a", python=("3", "9", "1"))
    with pytest.raises(OpenMetaError, match=r"a is refused: it has Python 3\.9, and this command has Python 3"):
        ClusterWorkers(told, []).refresh()
    assert not told.introduced
