"""What every learner in the catalogue promises.

A learner whose method rules a check out names it, with the reason, in `EXCEPTIONS` of exceptions/<name>.py.
"""

import inspect
import pickle
import runpy
import warnings
from pathlib import Path
from unittest import SkipTest

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import estimator_checks_generator
from sklearn.utils.validation import has_fit_parameter

from openmeta.data.encoding import as_table
from openmeta.data.table import Attribute, Table
from openmeta.errors import InputError
from openmeta.learners._catalogue import CATALOGUE, learner_class
from openmeta.learners._options import Choice, Integer, Number, Switch
from tests.learners.battery import every_learner, mixed_frame, quick

DUPLICATES = "weight_equals_duplicate"
FAMILIES = {"baseline", "tree", "rules", "lazy", "bayes", "function", "ensemble", "meta"}

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def exceptions(name):
    path = Path(__file__).parent / "exceptions" / f"{name}.py"
    named = runpy.run_path(str(path))["EXCEPTIONS"] if path.exists() else {}
    if DUPLICATES in named:  # scikit-learn has a check of the same promise.
        return {"check_sample_weight_equivalence_on_dense_data": named[DUPLICATES]} | named
    return named


def checked_probabilities(model, X):
    probabilities = model.predict_proba(X)
    assert probabilities.shape == (len(X), len(model.classes_))
    assert probabilities.dtype == np.float64
    assert (probabilities >= 0).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-9)
    np.testing.assert_array_equal(model.predict(X), model.classes_[probabilities.argmax(axis=1)])
    return probabilities


def variants(name):
    """The changes that each take one switch or choice off its default."""
    defaults = quick(name).get_params()
    for parameter, option in learner_class(name).options.items():
        values = option.words if isinstance(option, Choice) else (False, True) if isinstance(option, Switch) else ()
        yield from ({parameter: value} for value in values if value != defaults[parameter])


@st.composite
def tables(draw):
    """Tiny tables full of ties and gaps, in which declared labels and classes may never occur."""
    rows, classes = draw(st.integers(1, 25)), draw(st.integers(1, 4))
    sizes = draw(st.lists(st.integers(0, 4), min_size=1, max_size=4))
    random = np.random.default_rng(draw(st.integers(0, 2**16)))
    scale = draw(st.sampled_from([1.0, 0.37, -1e-7, 1e9]))
    values = np.column_stack([random.integers(size or 6, size=2 * rows) * (1.0 if size else scale) for size in sizes])
    values[random.random(values.shape) < draw(st.sampled_from([0, 0.2, 0.8]))] = np.nan
    attributes = tuple(Attribute(f"x{i}", tuple("abcd"[:size]) or None) for i, size in enumerate(sizes))
    table = Table(values, attributes, Attribute("class", tuple("pqrs"[:classes])))
    return table.take(np.arange(rows)), random.integers(classes, size=rows), table


@every_learner
def test_passes_the_checks_of_scikit_learn(name):
    excused, failures, seen = exceptions(name), [], {DUPLICATES}
    for estimator, check in estimator_checks_generator(quick(name)):
        check_name = getattr(check, "func", check).__name__
        seen.add(check_name)
        if check_name in excused:
            continue
        try:
            with warnings.catch_warnings(action="ignore"):
                check(estimator)
        except SkipTest:
            continue
        except Exception as error:
            failures.append(f"{check_name}: {type(error).__name__}: {' '.join(str(error).split())[:300]}")
    assert not failures, "\n".join(failures)
    assert excused.keys() <= seen
    assert all(len(reason.split()) >= 3 for reason in excused.values())


@every_learner
@settings(max_examples=20)
@given(drawn=tables(), data=st.data())
def test_probabilities_sum_to_one(name, drawn, data):
    train, y, everything = drawn
    model = quick(name, **data.draw(st.sampled_from([{}, *variants(name)])))
    weighted = has_fit_parameter(model, "sample_weight") and data.draw(st.booleans())
    model.fit(train, y, **{"sample_weight": np.resize([0.3, 2.5, 0, 1], len(y))} if weighted else {})
    checked_probabilities(model, everything)


@every_learner
def test_the_same_seed_gives_the_same_model(name):
    (X, y), (fresh, _) = mixed_frame(), mixed_frame(seed=1)
    expected = quick(name).fit(X, y).predict_proba(fresh)
    used = quick(name).fit(*mixed_frame(rows=40, seed=2))
    np.testing.assert_array_equal(used.fit(X, y).predict_proba(fresh), expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(used)).predict_proba(fresh), expected)
    if "random_state" in used.options:
        for seed in (None, 0, 2**32 - 1):
            checked_probabilities(quick(name, random_state=seed).fit(X, y), fresh)


