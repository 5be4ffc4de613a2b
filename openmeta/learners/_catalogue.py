"""Every learner by its short name. A learner is a class that sets `short_name`, in a public module of this package.

The names are read from the source, since importing a module brings its kernels or parts of scikit-learn.
"""

import pkgutil
import re
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

_PACKAGE = "openmeta.learners"
_CLASS = re.compile(r"^class (\w+).*\n((?:[^\w\n].*\n?|\n)*)", re.MULTILINE)  # up to the next line that starts a word
_NAME = re.compile(r"""^    (short_name|weka_class) = ["']([\w.]+)["']""", re.MULTILINE)
# Listings and designs begin with these, kin beside kin. Any other learner follows, by its name.
_FIRST = """
    zeror oner j48 stump reptree random_tree random_forest part ripper ridor nnge knn lwl naive_bayes mlp logistic smo
    hyperpipes bagging adaboost logitboost raced_logitboost hist_gradient_boosting extra_trees lda qda
    lmt nbtree simple_cart bftree adtree ladtree id3 decision_table conjunctive_rule prism kstar vfi
    bayes_net aode hnb multinomial_bayes complement_bayes simple_logistic rbf_network voted_perceptron spegasos
    rotation_forest random_subspace random_committee multiboost dagging decorate stacking via_regression
    xgboost lightgbm catboost
""".split()  # noqa: SIM905


class Entry(NamedTuple):
    module: str
    class_name: str
    weka_class: str | None


def learner_class(name: str) -> Any:
    entry = CATALOGUE[name]
    return getattr(import_module(f"{_PACKAGE}.{entry.module}"), entry.class_name)


def _found() -> dict[str, Entry]:
    modules = [each.name for each in pkgutil.iter_modules(import_module(_PACKAGE).__path__)]
    found: dict[str, Entry] = {}
    for name, entry in (each for module in modules if not module.startswith("_") for each in _declared_in(module)):
        if name in found:
            raise ImportError(f"{found[name].class_name} and {entry.class_name} both have the short name {name!r}")
        found[name] = entry
    return {name: found[name] for name in [*_FIRST, *sorted(found)] if name in found}


def _declared_in(module: str) -> Iterator[tuple[str, Entry]]:
    """Searched and not parsed, which would add a tenth of a second to every start."""
    source = Path(find_spec(f"{_PACKAGE}.{module}").origin).read_text(encoding="utf-8")  # type: ignore[union-attr, arg-type]
    for class_name, body in _CLASS.findall(source):
        declared = dict(_NAME.findall(body))
        if "short_name" in declared:
            yield declared["short_name"], Entry(module, class_name, declared.get("weka_class"))


CATALOGUE = _found()
