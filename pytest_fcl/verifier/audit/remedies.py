"""Finds, for a spoiled AM that the spec accepts, a constraint or target that would catch it."""

import math
from collections.abc import Iterator
from functools import cache, partial
from statistics import fmean
from typing import NamedTuple

from pytest_fcl.adaptation.case import Case
from pytest_fcl.errors import Source, Span
from pytest_fcl.figures import significant
from pytest_fcl.report.audit import Survivor
from pytest_fcl.spec.specification import Goal, Target
from pytest_fcl.verifier.audit.baseline import Baseline
from pytest_fcl.verifier.audit.invariants import Rule, rules_kept
from pytest_fcl.verifier.audit.trial import Trial, first_cases
from pytest_fcl.verifier.job import Job
from pytest_fcl.verifier.paired import paired_difference, values_of

_SPOILED_RUNS = 20
"""Of each initial state, to try the rules on."""
_LEAST_GOOD_RUNS = 50
_NOWHERE = Span(Source("", ""), 0, 0)


class _Merit(NamedTuple):
    """Of a rule as a remedy. The first field counts most."""

    is_mostly_broken: bool
    names_ensemble: bool
    is_offered_already: bool
    broken_runs: int


class Remedies:
    def __init__(self, job: Job, good: Baseline) -> None:
        """The rules come from the seeds that verified the good AM, and must hold on as many more.

        A new target may use all those seeds and no others, so the good AM passes any remedies
        together, and its verification stays short.
        """
        assert job.spec.architecture
        self._job, self._good = job, good
        self._offered: list[Rule | Target] = []
        self._checked: dict[str, int] = {}
        own: list[Case] = []
        fresh: list[Case] = []
        for plan in job.plans:
            size = max(good.verified_runs[plan.slug], _LEAST_GOOD_RUNS // len(job.plans))
            cases = first_cases(plan, 2 * size)
            own += [*cases[:size], *plan.cases]
            fresh += cases[size:]
            self._checked[plan.slug] = len(cases)
        self.checked_runs = sum(self._checked.values())
        traces = good.traces(own)
        self._rules = list(rules_kept(job.spec.architecture, traces, good.traces(fresh)))
        self._is_tested = cache(partial(Rule.is_tested, traces=traces))

    def find(self, survivor: Survivor, trial: Trial) -> str | None:
        """As FCDSL. An apt constraint comes first, as it tells a model what to change."""
        merits = self._merits(survivor, trial)
        remedy: Rule | Target | None = max(merits, key=merits.__getitem__, default=None)
        if not any(one.is_mostly_broken and one.names_ensemble for one in merits.values()):
            remedy = next(self._targets(survivor, trial), remedy)
        if not remedy:
            return None
        self._offered.append(remedy)
        return _text(remedy)

    def _merits(self, survivor: Survivor, trial: Trial) -> dict[Rule, _Merit]:
        """Of the rules that the spoiled AM breaks, and that the good one puts to the test."""
        cases = []
        for plan in self._job.plans:
            cases += first_cases(plan, min(_SPOILED_RUNS, len(trial.records[plan.slug])))
        traces = self._good.traces(trial.spoiled(cases))
        merits = {}
        for rule in self._rules:
            broken = rule.broken_runs(traces)
            if broken and self._is_tested(rule):
                merits[rule] = _Merit(
                    is_mostly_broken=2 * broken >= len(cases),
                    names_ensemble=survivor.ensemble in (None, *rule.ensembles),
                    is_offered_already=rule in self._offered,
                    broken_runs=broken,
                )
        return merits

    def _targets(self, survivor: Survivor, trial: Trial) -> Iterator[Target]:
        """Bounds on a mean that the good AM meets, and that the spoiled one is clearly beyond."""
        for goal in self._job.spec.goals:
            difference = survivor.differences.get(goal.metric)
            if not difference or not difference.is_worse(goal.maximize):
                continue
            sign = -1 if goal.maximize else 1
            good_cost, spoiled_cost = self._costs(goal.metric, sign, trial)
            for offered in self._offered:
                if not isinstance(offered, Target) or offered.metric != goal.metric:
                    continue
                if sign * offered.bound < spoiled_cost:
                    yield offered
            for cost in _round_numbers(good_cost, spoiled_cost):
                target = _target(goal, sign * cost)
                if self._good.meets(target, self._checked):
                    yield target

    def _costs(self, metric: str, sign: int, trial: Trial) -> tuple[float, float]:
        """The good and the spoiled AM's mean of `sign` times the metric, where it is highest.

        The spoiled AM's is the good one's plus the least harm that the paired runs allow.
        """
        good_cost = spoiled_cost = -math.inf
        spoiled = values_of(trial.records, metric)
        for state, values in values_of(self._good.records, metric).items():
            costs = [sign * value for value in values if value is not None]
            if not costs:
                continue
            good_cost = max(good_cost, fmean(costs))
            difference = paired_difference({state: values}, spoiled)
            if difference and difference.low is not None and difference.high is not None:
                harm = min(sign * difference.low, sign * difference.high)
                spoiled_cost = max(spoiled_cost, fmean(costs) + harm)
        return good_cost, spoiled_cost


def _round_numbers(low: float, high: float) -> Iterator[float]:
    """The roundest in the upper half of the gap, and then the roundest in its top tenth."""
    if low >= high or math.isclose(low, high):
        return
    for part in 0.5, 0.9:
        digits = -math.ceil(math.log10(high - low))
        while _last_below(high, digits) < low + part * (high - low):
            digits += 1
        yield significant(_last_below(high, digits), 12)


def _last_below(limit: float, digits: int) -> float:
    """The greatest number under the limit that has so many decimals."""
    return float((math.ceil(limit * 10**digits - 1e-9) - 1) / 10**digits)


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
