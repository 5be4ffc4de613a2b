"""Why the advice is what it is, in terms that a reader can check."""

import numpy as np
import pandas as pd

from openmeta.advice.completion import regrets
from openmeta.advice.features import BEST_PROBE
from openmeta.advice.outlook import Outlook, readable

_NEAREST = 5
_CONDITIONS = 2
_LEAST_DATASETS = 5
_LEAST_LEAD = 0.005  # of a probe over the largest class
_IN_WORDS = {
    **{name: f"number of {name}" for name in ("rows", "attributes", "classes", "rows per attribute")},
    "rows of the smallest class": "size of the smallest class",
    "MeanSkewnessOfNumericAtts": "mean skewness of the numeric attributes",
    "MeanKurtosisOfNumericAtts": "mean kurtosis of the numeric attributes",
    "MeanAttributeEntropy": "mean entropy of the nominal attributes",
    "ClassEntropy": "entropy of the class",
    "MeanMutualInformation": "mean information of a nominal attribute about the class",
    "MaxMutualInformation": "greatest information of a nominal attribute about the class",
    "EquivalentNumberOfAtts": "number of average nominal attributes that would tell the class",
}


def nearest(outlook: Outlook, setup: str) -> pd.DataFrame:
    """The most similar known datasets, with the best setup on each and the accuracy of `setup`."""
    known = outlook.known
    keys = outlook.likeness.sort_values(ascending=False, kind="stable").index
    keys = keys[~known.groups[keys].duplicated()][:_NEAREST]  # A dataset and its sample are one neighbour.
    columns = {
        "nearest": known.names[keys],
        "likeness": outlook.likeness[keys],
        **known.features.loc[keys, ["rows", "attributes", "classes"]],
        "best": known.scores.loc[keys].idxmax(axis=1),
        "best_accuracy": known.scores.loc[keys].max(axis=1),
        "first_pick_accuracy": known.scores.loc[keys, setup],
    }
    return pd.DataFrame(columns).reset_index(drop=True)


def rule(outlook: Outlook, setup: str) -> str:
    """How the list was chosen, and a warning if no probe has learnt anything."""
    words, largest = _choice(outlook, setup), outlook.features["share of the largest class"]
    if outlook.features[BEST_PROBE] < largest + _LEAST_LEAD:
        words += (
            f" Beware: always answering the largest class is right on {largest:.1%}, and no probe does clearly better. "
            "The attributes may tell little, or accuracy may be the wrong measure here."
        )
    return words


def _choice(outlook: Outlook, setup: str) -> str:
    """Which way of choosing applied, and for similarity, the conditions that describe the datasets that count most."""
    fixed = "so the list is the best fixed portfolio: the same for any dataset."
    if outlook.oddity:
        return f"This dataset is unlike anything known: {outlook.oddity}. Its neighbours say little, {fixed}"
    if outlook.is_fixed:
        return f"On the known datasets, each held out in turn, choosing by similarity did not help, {fixed}"
    inside, conditions = _neighbourhood(outlook)
    scores = outlook.known.scores
    behind = pd.DataFrame(100 * regrets(scores.to_numpy()), columns=scores.columns)
    usual, here = behind.mean().idxmin(), behind[inside].median()
    sentence = "Similar datasets count more, since that beat a fixed portfolio on datasets that were held out."
    if not conditions:
        return sentence
    holes = scores[setup][inside].isna().sum()
    estimated = f" (estimated on the {holes} where it has not run)" if holes else ""
    other = (
        "It is also the best over all" if usual == setup else f"For {usual}, the best over all, it is {here[usual]:.1f}"
    )
    if round(here[usual], 1) < round(here[setup], 1):
        other += f": so these conditions do not speak for {setup}, whose place rests on the weights of single datasets"
    return (
        f"{sentence} Those that count most are, like this one, the datasets where {' and '.join(conditions)}. On these "
        f"{inside.sum()}, the median gap from {setup} to the best setup is {here[setup]:.1f} points{estimated}. "
        f"{other}."
    )


def _neighbourhood(outlook: Outlook) -> tuple[np.ndarray, list[str]]:
    """Cuts that the new dataset passes, each keeping as much as it can of the weight above the even share."""
    surplus = outlook.likeness.to_numpy() - 1 / len(outlook.likeness)
    inside, conditions = np.ones(len(surplus), bool), []
    for _ in range(_CONDITIONS):
        cuts = []
        for name, column in outlook.known.features.loc[:, outlook.features.notna()].items():
            values, own = column.to_numpy(), outlook.features[name]
            for cut in {float(f"{each:.2g}") for each in column.quantile(np.linspace(0.1, 0.9, 9)).dropna()}:
                side, kept = ("above", values > cut) if own > cut else ("at most", values <= cut)
                if (kept & inside).sum() >= _LEAST_DATASETS:
                    words = f"the {_IN_WORDS.get(str(name), name)} is {side} {readable(cut)}"
                    cuts.append((surplus[kept & inside].sum(), words, kept & inside))
        gain, words, kept = max(cuts, key=lambda cut: cut[:2], default=(0, "", inside))
        if gain <= surplus[inside].sum() + 0.01:
            break
        inside = kept
        conditions.append(words)
    return inside, conditions
