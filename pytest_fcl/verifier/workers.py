"""Where the runs are made: in this process, or spread over an executor."""

import pickle
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from itertools import islice
from typing import Any, Protocol, TypeAlias, TypeVar

from pytest_fcl.adaptation.case import Case
from pytest_fcl.adaptation.lookup import SimulatorHook, find_simulator, simulator_digest
from pytest_fcl.errors import FclError, WorkerError
from pytest_fcl.verifier.job import Job
from pytest_fcl.verifier.records import Block, Record
from pytest_fcl.verifier.sweep import BlockRequest, Sweep

Request = TypeVar("Request")
Result = TypeVar("Result")
Work: TypeAlias = Callable[[Sweep, Request], Result]
"""A method of `Sweep`. Its request and its result are pickled between processes."""

_LARGEST_BLOCK = 200
_SMALLEST_BLOCK = 4
_MOST_PENDING = 64
_IDLE_SECONDS = 10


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


def sweep_records(workers: Workers, cases: list[Case], is_search: bool = False) -> Iterator[Record]:
    for block in sweep_blocks(workers, cases, len(cases), is_search=is_search):
        yield from block.records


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
        for token, sweep in list(_idle):
            if token == self._token:
                _close_if_idle(token, sweep)


# The rest runs in the executor's workers. To start the AM's worker takes longer than a block,
# so a sweep waits for a while for the next block of its job.
_idle: dict[tuple[str, Sweep], threading.Thread] = {}


def _do_task(token: str, job: bytes, task: bytes) -> Any:
    work, request = pickle.loads(task)
    sweep = _take_idle(token) or _open_sweep(*pickle.loads(job))
    try:
        result = work(sweep, request)
    except BaseException:
        sweep.close()
        raise
    closer = threading.Thread(target=_close_later, args=(token, sweep), name="pytest-fcl")
    _idle[token, sweep] = closer
    closer.start()
    return result


def _take_idle(token: str) -> Sweep | None:
    for key in list(_idle):
        if key[0] == token and _idle.pop(key, None) is not None:
            return key[1]
    return None


def _open_sweep(job: Job, digest: str) -> Sweep:
    sweep = Sweep(job)
    if simulator_digest(sweep.simulator) != digest:
        sweep.close()
        raise WorkerError(
            "A worker of the executor has another version of the simulator. Update its copy of "
            "the project, and start it again."
        )
    return sweep


def _close_later(token: str, sweep: Sweep) -> None:
    threading.main_thread().join(_IDLE_SECONDS)  # This also returns when the process ends.
    if _idle.get((token, sweep)) is threading.current_thread():
        _close_if_idle(token, sweep)


def _close_if_idle(token: str, sweep: Sweep) -> None:
    if _idle.pop((token, sweep), None):
        sweep.close()
