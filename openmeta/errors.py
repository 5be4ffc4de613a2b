"""The errors that a user can act on. The command prints each as one line, with no traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class OpenMetaError(Exception):
    """Something went wrong that is no bug in openmeta; the message names the cause and the place."""


class InputError(OpenMetaError, ValueError):
    """A file, name, option or value cannot be used."""


class ServerError(OpenMetaError):
    """A server could not be reached, refused a request or sent something unusable."""


def unknown(kind: str, word: str, known: Iterable[str], place: str = "") -> InputError:
    """The error for a name that is not among `known`, with the nearest one that is."""
    by_folded = {name.casefold(): name for name in known}
    nearest = get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.5)
    if nearest:
        advice = f"; did you mean {by_folded[nearest[0]]!r}?"
    elif by_folded:
        names = list(by_folded.values())
        advice = f"; choose from {', '.join(names[:12])}{', ...' if len(names) > 12 else ''}"
    else:
        advice = "; there are none"
    return InputError(f"unknown {kind} {word!r}{' ' + place if place else ''}{advice}")


class MissingExtra(OpenMetaError):
    """A part of openmeta needs packages that are not installed."""


@contextmanager
def needing_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import into a message that names the extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f"{purpose} needs the package {error.name}; install openmeta with its extra `{extra}`, "
            f"as with `pip install '.[{extra}]'` in a checkout"
        ) from None
