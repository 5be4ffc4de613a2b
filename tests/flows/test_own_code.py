"""An edit to a class of one's own, or to what it uses, never finds the old results. No edit always finds them."""

import importlib
import re
import sys
from textwrap import dedent

import pytest

from openmeta import Lab
from openmeta.flows.resolve import resolve
from openmeta.learners import _own_code
from openmeta.learners.identity import fingerprint
from tests.toy import toy_frame

TEMPLATE = """
import dataclasses, enum, functools, logging, math, pathlib, threading, types
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
{before}
class Mine({bases}):
{inside}
    def __init__(self, knob=0):
        self.knob = knob
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self
    def predict(self, X):
        {statement}
        return np.full(len(X), {answer})
"""
HELPER = "def answer():\n    return {}\n"
EDITS = {
    "attribute": {"inside": "    cut = @", "answer": "self.cut"},
    "private dict": {"inside": "    _settings = dict(cut=@)", "answer": "self._settings['cut']"},
    "capital list": {"inside": "    CUTS = [@]", "answer": "self.CUTS[0]"},
    "estimator": {"inside": "    inner = DecisionTreeClassifier(max_depth=@)", "answer": "self.inner.max_depth"},
    "nested class": {"inside": "    class Settings:\n        cut = @", "answer": "self.Settings.cut"},
    "cached property": {"inside": "    @functools.cached_property\n    def cut(self): return @", "answer": "self.cut"},
    "cached method": {"inside": "    @functools.cache\n    def cut(self): return @", "answer": "self.cut()"},
    "passed on": {"inside": "    cut = @", "statement": "self.classes_.cut = self.cut"},
    "filled attribute": {"inside": "    seen = dict(cut=@)", "statement": "self.seen['rows'] = 1"},
    "base": {"before": "class Base(ClassifierMixin, BaseEstimator):\n    cut = @", "bases": "Base"},
    "library base": {"bases": "(DecisionTreeClassifier, ExtraTreeClassifier)[@]"},
    "settings object": {"before": "S = types.SimpleNamespace(cut=@)", "answer": "S.cut"},
    "dataclass": {"before": "@dataclasses.dataclass(slots=True)\nclass C:\n    cut: int\nS = C(@)", "answer": "S.cut"},
    "enum": {"before": "class Cut(enum.Enum):\n    ONE = @", "answer": "Cut.ONE.value"},
    "path": {"before": "FILE = pathlib.Path('@')", "answer": "int(FILE.name)"},
    "alias": {"before": "rounded = (math.floor, math.ceil)[@]", "answer": "rounded(0.5)"},
    "filled global": {"before": "SEEN = dict(cut=@)", "statement": "SEEN.update(rows=1)", "answer": "SEEN['cut']"},
    "function attribute": {"before": "def f(): return f.cut\nf.cut = @", "answer": "f()"},
    "beside a lock": {"before": "LOCK, CUT = threading.Lock(), @", "answer": "CUT + LOCK.locked()"},
    "bound method": {"before": "get = dict(cut=@).get", "answer": "get('cut')"},
    "dunder": {"inside": "    __cut__ = @", "answer": "self.__cut__"},
    "globals": {"before": "CUT = @", "answer": "globals()['CUT']"},
    "own decorator": {
        "before": "class Plus:\n    def __init__(self, f):\n        functools.update_wrapper(self, f)\n"
        "    def __call__(self): return self.__wrapped__() + @\nf = Plus(lambda: 0)",
        "answer": "f()",
    },
    "import inside": {"statement": "import own_helper", "answer": "own_helper.answer()"},
    "from import inside": {"statement": "from own_helper import answer", "answer": "answer()"},
    "submodule": {"before": "import own_package.deep", "answer": "own_package.deep.answer()"},
    "whole module": {"before": "import own_helper", "answer": "getattr(own_helper, 'answer')()"},
}
FLOWS = [
    "own_flow.Mine",
    "tune(own_flow.Mine, space={knob: [0, 1]}, folds=2)",
    "tune(bagging(members=1), space={estimator: [own_flow.Mine]}, folds=2)",
    "gfilter(own_flow.Mine, members=[zeror], phi=1)",
    "sklearn.pipeline.Pipeline([(only, own_flow.Mine)])",
]


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes the modules with 0 or 1 for each @, as if for a new process."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    (tmp_path / "own_package").mkdir()

    def forget():
        for name in [name for name in sys.modules if name.startswith("own_")]:
            del sys.modules[name]
        importlib.invalidate_caches()

    def write(value, **parts):
        blank = {"before": "", "inside": "", "statement": "pass", "answer": "0"}
        source = TEMPLATE.format(**blank | {"bases": "ClassifierMixin, BaseEstimator"} | parts)
        (tmp_path / "own_flow.py").write_text(re.sub(r"@(?!\w)", str(value), source))
        for helper in "own_helper.py", "own_package/deep.py":
            (tmp_path / helper).write_text(HELPER.format(value))
        forget()

    yield write
    forget()


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_is_another_setup_wherever_the_class_stands(edit, write):
    def identities(value):
        write(value, **EDITS[edit])
        flows = [resolve(flow) for flow in FLOWS]
        return [*(flow.setup.key for flow in flows), *(fingerprint(flow.estimator) for flow in flows)]

    before = identities(0)
    assert not set(before) & set(identities(1))
    assert identities(0) == before


