"""What is kept of any number of runs. Its size is bounded, and it is the same however the runs
were cut into batches, as long as the batches are merged in the order of their seeds."""

from collections import Counter
from dataclasses import dataclass, field
from fractions import Fraction
from hashlib import blake2b
from operator import itemgetter
from typing import Any, Self

from pytest_fcl.adaptation.run import Fault, Run
from pytest_fcl.errors import FclError
from pytest_fcl.logic.batch.coverage import Exercise
from pytest_fcl.logic.explain.violation import Violation
from pytest_fcl.logic.language.formula import Scalar

HALTING = ("load", "timeout", "limit")
"""After a run has stopped for one of these causes, more would only take long to tell the same."""

_SEEDS_KEPT = 10
_NAMES_KEPT = 20


@dataclass
class Example:
    """One violation, with what a report needs of its run."""

    violation: Violation | Fault
    length: int
    seed: int
    parameters: dict[str, Scalar]
    output: str
    picture: Any
    repeats: bool = True
    """False if the AM acted differently when the seed was run again."""

    @property
    def rank(self) -> tuple[int, int]:
        return self.length, self.seed


@dataclass
class Findings:
    """For one constraint."""

    failed_runs: int = 0
    failed_seeds: list[int] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    """Violations by code."""
    examples: dict[str, Example] = field(default_factory=dict)
    """For each code, the one on the shortest run."""
    exercise: Exercise = field(default_factory=Exercise)
    """Its closest call names a seed as the run."""
    error: str | None = None
    """Why the constraint could not be judged."""

    def count_failed(self, seeds: list[int]) -> None:
        self.failed_runs += len(seeds)
        self.failed_seeds = (self.failed_seeds + seeds)[:_SEEDS_KEPT]

    def lacks(self, code: str, rank: tuple[int, int]) -> bool:
        """Whether an example of this rank would be kept."""
        return code not in self.examples or rank < self.examples[code].rank

    def merge(self, later: Self) -> None:
        self.failed_runs += later.failed_runs
        self.failed_seeds = (self.failed_seeds + later.failed_seeds)[:_SEEDS_KEPT]
        self.counts += later.counts
        for code, example in later.examples.items():
            if self.lacks(code, example.rank):
                self.examples[code] = example
        self.exercise = self.exercise.merge(later.exercise)
        self.error = self.error or later.error


@dataclass(frozen=True)
class Measure:
    """A metric over the runs that have it."""

    runs: int
    total: Fraction
    """Exact, so that the order of the sums cannot show."""
    least: tuple[float, int]
    most: tuple[float, int]
    """Each with the first seed that gave it."""

    @classmethod
    def of(cls, value: float, seed: int) -> Self:
        return cls(1, Fraction(value), (value, seed), (value, seed))

    def plus(self, other: Self) -> Self:
        least = min(self.least, other.least)
        most = max(self.most, other.most, key=itemgetter(0))
        return type(self)(self.runs + other.runs, self.total + other.total, least, most)

    def statistic(self, name: str) -> float:
        mean = float(self.total / self.runs)
        return {"mean": mean, "min": self.least[0], "max": self.most[0]}[name]


@dataclass
class Tally:
    runs: int = 0
    passed_runs: int = 0
    stops: Counter[str] = field(default_factory=Counter)
    """The runs that were cut short, by cause."""
    findings: dict[str, Findings] = field(default_factory=dict)
    """By the constraint's slug."""
    metrics: dict[str, Measure | None] = field(default_factory=dict)
    assignments: Counter[str] = field(default_factory=Counter)
    moves: Counter[tuple[str, str]] = field(default_factory=Counter)
    arcs: set[tuple[int, int]] = field(default_factory=set)
    missing_names: set[str] = field(default_factory=set)
    behaviour: int = 0
    am_varies: bool = False
    error: FclError | None = None
    """A fault that is not the AM's. It voids all the rest."""

    @property
    def halted(self) -> bool:
        return bool(self.error) or any(self.stops[cause] for cause in HALTING)

    def of(self, slug: str) -> Findings:
        return self.findings.setdefault(slug, Findings())

    def count(self, run: Run) -> None:
        """All that needs no judging."""
        self.runs += 1
        if run.stopped:
            self.stops[run.stopped] += 1
        for name, value in run.metrics.items():
            self._measure(name, None if value is None else Measure.of(value, run.case.seed))
        self.arcs |= run.arcs
        if run.missing_names:
            self._note_missing(set(run.missing_names))
        digest = blake2b(f"{run.case.seed} {run.digest}".encode(), digest_size=16).digest()
        self.behaviour ^= int.from_bytes(digest)

    def merge(self, later: Self) -> None:
        self.runs += later.runs
        self.passed_runs += later.passed_runs
        self.stops += later.stops
        for slug, findings in later.findings.items():
            self.of(slug).merge(findings)
        for name, measure in later.metrics.items():
            self._measure(name, measure)
        self.assignments += later.assignments
        self.moves += later.moves
        self.arcs |= later.arcs
        self._note_missing(later.missing_names)
        self.behaviour ^= later.behaviour
        self.am_varies |= later.am_varies
        self.error = self.error or later.error

    def _measure(self, name: str, measure: Measure | None) -> None:
        known = self.metrics.get(name)
        self.metrics[name] = known.plus(measure) if known and measure else known or measure

    def _note_missing(self, names: set[str]) -> None:
        self.missing_names = set(sorted(self.missing_names | names)[:_NAMES_KEPT])
