"""Where the runs are made: in this process, or spread over an executor."""

import os
import pickle
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from itertools import islice
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

from pytest_fcl.adaptation.case import Case
from pytest_fcl.adaptation.lookup import SimulatorHook, find_simulator, simulator_digest
from pytest_fcl.errors import FclError, WorkerError
from pytest_fcl.verifier.job import Job
from pytest_fcl.verifier.records import Block
from pytest_fcl.verifier.sweep import BlockRequest, Sweep

Request = TypeVar("Request")
Result = TypeVar("Result")
Work: TypeAlias = Callable[[Sweep, Request], Result]
"""A method of `Sweep`. Its request and its result are pickled between processes."""

_LARGEST_BLOCK = 200
_SMALLEST_BLOCK = 4
_MOST_PENDING = 64
_IDLE_SECONDS = 10
_WATCH_SECONDS = 0.1


class Workers(Protocol):
    blocks_wanted: int
    """Into how many blocks some cases are best cut, to keep all the workers busy."""

    def map(self, work: Work[Request, Result], requests: Iterable[Request]) -> Iterator[Result]:
        """The results in order. The caller may stop early."""

    def close(self) -> None: ...


def open_workers(job: Job, executor: Executor | None = None) -> Workers:
    return ExecutorWorkers(job, executor) if executor else LocalWorker(job)


def sweep_blocks(
    workers: Workers,
    cases: Iterable[Case],
    size: int,
    *,
    repeats_first: bool = False,
    is_search: bool = False,
) -> Iterator[Block]:
    """Run and judge `size` cases, in order, up to a run that halts the sweep."""
    block_size = min(max(-(-size // workers.blocks_wanted), _SMALLEST_BLOCK), _LARGEST_BLOCK)
    remaining = iter(cases)
    requests = (
        BlockRequest(list(islice(remaining, block_size)), repeats_first and not start, is_search)
        for start in range(0, size, block_size)
    )
    for block in workers.map(Sweep.block, requests):
        yield block
        if block.is_halted:
            return


class LocalWorker:
    blocks_wanted = 1

    def __init__(self, job: Job, hook: SimulatorHook | None = None) -> None:
        self.sweep = Sweep(job, hook)

    def map(self, work: Work[Request, Result], requests: Iterable[Request]) -> Iterator[Result]:
        return (work(self.sweep, request) for request in requests)

    def close(self) -> None:
        self.sweep.close()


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


class _Entry(NamedTuple):
    token: str
    sweep: Sweep
    since: float


class _IdleSweeps:
    """Those of an executor's worker, which wait for their job's next block.

    To start the AM's worker takes longer than most blocks do.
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
