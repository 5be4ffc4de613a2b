"""What all analyses owe: a figure in which names stay text, and SQL that finds their runs."""

from xml.etree import ElementTree

import pytest

from openmeta.analysis.catalogue import analyze
from openmeta.flows.setup import Setup
from openmeta.store.runs import Run
from openmeta.store.store import Store

FLOW, OTHER, DATASET, NAME = "<b>$x$", "=1+1", "it's $a_b%$", "$p{}$"


@pytest.fixture(scope="module")
def odd_names(tmp_path_factory):
    with Store(tmp_path_factory.mktemp("odd")) as store, store.transaction():
        for task in (1, 2, 3):
            task_id = store.tasks.stub("openml.org", task, task, DATASET + "!" * (task - 1))
            store.tasks.set_properties(task_id, {NAME: task})
            for flow, value in [(OTHER, 0), *((FLOW, value) for value in range(20))]:
                setup = Setup(flow, f"{flow}({value})" if value else flow, "", {NAME: value}, is_default=not value)
                score = 0.9 - abs(value - 3 * task) / 100 - (flow == OTHER) / 10
                measures = {"accuracy": score, "cpu_seconds": 1 + score, "kw_bias": 0.05, "kw_variance": 0.95 - score}
                folds = {(0, 0, sample): {"accuracy": score - 0.1 + sample / 10} for sample in (0, 1)}
                store.runs.put(Run(task_id, store.setups.add(setup), measures=measures, folds=folds))
        yield store


@pytest.mark.parametrize(
    ("call", "options"),
    [
        (["compare", DATASET], {}),
        (["ranking"], {}),
        (["significance"], {"test": "nemenyi"}),
        (["time"], {}),
        (["parameter", FLOW, NAME], {}),
        (["parameter", FLOW, NAME], {"by": NAME}),
        (["best-parameter", FLOW, NAME], {"by": NAME}),
        (["importance", FLOW], {}),
        (["learning-curve"], {}),
        (["bias-variance"], {}),
        (["bias-variance"], {"by": NAME}),
        (["trend", NAME], {"flow": FLOW, "over": OTHER}),
    ],
)
def test_names_stay_text_and_the_sql_finds_the_runs(odd_names, call, options):
    result = analyze(odd_names, *call, **options)
    assert FLOW in "".join(ElementTree.fromstring(result.svg()).itertext())
    assert "<b>" not in result._repr_html_()
    assert sorted(set(odd_names.sql(result.sql)["run_id"])) == list(result.run_ids) != []
