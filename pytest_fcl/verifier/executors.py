"""Makes runs in other processes: on a user's executor, or on this machine's cores."""

import multiprocessing
import os
import pickle
import signal
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from contextlib import ExitStack
from itertools import chain, islice
from typing import Any, NamedTuple

from pytest_fcl.adaptation.simulator_lookup import find_simulator, simulator_digest
from pytest_fcl.errors import FclError, WorkerError
from pytest_fcl.verifier.job import Job
from pytest_fcl.verifier.sweep import Sweep
from pytest_fcl.verifier.workers import LocalWorker, Request, Result, Work

_MOST_PENDING = 64
_IDLE_SECONDS = 10
_WATCH_SECONDS = 0.1
_SECONDS_ALONE = 2.0
"""A few times as long as a process of the pool takes to start."""


class ExecutorWorkers:
    blocks_wanted = 32

    def __init__(self, job: Job, executor: Executor) -> None:
        self._executor = executor
        digest = simulator_digest(find_simulator(job.spec))
        self._token = uuid.uuid4().hex
        self._job = pickle.dumps((job, digest))

    def map(self, work: Work[Request, Result], requests: Iterable[Request]) -> Iterator[Result]:
        remaining = iter(requests)
        pending: deque[Future[Result]] = deque()
        try:
            while True:
                for request in islice(remaining, _MOST_PENDING - len(pending)):
                    # Pickled, as some executors look into their arguments and rebuild them.
                    task = pickle.dumps((work, request))
                    pending.append(self._executor.submit(_do_task, self._token, self._job, task))
                if not pending:
                    return
                yield pending.popleft().result()
        except FclError:
            raise
        except Exception as error:
            raise WorkerError(f"The executor lost some runs: {error!r}") from error
        finally:
            for future in pending:
                future.cancel()

    def close(self) -> None:
        """An executor of threads has left its sweeps in this process."""
        _idle.close(lambda entry: entry.token == self._token)


def _end_quietly_on_ctrl_c() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)


class GrowingWorkers:
    """Works in this process, and turns to a pool once the job has proved long enough."""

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


class _Entry(NamedTuple):
    token: str
    sweep: Sweep
    since: float


class _IdleSweeps:
    """The sweeps that an executor's worker keeps open for their job's next block.

    Starting the AM's worker takes longer than most blocks do.
    """

    def __init__(self) -> None:
        self._entries: list[_Entry] = []
        self._lock = threading.Lock()
        self._is_watched = False

    def take(self, token: str) -> Sweep | None:
        with self._lock:
            for entry in self._entries:
                if entry.token == token:
                    self._entries.remove(entry)
                    return entry.sweep
        return None

    def put(self, token: str, sweep: Sweep) -> None:
        with self._lock:
            self._entries.append(_Entry(token, sweep, time.monotonic()))
            if not self._is_watched:
                self._is_watched = True
                threading.Thread(target=self._watch, name="pytest-fcl", daemon=False).start()

    def close(self, is_due: Callable[[_Entry], bool]) -> None:
        with self._lock:
            for entry in list(filter(is_due, self._entries)):
                self._entries.remove(entry)
                entry.sweep.close()

    def _watch(self) -> None:
        """Nobody tells a worker that a job is over, and pools call no exit handlers."""
        main = threading.main_thread()

        def is_due(entry: _Entry) -> bool:
            return not main.is_alive() or time.monotonic() - entry.since > _IDLE_SECONDS

        while True:
            main.join(_WATCH_SECONDS)
            self.close(is_due)
            with self._lock:
                if not self._entries:
                    self._is_watched = False
                    return


_idle = _IdleSweeps()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.__init__)  # type: ignore[misc]


def _do_task(token: str, job: bytes, task: bytes) -> Any:
    """This runs in a worker of the executor."""
    work, request = pickle.loads(task)
    sweep = _idle.take(token) or _open_sweep(*pickle.loads(job))
    try:
        result = work(sweep, request)
    except BaseException:
        sweep.close()
        raise
    _idle.put(token, sweep)
    return result


def _open_sweep(job: Job, digest: str) -> Sweep:
    sweep = Sweep(job)
    if simulator_digest(sweep.simulator) != digest:
        sweep.close()
        raise WorkerError(
            "A worker of the executor has another version of the simulator. Update its copy of "
            "the project, and start it again."
        )
    return sweep
