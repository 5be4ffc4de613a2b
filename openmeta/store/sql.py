"""Values written as SQL, so that a query can be printed and run as it is."""

from collections.abc import Iterable


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def literals(texts: Iterable[str]) -> str:
    return ", ".join(map(literal, texts))


def among(column: str, ids: Iterable[int]) -> str:
    """Return the condition that a column holds one of these ids."""
    return f"{column} IN ({', '.join(str(int(each)) for each in ids)})"
