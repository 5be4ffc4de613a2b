"""Keep an origin's runs equal to what its files hold now: a corrected file replaces what it gave before."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

from openmeta.errors import InputError
from openmeta.store import imported
from openmeta.store.runs import Run, RunQuery
from openmeta.store.store import Store


class Source(NamedTuple):
    """A file, and the measures that a run has from it. `Run.source` is a JSON list of these."""

    path: str
    digest: str
    measures: Sequence[str] = ()

    @classmethod
    def of(cls, path: Path) -> Self:
        digest = hashlib.sha256()
        for file in sorted(path.glob("algorithm_runs.arff*")) if path.is_dir() else [path]:
            with file.open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
        return cls(str(path.resolve()), digest.hexdigest()[:16])


def is_taken(store: Store, source: Source, runs: Sequence[Run]) -> bool:
    """Return whether the origin of these runs holds another table than this one, be it moved or corrected."""
    stored = list(_stored(store, runs).values())
    sources = {(each.path, each.digest) for run in stored for each in _sources(run)}
    if not stored or any(digest == source.digest for _, digest in sources):
        return False
    if {run.task_id for run in stored}.isdisjoint(run.task_id for run in runs):
        return True
    if any(path == source.path for path, _ in sources):
        return False
    if sources and all(Path(path).exists() for path, _ in sources):
        return True
    # Format 1 recorded no files, but a table that has all of an origin's runs can only be the same one.
    if not sources and {run.identity for run in stored} <= {run.identity for run in runs}:
        return False
    origin = runs[0].origin
    raise InputError(
        f"the origin {origin!r} has other runs on these tasks, and their file is unknown or gone. If {source.path} "
        f"corrects it, `openmeta delete --origin {origin}` first; if it is another table, give another --origin"
    )


def write_runs(store: Store, source: Source, runs: Sequence[Run]) -> tuple[int, int, int]:
    """Store a file's runs in place of those of its earlier versions. Return how many are new, changed and withdrawn."""
    stored = _stored(store, runs)
    fresh = {run.identity: run for run in runs}
    is_correction = not {run.task_id for run in stored.values()}.isdisjoint(run.task_id for run in runs)
    stale, written, withdrawn = [], [], []
    for run_id, old in stored.items():
        # Measures of one run can come from several files, or from one file under several options.
        outdated = [
            each
            for each in _sources(old)
            if is_correction and each.path == source.path and each.digest != source.digest
        ]
        if (new := fresh.pop(old.identity, None)) is None and not outdated:
            continue
        kept = [each for each in _sources(old) if each not in outdated]
        lost = {name for each in outdated for name in each.measures} - {name for each in kept for name in each.measures}
        rest = replace(old, measures={name: value for name, value in old.measures.items() if name not in lost})
        if new is None and not kept:
            withdrawn.append(run_id)
            continue
        run = replace(rest, source=json.dumps(kept)) if new is None else _joined(rest, kept, new, source)
        if _differs(old, run):
            stale.append(run_id)
            written.append(run)
        elif (run.source, run.measures) != (old.source, old.measures):
            store.runs.update(run_id, run)
    store.runs.delete([*stale, *withdrawn])
    store.runs.put_many([*written, *(_joined(run, [], run, source) for run in fresh.values())])
    imported.drop_unused_tasks(store, {stored[run_id].task_id for run_id in withdrawn} - {run.task_id for run in runs})
    return len(fresh), len(stale), len(withdrawn)


def _stored(store: Store, runs: Sequence[Run]) -> dict[int, Run]:
    run_ids = store.run_ids(RunQuery(origin=runs[0].origin)) if runs else []
    return store.runs.load_many(run_ids, with_parts=True)


def _sources(run: Run) -> list[Source]:
    return [Source(*each) for each in json.loads(run.source or "[]")]


def _joined(old: Run, sources: list[Source], new: Run, source: Source) -> Run:
    """Return the new run with the measures that the old one has from elsewhere."""
    before = [name for each in sources if each.digest == source.digest for name in each.measures]
    others = [each for each in sources if each.digest != source.digest]
    listed = sorted([*others, source._replace(measures=sorted({*before, *new.measures}))])
    measures = {**old.measures, **new.measures} if new.measures else {}
    return replace(new, measures=measures, source=json.dumps(listed))


def _differs(old: Run, new: Run) -> bool:
    said = [(run.status, run.reason, run.protocol, bool(run.audit)) for run in (old, new)]
    return said[0] != said[1] or any(new.measures.get(name) != value for name, value in old.measures.items())
