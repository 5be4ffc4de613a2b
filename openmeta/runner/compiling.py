"""Compiling several learners at once. numba compiles in one thread of a process, so each core gets a process."""

import logging
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, suppress
from itertools import chain
from typing import Any

from openmeta.flows.names import name_of
from openmeta.learners._base import Learner
from openmeta.runner.messages import Limits, Request
from openmeta.runner.process import WorkerProcess
from openmeta.runner.serialisation import pack_by_name
from openmeta.runner.warmup import uncompiled, warm_up

logger = logging.getLogger(__name__)


def compile_all(estimators: Sequence[Any], cores: int) -> None:
    """Leave these estimators warmed up in this process, and their compiled code on the disk."""
    if not (groups := uncompiled(estimators)):
        return
    learners = [learner for group in groups for learner in group]
    logger.info("compiling %s; this happens once", ", ".join(dict.fromkeys(name_of(type(each)) for each in learners)))
    if cores > 1:
        groups += uncompiled(stage for each in learners for stage in getattr(each, "later_stages", list)())
        _compile_together(deque(groups), min(cores, len(groups)) - 1)
    warm_up(estimators, announce=False)


def _compile_together(groups: deque[list[Learner]], helpers: int) -> None:
    """This process takes the first group, and then whoever is free the next. The caller redoes a helper's failures."""
    first = groups.popleft()

    def left() -> Iterator[list[Learner]]:
        with suppress(IndexError):
            while True:
                yield groups.popleft()

    def help_out(process: WorkerProcess) -> None:
        for group in left():
            list(process.do(Request("", pack_by_name(group), (), {}, Limits(), 0.0), None, lambda: True))

    # The processes close first, so that Ctrl-C waits for none of them.
    with ThreadPoolExecutor(max(helpers, 1)) as threads, ExitStack() as processes:
        helping = [threads.submit(help_out, processes.enter_context(closing(WorkerProcess()))) for _ in range(helpers)]
        processes.callback(groups.clear)
        for group in chain([first], left()):
            warm_up(group, announce=False)
        wait(helping)
