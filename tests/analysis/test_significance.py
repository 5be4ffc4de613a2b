import numpy as np
import pandas as pd
import pytest
from scipy import stats

from openmeta.analysis import paired_tests
from openmeta.analysis.catalogue import analyze
from openmeta.errors import InputError


def table_of(datasets, decimals, flows=4):
    noise = np.random.default_rng(datasets).normal(0, 0.02, (datasets, flows))
    return pd.DataFrame((0.7 + 0.008 * np.arange(flows) + noise).round(decimals), columns=list("abcdef"[:flows]))


def fill(store, put, scores, measure="accuracy"):
    with store.transaction():
        for (task, flow), score in scores.stack().items():
            put(task + 1, flow, None, measures={measure: score})


@pytest.mark.parametrize("datasets", [6, 13, 14, 50, 51])
@pytest.mark.parametrize("decimals", [2, 8])
def test_wilcoxon_equals_scipys_with_and_without_ties(datasets, decimals):
    scores = table_of(datasets, decimals, flows=2 if datasets == 13 else 4)
    whole = (scores * 10**decimals).round()
    for pair in paired_tests.pairs(scores).itertuples():
        gains = whole[pair.flow] - whole[pair.other]
        assert pair.p == pytest.approx(stats.wilcoxon(gains).pvalue, rel=1e-9)
        assert (pair.wins, pair.ties, pair.losses) == ((gains > 0).sum(), (gains == 0).sum(), (gains < 0).sum())


def test_holm_on_a_worked_case():
    assert paired_tests.holm(np.array([0.04, 0.01, 0.03, 0.6, 0.005])) == pytest.approx([0.09, 0.04, 0.09, 0.6, 0.025])


def test_friedman_ranks_and_critical_difference_equal_autoranks(store, put):
    autorank = pytest.importorskip("autorank")
    scores = table_of(30, 2, flows=5)
    fill(store, put, scores)
    theirs = autorank.autorank(scores, force_mode="nonparametric", verbose=False)
    ours = analyze(store, "significance", test="nemenyi").table.set_index("flow")
    ranks = theirs.rankdf["meanrank"]
    assert ours["mean_rank"].to_dict() == pytest.approx(ranks.to_dict())
    assert paired_tests.friedman(scores)[1] == pytest.approx(theirs.pvalue)
    # autorank interpolates the studentised range from a table.
    assert paired_tests.critical_difference(5, 30, 0.05) == pytest.approx(theirs.cd, rel=1e-3)
    beaten = {flow: int((ranks - rank > theirs.cd).sum()) for flow, rank in ranks.items()}
    assert ours["better_than"].to_dict() == beaten and any(beaten.values())


def test_a_loss_ranks_the_other_way_and_counts_are_against_the_leader(store, put):
    fill(store, put, pd.DataFrame({"a": np.arange(10) + 1.0, "b": [1, *np.arange(9) / 10]}), "log_loss")
    table = analyze(store, "significance", measure="log_loss").table
    assert table["flow"].tolist() == ["b", "a"] and table["better_than"].tolist() == [1, 0]
    assert table.loc[1, ["wins", "ties", "losses", "p"]].tolist() == [0, 1, 9, 2 / 2**9]


@pytest.mark.parametrize("datasets", [5, 20, 60])
def test_equal_flows_do_not_differ(store, put, datasets):
    fill(store, put, pd.DataFrame(0.5, range(datasets), list("abc")))
    result = analyze(store, "significance", pairs=True)
    assert "cannot be told apart" in result.summary
    assert result.table["better"].isna().all() and (result.table["p_holm"] == 1).all()


def test_no_bar_joins_a_pair_that_differs():
    differs = np.zeros((5, 5), bool)
    differs[0, 2] = differs[3, 4] = True
    assert paired_tests.groups(differs) == [(0, 1), (1, 3)]


def test_too_few_datasets(store, put):
    fill(store, put, pd.DataFrame({"j48": [0.5], "oner": [0.4]}))
    with pytest.raises(InputError, match=r"has 1; `openmeta run --task 1 --task T1 T2 --flow j48 oner`"):
        analyze(store, "significance")


@pytest.mark.parametrize("test", ["wilcoxon", "mean-ranks"])
def test_a_control_is_corrected_for_its_own_pairs_only(store, put, test):
    multitest = pytest.importorskip("statsmodels.stats.multitest")
    scores = table_of(40, 8, flows=6) - [0.01, 0, 0, 0, 0, 0]
    fill(store, put, scores)
    result = analyze(store, "significance", control="c", test=test)
    ranks, others = scores.rank(axis=1, ascending=False).mean(), list("abdef")
    if test == "wilcoxon":
        p = [stats.wilcoxon(scores["c"], scores[other]).pvalue for other in others]
    else:
        p = 2 * stats.norm.sf((ranks[others] - ranks["c"]).abs() / np.sqrt(6 * 7 / (6 * 40)))
    differs, corrected, *_ = multitest.multipletests(p, method="holm")
    table = result.table.set_index("flow")
    assert table.index[0] == "c" and table.loc[others, "p_holm"].tolist() == pytest.approx(corrected)
    expected = np.where(differs, ["worse"] * 2 + ["better"] * 3, "not significant").tolist()
    assert table.loc[others, "verdict"].tolist() == expected and len(set(expected)) == 3
    assert "corrected p" in result.svg()


def test_a_control_with_holes_stays_and_is_never_tested_against_itself(store, put):
    fill(store, put, table_of(10, 8).rename(columns={"a": "j48"}))
    fill(store, put, table_of(4, 8, flows=1).set_axis(["knn(k=5)"], axis=1))
    put(1, "knn", 0.5)
    result = analyze(store, "significance", control="knn(k=5)", pairs=True)
    assert "on 4 datasets" in result.summary and sorted(result.table["other"]) == ["b", "c", "d", "j48"]
    assert analyze(store, "significance", control="J48", flows=["b", "j48"]).table["flow"].tolist() == ["j48", "b"]
    with pytest.raises(InputError, match="for all pairs"):
        analyze(store, "significance", control="b", test="nemenyi")


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_ties_do_not_depend_on_the_scale(scale):
    scores = table_of(20, 2)
    scaled = (scores + 0.1 - 0.1) * scale
    assert paired_tests.mean_ranks(scaled).equals(paired_tests.mean_ranks(scores))
    assert paired_tests.pairs(scaled).equals(paired_tests.pairs(scores))
