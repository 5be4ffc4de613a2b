"""Counts of rows, attributes, classes and gaps."""

import numpy as np

from openmeta.data.task import Dataset
from openmeta.qualities.group import NO_CLASSES, Group, Quality, finite


def _compute(dataset: Dataset) -> dict[str, Quality]:
    rows = len(dataset)
    attributes = (*dataset.X.attributes, dataset.target)
    missing_per_row = np.isnan(dataset.X.values).sum(axis=1)
    class_sizes = np.unique(dataset.y, return_counts=True)[1]
    nominal = sum(attribute.is_nominal for attribute in attributes)
    values: dict[str, float] = {
        "NumberOfInstances": rows,
        "NumberOfFeatures": len(attributes),
        "NumberOfClasses": len(class_sizes) if dataset.target.is_nominal else 0,
        "Dimensionality": len(attributes) / rows,
    }
    for name, count, whole in [
        ("MissingValues", missing_per_row.sum(), rows * len(attributes)),
        ("InstancesWithMissingValues", np.count_nonzero(missing_per_row), rows),
        ("NumericFeatures", len(attributes) - nominal, len(attributes)),
        ("SymbolicFeatures", nominal, len(attributes)),
        ("BinaryFeatures", sum(len(attribute.labels or ()) == 2 for attribute in attributes), len(attributes)),
    ]:
        values[f"NumberOf{name}"], values[f"PercentageOf{name}"] = int(count), 100 * int(count) / whole
    for name, size in [("MajorityClass", class_sizes.max()), ("MinorityClass", class_sizes.min())]:
        values[f"{name}Size"], values[f"{name}Percentage"] = size, 100 * size / rows
    qualities = {name: Quality(float(value)) for name, value in values.items()}
    if dataset.target.is_nominal:
        steps = dataset.y[1:] != dataset.y[:-1]
    else:
        steps = np.abs(np.diff(dataset.y))
        qualities |= {name: NO_CLASSES for name in values if name.startswith(("Majority", "Minority"))}
    qualities["AutoCorrelation"] = (
        finite(np.mean(1 - steps), "the values are too large") if rows > 1 else Quality(None, "there is only one row")
    )
    return qualities


SIMPLE = Group(
    "simple",
    {
        "NumberOfInstances": "Rows with a label.",
        "NumberOfFeatures": "Attributes, the target included.",
        "NumberOfClasses": "Classes that occur; 0 for regression.",
        "Dimensionality": "NumberOfFeatures over NumberOfInstances.",
        "NumberOfMissingValues": "Missing cells.",
        "PercentageOfMissingValues": "Missing cells, per 100 cells, the target's included.",
        "NumberOfInstancesWithMissingValues": "Rows with a missing cell.",
        "PercentageOfInstancesWithMissingValues": "Rows with a missing cell, per 100 rows.",
        "NumberOfNumericFeatures": "Numeric attributes.",
        "PercentageOfNumericFeatures": "Numeric attributes, per 100 attributes.",
        "NumberOfSymbolicFeatures": "Nominal attributes, the target included.",
        "PercentageOfSymbolicFeatures": "Nominal attributes, per 100 attributes.",
        "NumberOfBinaryFeatures": "Nominal attributes that declare exactly two labels, the target included.",
        "PercentageOfBinaryFeatures": "Binary attributes, per 100 attributes.",
        "MajorityClassSize": "Rows of the largest class.",
        "MajorityClassPercentage": "Rows of the largest class, per 100 rows.",
        "MinorityClassSize": "Rows of the smallest class that occurs.",
        "MinorityClassPercentage": "Rows of the smallest class that occurs, per 100 rows.",
        "AutoCorrelation": "Share of neighbouring rows of one class, or 1 less the mean step of a numeric target.",
    },
    _compute,
)
