"""What came of one plan in each run of a trace: its cases, and where it was violated."""

from dataclasses import dataclass

import numpy as np

from pytest_fcl.logic.arrays import Array, distinct_tuples
from pytest_fcl.logic.batch.due import Due
from pytest_fcl.logic.batch.points import Points
from pytest_fcl.logic.batch.unfinished import Unfinished
from pytest_fcl.logic.language.claims import Claim, misses_allowed


@dataclass(frozen=True, eq=False)
class Failures:
    """Each point starts a stretch of steps in which the claim fails. That is one violation."""

    claim: Claim
    points: Points
    lengths: Array

    def stretch(self, index: int) -> Due:
        first, length = self.points.one(index), int(self.lengths[index])
        repeated = first.take(np.zeros(length, np.intp))
        return Due(self.claim, repeated.shifted(np.arange(length), first.rows))


class Outcome:
    """Its counts are by run."""

    def __init__(self, share: float | None, goes_on: Array) -> None:
        """`goes_on` says which runs were cut short."""
        self._share, self._goes_on = share, goes_on
        self.cases = np.zeros(len(goes_on), int)
        self.misses = np.zeros(len(goes_on), int)
        """The cases that fail if each run ends where the trace leaves it."""
        self.left_open = np.zeros(len(goes_on), int)
        """Those of the misses that a continuation could undo."""
        self._failures: list[Failures] = []

    def add(self, due: Due, missed: Points) -> None:
        self.cases += due.points.count_by_run()
        self.misses += missed.count_by_run()
        if len(missed) and self._goes_on.any():
            is_certain = Unfinished(missed.trace, exact=False).fails_for_certain(due.claim, missed)
            is_open = ~is_certain & self._goes_on[missed.runs]
            self.left_open += missed.where(is_open).count_by_run()
            missed = missed.where(~is_open)
        if len(missed):
            self._failures.append(_in_stretches(due.claim, missed))

    @property
    def falls_short(self) -> Array:
        """Too few of the decided cases held."""
        decided = self.cases - self.left_open
        return np.asarray(self.misses - self.left_open > misses_allowed(self._share or 1, decided))

    def violations(self) -> list[Failures]:
        """A share allows some misses, and until its run ends later cases can make up for all."""
        if self._share is None:
            return self._failures
        fails, violations = self.falls_short & ~self._goes_on, []
        for one in self._failures:
            kept = np.flatnonzero(fails[one.points.runs])
            if len(kept):
                violations.append(Failures(one.claim, one.points.take(kept), one.lengths[kept]))
        return violations


def _in_stretches(claim: Claim, points: Points) -> Failures:
    """Joins the points that are consecutive steps of a run, and have the same components."""
    keys = points.steps + points.runs  # so that a gap parts two runs
    if points.rows:
        components = distinct_tuples([points.lives(name) for name in points.rows])[1]
        keys = keys + components * 2 * (points.trace.length + 1)
    order = np.argsort(keys, kind="stable")
    begins = np.flatnonzero(np.diff(keys[order], prepend=-2) != 1)
    lengths = np.diff(begins, append=len(order))
    return Failures(claim, points.take(order[begins]), lengths)
