"""The most that the readers take. Each limit lies well above real use; past it, input is refused at once."""

from openmeta.errors import InputError

FILE_BYTES = 16 * 2**30
LINE_CHARACTERS = 64 * 2**20
COLUMNS = 200_000
NOMINAL_VALUES = 1_000_000
CELLS = 2_000_000_000
SPLIT_ROWS = 500_000_000
# Gzip shrinks by a factor of 1,030 at most, and comes near that only on one short text repeated.
EXPANSION = 800
EXPANSION_FREE_BYTES = 8 * 2**20


def check(amount: int, limit: int, what: str, place: str) -> None:
    if amount > limit:
        raise InputError(f"{place}: more than the limit of {limit:,} {what}")
