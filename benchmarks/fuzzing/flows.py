"""Flow expressions, parsed and resolved as far as the setup's key. No estimator is fitted."""

import json
from collections.abc import Collection, Iterator
from functools import partial
from random import Random
from typing import Any

from benchmarks.fuzzing.mutation import NUMBERS, TEXTS, Case, mutated
from openmeta.errors import InputError
from openmeta.flows import names
from openmeta.flows.expression import render
from openmeta.flows.resolve import resolve
from openmeta.learners.identity import defaults_of

# No other dotted path is looked up, so that no mutation makes the fuzzer import something.
DOTTED = [
    *("sklearn.tree.DecisionTreeClassifier", "sklearn.svm.SVC", "sklearn.linear_model.LinearRegression"),
    *("sklearn.pipeline.Pipeline", "sklearn.preprocessing.StandardScaler", "sklearn.compose.ColumnTransformer"),
    *("sklearn.ensemble.BaggingClassifier", "sklearn.ensemble.VotingClassifier", "sklearn.ensemble.StackingClassifier"),
    *("sklearn.model_selection.GridSearchCV", "sklearn.model_selection.KFold", "sklearn.frozen.FrozenEstimator"),
    *("sklearn.feature_selection.SelectKBest", "sklearn.feature_selection.chi2", "numpy.float32", "numpy.int8"),
]
SEEDS = [
    b"j48",
    b"weka.J48(C=0.1, M=5)",
    b"smo(kernel=rbf, gamma=20)",
    b"bagging(knn(k=5), members=20, seed=3)",
    b"gfilter(j48, members=[knn(k=3), oner])",
    b"vote(j48, naive_bayes(numeric='kernel'))",
    b"tune(random_forest, trials=100, space={trees: [2, 4], max_depth: (1, 9)})",
    b'sklearn.svm.SVC(C=2.5, class_weight={"a": 1, 2: 3.0})',
    b"sklearn.pipeline.Pipeline([(s, sklearn.preprocessing.StandardScaler), (t, j48)])",
    b"sklearn.model_selection.GridSearchCV(j48, {min_leaf: [1, 2]}, cv=sklearn.model_selection.KFold(shuffle=true))",
]
WORDS = [*"()[]{},=:'\"\\.", "bagging(", "estimator=", "none", "true", *names.SHORT_NAMES, *DOTTED]
_find = names.find


def allow_listed_paths_only() -> None:
    def find(name: str, packages: Collection[str] | None = None) -> Any:
        if "." in name and name not in DOTTED and not names.short_name(name):
            raise InputError("the fuzzer does not look this path up")
        return _find(name, packages)

    names.find = find
    for name in (*names.SHORT_NAMES, *DOTTED, "Unknown"):  # Importing is not what is timed.
        try:
            find(name)
        except InputError:
            assert name == "Unknown"


def cases(random: Random) -> Iterator[Case]:
    allow_listed_paths_only()
    while True:
        content = generated(random).encode() if random.random() < 0.7 else random.choice(SEEDS)
        if content in SEEDS or random.random() < 0.25:
            content = mutated(random, content, SEEDS, WORDS)
        # As Python decodes a command line.
        yield content, partial(read, content.decode(errors="surrogateescape"))


def read(expression: str) -> tuple[str, str, bytes]:
    """Whatever is stored of a setup must be text that SQLite takes."""
    flow = resolve(expression)
    texts = [flow.setup.expression, *flow.setup.parameters, *map(str, flow.setup.parameters.values())]
    return flow.setup.key, flow.protocol, "".join(texts).encode()


def generated(random: Random) -> str:
    flow = _call(random, 3)
    if random.random() < 0.01:
        wrappers = ["bagging({})", "gfilter({})", "tune({})", "vote({}, j48)", "sklearn.ensemble.BaggingClassifier({})"]
        for _ in range(random.choice((8, 16, 30, 40))):
            flow = random.choice(wrappers).format(flow)
    return flow


def _call(random: Random, depth: int) -> str:
    name = random.choice(random.choice((list(names.SHORT_NAMES), DOTTED)))
    found = names.find(name)
    defaults = defaults_of(found) if hasattr(found, "get_params") else {"n_splits": 2, "shuffle": False}
    given = {key: _value(random, depth) for key in defaults if random.random() < 0.5 / len(defaults)}
    for key, option in getattr(found, "options", {}).items():
        if option.sweep and random.random() < 0.2:
            given[key] = render(random.choice(option.sweep))
    if depth and random.random() < 0.8:
        parts = [_call(random, depth - 1) for _ in range(random.randint(1, 2))]
        steps = "[" + ", ".join(f"(s{position}, {part})" for position, part in enumerate(parts)) + "]"
        needed = {"estimator": parts[0], "steps": steps, "estimators": steps, "param_grid": "{}", "transformers": "[]"}
        given = {key: value for key, value in needed.items() if key in defaults} | given
    arguments = [_value(random, depth)] if random.random() < 0.05 else []
    return f"{name}({', '.join([*arguments, *(f'{key}={value}' for key, value in given.items())])})"


def _value(random: Random, depth: int) -> str:
    kind = random.randrange(9 if depth else 5)
    if kind < 5:
        words = ["true", "false", "none", "rbf", "auto", "optimistic", "drop", "j48", *DOTTED]
        texts = [*map(json.dumps, TEXTS), '"\\ud800"']
        return random.choice((NUMBERS, NUMBERS[:8], words, words[:8], texts)[kind])
    if kind == 5:
        return _call(random, depth - 1)
    items = [_value(random, depth - 1) for _ in range(random.randint(0, 3))]
    entries = [f"{random.choice(['k', 'min_leaf', '1', '0.5', json.dumps('é')])}: {item}" for item in items]
    return (f"[{', '.join(items)}]", f"({', '.join(items)})", f"{{{', '.join(entries)}}}")[kind - 6]
