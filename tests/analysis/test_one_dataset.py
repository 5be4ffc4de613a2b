"""The corrected resampled t-test and its Bayesian form."""

from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats

from openmeta import Lab
from openmeta.analysis.catalogue import analyze
from openmeta.errors import InputError
from tests.toy import toy_frame


def fill(put, scores, measure="accuracy"):
    """`scores` has, for each flow, a row per repeat and a column per fold."""
    for flow, values in scores.items():
        folds = {(*place, 0): {measure: value} for place, value in np.ndenumerate(values) if not np.isnan(value)}
        put(1, flow, None, measures={measure: np.nanmean(values)}, folds=folds)


def two(repeats=1, folds=10):
    a, b = np.random.default_rng(repeats).normal(0.8, 0.02, (2, repeats, folds))
    return a + 0.01, b


@pytest.mark.parametrize(("repeats", "folds"), [(1, 10), (5, 2), (10, 10)])
@pytest.mark.parametrize("rope", [0.01, 0.002])
def test_the_probabilities_and_p_equal_baycomps(store, put, repeats, folds, rope):
    baycomp = pytest.importorskip("baycomp")
    a, b = two(repeats, folds)
    fill(put, {"a": a, "b": b})
    row = analyze(store, "corrected-t-test", "1", "a", "b", rope=rope).table.iloc[0]
    theirs = baycomp.two_on_single(a.ravel(), b.ravel(), rope, runs=repeats)
    assert row[["a_better", "equivalent", "b_better"]].tolist() == pytest.approx(theirs, abs=1e-12)
    assert row["p"] == pytest.approx(2 * min(baycomp.two_on_single(a.ravel(), b.ravel(), runs=repeats)))


def test_t_and_the_interval_are_scipys_widened_by_the_correction(store, put):
    a, b = two()
    fill(put, {"a": a, "b": b})
    row = analyze(store, "corrected-t-test", "1", "a", "b", alpha=0.1).table.iloc[0]
    plain, factor = stats.ttest_rel(a[0], b[0]), np.sqrt(1 + 10 / 9)
    assert row["t"] == pytest.approx(plain.statistic / factor)
    assert row["high"] - row["low"] == pytest.approx(factor * np.ptp(plain.confidence_interval(0.9)))


@pytest.mark.parametrize("scale", [1e-11, 1, 40_000])
def test_a_loss_has_the_same_verdict_in_any_unit(store, put, scale):
    a, b = two()
    fill(put, {"a": a * scale, "b": b * scale}, "log_loss")
    row = analyze(store, "corrected-t-test", "1", "a", "b", measure="log_loss").table.iloc[0]
    gains = (b - a)[0]
    posterior, rope = stats.t(9, gains.mean(), gains.std(ddof=1) * np.sqrt(1 / 10 + 1 / 9)), 0.01 * b.mean()
    assert row["lead_of_a"] < 0 and row["rope"] == pytest.approx(rope * scale)
    assert row[["a_better", "b_better"]].tolist() == pytest.approx([posterior.sf(rope), posterior.cdf(-rope)])


@pytest.mark.parametrize(("lead", "expected"), [(0, [1, 0, 1]), (0.005, [0, 0, 1]), (0.1, [0, 1, 0])])
def test_the_same_difference_on_every_fold(store, put, lead, expected):
    b = two()[1]
    fill(put, {"<b>$x$": b + lead, "b": b})
    result = analyze(store, "corrected-t-test", "1", "<b>$x$", "b")
    assert result.table.loc[0, ["p", "a_better", "equivalent"]].tolist() == expected
    assert "<b>$x$ is better" in "".join(ElementTree.fromstring(result.svg()).itertext())


def test_folds_are_paired_by_number_where_one_is_lacking(store, put):
    a, b = two()
    a[0, 3] = np.nan
    fill(put, {"a": a, "b": b})
    row = analyze(store, "corrected-t-test", "1", "a", "b").table.iloc[0]
    assert row["folds"] == 9 and row["lead_of_a"] == pytest.approx(np.nanmean(a - b))


def test_own_folds_are_corrected_by_their_real_sizes(tmp_path):
    frame = toy_frame().head(60)
    with Lab(tmp_path) as lab:
        lab.add(frame, "class", name="toy", folds=[-1] * 30 + [0, 1, 2] * 10)
        lab.run(tasks=["toy"], flows=["j48", "zeror"])
        result = lab.analyze("corrected-t-test", "toy", "j48", "zeror")
        by_fold = lab.sql("SELECT * FROM fold_results").pivot(index="fold", columns="flow", values="accuracy")
    gains = by_fold["j48"] - by_fold["zeror"]
    assert result.table.at[0, "t"] == pytest.approx(gains.mean() / (gains.std() * np.sqrt(1 / 3 + 10 / 50)))
    assert "practically equivalent" in result.svg()


@pytest.mark.parametrize(
    ("flows", "options", "message"),
    [
        (["a", "pulled"], {}, "the run of pulled on 1 has"),
        (["a", "a"], {}, "two different"),
        (["a", "j48"], {}, "openmeta run --task 1 --flow j48"),
        (["a", "b"], {"rope": -1}, "rope must be"),
    ],
)
def test_what_cannot_be_tested_is_refused(store, put, flows, options, message):
    fill(put, dict(zip("ab", two(), strict=True)))
    put(1, "pulled", 0.8)
    with pytest.raises(InputError, match=message):
        analyze(store, "corrected-t-test", "1", *flows, **options)
