"""From whatever names a flow to the estimator that runs and the setup that is stored."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from openmeta.errors import InputError
from openmeta.flows import names
from openmeta.flows.build import build
from openmeta.flows.describe import DEFAULT_SEED, describe
from openmeta.flows.expression import parse
from openmeta.flows.setup import Setup
from openmeta.learners._base import Learner, kinds_of
from openmeta.learners._booster_inputs import made_clonable
from openmeta.learners._options import Number, kind_of
from openmeta.learners.identity import estimators_in, is_estimator
from openmeta.learners.isolation import printing_to_stderr


@dataclass(frozen=True, eq=False)
class Flow:
    estimator: Any
    setup: Setup

    @property
    def protocol(self) -> str:
        protocols = {getattr(part, "protocol", None) for part in estimators_in(self.estimator)}
        return "optimistic" if "optimistic" in protocols else "standard"

    @property
    def kinds(self) -> tuple[str, ...]:
        """The kinds of task that it can learn."""
        return kinds_of(self.estimator)

    def require(self, kind: str, task: str) -> None:
        """Raise `InputError` unless it can run on this kind of task."""
        if kind not in self.kinds:
            raise InputError(
                f"{self.setup.expression:.200} cannot do {kind}, which {task} is; "
                "choose a flow that can, such as random_forest"
            )


def resolve(flow: Any, packages: Collection[str] | None = None) -> Flow:
    """Check an expression or an estimator, and fix what it left open. The caller's estimator is not touched.

    With `packages`, an expression may name classes from these alone, beside our short names.
    """
    if isinstance(flow, Flow):
        return flow
    with printing_to_stderr():  # Its modules are imported here, and its constructors run.
        return _resolved(flow, packages)


def _resolved(flow: Any, packages: Collection[str] | None) -> Flow:
    estimator = build(parse(flow), packages) if isinstance(flow, str) else flow
    if not is_estimator(estimator) or not hasattr(estimator, "fit"):
        advice = "; add () to make one" if isinstance(estimator, type) else ""
        raise InputError(f"{flow!r} is neither a flow expression nor a scikit-learn estimator{advice}")
    name = names.name_of(type(estimator))
    if not hasattr(estimator, "predict") or kind_of(estimator) not in ("classifier", "regressor", None):
        raise InputError(f"{name} is neither a classifier nor a regressor")
    try:
        estimator = clone(made_clonable(estimator))
    except (AttributeError, RuntimeError, TypeError) as error:
        raise InputError(
            f"{name} cannot be copied for each fold ({' '.join(str(error).split())}); "
            "a constructor must keep each argument, unchanged, under its own name"
        ) from None
    try:
        for part in estimators_in(estimator):
            part.get_params(deep=True)
    except Exception as error:  # scikit-learn checks a list of steps only in `fit`, and until then fails in any way.
        raise InputError(f"{name} has a malformed part ({' '.join(str(error).split()):.200})") from None
    for part in estimators_in(estimator):
        if isinstance(part, FrozenEstimator):
            raise InputError(f"{name} holds a FrozenEstimator, which was fitted elsewhere, perhaps on the test rows")
        _settle(part)
    return Flow(estimator, describe(estimator))


def _settle(estimator: Any) -> None:
    """Give one meaning one spelling, and fix the seed."""
    if estimator.get_params(deep=False).get("random_state", DEFAULT_SEED) is None:
        estimator.set_params(random_state=DEFAULT_SEED)
    splitter = getattr(estimator, "cv", None)
    if getattr(splitter, "random_state", DEFAULT_SEED) is None and getattr(splitter, "shuffle", True):
        estimator.cv.random_state = DEFAULT_SEED
    if not isinstance(estimator, Learner):
        return
    # Spelled out, so that `bagging` and `bagging(reptree)` are one setup. A subclass may mean another by None.
    base = vars(type(estimator)).get("default_base")
    if base and estimator.get_params(deep=False)["estimator"] is None:
        estimator.set_params(estimator=base())
    estimator.check_options()
    getattr(estimator, "settle", lambda: None)()
    for name, option in estimator.options.items():
        if isinstance(option, Number) and isinstance(getattr(estimator, name), int):
            setattr(estimator, name, float(getattr(estimator, name)))
