"""Judges a formula on all the runs of a trace."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.arrays import Array, distinct_tuples, joined
from pytest_fcl.logic.batch.coverage import Coverage, coverage_of
from pytest_fcl.logic.batch.due import Due, follow, where
from pytest_fcl.logic.batch.evaluate import Evaluator
from pytest_fcl.logic.batch.margins import Margins
from pytest_fcl.logic.batch.points import Points
from pytest_fcl.logic.explain.batch_story import explain
from pytest_fcl.logic.explain.blame import Blame
from pytest_fcl.logic.explain.violation import Violation
from pytest_fcl.logic.language.claims import Plan, plans_of
from pytest_fcl.logic.language.formula import Formula
from pytest_fcl.logic.language.values import timeless
from pytest_fcl.logic.trace.trace import Trace


@dataclass(frozen=True)
class _Failures:
    """Each point starts a stretch of steps in which it fails."""

    due: Due
    lengths: Array


class Judgement:
    def __init__(
        self, plans: list[Plan], trace: Trace, failed: list[_Failures], coverage: Coverage
    ) -> None:
        self._plans = plans
        self._trace = trace
        self._failed = failed
        self._coverage = coverage
        self.holds = not failed

    @cached_property
    def _margins(self) -> Margins:
        return Margins(self._plans, self._trace, self.failures == 0)

    @property
    def margins(self) -> Array:
        """How far each run was from the other verdict: above zero if it held, and else below."""
        return self._margins.of_runs

    @property
    def coverage(self) -> Coverage:
        return self._coverage.merge(Coverage(closest=self._margins.closest))

    exercise = coverage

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
        return np.searchsorted(self._by_step[0], self._trace.run_starts)

    @cached_property
    def failures(self) -> Array:
        """The number of violations in each run."""
        return np.diff(self._offsets)

    def violation(self, run: int, index: int, sentence: str, blame: Blame | None) -> Violation:
        entry, point = (column[self._offsets[run] + index] for column in self._by_step[1:])
        failed = self._failed[entry]
        due = replace(failed.due, points=failed.due.points.one(point))
        with np.errstate(all="ignore"):
            return explain(due, int(failed.lengths[point]), sentence, blame)

    def violations(
        self, run: int, sentence: str, limit: int, blame: Blame | None = None
    ) -> list[Violation]:
        count = min(limit, self.failures[run])
        return [self.violation(run, index, sentence, blame) for index in range(count)]


def judge(formula: Formula, trace: Trace, measure: bool = False) -> Judgement:
    """With `measure`, the judgement also has the constraint's coverage."""
    if trace.times is None and formula.clock:
        raise TraceError(timeless(formula.clock))
    with np.errstate(all="ignore"):
        try:
            return _judge(formula, Evaluator(trace, exact=False), measure)
        except TraceError:
            pass
        return _judge(formula, Evaluator(trace, exact=True), measure)


def _judge(formula: Formula, evaluator: Evaluator, measure: bool) -> Judgement:
    starts = Points(evaluator.trace, evaluator.trace.run_starts[:-1])
    plans = plans_of(formula.text, formula)
    failed, coverage = [], Coverage()
    for plan in plans:
        for found in follow(evaluator, plan, starts):
            if measure:
                coverage = coverage.merge(coverage_of(evaluator, found))
            if isinstance(found, Due):
                claim = found.claim
                missed = where(evaluator, (claim.node, not claim.wanted), found.points)
                if len(missed):
                    failed.append(_in_stretches(Due(claim, missed)))
    return Judgement(plans, evaluator.trace, failed, coverage)


def _in_stretches(due: Due) -> _Failures:
    """Failures in consecutive steps of a run, for the same components, are one violation."""
    points = due.points
    columns: Sequence[Any] = [points.lives(name) for name in points.rows]
    keys = points.steps + points.trace.runs_of(points.steps)
    if columns:
        keys = keys + distinct_tuples(list(columns))[1] * 2 * (points.trace.length + 1)
    order = np.argsort(keys, kind="stable")
    begins = np.flatnonzero(np.diff(keys[order], prepend=-2) != 1)
    lengths = np.diff(begins, append=len(order))
    return _Failures(replace(due, points=points.take(order[begins])), lengths)
