"""Using the machine's cores, once a job has proved long enough to gain by them."""

import multiprocessing
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

from pytest_fcl.verifier.job import Job
from pytest_fcl.verifier.workers import ExecutorWorkers, LocalWorker, Request, Result, Work
from pytest_fcl.vibe.inputs import note_reads

_SECONDS_ALONE = 2.0
"""A few times as long as a process of the pool takes to start."""


class GrowingWorkers:
    """This process at first, and then a pool."""

    def __init__(self, job: Job, cores: int, reads: Path) -> None:
        self._job = job
        self._cores = cores
        self._reads = reads
        self._resources = ExitStack()
        self._local = LocalWorker(job)
        self._resources.callback(self._local.close)
        self._pool: ExecutorWorkers | None = None
        self._seconds = 0.0
        self.blocks_wanted = 1 if cores == 1 else 4

    def map(self, work: Work[Request, Result], requests: Iterable[Request]) -> Iterator[Result]:
        remaining = iter(requests)
        for request in remaining:
            if self._cores > 1 and self._seconds > _SECONDS_ALONE:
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
            executor = ProcessPoolExecutor(self._cores, context, note_reads, (self._reads,))
            self._resources.callback(executor.shutdown, cancel_futures=True)
            self._pool = ExecutorWorkers(self._job, executor)
            self.blocks_wanted = 2 * self._cores
        return self._pool
