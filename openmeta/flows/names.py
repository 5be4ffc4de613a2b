"""The names that an expression may use, and the classes that they stand for."""

import sys
from collections.abc import Collection
from importlib import import_module, invalidate_caches
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from openmeta.errors import InputError, unknown
from openmeta.learners._catalogue import CATALOGUE

# Short name -> module and class.
SHORT_NAMES = {name: (f"openmeta.learners.{entry.module}", entry.class_name) for name, entry in CATALOGUE.items()} | {
    "gfilter": ("openmeta.filtering.filters", "GFilter"),
    "afilter": ("openmeta.filtering.filters", "AFilter"),
    "weighted": ("openmeta.filtering.alternatives", "Weighted"),
    "relabel": ("openmeta.filtering.alternatives", "Relabel"),
    "vote": ("openmeta.filtering.alternatives", "Vote"),
    "cleanlab": ("openmeta.filtering.confident", "Cleanlab"),
    "downsample": ("openmeta.filtering.preprocessing", "Downsample"),
    "cfs": ("openmeta.filtering.preprocessing", "CFS"),
    "vectorize": ("openmeta.filtering.vectorize", "Vectorize"),
    "encode": ("openmeta.learners.encodings", "Encode"),
    "target_encode": ("openmeta.learners.encodings", "TargetEncode"),
    "network": ("openmeta.learners.network", "Network"),
    "kernel_ridge": ("openmeta.learners.kernel_ridge", "KernelRidge"),
    "regressor": ("openmeta.learners.prepared", "Regressor"),
    "auto": ("openmeta.automl.estimators", "AutoClassifier"),
    "ensemble": ("openmeta.automl.ensemble", "Ensemble"),
    "tune": ("openmeta.tuning.tuner", "Tuner"),
}
# The flows that filter or tune another, which stays the learner.
TREATING = ("tune", "gfilter", "afilter", "weighted", "relabel", "cleanlab")

_BY_CLASS = {place: name for name, place in SHORT_NAMES.items()}
_BY_WEKA_NAME = {
    alias.lower(): name
    for name, entry in CATALOGUE.items()
    if entry.weka_class
    for bare in [entry.weka_class.rpartition(".")[2]]
    for alias in (bare, f"weka.{bare}", f"weka.classifiers.{entry.weka_class}")
}
# Importing these has effects, or needs other packages.
_SKLEARN_INTERNALS = {"conftest", "tests", "externals", "experimental", "_build_utils", "_testing"}
_HELPER_MODULES = ("sklearn.model_selection", "sklearn.feature_selection", "sklearn.compose", "sklearn.metrics")
_DEEPER_MODULES = {"feature_extraction.text", "gaussian_process.kernels", "metrics.pairwise"}
_only_public_sklearn = False


def allow_only_public_sklearn() -> None:
    """Let expressions name only our learners and scikit-learn's public modules, for the rest of this process."""
    global _only_public_sklearn
    _only_public_sklearn = True


def short_name(name: str) -> str | None:
    """Ours for one of ours or one of Weka's, in any letter case."""
    name = name.lower()
    return name if name in SHORT_NAMES else _BY_WEKA_NAME.get(name)


def name_of(thing: Any) -> str:
    """A class's or function's short name, or else the shortest path at which it can be imported."""
    module, name = getattr(thing, "__module__", None) or "numpy", thing.__name__
    if short := _BY_CLASS.get((module, name)):
        return short
    parts = module.split(".")
    parents = (".".join(parts[:length]) for length in range(1, len(parts)))
    exporter = next((each for each in parents if vars(sys.modules.get(each, sys)).get(name) is thing), module)
    return f"{exporter}.{name}"


def find(name: str, packages: Collection[str] | None = None) -> Any:
    """The estimator class, or the helper of scikit-learn's, that `name` stands for; nothing else can be named.

    With `packages`, nothing outside them is so much as imported.
    """
    if short := short_name(name):
        module_name, class_name = SHORT_NAMES[short]
        return getattr(import_module(module_name), class_name)
    module_name, _, class_name = name.rpartition(".")
    package = module_name.partition(".")[0]
    if not module_name or package == "weka":
        raise _unknown_flow(class_name)
    if _only_public_sklearn:
        packages = {"sklearn"}
        modules = {*import_module("sklearn").__all__, *_DEEPER_MODULES} - {"datasets", "experimental", "externals"}
        if package == "sklearn" and module_name.removeprefix("sklearn.") not in modules:
            raise InputError(f"{name} is not from a public module of scikit-learn, so it is not built")
    if packages is not None and package not in packages:
        raise InputError(f"{name} is not from {' or '.join(sorted(packages))}, so it is not built")
    is_internal = package == "sklearn" and not _SKLEARN_INTERNALS.isdisjoint(module_name.split("."))
    if package in sys.stdlib_module_names or is_internal or (module_name not in sys.modules and "__" in module_name):
        raise InputError(f"{name} is not a scikit-learn estimator")
    try:
        if packages is None:
            _look_here_for(package)
        module = import_module(module_name)
    except Exception as error:  # The user's own module may fail in any way.
        raise InputError(f"cannot import {module_name} for the flow {name}: {error}") from None
    found = getattr(module, class_name, None)
    if found is None:
        public = getattr(module, "__all__", None) or [each for each in vars(module) if not each.startswith("_")]
        raise unknown("class", class_name, public, f"in {module_name}")
    is_estimator = isinstance(found, type) and hasattr(found, "get_params")
    is_number_type = package == "numpy" and isinstance(found, type) and issubclass(found, module.number)
    is_arithmetic = package == "numpy" and isinstance(found, getattr(module, "ufunc", ()))
    if not (
        is_estimator or is_number_type or is_arithmetic or getattr(found, "__module__", "").startswith(_HELPER_MODULES)
    ):
        raise InputError(f"{name} is not a scikit-learn estimator")
    return found


def _look_here_for(package: str) -> None:
    """A module of the user's in the current folder, which a command's Python does not search by itself."""
    here = Path.cwd()
    is_here = (here / f"{package}.py").is_file() or (here / package / "__init__.py").is_file()
    if is_here and package not in sys.modules and find_spec(package) is None:
        sys.path.append(str(here))
        invalidate_caches()


def _unknown_flow(name: str) -> InputError:
    if name[:1].isupper():
        from sklearn.utils import all_estimators

        if found := dict(all_estimators(["classifier", "regressor"])).get(name):
            return InputError(f"unknown flow {name!r}; did you mean {name_of(found)!r}?")
    return unknown("flow", name, SHORT_NAMES)
