"""Make the cache by which later releases test their migrations: python -m tests.caches.make

It writes `format-N` for the current format. Once that format is released, its folder must never change.
"""

import gzip
import json
import shutil
import tempfile
from pathlib import Path

from openmeta import Lab
from openmeta.hub.server import running_hub
from openmeta.store import schema
from openmeta.store.read_only import views
from tests.toy import toy_frame

TUNED = "tune(oner, method=random, trials=3, folds=2)"
OPTIMISTIC = "tune(oner, method=random, trials=3, protocol=optimistic)"
FAILING = "sklearn.naive_bayes.CategoricalNB(alpha=-1)"
STUDY = f"""\
title = "A rule against the majority"
tasks = ["toy", "three"]
flows = ["zeror", "oner", "{TUNED}"]

[[analyses]]
name = "versus"
of = ["oner", "zeror"]
"""
SCORES = """\
task_id,flow,accuracy,runstatus
59,weka.J48,0.94,ok
59,weka.OneR,0.92,ok
3,weka.J48,0.99,ok
3,weka.OneR,,timeout
"""


def fill(folder):
    """Some of everything, in `folder/cache` and `folder/study`. The scores that are imported are made up."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        Lab(Path(scratch, "hub"), "http://127.0.0.1:9") as hub,
        running_hub(hub._store) as address,
        Lab(folder / "cache", address, "key") as lab,
    ):
        hub.run(hub.add(toy_frame(2, rows=30), "class", name="shared", procedure="2"), "oner(min_bucket=3)", jobs=1)
        lab.add(toy_frame(0, rows=30), "class", name="toy", procedure="2", suite="toys")
        lab.add(toy_frame(1, rows=30, classes=3), "class", name="three", procedure="2", suite="toys")
        lab._store.tasks.set_properties(lab._store.tasks.find("toy"), {"year": 1990, "group": "toys"})

        (folder / "study").mkdir()
        (folder / "study/study.toml").write_text(STUDY, encoding="utf-8")
        lab.study(folder / "study/study.toml", out=Path(scratch, "report"), jobs=1)
        for table in Path(scratch, "report").glob("*.csv.gz"):
            shutil.copy(table, folder / "study")
        lab.run("toy", [OPTIMISTIC, FAILING], jobs=1)
        lab.pull_runs(tasks=[1], predictions=True)
        lab.publish(lab.run([1], "zeror", jobs=1))
        Path(scratch, "paper.csv").write_text(SCORES, encoding="utf-8")
        lab.import_results(Path(scratch, "paper.csv"))

        lab.hardness("toy", members=["oner", "zeror"], folds=2)
        lab.add_quality("gaps", lambda X, y: X.isna().sum().sum())
        lab.add_measure("errors", lambda lines: (lines["label"] != lines["prediction"]).sum(), higher_is_better=False)
    for lock in (folder / "cache").glob("*.lock"):
        lock.unlink()


def rows_of_views(lab):
    database = lab._store.database
    return {view: [dict(row) for row in database.rows(f"SELECT * FROM {view}")] for view in views(database)}


def main():
    folder = Path(__file__).parent / f"format-{schema.version()}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    fill(folder)
    with Lab(folder / "cache") as lab:
        (folder / "views.json.gz").write_bytes(gzip.compress(json.dumps(rows_of_views(lab)).encode(), mtime=0))
        lab._store.database.connection().execute("VACUUM")
    print(f"wrote {folder}")


if __name__ == "__main__":
    main()
