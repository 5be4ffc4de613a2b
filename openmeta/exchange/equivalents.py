"""One algorithm, many flows: the setup of ours that a pulled Weka setup amounts to."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import pandas as pd

from openmeta.errors import InputError
from openmeta.exchange.incoming import FlowReader, learner_of
from openmeta.exchange.remote_flows import flow_of
from openmeta.exchange.wire.flows import FlowDescription
from openmeta.flows import names
from openmeta.flows.resolve import Flow, resolve
from openmeta.flows.setup import Scalar, Setup
from openmeta.learners._options import Classifiers, Estimator, Switch
from openmeta.store.runs import COUNTED
from openmeta.store.store import Store

# Weka's options that change no prediction.
_COSMETIC = ("batch-size", "num-decimal-places", "output-debug-info", "do-not-check-capabilities", "num-slots", "print")
_KERNELS = {
    "PolyKernel": "polynomial",
    "NormalizedPolyKernel": "normalised_polynomial",
    "RBFKernel": "rbf",
    "Puk": "puk",
}
# Our `smo` has its kernel's parameters as its own, and Weka uses some of their letters for SMO itself too.
_OF_KERNEL = ("exponent", "lower_order", "gamma", "omega", "sigma")


def equivalent(store: Store, setup_id: int) -> Flow:
    """Our learner with a pulled Weka setup's parameters. Raises `InputError` where one has no counterpart."""
    setup, flow = store.setups.load(setup_id), flow_of(store, setup_id)
    if flow is None or not setup.flow.startswith("weka."):
        raise InputError(f"{setup.flow} is no Weka flow whose parameters a server has described")
    reader = FlowReader(flow)
    changed = set(reader.changed(setup.parameters))
    values = {**reader.defaults, **setup.parameters}
    estimator = _learner(flow, "", values, changed)
    if left := sorted(name for name in changed if name.rpartition("__")[2].lstrip("-") not in _COSMETIC):
        raise InputError(f"{setup.flow} has {left[0]}={values[left[0]]}, which has no counterpart in {setup.learner}")
    return resolve(estimator)


def equivalents(store: Store) -> pd.DataFrame:
    """Each pulled Weka setup beside our expression for it, or the reason why there is none."""
    rows: list[tuple[Any, ...]] = []
    for setup_id, learner, flow, expression in _weka_setups(store):
        try:
            rows.append((setup_id, learner, flow, expression, equivalent(store, setup_id).setup.expression, None))
        except InputError as error:
            rows.append((setup_id, learner, flow, expression, None, str(error)))
    return pd.DataFrame(rows, columns=["setup_id", "learner", "flow", "setup", "equivalent", "reason"])


def equivalent_setups(store: Store) -> dict[str, list[int]]:
    """By the key of a setup of ours, the pulled Weka setups that amount to it."""
    found: dict[str, list[int]] = {}
    for setup_id, *_ in _weka_setups(store):
        with suppress(InputError):
            found.setdefault(equivalent(store, setup_id).setup.key, []).append(setup_id)
    return found


def stand_ins(
    store: Store, setup: Setup, task_ids: Sequence[int], equivalents: Mapping[str, list[int]]
) -> dict[int, int]:
    """By task, the first pulled run that could fill its cell: one of this very setup, or else of a Weka equivalent.

    `equivalents` comes from `equivalent_setups`. A run that failed an audit fills nothing.
    """
    own = store.setups.find(setup)
    setup_ids = [*filter(None, [own]), *equivalents.get(setup.key, ())]
    query = COUNTED.but(tasks=task_ids, setups=setup_ids, is_local=False)
    rows = store.rows(f"{query.select('task_id, run_id')} ORDER BY setup_id IS ?, run_id DESC", (own,))
    return dict(map(tuple, rows))


def _weka_setups(store: Store) -> list[Any]:
    return store.rows("SELECT setup_id, learner, flow, setup FROM learners WHERE flow LIKE 'weka.%' ORDER BY 2, 1")


def _learner(flow: FlowDescription, prefix: str, values: Mapping[str, Scalar], changed: set[str]) -> Any:
    """What it maps is taken out of `changed`. An unchanged value that ours does not allow means Weka's default."""
    if not (name := learner_of(flow.name)):
        raise InputError(f"openmeta has no learner like {flow.name}")
    learner, components = names.find(name), dict(flow.components)
    arguments: dict[str, Any] = {}
    if name == "smo" and (kernel := components.pop("K", None)):
        if (kernel_name := _KERNELS.get(kernel.name.rpartition(".")[2])) is None:
            raise InputError(f"openmeta has no kernel like {kernel.name}")
        arguments["kernel"] = kernel_name
        changed.discard(f"{prefix}K__C")  # The size of its cache.
    for flag, part in flow.components.items():
        if (settings := learner.weka_parts.get(part.name.rpartition(".")[2])) is not None:
            arguments |= settings
            components.pop(flag, None)
    for parameter, option in learner.options.items():
        if isinstance(option, Classifiers):
            own = [(flag, part) for flag, part in flow.components.items() if flag.rstrip("0123456789") == option.weka]
            if not own:
                raise InputError(f"{flow.name} does not say what its {parameter} are")
            arguments[parameter] = [_learner(part, f"{prefix}{flag}__", values, changed) for flag, part in own]
            components = {flag: part for flag, part in components.items() if flag not in dict(own)}
        elif isinstance(option, Estimator):
            if base := components.pop(option.weka or "", None):
                arguments[parameter] = _learner(base, f"{prefix}{option.weka}__", values, changed)
        elif option.weka and parameter not in arguments:
            flag = f"{prefix}{'K__' if name == 'smo' and parameter in _OF_KERNEL else ''}{option.weka}"
            if flag in values and option.allows(value := values[flag]):
                arguments[parameter] = not value if isinstance(option, Switch) and option.weka_negates else value
                changed.discard(flag)
    if components:
        raise InputError(f"{flow.name} has the component {next(iter(components))}, which {name} lacks")
    return learner(**arguments)
