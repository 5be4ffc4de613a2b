import pytest

from openmeta.analysis.scope import Scope
from openmeta.analysis.selection import select
from openmeta.errors import InputError


def scores(store, *names, **options):
    """Scores by task, having checked that the selection's SQL gives exactly its runs."""
    selection = select(Scope(store, **options), names)
    assert sorted(set(store.sql(selection.sql)["run_id"])) == list(selection.all_run_ids)
    return dict(zip(selection.tasks["task"], selection.scores.to_numpy().tolist(), strict=True))


def notes(store, *names, **options):
    return " ".join(select(Scope(store, **options), names).notes)


@pytest.mark.parametrize(("pick", "expected"), [("default", 0.5), ("best", 0.9), ("median", 0.6)])
def test_picks(store, put, pick, expected):
    for setup, accuracy in [("knn", 0.5), ("knn(k=3)", 0.6), ("knn(k=5)", 0.9), ("knn(k=7)", 0.7)]:
        put(1, setup, accuracy)
    assert scores(store, "knn", "knn(k=7)", pick=pick) == {"1": [expected, 0.7]}


def test_the_best_loss_is_the_lowest(store, put):
    for setup, loss in [("knn", 2.0), ("knn(k=3)", 0.3)]:
        put(1, setup, None, measures={"log_loss": loss})
    assert scores(store, "knn", pick="best", measure="log_loss") == {"1": [0.3]}


def test_other_spellings_find_our_runs(store, put):
    put(1, "j48", 0.8)
    put(1, "j48(min_leaf=5)", 0.9)
    assert scores(store, "weka.J48", "J48( min_leaf = 5 )") == {"1": [0.8, 0.9]}
    assert scores(store, "j48(min_leaf=2)", pick="best") == {"1": [0.8]}
    assert "weka.J48 is read as j48" in notes(store, "weka.J48")
    put(1, "weka.J48", 0.7, origin="openml.org")
    assert scores(store, "weka.J48", "j48") == {"1": [0.7, 0.8]}


def test_unknown_settings_serve_only_where_no_default_is_known(store, put):
    put(1, "weka.J48", 0.8, origin="openml.org")
    put(1, "weka.J48(7)", 0.1, origin="file", default=None)
    put(2, "weka.J48(7)", 0.2, origin="file", default=None)
    assert scores(store, "weka.J48") == {"1": [0.8], "2": [0.2]}
    assert scores(store, "weka.J48", origin="https://www.openml.org/") == {"1": [0.8]}
    put(2, "weka.J48(8)", 0.3, origin="file", default=None)
    with pytest.raises(InputError, match=r"--pick best or median, or name one of weka.J48\(7\), weka.J48\(8\)"):
        scores(store, "weka.J48")


def test_a_later_revision_supersedes_a_local_run(store, put):
    put(1, "j48", 0.9, version="1")
    put(1, "j48", 0.8, version="2")
    assert scores(store, "j48", pick="best") == {"1": [0.8]}


def test_an_older_revision_that_a_merge_adds_later_does_not(store, put):
    put(1, "j48", 0.8, version="2", created="2020-02-02 00:00:00")
    put(1, "j48", 0.9, version="1", created="2020-01-01 00:00:00")
    assert scores(store, "j48", pick="best") == {"1": [0.8]}
    put(2, "j48", 0.7, version="1")
    assert scores(store, "j48") == {"1": [0.8]} and scores(store, "j48@1") == {"1": [0.9], "2": [0.7]}


def test_optimistic_runs_enter_only_when_asked(store, put):
    put(1, "cheat", 0.5)
    put(1, "cheat(peek=true)", 1.0, protocol="optimistic")
    assert scores(store, "cheat", pick="best") == {"1": [0.5]}
    with pytest.raises(InputError, match="--optimistic"):
        scores(store, "cheat(peek=true)")
    assert scores(store, "cheat", pick="best", optimistic=True) == {"1": [1.0]}
    assert "Optimistic" in notes(store, "cheat", pick="best", optimistic=True)


