from dataclasses import replace
from itertools import count

import pytest

from openmeta.errors import InputError
from openmeta.exchange.audit import audit_run
from openmeta.exchange.check import check_server
from openmeta.exchange.equivalents import equivalent_setups, equivalents, stand_ins
from openmeta.exchange.incoming import FlowReader
from openmeta.exchange.mirror import pull_runs
from openmeta.exchange.outgoing import IDENTITY, as_own_flow
from openmeta.exchange.remote_flows import keep_flow
from openmeta.exchange.rerun import rebuild_flow, rerun
from openmeta.exchange.wire import xml
from openmeta.exchange.wire.flows import FlowDescription, Parameter, Setting, read_flow
from openmeta.exchange.wire.runs import read_run
from openmeta.flows.resolve import resolve
from openmeta.flows.setup import Setup
from openmeta.store.runs import Run
from tests.servers import (
    RECORDED,
    Reply,
    Server,
    error_reply,
    forward,
    quick_client,
    recorded_task,
    run_flows,
    serving,
)  # fmt: skip
from tests.shared_files import needs_shared


def recorded_flow(name):
    return read_flow(xml.parse((RECORDED / name).read_bytes()))


def keep(store, flow, settings=(), **values):
    setup_id = store.setups.add(
        FlowReader(flow).setup([*settings, *(Setting(flow.id, *pair) for pair in values.items())])
    )
    keep_flow(store, "server", flow, setup_id)
    return setup_id


@needs_shared
@pytest.mark.parametrize(("folder", "remote_id"), [("59", 572944), ("test-20", 220), ("test-20", 222)])
def test_recorded_runs_are_sound(store, folder, remote_id):
    remote_task, replies = recorded_task(folder)
    with serving(replies) as server:
        client = quick_client(server.address)
        setup_id = store.setups.add(Setup("mlr", "mlr"))
        run_id = store.runs.put(Run(store.tasks.stub(client.name, remote_task), setup_id, client.name))
        store.aliases.put(client.name, "run", remote_id, run_id)
        assert audit_run(store, client, run_id) == {}
    assert store.runs.predictions(run_id) is not None and store.runs.load(run_id).measures["log_loss"] > 0


def renamed(body, first, second):
    return body.replace(first, b"\1").replace(second, first).replace(b"\1", second)


@pytest.mark.parametrize(
    ("damage", "finding"),
    [
        (lambda body: Reply(body), "sound"),
        (lambda body: Reply(renamed(body, b"attribute prediction", b"attribute correct")), "swapped columns"),
        (lambda body: Reply(body.replace(b"setosa,setosa", b"setosa,virginica", 1)), "wrong truth"),
        (lambda body: Reply(b"".join(body.splitlines(True)[:-1])), "missing rows"),
        (lambda body: Reply(renamed(body, b"confidence.setosa", b"confidence.virginica")), "disagreement"),
        (lambda body: Reply(body.replace(b"confidence.setosa", b"other")), "unscorable"),
        (lambda body: Reply(b"Gone", 404), "no predictions"),
    ],
)
def test_predictions_are_kept_only_if_they_pass_and_the_batch_goes_on(store, hub, damage, finding):
    run_flows(hub.store, [1], "oner")
    run_flows(hub.store, [2], "zeror")

    def respond(request):
        reply = forward(hub.address, request)
        return damage(reply.body) if request.path.endswith("/6/predictions.arff") else reply

    with Server(respond) as server:
        first, _ = pull_runs(store, quick_client(server.address), predictions=True).run_ids
    assert store.sql("SELECT finding FROM audits ORDER BY run_id")["finding"].tolist() == [finding, "sound"]
    assert (store.runs.predictions(first) is not None) == (finding == "sound")


def test_our_own_run_is_reproduced(store, hub, client):
    run_flows(hub.store, [2], "bagging(oner, members=3, seed=5)")
    result = rerun(store, client, *pull_runs(store, client, predictions=True).run_ids)
    assert result.agreement == 1 and len(result.measures) > 10 and result.measures["difference"].abs().max() < 1e-12
    with pytest.raises(InputError, match="was run here"):
        rerun(store, client, result.run_id)


@needs_shared
@pytest.mark.parametrize(
    ("name", "parameter", "value"),
    [
        ("tree", "criterion", "gini"),
        ("pipeline", "s__with_mean", True),
        ("search", "param_grid", {"max_depth": [1, 3]}),
    ],
)
def test_openml_pythons_flows_are_rebuilt(store, name, parameter, value):
    run = read_run(xml.parse((RECORDED / f"sklearn-{name}-upload.run-upload.sent-description.xml").read_bytes()))
    setup_id = keep(store, recorded_flow(f"sklearn-{name}-upload.flow.xml"), run.settings)
    assert rebuild_flow(store, setup_id).estimator.get_params()[parameter] == value


@pytest.mark.parametrize(
    ("name", "parameter", "value"),
    [
        ("sklearn.datasets.fetch_openml", "name", '"x"'),
        ("tests.toy.Toy", "a", "1"),
        ("sklearn.svm.SVC", "kernel", '{"oml-python:serialized_object": "function", "value": "math.sin"}'),
    ],
)
def test_nothing_else_is_built(store, name, parameter, value):
    flow = FlowDescription(name, "v1", "d", {parameter: Parameter()}, id=1)
    with pytest.raises(InputError, match="cannot rebuild"):
        rebuild_flow(store, keep(store, flow, **{parameter: value}))


