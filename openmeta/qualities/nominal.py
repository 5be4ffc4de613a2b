"""Qualities of the nominal attributes: how many labels they use, and what they tell of the class."""

import numpy as np

from openmeta.data.task import Dataset
from openmeta.qualities.group import Group, Quality, finite, summarise, summary_definitions

_NO_NOMINAL = "no predictor is nominal"
# Entropies that are equal on paper differ by rounding, and nothing may be divided by that difference.
_NEGLIGIBLE_BITS = 1e-12


def _distinct_values(dataset: Dataset) -> dict[str, Quality]:
    columns = (dataset.X.values[:, position] for position in np.flatnonzero(dataset.X.cardinalities))
    target = [dataset.y] if dataset.target.is_nominal else []
    counts = np.array([len(np.unique(column[~np.isnan(column)])) for column in (*columns, *target)], dtype=float)
    if not len(counts):
        return dict.fromkeys(NOMINAL.definitions, Quality(None, "no attribute is nominal"))
    spread = counts.std(ddof=1) if len(counts) > 1 else 0.0
    values = {"Min": counts.min(), "Max": counts.max(), "Mean": counts.mean(), "Stdv": spread}
    return {f"{prefix}NominalAttDistinctValues": Quality(float(value)) for prefix, value in values.items()}


def _entropy(codes: np.ndarray) -> float:
    shares = np.unique(codes, return_counts=True)[1] / len(codes)
    return float(shares @ np.log2(1 / shares))


def _information(dataset: Dataset) -> dict[str, Quality]:
    class_entropy = _entropy(dataset.y)
    nominal = np.flatnonzero(dataset.X.cardinalities)
    entropies, joint = np.empty((2, len(nominal)))
    for place, position in enumerate(nominal):
        codes = np.nan_to_num(dataset.X.values[:, position]).astype(np.int64)
        entropies[place], joint[place] = _entropy(codes), _entropy(codes * len(dataset.classes) + dataset.y)
    shared = entropies + class_entropy - joint
    shared[shared < _NEGLIGIBLE_BITS] = 0.0

    equivalent = noise = np.nan
    if shared.any():
        equivalent, noise = class_entropy / shared.mean(), entropies.mean() / shared.mean() - 1
    reason = "no nominal predictor tells anything of the class" if len(nominal) else _NO_NOMINAL
    return {
        "ClassEntropy": Quality(class_entropy),
        **summarise("AttributeEntropy", entropies, _NO_NOMINAL),
        **summarise("MutualInformation", shared, _NO_NOMINAL),
        "EquivalentNumberOfAtts": finite(equivalent, reason),
        "MeanNoiseToSignalRatio": finite(noise, reason),
    }


NOMINAL = Group(
    "nominal",
    {
        f"{prefix}NominalAttDistinctValues": f"{words} number of labels used by a nominal attribute or the target."
        for prefix, words in [
            ("Min", "Smallest"),
            ("Max", "Largest"),
            ("Mean", "Mean"),
            ("Stdv", "Sample deviation of the"),
        ]
    },
    _distinct_values,
)

INFORMATION = Group(
    "information",
    {
        "ClassEntropy": "Entropy of the target, in bits.",
        **summary_definitions("AttributeEntropy", "entropy of a nominal predictor, in bits"),
        **summary_definitions(
            "MutualInformation", "information that a nominal predictor shares with the target, in bits"
        ),
        "EquivalentNumberOfAtts": "ClassEntropy over MeanMutualInformation.",
        "MeanNoiseToSignalRatio": "MeanAttributeEntropy less MeanMutualInformation, over MeanMutualInformation.",
    },
    _information,
    needs_classes=True,
)
