"""How `first-release` was made. It needs commit 7d0a6d4, and the folder must never change.

PYTHONPATH=CHECKOUT_OF_7d0a6d4 python tests/caches/make_first_release.py NEW_FOLDER
"""

import gzip
import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from openmeta import Lab
from openmeta.exchange.outbox import Outbox
from openmeta.hub.keys import create_key
from openmeta.hub.server import running_hub
from openmeta.store import schema
from tests.caches.make import fill, rows_of_views

FILTERED = ["gfilter(oner, members=[oner, zeror], folds=2)", "afilter(oner, members=[oner, zeror], folds=2)"]


def main(folder):
    assert schema.version() == 1
    folder.mkdir()
    fill(folder)
    with tempfile.TemporaryDirectory() as scratch, Lab(folder / "cache", "http://127.0.0.1:9", "key") as lab:
        out = Path(scratch, "out")
        filtered = lab.run("toy", FILTERED, jobs=1)
        assert (filtered["status"] == "ok").all()
        Outbox(lab._store, lab._client).add(filtered["run_id"].tolist(), ["waiting"])
        keys = {user: create_key(lab._store, user) for user in ("ada", "bob")}
        with running_hub(lab._store) as address, Lab(Path(scratch, "ada"), address, keys["ada"]) as ada:
            ada.publish(ada.run([1], "oner(min_bucket=4)", jobs=1), tags=["adas"])

        lab.export(out / "results.csv")
        for format in ("csv", "parquet", "aslib"):
            lab.export(out / format, format)
        lab.analyze("versus", "oner", "zeror").save(out / "figure", "versus", pdf=True)
        lab.study(folder / "study/study.toml", out=out / "report", pdf=True, jobs=1)
        with tarfile.open(folder / "outputs.tar.gz", "w:gz") as archive:
            archive.add(out, ".", filter=lambda each: each.replace(uname="", gname="", deep=False))

        run_ids = lab._store.database.column("SELECT id FROM run WHERE predictions NOT NULL")
        expected = {
            "views": rows_of_views(lab),
            "predictions": {each: lab.predictions(each).to_dict("list") for each in run_ids},
            "keys": keys,  # of a hub that never ran anywhere but here
        }
        (folder / "expected.json.gz").write_bytes(gzip.compress(json.dumps(expected).encode(), mtime=0))
        lab._store.database.connection().execute("VACUUM")
    shutil.rmtree(folder / "cache/served", ignore_errors=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
