"""What a fitted tuner or filter weighed, as plain values for the parent to store."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

from openmeta.data.task import Splits
from openmeta.filtering.wrapper import Wrapper
from openmeta.flows.describe import describe
from openmeta.flows.names import name_of
from openmeta.learners.identity import is_estimator


def trials_of(learner: Any, splits: Splits, position: int | None) -> list[dict[str, Any]]:
    """Return the trials of each search in a fitted learner.

    `position` is the split that `learner` was fitted on, or None if it had them all.
    """
    records = []
    for chooser, trials in learner.searches() if isinstance(learner, Wrapper) else ():
        for trial in trials:
            own = trial.split if position is None else position
            split = None if own is None else splits.folds[own]
            place = {name: getattr(split, name, None) for name in ("repeat", "fold", "sample")}
            records.append(vars(trial) | place | {"chooser": name_of(type(chooser))})
    # A user's space may hold any object.
    return json.loads(json.dumps(records, default=_written))


def _written(value: Any) -> str:
    return describe(value).expression if is_estimator(value) else repr(value)


def member_shares(trials: Sequence[dict[str, Any]]) -> dict[str, float]:
    """Return the share of an A-Filter's choices that hold each member, as measures, which a study saves."""
    own = [trial for trial in trials if trial["chooser"] == "afilter"]
    choices = [trial["parameters"]["members"] or ["none"] for trial in own if trial["selected"]]
    counts = Counter(name for choice in choices for name in choice)
    offered = {name for trial in own for name in trial["parameters"]["members"] or ["none"]}
    return {f"chose_{name}": counts[name] / len(choices) for name in sorted(offered)}
