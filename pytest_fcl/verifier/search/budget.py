"""Makes the runs of a search, and counts them against its budget."""

from collections.abc import Callable
from dataclasses import dataclass, field

from pytest_fcl.adaptation.case import Case
from pytest_fcl.verifier.records import Record
from pytest_fcl.verifier.workers import Workers, sweep_blocks


@dataclass
class Budget:
    workers: Workers
    size: int
    show_progress: Callable[[int], None]
    on_record: Callable[[Record], None]
    made: int = 0
    is_halted: bool = False
    unreadable: dict[str, str] = field(default_factory=dict)
    """By slug: why a constraint could not be judged on some run."""

    @property
    def left(self) -> int:
        return 0 if self.is_halted else self.size - self.made

    def run(self, cases: list[Case]) -> list[Record]:
        """Runs as many of the cases as the budget has left."""
        cases = cases[: self.left]
        records = []
        for block in sweep_blocks(self.workers, cases, len(cases), is_search=True):
            records += block.records
            self.unreadable = block.coverage.unreadable | self.unreadable
            self.is_halted |= block.is_halted
        self.is_halted |= bool(self.unreadable)
        self.made += len(records)
        self.show_progress(self.made)
        for record in records:
            self.on_record(record)
        return records
