import inspect
import os
import subprocess
import sys

import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler
from sklearn.svm import SVC

from openmeta.errors import InputError
from openmeta.flows.names import SHORT_NAMES, find
from openmeta.flows.resolve import resolve
from openmeta.learners import J48, KNN
from openmeta.learners.identity import defaults_of, fingerprint


class Forgetful(BaseEstimator):
    def __init__(self, depth=1):
        self.max_depth = depth

    fit = predict = None


def key(flow):
    return resolve(flow).setup.key


@pytest.mark.parametrize(
    ("spellings", "flow", "expression"),
    [
        (["j48", "J48()", "weka.J48", "weka.classifiers.trees.J48", "j48(min_leaf=2)", J48()], "j48", "j48"),
        (["knn(k=5)", "IBk(K=5)", KNN(k=5)], "knn", "knn(k=5)"),
        (["smo(kernel=rbf, gamma=20)", "smo(gamma=20.0, kernel='rbf')"], "smo", "smo(kernel=rbf, gamma=20)"),
        (["bagging", "bagging(reptree)", "bagging(estimator=REPTree, seed=1)"], "bagging(reptree)", "bagging(reptree)"),
        (["adaboost(j48(min_leaf=5), rounds=3)"], "adaboost(j48)", "adaboost(j48(min_leaf=5), rounds=3)"),
        (
            ["sklearn.ensemble.RandomForestClassifier(n_estimators=5)", RandomForestClassifier(5, random_state=1)],
            "sklearn.ensemble.RandomForestClassifier",
            "sklearn.ensemble.RandomForestClassifier(n_estimators=5)",
        ),
    ],
)
def test_spellings_of_one_setup(spellings, flow, expression):
    setups = [resolve(each).setup for each in spellings]
    assert {(setup.flow, setup.expression, setup.key) for setup in setups} == {(flow, expression, key(expression))}


def test_parameters_seeds_components_and_revisions_set_setups_apart(monkeypatch):
    flows = ["j48", "j48(min_leaf=3)", "bagging(j48)", "bagging(j48, seed=2)", "bagging(j48(min_leaf=3))", "bagging"]
    before = [key(flow) for flow in flows]
    assert len(set(before)) == len(flows)
    monkeypatch.setattr(J48, "revision", J48.revision + 1)
    assert [key(flow) == earlier for flow, earlier in zip(flows, before, strict=True)] == [False] * 5 + [True]


@pytest.mark.parametrize("name", SHORT_NAMES)
def test_every_short_name_resolves_to_its_default(name):
    needs_base = inspect.Parameter.empty in defaults_of(find(name)).values()
    setup = resolve(f"{name}(knn)" if needs_base else name).setup
    assert (setup.learner, setup.is_default, key(setup.expression)) == (name, True, setup.key)


def test_component_parameters_are_flat_and_typed():
    setup = resolve("bagging(smo(kernel=rbf, gamma=2), members=4)").setup
    assert {name: setup.parameters[name] for name in ("estimator", "members", "estimator__gamma")} == {
        "estimator": "smo",
        "members": 4,
        "estimator__gamma": 2.0,
    }
    assert setup.is_default is False
    assert setup.properties == {"family": "ensemble", "base_learner": "smo", "kernel": None, "randomised": True}


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(MinMaxScaler(), SelectKBest(chi2, k=2), SVC(C=2, class_weight={0: 1, 1: 2.5})),
        GridSearchCV(SVC(), {"C": [1, 2.0], "kernel": ("rbf", "linear")}, cv=StratifiedKFold(3)),
    ],
)
def test_an_estimator_is_rebuilt_from_its_expression(estimator):
    setup = resolve(estimator).setup
    assert key(setup.expression) == setup.key


def test_the_seed_is_fixed_on_a_copy():
    forest = RandomForestClassifier()
    assert (resolve(forest).estimator.random_state, forest.random_state) == (1, None)


