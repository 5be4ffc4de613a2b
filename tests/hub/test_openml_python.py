import json
import os
import subprocess
import sys

import pytest
from sklearn.naive_bayes import GaussianNB

from openmeta.exchange.mirror import pull_runs
from openmeta.exchange.publish import publish
from openmeta.exchange.pull import pull_tasks
from openmeta.exchange.rerun import rerun
from openmeta.hub.keys import create_key
from tests.servers import quick_client, run_flows

PROGRAM = """
import json, sys
import openml
from sklearn.naive_bayes import GaussianNB

openml.config.server, openml.config.apikey = sys.argv[1] + "/api/v1/xml", sys.argv[3]
task = openml.tasks.get_task(1)
run = openml.runs.run_model_on_task(GaussianNB(), task, avoid_duplicate_runs=False).publish()
listed = openml.evaluations.list_evaluations("predictive_accuracy", tasks=[1], output_format="dataframe")
ours = openml.runs.get_run(int(sys.argv[2]))
print(json.dumps({
    "id": run.run_id,
    "rows": listed.set_index("run_id")[["value", "setup_id"]].to_dict("index"),
    "ours": [ours.evaluations["predictive_accuracy"], len(ours.predictions), openml.flows.get_flow(ours.flow_id).name],
    "suite": openml.study.get_suite("pair").tasks,
    "tasks": len(openml.tasks.list_tasks(output_format="dataframe")),
}))
"""


@pytest.mark.parametrize("has_keys", [False, True])
def test_the_unmodified_client_works_with_the_hub_and_shares_our_scikit_learn_setup(store, hub, tmp_path, has_keys):
    key = create_key(hub.store, "ada") if has_keys else "any"
    client = quick_client(hub.address, key)
    oner, bayes = run_flows(store, pull_tasks(store, client, [1]), "oner", GaussianNB())
    remote = publish(store, client, [oner, bayes]).set_index("run_id")["remote_id"]
    environment = os.environ | {
        "HOME": str(tmp_path),
        "OPENML_CACHE_DIR": str(tmp_path / "openml"),
        "NO_PROXY": "127.0.0.1",
    }
    command = [sys.executable, "-c", PROGRAM, hub.address, str(remote[oner]), key]
    seen = json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True, timeout=300).stdout)

    # It asks for Parquet without its key, and takes the ARFF file when that is refused.
    assert {each.suffix for each in (tmp_path / "openml").rglob("dataset*") if each.suffix in (".pq", ".arff")} == {
        ".arff" if has_keys else ".pq"
    }
    assert seen["ours"] == [store.runs.load(oner).measures["accuracy"], 150, "openmeta.oner"]
    assert (seen["suite"], seen["tasks"]) == ([1, 2], 2)
    assert seen["rows"][str(seen["id"])] == seen["rows"][str(remote[bayes])]
    (theirs,) = pull_runs(store, client, runs=[seen["id"]], predictions=True).run_ids
    assert store.runs.load(theirs).setup_id != store.runs.load(bayes).setup_id
    result = rerun(store, client, theirs)
    assert (result.run_id, result.agreement) == (bayes, pytest.approx(1))
