import numpy as np
import pytest

from openmeta.errors import InputError
from tests.advice.worlds import add_results, frame, two_kinds

RUNTIME = {"measure": "runtime", "seeds": 1}


def arff(path, attributes, rows):
    header = "".join(f"@ATTRIBUTE {name} {kind}\n" for name, kind in attributes.items())
    path.write_text(f"@RELATION r\n{header}@DATA\n" + "".join(",".join(map(str, row)) + "\n" for row in rows))


@pytest.fixture
def scenario(lab, tmp_path):
    """Two solvers take 1 s on their own kind of instance and time out on the other; a third always takes 40 s."""
    qualities, scores, _ = two_kinds()
    keys = {"instance_id": "STRING", "repetition": "NUMERIC"}
    outcomes = {9: (1, "ok"), 8: (40, "ok"), 6: (100, "timeout")}
    runs = [(f"i{i}", 1, f"s{j}", *outcomes[round(10 * scores[i, j])]) for i in range(30) for j in range(3)]
    arff(
        tmp_path / "algorithm_runs.arff", keys | {"algorithm": "STRING", "runtime": "REAL", "runstatus": "STRING"}, runs
    )
    features = [(f"i{i}", 1, row[0] if i else "?", 1e300 if i == 1 else "?", "?") for i, row in enumerate(qualities)]
    arff(tmp_path / "feature_values.arff", keys | dict.fromkeys(["kind", "huge", "empty"], "REAL"), features)
    arff(tmp_path / "cv.arff", keys | {"fold": "NUMERIC"}, [(f"i{i}", 1, 1 + i // 10) for i in range(30)])
    (tmp_path / "description.txt").write_text("performance_measures: [runtime]\nmaximize: [false]\n")
    lab.import_results(tmp_path, suite="solvers")
    return lab


def test_a_runtime_scenario_with_timeouts_and_missing_features(scenario):
    result = scenario.analyze("selection", failed=1000, **RUNTIME)
    table = result.table.set_index(["selector", "tries"])
    assert (
        "On 30 datasets and 3 flows, the single best has a mean runtime of 40 and the best of each dataset 1."
        in result.summary
    )
    assert table["score"]["portfolio"].tolist() == pytest.approx([40, 20.5, 1, 1, 1])
    assert table["regret"]["forest", 2] < table["regret"]["portfolio", 2]
    assert "The 3 folds are the scenario's own" in result.notes[0] and "the score of 30 cells" in str(result)
    assert sorted(scenario.sql(result.sql)["run_id"]) == list(result.run_ids) and "portfolio" in result.svg()


def test_a_scenario_that_does_not_say_which_way_is_better_gets_a_hint(scenario):
    scenario._store.database.write("DELETE FROM measure")
    with pytest.raises(InputError, match=r"as good as the best runtime .* give --lower-is-better"):
        scenario.analyze("selection", failed=1000, **RUNTIME)


def test_variants_share_a_fold_and_a_failure_counts_as_the_worst(scenario):
    store = scenario._store
    store.database.write("DELETE FROM property")
    for number in range(30):
        store.tasks.set_properties(store.tasks.find(f"i{number}"), {"group": f"g{number // 6}"})
    result = scenario.analyze("selection", selectors="portfolio", **RUNTIME)
    assert "with its variants: 5 folds" in result.notes[0] and "A failed run scores 40," in str(result)
    assert (
        "There are 2 seeded folds" in scenario.analyze("selection", selectors="portfolio", folds=2, **RUNTIME).notes[0]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tasks": ["i1", "i2"]}, "needs 3 unrelated datasets"),
        ({"folds": 1}, "two folds at least"),
        ({"seeds": 0}, "one seed at least"),
        ({"failed": np.inf}, "finite"),
        ({"failed": 0.5}, "as good as the best runtime of any run$"),
        ({"measure": "accuracy"}, "for --measure they have runtime"),
        ({"selectors": "sklearn.linear_model.Ridge(alpha=-1)"}, "Ridge.* failed"),
    ],
)
def test_what_cannot_be_scored_is_explained(scenario, options, message):
    with pytest.raises(InputError, match=message):
        scenario.analyze("selection", **(RUNTIME | options))


def test_failures_count_among_repetitions_and_where_nothing_succeeds(lab, tmp_path):
    """`rash` is quick once in three; `never` always times out, as all do on the last of five instances."""
    times = {"steady": [10, 10, None], "rash": [1, None, None], "never": [None] * 3}
    runs = [
        (f"i{i}", repetition, solver, *((time, "ok") if time and i < 4 else (20, "timeout")))
        for i in range(5)
        for solver, each in times.items()
        for repetition, time in enumerate(each, 1)
    ]
    keys = {"instance_id": "STRING", "repetition": "NUMERIC"}
    arff(
        tmp_path / "algorithm_runs.arff", keys | {"algorithm": "STRING", "runtime": "REAL", "runstatus": "STRING"}, runs
    )
    arff(tmp_path / "feature_values.arff", keys | {"size": "REAL"}, [(f"i{i}", 1, i) for i in range(5)])
    (tmp_path / "description.txt").write_text("performance_measures: [runtime]\n")
    lab.import_results(tmp_path)
    add_results(lab._store, frame(0), "unrelated", {"j48": 0, "knn": 0}, status="failed")
    result = lab.analyze("selection", selectors="portfolio", failed=200, lower_is_better=True, **RUNTIME)
    assert result.summary.startswith("On 5 datasets and 3 flows, the single best has a mean runtime of 48,")
    assert sorted(lab.sql(result.sql)["score"]) == [10] * 4 + [200] * 11
    assert "A higher runtime is taken" in lab.analyze("selection", selectors="portfolio", measure="runtime").summary


def test_a_failure_of_other_settings_is_not_the_defaults(lab):
    for seed in range(4):
        add_results(lab._store, frame(seed), f"d{seed}", {"knn": 0.7, "oner": 0.6} | ({"j48": 0.9} if seed else {}))
    add_results(lab._store, frame(0), "d0", {"j48(min_leaf=9)": 0}, status="failed")
    add_results(lab._store, frame(9), "all failed", {"j48": 0, "knn": 0}, status="failed")
    result = lab.analyze("selection", selectors="portfolio", flows=["j48", "knn", "oner"], failed=0)
    assert result.table["score"][0] == pytest.approx((0.7 + 3 * 0.9 + 0) / 5)


def test_copies_and_samples_are_left_out_with_their_original(lab):
    store, scores = lab._store, {"j48": 0.7, "knn": 0.8}
    tasks = [add_results(store, frame(seed), f"d{seed}", scores) for seed in range(3)]
    tasks.append(add_results(store, frame(0).sample(frac=1, random_state=0), "shuffled", scores))
    tasks.append(add_results(store, frame(1)[:60], "d1/max60", scores, group="d1"))
    assert "with its variants: 3 folds" in lab.analyze("selection", selectors="portfolio").notes[0]
    for task_id, fold in zip(tasks, [1, 2, 3, 2, 2], strict=True):
        store.tasks.set_properties(task_id, {"cv_fold": fold})
    assert "They part 2 tasks from" in lab.analyze("selection", selectors="portfolio").notes[0]


def test_an_empty_database_is_explained(lab):
    with pytest.raises(InputError, match="the cache has no task"):
        lab.analyze("selection")


def test_a_study_file_of_the_first_release_is_read_without_the_advisor(scenario, tmp_path, caplog):
    selection = 'name = "selection"\nmeasure = "runtime"\nseeds = 1\nselectors = '
    tables = ['name = "advice"\nshow = "estimates"', f'{selection}["advisor", "portfolio"]', f'{selection}"advisor"']
    (file := tmp_path / "study.toml").write_text("\n[[analyses]]\n".join(['suite = "solvers"', *tables]))
    assert scenario.study(file).read_text().count("<h2 id=") == 1
    assert "analyses[1]: the selector `advisor` no longer exists" in caplog.text
