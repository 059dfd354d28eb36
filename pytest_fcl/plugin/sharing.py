"""Shares the work on an initial state among the xdist workers of one machine.

They all go through the same requests, and each takes those that are free. A lock dies with its
holder, so the request of a worker that died is taken by the next one that needs its result.
"""

import pickle
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from typing import Any

import pytest

from pytest_fcl.errors import FclError
from pytest_fcl.files import write_atomically
from pytest_fcl.verifier.job import Job
from pytest_fcl.verifier.workers import LocalWorker, Request, Result, Work

_BLOCKS_PER_WORKER = 4
AM_KEY = "fcl_am"
"""Under this key the workers get the AM, so that all of them verify the same text."""
FOLDER_KEY = "fcl_folder"
"""Under this key the workers of this machine get a folder that they share."""


class Distribution:
    """In the main process: tells each worker what it needs when it starts."""

    def __init__(self, config: pytest.Config, job: Job) -> None:
        self._config = config
        self._am = job.am

    @cached_property
    def _folder(self) -> str:
        folder = tempfile.TemporaryDirectory(prefix="pytest-fcl-", ignore_cleanup_errors=True)
        self._config.add_cleanup(folder.cleanup)
        return folder.name

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        if self._am:
            node.workerinput[AM_KEY] = {
                "source": self._am.source,
                "unreadable": self._am.unreadable,
            }
        if node.gateway.spec.popen and not node.gateway.spec.via:
            node.workerinput[FOLDER_KEY] = self._folder


class SharingWorker:
    """Makes the runs that fall to this process."""

    def __init__(self, local: LocalWorker, sharing: "Sharing") -> None:
        self.blocks_wanted = sharing.most_begun
        self._sweep = local.sweep
        self._sharing = sharing

    def map(self, work: Work[Request, Result], requests: Iterable[Request]) -> Iterator[Result]:
        return self._sharing.map(partial(work, self._sweep), requests)

    def close(self) -> None:
        pass


class Sharing:
    def __init__(self, folder: Path, worker_count: int) -> None:
        folder.mkdir(exist_ok=True)
        self.most_begun = worker_count * _BLOCKS_PER_WORKER
        """How far a worker may go ahead of the oldest result that it waits for."""
        self._folder = folder
        self._calls = count()

    def map(
        self, work: Callable[[Request], Result], requests: Iterable[Request]
    ) -> Iterator[Result]:
        call = next(self._calls)
        begun: deque[tuple[Path, Request]] = deque()
        for index, request in enumerate(requests):
            file = self._folder / f"{call}-{index}.pickle"
            begun.append((file, request))
            # An error is raised below, in its turn, unless an earlier result ends the sweep.
            with suppress(TimeoutError, FclError):
                self._fill(file, work, request, wait=False)
            while begun and (begun[0][0].exists() or len(begun) > self.most_begun):
                yield self._result(work, *begun.popleft())
        for file, request in begun:
            yield self._result(work, file, request)

    def _result(self, work: Callable[[Request], Result], file: Path, request: Request) -> Any:
        self._fill(file, work, request, wait=True)
        return pickle.loads(file.read_bytes())

    def _fill(
        self, file: Path, work: Callable[[Request], Result], request: Request, wait: bool
    ) -> None:
        from filelock import FileLock  # only xdist's workers need it

        if not file.exists():
            with FileLock(file.with_suffix(".lock"), blocking=wait):
                if not file.exists():
                    write_atomically(file, pickle.dumps(work(request)))