@pytest.mark.parametrize(
    "parts",
    [
        {"inside": "    calls = 0", "statement": "type(self).calls += 1"},
        {"inside": "    calls = 0", "statement": "Mine.calls += 1"},
        {"inside": "    log = []", "statement": "self.log.append(1)"},
        {"before": "log = logging.getLogger('own')", "statement": "log.debug('predicting')"},
    ],
)
def test_running_a_class_is_no_edit(parts, write):
    write(0, **parts)
    flow = resolve("own_flow.Mine")
    flow.estimator.predict([[0]])
    assert resolve("own_flow.Mine").setup.key == flow.setup.key


def test_a_plain_class_has_the_members_that_stored_runs_were_keyed_by(write):
    write(0, inside="    CUT = 1\n    def score(self, X, y, sample_weight=None): return 0")
    members = _own_code.members_of(type(resolve("own_flow.Mine").estimator))
    assert [name for name, _ in members] == ["CUT", "__init__", "fit", "predict", "score"]


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_cache_answers_as_a_fresh_one_after_an_edit(jobs, write, tmp_path):
    frame = toy_frame().assign(**{"class": ["a"] * 45 + ["b"] * 15})
    for value, expected in (0, 0.75), (1, 0.25):
        write(value, **EDITS["attribute"])
        with Lab(tmp_path / "cache") as lab:
            lab.add(frame, target="class", name="toy", procedure="3")
            assert lab.run(tasks="toy", flows=FLOWS, jobs=jobs)["accuracy"].tolist() == [expected] * len(FLOWS)


def test_a_package_installed_from_a_folder_is_known_by_its_files(tmp_path, monkeypatch):
    site = tmp_path / "site-packages"
    (info := site / "own_installed-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: own_installed\nVersion: 1.0\n")
    monkeypatch.syspath_prepend(site)
    source = """
        from sklearn.dummy import DummyClassifier
        __version__ = "1.0"
        class Mine(DummyClassifier):
            cut = {}
    """

    def version(value):
        (site / "own_installed.py").write_text(dedent(source).format(value))
        _own_code.files_digest.cache_clear()
        return resolve("own_installed.Mine").setup.version

    assert version(0) == "own_installed=1.0,preparation=1"
    (info / "direct_url.json").write_text('{"url": "file:///somewhere", "dir_info": {}}')
    assert version(0) == version(0) != version(1)
    del sys.modules["own_installed"]
