import itertools

import pytest

from openmeta.flows.setup import Setup
from openmeta.store.runs import Run
from openmeta.store.store import Store


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "cache") as opened:
        yield opened


@pytest.fixture
def put(store):
    """Stores a run of a setup such as `knn(k=5)` on a task of openml.org, and returns its id."""
    keys = itertools.count()

    def put(
        task, setup, accuracy, *, dataset=None, default="by name", version="1", measures=None, parameters=None, **run
    ):
        flow = setup.partition("(")[0]
        is_default = flow == setup if default == "by name" else default
        setup_id = store.setups.add(
            Setup(flow, setup, version, parameters or {}, is_default=is_default, distinction=setup)
        )
        task_id = store.tasks.stub("openml.org", task, dataset)
        measures = measures or ({} if accuracy is None else {"accuracy": accuracy})
        return store.runs.put(Run(task_id, setup_id, origin_key=str(next(keys)), measures=measures, **run))

    return put
