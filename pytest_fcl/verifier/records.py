"""What a sweep yields: one small record for each run, in blocks."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pytest_fcl.adaptation.case import Case
from pytest_fcl.adaptation.run import Run, Stop
from pytest_fcl.logic.batch.coverage import Coverage

VIOLATED = "constraint"
"""The code of every functional violation."""

HALTING = ("load", "timeout", "limit")
"""A run that stops for one of these causes ends the sweep: more would be slow, and alike."""


class FailureKey(NamedTuple):
    """Failures with the same key are told by one example."""

    slug: str
    code: str


@dataclass(slots=True)
class Record:
    case: Case
    length: int
    stopped: Stop | None
    metrics: dict[str, float | None]
    digest: str
    """A digest of the assignments: equal for AMs that acted alike."""
    arcs: Collection[tuple[int, int]]
    """The AM's executed arcs, if they were measured."""
    draws: Sequence[int]
    """For a searched run, how often the simulator drew in each step."""
    used_chance: bool
    missing_names: Sequence[str]
    decisions: int = 0
    """The steps in which the AM was asked."""
    fallbacks: int = 0
    """The steps in which its fallback was asked too."""
    violations: Counter[FailureKey] = field(default_factory=Counter)
    margins: dict[str, float] = field(default_factory=dict)
    """By the constraint's slug: positive if it held."""
    extremes: dict[str, float] = field(default_factory=dict)
    """For a searched run: its lowest values, and its highest negated."""
    run: Run | None = None
    """The whole run, if it failed and may become an example."""

    @property
    def failed(self) -> set[str]:
        """The slugs of the constraints that it broke, advice and shares too."""
        return {key.slug for key in self.violations}

    @property
    def rank(self) -> tuple[bool, int, int, str]:
        """The lower, the better an example. A generic fault would blur what else went wrong."""
        has_fault = any(key.code != VIOLATED for key in self.violations)
        return has_fault, self.length, self.case.seed, self.case.name


@dataclass
class SweepCoverage:
    """What some runs put to the test, all of them together."""

    constraints: dict[str, Coverage] = field(default_factory=dict)
    """By slug. A closest call names a seed as its run."""
    unreadable: dict[str, str] = field(default_factory=dict)
    """By slug: why the constraint could not be judged."""
    assignments: Counter[str] = field(default_factory=Counter)
    moves: Counter[tuple[str, str]] = field(default_factory=Counter)

    def add(self, later: "SweepCoverage") -> None:
        for slug, coverage in later.constraints.items():
            self.constraints[slug] = self.constraints.get(slug, Coverage()).merge(coverage)
        for slug, reason in later.unreadable.items():
            self.unreadable.setdefault(slug, reason)
        self.assignments += later.assignments
        self.moves += later.moves


@dataclass
class Block:
    """The result of some consecutive cases. It ends early with a run that halts the sweep."""

    records: list[Record] = field(default_factory=list)
    coverage: SweepCoverage = field(default_factory=SweepCoverage)
    am_varies: bool = False
    warnings: set[str] = field(default_factory=set)
    confinement: Sequence[str] = ()

    @property
    def is_halted(self) -> bool:
        return bool(self.records) and self.records[-1].stopped in HALTING
