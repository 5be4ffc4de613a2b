"""Feed a parser mutated and generated input for so many CPU seconds.

    python benchmarks/fuzz.py arff|flows|replies [--seconds 600] [--seed 0] [--out DIR]

A finding is an error that is not openmeta's own, a message of several lines, 2 GiB of memory or 5 CPU seconds on one
input. The first input of each kind is saved with its traceback, and the exit status is 1. It needs a Unix.
"""

import argparse
import faulthandler
import logging
import os
import random
import resource
import signal
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path

from openmeta.errors import OpenMetaError

HANG_SECONDS = 5
# Compiled code does not heed the timer, so a hang in there ends the process, and `current` holds the input.
FATAL_SECONDS = 300
MEMORY_BYTES = 2 * 2**30


class Hang(BaseException):
    pass


def outcome(attempt: Callable[[], object]) -> tuple[str, str]:
    """`read`, `refused`, or the kind of finding with its traceback."""
    try:
        signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
        try:
            attempt()
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    except (Exception, Hang) as error:
        is_own = isinstance(error, OpenMetaError) and not isinstance(error.__context__, MemoryError)
        if is_own and len(str(error).splitlines()) == 1:
            return "refused", ""
        frames = traceback.extract_tb(error.__traceback__)
        last = next((each for each in reversed(frames) if "openmeta" in Path(each.filename).parts), frames[-1])
        return f"{type(error).__name__} at {Path(last.filename).name}:{last.lineno}", traceback.format_exc()
    return "read", ""


def fuzz(cases: Iterator[tuple[bytes, Callable[[], object]]], seconds: float, out: Path) -> Counter[str]:
    def stop(*_: object) -> None:
        raise Hang

    signal.signal(signal.SIGPROF, stop)
    counts: Counter[str] = Counter()
    deadline = time.process_time() + seconds
    current = os.open(out / "current", os.O_WRONLY | os.O_CREAT)
    for position, (content, attempt) in enumerate(cases):
        os.ftruncate(current, os.pwrite(current, content, 0))
        if position % 20 == 0:
            faulthandler.dump_traceback_later(FATAL_SECONDS, exit=True)
        kind, trace = outcome(attempt)
        if trace and kind not in counts:
            (saved := out / f"input-{position}").write_bytes(content)
            saved.with_suffix(".txt").write_text(trace, encoding="utf-8", errors="backslashreplace")
            print(f"{kind}: {saved}", flush=True)
        counts[kind] += 1
        if time.process_time() > deadline:
            break
    os.close(current)
    faulthandler.cancel_dump_traceback_later()
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("target", choices=["arff", "flows", "replies"])
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="for findings [default: a new temporary folder]")
    options = parser.parse_args()
    out = options.out or Path(tempfile.mkdtemp(prefix="openmeta-fuzz-"))
    out.mkdir(parents=True, exist_ok=True)
    os.environ.update(ARROW_DEFAULT_MEMORY_POOL="system", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    logging.disable()
    warnings.simplefilter("ignore")
    faulthandler.enable()
    sys.path[0] = str(Path(__file__).parents[1])
    cases = import_module(f"benchmarks.fuzzing.{options.target}").cases(random.Random(options.seed))
    counts = fuzz(cases, options.seconds, out)
    read, refused = counts.pop("read", 0), counts.pop("refused", 0)
    print(
        f"{options.target}, seed {options.seed}, {options.seconds:g} CPU s: "
        f"{read + refused + counts.total():,} inputs, {read:,} read, {refused:,} refused, {counts.total():,} findings"
    )
    return int(bool(counts))


if __name__ == "__main__":
    sys.exit(main())
