import csv
import gzip
import json

import arff
import pandas as pd
import pytest
import yaml

from openmeta import Lab
from tests.caches.make import rows_of_views
from tests.shared_files import SHARED, needs_shared
from tests.toy import tamper, toy_frame


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def scenario(folder):
    """Read by liac-arff, as ASlib's own tools do, and held to the rules of its specification."""
    description = yaml.safe_load((folder / "description.txt").read_text(encoding="ascii"))
    tables = {}
    for name in ("algorithm_runs", "feature_values", "feature_runstatus", "cv"):
        content = arff.loads((folder / f"{name}.arff").read_text(encoding="ascii"))
        assert content["relation"] == f"{name.upper()}_{description['scenario_id']}"
        assert content["attributes"][:2] == [("instance_id", "STRING"), ("repetition", "NUMERIC")]
        tables[name] = pd.DataFrame(content["data"], columns=[each for each, _ in content["attributes"]])
    runs, features, statuses, folds = tables.values()
    assert list(runs.columns[2:]) == ["algorithm", *description["performance_measures"], "runstatus"]
    assert runs.notna().all(axis=None) and not runs.duplicated(["instance_id", "algorithm"]).any()
    assert len(runs) == len(features) * len(description["metainfo_algorithms"])
    assert {*runs["algorithm"]} == {*description["algorithms_deterministic"], *description["algorithms_stochastic"]}
    assert all({*table["instance_id"]} == {*runs["instance_id"]} for table in tables.values())
    assert {*features.columns[2:]} == {*description["features_deterministic"]} and folds["fold"].min() == 1
    assert list(statuses.columns[2:]) == description["default_steps"] and (folder / "readme.txt").exists()
    for step, about in description["feature_steps"].items():
        assert all(features[name].notna().equals(statuses[step] == "ok") for name in about["provides"])
    return description, runs, features, folds


def test_parquet_has_every_view_with_its_types(rich, tmp_path, command):
    printed = command("--cache", rich.cache, "export", tmp_path / "out").out.split()
    expected = rows_of_views(rich)
    assert printed == [str(tmp_path / f"out/{view}.parquet") for view in expected]
    for view, rows in expected.items():
        if view in ("parameters", "properties"):
            rows = [row | {"value": None if row["value"] is None else str(row["value"])} for row in rows]
        assert pd.read_parquet(tmp_path / f"out/{view}.parquet", dtype_backend="pyarrow").to_dict("records") == rows


def test_a_filter_narrows_every_table_and_optimistic_runs_stay_marked(rich, tmp_path):
    rich.export(tmp_path / "out", "csv", tasks="toy", flows="tune(oner)")
    tables = {path.stem: read_csv(path) for path in (tmp_path / "out").glob("*.csv")}
    assert [row["protocol"] for row in tables["results"]] == ["standard", "optimistic"]
    assert all("optimistic" in {row["protocol"] for row in tables[view]} for view in ("fold_results", "trials"))
    assert {row["dataset"] for row in tables["qualities"] + tables["tasks"]} == {"toy"}
    assert {row["repeat"] for row in tables["trials"]} == {"0", ""} and len(tables["learners"]) == 2


def test_formulas_stay_text_and_whole_numbers_whole(rich, tmp_path, command):
    tamper(
        rich.cache, "UPDATE task SET name = '=1+1' WHERE id = 1; UPDATE run SET reason = '@x' || char(13), kappa = -0.5"
    )
    first = read_csv(rich.export(tmp_path / "results.csv", runs=[1])[0])[0]
    assert (first["task"], first["reason"], first["kappa"], first["is_default"]) == ("'=1+1", "'@x\r", "-0.5", "1")
    query = "SELECT 9007199254740993 AS n, 1.0 AS x UNION ALL SELECT NULL, NULL"
    assert command("sql", query, "--format", "csv").out == "n,x\n9007199254740993,1.0\n,\n"
    assert '"n": 9007199254740993,' in command("sql", query, "--format", "json").out
    listed = json.loads(command("--cache", rich.cache, "list", "runs", "--format", "json").out)
    assert {repr(row["is_default"]) for row in listed} == {"0", "1", "None"}


