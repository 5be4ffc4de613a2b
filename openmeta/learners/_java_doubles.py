"""Many of Java's random doubles at once."""

import numpy as np

from openmeta.data.java_random import _MASK, _MULTIPLIER, JavaRandom

_INCREMENT = 11


class JavaDoubles(JavaRandom):
    def next_doubles(self, count: int) -> np.ndarray:
        """What `count` calls of `nextDouble` give, for a `count` of one or more."""
        # The k-th state is a^k s + c (1 + a + ... + a^(k-1)); wrapping at 64 bits leaves the low 48 right.
        powers = np.full(2 * count, _MULTIPLIER, dtype=np.uint64).cumprod()
        states = (powers * self._state + (powers.cumsum() - powers + 1) * _INCREMENT) & _MASK
        self._state = int(states[-1])
        return ((states[::2] >> 22 << 27) + (states[1::2] >> 21)) / 2**53
