"""The qualities that every dataset gets. The dearer ones are in `on_request`."""

import re
from collections.abc import Sequence

import numpy as np

from openmeta.data.task import Dataset
from openmeta.qualities.group import NO_CLASSES, Group, Quality
from openmeta.qualities.nominal import INFORMATION, NOMINAL
from openmeta.qualities.numeric import NUMERIC
from openmeta.qualities.simple import SIMPLE

# Raise it when a definition or the list changes, so that stored values are not taken for the new ones.
VERSION = 1

GROUPS: tuple[Group, ...] = (SIMPLE, NUMERIC, NOMINAL, INFORMATION)
DEFINITIONS: dict[str, str] = {name: text for group in GROUPS for name, text in group.definitions.items()}

# The last two families are older: what drift detectors saw while a learner ran.
_LANDMARKER = re.compile(r".+(AUC|ErrRate|Kappa|\.changes|\.warnings)")


def compute_qualities(dataset: Dataset, groups: Sequence[Group] = GROUPS) -> dict[str, Quality]:
    """Every quality of the groups, from the rows that have a label."""
    names = [name for group in groups for name in group.definitions]
    labelled = dataset.labelled
    if not labelled.any():
        return dict.fromkeys(names, Quality(None, "no row has a label"))
    if not labelled.all():
        dataset = dataset.take(labelled)
    qualities: dict[str, Quality] = {}
    # What overflows becomes a quality with a reason.
    with np.errstate(over="ignore", invalid="ignore"):
        for group in groups:
            is_suited = dataset.target.is_nominal or not group.needs_classes
            qualities |= group.compute(dataset) if is_suited else dict.fromkeys(group.definitions, NO_CLASSES)
    return {name: qualities[name] for name in names}


def is_landmarker(name: str) -> bool:
    """Whether, by OpenML's naming, this quality is the score of a learner."""
    return _LANDMARKER.fullmatch(name) is not None
