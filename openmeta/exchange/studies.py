"""Publishing suites of tasks and studies of runs. To OpenML both are studies."""

import re
from collections.abc import Callable, Sequence

from openmeta.errors import InputError, ServerError
from openmeta.exchange.client import Client
from openmeta.exchange.failures import Refusal
from openmeta.exchange.fetch import fetch_study
from openmeta.exchange.identity import confirm_server
from openmeta.exchange.outgoing import ascii_text
from openmeta.exchange.pull import remote_id_of
from openmeta.exchange.uploads import checked, find_or_create, publish_tasks, tasks_to_upload
from openmeta.exchange.wire.tasks import StudyDescription
from openmeta.store.batches import chunks
from openmeta.store.publications import Publications
from openmeta.store.store import Store

_UNKNOWN_STUDY, _ALIAS_TAKEN = 601, 1038


def describe_suite(store: Store, client: Client, suite: int | str, alias: str | None, respell: bool) -> str:
    """Return what `publish_suite` would send, and raise if the server would not take it. Makes no request."""
    check_alias(alias := alias or str(suite))
    if not (task_ids := store.tasks.suite(suite, client.name)):
        raise InputError(f"the suite {suite} has no tasks")
    names = tasks_to_upload(store, client, task_ids, respell).values()
    uploads = f"\nwith all the data of: {', '.join(names)}" if names else ""
    return f"the suite {alias} of {len(task_ids)} task(s) to publish on {client.name}{uploads}"


def publish_suite(
    store: Store,
    client: Client,
    suite: int | str,
    alias: str | None = None,
    respell: bool = False,
    confirm: Callable[[str], bool] | None = None,
) -> int:
    """Publish a suite with the tasks and data that the server lacks, and return its id there. Safe to repeat."""
    description = describe_suite(store, client, suite, alias, respell)
    client.require_key()
    if confirm and client.is_public and not confirm(description):
        raise InputError("nothing was published")
    alias, task_ids = alias or str(suite), store.tasks.suite(suite, client.name)

    def remote_ids() -> list[int]:
        return [found for each in task_ids if (found := remote_id_of(store, client, "task", each))]

    confirm_server(store, client)
    if study := _find(client, alias):
        _require_ours(client, study, "task", remote_ids())
    with Publications(store, client.name).locked():
        if held := publish_tasks(store, client, tasks_to_upload(store, client, task_ids, respell)):
            task_id, (_, reason) = next(iter(held.items()))
            raise ServerError(f"the suite waits for {len(held)} task(s); {store.tasks.name(task_id)}: {reason}")
        return _publish(client, alias, "task", remote_ids(), "")


def publish_study(client: Client, alias: str, remote_run_ids: Sequence[int], description: str = "") -> int:
    """Gather uploaded runs in the study with this alias, which is made if it is new. Returns its id."""
    check_alias(alias)
    if not remote_run_ids:
        raise InputError(f"none of the runs is on {client.name}, so there is no study {alias} to publish")
    return _publish(client, alias, "run", remote_run_ids, description)


def check_alias(alias: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_.-]{1,32}", alias) or alias.isdigit():
        rule = "1 to 32 letters, digits, `_`, `-` or `.`, and no number"
        raise InputError(f"the server's name for it must be {rule}, unlike {alias!r}; give one with --alias")


def _publish(client: Client, alias: str, kind: str, ids: Sequence[int], description: str) -> int:
    content = {
        "alias": alias,
        "main_entity_type": kind,
        "name": alias,
        "description": ascii_text(description, 4096) or "Published with openmeta.",
        f"{kind}s": {f"{kind}_id": list(ids)},
    }
    files = {"description": ("description.xml", checked("study", content))}
    study_id = find_or_create(
        client,
        lambda: study.id if (study := _find(client, alias)) else None,
        lambda: client.upload("study", "study_upload", "id", files),
        _ALIAS_TAKEN,
    )
    present = _require_ours(client, fetch_study(client, study_id), kind, ids)
    for part in chunks([each for each in ids if each not in present], 1000):
        client.ask(f"study/{study_id}/attach", "study_attach", len, data={"ids": ",".join(map(str, part))})
    return study_id


def _require_ours(client: Client, study: StudyDescription, kind: str, ids: Sequence[int]) -> set[int]:
    """Return the study's members. Tasks are anybody's, so one in common does not make a suite ours."""
    present = set(study.run_ids if kind == "run" else study.task_ids)
    if not present & set(ids) or (kind == "task" and (study.run_ids or not present <= set(ids))):
        raise InputError(f"on {client.name}, {study.alias} is a study of other {kind}s; choose another --alias")
    return present


def _find(client: Client, alias: str) -> StudyDescription | None:
    try:
        return fetch_study(client, alias)
    except Refusal as refusal:
        if refusal.code != _UNKNOWN_STUDY:
            raise
        return None
