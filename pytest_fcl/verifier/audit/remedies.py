"""Finds, for a spoiled AM that is still valid, a constraint or target that would catch it."""

import math
from collections.abc import Iterator
from functools import cached_property
from statistics import fmean, stdev

from pytest_fcl.errors import Source, Span
from pytest_fcl.logic.language.formula import Ensemble
from pytest_fcl.logic.trace.trace import Trace
from pytest_fcl.spec.model import Goal, Target
from pytest_fcl.verifier.audit.rules import Rule, rules_kept
from pytest_fcl.verifier.audit.trial import Trial
from pytest_fcl.verifier.job import Job
from pytest_fcl.verifier.paired import Values
from pytest_fcl.verifier.sweep import Sweep

_SPOILED_RUNS = 10
"""For each initial state. A rule that none of these breaks is a weak remedy."""
_NOWHERE = Span(Source("", ""), 0, 0)


class Remedies:
    def __init__(self, job: Job, sweep: Sweep, good: Trial) -> None:
        self._job, self._sweep, self._good = job, sweep, good
        self._targets: list[Target] = []
        self._chosen: set[Rule] = set()
        self.checked_runs = 0

    def rule_for(self, trial: Trial, ensemble: str | None) -> tuple[str | None, bool]:
        """The best rule, and whether it speaks of the ensemble and is broken in most runs."""
        traces = self._traces(trial, [range(min(_SPOILED_RUNS, size)) for size in trial.sizes])
        runs = sum(len(trace.lengths) for trace in traces)
        broken = {rule: rule.broken_runs(traces) for rule in self._rules}

        def merit(rule: Rule) -> tuple[bool, bool, bool, int]:
            names = {node.name for node in rule.formula.walk() if isinstance(node, Ensemble)}
            return 2 * broken[rule] >= runs, ensemble in names, rule in self._chosen, broken[rule]

        best = max(filter(broken.__getitem__, broken), key=merit, default=None)
        if not best:
            return None, False
        self._chosen.add(best)
        return f'constraint "{best.sentence}"\n  {best.formula.text}', all(merit(best)[:2])

    def target_for(self, goal: Goal, good: Values, spoiled: Values) -> str | None:
        """A bound on the mean that the spoiled AM is clearly beyond, in some initial state."""
        sign = -1 if goal.maximize else 1  # With it, more is worse.
        good_mean = max(_means(good, sign, errors=0), default=math.inf)
        spoiled_mean = max(_means(spoiled, sign, errors=2), default=-math.inf)
        for target in self._targets:
            if target.metric == goal.metric and sign * target.bound < spoiled_mean:
                return _target_text(target)
        for bound in _round_numbers(good_mean, spoiled_mean):
            target = _target(goal, sign * bound)
            if self._good.meets(target):
                self._targets.append(target)
                return _target_text(target)
        return None

    @cached_property
    def _rules(self) -> list[Rule]:
        """They hold on the good AM's own seeds, and on as many others."""
        assert self._job.spec.architecture
        sizes = [max(size, _SPOILED_RUNS) for size in self._good.sizes]
        own = self._traces(self._good, [range(size) for size in sizes])
        fresh = self._traces(self._good, [range(size, 2 * size) for size in sizes])
        singles = [case for plan in self._job.plans for case in plan.cases]
        own += self._sweep.traces(singles)
        self.checked_runs = 2 * sum(sizes) + len(singles)
        return list(rules_kept(self._job.spec.architecture, own, fresh))

    def _traces(self, trial: Trial, places: list[range]) -> list[Trace]:
        plans = zip(self._job.plans, places, strict=True)
        cases = [case for plan, some in plans for case in trial.cases(plan, some)]
        trial.runs += len(cases)
        return list(self._sweep.traces(cases))


def _means(values: Values, sign: int, errors: int) -> Iterator[float]:
    """Each initial state's mean, less so many standard errors."""
    for some in values.values():
        known = [sign * value for value in some if value is not None]
        if len(known) > 1:
            yield fmean(known) - errors * stdev(known) / math.sqrt(len(known))


def _round_numbers(low: float, high: float) -> Iterator[float]:
    """The roundest in the upper half of the gap, and then one nearer to its upper end."""
    if low >= high:
        return
    for part in 0.5, 0.9:
        start = low + part * (high - low)
        digits = -math.ceil(math.log10(high - low))
        while (number := math.floor(high * 10**digits - 1e-9) / 10**digits) < start:
            digits += 1
        yield float(f"{number:.12g}")


def _target(goal: Goal, bound: float) -> Target:
    operator, words = (">=", "at least") if goal.maximize else ("<=", "at most")
    sentence = f"On average, {goal.metric} is {words} {bound + 0:.12g}."
    return Target(sentence, "remedy", "mean", goal.metric, operator, bound + 0, _NOWHERE)


def _target_text(target: Target) -> str:
    return (
        f'target "{target.sentence}"\n  mean {target.metric} {target.operator} {target.bound:.12g}'
    )
