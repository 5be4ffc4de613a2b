import pytest

from openmeta import InputError
from tests.hub.explored import put


@pytest.fixture
def letter(lab):
    """Ten folds have j48 and oner, and one split has knn too. `bare` has runs only under another task."""
    store = lab._store
    store.tasks.stub("", "bare", "bare")
    for task, flows in {"letter": "j48 oner", "letter/holdout33": "j48 oner knn", "bare/2": "j48 oner"}.items():
        task_id = store.tasks.stub("", task, task.partition("/")[0])
        for place, flow in enumerate(flows.split()):
            put(store, task_id, flow, 0.5 + place / 10)
    return lab


def test_a_datasets_name_finds_its_other_tasks_only_where_its_own_will_not_do(letter):
    assert letter.analyze("versus", "j48", "oner", tasks=["letter"]).table["task"].tolist() == ["letter"]
    wider = letter.analyze("versus", "j48", "knn", tasks=["letter"])
    assert wider.table["task"].tolist() == ["letter/holdout33"] and "other tasks: letter/holdout33" in wider.notes[-1]
    assert {*letter.analyze("versus", "j48", "oner", tasks=["letter", "bare"]).table["task"]} == {"letter", "bare/2"}
    with pytest.raises(InputError, match="smo has no run"):
        letter.analyze("versus", "j48", "smo", tasks=["letter"])
