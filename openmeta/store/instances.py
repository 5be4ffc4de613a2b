"""The hardness of a dataset's rows."""

import pandas as pd

from openmeta.data.task import Dataset
from openmeta.store.store import Store


def put_instances(store: Store, dataset: Dataset, members: str, folds: int, rows: pd.DataFrame) -> int:
    """Store `rows`, indexed by row number, in place of earlier ones by these members. Returns the dataset's id."""
    database = store.database
    frame = rows.reset_index(names="row").astype(object)
    columns = ["dataset_id", "members", "folds", *frame.columns]
    statement = f"INSERT OR REPLACE INTO instance ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
    with database.transaction() as connection:
        dataset_id = database.value("SELECT id FROM dataset WHERE hash = ?", (dataset.hash,)) or database.write(
            "INSERT INTO dataset (name, target, hash) VALUES (?, ?, ?)",
            (dataset.name, dataset.target.name, dataset.hash),
        )
        values = frame.where(frame.notna(), None).itertuples(index=False)
        connection.executemany(statement, ((dataset_id, members, folds, *each) for each in values))
    return dataset_id
