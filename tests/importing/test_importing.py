import gzip

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from openmeta.errors import InputError
from openmeta.importing.results import import_results
from openmeta.store.store import Store
from tests.shared_files import SHARED, needs_shared

RESULTS = SHARED / "results"


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "cache") as opened:
        yield opened


@pytest.fixture
def load(store, tmp_path):
    """Imports a CSV file whose lines are given apart by spaces."""

    def load(text, name="scores.csv", **options):
        (tmp_path / name).write_text(text.replace(" ", "\n") + "\n")
        return import_results(store, tmp_path / name, **options)

    return load


def rows(store, query):
    return sorted(store.sql(query).itertuples(index=False, name=None))


def dump(store):
    return list(store.database.connection().iterdump())


def test_a_long_table(store, load):
    text = (
        "task_id,algorithm,predictive_accuracy,runstatus "
        "3,2361_weka.OneR,0.66,ok 3,3_layer_net,0.9,ok 6,2361_weka.OneR,7,other 6,3_layer_net,0.1,timeout"
    )
    summary = load(text)
    assert rows(
        store, "SELECT task, flow, setup, learner, origin, status, coalesce(accuracy, reason) FROM results"
    ) == [
        ("3", "3_layer_net", "3_layer_net", "3_layer_net", "scores", "ok", 0.9),
        ("3", "weka.OneR", "2361_weka.OneR", "oner", "scores", "ok", 0.66),
        ("6", "3_layer_net", "3_layer_net", "3_layer_net", "scores", "failed", "timeout"),
    ]
    assert rows(store, "SELECT suite, task FROM suites") == [("scores", "3"), ("scores", "6")]
    assert (summary.new_runs, summary.skipped) == (3, 1)
    assert "task = task_id" in str(summary) and "accuracy = predictive_accuracy" in str(summary)
    before = dump(store)
    assert load(text).new_runs == 0
    assert dump(store) == before


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("dataset,a,b iris,0.9,0.8", {"measure": "accuracy"}),
        ("Dataset,Model,Accuracy iris,a,90 iris,b,80", {"percent": True}),
        ("task,flow,function,value iris,a,predictive_accuracy,0.9 iris,a,kappa,0.1 iris,b,accuracy,0.8", {}),
        (
            "problem,who,result,state iris,a,0.9,OK iris,b,0.8,ok iris,c,0.7,no",
            {"task": "problem", "flow": "who", "score": "result", "measure": "accuracy", "status": "state"},
        ),
    ],
)
def test_layouts_give_the_same_runs(store, load, text, options):
    load(text, **options)
    assert rows(store, "SELECT task, dataset, flow, accuracy FROM results") == [
        ("iris", "iris", "a", 0.9),
        ("iris", "iris", "b", 0.8),
    ]


def test_parameters_are_typed_and_repeats_stay_apart(store, load):
    load("task_id,k,weigh,depth,tol,auc 3,1,True,full,0.5,0.7 3,2,True,4,,0.8 3,2,True,4,,0.9", flow="knn")
    assert rows(store, "SELECT setup, auc FROM results") == [
        ("knn(k=1, depth=full, tol=0.5)", 0.7),
        ("knn(k=2, depth=4)", 0.8),
        ("knn(k=2, depth=4)", 0.9),
    ]
    assert rows(store, "SELECT name, type FROM parameters WHERE setup LIKE '%k=1%'") == [
        ("depth", "str"),
        ("k", "int"),
        ("tol", "float"),
        ("weigh", "bool"),
    ]


def test_ids_belong_to_their_server_and_dataset_ids_are_no_task_ids(store, load):
    load("task,flow,accuracy 59,a,0.1")
    load("task,flow,accuracy 59,a,0.2", server="https://test.openml.org/api/v1/xml")
    load("did,flow,accuracy 59,a,0.3")
    assert len(rows(store, "SELECT DISTINCT task_id FROM results")) == 3