def test_holes_are_left_out_and_failures_told_from_absence(store, put):
    for task in (1, 2, 3, 4):
        put(task, "a", 0.5)
    put(1, "b", 0.6)
    put(2, "b", 0.9, status="failed", reason="out of memory")
    assert scores(store, "a", "b") == {"1": [0.5, 0.6]}
    assert "3 tasks (1 where it failed, 2 not run" in notes(store, "a", "b")


def test_one_task_stands_for_a_dataset_and_flows_never_meet_across_tasks(store, put):
    for task, flows in [(100, "ab"), (20, "ab"), (3, "a"), (4, "b")]:
        for flow in flows:
            put(task, flow, task / 100, dataset=61)
    assert scores(store, "a", "b") == {"20": [0.2, 0.2]}
    assert set(scores(store, "a", "b", per="task")) == {"20", "100"}
    with pytest.raises(InputError, match="no task has results of all"):
        scores(store, "a", "b", tasks=["3", "4"])


def test_suite_and_condition_choose_tasks(store, put):
    for task in (1, 2, 3):
        put(task, "it's", 0.5)
        store.tasks.set_properties(store.tasks.find(task), {"year": 1990 + task})
    store.tasks.add_suite("o'clock", [store.tasks.find(1), store.tasks.find(2)])
    assert set(scores(store, "it's", suite="o'clock")) == {"1", "2"}
    assert set(scores(store, "it's", suite="o'clock", where="year > 1991")) == {"2"}


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("oner", {}, "`openmeta run --task 1 --flow oner`"),
        ("j48(min_leaf=9)", {"tasks": ["1"]}, r"`openmeta run --task 1 --flow 'j48\(min_leaf=9\)'`"),
        ("weka.OneR", {}, "`openmeta pull runs --task 1 --flow weka.OneR`"),
        ("j84", {}, "did you mean 'j48'"),
        ("j48(min_laef=3)", {}, "did you mean 'min_leaf'"),
        ("j48", {}, "none at its default settings; give --pick best or median"),
        ("j48", {"measure": "auc"}, "for --measure they have accuracy"),
        ("j48", {"origin": "locl"}, "did you mean 'local'"),
        ("j48", {"pick": "bset"}, "did you mean 'best'"),
        ("zeror", {}, "has a result: it broke here$"),
    ],
)
def test_what_is_missing_is_named_in_one_line(store, put, name, options, message):
    put(1, "j48(min_leaf=5)", 0.8)
    put(1, "zeror", None, status="failed", reason="it broke\nhere")
    with pytest.raises(InputError, match=message):
        scores(store, name, **options)


def test_an_empty_cache_says_how_to_fill_it(store):
    with pytest.raises(InputError, match="the cache has no task"):
        scores(store, "j48")
    assert not store.folder.exists()


def test_a_pulled_flow_answers_to_its_id(store, put):
    for version, accuracy in [("1", 0.5), ("2", 0.9)]:
        put(1, "sklearn.Pipeline", accuracy, version=version, origin="openml.org")
    store.aliases.put("openml.org", "flow", 6969, store.setups.add_flow("sklearn.Pipeline", "1"))
    assert scores(store, "flow-6969", pick="best") == {"1": [0.5]}


def test_the_command_for_many_tasks_can_be_run_as_printed(store, put):
    for task in range(1, 21):
        put(task, "j48", 0.5)
    with pytest.raises(InputError, match=r"--task 12 --flow oner` computes what is missing on 12 of the 20 tasks"):
        scores(store, "oner")
    store.tasks.add_suite("all", store.tasks.select())
    with pytest.raises(InputError, match="`openmeta run --suite all --flow oner`"):
        scores(store, "oner")


def test_more_names_than_sqlite_allows_in_one_union(store, put):
    names = [f"flow{number}" for number in range(520)]
    with store.transaction():
        for number, name in enumerate(names):
            put(1, name, number / 1000)
    assert scores(store, *names) == {"1": [number / 1000 for number in range(520)]}
