import subprocess
import sys
from xml.etree import ElementTree

import pytest

from openmeta.analysis.catalogue import ANALYSES, analyze, check_call
from openmeta.errors import InputError


def test_five_classes_with_exact_margins(store, put):
    cases = {
        (0.54, 0.50): "draw",  # a little over 0.04 in floating point
        (0.50, 0.54): "draw",
        (0.540001, 0.50): "win_a",
        (0.90, 0.70): "win_a",  # a little over 0.2
        (0.91, 0.70): "large_win_a",
        (0.70, 0.90): "win_b",
        (0.10, 0.90): "large_win_b",
    }
    run_ids = [
        put(task, flow, score) for task, pair in enumerate(cases) for flow, score in zip("ab", pair, strict=True)
    ]
    result = analyze(store, "versus", "a", "b")
    assert {(row.a, row.b): row.outcome for row in result.table.itertuples()} == cases
    assert "a has 1 large win and 2 wins, b has 1 large win and 1 win, and there are 2 draws" in result.summary
    assert result.run_ids == tuple(run_ids)
    assert "7 draws" in analyze(store, "versus", "a", "b", **{"win": "80", "large-win": "90"}).summary


def test_the_lower_loss_wins(store, put):
    put(1, "a", None, measures={"log_loss": 0.1})
    put(1, "b", None, measures={"log_loss": 0.2})
    assert analyze(store, "versus", "a", "b", measure="log-loss", absolute=True).table["outcome"].tolist() == ["win_a"]


@pytest.mark.parametrize("measure", ["log_loss", "rmse"])
def test_an_error_is_compared_by_its_ratio_on_any_scale(store, put, measure):
    for task, (a, b) in enumerate([(0.001, 0.002), (900, 1000), (50_000, 49_000)], 1):
        put(task, "a", None, measures={measure: a}), put(task, "b", None, measures={measure: b})
    result = analyze(store, "versus", "a", "b", measure=measure)
    assert result.table["outcome"].tolist() == ["large_win_a", "win_a", "draw"]
    assert result.table["gain"].tolist() == [50, 10, -2] and "5 per cent" in result.svg()


def test_optimistic_runs_are_labelled_in_sentence_and_figure(store, put):
    put(1, "a", 0.9, protocol="optimistic")
    put(1, "b", 0.5)
    result = analyze(store, "versus", "a", "b", optimistic="true")
    assert "optimistic" in result.summary and "optimistic" in result.svg()


def test_names_stay_text_in_every_output(store, put, tmp_path):
    a, b = "<b>$\\x$", "=1+1"
    put("_$y^$", a, 0.9)
    put("_$y^$", b, 0.5)
    result = analyze(store, "versus", a, b)
    svg, png, csv = result.save(tmp_path / "out", "pair")
    texts = set(ElementTree.parse(svg).getroot().itertext())
    assert {f"{a}: accuracy", "_$y^$"} <= texts
    assert png.read_bytes().startswith(b"\x89PNG")
    assert csv.read_text().startswith(f"dataset,task,{a},'=1+1,gain,outcome\n")
    assert "<b>" not in result._repr_html_() and "&lt;b&gt;" in result._repr_html_()
    assert analyze(store, "versus", a, b).svg() == svg.read_text(encoding="utf-8")
    with pytest.raises(InputError, match="cannot write"):
        result.save(svg, "pair")


@pytest.mark.parametrize(
    ("name", "args", "options", "message"),
    [
        ("verses", ["a", "b"], {}, "did you mean 'versus'"),
        ("versus", ["a"], {}, "`versus A B`"),
        ("versus", ["a", "b"], {"sute": "x"}, "did you mean 'suite'"),
        ("versus", ["a", "b"], {"pick": "bst"}, "did you mean 'best'"),
        ("versus", ["a", "b"], {"win": "lots"}, "must be a number"),
        ("versus", ["a", "b"], {"suite": ["x"]}, "must be text"),
        ("versus", ["a", "b"], {"optimistic": "perhaps"}, "true or false"),
        ("meta_tree", ["a", "b"], {"min_leaf": 2.5}, "whole number"),
    ],
)
def test_a_wrong_call_is_refused_without_a_database(name, args, options, message):
    with pytest.raises(InputError, match=message):
        check_call(name, args, options)


def test_options_take_the_types_of_the_signature():
    given = {"suite": 99, "tasks": [59, "iris"], "qualities": "local", "min-leaf": "3", "origin": None}
    expected = {"suite": "99", "tasks": ["59", "iris"], "qualities": ["local"], "min_leaf": 3, "origin": None}
    assert check_call("meta-tree", ["a", "b"], given) == expected
    for name, analysis in ANALYSES.items():
        defaults = {key: option.default for key, option in analysis.options.items()}
        assert check_call(name, analysis.arguments, defaults).keys() == defaults.keys()


def test_the_catalogue_and_tables_import_nothing_heavy():
    script = (
        "import sys, openmeta.analysis.catalogue, openmeta.measures.catalogue; assert 'numpy' not in sys.modules;"
        "import openmeta.analysis.tables, openmeta.analysis.questions.versus; assert 'matplotlib' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
