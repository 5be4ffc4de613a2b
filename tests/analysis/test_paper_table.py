import io
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from openmeta import Lab
from openmeta.analysis.catalogue import analyze
from openmeta.errors import InputError
from tests.toy import toy_frame

NOISE = np.random.default_rng(0).normal(size=(3, 10))
SPREAD = (NOISE - NOISE.mean(axis=1, keepdims=True)) / NOISE.std(axis=1, ddof=1, keepdims=True)
ODD = ["a_b%#&", "[x]{y}$z$", "\\input{/nothing}^~", "<b>λ≤é|"]


@pytest.fixture
def put_folds(put):
    def put_folds(task, setup, values, measure="accuracy", overall=None, **run):
        folds = {(0, fold, 0): {measure: value} for fold, value in enumerate(values) if not np.isnan(value)}
        return put(task, setup, None, measures={measure: overall or np.nanmean(values)}, folds=folds, **run)

    return put_folds


@pytest.fixture
def three(store, put_folds):
    """On task 1, b is close behind a and c far behind; on task 2, b leads."""
    for task, means in {1: (0.9, 0.89, 0.7), 2: (0.6, 0.8, 0.7)}.items():
        for flow, mean, spread in zip("abc", means, SPREAD, strict=True):
            put_folds(task, flow, mean + 0.02 * spread)
    return store


def cells(result):
    """The Markdown table's cells, by row name."""
    rows = [re.split(r" *\| *", line)[1:-1] for line in result.formatted("markdown").splitlines() if "|" in line]
    return {row[0]: row[1:] for row in rows}


def test_means_deviations_bold_ranks_and_wins(three):
    result = analyze(three, "table", flows=list("abc"), names={"a": "Ours (k=1)", "task 2": "Second"})
    assert cells(result) == {
        "Dataset": ["Ours (k=1)", "b", "c"],
        "---": ["---:"] * 3,
        "task 1": ["**0.900 ± 0.020**", "**0.890 ± 0.020**", "0.700 ± 0.020"],
        "Second": ["0.600 ± 0.020", "**0.800 ± 0.020**", "0.700 ± 0.020"],
        "Average rank": ["2.00", "**1.50**", "2.50"],
        "Wins": ["**1**", "**1**", "0"],
    }
    assert cells(analyze(three, "table"))["Dataset"] == ["b", "a", "c"]
    assert cells(analyze(three, "table", flows=list("ca"), names=["C", "A"]))["Dataset"] == ["C", "A"]
    assert cells(analyze(three, "table", percent=True))["task 2"][0] == "**80.0 ± 2.0**"
    assert cells(analyze(three, "table", decimals=2))["task 2"][0] == "**0.80 ± 0.02**"


def test_bold_follows_the_corrected_test_and_not_the_plain_one(store, put_folds):
    a, b = 0.8 + 0.02 * SPREAD[0], 0.8 + 0.02 * SPREAD[0] - (0.009 + 0.01 * SPREAD[1])
    put_folds(1, "a", a), put_folds(1, "b", b)
    plain = stats.ttest_rel(a, b)
    row = analyze(store, "table").table.iloc[1]
    assert row["p"] == pytest.approx(2 * stats.t.sf(plain.statistic / np.sqrt(1 + 10 / 9), 9))
    assert plain.pvalue < 0.05 < row["p"] and row["is_bold"]
    assert not analyze(store, "table", alpha=0.1).table.at[1, "is_bold"]


