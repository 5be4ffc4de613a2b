"""What the known datasets say of a new one: which setup to try, and what to expect of it."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.stats import binomtest
from sklearn.linear_model import Ridge

from openmeta.advice.candidates import Candidates
from openmeta.advice.features import BEST_PROBE, rows_tested
from openmeta.advice.selectors import Advisor, Portfolio

INTERVAL = 0.8
_SIZES = ["rows", "attributes", "classes"]
_SHARES = ["share of numeric attributes", "share of missing values", "share of the largest class", BEST_PROBE]
_USUAL_EXPONENTS = np.array([1.15, 0.8, 0.3])  # of time in each of the sizes
_FAR = 0.975


class Outlook:
    """`features` and `probes` are the new dataset's one row. `weights` say how much each known one counts."""

    def __init__(self, known: Candidates, advisor: Advisor, features: pd.DataFrame, probes: pd.DataFrame) -> None:
        self.known, self.features, self._probes = known, features.iloc[0], probes.iloc[0].dropna()
        self.oddity = _oddity(known, self.features)
        self.is_fixed = self.oddity is not None or advisor.trust_ == 0
        self._selector = Portfolio().fit(*known.arrays) if self.is_fixed else advisor
        self.likeness = pd.Series(advisor.similarity_.predict(features.to_numpy())[0], known.scores.index)
        self.weights = pd.Series(self._selector.predict(features.to_numpy())[0], known.scores.index)
        self._reweighting = advisor

    def next_try(self, tried: Mapping[str, float], allowed: list[str]) -> str:
        """`tried` has each try's accuracy, or NaN for one that is only planned."""
        setups = self.known.scores.columns
        has_results = sum(not np.isnan(accuracy) for accuracy in tried.values()) > 1
        selector = self._reweighting if has_results else self._selector
        by_column = {setups.get_loc(setup): accuracy for setup, accuracy in tried.items()}
        return setups[selector.next_try(self.weights.to_numpy(), by_column, setups.isin(allowed))]

    def accuracy(self, setup: str) -> tuple[float, float, float]:
        """The mean and the interval: the best probe here, moved by the setup's lead over that on each known dataset.

        On the arcsine scale, a lead shrinks as accuracy nears 1. A probe has its own result, give or take sampling.
        """
        if setup in self._probes:
            measured = self._probes[setup]
            rows = rows_tested(int(self.features["rows"]), int(self.features["attributes"]) + 1)
            low, high = binomtest(round(measured * rows), rows).proportion_ci(INTERVAL, "wilson")
            return measured, min(low, measured), max(high, measured)
        leads = (_angle(self.known.scores[setup]) - _angle(self.known.features[BEST_PROBE])).dropna()
        if leads.empty or np.isnan(self.features[BEST_PROBE]):
            return np.nan, np.nan, np.nan
        outcomes = np.sin(np.clip(_angle(self.features[BEST_PROBE]) + leads, 0, np.pi / 2)) ** 2
        weights = self.weights[leads.index].to_numpy()
        tail = (1 - INTERVAL) / 2
        low, high = np.quantile(outcomes, [tail, 1 - tail], weights=weights, method="inverted_cdf")
        return float(np.clip(np.average(outcomes, weights=weights), low, high)), low, high

    def seconds(self, setup: str) -> float:
        """CPU time for ten folds: a power law in the sizes, fitted mostly to the datasets of similar size."""
        times = self.known.seconds[setup]
        ratios = np.log(self.known.features[_SIZES][times > 0] / self.features[_SIZES]).dropna()
        if ratios.empty:
            return np.nan
        nearness = (1 + (ratios**2).sum(axis=1)) ** -2
        excess = np.log(times[ratios.index]) - ratios @ _USUAL_EXPONENTS
        return float(np.exp(Ridge(alpha=0.5).fit(ratios, excess, nearness / nearness.sum()).intercept_))


def fitted_advisor(known: Candidates) -> Advisor:
    return Advisor().fit(*known.arrays)


def _angle(accuracy: pd.Series) -> pd.Series:
    return np.arcsin(np.sqrt(accuracy))


def _oddity(known: Candidates, features: pd.Series) -> str | None:
    """How the dataset is unlike those known: far outside their sizes, or further from all than they are apart."""
    for name in _SIZES:
        low, high = known.features[name].min(), known.features[name].max()
        if not low / 2 <= features[name] <= 2 * high:
            return f"its {name} number {features[name]:,.0f}, and the known ones have {low:,.0f} to {high:,.0f}"
    table = pd.concat([known.features, features.to_frame().T])
    places = np.log(table[_SIZES]).join(table[_SHARES])
    # A share that is nearly always the same would otherwise outweigh all else.
    places /= places[:-1].std().clip(lower=0.1)
    points, groups = places.fillna(places[:-1].median()).fillna(0).to_numpy(), known.groups.to_numpy()
    distances = cdist(points, points[:-1])
    apart = np.where(groups[:, None] == groups, np.inf, distances[:-1]).min(axis=1)
    if distances[-1].min() <= np.quantile(apart, _FAR, method="higher"):
        return None
    nearest = distances[-1].argmin()
    name = places.columns[np.abs(points[-1] - points[nearest]).argmax()]
    return (
        f"even the closest in size and make-up, {known.names.iloc[nearest]}, differs much, most of all in {name} "
        f"({readable(features[name])} here, {readable(known.features[name].iloc[nearest])} there)"
    )


def readable(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