@pytest.mark.parametrize("name", ["results.csv", "results.parquet"])
def test_exported_results_are_read_back_by_name_and_not_by_the_caches_keys(rich, lab, tmp_path, name):
    lab.import_results(*rich.export(tmp_path / name))
    query = "SELECT task, setup, protocol, status, accuracy FROM results ORDER BY 1, 2"
    assert lab.sql(query).equals(rich.sql(query))


def test_a_table_with_a_hubs_task_numbers_comes_with_a_warning(rich, tmp_path, caplog):
    rich.export(tmp_path / "results.csv", tasks=["toy", 59])
    assert "--ids-of" not in caplog.text
    rich.export(tmp_path / "results.csv")
    assert f"ids of {rich.sql('SELECT server FROM publications')['server'][0]}, so" in caplog.text


def test_aslib_meets_its_specification_and_is_read_back(rich, lab, tmp_path, caplog):
    rich.run(rich.add(toy_frame(5), "class", name="café, 'x'", procedure="2"), "zeror")
    rich.export(tmp_path / "my scenario", "aslib")
    description, runs, features, _ = scenario(tmp_path / "my scenario")
    assert (description["maximize"], description["performance_measures"]) == ([True], ["predictive_accuracy"])
    assert "left out 1 optimistic" in caplog.text and not runs["algorithm"].str.contains("optimistic").any()
    assert runs.set_index(["instance_id", "algorithm"]).loc[("3", "weka.OneR"), "runstatus"] == "timeout"
    assert "The causes of failures: timeout." in (tmp_path / "my scenario/readme.txt").read_text(encoding="utf-8")
    server = rich.sql("SELECT server FROM publications")["server"][0]
    assert {*features["instance_id"]} == {"toy", "three", "59", "3", f"1@{server}", "caf%C3%A9, 'x'"}

    lab.import_results(tmp_path / "my scenario")
    results = (
        "SELECT task, setup, status, accuracy FROM results WHERE protocol = 'standard' AND task IN ('toy', '3') "
        "AND setup IN (SELECT setup FROM results WHERE status = 'ok')"
    )
    qualities = "SELECT name, value FROM qualities WHERE dataset = 'toy' AND value NOT NULL"
    for query in (results, qualities):
        assert lab.sql(f"{query} ORDER BY 1, 2").equals(rich.sql(f"{query} ORDER BY 1, 2"))


@pytest.mark.parametrize(("measure", "kind"), [("errors", "solution_quality"), ("cpu_seconds", "runtime")])
def test_aslib_knows_a_loss(rich, tmp_path, measure, kind):
    rich.export(tmp_path / "out", "aslib", measure=measure)
    description, runs, *_ = scenario(tmp_path / "out")
    assert (description["maximize"], description["performance_type"]) == ([False], [kind])
    best = runs.loc[runs.groupby("instance_id")[measure].idxmin()].set_index("instance_id")
    assert best.loc[["toy", "three"], "runstatus"].tolist() == ["ok", "ok"]


@needs_shared
def test_a_real_scenario_survives_a_round_trip(tmp_path):
    source = SHARED / "results/openml-weka-2017"
    with Lab(tmp_path / "cache") as lab:
        lab.import_results(source)
        lab.export(tmp_path / "out", "aslib")
    description, runs, _, folds = scenario(tmp_path / "out")
    theirs = yaml.safe_load((source / "description.txt").read_text())
    assert description.keys() >= theirs.keys()
    assert description["metainfo_algorithms"].keys() == theirs["metainfo_algorithms"].keys()
    for name, table in (("algorithm_runs", runs), ("cv", folds)):
        original = arff.loads(gzip.decompress((source / f"{name}.arff.gz").read_bytes()).decode())["data"]
        assert sorted(table.values.tolist()) == sorted(original)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["x.csv", "--format", "parquet"], "named like a csv file"),
        (["x.json"], "named like a json file"),
        (["x", "--suite", "toys", "--audit", "failed"], "no run meets"),
        (["x", "--measure", "auc"], "for --format aslib"),
        (["x", "--origin", "nobody"], "no run meets"),
        (["x", "--format", "aslib", "--protocol", "optimistic"], "under the standard protocol"),
        (["x", "--format", "aslib", "--origin", "paper"], "needs features"),
    ],
)
def test_slips(rich, tmp_path, command, arguments, complaint):
    outcome = command("--cache", rich.cache, "export", tmp_path / arguments[0], *arguments[1:])
    assert outcome.status == 1 and complaint in outcome.err and not list(tmp_path.glob("x*"))
