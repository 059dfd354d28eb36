"""Using the machine's cores, once a job has proved long enough to gain by them."""

import multiprocessing
import signal
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from itertools import chain

from pytest_fcl.verifier.job import Job
from pytest_fcl.verifier.workers import ExecutorWorkers, LocalWorker, Request, Result, Work

_SECONDS_ALONE = 2.0
"""A few times as long as a process of the pool takes to start."""


def _end_quietly_on_ctrl_c() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)


class GrowingWorkers:
    """This process at first, and then a pool."""

    def __init__(
        self,
        job: Job,
        cores: int,
        prepare: Callable[[], object] = _end_quietly_on_ctrl_c,
        seconds_alone: float = _SECONDS_ALONE,
    ) -> None:
        """Each process of the pool calls `prepare` when it starts."""
        self._job = job
        self._cores = cores
        self._prepare = prepare
        self._seconds_alone = seconds_alone
        self._resources = ExitStack()
        self._local = LocalWorker(job)
        self._resources.callback(self._local.close)
        self._pool: ExecutorWorkers | None = None
        self._seconds = 0.0
        self.blocks_wanted = 1 if cores == 1 else 4

    def map(self, work: Work[Request, Result], requests: Iterable[Request]) -> Iterator[Result]:
        remaining = iter(requests)
        for request in remaining:
            if self._cores > 1 and self._seconds > self._seconds_alone:
                yield from self._open_pool().map(work, chain([request], remaining))
                return
            start = time.monotonic()
            result = work(self._local.sweep, request)
            self._seconds += time.monotonic() - start
            yield result

    def close(self) -> None:
        self._resources.close()

    def _open_pool(self) -> ExecutorWorkers:
        if self._pool is None:
            # A fork would share this process's pipes to the AM.
            context = multiprocessing.get_context("spawn")
            executor = ProcessPoolExecutor(self._cores, context, self._prepare)
            self._resources.callback(executor.shutdown, cancel_futures=True)
            self._pool = ExecutorWorkers(self._job, executor)
            self.blocks_wanted = 2 * self._cores
        return self._pool
