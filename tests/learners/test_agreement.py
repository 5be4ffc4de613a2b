"""Agreement with Weka's recorded answers on a quick subset; benchmarks/weka_agreement.py has all the sets."""

import numpy as np
import pytest

from tests.shared_files import needs_shared
from tests.weka_reference import LARGE_SET_GAP, MEAN_ACCURACY_GAP, RECORDED, compare, recorded_sets

pytestmark = needs_shared

SMALL_SETS = ["autos", "breast-cancer", "colic", "glass", "heart-h", "hepatitis", "iris", "labor", "lymph", "zoo"]
LARGE_SETS = ["balance-scale", "breast-w", "cmc", "credit-a", "diabetes", "tic-tac-toe", "vehicle"]
# The least share of rows with Weka's class: on average over the small sets, and on the worst of them. Those that
# draw at random do not draw as Weka does.
SAME_CLASS = {
    **dict.fromkeys(["ZeroR", "OneR", "J48", "DecisionStump", "LWL", "NaiveBayes", "HyperPipes", "AdaBoostM1"], (1, 1)),
    **dict.fromkeys(["IB1", "IB5", "Logistic", "SMO", "LogitBoost", "NNge"], (0.997, 0.985)),
    "MultilayerPerceptron": (0.996, 0.98),
    "Ridor": (0.98, 0.91),
    "RandomForest": (0.955, 0.92),
    "Bagging": (0.91, 0.82),
    "RandomForest10": (0.89, 0.80),
    "REPTree": (0.885, 0.77),
    "JRip": (0.885, 0.75),
    "RandomTree": (0.775, 0.63),
}
# One tree's accuracy varies by five points with its seed, so it is judged by the mean of many.
SEEDS = {"JRip": 1, "Ridor": 1, "REPTree": 1, "RandomForest10": 1, "RandomForest": 1, "Bagging": 1, "RandomTree": 20}


def recorded_among(weka_name, sets):
    names = [name for name in sets if name in recorded_sets(weka_name)]
    assert len(names) >= 5
    return names


@pytest.mark.parametrize("weka_name", RECORDED)
def test_gives_the_same_class_as_weka(weka_name):
    agreements = {name: compare(weka_name, name).agreement for name in recorded_among(weka_name, SMALL_SETS)}
    on_average, at_worst = SAME_CLASS[weka_name]
    assert np.mean(list(agreements.values())) >= on_average, agreements
    assert min(agreements.values()) >= at_worst, agreements


@pytest.mark.parametrize("weka_name", SEEDS)
def test_is_as_accurate_as_weka(weka_name):
    seeds = [{}, *({"random_state": seed} for seed in range(2, SEEDS[weka_name] + 1))]
    results = {
        name: [compare(weka_name, name, **seed) for seed in seeds] for name in recorded_among(weka_name, LARGE_SETS)
    }
    gaps = {name: np.mean([each.accuracy - each.weka_accuracy for each in runs]) for name, runs in results.items()}
    assert max(map(abs, gaps.values())) <= LARGE_SET_GAP, gaps
    assert abs(np.mean(list(gaps.values()))) <= MEAN_ACCURACY_GAP, gaps
