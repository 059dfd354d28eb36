"""The one way to have runs made, for verification, search, audit and comparison alike."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import count, islice
from typing import Protocol, TypeAlias, TypeVar

from pytest_fcl.adaptation.case import Case
from pytest_fcl.adaptation.simulator_lookup import SimulatorHook
from pytest_fcl.report.progress import Progress
from pytest_fcl.verifier.job import Job, Plan
from pytest_fcl.verifier.records import Block, Record
from pytest_fcl.verifier.sweep import BlockRequest, Sweep

Request = TypeVar("Request")
Result = TypeVar("Result")
Work: TypeAlias = Callable[[Sweep, Request], Result]
"""A method of `Sweep`. Its request and its result are pickled between processes."""

_LARGEST_BLOCK = 200
_SMALLEST_BLOCK = 4


class Workers(Protocol):
    blocks_wanted: int
    """Into how many blocks some cases are best cut, to keep all the workers busy."""

    def map(self, work: Work[Request, Result], requests: Iterable[Request]) -> Iterator[Result]:
        """The results in order. The caller may stop early."""

    def close(self) -> None: ...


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

    def __init__(
        self, job: Job, hook: SimulatorHook | None = None, progress: Progress | None = None
    ) -> None:
        self.sweep = Sweep(job, hook, progress)

    def map(self, work: Work[Request, Result], requests: Iterable[Request]) -> Iterator[Result]:
        return (work(self.sweep, request) for request in requests)

    def close(self) -> None:
        self.sweep.close()


class Recorder:
    """Wraps some workers and keeps their records, which a verification only adds up."""

    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._records: dict[tuple[str, str], Record] = {}
        self.blocks_wanted = workers.blocks_wanted

    def map(self, work: Work[Request, Result], requests: Iterable[Request]) -> Iterator[Result]:
        for result in self._workers.map(work, requests):
            if isinstance(result, Block):
                for record in result.records:
                    self._records[record.case.state, record.case.name] = replace(record, run=None)
            self.blocks_wanted = self._workers.blocks_wanted  # they may have grown
            yield result

    def close(self) -> None:
        self._workers.close()

    @property
    def records(self) -> list[Record]:
        return list(self._records.values())

    def sample(self, plan: Plan) -> list[Record]:
        """The records of consecutive seeds, from the plan's first, as far as they were run."""
        records: list[Record] = []
        for seed in count(plan.sample.start):
            record = self._records.get((plan.slug, str(seed)))
            if not record:
                break
            records.append(record)
        return records
