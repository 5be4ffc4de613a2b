import signal

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated_environment(monkeypatch, tmp_path):
    """No test reads the user's settings or cache, or can fall back on the public server."""
    monkeypatch.setenv("OPENMETA_CACHE", str(tmp_path / "default-cache"))
    monkeypatch.setenv("OPENMETA_SERVER", "http://127.0.0.1:9")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.delenv("OPENMETA_API_KEY", raising=False)


@pytest.fixture
def ctrl_c():
    """Ctrl-C works as in a terminal, here and in child processes. A shell makes its background jobs ignore it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def lab(tmp_path):
    from openmeta import Lab

    with Lab(tmp_path / "lab") as opened:
        yield opened


@pytest.fixture
def command(capsys):
    """Runs an `openmeta` command line in this process."""
    from openmeta.cli.entry import execute
    from tests.toy import Outcome

    def run(*arguments):
        capsys.readouterr()
        return Outcome(execute([str(each) for each in arguments]), *capsys.readouterr())

    return run