def test_edited_code_is_another_setup():
    def classifier(body):
        space = {"Bases": (ClassifierMixin, BaseEstimator), "__name__": "notebook"}
        exec(f"class Mine(*Bases):\n def fit(self, X, y): return self\n def predict(self, X): return {body}", space)
        return space["Mine"]()

    assert key(classifier("X[:, 0]")) == key(classifier("X[:, 0]")) != key(classifier("X[:, 1]"))
    doubled, tripled = (make_pipeline(FunctionTransformer(each), SVC()) for each in (lambda x: 2 * x, lambda x: 3 * x))
    assert key(doubled) != key(tripled)


@pytest.mark.parametrize("count", ["calls['fit'] += 1", "calls[len(calls)] = 1", "log.append(1)"])
def test_a_counter_in_the_module_is_no_edit(count):
    space = {"Bases": (ClassifierMixin, BaseEstimator), "__name__": "notebook", "calls": {"fit": 0}, "log": []}
    exec(f"class Mine(*Bases):\n def fit(self, X, y): {count}\n def predict(self, X): return X", space)
    before = key(space["Mine"]())
    space["Mine"]().fit(None, None)
    assert key(space["Mine"]()) == before


def test_a_key_is_the_same_in_another_process():
    flow = "sklearn.ensemble.BaggingClassifier(oner(min_bucket=3))"
    program = f"from openmeta.flows.resolve import resolve; print(resolve({flow!r}).setup.key)"
    printed = subprocess.check_output(
        [sys.executable, "-c", program], env=os.environ | {"PYTHONHASHSEED": "7"}, text=True
    )
    assert printed.strip() == key(flow)


@pytest.mark.parametrize(
    ("flow", "complaint"),
    [
        ("j84", "unknown flow 'j84'; did you mean 'j48'"),
        ("RandomForestClassifier", "did you mean 'sklearn.ensemble.RandomForestClassifier'"),
        ("sklearn.svm.SVCC", "did you mean 'SVC'"),
        ("j48(min_laef=3)", "unknown parameter 'min_laef' of j48; did you mean 'min_leaf'"),
        ("bagging(j48(confidence=7))", "confidence of J48 must be"),
        ("bagging(j49)", "did you mean 'j48'"),
        ("knn(5)", "name each parameter, as in knn\\(k="),
        ("regressor(j48)", "learns only classes"),
        ("os.system(command=true)", "not a scikit-learn estimator"),
        ("subprocess.Popen(ls)", "not a scikit-learn estimator"),
        ("sklearn.datasets.fetch_openml(iris)", "not a scikit-learn estimator"),
        ("sklearn.preprocessing.FunctionTransformer(func=numpy.load)", "not a scikit-learn estimator"),
        ("sklearn.conftest.Anything", "not a scikit-learn estimator"),
        ("no_such_package.Thing", "cannot import no_such_package"),
        ("sklearn.cluster.KMeans(2)", "neither a classifier nor a regressor"),
        ("sklearn.model_selection.GridSearchCV(j48, {}, cv=sklearn.model_selection.KFold(1))", "cannot build .*KFold"),
        (Forgetful(), "Forgetful cannot be copied .*'depth'"),
        (make_pipeline(FrozenEstimator(MinMaxScaler().fit([[0], [1]])), SVC()), "fitted elsewhere"),
        (SVC, "add \\(\\) to make one"),
    ],
)
def test_mistakes(flow, complaint):
    with pytest.raises(InputError, match=complaint):
        resolve(flow)


def test_other_packages_can_be_barred():
    with pytest.raises(InputError, match="not from sklearn"):
        resolve("bagging(tests.toy.Unruly)", packages=["sklearn"])


