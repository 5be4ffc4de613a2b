"""The known datasets that are like a new one in size and make-up, and what did best on them."""

import numpy as np
import pandas as pd

from openmeta.advice.knowledge import Knowledge

_NEAREST = 5
_SIZES = ["rows", "attributes", "classes"]


def nearest(knowledge: Knowledge, new: pd.DataFrame) -> pd.DataFrame:
    """`new` is the dataset's one row, as `describe` gives it."""
    known = _make_up(_with_runs(knowledge))
    places, own = (each.assign(**np.log(each[_SIZES])) for each in (known, _make_up(new)))
    # A share that is nearly always the same would otherwise outweigh all else.
    distances = (((places - own.iloc[0]) / places.std().clip(lower=0.1)) ** 2).sum(axis=1)
    keys = distances.sort_values(kind="stable").index
    keys = keys[~knowledge.groups[keys].duplicated()][:_NEAREST]  # A dataset and its sample are one neighbour.
    runs = knowledge.runs[knowledge.runs["dataset"].isin(keys)]
    best = runs.sort_values("accuracy", kind="stable").groupby("dataset").last().loc[keys]
    columns = {"nearest": knowledge.datasets.loc[keys, "name"], **known.loc[keys, _SIZES].astype(int)}
    return pd.DataFrame(columns | {"best_accuracy": best["accuracy"], "best": best["setup"]}).reset_index(drop=True)


def oddity(knowledge: Knowledge, new: pd.DataFrame) -> str | None:
    """Return how the dataset lies far outside the sizes of those known, if it does."""
    known, own = _make_up(_with_runs(knowledge)), _make_up(new).iloc[0]
    for name in _SIZES:
        low, high = known[name].min(), known[name].max()
        if not low / 2 <= own[name] <= 2 * high:
            return f"its {name} number {own[name]:,.0f}, and the known ones have {low:,.0f} to {high:,.0f}"
    return None


def _with_runs(knowledge: Knowledge) -> pd.DataFrame:
    return knowledge.datasets[knowledge.datasets.index.isin(knowledge.runs["dataset"])]


def _make_up(datasets: pd.DataFrame) -> pd.DataFrame:
    rows, attributes = datasets["NumberOfInstances"], (datasets["NumberOfFeatures"] - 1).clip(lower=1)
    columns = {
        "rows": rows,
        "attributes": attributes,
        "classes": datasets["NumberOfClasses"],
        "numeric": datasets["NumberOfNumericFeatures"] / attributes,
        "missing": datasets["NumberOfMissingValues"] / (rows * attributes),
        "largest class": datasets["MajorityClassSize"] / rows,
    }
    return pd.DataFrame(columns)[lambda table: (table[_SIZES] > 0).all(axis=1)]
