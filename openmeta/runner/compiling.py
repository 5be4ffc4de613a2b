"""Compiling several learners at once. numba compiles in one thread of a process, so each core gets a process."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from queue import SimpleQueue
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
    groups = uncompiled(estimators)
    if min(cores, len(groups)) > 1:
        names = dict.fromkeys(name_of(type(learner)) for group in groups for learner in group)
        logger.info("compiling %s; this happens once", ", ".join(names))
        _compile_in_workers(groups, min(cores, len(groups)))
    if groups:
        warm_up(estimators)


def _compile_in_workers(groups: list[list[Learner]], count: int) -> None:
    """Whatever fails here is compiled afterwards by the caller."""
    idle: SimpleQueue[WorkerProcess] = SimpleQueue()

    def compile_group(learners: list[Learner]) -> None:
        request, process = Request("", pack_by_name(learners), (), {}, Limits(), 0.0), idle.get()
        try:
            list(process.do(request, None, lambda: True))
        finally:
            idle.put(process)

    # The processes close first, so that Ctrl-C waits for none of them.
    with ThreadPoolExecutor(count) as threads, ExitStack() as processes:
        for _ in range(count):
            idle.put(processes.enter_context(closing(WorkerProcess())))
        for future in [threads.submit(compile_group, group) for group in groups]:
            future.exception()
