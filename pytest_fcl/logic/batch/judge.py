"""Judges a formula on all the runs of a trace."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import structs

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.arrays import Array, distinct_tuples, joined
from pytest_fcl.logic.batch.coverage import CloseCall, Coverage, coverage_of
from pytest_fcl.logic.batch.due import Due, follow, where
from pytest_fcl.logic.batch.evaluate import Evaluator
from pytest_fcl.logic.batch.margins import Margins, share_margins
from pytest_fcl.logic.batch.points import Points
from pytest_fcl.logic.batch.unfinished import Unfinished
from pytest_fcl.logic.explain.blame import Blame, stays_behind
from pytest_fcl.logic.explain.evidence import TraceScene
from pytest_fcl.logic.explain.facts import Share
from pytest_fcl.logic.explain.story import tell
from pytest_fcl.logic.explain.violation import Violation
from pytest_fcl.logic.language.claims import Plan, misses_allowed, plans_of
from pytest_fcl.logic.language.formula import Formula
from pytest_fcl.logic.language.values import timeless
from pytest_fcl.logic.trace.trace import Trace


@dataclass
class _Outcome:
    """Of one plan, if each run ends where the trace leaves it."""

    plan: Plan
    cases: Array
    """How many there were in each run."""
    misses: Array
    missed: list[Due] = field(default_factory=list)


@dataclass(frozen=True)
class _Failures:
    """Each point starts a stretch of steps in which the claim fails."""

    due: Due
    lengths: Array
    outcome: _Outcome


def judge(
    formula: Formula, trace: Trace, measure: bool = False, cut_short: Sequence[bool] = ()
) -> "Judgement":
    """With `measure`, the judgement also has the constraint's coverage.

    `cut_short` says of each run whether it would have gone on. In such a run, only the violations
    that no continuation could undo count.
    """
    if trace.times is None and formula.clock:
        raise TraceError(timeless(formula.clock))
    goes_on = np.array(cut_short or False) & (trace.last_steps == trace.run_ends)
    with np.errstate(all="ignore"):
        try:
            return Judgement(formula, Evaluator(trace, exact=False), measure, goes_on)
        except TraceError:
            pass
        return Judgement(formula, Evaluator(trace, exact=True), measure, goes_on)


class Judgement:
    def __init__(
        self, formula: Formula, evaluator: Evaluator, measure: bool, goes_on: Array
    ) -> None:
        self.formula, self.trace = formula, evaluator.trace
        self._goes_on = goes_on
        self._coverage = Coverage()
        self._outcomes = [
            self._follow(evaluator, plan, measure) for plan in plans_of(formula.text, formula)
        ]
        self._failed = [
            _in_stretches(due, outcome)
            for outcome in self._outcomes
            for due in self._violations_among(outcome)
            if len(due.points)
        ]
        self.holds = not self._failed

    def _follow(self, evaluator: Evaluator, plan: Plan, measure: bool) -> _Outcome:
        starts = Points(self.trace, self.trace.run_starts[:-1])
        outcome = _Outcome(plan, np.zeros(len(starts), int), np.zeros(len(starts), int))
        for found in follow(evaluator, plan, starts):
            if measure:
                self._coverage = self._coverage.merge(coverage_of(evaluator, found))
            if isinstance(found, Due):
                claim = found.claim
                missed = where(evaluator, (claim.node, not claim.wanted), found.points)
                outcome.cases += found.points.count_by_run()
                if len(missed):
                    outcome.misses += missed.count_by_run()
                    outcome.missed.append(Due(claim, missed))
        return outcome

    def _violations_among(self, outcome: _Outcome) -> list[Due]:
        """Not the misses that a share allows, nor the obligations that are still open."""
        if self.formula.share is None and not self._goes_on.any():
            return outcome.missed
        fails, violations = self._fails(outcome.cases, outcome.misses), []
        left_open = np.zeros_like(outcome.cases)
        for due in outcome.missed:
            runs = np.broadcast_to(self.trace.runs_of(due.points.index), len(due.points))
            counts = fails[runs]
            doubtful = np.flatnonzero(self._goes_on[runs])
            unfinished = Unfinished(self.trace, exact=False)
            is_certain = unfinished.fails_for_certain(due.claim, due.points.take(doubtful))
            # Later cases can always make up a share.
            counts[doubtful] = is_certain & (self.formula.share is None)
            left_open += due.points.take(doubtful[~is_certain]).count_by_run()
            violations.append(Due(due.claim, due.points.where(counts)))
        self._note_open(outcome, left_open)
        return violations

    def _note_open(self, outcome: _Outcome, left_open: Array) -> None:
        decided = replace(
            outcome, cases=outcome.cases - left_open, misses=outcome.misses - left_open
        )
        short = np.flatnonzero(self._goes_on & self._fails(decided.cases, decided.misses))
        shortfall = None
        if self.formula.share is not None and len(short):
            shortfall = str(self._share(decided, short[0]))
        noted = Coverage(left_open=int(left_open.sum()), shortfall=shortfall)
        self._coverage = self._coverage.merge(noted)

    def _fails(self, cases: Array, misses: Array) -> Array:
        return np.asarray(misses > misses_allowed(self.formula.share or 1, cases))

    @cached_property
    def _margins(self) -> Margins:
        holds = ~np.any([outcome.misses for outcome in self._outcomes], axis=0)
        return Margins([outcome.plan for outcome in self._outcomes], self.trace, holds)

    @cached_property
    def margins(self) -> Array:
        """How far each run was from the other verdict: above zero if it held, and else below.

        A run that was cut short is measured as if it had ended there.
        """
        if self.formula.share is None:
            return self._margins.of_runs
        return np.asarray(self._share_margins.min(axis=0))

    @cached_property
    def _share_margins(self) -> Array:
        """By outcome and run."""
        share, worst = self.formula.share or 1, self._margins.of_runs
        return np.array(
            [share_margins(share, one.cases, one.misses, worst) for one in self._outcomes]
        )

    @property
    def coverage(self) -> Coverage:
        closest = self._margins.closest if self.formula.share is None else self._closest_share()
        return self._coverage.merge(Coverage(closest=closest))

    def _closest_share(self) -> CloseCall | None:
        has_cases = np.array([outcome.cases > 0 for outcome in self._outcomes])
        margins = np.where(has_cases & (self.margins > 0), self._share_margins, np.inf)
        run, part = map(int, np.unravel_index(margins.T.argmin(), margins.T.shape))
        if margins[part, run] == np.inf:
            return None
        text = str(self._share(self._outcomes[part], run)).removesuffix(".")
        return CloseCall(float(margins[part, run]), run, text)

    def _share(self, outcome: _Outcome, run: int) -> Share:
        cases = int(outcome.cases[run])
        return Share(cases - int(outcome.misses[run]), cases, self.formula.share or 1)

    @cached_property
    def _by_step(self) -> tuple[Array, Array, Array]:
        """For each violation, earliest first: its step, its entry in `_failed` and its point."""
        steps = [one.due.points.steps for one in self._failed]
        entries = joined([np.full(len(some), index) for index, some in enumerate(steps)])
        points = joined([np.arange(len(some)) for some in steps])
        order = np.argsort(joined(steps), kind="stable")
        return joined(steps)[order], entries[order], points[order]

    @cached_property
    def _offsets(self) -> Array:
        return np.searchsorted(self._by_step[0], self.trace.run_starts)

    @cached_property
    def failures(self) -> Array:
        """The number of violations in each run."""
        return np.diff(self._offsets)

    def components(self, run: int) -> list[Any]:
        """The ids of all that broke the constraint in a run, by their first violation."""
        chosen = slice(self._offsets[run], self._offsets[run + 1])
        entries, points = self._by_step[1][chosen], self._by_step[2][chosen]
        rows = np.full(len(points), -1)
        for entry, failed in enumerate(self._failed):
            if failed.due.claim.scope:
                own = failed.due.points.rows[failed.due.claim.scope[-1]]
                rows[entries == entry] = own[points[entries == entry]]
        table = self.trace.table
        return list(dict.fromkeys(table.ids[table.codes[rows[rows >= 0]]].tolist()))

    def place(self, run: int, index: int) -> Due:
        """A violation's claim, and the steps in a row at which it failed."""
        failed, point = self._entry(run, index)
        first, length = failed.due.points.one(point), int(failed.lengths[point])
        repeated = first.take(np.zeros(length, np.intp))
        return Due(failed.due.claim, repeated.shifted(np.arange(length), first.rows))

    def violation(self, run: int, index: int, sentence: str, blame: Blame | None) -> Violation:
        due = self.place(run, index)
        with np.errstate(all="ignore"):
            violation = tell(due.claim, TraceScene(due.points.one(0)), len(due.points))
            stays = stays_behind(due.claim, due.points, violation.example or 1, blame)
        facts = violation.facts
        if self.formula.share is not None:
            facts = (self._share(self._entry(run, index)[0].outcome, run), *facts)
        return structs.replace(violation, constraint=sentence, facts=facts, stays=tuple(stays))

    def _entry(self, run: int, index: int) -> tuple[_Failures, int]:
        entry, point = (column[self._offsets[run] + index] for column in self._by_step[1:])
        return self._failed[entry], int(point)


def _in_stretches(due: Due, outcome: _Outcome) -> _Failures:
    """Failures in consecutive steps of a run, for the same components, are one violation."""
    points = due.points
    keys = points.steps + points.trace.runs_of(points.steps)
    if points.rows:
        casts = distinct_tuples([points.lives(name) for name in points.rows])[1]
        keys = keys + casts * 2 * (points.trace.length + 1)
    order = np.argsort(keys, kind="stable")
    begins = np.flatnonzero(np.diff(keys[order], prepend=-2) != 1)
    lengths = np.diff(begins, append=len(order))
    return _Failures(replace(due, points=points.take(order[begins])), lengths, outcome)
