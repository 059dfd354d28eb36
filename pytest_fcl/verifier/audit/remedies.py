"""Finds, for a spoiled AM that is still valid, a constraint or target that would catch it."""

import math
from collections.abc import Iterator, Sequence
from functools import cache, partial
from statistics import fmean
from typing import NamedTuple

from pytest_fcl.errors import Source, Span
from pytest_fcl.report.audit import Survivor
from pytest_fcl.spec.specification import Goal, Target
from pytest_fcl.verifier.audit.invariants import Rule, rules_kept
from pytest_fcl.verifier.audit.trial import Trial
from pytest_fcl.verifier.job import Job
from pytest_fcl.verifier.paired import paired_difference

_FEW_RUNS, _MANY_RUNS = 10, 100
"""Of each initial state, to try rules on."""
_LEAST_GOOD_RUNS = 50
_NOWHERE = Span(Source("", ""), 0, 0)


class _Merit(NamedTuple):
    is_mostly_broken: bool
    names_ensemble: bool
    is_offered_already: bool
    broken_runs: int


class Remedies:
    def __init__(self, job: Job, good: Trial) -> None:
        """The rules come from the good AM's first seeds, and must hold on as many others."""
        assert job.spec.architecture
        self._job, self._good = job, good
        self._offered: list[Rule | Target] = []
        least = _LEAST_GOOD_RUNS // len(job.plans)
        sizes = [min(max(size, least), _MANY_RUNS) for size in good.sizes]
        own = good.traces([range(size) for size in sizes], singles=True)
        fresh = good.traces([range(size, 2 * size) for size in sizes])
        self._rules = list(rules_kept(job.spec.architecture, own, fresh))
        self._is_tested = cache(partial(Rule.is_tested, traces=own))
        self._checked = [2 * size for size in sizes]

    @property
    def checked_runs(self) -> int:
        return sum(self._checked)

    def find(self, survivors: Sequence[tuple[Survivor, Trial]]) -> list[str | None]:
        """As FCDSL, for each of them. The good AM passes them all together."""
        while True:
            found = [self._remedy(survivor, trial) for survivor, trial in survivors]
            # The rules must hold in all the runs of the sample, which a new target makes longer.
            sizes = list(map(max, self._checked, self._good.sizes))
            later = self._good.traces(list(map(range, self._checked, sizes)))
            self._checked = sizes
            self._rules = [rule for rule in self._rules if rule.holds(later)]
            if all(one in self._rules for one in found if isinstance(one, Rule)):
                return [_text(one) if one else None for one in found]

    def _remedy(self, survivor: Survivor, trial: Trial) -> Rule | Target | None:
        """A constraint tells a model what to change, and a target only that it is not enough."""
        merits = self._merits(survivor, trial, _FEW_RUNS)
        is_apt = any(one.is_mostly_broken and one.names_ensemble for one in merits.values())
        remedy: Rule | Target | None = None
        if not is_apt:
            remedy = next(self._targets(survivor, trial), None)
        if not remedy:
            merits = merits or self._merits(survivor, trial, _MANY_RUNS)
            remedy = max(merits, key=merits.__getitem__, default=None)
        if remedy:
            self._offered.append(remedy)
        return remedy

    def _merits(self, survivor: Survivor, trial: Trial, most_runs: int) -> dict[Rule, _Merit]:
        """Of the rules that the spoiled AM breaks, and that the good one puts to the test."""
        traces = trial.traces([range(min(most_runs, size)) for size in trial.sizes])
        runs = sum(len(trace.lengths) for trace in traces)
        merits = {}
        for rule in self._rules:
            broken = rule.broken_runs(traces)
            if broken and self._is_tested(rule):
                names_ensemble = survivor.ensemble in (None, *rule.ensembles)
                merits[rule] = _Merit(
                    2 * broken >= runs, names_ensemble, rule in self._offered, broken
                )
        return merits

    def _targets(self, survivor: Survivor, trial: Trial) -> Iterator[Target]:
        """Bounds on a mean that the good AM meets, and that the spoiled one is clearly beyond."""
        for goal in self._job.spec.goals:
            difference = survivor.differences.get(goal.metric)
            if not difference or not difference.is_worse(goal.maximize):
                continue
            sign = -1 if goal.maximize else 1
            good_mean, spoiled_mean = self._worst_means(goal.metric, sign, trial)
            offered = [one for one in self._offered if isinstance(one, Target)]
            alike = [one for one in offered if one.metric == goal.metric]
            yield from (one for one in alike if sign * one.bound < spoiled_mean)
            bounds = _round_numbers(good_mean, spoiled_mean)
            yield from filter(self._good.meets, (_target(goal, sign * one) for one in bounds))

    def _worst_means(self, metric: str, sign: int, trial: Trial) -> tuple[float, float]:
        """Over the initial states, times a sign that makes more worse.

        The spoiled AM's is the good one's plus the least harm that the paired runs allow.
        """
        good_mean = spoiled_mean = -math.inf
        good, spoiled = self._good.values(metric), trial.values(metric)
        for state, values in good.items():
            known = [sign * value for value in values if value is not None]
            if not known:
                continue
            good_mean = max(good_mean, fmean(known))
            difference = paired_difference({state: values}, spoiled)
            if difference and difference.low is not None and difference.high is not None:
                harm = min(sign * difference.low, sign * difference.high)
                spoiled_mean = max(spoiled_mean, fmean(known) + harm)
        return good_mean, spoiled_mean


def _round_numbers(low: float, high: float) -> Iterator[float]:
    """The roundest in the upper half of the gap, and then one nearer to its upper end."""
    if low >= high or math.isclose(low, high):
        return
    for part in 0.5, 0.9:
        start = low + part * (high - low)
        digits = -math.ceil(math.log10(high - low))
        while (number := (math.ceil(high * 10**digits - 1e-9) - 1) / 10**digits) < start:
            digits += 1
        yield float(f"{number:.12g}")


def _target(goal: Goal, bound: float) -> Target:
    operator, words = (">=", "at least") if goal.maximize else ("<=", "at most")
    bound += 0  # -0.0 becomes 0.0
    sentence = f"On average, {goal.metric} is {words} {bound:.12g}."
    return Target(sentence, "remedy", "mean", goal.metric, operator, bound, _NOWHERE)


def _text(remedy: Rule | Target) -> str:
    if isinstance(remedy, Rule):
        return f'constraint "{remedy.sentence}"\n  {remedy.formula.text}'
    formula = f"mean {remedy.metric} {remedy.operator} {remedy.bound:.12g}"
    return f'target "{remedy.sentence}"\n  {formula}'