def test_a_false_expression_does_not_stick_to_our_setup():
    setup = resolve("oner(min_bucket=2)").setup
    outgoing = as_own_flow(replace(setup, expression="tests.toy.Toy"))
    flow = replace(outgoing.flow, id=1)
    assert "tests.toy" in outgoing.values["", IDENTITY]
    found = FlowReader(flow).setup(outgoing.settings(flow))
    assert (found.key, found.expression) == (setup.key, "oner(min_bucket=2)")


@needs_shared
def test_weka_setups_map_to_ours_where_every_parameter_has_a_counterpart(store):
    j48 = recorded_flow("weka-j48.xml")
    modern = replace(j48, name="weka.classifiers.trees.J48", id=40)
    kernel = FlowDescription("weka.RBFKernel", "W", "d", {"C": Parameter("250007"), "G": Parameter("0.01")}, id=41)
    smo = replace(recorded_flow("weka-smo.xml"), name="weka.SMO_RBFKernel", components={"K": kernel})
    bagging = FlowDescription("weka.Bagging_J48", "W", "d", {"I": Parameter("10")}, {"W": j48}, id=42)
    setups = {
        keep(store, j48, C="0.25", M="2"): "j48",
        keep(store, modern, C='["0.1"]', U='["false"]', S='["true"]'): "j48(confidence=0.1, subtree_raising=false)",
        keep(store, j48, R="true"): "",
        keep(store, smo, [Setting(41, "G", "2.0")], C="4.0", L="0.001"): "smo(C=4, kernel=rbf, gamma=2)",
        keep(store, bagging, [Setting(j48.id, "M", "5")], I="3"): "bagging(j48(min_leaf=5), members=3)",
        keep(store, recorded_flow("weka-randomforest.xml"), I="10", K="0"): "random_forest(trees=10)",
    }
    table = equivalents(store).set_index("setup_id")
    assert table["equivalent"].fillna("").to_dict() == setups and "R=True" in table["reason"].dropna().item()
    task_id = store.tasks.stub("server", 1)
    runs = [store.runs.put(Run(task_id, setup_id, "server")) for setup_id in setups]
    assert stand_ins(store, resolve("j48").setup, [task_id], equivalent_setups(store)) == {task_id: runs[0]}
    assert stand_ins(store, resolve("j48(min_leaf=9)").setup, [task_id], equivalent_setups(store)) == {}
    store.database.write("INSERT INTO audit VALUES (?, 'swapped columns', '')", (runs[0],))
    assert stand_ins(store, resolve("j48").setup, [task_id], equivalent_setups(store)) == {}


def test_wekas_components_are_built_in_or_become_members(store):
    ids = count(1)

    def flow(name, parameters="", **components):
        declared = {flag: Parameter(value) for flag, value in (each.split("=") for each in parameters.split())}
        return FlowDescription(f"weka.{name}", "W", "d", declared, components, id=next(ids))

    k2, tree, ladtree = flow("K2", "P=1"), flow("J48", "M=2"), flow("LADTree", "B=10")
    stacked = flow("Stacking_J48_LADTree", "X=10", M=flow("Logistic"), B0=tree, B1=ladtree)
    setups = {
        keep(store, flow("LMT", "I=-1 M=15"), I="-1", M="30"): "lmt(min_node=30)",
        keep(store, flow("BayesNet_K2", Q=k2), [Setting(k2.id, "P", "3")]): "bayes_net(max_parents=3)",
        keep(store, flow("BayesNet_TAN", Q=flow("TAN"))): "bayes_net(search=tan)",
        keep(store, flow("BayesNet_HillClimber", Q=flow("HillClimber"))): "",
        keep(store, flow("DecisionTable_BestFirst", S=flow("BestFirst"))): "decision_table",
        keep(store, flow("ClassificationViaRegression_M5P", W=flow("M5P"))): "via_regression",
        keep(store, flow("RotationForest_J48", F=flow("PrincipalComponents"), W=tree)): "rotation_forest(j48)",
        keep(store, flow("Dagging_DecisionStump", W=flow("DecisionStump"))): "dagging(stump)",
        keep(store, stacked, [Setting(ladtree.id, "B", "5")]): (
            "stacking(members=[j48, ladtree(rounds=5)], final_estimator=logistic)"
        ),
        keep(store, flow("Stacking")): "",
    }
    assert equivalents(store).set_index("setup_id")["equivalent"].fillna("").to_dict() == setups


def test_first_contact_reads_only_unless_asked_and_says_what_differs(hub, client):
    run_flows(hub.store, [1], "oner")
    with Server(lambda each: error_reply(100) if "setup/list" in each.path else forward(hub.address, each)) as server:
        table = check_server(quick_client(server.address))
    assert table.loc[table["result"] == "differs", "check"].tolist() == ["error 674", "runs, setups and scores"]
    assert {each.method for each in server.requests} == {"GET"}
    assert set(check_server(client, write=True)["result"]) == {"ok"}
    assert hub.store.database.column("SELECT id FROM run") == [1]
