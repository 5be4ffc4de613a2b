"""What has become of our runs on a server: recognising them there, following their state, and deleting them."""

from collections.abc import Iterable, Sequence

from openmeta.errors import InputError, ServerError
from openmeta.exchange import listing
from openmeta.exchange.client import Client
from openmeta.exchange.failures import Refusal
from openmeta.exchange.fetch import fetch_run
from openmeta.exchange.identity import confirm_server
from openmeta.exchange.wire.runs import LEAD_MEASURES, OUR_MARK, SCORE_NAMES, ListedRun, read_run_list
from openmeta.measures.scores import agree
from openmeta.store.publications import Publications
from openmeta.store.store import Store

_UNKNOWN_RUN, _NO_SUCH_RUN_TO_DELETE = 236, 392


class Outbox(Publications):
    def __init__(self, store: Store, client: Client) -> None:
        super().__init__(store, client.name)
        self._client = client

    def token(self, run_id: int) -> str:
        """Return what the run's upload carries in `run_details`."""
        return OUR_MARK + self.fingerprint(run_id)

    def adopt(self, listed: Iterable[ListedRun]) -> None:
        """Recognise our own runs in a listing, though no reply ever confirmed their upload."""
        if marked := {run.details: run.id for run in sorted(listed, reverse=True) if run.details.startswith(OUR_MARK)}:
            for entry in self.entries().values():
                if entry.remote_id is None and (remote_id := marked.get(self.token(entry.run_id))):
                    self.confirm(entry.run_id, remote_id)

    def refresh(self) -> None:
        """Ask how the uploaded runs have fared, and compare the server's accuracy or error with ours."""
        pending = {each.remote_id or 0: each.run_id for each in self.entries().values() if each.state == "uploaded"}
        runs = self._store.runs.load_many(list(pending.values()))
        for kind, name in LEAD_MEASURES.items():
            alike = [key for key, run_id in pending.items() if self._store.tasks.kind(runs[run_id].task_id) == kind]
            for remote_id, score in listing.scores(self._client, SCORE_NAMES[name], alike).items():
                if (run_id := pending.pop(remote_id, None)) is not None:
                    ours = runs[run_id].measures.get(name)
                    agrees = score.value is not None and ours is not None and agree(score.value, ours)
                    reason = None if agrees else f"the server's {name} is {score.value}, but ours is {ours}"
                    accuracy = score.value if name == "accuracy" else None
                    self.update(run_id, state="scored", server_accuracy=accuracy, reason=reason)
        for remote_id in sorted(pending.keys() - listing.waiting(self._client, list(pending))):
            try:
                if error := fetch_run(self._client, remote_id).error:
                    self.update(pending[remote_id], state="rejected", reason=" ".join(error.split())[:300])
            except Refusal as refusal:
                if refusal.code != _UNKNOWN_RUN:
                    raise
                self.remove(pending[remote_id])

    def withdraw(self, run_ids: Sequence[int]) -> None:
        """Take runs out of the queue, and delete from the server those that were uploaded."""
        entries = self.entries()
        if absent := [run_id for run_id in run_ids if run_id not in entries]:
            raise InputError(f"run {absent[0]} was not published to {self._client.name} from this cache")
        if any(entries[run_id].remote_id is not None for run_id in run_ids):
            confirm_server(self._store, self._client)
        for entry in (entries[run_id] for run_id in run_ids):
            if entry.remote_id is not None:
                self._require_ours(entry.run_id, entry.remote_id)
                self.delete_remote(entry.remote_id)
            elif entry.attempts:
                raise InputError(
                    f"run {entry.run_id} may have reached {self._client.name}; publish it first to find out"
                )
            self.remove(entry.run_id)

    def _require_ours(self, run_id: int, remote_id: int) -> None:
        """A server without an identity, such as OpenML's test server, may have been emptied and have reused the id."""
        for run in listing.page(self._client, "run", {"run": [remote_id], "show_errors": "true"}, read_run_list):
            if run.details != self.token(run_id):
                raise ServerError(f"run {remote_id} of {self._server} is no longer our run {run_id}; it stays")

    def delete_remote(self, remote_id: int) -> None:
        try:
            self._client.delete("run", remote_id)
        except Refusal as refusal:
            if refusal.code != _NO_SUCH_RUN_TO_DELETE:
                raise
