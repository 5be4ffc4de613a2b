"""The setups worth trying, in order, each with what it is expected to cost."""

import math
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from openmeta.data.kinds import CLASSIFICATION, REGRESSION
from openmeta.errors import InputError
from openmeta.flows.names import name_of

SHIPPED = Path(__file__).with_name("portfolio.json")
LARGE_FROM = 1500  # rows
# The table for which a cost's `seconds` hold.
ROWS, ATTRIBUTES = 1000, 20
_LARGEST_KNOWN = 3000  # training rows

_Exponent = Annotated[float, Field(ge=0, le=3)]


class Cost(BaseModel):
    """The CPU seconds of one fit to 1,000 rows, 20 attributes and two classes, and their powers in each of these."""

    model_config = ConfigDict(frozen=True, extra="forbid")
    seconds: Annotated[float, Field(gt=0, le=1e6)]
    rows: _Exponent
    attributes: _Exponent
    outputs: _Exponent
    datasets: int = 0  # on which it was measured

    def of(self, rows: int, attributes: int, outputs: int, can_stop: bool) -> float:
        """Fixed costs flatten the curve of small tables, so what cannot be stopped is taken to grow faster beyond."""
        beyond = 1 if can_stop else max(rows / _LARGEST_KNOWN, 1) ** max(1.1 - self.rows, 0)
        sizes = (rows / ROWS) ** self.rows, (attributes / ATTRIBUTES) ** self.attributes, outputs**self.outputs
        return self.seconds * beyond * math.prod(sizes)


class Portfolio(BaseModel):
    """`orders` has a list of setups for each kind of task and for `small` and `large` tables."""

    model_config = ConfigDict(frozen=True, extra="forbid")
    format: Literal[1] = 1
    datasets: list[str]
    orders: dict[str, list[str]]
    costs: dict[str, dict[str, Cost]]  # by kind of task, and setup

    def setups(self, kind: str, rows: int) -> dict[str, Cost]:
        return {setup: self.costs[kind][setup] for setup in self.orders.get(order_name(kind, rows), ())}


def order_name(kind: str, rows: int) -> str:
    return f"{'large' if rows >= LARGE_FROM else 'small'} {kind}"


def read_portfolio(path: str | Path | None = None) -> Portfolio:
    """Read a portfolio's file; without one, that which comes with openmeta."""
    if path is None:
        return _shipped()
    try:
        portfolio = Portfolio.model_validate_json(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise InputError(f"cannot read the portfolio {path}: {error.strerror}") from None
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{path} is no portfolio: {'.'.join(map(str, first['loc']))} {first['msg']}") from None
    for name, setups in portfolio.orders.items():
        kind = REGRESSION if name.endswith(REGRESSION) else CLASSIFICATION
        for setup in (each for each in setups if each not in portfolio.costs.get(kind, ())):
            raise InputError(f"{path} has no cost for {setup:.200}")
    return portfolio


@cache
def _shipped() -> Portfolio:
    return read_portfolio(SHIPPED)


def core_of(estimator: Any) -> tuple[str, Any]:
    """Return the learner inside any encodings and filters, and the prefix of its parameters."""
    prefix = ""
    while type(estimator).__module__.startswith("openmeta.") and getattr(estimator, "estimator", None) is not None:
        prefix, estimator = f"{prefix}estimator__", estimator.estimator
    return prefix, estimator


def family_of(estimator: Any) -> str:
    """Return the short name of that learner."""
    return name_of(type(core_of(estimator)[1])).rpartition(".")[2].removesuffix("Classifier").removesuffix("Regressor")