@pytest.mark.parametrize(
    ("scale", "expected"),
    [
        (0.003, ["**0.00300 ± 0.00015**", "0.00600 ± 0.00015"]),
        (40_000, ["**40,000 ± 2,000**", "80,000 ± 2,000"]),
        (3e-12, ["**(3.00 ± 0.15)e-12**", "(6.00 ± 0.15)e-12"]),
        (4e10, ["**(4.00 ± 0.20)e10**", "(8.00 ± 0.20)e10"]),
    ],
)
def test_each_row_of_a_loss_has_the_digits_of_its_own_scale(store, put_folds, scale, expected):
    for task, size in {1: scale, 2: 20}.items():
        put_folds(task, "good", size * (1 + 0.05 * SPREAD[0]), "log_loss")
        put_folds(task, "bad", size * (2 + 0.05 * SPREAD[1]), "log_loss")
    shown = cells(analyze(store, "table", measure="log_loss"))
    assert shown["task 1"] == expected and shown["task 2"] == ["**20.0 ± 1.0**", "40.0 ± 1.0"]


def test_a_worse_score_never_reads_as_the_best_and_a_huge_one_stays_short(store, put):
    for flow, loss in {"a": 1.50001, "b": 1.50012, "c": 2.5e14}.items():
        put(1, flow, None, measures={"log_loss": loss})
    assert cells(analyze(store, "table", measure="log_loss"))["task 1"] == ["**1.5000**", "1.5001", "2.50e14"]


def test_a_row_with_a_run_without_folds_shows_overall_scores_and_says_what_is_untested(store, put, put_folds):
    put_folds(1, "a", 0.9 + 0.02 * SPREAD[0], overall=0.85)
    put_folds(1, "b", 0.89 + 0.02 * SPREAD[1], overall=0.84)
    put(1, "pulled", 0.845)
    result = analyze(store, "table")
    assert cells(result)["task 1"] == ["**0.850 ± 0.020**", "0.845‡", "**0.840 ± 0.020**"]
    assert "‡ Not tested" in result.formatted() and result.table["folds"].tolist() == [10, 0, 10]


def test_without_any_folds_only_the_best_is_bold(store, put):
    put(1, "a", 0.9), put(1, "b", 0.8999)
    result = analyze(store, "table")
    assert cells(result)["task 1"] == ["**0.9000**", "0.8999"]
    assert "nothing is tested" in result.formatted() and "t-test" not in result.formatted()


def test_a_hole_shows_no_number_and_wins_nothing(three, put_folds):
    put_folds(3, "a", 0.5 + 0.02 * SPREAD[0])
    result = analyze(three, "table", flows=list("ab"), holes="worst")
    assert cells(result)["task 3"] == ["**0.500 ± 0.020**", "\N{EN DASH}"] and cells(result)["Wins"] == ["**2**", "1"]
    assert "task 3" not in cells(analyze(three, "table", flows=list("ab")))


@pytest.mark.parametrize("format", ["table", "markdown", "html", "latex"])
def test_an_optimistic_run_is_marked_in_the_table_itself(three, put_folds, format):
    for task in (1, 2):
        put_folds(task, "peeks", 0.95 + 0.01 * SPREAD[0], protocol="optimistic")
    mark = r"\dagger" if format == "latex" else "†"
    assert mark not in analyze(three, "table").formatted(format)
    # Two cells, the rank, the wins and the legend.
    assert analyze(three, "table", optimistic=True).formatted(format).count(mark) == 5


def test_the_best_of_many_settings_is_chosen_without_the_fold_that_scores_it(store, put_folds):
    put_folds(1, "knn", [0.9, 0.5, 0.6]), put_folds(1, "knn(k=5)", [0.5, 0.8, 0.6])
    honest = analyze(store, "table", pick="best").table.iloc[0]
    assert honest["mean"] == pytest.approx((0.5 + 0.5 + 0.6) / 3) and not honest["is_optimistic"]
    assert cells(analyze(store, "table", pick="optimistic"))["task 1"] == ["**0.667 ± 0.208**†"]


