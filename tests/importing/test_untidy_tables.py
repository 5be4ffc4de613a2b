"""Indexes, papers' tables and ASlib scenarios as people write them."""

import pandas as pd
import pytest

from openmeta.errors import InputError
from tests.toy import toy_frame


def rows(lab, query):
    return sorted(lab.sql(query).itertuples(index=False, name=None))


def written(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n")
    return path


@pytest.mark.parametrize("noise", [("0,25", "0,75", "n/a"), ("2.5E-01", "7.5E-01", ""), ("0.25", "0.75", "unknown")])
def test_a_property_is_a_number_however_it_is_spelled(lab, command, tmp_path, noise):
    for number in range(3):
        toy_frame(number).to_csv(tmp_path / f"d{number}.csv", index=False)
    index = written(tmp_path / "index.csv", "File;Noise", *(f"d{n}.csv;{each}" for n, each in enumerate(noise)))
    lab.add_index(index, suite="s")
    assert lab.run(suite="s", flows="zeror", where="Noise > 0.5")["task"].tolist() == ["d1"]
    assert lab.run(suite="s", flows="zeror", where="Noise < 0.5")["task"].tolist() == ["d0"]


def test_the_headings_of_an_index_have_any_case(lab, tmp_path):
    toy_frame(rows=30).assign(leak=0.5).to_csv(tmp_path / "d.csv", index=False)
    written(tmp_path / "d.folds", *(str(row % 3) for row in range(30)))
    lab.add_index(written(tmp_path / "index.csv", "FILE,Target,Folds,Ignore", "d.csv,class,d.folds,leak"), suite="s")
    predictions = lab.predictions(lab.run("d", "zeror"))
    assert (predictions["fold"] == predictions["row"] % 3).all()
    assert "leak" not in [each.name for each in lab._store.tasks.load(1).dataset.X.attributes]


def test_a_corrected_table_withdraws_its_old_rows(lab, tmp_path):
    path = tmp_path / "results.csv"
    lab.import_results(written(path, "dataset,algorithm,accuracy", "iris,smv,0.9", "wine,svm,0.8"))
    summary = lab.import_results(written(path, "dataset,algorithm,accuracy", "iris,svm,0.9", "wine,svm,"))
    assert rows(lab, "SELECT task, flow, accuracy FROM results") == [("iris", "svm", 0.9)]
    assert summary.withdrawn_runs == 2


def test_two_tables_of_one_name_stay_apart(lab, tmp_path):
    for _ in range(2):
        for folder, score in (("ada", 0.9), ("bob", 0.7)):
            lab.import_results(written(tmp_path / folder / "results.csv", "dataset,flow,accuracy", f"iris,svm,{score}"))
    assert rows(lab, "SELECT origin, accuracy FROM results") == [("results", 0.9), ("results-2", 0.7)]


@pytest.mark.parametrize(
    "last", ["Mean,0.83,0.7", "Average rank,1.0,2.0", "Avg.,0.83,0.7", "Wins,2,0", "W/T/L,2/0/0,0/0/2"]
)
def test_a_papers_last_row_is_no_dataset(lab, tmp_path, last):
    lab.import_results(
        written(tmp_path / "t.csv", "dataset,svm,knn", "a,0.85,0.7", "b,0.81,0.7", last), measure="accuracy"
    )
    assert rows(lab, "SELECT task, accuracy FROM results WHERE flow = 'svm'") == [("a", 0.85), ("b", 0.81)]


@pytest.mark.parametrize(
    "cell", ["0.81*", "0.81 ± 0.02", "81.0%", "0.81 (3)", r"\textbf{0.81}", "0.81+/-0.02", "**0.81**"]
)
def test_marks_around_a_score_are_passed_over(lab, tmp_path, cell):
    lab.import_results(
        written(tmp_path / "t.csv", "dataset,svm,knn", "a,0.85,0.7", f"b,{cell},0.7"), measure="accuracy"
    )
    assert lab.sql("SELECT accuracy FROM results WHERE flow = 'svm' ORDER BY task")["accuracy"].tolist() == (
        pytest.approx([0.85, 0.81])
    )


def test_a_word_among_a_flows_scores_is_named(lab, tmp_path):
    table = written(tmp_path / "t.csv", "dataset,svm,knn", "a,0.85,0.7", "b,about 0.8,0.7", "c,0.8,0.7")
    with pytest.raises(InputError, match=r"'svm' \('about 0.8'\) is not a number"):
        lab.import_results(table, measure="accuracy")


def scenario(folder, seconds, folds, cutoff=100):
    """Write runtimes, with None for a timeout, as ASlib does."""
    runs = [
        f"i{instance}.cnf,1,{solver},{cutoff if each is None else each},{'timeout' if each is None else 'ok'}"
        for solver, times in seconds.items()
        for instance, each in enumerate(times)
    ]
    head = ["@relation r", "@attribute instance_id string", "@attribute repetition numeric"]
    columns = ["@attribute algorithm string", "@attribute runtime numeric", "@attribute runstatus {ok,timeout}"]
    written(folder / "algorithm_runs.arff", *head, *columns, "@data", *runs)
    for name, column, values in (("cv", "fold", folds), ("feature_values", "clauses", range(len(folds)))):
        lines = (f"i{instance}.cnf,1,{each}" for instance, each in enumerate(values))
        written(folder / f"{name}.arff", *head, f"@attribute {column} numeric", "@data", *lines)
    fields = ["performance_measures: [runtime]", "performance_type: [runtime]", "maximize: [false]"]
    written(folder / "description.txt", *fields, f"algorithm_cutoff_time: {cutoff}")
    return folder


# The sprinter is quickest wherever it finishes, and times out on half of the instances.
SECONDS = {"sprinter": [1, None] * 6, "steady": [50, 60] * 5 + [50, None]}


def test_timeouts_score_ten_times_the_cutoff(lab, tmp_path):
    lab.import_results(scenario(tmp_path / "sat", SECONDS, [1, 1, 2, 2, 3, 3] * 2))
    par10 = pd.DataFrame(SECONDS).astype(float).fillna(1000)
    means = dict(rows(lab, "SELECT flow, avg(value) FROM other_results GROUP BY flow"))
    assert means == pytest.approx(par10.mean().to_dict())
    ranks = lab.analyze("significance", suite="sat", measure="runtime")
    assert "12 datasets" in ranks.summary
    ranking = lab.analyze("ranking", suite="sat", measure="runtime")
    assert "zeror" not in " ".join(ranking.notes).lower()
    table = lab.analyze("selection", suite="sat", measure="runtime", selectors=["portfolio"], seeds=1).table
    single_best, regret = table.loc[0, ["score", "regret"]]
    assert single_best == pytest.approx(par10["steady"].mean())
    assert single_best - regret == pytest.approx(par10.min(axis=1).mean())


def test_a_second_scenario_leaves_the_first_ones_folds(lab, tmp_path):
    first, second = [1, 1, 2, 2, 3, 3] * 2, [3, 2, 1] * 4
    lab.import_results(scenario(tmp_path / "first", SECONDS, first))
    lab.import_results(scenario(tmp_path / "second", SECONDS, second, cutoff=200))
    query = (
        "SELECT value FROM properties JOIN suites USING (task_id) WHERE name = 'cv_fold' AND suite = ? ORDER BY task_id"
    )
    assert [lab.sql(query, [suite])["value"].tolist() for suite in ("first", "second")] == [first, second]
    worst = "SELECT origin, max(value) FROM other_results GROUP BY origin"
    assert rows(lab, worst) == [("first", 1000), ("second", 2000)]


@pytest.mark.parametrize("cell", ["0.9a", "0.9¹", "0.9 v", "0.9a,b"])
def test_footnotes_failures_spreads_and_footers_make_and_lose_nothing(lab, tmp_path, cell):
    footers = [f"{name},0.5,0.5,0.1" for name in (r"\textbf{Mean}", "Av. rank", "Average (3 datasets)", "p-value")]
    lines = ["dataset,tree,svm,svm std", f'iris,0.5,"{cell}",0.1', "wine,0.5,OOM,", "ALL,0.5,OOM,", *footers]
    lab.import_results(written(tmp_path / "r.csv", *lines), measure="accuracy")
    found = rows(lab, "SELECT flow, task, accuracy FROM results")
    assert found == [("svm", "iris", 0.9), ("tree", "ALL", 0.5), ("tree", "iris", 0.5), ("tree", "wine", 0.5)]


def test_a_column_of_scores_with_unknown_marks_is_refused_and_not_passed_over(lab, tmp_path):
    with pytest.raises(InputError, match=r"'svm' \('0\.9 q'\) is not a number"):
        lab.import_results(written(tmp_path / "r.csv", "dataset,tree,svm", "iris,0.5,0.9 q"), measure="accuracy")


def test_a_corrected_table_of_qualities_withdraws_its_old_values_and_no_others(lab, tmp_path):
    lab.import_results(written(tmp_path / "other/q.csv", "dataset,Bar", "wine,1"), kind="qualities")
    for lines in (["dataset,Size,Foo", "iris,1,2", "wine,3,4"], ["dataset,Size", "iris,5"]):
        lab.import_results(written(tmp_path / "q.csv", *lines), kind="qualities")
    assert rows(lab, "SELECT dataset, name, value FROM qualities") == [("iris", "Size", 5), ("wine", "Bar", 1)]


def test_an_indexs_percentages_are_fractions_and_its_doubts_are_refused(lab, tmp_path):
    for number in range(2):
        toy_frame(number).to_csv(tmp_path / f"d{number}.csv", index=False)
    lab.add_index(written(tmp_path / "i.csv", "file,all,some", "d0.csv,25%,25%", "d1.csv,75%,0.75"))
    assert [value for _, value in rows(lab, "SELECT name, value FROM properties")] == [0.25, 0.75] * 2
    for heading, cell, cause in (("size", '"1,200"', "fraction or thousands"), ("kind", "regresion", "'regression'")):
        with pytest.raises(InputError, match=cause):
            lab.add_index(written(tmp_path / "i.csv", f"file,{heading}", f"d0.csv,{cell}", "d1.csv,unknown"))


def test_runtimes_are_compared_by_their_ratio(lab, tmp_path):
    lines = [
        f"{task},{flow},runtime_seconds,{value}"
        for task, flow, value in zip("aabb", "xyxy", (5, 1000, 99, 100), strict=True)
    ]
    lab.import_results(written(tmp_path / "r.csv", "dataset,flow,measure,value", *lines))
    table = lab.analyze("versus", "x", "y", measure="runtime_seconds").table
    assert sorted(table["outcome"]) == ["draw", "large_win_x"]
