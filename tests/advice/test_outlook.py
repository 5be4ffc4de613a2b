import numpy as np
import pandas as pd
import pytest

from openmeta.advice import reasons
from openmeta.advice.candidates import Candidates
from openmeta.advice.features import PROBES, all_features
from openmeta.advice.knowledge import Knowledge, describe
from openmeta.advice.outlook import Outlook, fitted_advisor
from openmeta.data.readers import read_dataset
from tests.advice.worlds import frame


@pytest.fixture(scope="module")
def known():
    return Candidates.among(Knowledge.shipped())


def outlook_on(known, table, accuracy):
    row = describe(read_dataset(table, "y", name="new"))
    probes = pd.DataFrame(accuracy, row.index, PROBES)
    return Outlook(known, fitted_advisor(known), all_features(row, probes), probes)


def test_a_probe_without_a_mistake_is_not_certain(known):
    assert outlook_on(known, frame(0), 1.0).accuracy("lda") == pytest.approx((1, 120 / (120 + 1.2816**2), 1), abs=1e-5)


def test_a_probes_interval_is_that_of_the_rows_that_were_tested(known):
    _, low, high = outlook_on(known, frame(0, 4500), 0.8).accuracy("lda")
    assert high - low == pytest.approx(2 * 1.2816 * np.sqrt(0.8 * 0.2 / 1500), rel=0.01)


def test_probes_that_do_no_better_than_the_largest_class_are_pointed_out(known):
    rare = frame(0).assign(y=["no"] * 114 + ["yes"] * 6)
    assert "largest class is right on 95.0%" in reasons.rule(outlook_on(known, rare, 0.95), "j48")
    assert "Beware" not in reasons.rule(outlook_on(known, rare, 0.97), "j48")


def test_the_rule_is_in_words_and_admits_what_speaks_against_the_pick(known):
    outlook = outlook_on(known, frame(0), 0.8)
    outlook.oddity, outlook.is_fixed = None, False
    # The datasets with a high class entropy count most.
    outlook.features["ClassEntropy"] = 9
    is_high = known.features["ClassEntropy"] > float(f"{known.features['ClassEntropy'].median():.2g}")
    outlook.likeness = is_high / is_high.sum()
    words = reasons.rule(outlook, "naive_bayes")
    assert "where the entropy of the class is above" in words and "do not speak for naive_bayes" in words
    assert "has not run" in reasons.rule(outlook, known.scores[is_high].count().idxmin())
