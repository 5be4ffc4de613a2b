"""The kernel functions of support vector machines."""

from dataclasses import dataclass
from typing import Any

import numpy as np

KERNELS = ("polynomial", "normalised_polynomial", "rbf", "puk")


@dataclass(frozen=True)
class KernelFunction:
    """Each is a function of the dot product or the distance between two rows, once these are `lifted`."""

    name: str
    exponent: float
    lower_order: bool
    gamma: float
    sigma: float
    omega: float

    @property
    def is_polynomial(self) -> bool:
        return self.name in ("polynomial", "normalised_polynomial")

    @property
    def is_linear(self) -> bool:
        return self.is_polynomial and self.exponent == 1

    def lifted(self, inputs: np.ndarray) -> np.ndarray:
        if self.is_polynomial and self.lower_order:
            inputs = np.column_stack([inputs, np.ones(len(inputs))])
        if self.name == "normalised_polynomial":
            lengths = np.linalg.norm(inputs, axis=1, keepdims=True)
            return inputs / np.where(lengths > 0, lengths, 1)
        return inputs

    def in_libsvm(self) -> dict[str, Any] | None:
        """The arguments with which scikit-learn's `SVC` computes it on lifted rows, if it can."""
        if self.is_linear:
            return {"kernel": "linear"}
        if self.is_polynomial and float(self.exponent).is_integer():
            return {"kernel": "poly", "degree": int(self.exponent), "gamma": 1}
        return {"kernel": "rbf", "gamma": self.gamma} if self.name == "rbf" else None

    def __call__(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """`[left row, right row]`, computed in place since it may be large."""
        values = left @ right.T
        with np.errstate(all="ignore"):
            if self.is_polynomial:
                if not float(self.exponent).is_integer():
                    np.maximum(values, 0, out=values)  # A negative number has no such power.
                values **= self.exponent
            else:
                values *= -2
                values += np.square(left).sum(axis=1, keepdims=True)
                values += np.square(right).sum(axis=1)
                np.maximum(values, 0, out=values)
                if self.name == "rbf":
                    values *= -self.gamma
                    np.exp(values, out=values)
                else:
                    values *= 4 * (2 ** (1 / self.omega) - 1) / self.sigma**2
                    values += 1
                    values **= -self.omega
        return values