def test_the_command_and_a_study_give_people_the_table_and_programs_the_numbers(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Lab() as lab:
        lab.add(toy_frame(), "class", name="toy", suite="mine")
        lab.add(toy_frame().head(30), "class", name="few", procedure="loo")
        lab.run(tasks=["toy", "few"], flows=["j48", "zeror"])
        folds = lab.sql("SELECT accuracy, macro_f_measure FROM fold_results WHERE task = 'toy' AND flow = 'j48'")
        result = lab.analyze("table")
        scorer = lab.analyze("table", measure="f1_macro", tasks="toy").table.set_index("flow").loc["j48"]
    assert scorer[["mean", "std"]].tolist() == pytest.approx(folds["macro_f_measure"].agg(["mean", "std"]).tolist())
    numbers = pd.read_csv(io.StringIO(command("analyze", "table", "--format", "csv").out)).set_index(["task", "flow"])
    assert numbers.loc[("toy", "j48"), ["mean", "std"]].tolist() == pytest.approx(
        folds["accuracy"].agg(["mean", "std"])
    )
    assert numbers.loc["few", "std"].isna().all()
    for format, suffix in {"latex": "tex", "markdown": "md", "html": "html"}.items():
        printed = command("analyze", "table", "--format", format, "--out", "out").out
        assert printed == (tmp_path / f"out/table.{suffix}").read_text("utf-8") == result.formatted(format) + "\n"
    assert result.formatted("html") in result._repr_html_() and result.formatted() in repr(result)

    (tmp_path / "s.toml").write_text('suite = "mine"\nflows = ["j48", "zeror"]\n[[analyses]]\nname = "table"\n')
    assert (outcome := command("study", "s.toml")).status == 0, outcome.err
    for name in ("report.md", "report.html", "tables/01-table.tex"):
        assert "Average rank" in (tmp_path / "s.report" / name).read_text("utf-8")


@pytest.fixture
def odd(store, put, put_folds):
    """Odd names, every mark and every kind of number, in a table that is too high and too wide for a page."""
    with store.transaction():
        for task in range(1, 61):
            for number, flow in enumerate([*ODD, "e", "f"]):
                values = 10.0 ** (task % 20 - 8) * (1 + number / 20 + 0.05 * SPREAD[number % 3]) * (-1) ** task
                if (task, number) == (1, 1):
                    put(task, flow, None, measures={"kappa": values.mean()})
                elif (task, number) != (2, 2):
                    put_folds(task, flow, values, "kappa", protocol="optimistic" if flow == "f" else "standard")
    names = {f"task {number + 1}": name for number, name in enumerate(ODD)}
    options = {"measure": "kappa", "optimistic": True, "holes": "worst", "names": names, "caption": " ".join(ODD)}
    return lambda **more: analyze(store, "table", **options, **more)


def test_names_stay_text(odd):
    result = odd()
    page = ElementTree.fromstring(f"<div>{result.formatted('html')}</div>")
    assert set(ODD) <= {cell.text for cell in page.iter("th")} & {cell.text for cell in page.iter("td")}
    assert "<b>" not in result.formatted("markdown")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
@pytest.mark.parametrize("bare", [False, True])
def test_the_latex_compiles_and_the_float_fits_the_page(odd, tmp_path, bare):
    packages = "booktabs" if bare else "booktabs,graphicx"
    document = rf"\documentclass{{article}}\usepackage{{{packages}}}\begin{{document}}\input{{table}}\end{{document}}"
    (tmp_path / "paper.tex").write_text(document)
    (tmp_path / "table.tex").write_text(odd(bare=bare).formatted("latex"), encoding="utf-8")
    words = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, timeout=120, check=False)
    assert done.returncode == 0, done.stdout[-2000:]
    assert bare or not re.search(rb"Overfull|too large", done.stdout)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"names": ["a"]}, "as in j48=C4.5"),
        ({"names": ["z(k=1)=Z=1"]}, r"unknown flow or dataset 'z\(k=1\)'"),
        ({"decimals": -1}, "decimals must lie"),
        ({"alpha": 5}, "alpha must lie"),
    ],
)
def test_bad_options(three, options, message):
    with pytest.raises(InputError, match=message):
        analyze(three, "table", **options)
