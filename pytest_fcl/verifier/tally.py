"""What is kept of any number of runs.

Its size is bounded, and it does not depend on how the runs were cut into blocks.
"""

import math
from collections import Counter
from dataclasses import dataclass, field
from fractions import Fraction
from hashlib import blake2b

from pytest_fcl.verifier.records import HALTING, Block, FailureKey, Record, SweepCoverage

_SEEDS_KEPT = 10
_NAMES_KEPT = 20


@dataclass
class Failures:
    """The failing runs of one constraint."""

    runs: int = 0
    seeds: list[int] = field(default_factory=list)
    """The first few."""
    counts: Counter[str] = field(default_factory=Counter)
    """Violations by code."""


@dataclass
class Measure:
    """A metric over the runs that have it. The sums are exact, so no rounding builds up."""

    runs: int = 0
    total: Fraction = Fraction(0)
    total_of_squares: Fraction = Fraction(0)
    least: tuple[float, int] = (math.inf, 0)
    most: tuple[float, int] = (-math.inf, 0)
    """These two are a value and the first seed that gave it."""
    is_whole: bool = True

    def add(self, value: float, seed: int) -> None:
        exact = Fraction(value)
        self.runs += 1
        self.total += exact
        self.total_of_squares += exact * exact
        self.is_whole &= exact.denominator == 1
        if value < self.least[0]:
            self.least = value, seed
        if value > self.most[0]:
            self.most = value, seed

    def statistic(self, name: str) -> float:
        mean = float(self.total / self.runs)
        return {"mean": mean, "min": self.least[0], "max": self.most[0]}[name]

    @property
    def deviation(self) -> float:
        """The sample's standard deviation."""
        scale = Fraction(max(abs(self.least[0]), abs(self.most[0]), 1))  # keeps squares finite
        squares = (self.total_of_squares - self.total**2 / self.runs) / scale**2
        return math.sqrt(squares / max(self.runs - 1, 1)) * float(scale)


@dataclass
class Tally:
    advice: frozenset[str] = frozenset()
    """The slugs of the constraints that a clean run may break."""
    runs: int = 0
    clean_runs: int = 0
    decisions: int = 0
    fallbacks: int = 0
    stops: Counter[str] = field(default_factory=Counter)
    """The runs that were cut short, by cause."""
    failures: dict[str, Failures] = field(default_factory=dict)
    """By the constraint's slug."""
    examples: dict[FailureKey, Record] = field(default_factory=dict)
    metrics: dict[str, Measure] = field(default_factory=dict)
    coverage: SweepCoverage = field(default_factory=SweepCoverage)
    arcs: set[tuple[int, int]] = field(default_factory=set)
    missing_names: list[str] = field(default_factory=list)
    behaviour: int = 0
    used_chance: bool = False
    am_varies: bool = False
    warnings: set[str] = field(default_factory=set)
    confinement: list[str] | None = None
    """The layers that were in force in every process."""

    @property
    def is_halted(self) -> bool:
        return any(self.stops[cause] for cause in HALTING)

    def failures_of(self, slug: str) -> Failures:
        return self.failures.get(slug) or Failures()

    def add_block(self, block: Block) -> None:
        for record in block.records:
            self.add(record)
        self.coverage.add(block.coverage)
        self.am_varies |= block.am_varies
        self.warnings |= block.warnings
        known = block.confinement if self.confinement is None else self.confinement
        self.confinement = [layer for layer in known if layer in block.confinement]

    def add(self, record: Record) -> None:
        self.runs += 1
        self.decisions += record.decisions
        self.fallbacks += record.fallbacks
        if record.stopped:
            self.stops[record.stopped] += 1
        elif record.failed <= self.advice:
            self.clean_runs += 1
        self._add_failures(record)
        for name, value in record.metrics.items():
            measure = self.metrics.setdefault(name, Measure())
            if value is not None:
                measure.add(value, record.case.seed)
        self.arcs.update(record.arcs)
        if record.missing_names:
            self.missing_names = sorted({*self.missing_names, *record.missing_names})[:_NAMES_KEPT]
        digest = blake2b(f"{record.case.name} {record.digest}".encode(), digest_size=16).digest()
        self.behaviour ^= int.from_bytes(digest)
        self.used_chance |= record.used_chance

    def _add_failures(self, record: Record) -> None:
        for slug in record.failed:
            failures = self.failures.setdefault(slug, Failures())
            failures.runs += 1
            if record.case.edits is None and len(failures.seeds) < _SEEDS_KEPT:
                failures.seeds.append(record.case.seed)
        for key, times in record.violations.items():
            self.failures[key.slug].counts[key.code] += times
            known = self.examples.get(key)
            if record.run and (not known or record.rank < known.rank):
                self.examples[key] = record
