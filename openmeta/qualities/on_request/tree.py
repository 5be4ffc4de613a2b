"""The shape of a decision tree grown on the dataset (Peng, Flach, Soares and Brazdil 2002)."""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from openmeta.data.task import Dataset
from openmeta.learners.j48 import J48
from openmeta.qualities.group import Group, Quality
from openmeta.qualities.sampling import sampled

_MOST_ROWS = 50_000
_SUMMARIES = {"Min": "Smallest", "Max": "Largest", "Mean": "Mean", "Stdv": "Sample standard deviation of the"}
_SUBJECTS = {
    "TreeNodesPerLevel": "number of tests on a level of the J48 tree that has any",
    "TreeBranchLength": "number of tests on the way to a leaf of the J48 tree",
    "TreeAttributeUses": "number of tests on an attribute that the J48 tree uses",
}


def describe_tree(nodes: Sequence[tuple[int, Hashable | None]]) -> dict[str, Quality]:
    """The descriptors of a tree, from each node's depth and tested attribute; a leaf has None."""
    tests = [(depth, attribute) for depth, attribute in nodes if attribute is not None]
    branches = [depth for depth, attribute in nodes if attribute is None]
    levels = Counter(depth for depth, _ in nodes)
    counts = {
        "TreeNodes": len(tests),
        "TreeLeaves": len(branches),
        "TreeWidth": max(levels.values()),
        "TreeHeight": len(levels),
    }
    per_level, uses = (list(Counter(test[part] for test in tests).values()) for part in (0, 1))
    qualities = {name: Quality(float(count)) for name, count in counts.items()}
    for subject, values in zip(_SUBJECTS, (per_level, branches, uses), strict=True):
        qualities |= {prefix + subject: each for prefix, each in zip(_SUMMARIES, _summaries(values), strict=True)}
    return qualities


def _summaries(values: list[int]) -> list[Quality]:
    if not values:
        return [Quality(None, "the tree is a single leaf")] * len(_SUMMARIES)
    spread = Quality(float(np.std(values, ddof=1))) if len(values) > 1 else Quality(None, "a spread needs two values")
    return [*(Quality(float(each)) for each in (min(values), max(values), np.mean(values))), spread]


def _compute(dataset: Dataset) -> dict[str, Quality]:
    dataset = sampled(dataset, _MOST_ROWS)
    return describe_tree([(node.depth, node.attribute) for node in J48().fit(dataset.X, dataset.y).tree_.nodes()])


GROUP = Group(
    "tree",
    {
        "TreeNodes": "Number of tests in the J48 tree.",
        "TreeLeaves": "Number of leaves of the J48 tree, empty ones too.",
        "TreeWidth": "Most tests and leaves on one level of the J48 tree.",
        "TreeHeight": "Number of levels of the J48 tree; a single leaf has one.",
        **{
            prefix + subject: f"{words} {meaning}."
            for subject, meaning in _SUBJECTS.items()
            for prefix, words in _SUMMARIES.items()
        },
    },
    _compute,
    needs_classes=True,
)
