"""Keeps the records of a verification's runs, which the verification itself only adds up."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from pytest_fcl.verifier.job import Plan
from pytest_fcl.verifier.records import Block, Record
from pytest_fcl.verifier.workers import Request, Result, Work, Workers


class Recorder:
    """It stands in for the workers that it is given."""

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

    def sample(self, plan: Plan) -> list[Record]:
        """From the first seed, as far as they were run."""
        records: list[Record] = []
        while record := self._records.get((plan.slug, str(plan.sample.start + len(records)))):
            records.append(record)
        return records
