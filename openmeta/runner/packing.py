"""An estimator as bytes for a worker, and what that worker must have installed."""

import sys
from collections.abc import Iterable
from importlib import metadata
from importlib.machinery import PathFinder

import cloudpickle

from openmeta.errors import InputError
from openmeta.flows.resolve import Flow
from openmeta.learners.identity import estimators_in, is_installed
from openmeta.runner.work import reason_for


def pack_estimator(flow: Flow, shares_our_files: bool) -> bytes:
    """Classes that a worker could not import, such as a script's or a notebook's, travel with their code."""
    is_there = _is_on_path if shares_our_files else is_installed
    names = {type(part).__module__ for part in estimators_in(flow.estimator)} - {"__main__"}
    local = [sys.modules[name] for name in names if name in sys.modules and not (_is_ours(name) or is_there(name))]
    for module in local:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(flow.estimator))
    except Exception as error:
        raise InputError(f"{flow.setup.flow} cannot be sent to a worker ({reason_for(error)}); use one job") from None
    finally:
        for module in local:
            cloudpickle.unregister_pickle_by_value(module)


def libraries_of(flows: Iterable[Flow]) -> dict[str, str]:
    """The installed releases that are part of these setups' identities, by the name that pip knows."""
    classes = {type(part) for flow in flows for part in estimators_in(flow.estimator)}
    modules = {cls.__module__ for cls in classes if not _is_ours(cls.__module__) and is_installed(cls.__module__)}
    providers = metadata.packages_distributions() if modules else {}
    names = {name for module in modules for name in providers.get(module.partition(".")[0], ())}
    names |= {getattr(cls, "library", None) or "scikit-learn" for cls in classes if _is_ours(cls.__module__)}
    return {name: metadata.version(name) for name in sorted(names | {"scikit-learn"})}


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] == "openmeta"


def _is_on_path(module: str) -> bool:
    return PathFinder.find_spec(module.partition(".")[0]) is not None
