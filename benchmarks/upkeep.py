"""Merging, exporting, checking and deleting on a large cache, beside a writer: python -m benchmarks.upkeep"""

import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

from openmeta import Lab
from tests.servers import add_results
from tests.toy import toy_frame

TASKS, SETUPS, LOCAL_RUNS = 100, 1000, 200


def measure(label: str, lab: Lab, work: Callable[[], object]) -> None:
    """The writer stands for a study, which fails if it waits two minutes for the lock."""
    done, waits = threading.Event(), [0.0]

    def write() -> None:
        with Lab(lab.cache) as beside:
            while not done.wait(0.2):
                asked = time.monotonic()
                beside._store.memo.put("beside", b"")
                waits.append(time.monotonic() - asked)

    writer = threading.Thread(target=write)
    writer.start()
    started = time.process_time()
    try:
        work()
    finally:
        done.set()
        writer.join()
    print(f"{label}: {time.process_time() - started:.1f} CPU-s; the writer waited at most {max(waits):.1f} s")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, Lab(Path(scratch, "a")) as other, Lab(Path(scratch, "b")) as lab:
        add_results(other._store, TASKS, SETUPS)
        flows = [f"oner(min_bucket={size + 1})" for size in range(LOCAL_RUNS)]
        other.run(other.add(toy_frame(rows=1000), "class", name="toy"), flows, jobs=1)
        print(f"{TASKS * SETUPS:,} runs with scores alone, and {LOCAL_RUNS} with folds and predictions")
        measure("import", lab, lambda: lab.import_cache(other.cache))
        measure("import again", lab, lambda: lab.import_cache(other.cache))
        for format in ("parquet", "csv"):
            measure(f"export {format}", lab, lambda format=format: lab.export(Path(scratch, format), format))
        measure("doctor", lab, lab.doctor)
        measure("delete", lab, lambda: lab.delete_runs(status="ok"))
        measure("doctor --free", lab, lambda: print(lab.doctor(free=True).disk_use.to_string()))


if __name__ == "__main__":
    main()
