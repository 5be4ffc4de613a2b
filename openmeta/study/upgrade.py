"""Reading a study file that an earlier release wrote for."""

import logging
from typing import Any

logger = logging.getLogger(__name__)


def upgraded(analysis: dict[str, Any], place: str) -> dict[str, Any] | None:
    """Return an analysis without the selector `advisor`, which no longer exists, or None if it is about no other."""
    selectors = analysis.get("selectors") if analysis.get("name") == "selection" else None
    selectors = [selectors] if isinstance(selectors, str) else selectors
    is_named = isinstance(selectors, list) and "advisor" in selectors
    if not (is_named or analysis.get("name") == "advice"):
        return analysis
    logger.warning("%s: the selector `advisor` no longer exists, and is left out", place)
    others = [each for each in selectors or () if each != "advisor"]
    return analysis | {"selectors": others} if others else None
