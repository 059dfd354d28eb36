"""Judges a formula on all the runs of a trace."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import structs

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.arrays import Array, joined
from pytest_fcl.logic.batch.coverage import CloseCall, Coverage, coverage_of
from pytest_fcl.logic.batch.due import Due, follow, where
from pytest_fcl.logic.batch.evaluate import Evaluator
from pytest_fcl.logic.batch.margins import Margins, share_margins
from pytest_fcl.logic.batch.outcome import Outcome
from pytest_fcl.logic.batch.points import Points
from pytest_fcl.logic.explain.blame import Blame, stays_behind
from pytest_fcl.logic.explain.facts import Share
from pytest_fcl.logic.explain.story import tell
from pytest_fcl.logic.explain.trace_scene import TraceScene
from pytest_fcl.logic.explain.violation import Violation
from pytest_fcl.logic.language.claims import plans_of
from pytest_fcl.logic.language.formula import Formula
from pytest_fcl.logic.language.values import timeless
from pytest_fcl.logic.trace.trace import Trace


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
        self._share, self._trace = formula.share, evaluator.trace
        self._plans = plans_of(formula.text, formula)
        self._outcomes = [Outcome(formula.share, goes_on) for _ in self._plans]
        self._coverage = Coverage()
        starts = Points(self._trace, self._trace.run_starts[:-1])
        for plan, outcome in zip(self._plans, self._outcomes, strict=True):
            for found in follow(evaluator, plan, starts):
                if measure:
                    self._coverage = self._coverage.merge(coverage_of(evaluator, found))
                if isinstance(found, Due):
                    miss = found.claim.node, not found.claim.wanted
                    outcome.add(found, where(evaluator, miss, found.points))
        self._failed = [one for outcome in self._outcomes for one in outcome.violations()]
        self.holds = not self._failed

    @cached_property
    def _measured(self) -> Margins:
        holds = ~np.any([outcome.misses for outcome in self._outcomes], axis=0)
        return Margins(self._plans, self._trace, holds)

    @cached_property
    def margins(self) -> Array:
        """How far each run was from the other verdict: above zero if it held, and else below.

        A run that was cut short is measured as if it had ended there.
        """
        if self._share is None:
            return self._measured.of_runs
        return np.asarray(self._share_margins.min(axis=0))

    @cached_property
    def _share_margins(self) -> Array:
        """By outcome and run."""
        share, worst = self._share or 1, self._measured.of_runs
        return np.array(
            [share_margins(share, one.cases, one.misses, worst) for one in self._outcomes]
        )

    @property
    def coverage(self) -> Coverage:
        closest = self._measured.closest if self._share is None else self._closest_share()
        return structs.replace(self.counted, closest=closest)

    @property
    def counted(self) -> Coverage:
        """The coverage without its closest call, which costs more than the verdict."""
        left_open = sum(int(outcome.left_open.sum()) for outcome in self._outcomes)
        coverage = structs.replace(self._coverage, left_open=left_open)
        if self._share is None:
            return coverage
        shortfalls = (
            str(self._share_in(outcome, run))
            for outcome in self._outcomes
            for run in np.flatnonzero(outcome.falls_short & (self.failures == 0)).tolist()
        )
        return structs.replace(coverage, shortfall=next(shortfalls, None))

    def _closest_share(self) -> CloseCall | None:
        has_cases = np.array([outcome.cases > outcome.left_open for outcome in self._outcomes])
        margins = np.where(has_cases & (self.margins > 0), self._share_margins, np.inf)
        run, part = map(int, np.unravel_index(margins.T.argmin(), margins.T.shape))
        if margins[part, run] == np.inf:
            return None
        text = str(self._share_in(self._outcomes[part], run)).removesuffix(".")
        return CloseCall(float(margins[part, run]), run, text)

    def _share_in(self, outcome: Outcome, run: int) -> Share:
        held, decided = outcome.cases - outcome.misses, outcome.cases - outcome.left_open
        return Share(int(held[run]), int(decided[run]), self._share or 1)

    @cached_property
    def _by_step(self) -> tuple[Array, Array, Array]:
        """For each violation, earliest first: its step, its entry in `_failed` and its point."""
        steps = [one.points.steps for one in self._failed]
        entries = joined([np.full(len(some), index) for index, some in enumerate(steps)])
        points = joined([np.arange(len(some)) for some in steps])
        order = np.argsort(joined(steps), kind="stable")
        return joined(steps)[order], entries[order], points[order]

    @cached_property
    def _offsets(self) -> Array:
        return np.searchsorted(self._by_step[0], self._trace.run_starts)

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
            if failed.claim.scope:
                own = failed.points.rows[failed.claim.scope[-1]]
                rows[entries == entry] = own[points[entries == entry]]
        census = self._trace.census
        codes = census.life_codes[census.lives[rows[rows >= 0]]]
        return list(dict.fromkeys(census.ids[codes].tolist()))

    def place(self, run: int, index: int) -> Due:
        """A violation's claim, and the steps in a row at which it failed."""
        entry, point = (column[self._offsets[run] + index] for column in self._by_step[1:])
        return self._failed[int(entry)].stretch(int(point))

    def violation(self, run: int, index: int, sentence: str, blame: Blame | None) -> Violation:
        due = self.place(run, index)
        with np.errstate(all="ignore"):
            violation = tell(due.claim, TraceScene(due.points.one(0)), len(due.points))
            stays = stays_behind(due.claim, due.points, violation.example or 1, blame)
        facts = violation.facts
        if self._share is not None:
            facts = (self._share_in(self._outcomes[due.claim.side], run), *facts)
        return structs.replace(violation, constraint=sentence, facts=facts, stays=tuple(stays))
