"""An estimator as bytes for a worker, and what that worker must have installed.

The user's own modules may be absent there, older, or set up differently. So an estimator that uses any is packed twice:
by name, which a worker takes if that gives the same estimator, and with its code.
"""

import io
import pickle
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import lru_cache
from importlib import metadata
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

import cloudpickle

from openmeta.errors import InputError, OpenMetaError
from openmeta.learners._own_code import is_installed
from openmeta.learners.identity import estimators_in, fingerprint
from openmeta.learners.isolation import printing_to_stderr
from openmeta.runner.work import reason_for

if TYPE_CHECKING:
    from openmeta.flows.resolve import Flow

# It goes with every job, and a module's variables can be of any size.
_MOST_BYTES_OF_CODE = 20 * 2**20
_CachedFunction = type(lru_cache(len))


class _PicklerOfOwnCode(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, cleanup: ExitStack) -> None:
        super().__init__(file)
        self._cleanup = cleanup

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType | ModuleType | _CachedFunction):
            name = value.__name__ if isinstance(value, ModuleType) else value.__module__
            if name in sys.modules and _is_own(name):
                if isinstance(value, _CachedFunction):
                    return _cached, (value.__wrapped__, value.cache_parameters())
                if name not in cloudpickle.list_registry_pickle_by_value():
                    cloudpickle.register_pickle_by_value(sys.modules[name])
                    self._cleanup.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        return super().reducer_override(value)


@printing_to_stderr()
def pack_estimator(flow: "Flow") -> bytes:
    try:
        by_name = cloudpickle.dumps(flow.estimator)
    except Exception as error:
        raise InputError(f"{flow.setup.flow} cannot be sent to a worker ({reason_for(error)}); use one job") from None
    with_code = _with_code(flow.estimator, len(by_name) + _MOST_BYTES_OF_CODE)
    if with_code == by_name:
        return pickle.dumps((by_name, None, None))
    return pickle.dumps((by_name, fingerprint(flow.estimator), with_code))


def pack_by_name(estimator: Any) -> bytes:
    return pickle.dumps((cloudpickle.dumps(estimator), None, None))


def unpack_estimator(packed: bytes) -> Any:
    by_name, expected, with_code = pickle.loads(packed)
    try:
        estimator = pickle.loads(by_name)
        if expected is None or fingerprint(estimator) == expected:
            return estimator
        fault = "its modules differ there, and cannot travel; restart the workers with the same files"
    except Exception as error:
        fault = f"{reason_for(error)}; install its modules there"
    if with_code is not None:
        with suppress(Exception):
            return pickle.loads(with_code)
    raise OpenMetaError(f"the estimator cannot be rebuilt in a worker ({fault}, or use one job)")


def libraries_of(flows: Iterable["Flow"]) -> list[str]:
    """The libraries whose releases are part of these setups' identities, by the name that pip knows."""
    classes = {type(part) for flow in flows for part in estimators_in(flow.estimator)}
    modules = {cls.__module__ for cls in classes if not _is_ours(cls.__module__) and is_installed(cls.__module__)}
    providers = metadata.packages_distributions() if modules else {}
    names = {name for module in modules for name in providers.get(module.partition(".")[0], ())}
    names |= {getattr(cls, "library", None) or "scikit-learn" for cls in classes if _is_ours(cls.__module__)}
    return sorted(names | {"scikit-learn"})


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] == "openmeta"


def _is_own(module: str) -> bool:
    """The user's Python source: a script, a notebook, or a file that is not installed."""
    file = getattr(sys.modules[module], "__file__", None) or ""
    return module == "__main__" or (file.endswith(".py") and not is_installed(module))


def _with_code(estimator: Any, most_bytes: int) -> bytes | None:
    file = io.BytesIO()
    with suppress(Exception), ExitStack() as cleanup:  # Its modules may hold a lock, or a connection.
        _PicklerOfOwnCode(file, cleanup).dump(estimator)
        if file.tell() <= most_bytes:
            return file.getvalue()
    return None


def _cached(function: Callable[..., Any], options: dict[str, Any]) -> Callable[..., Any]:
    return lru_cache(**options)(function)