@pytest.mark.parametrize("order", [1, -1])
def test_a_task_map_joins_scores_and_qualities_in_either_order(store, load, tmp_path, order):
    (tmp_path / "map.csv").write_text("task_id,openml_dataset_id,openml_name,group\n59,61,iris,plants\n7,,,\n")
    steps = [
        lambda: load("task,flow,accuracy 59,a,0.9 7,a,0.5", task_map=tmp_path / "map.csv"),
        lambda: load("did,version,NumberOfClasses,Mine 61,1,3,", "listing.csv"),
    ]
    for step in steps[::order]:
        step()
    query = "SELECT task, tasks.dataset, name, coalesce(value, reason) FROM tasks JOIN qualities USING (dataset_id)"
    assert rows(store, query) == [
        ("59", "iris", "Mine", "the file gives no value"),
        ("59", "iris", "NumberOfClasses", 3),
    ]
    assert rows(store, "SELECT task, name, value FROM properties") == [("59", "group", "plants")]


def test_changed_scores_replace_the_old_with_a_warning(store, load, caplog):
    load("task,flow,accuracy 1,a,0.1 2,a,0.2")
    assert load("task,flow,accuracy 1,a,0.1 2,a,0.3").changed_runs == 1
    assert "replaced" in caplog.text
    assert rows(store, "SELECT accuracy FROM results") == [(0.1,), (0.3,)]


def test_optimistic_runs_stay_so(store, load):
    load("task,flow,protocol,accuracy 1,a,optimistic,0.9 1,b,standard,0.8")
    assert rows(store, "SELECT flow, protocol FROM results") == [("a", "optimistic"), ("b", "standard")]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("task,flow,accuracy 1,a,0.9 2,a,high", {}, r"data row 2: the value of 'accuracy' \('high'\) is not a number"),
        ("task,flow,accuracy 1,a,93", {}, "--percent"),
        ("task,flow,log_loss 1,a,inf", {}, "data row 1"),
        ("task,flow,accuracy 1,a,0.9 ,a,0.8", {}, "data row 2: the value of 'task' is empty"),
        ("task,flow,accuracy 1,a,0.9 2,,0.8", {}, "'flow' is empty"),
        ("task,flow,accuracy 1,a,0.9", {"score": "acuracy"}, "did you mean 'accuracy'"),
        ("task,model,accuracy 1,a,0.9", {"flow": "modle"}, "did you mean 'model'"),
        ("task,flow,accuracy 1,a,0.9", {"origin": "local"}, "--origin"),
        ("task,flow,accuracy 1,a,0.9", {"measure": "auc"}, "--score"),
        ("task,flow,accuracy,status 1,a,0.9,done", {}, "the status is done, never ok"),
        ("task,flow,fold,accuracy 1,a,0,0.9", {}, "a row per fold"),
        ("task,flow,k,accuracy 1,a,1,0.9 1,a,2,0.8", {}, "--parameter or --ignore what k"),
        ("task,flow,score 1,a,0.9", {}, "--measure"),
        ("task,accuracy 1,0.9", {}, "--flow"),
        ("thing,flow,accuracy x,a,0.9", {}, "--task or --dataset"),
        ("task,x,y 1,2,3", {}, "--kind qualities"),
        ("did,NumberOfClasses 1,2 1,3", {}, "comes twice"),
        ("task,flow,accuracy", {}, "no rows"),
        ("task,flow,accuracy 1,a,0.9", {"task_map": "absent.csv"}, "absent.csv"),
    ],
)
def test_a_bad_table_is_refused_in_one_line_and_changes_nothing(store, load, text, options, message):
    with pytest.raises(InputError, match=message) as refusal:
        load(text, **options)
    assert "\n" not in str(refusal.value)
    assert not store.folder.exists()


def test_an_interruption_changes_nothing(store, load, monkeypatch):
    load("task,flow,accuracy 1,a,0.1")
    before = dump(store)

    def interrupt(runs):
        raise KeyboardInterrupt

    monkeypatch.setattr(store.runs, "put_many", interrupt)
    with pytest.raises(KeyboardInterrupt):
        load("task,flow,accuracy 2,b,0.1", "more.csv")
    assert dump(store) == before


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(1, 3), st.sampled_from(["a", "<b>", "x'y"]), st.integers(0, 4)), min_size=1))
def test_every_row_becomes_one_run(tmp_path_factory, entries):
    folder = tmp_path_factory.mktemp("rows")
    expected = [(str(task), flow, quarters / 4) for task, flow, quarters in entries]
    pd.DataFrame(expected, columns=["task", "flow", "accuracy"]).to_parquet(folder / "rows.parquet")
    with Store(folder / "cache") as store:
        for _ in range(2):
            import_results(store, folder / "rows.parquet")
        assert rows(store, "SELECT task, flow, accuracy FROM results") == sorted(expected)


