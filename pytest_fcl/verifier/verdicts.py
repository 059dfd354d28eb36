"""From the tallies of an initial state to the verdict on each of its items."""

import math
import operator
import shlex
import textwrap
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath

from msgspec.structs import replace

from pytest_fcl.adaptation.run import Fault
from pytest_fcl.errors import did_you_mean, printable
from pytest_fcl.logic.language.formula import one_line
from pytest_fcl.report.messages import count, end_of, failure_message, figure, name_run, percent
from pytest_fcl.report.model import ConstraintCoverage, Counterexample, Item, Outcome, Rate
from pytest_fcl.spec.model import Constraint, Range, Target
from pytest_fcl.verifier.plan import GenericConstraint, Plan, Requirement
from pytest_fcl.verifier.tally import Example, Findings, Tally

_Z_95 = 1.959964
_TOLERANCE = 1e-9
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_STOPS = {
    "load": "the AM did not load",
    "timeout": "the AM did not answer in time, which stopped the runs",
    "limit": "the AM passed its limit on memory or output, which stopped the runs",
    "exception": "the AM failed in the middle of {runs}",
    "violation": "another violation stopped {runs} early",
}
_NO_SAMPLE = "Undecided: it speaks of a whole sample of runs, and single runs are none."
_DESELECT = "Deselect it with -k to judge the rest alone."
_VARIES = (
    "This run does not repeat: the AM acted differently when it was given the same seed again. "
    "It must not depend on the time, or on a random generator that it makes without a seed."
)


def unrun_item(plan: Plan, requirement: Requirement, outcome: Outcome, message: str) -> Item:
    item = Item(
        state=plan.name,
        state_slug=plan.slug,
        constraint=requirement.sentence,
        slug=requirement.slug,
        kind="generic" if isinstance(requirement, GenericConstraint) else "functional",
        outcome=outcome,
        runs=0,
        failed_runs=0,
        message=message,
    )
    if isinstance(requirement, Constraint):
        span = requirement.formula.span
        item.formula, item.share = one_line(span), requirement.share
    elif isinstance(requirement, Target):
        span = requirement.span
        bound = f"{requirement.operator} {requirement.bound:.12g}"
        item.formula = f"{requirement.statistic} {requirement.metric} {bound}"
    else:
        return item
    item.place = printable(f"{PurePath(span.source.name).name}:{span.line}")
    return item


def wilson(held: int, runs: int) -> Rate:
    part, weight = held / runs, _Z_95**2 / runs
    middle = (part + weight / 2) / (1 + weight)
    reach = math.sqrt(weight * (part * (1 - part) + weight / 4)) / (1 + weight)
    low, high = (middle - reach if held else 0.0), (middle + reach if held < runs else 1.0)
    return Rate(observed=part, low=low, high=high)


