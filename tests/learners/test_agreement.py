"""Agreement with Weka's recorded answers on a quick subset; benchmarks/weka_agreement.py has all the sets."""

import numpy as np
import pytest

from tests.shared_files import needs_shared
from tests.weka_reference import (
    COUNTERPARTS,
    LARGE_SET_GAP,
    LARGE_SET_ROWS,
    MEAN_ACCURACY_GAP,
    compare,
    recorded_sets,
)

pytestmark = needs_shared

SMALL_SETS = ["autos", "breast-cancer", "colic", "glass", "heart-h", "hepatitis", "iris", "labor", "lymph", "zoo"]
LARGE_SETS = ["balance-scale", "breast-w", "cmc", "credit-a", "diabetes", "tic-tac-toe", "vehicle"]
KNOWN_MISSES = {
    ("RandomTree", "diabetes"): "5.2 points below Weka; seeds 1 to 10 give 67.2 to 72.4%, and 68.2 to 72.4% in Weka",
}
NOT_RECORDED = ("PART", "RacedIncrementalLogitBoost")
RECORDED = {name: counterpart for name, counterpart in COUNTERPARTS.items() if name not in NOT_RECORDED}


def comparisons(weka_name, sets):
    results = {name: compare(weka_name, name) for name in sets if name in recorded_sets(weka_name)}
    assert len(results) >= 5
    return results


@pytest.mark.parametrize(
    "weka_name", [name for name, each in RECORDED.items() if each.agreement], ids=lambda name: str(RECORDED[name])
)
def test_gives_the_same_class_as_weka(weka_name):
    agreements = {name: each.agreement for name, each in comparisons(weka_name, SMALL_SETS).items()}
    assert np.mean(list(agreements.values())) >= RECORDED[weka_name].agreement, agreements
    assert min(agreements.values()) >= RECORDED[weka_name].worst_agreement, agreements


@pytest.mark.parametrize(
    "weka_name", [name for name, each in RECORDED.items() if not each.agreement], ids=lambda name: str(RECORDED[name])
)
def test_is_as_accurate_as_weka(weka_name):
    results = comparisons(weka_name, LARGE_SETS)
    assert all(each.rows >= LARGE_SET_ROWS for each in results.values())
    gaps = {name: each.accuracy - each.weka_accuracy for name, each in results.items()}
    too_far = {(weka_name, name) for name, gap in gaps.items() if abs(gap) > LARGE_SET_GAP}
    assert too_far <= KNOWN_MISSES.keys(), gaps
    # The bound on the mean is meant for all the sets. A mean over a few also has sampling noise: of the rows on which
    # two equally good learners disagree, each is right on a random half.
    noise = np.sqrt(sum((1 - each.agreement) / each.rows for each in results.values())) / len(results)
    assert abs(np.mean(list(gaps.values()))) <= MEAN_ACCURACY_GAP + 2 * noise, gaps
    for miss in too_far:
        pytest.xfail(KNOWN_MISSES[miss])