@every_learner
def test_a_weight_of_two_equals_a_duplicated_row(name):
    if not has_fit_parameter(quick(name), "sample_weight"):
        pytest.skip("takes no weights")
    if DUPLICATES in exceptions(name):
        pytest.skip(exceptions(name)[DUPLICATES])
    (X, y), (fresh, _) = mixed_frame(), mixed_frame(seed=1)
    counts = np.resize([2, 1, 1, 0, 3], len(y))
    rows = np.repeat(np.arange(len(y)), counts)
    weighted, repeated = quick(name).fit(X, y, sample_weight=counts), quick(name).fit(X.iloc[rows], y[rows])
    np.testing.assert_allclose(weighted.predict_proba(fresh), repeated.predict_proba(fresh), atol=1e-6)


@every_learner
def test_learns_a_plain_rule(name):
    X, fresh = mixed_frame(rows=200, missing=0)[0], mixed_frame(rows=200, seed=1, missing=0)[0]
    accuracy = quick(name).fit(X, X["count"] > 2).score(fresh, fresh["count"] > 2)
    assert accuracy == np.mean(fresh["count"] > 2) if name == "zeror" else accuracy > 0.8


@every_learner
def test_takes_frames_arrays_and_tables_alike_and_leaves_them_alone(name):
    X, y = mixed_frame()
    table = Table(as_table(X).values, as_table(X).attributes, Attribute("class", ("low", "mid", "top")))
    codes, before = np.unique(y, return_inverse=True)[1].astype(np.int32), table.values.copy()
    expected = quick(name).fit(X, y).predict_proba(X)
    np.testing.assert_array_equal(quick(name).fit(table, codes).predict_proba(table), expected)
    np.testing.assert_array_equal(table.values, before)
    np.testing.assert_array_equal(np.array(table.target.labels)[codes], y)
    objects = X.to_numpy(dtype=object)
    np.testing.assert_array_equal(quick(name).fit(objects, y).predict_proba(objects), expected)
    numbers = X.select_dtypes("number")
    array = np.asfortranarray(numbers)
    np.testing.assert_array_equal(
        quick(name).fit(array, y).predict_proba(array), quick(name).fit(numbers, y).predict_proba(numbers)
    )


@every_learner
def test_a_model_does_not_change_with_the_arrays_that_it_learned_from(name):
    X, y = mixed_frame()
    array = X.select_dtypes("number").to_numpy().copy()
    queries, model = array.copy(), quick(name).fit(array, y)
    expected = model.predict_proba(queries)
    array[:] = 0
    np.testing.assert_array_equal(model.predict_proba(queries), expected)


@every_learner
@pytest.mark.parametrize("rows", [1, 12])
def test_one_class(name, rows):
    X, _ = mixed_frame()
    model = quick(name).fit(X[:rows], ["only"] * rows)
    assert (checked_probabilities(model, X) == 1).all()
    assert str(model)


@every_learner
def test_classes_absent_from_the_fold_keep_their_columns(name):
    X, y = mixed_frame()
    table = Table(as_table(X).values, as_table(X).attributes, Attribute("class", tuple("abcde")))
    model = quick(name).fit(table, np.where(y == "low", 1, 3))
    assert checked_probabilities(model, table).shape[1] == 5
    assert np.isin(model.predict(table), [1, 3]).mean() > 0.9
    checked_probabilities(quick(name).fit(table.take([0]), [2]), table)


@every_learner
def test_constant_and_wholly_missing_columns(name):
    X, y = mixed_frame()
    unknown = pd.Categorical([None] * len(y), ["a", "b", "c"])
    useless = pd.DataFrame({"constant": 3.0, "label": "same", "gaps": np.nan, "unknown": unknown})
    varied = pd.DataFrame({"constant": X.length, "label": "same", "gaps": X.length, "unknown": "b"})
    for changes in [{}, *variants(name)]:
        checked_probabilities(quick(name, **changes).fit(useless, y), pd.concat([useless, varied]))
    checked_probabilities(quick(name).fit(X.join(useless), y), X.join(varied))


@every_learner
def test_no_attributes_and_no_rows_to_predict(name):
    X, y = mixed_frame()
    bare = as_table(X).select([])
    checked_probabilities(quick(name).fit(bare, y), bare)
    checked_probabilities(quick(name).fit(X, y), X[:0])


