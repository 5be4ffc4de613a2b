"""A user's own estimator in a module beside the cache, and advice that is followed to the letter."""

import importlib
import re
import shlex
import sys

import pytest

from openmeta.errors import InputError
from tests.toy import toy_frame

MODULE = """
from sklearn.tree import DecisionTreeClassifier


class Tree(DecisionTreeClassifier):
    def predict(self, X):
        return {}

    def predict_proba(self, X):
        return (self.predict(X)[:, None] == self.classes_) * 1.0
"""
SOUND, BROKEN = "super().predict(X)", "self.classes_[[0] * len(X)]"


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Writes mine.py, and forgets it as the end of a command does."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    monkeypatch.setattr("sys.dont_write_bytecode", True)

    def edit(code):
        (tmp_path / "mine.py").write_text(MODULE.format(code))
        sys.modules.pop("mine", None)
        importlib.invalidate_caches()

    yield edit
    sys.modules.pop("mine", None)


def add(lab, name, seed=0):
    return lab.add(toy_frame(seed, rows=30), "class", name=name, procedure="2")


def test_after_an_edit_is_reverted_the_version_on_disk_counts(lab, edit, tmp_path):
    accuracies = []
    for code in (SOUND, BROKEN):
        edit(code)
        accuracies.append(lab.run(add(lab, "toy"), ["mine.Tree", "zeror"], jobs=1)["accuracy"][0])
    assert accuracies[0] > accuracies[1]
    edit(SOUND)
    unnamed = lab.analyze("compare", "toy")
    assert "mine" not in sys.modules and "the newest that ran here counts: mine.Tree" in " ".join(unnamed.notes)
    named = lab.analyze("versus", "mine.Tree", "zeror")
    assert named.table["mine.Tree"].tolist() == accuracies[:1]
    assert "is here now counts: mine.Tree" in " ".join(named.notes)
    assert set(lab.sql(named.sql)["run_id"]) == set(named.run_ids)
    edit(SOUND)
    runs_file, *_ = lab.export(tmp_path / "scenario", "aslib", flows="mine.Tree")
    assert float(runs_file.read_text().split(",")[-2]) == accuracies[0]


def follow(lab, command, *analysis, **placeholders):
    with pytest.raises(InputError) as refusal:
        lab.analyze(*analysis)
    advice = re.search("`openmeta (run .*?)`", str(refusal.value))[1]
    for placeholder, value in placeholders.items():
        advice = re.sub(rf"\b{placeholder}\b", value, advice)
    assert command("--cache", lab.cache, *shlex.split(advice), "--jobs", 1).status == 0
    return lab.analyze(*analysis)


@pytest.mark.parametrize(
    ("flow", "name"),
    [
        ("OneR", "MIN_BUCKET"),
        ("downsample(oner)", "min_bucket"),
        ("sklearn.tree.DecisionTreeClassifier", "max_depth"),
        ("mine.Tree", "max_depth"),
    ],
)
def test_the_advice_on_a_parameter_without_runs_suffices(lab, command, edit, flow, name):
    edit(SOUND)
    add(lab, "toy")
    assert sum("=" in column for column in follow(lab, command, "parameter", flow, name, A="1", B="3").table) > 1


def test_a_misspelled_parameter_is_named_before_anything_is_run(lab):
    add(lab, "toy")
    with pytest.raises(InputError, match="did you mean 'min_bucket'"):
        lab.analyze("parameter", "oner", "min_buckt")


def test_the_advice_on_a_test_on_one_dataset_suffices(lab, command):
    lab.run(add(lab, "toy"), ["zeror", "oner"], jobs=1)
    with pytest.raises(InputError, match="has 1; `openmeta run --task toy --task T1 T2 --flow oner zeror`"):
        lab.analyze("significance")
    add(lab, "second", 1), add(lab, "third", 2)
    with pytest.raises(InputError, match="leave 1 of the cache's 3"):
        lab.analyze("significance", tasks=["toy"])
    assert command("--cache", lab.cache, *shlex.split("run --task toy second third --flow oner zeror")).status == 0
    assert "3 datasets" in lab.analyze("significance").summary
