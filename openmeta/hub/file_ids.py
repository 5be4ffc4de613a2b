"""OpenML numbers all its files in one series. Here a file's id follows from its kind and its owner's id."""

from pathlib import Path

from openmeta.hub.call import Call

_NAMES = {
    "dataset": "dataset.arff",
    "description": "description.xml",
    "predictions": "predictions.arff",
    "trace": "trace.arff",
}
_KINDS = list(_NAMES)
RUN_FILES = _KINDS[1:]


def file_id(kind: str, owner_id: int) -> int:
    return owner_id * len(_KINDS) + _KINDS.index(kind)


def file_of(number: int) -> tuple[str, int]:
    owner_id, position = divmod(number, len(_KINDS))
    return _KINDS[position], owner_id


def file_url(call: Call, kind: str, owner_id: int) -> str:
    return f"{call.address}/data/v1/download/{file_id(kind, owner_id)}/{_NAMES[kind]}"


def uploaded_file(call: Call, kind: str, run_id: int) -> Path:
    """Return where a run's file is kept as it came. The name that the client gave it is never used."""
    return call.store.folder / "uploads" / str(run_id // 1000) / f"{run_id}-{_NAMES[kind]}.gz"
