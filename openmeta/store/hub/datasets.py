"""Datasets that a hub takes without a task, and the qualities that it serves."""

from openmeta.data.task import Dataset
from openmeta.qualities.catalogue import VERSION, compute_qualities
from openmeta.store import files
from openmeta.store.runs import LOCAL
from openmeta.store.store import Store

ENGINE = "engine "  # With its id, the source of uploaded qualities.


def add_dataset(store: Store, dataset: Dataset) -> int:
    """Return the dataset's id. An equal table keeps its id and its name."""
    with store.transaction() as connection:
        files.write_dataset(files.data_path(store.folder, "datasets", dataset.hash), dataset)
        known = store.value("SELECT id FROM dataset WHERE hash = ?", (dataset.hash,))
        connection.execute(
            "INSERT INTO dataset VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET target = excluded.target",
            (known, dataset.name, dataset.target.name, dataset.hash),
        )
        return known or store.value("SELECT last_insert_rowid()")


def compute_qualities_of(store: Store, only: int | None = None) -> None:
    """Compute our qualities for the datasets that lack them, or for one."""
    query = (
        "SELECT id FROM dataset WHERE target IS NOT NULL AND id = coalesce(?, id) AND NOT EXISTS "
        "(SELECT 1 FROM quality WHERE dataset_id = id AND source = ? AND version = ?)"
    )
    for dataset_id in store.column(query, (only, LOCAL, str(VERSION))):
        computed = compute_qualities(store.tasks.load_dataset(dataset_id))
        values = {name: quality.value for name, quality in computed.items()}
        reasons = {name: quality.reason for name, quality in computed.items()}
        store.qualities.put(dataset_id, LOCAL, values, reasons, str(VERSION))


def qualities(store: Store, dataset_id: int, source: str | None = None) -> dict[str, float | None]:
    """Return a dataset's qualities from a source, by default the served one."""
    wanted = f"coalesce(:source, {served_source(':id')})"
    query = f"SELECT name, value FROM quality WHERE dataset_id = :id AND source = {wanted}"
    return dict(map(tuple, store.rows(query, {"id": dataset_id, "source": source})))


def served_source(dataset_id: str) -> str:
    """Return SQL for the one source served: ours, or else a pulled or imported one, or else an uploaded one."""
    return (
        f"(SELECT source FROM quality WHERE dataset_id = {dataset_id} "
        f"ORDER BY source != '{LOCAL}', source GLOB '{ENGINE}*', source LIMIT 1)"
    )
