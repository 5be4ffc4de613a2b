"""What a form calls each option of an analysis, and messages in those words."""

import re
from collections.abc import Collection

_LABELS = {
    "a": "First flow",
    "b": "Second flow",
    "name": "Parameter",
    "names": "Display names",
    "by": "Against the quality",
    "over": "Gain over the flow",
    "fixed": "Other parameters held at",
    "where": "Datasets that meet",
    "origin": "Runs from",
    "positive": "Positive class",
    "lower_is_better": "Lower is better (for your own measure)",
    "absolute": "Compare errors by difference",
    "pick": "Run of each flow",
    "per": "One score per",
    "optimistic": "Admit optimistic runs",
    "failed_audits": "Admit failed audits",
    "versions": "Versions of a flow",
    "holes": "Missing results",
    "win": "Margin of a win",
    "large_win": "Margin of a large win",
    "margin": "Margin of a crossing",
    "source": "Curves from",
    "qualities": "Sources of qualities",
    "landmarkers": "Use landmarkers",
    "min_leaf": "Fewest datasets in a leaf",
    "resamples": "Bootstrap samples",
    "alpha": "Significance level",
    "rope": "Difference that does not matter",
    "control": "Control flow",
    "pairs": "List every pair",
    "failed": "Score of a failed run",
    "cut": "Distance between clusters",
    "percent": "In per cent",
    "bare": "LaTeX without its float",
}


def label(option: str) -> str:
    return _LABELS.get(option, option.replace("_", " ").capitalize())


def in_form_words(message: str, options: Collection[str]) -> str:
    """Return it with a field's label for each flag. Commands, which stand between backticks, stay as they are."""

    def replaced(found: re.Match[str]) -> str:
        flag = (found[1] or "").replace("-", "_")
        name = next((each for each in (flag, f"{flag}s") if each in options), None)
        return f"“{label(name)}”" if flag and name else found[0]

    return re.sub(r"`[^`]*`|(?<![\w-])--([a-z][a-z-]*)", replaced, message)
