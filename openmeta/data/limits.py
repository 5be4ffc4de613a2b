"""The most that the readers take. Each limit lies well above real use; past it, input is refused at once."""

from openmeta.errors import InputError

FILE_BYTES = 16 * 2**30
LINE_CHARACTERS = 32 * 2**20
COLUMNS = 200_000
NOMINAL_VALUES = 1_000_000
CELLS = 2_000_000_000
SPLIT_ROWS = 500_000_000
# Gzip shrinks one row that is repeated for ever by a factor of 170 to 1,030, depending on its length.
EXPANSION = 100
EXPANSION_FREE_BYTES = 128 * 2**20


def check(amount: int, limit: int, what: str, place: str) -> None:
    if amount > limit:
        raise InputError(f"{place}: more than the limit of {limit:,} {what}")


def expands_too_much(unpacked: int, packed: int) -> bool:
    return unpacked > max(EXPANSION_FREE_BYTES, EXPANSION * packed)


def check_unpacked(unpacked: int, packed: int, place: str) -> None:
    check(unpacked, FILE_BYTES, "bytes", place)
    if expands_too_much(unpacked, packed):
        raise InputError(
            f"{place}: it unpacks to more than the limit of {EXPANSION} times its size; "
            "if that is right, save it without compression"
        )
