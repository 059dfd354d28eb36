"""One iteration's outcome, and how it compares with those before it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec import Struct

from pytest_fcl.report.comparison import Difference
from pytest_fcl.report.model import Report
from pytest_fcl.vibe.verdict import Requirement, Verdict
from pytest_fcl.vibe.verification.task import Measurement


class Comparison(Struct, frozen=True, kw_only=True):
    """Of a candidate with the best AM so far, by the goal, on the same fresh seeds."""

    best: int
    """Its iteration."""
    metric: str
    difference: Difference | None
    is_better: bool


@dataclass(kw_only=True, eq=False)
class Attempt:
    iteration: int
    """0 for the AM that the loop was given to start from."""
    source: str | None
    verdict: Verdict
    fixed: list[Requirement] = field(default_factory=list)
    broke: list[Requirement] = field(default_factory=list)
    dead_end: str | None = None
    """Why the next iteration starts a fresh conversation."""
    comparison: Comparison | None = None
    measurement: Measurement | None = None
    seconds: float = 0
    """Of verification."""

    @property
    def is_kept(self) -> bool:
        """It became the best AM so far."""
        return self.verdict.valid and (self.comparison is None or self.comparison.is_better)

    @property
    def reports(self) -> list[Report]:
        """Those of the verifier, which never sees a reply without code."""
        return [] if self.source is None else self.verdict.reports

    @property
    def reached_fresh_seeds(self) -> bool:
        return len(self.verdict.reports) > 1

    def note_changes(self, earlier: Sequence["Attempt"]) -> None:
        """What it fixed and newly broke, against the last attempt that decided each."""
        was_met: dict[str, bool] = {}
        for attempt in earlier:
            was_met |= {one.slug: True for one in attempt.verdict.met}
            was_met |= {one.slug: False for one in attempt.verdict.broken}
        self.fixed = [one for one in self.verdict.met if was_met.get(one.slug) is False]
        # No earlier attempt made the fresh runs, so what fails there may have been broken before.
        if not self.reached_fresh_seeds:
            self.broke = [one for one in self.verdict.broken if was_met.get(one.slug)]


def find_dead_end(verdict: Verdict, earlier: Sequence[Attempt]) -> str | None:
    failures = [one.failure for one in verdict.broken]
    for attempt in reversed(earlier):
        before = attempt.verdict
        if not before.valid and failures == [one.failure for one in before.broken]:
            is_alike = verdict.runs and verdict.reports[0].behaviour == before.reports[0].behaviour
            what = "behaviour" if is_alike else "failures"
            return f"the same {what} as iteration {attempt.iteration}"
    return None
