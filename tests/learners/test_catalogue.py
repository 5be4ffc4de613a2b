import json
import re
import shutil
import subprocess
import sys
from importlib import invalidate_caches
from pathlib import Path

import pytest

from openmeta import learners
from openmeta.flows import names
from openmeta.flows.resolve import resolve
from openmeta.learners import _catalogue
from openmeta.learners._catalogue import CATALOGUE, learner_class
from tests.learners.battery import every_learner

ROOT = Path(__file__).parents[2]
# In the order in which designs and listings give them.
WEKA_CLASSES = """
    rules.ZeroR rules.OneR trees.J48 trees.DecisionStump trees.REPTree trees.RandomTree trees.RandomForest rules.PART
    rules.JRip rules.Ridor rules.NNge lazy.IBk lazy.LWL bayes.NaiveBayes functions.MultilayerPerceptron
    functions.Logistic functions.SMO misc.HyperPipes meta.Bagging meta.AdaBoostM1 meta.LogitBoost
    meta.RacedIncrementalLogitBoost
"""
SCRIPT = """
import json, sys
from openmeta.flows import names
from openmeta.learners._catalogue import CATALOGUE

def loaded():
    return [name for name, entry in CATALOGUE.items() if f"openmeta.learners.{entry.module}" in sys.modules]

seen = {"names": list(CATALOGUE), "loaded to list them": loaded(), "alias": names.short_name("weka.NearestMean")}
from openmeta.flows.resolve import resolve
seen |= {"setup": resolve("centroids(sharpness=2)").setup.expression, "loaded to resolve it": loaded()}
from openmeta.learners import Centroids
print(json.dumps(seen | {"version": resolve(Centroids()).setup.version}))
"""


def test_the_manuals_learner_needs_only_its_file_and_imports_no_other(tmp_path):
    shutil.copytree(ROOT / "openmeta", tmp_path / "openmeta", ignore=shutil.ignore_patterns("*.nb?"))
    manual = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
    path, source = re.search(r"# (openmeta/learners/\w+\.py)\n(.*?)```", manual, re.DOTALL).groups()
    (tmp_path / path).write_text(source + '\n    weka_class = "lazy.NearestMean"\n', encoding="utf-8")
    ran = subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, stdout=subprocess.PIPE, check=True, timeout=180)
    seen = json.loads(ran.stdout)
    assert seen.pop("names") == _catalogue._FIRST + sorted({*CATALOGUE, "centroids"} - {*_catalogue._FIRST})
    assert seen == {
        "loaded to list them": [],
        "alias": "centroids",
        "setup": "centroids(sharpness=2)",
        "loaded to resolve it": ["centroids"],
        "version": "centroids=1",
    }


def test_a_short_name_cannot_be_taken_twice(tmp_path, monkeypatch):
    (tmp_path / "copied.py").write_text('class Copied:\n    short_name = "j48"\n')
    monkeypatch.setattr(learners, "__path__", [*learners.__path__, str(tmp_path)])
    invalidate_caches()
    with pytest.raises(ImportError, match="J48 and Copied both have the short name 'j48'"):
        _catalogue._found()


@every_learner
def test_a_name_leads_to_the_class_that_declares_it(name):
    assert names.find(name) is learner_class(name)
    assert learner_class(name).short_name == name


def test_wekas_names_keep_their_meaning_and_order():
    found = [names.short_name(f"weka.classifiers.{each}") for each in WEKA_CLASSES.split()]
    assert [*found, "hist_gradient_boosting", "extra_trees", "lda", "qda"] == list(CATALOGUE)[:26]


def test_a_subclass_takes_over_neither_the_name_nor_the_spelling_of_the_base():
    class Mine(learners.Bagging):
        pass

    assert resolve("bagging").setup.flow == "bagging(reptree)"
    assert resolve(Mine()).setup.flow.endswith(".Mine")
