import shutil
import threading
import time

import pytest

from openmeta import Lab, OpenMetaError
from openmeta.store import files
from tests.caches.make import rows_of_views
from tests.toy import contents, every_byte, tamper, toy_frame


def file_of(lab, condition):
    query = f"SELECT id, predictions FROM run WHERE id IN (SELECT run_id FROM results WHERE {condition})"
    run_id, file = lab._store.database.rows(query)[0]
    return run_id, lab.cache / file


def flip(path):
    content = bytearray(path.read_bytes())
    content[60:90] = bytes(each ^ 255 for each in content[60:90])
    path.write_bytes(content)


def test_a_sound_cache_stays_as_it_is_and_its_bytes_add_up(rich, command):
    before = contents(rich.cache)
    outcome = command("--cache", rich.cache, "doctor")
    assert (outcome.status, outcome.err) == (0, "the cache is sound\n") and contents(rich.cache) == before
    use = rich.doctor().disk_use.set_index("part")
    assert use.loc["total", "bytes"] == sum(map(len, every_byte(rich.cache).values()))
    assert use.loc[["datasets", "predictions"], "files"].tolist() == [3, 9] and use.loc["memo", "bytes"] > 0


@pytest.mark.parametrize("harm", ["flip", "delete", "swap"])
def test_a_local_runs_predictions_are_computed_again(rich, harm):
    run_id, file = file_of(rich, "task = 'toy' AND setup = 'oner'")
    sound, other = file.read_bytes(), file_of(rich, "task = 'toy' AND setup = 'zeror'")[1]
    {"flip": flip, "delete": lambda path: path.unlink(), "swap": lambda path: shutil.copy(other, path)}[harm](file)
    before = contents(rich.cache)
    assert rich.doctor(dry_run=True).problems["is_repaired"].tolist() == [False] and contents(rich.cache) == before
    (problem,) = rich.doctor().problems.itertuples()
    assert problem.is_repaired and problem.problem.startswith(f"run {run_id}:") and file.read_bytes() == sound


def test_swapped_files_of_equal_accuracy_are_found_and_kept_until_space_is_freed(rich):
    runs = rich.run("toy", [f"sklearn.linear_model.LogisticRegression(C={each})" for each in (1, 1.1)], jobs=1)
    assert runs["accuracy"].nunique() == 1
    paths = [file_of(rich, f"run_id = {each}")[1] for each in runs["run_id"]]
    sound = [path.read_bytes() for path in paths]
    for path, content in zip(paths, reversed(sound), strict=True):
        path.write_bytes(content)
    tamper(rich.cache, "UPDATE run SET cpu_seconds = 3600")
    assert rich.doctor().problems["problem"].str.contains("mean_absolute_error is stored").tolist() == [True, True]
    assert {path.read_bytes() for path in rich.cache.rglob("*.damaged")} == set(sound)
    rich.doctor(free=True)
    assert not list(rich.cache.rglob("*.damaged"))


def test_a_search_against_the_clock_is_not_given_another_result_unasked(rich):
    (run_id,) = rich.run("toy", "tune(oner, method=random, folds=2, seconds=0.01)", jobs=1)["run_id"]
    file_of(rich, f"run_id = {run_id}")[1].unlink()
    assert rich.doctor().problems["is_repaired"].tolist() == [False]


def test_a_long_run_is_left_to_the_user_with_the_command(rich, command):
    run_id, file = file_of(rich, "task = 'toy' AND setup = 'oner'")
    flip(file)
    tamper(rich.cache, f"UPDATE run SET cpu_seconds = 3600 WHERE id = {run_id}")
    outcome = command("--cache", rich.cache, "doctor")
    assert outcome.status == 1 and "`openmeta run --task toy --flow oner --retry-failed`" in outcome.err
    rich.run("toy", "oner", retry_failed=True, jobs=1)
    assert rich.doctor().problems.empty


def test_own_splits_are_drawn_again_and_own_data_comes_back_from_a_copy(rich, filled):
    sound = every_byte(rich.cache / "splits")
    path = files.data_path(
        rich.cache, "splits", rich._store.database.value("SELECT splits_hash FROM task WHERE id = 2")
    )
    path.unlink()
    assert rich.doctor().problems["is_repaired"].tolist() == [True] and every_byte(rich.cache / "splits") == sound
    flip(files.data_path(rich.cache, "datasets", rich._store.database.value("SELECT hash FROM dataset WHERE id = 2")))
    assert rich.doctor().problems["remedy"].tolist() == ["add its file again, or import a cache that has it"]
    rich.import_cache(filled)
    assert rich.doctor().problems.empty