@pytest.mark.parametrize(
    "script",
    [
        "scale = {}\nstep = lambda X: X * scale",
        "SETTINGS = dict(scale={})\nstep = lambda X: X * SETTINGS['scale']",
        "import logging, numpy\nUSES = [numpy, logging.getLogger('a'), {}]\nstep = lambda X: X * USES[2]",
        "def inner(row): return row * {}\nstep = lambda X: [inner(row) for row in X]",
        "import functools\n@functools.cache\ndef scale(): return {}\nstep = lambda X: X * scale()",
        "class Net:\n def apply(self, X): return X * {}\nstep = lambda X: Net().apply(X)",
        "class Step:\n def __call__(self, X): return X * {}\nstep = Step()",
        "import types\nstep = types.MethodType(lambda self, X: X * self, {})",
        "import functools, operator, pandas\nstep = functools.partial(operator.mul, pandas.Series([1, {}]))",
    ],
)
def test_what_own_code_uses_is_part_of_its_setup(script):
    def flow(number):
        exec(script.format(number), space := {"__name__": "notebook"})
        return make_pipeline(FunctionTransformer(space["step"]), SVC())

    assert key(flow(2)) == key(flow(2)) != key(flow(3))


def test_a_counter_or_a_log_is_no_part_of_a_setup():
    script = "calls, log = 0, []\ndef step(X):\n global calls\n calls += 1\n log.append(X)\n return X"
    exec(script, space := {"__name__": "notebook"})
    flow = make_pipeline(FunctionTransformer(space["step"]), SVC())
    before = key(flow)
    space["step"](1)
    assert key(flow) == before


def test_a_module_that_fails_to_import_is_named(tmp_path, monkeypatch):
    (tmp_path / "unfinished.py").write_text("class Mine(:")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match=r"cannot import unfinished .*line 1"):
        resolve("unfinished.Mine")


def test_a_shuffling_splitter_gets_a_seed_too():
    search = GridSearchCV(SVC(), {"C": [1, 2]}, cv=StratifiedKFold(shuffle=True))
    flow = resolve(search)
    assert (flow.estimator.cv.random_state, search.cv.random_state) == (1, None)
    assert key(flow.setup.expression) == flow.setup.key


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("sklearn.ensemble.BaggingClassifier(numpy.float32)", "BaggingClassifier cannot be used"),
        ("bagging(sklearn.ensemble.BaggingClassifier(sklearn.frozen.FrozenEstimator(0)))", "holds a FrozenEstimator"),
        (f"smo(gamma={'9' * 400})", "gamma of SMO must be a number"),
        (f"smo(gamma=smo(kernel={'x' * 80}, gamma={'y' * 80}))", "gamma of SMO must be a number"),
    ],
    ids=range(4),
)
def test_a_senseless_value_is_refused_in_one_line(text, complaint):
    with pytest.raises(InputError, match=complaint) as raised:
        resolve(text)
    assert "\n" not in str(raised.value)


def test_the_deepest_flows_are_told_apart():
    """Their spelling once doubled with each level."""
    texts = ["bagging(" * 30 + f"sklearn.svm.SVC(C=bagging({inner}))" + ")" * 30 for inner in ("j48", "oner")]
    assert len({fingerprint(resolve(text).estimator) for text in texts}) == 2


@pytest.mark.parametrize(
    "part",
    [
        "sklearn.pipeline.Pipeline(sklearn.frozen.FrozenEstimator(j48))",
        "sklearn.pipeline.Pipeline({0.5: true})",
        "sklearn.compose.ColumnTransformer({k: false})",
    ],
)
def test_malformed_steps_within_a_randomised_estimator_are_refused(part):
    with pytest.raises(InputError, match=r"BaggingClassifier (has a malformed part|cannot be used)"):
        resolve(f"sklearn.ensemble.BaggingClassifier(estimator={part})")


def test_each_part_of_nested_votes_is_visited_once():
    from openmeta.learners.identity import estimators_in

    assert len(list(estimators_in(resolve("vote(" * 12 + "oner" + ", j48)" * 12).estimator))) == 25
