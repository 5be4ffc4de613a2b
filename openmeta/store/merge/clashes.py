"""Names of suites, qualities or measures that mean different things in two caches."""

import logging
from collections.abc import Callable, Iterable

logger = logging.getLogger(__name__)


class Clashes:
    """Ask for `NAME` before `NAME@FOLDER`."""

    def __init__(self, complaint: str, label: str) -> None:
        """`complaint` has a `%s` for the name."""
        self._complaint, self._label = complaint, label
        self._stems: set[str] = set()

    def kept_as(self, name: str, ours: Iterable[str], is_same: Callable[[str], bool | None]) -> str:
        """Our name for theirs. `is_same` compares it with what a name means here, and gives None if nothing shows."""
        stem, kept, verdict = name.partition("@")[0], name, is_same(name)
        if verdict is False:
            self._stems.add(stem)
        # What they renamed may be ours, and would gain a further name with each merge back and forth.
        if stem in self._stems and not verdict:
            kept = next((each for each in sorted(ours) if each.partition("@")[0] == stem and is_same(each)), name)
        while is_same(kept) is False:
            kept += f"@{self._label}"
        if kept != name:
            logger.warning(f"{self._complaint}; theirs is %s", name, kept)
        return kept