@dataclass(frozen=True)
class StateVerdicts:
    plan: Plan
    sample: Tally
    whole: Tally
    """The sample and the single cases."""
    am_name: str
    command: tuple[str, ...]
    """What verifies this AM against this spec."""
    node_prefix: str
    declared_metrics: Collection[str] = ()

    def item(self, requirement: Requirement) -> Item:
        item = unrun_item(self.plan, requirement, "passed", "")
        if isinstance(requirement, Target):
            return self._target(item, requirement)
        tally = self.sample if item.share is not None and self.sample.runs else self.whole
        findings = tally.of(item.slug)
        item.runs, item.failed_runs = tally.runs, findings.failed_runs
        item.failed_seeds = findings.failed_seeds if self.plan.state else []
        if error := self.whole.of(item.slug).error:
            message = f"{item.place}: `{item.constraint}` cannot be judged. {error}"
            return replace(item, outcome="error", message=printable(message))
        if item.kind == "functional":
            item.coverage = self._coverage(findings)
        if item.share is not None:
            return self._share(item, item.share, findings)
        if item.failed_runs:
            examples = self._counterexamples(findings)
            return self._failed(item, examples, f"--fcl-case={self.plan.slug}:{examples[0].seed}")
        return self._unless_stopped(item, tally)

    def _share(self, item: Item, share: float, findings: Findings) -> Item:
        examples = self._counterexamples(findings)
        if not self.plan.sample:
            told = [f"It is violated here:\n{textwrap.indent(one.story, '  ')}" for one in examples]
            return _skipped(item, " ".join([_NO_SAMPLE, _DESELECT, *told]))
        planned, held = len(self.plan.sample), item.runs - item.failed_runs
        if not self.sample.stops and item.runs:
            item.rate = wilson(held, item.runs)
        # Undecided runs get the benefit of the doubt, so a failure is certain.
        if planned - item.failed_runs >= share * planned - _TOLERANCE:
            return self._unless_stopped(item, self.sample)
        story = f"Violated in {item.failed_runs:,} of {count(item.runs, 'run')}"
        if rate := item.rate:
            interval = f"95% confidence interval {percent(rate.low)} to {percent(rate.high)}"
            story += f", so it held in {percent(rate.observed)} ({interval})"
        story += f"; {share * 100:.10g}% is needed.\n{name_run(examples[0], self._drawn)}:\n"
        story += textwrap.indent(examples[0].story, "  ")
        return self._failed_sample(item, replace(examples[0], code="share", story=story))

    def _target(self, item: Item, target: Target) -> Item:
        item.runs = self.sample.runs if self.plan.sample else self.whole.runs
        if not self.plan.sample:
            return _skipped(item, f"{_NO_SAMPLE} {_DESELECT}")
        if self.sample.stops:
            return self._unless_stopped(item, self.sample)
        if target.metric not in {*self.sample.metrics, *self.declared_metrics}:
            problem = f"{item.place}: The simulator reported no metric `{target.metric}`."
            hint = did_you_mean(target.metric, self.sample.metrics)
            advice = "If only some runs have it, declare it in the ADSL."
            return replace(item, outcome="error", message=printable(f"{problem}{hint} {advice}"))
        story = f"None of {count(item.runs, 'run')} has a value for {target.metric}"
        seed = None
        if measure := self.sample.metrics.get(target.metric):
            value = item.observed = measure.statistic(target.statistic)
            if _COMPARISONS[target.operator](value, target.bound):
                return item
            worst, seed = measure.least if target.operator[0] == ">" else measure.most
            shown = figure(value) if figure(value) != figure(target.bound) else f"{value:.15g}"
            runs = count(measure.runs, "run") + " with a value" * (measure.runs < item.runs)
            story = f"The {target.statistic} of {target.metric} is {shown}, over {runs}"
            story += f" (seed {seed} gave {figure(worst)})"
        story += f"; {target.operator} {target.bound:.12g} is needed."
        example = Counterexample(
            code="target",
            seed=seed,
            component=None,
            steps=None,
            line=None,
            lines=[],
            story=story,
            count=1,
        )
        return self._failed_sample(item, example)

    def _unless_stopped(self, item: Item, tally: Tally) -> Item:
        """An item with no violation has passed only if its runs went on to their end."""
        causes = ["load"] if item.slug == "loads" else _STOPS
        for cause in causes:
            if stopped := tally.stops[cause]:
                runs = f"{stopped:,} of {count(tally.runs, 'run')}"
                reason = _STOPS[cause] if self.plan.state else "the recorded run was cut short"
                return _skipped(item, f"Undecided: {reason.format(runs=runs)}.")
        return item

    def _failed_sample(self, item: Item, example: Counterexample) -> Item:
        sample, node = self.plan.sample, f"{self.node_prefix}::{item.slug}"
        seeds = f"--fcl-seed={sample.start}", f"--fcl-runs={len(sample)}"
        return self._failed(item, [example], *seeds, node)

    def _failed(self, item: Item, examples: list[Counterexample], *selection: str) -> Item:
        item.outcome, item.violations = "failed", examples
        if self.plan.state:
            item.reproduce = printable(shlex.join([*self.command, *selection]))
        item.message = failure_message(item, self._drawn)
        return item

    @cached_property
    def _drawn(self) -> list[str]:
        parameters = self.plan.state.parameters if self.plan.state else ()
        return [one.name for one in parameters if isinstance(one.value, Range | tuple)]

    def _counterexamples(self, findings: Findings) -> list[Counterexample]:
        ranked = sorted(findings.examples.items(), key=lambda entry: (entry[1].rank, entry[0]))
        told = [self._counterexample(code, one, findings.counts[code]) for code, one in ranked]
        return told[:1] + [replace(other, timeline=None) for other in told[1:]]

    def _counterexample(self, code: str, example: Example, times: int) -> Counterexample:
        violation = example.violation
        if isinstance(violation, Fault):
            story, lines = violation.message, [violation.line] if violation.line else []
        else:
            story, lines = violation.describe(self.am_name), violation.lines
        return Counterexample(
            code=code,
            seed=example.seed if self.plan.state else None,
            component=violation.component,
            steps=violation.steps,
            line=lines[0] if lines else None,
            lines=lines,
            story=printable(story if example.repeats else f"{story}\n{_VARIES}"),
            count=times,
            parameters=example.parameters,
            output=end_of(example.output),
            timeline=example.picture,
        )

    def _coverage(self, findings: Findings) -> ConstraintCoverage:
        exercise = findings.exercise
        coverage = ConstraintCoverage(triggers=exercise.triggers)
        if not (findings.failed_runs or self.whole.stops):
            coverage.vacuous = exercise.vacuous
        if call := exercise.closest:
            where = f"Seed {call.run}: " if self.plan.state else ""
            coverage.closest_call = printable(where + call.text)
        return coverage


def _skipped(item: Item, reason: str) -> Item:
    return replace(item, outcome="skipped", message=reason)