@every_learner
def test_labels_unseen_in_training(name):
    X, y = mixed_frame()
    seen = (X.colour != "white").to_numpy()
    model = quick(name).fit(X[seen], y[seen])
    checked_probabilities(model, X)
    undeclared, missing = X.assign(colour="purple"), X.assign(colour=None)
    np.testing.assert_array_equal(model.predict_proba(undeclared), model.predict_proba(missing))


@every_learner
def test_a_nominal_with_a_thousand_labels(name):
    X, y = mixed_frame(rows=150)
    codes = np.random.default_rng(0).integers(1000, size=len(y))
    X["code"] = pd.Categorical.from_codes(codes, [f"v{i}" for i in range(1000)])
    checked_probabilities(quick(name).fit(X[:120], y[:120]), X)


@every_learner
def test_numbers_at_the_ends_of_the_floating_point_range(name):
    X, y = mixed_frame(rows=40)
    extreme = X.assign(length=X.length.clip(-1, 1) * 1.7e308, noise=X.noise * 1e-310)
    checked_probabilities(quick(name).fit(extreme, y), pd.concat([X, extreme]))
    checked_probabilities(quick(name).fit(X, y), extreme)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("j48", {"min_leaf": 1, "prune": False, "collapse": False, "mdl_correction": False}),
        ("random_tree", {}),
        ("reptree", {"min_leaf": 1, "prune": False}),
        ("random_forest", {"trees": 1}),
    ],
)
def test_classes_that_alternate_along_a_line_make_a_very_deep_tree(name, settings):
    X = np.arange(2500.0).repeat(25 if name == "j48" else 1)[:, None]
    y = X[:, 0].astype(int) % 2
    model = pickle.loads(pickle.dumps(quick(name, **settings).fit(X, y)))
    assert model.score(X, y) > (0.6 if name == "random_forest" else 0.99)
    assert str(model)


@every_learner
def test_unusable_input_gets_a_clear_error(name):
    X, y = mixed_frame()
    infinite = X.assign(count=np.where(np.arange(len(y)) == 7, -np.inf, 1))
    with pytest.raises(NotFittedError):
        quick(name).predict(X)
    with pytest.raises(InputError, match="'count' holds infinity in row 7"):
        quick(name).fit(infinite, y)
    with pytest.raises(InputError, match="'count' holds infinity in row 7"):
        quick(name).fit(X, y).predict(infinite)
    with pytest.raises(InputError, match="90 rows, but y has 89"):
        quick(name).fit(X, y[1:])
    with pytest.raises(InputError, match="no rows"):
        quick(name).fit(X[:0], y[:0])


@every_learner
def test_bad_parameters_are_named(name):
    X, y = mixed_frame(rows=10)
    for parameter, option in learner_class(name).options.items():
        bad = ["nonsense", float("nan"), [1]]
        if isinstance(option, Integer | Number):
            bad += [option.low - 1, float("inf"), True]
        for value in bad:
            with pytest.raises(InputError, match=f"^{parameter} of .* must be [^\n]*$"):
                quick(name, **{parameter: value}).fit(X, y)


@every_learner
def test_declares_its_parameters_and_properties(name):
    learner = learner_class(name)
    parameters = inspect.signature(learner).parameters
    assert parameters.keys() == learner.options.keys()
    assert all(each.kind is each.KEYWORD_ONLY for each in parameters.values() if each.name != "estimator")
    assert all(parameter in learner.__doc__ for parameter in parameters)
    flags = [option.weka for option in learner.options.values() if option.weka]
    assert len(set(flags)) == len(flags)
    assert learner.properties.family in FAMILIES
    assert "random_state" in parameters or not learner.properties.randomised
    assert hasattr(learner, "library") == (CATALOGUE[name].module in ("baselines", "boosters"))
    learner().check_options()


@every_learner
def test_every_value_of_a_sweep_is_allowed_and_its_ends_work(name):
    X, y = mixed_frame(rows=30)
    for parameter, option in learner_class(name).options.items():
        assert len(set(option.sweep)) == len(option.sweep) <= 20
        for value in option.sweep:
            learner_class(name)(**{parameter: value}).check_options()
        scales_the_work = parameter in ("trees", "rounds", "members", "iterations", "n_estimators")
        for value in option.sweep[:1] + (() if scales_the_work else option.sweep[-1:]):
            model = (
                learner_class(name)(**{parameter: value}) if "chunk" in parameter else quick(name, **{parameter: value})
            )
            checked_probabilities(model.fit(X, y), X)
