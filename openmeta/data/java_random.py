"""The generator that `java.util.Random` specifies, which OpenML and Weka shuffle with."""

from __future__ import annotations

from typing import Any

_MULTIPLIER = 0x5DEECE66D
_MASK = 2**48 - 1


class JavaRandom:
    def __init__(self, seed: int) -> None:
        self._state = (seed ^ _MULTIPLIER) & _MASK

    def next_int(self, bound: int) -> int:
        """An integer from 0 to `bound` - 1."""
        while True:
            self._state = (self._state * _MULTIPLIER + 11) & _MASK
            bits = self._state >> 17
            if bound & (bound - 1) == 0:
                return (bound * bits) >> 31
            value = bits % bound
            if bits - value + bound - 1 < 2**31:
                return value

    def shuffle(self, items: list[Any]) -> None:
        """Shuffle in place, from the last position down."""
        for position in range(len(items) - 1, 0, -1):
            other = self.next_int(position + 1)
            items[position], items[other] = items[other], items[position]