def test_a_scenario_with_a_measure_of_its_own(store, tmp_path):
    with pytest.raises(InputError, match="no ASlib scenario"):
        import_results(store, tmp_path)
    (tmp_path / "algorithm_runs.arff").write_text(
        "@relation runs\n@attribute instance_id string\n@attribute repetition numeric\n@attribute algorithm string\n"
        "@attribute runtime numeric\n@attribute runstatus {ok,timeout}\n@data\nhole.cnf,1,minisat,12.5,ok\n"
    )
    (tmp_path / "description.txt").write_text("performance_measures: !!python/name:os.getcwd")
    with pytest.raises(InputError, match=r"cannot read .*description\.txt"):
        import_results(store, tmp_path)
    (tmp_path / "description.txt").write_text("performance_measures:\n- runtime")
    import_results(store, tmp_path)
    assert rows(store, "SELECT task, flow, measure, value FROM other_results") == [
        ("hole.cnf", "minisat", "runtime", 12.5)
    ]


@needs_shared
def test_the_weka_scenario(store):
    summary = import_results(store, RESULTS / "openml-weka-2017")
    assert (summary.runs, summary.setups, summary.tasks, summary.datasets_with_qualities) == (3150, 30, 105, 105)
    query = "SELECT accuracy FROM results WHERE task = '2097' AND setup = '8990_weka.MultilayerPerceptron'"
    assert rows(store, query) == [(0.883826,)]
    assert rows(store, "SELECT count(DISTINCT name) FROM qualities") == [(103,)]
    assert rows(store, "SELECT count(*), max(value) FROM properties WHERE name = 'cv_fold'") == [(105, 10)]


@needs_shared
def test_study_14_is_keyed_by_task_whatever_its_column_says(store):
    assert import_results(store, RESULTS / "studies/study_14_run_evaluations_predictive_accuracy.arff.gz").runs == 662
    import_results(store, RESULTS / "studies/study_14_metafeatures.arff.gz")
    query = "SELECT value FROM tasks JOIN qualities USING (dataset_id) WHERE task = '3' AND name = 'NumberOfFeatures'"
    assert rows(store, query) == [(37,)]


@needs_shared
def test_the_wide_sweep_and_the_listing_of_qualities(store):
    summary = import_results(store, RESULTS / "sweeps/svm-gamma-10tasks.arff.gz", flow="svm", measure="accuracy")
    assert (summary.runs, summary.tasks) == (190, 10)
    query = "SELECT accuracy FROM results JOIN parameters USING (setup_id) WHERE task = '28' AND value = -14"
    assert rows(store, query) == [(0.901246,)]
    assert import_results(store, RESULTS / "listings/dataset_qualities.csv.gz").datasets_with_qualities == 219
    # Two datasets have this name, and they stay apart.
    query = "SELECT value FROM qualities WHERE dataset = 'letter' AND name = 'NumberOfClasses'"
    assert rows(store, query) == [(2,), (26,)]


@needs_shared
@pytest.mark.parametrize(
    ("name", "flow", "parameters"),
    [("random_forest", "flow-6969", 10), ("adaboost", "flow-6970", 5), ("svc__area_under_roc_curve", "flow-8784", 9)],
)
def test_the_start_of_each_sweep(store, tmp_path, name, flow, parameters):
    header, data = gzip.decompress((RESULTS / f"sweeps/{name}.arff.gz").read_bytes()).split(b"@DATA\n")
    (tmp_path / "sweep.arff").write_bytes(header + b"@DATA\n" + b"".join(data.splitlines(keepends=True)[:50]))
    assert import_results(store, tmp_path / "sweep.arff").runs == 50
    assert rows(store, "SELECT flow, count(DISTINCT name) FROM parameters GROUP BY flow") == [(flow, parameters)]
    assert (
        rows(store, "SELECT name FROM parameters WHERE value IN ('None', 'True', '100', '-1') AND type = 'str'") == []
    )