def test_a_servers_files_are_fetched_again_afterwards(hub, tmp_path):
    with Lab(hub.store.folder) as served:
        served.run("iris", "zeror")
    with Lab(tmp_path / "cache", hub.address) as lab:
        lab.pull_runs(tasks=[1], predictions=True)
        sound = {path: content for path, content in every_byte(lab.cache).items() if path.suffix == ".parquet"}
        for path in sound:
            flip(path)
        assert lab.doctor().problems["is_repaired"].tolist() == [True, True]
        lab.pull_runs(tasks=[1], predictions=True)
        assert every_byte(lab.cache).items() >= sound.items()


def test_rows_that_another_tool_left_behind_are_deleted(rich):
    tamper(rich.cache, "DELETE FROM run WHERE origin LIKE '127%'")
    problems = rich.doctor().problems
    assert problems["is_repaired"].all() and len(problems) == 4 and rich.doctor().problems.empty


def test_a_broken_index_is_rebuilt_and_a_broken_table_stops_everything(rich):
    index = "UPDATE sqlite_schema SET sql = 'CREATE INDEX run_by_setup ON run (created)' WHERE name = 'run_by_setup'"
    tamper(rich.cache, f"PRAGMA writable_schema = 1; {index}")
    assert rich.doctor().problems["remedy"].tolist() == ["its indexes are rebuilt"]
    page = rich._store.database.value("SELECT rootpage FROM sqlite_schema WHERE name = 'run'")
    rich.close()
    with (rich.cache / "openmeta.db").open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(bytes(4096))
    before = every_byte(rich.cache)
    with pytest.raises(OpenMetaError, match=r"is damaged .* nothing was changed"):
        rich.doctor(free=True)
    rich.close()
    assert every_byte(rich.cache) == before


def test_freeing_takes_orphans_and_the_memo_and_nothing_else(rich, tmp_path):
    rich._store.memo.put("large", bytes(2**20))
    orphans = [f"datasets/{'0' * 32}.parquet", f"predictions/.{'1' * 32}.part", "uploads/0/7-trace.arff.gz"]
    kept = ["datasets/mine.parquet", f"notes/{'0' * 32}.parquet"]
    for name in orphans + kept:
        (rich.cache / name).parent.mkdir(parents=True, exist_ok=True)
        (rich.cache / name).write_text("x")
    (rich.cache / "splits").rename(tmp_path / "shared")
    (rich.cache / "splits").symlink_to(tmp_path / "shared")
    (tmp_path / f"shared/{'2' * 32}.parquet").write_text("another cache's")
    rows = rows_of_views(rich)
    assert rich.doctor().disk_use.set_index("part").loc["orphans", "files"] == 3
    assert not {"orphans", "memo", "unused pages"} & {*rich.doctor(free=True).disk_use["part"]}
    assert [name for name in orphans + kept if (rich.cache / name).exists()] == kept
    assert len(list((tmp_path / "shared").iterdir())) == 3
    assert rows_of_views(rich) == rows and rich.doctor().problems.empty
    assert sum(file.stat().st_size for file in rich.cache.glob("openmeta.db*")) < 2**19


def test_a_file_whose_row_is_on_its_way_is_no_orphan(rich):
    def free():
        with Lab(rich.cache) as beside:
            beside.doctor(free=True)

    thread = threading.Thread(target=free)
    with rich._store.transaction():
        rich.add(toy_frame(9), "class", name="new")
        thread.start()
        time.sleep(0.7)
    thread.join()
    assert rich.doctor().problems.empty


def test_a_folder_without_a_database_is_not_emptied(rich, command):
    (rich.cache / "openmeta.db").unlink()
    before = every_byte(rich.cache)
    assert "is no cache" in command("--cache", rich.cache, "doctor", "--free").err and every_byte(rich.cache) == before


def test_a_database_cut_to_nothing_makes_no_orphans_of_all_files(rich):
    (rich.cache / "openmeta.db").write_bytes(b"")
    before = set(rich.cache.rglob("*.parquet"))
    with pytest.raises(OpenMetaError, match="its content was lost"):
        rich.doctor(free=True)
    assert set(rich.cache.rglob("*.parquet")) == before


def test_a_dropped_view_is_named_and_made_again(rich, command, tmp_path):
    before = rows_of_views(rich)
    tamper(rich.cache, "DROP VIEW results")
    outcome = command("--cache", rich.cache, "export", tmp_path / "out", "--format", "csv")
    assert outcome.status == 1 and "has lost the view results; `openmeta doctor` restores it" in outcome.err
    assert not rich.doctor(dry_run=True).problems["is_repaired"].any()
    assert rich.doctor().problems.values.tolist() == [["the view results is gone", True, "it is made again"]]
    assert rows_of_views(rich) == before
