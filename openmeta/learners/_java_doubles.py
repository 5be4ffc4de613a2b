"""Many of Java's random numbers at once."""

import numpy as np

from openmeta.data.java_random import _MASK, _MULTIPLIER, JavaRandom
from openmeta.learners._kernel import kernel


class JavaDoubles(JavaRandom):
    def next_doubles(self, count: int) -> np.ndarray:
        """What `count` calls of `nextDouble` give."""
        doubles = np.empty(count)
        self._state = _draw_doubles(self._state, doubles)
        return doubles

    def permutation(self, count: int) -> np.ndarray:
        """The order in which `shuffle` leaves so many items."""
        order = np.arange(count)
        self._state = _shuffle(self._state, order)
        return order


@kernel
def _draw_doubles(state: int, doubles: np.ndarray) -> int:
    for place in range(len(doubles)):
        first = (state * _MULTIPLIER + 11) & _MASK
        state = (first * _MULTIPLIER + 11) & _MASK
        doubles[place] = ((first >> 22 << 27) + (state >> 21)) / 2**53
    return state


@kernel
def _shuffle(state: int, order: np.ndarray) -> int:
    size = len(order)
    while size > 1:
        state = (state * _MULTIPLIER + 11) & _MASK
        bits = state >> 17
        other = bits % size if size & (size - 1) else (size * bits) >> 31
        if bits - bits % size + size - 1 < 2**31:  # Otherwise low numbers would be favoured, and Java draws again.
            size -= 1
            order[size], order[other] = order[other], order[size]
    return state
