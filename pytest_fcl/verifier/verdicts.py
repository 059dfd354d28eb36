"""From the tallies of an initial state to the verdict on each of its items."""

import math
import shlex
import textwrap
from dataclasses import dataclass
from pathlib import PurePath

from msgspec.structs import replace

from pytest_fcl.errors import did_you_mean, printable
from pytest_fcl.figures import count, figure, percent
from pytest_fcl.logic.language.formula import one_line
from pytest_fcl.report.failure_text import failure_message, name_run
from pytest_fcl.report.model import ConstraintCoverage, Counterexample, Item, Outcome, plain_example
from pytest_fcl.spec.specification import Constraint, Target
from pytest_fcl.verifier.evidence import share_interval
from pytest_fcl.verifier.job import GenericConstraint, Job, Plan, Requirement
from pytest_fcl.verifier.records import FailureKey
from pytest_fcl.verifier.sample import Decision, Sample
from pytest_fcl.verifier.tally import Measure, Tally

_STOPS = {
    "load": "the AM did not load",
    "timeout": "the AM did not answer in time, which stopped the runs",
    "limit": "the AM passed its limit on memory or output, which stopped the runs",
    "exception": "the AM failed in the middle of {runs}",
    "unassigned": "{runs} could not go on without an assignment that the AM did not make",
    "violation": "another violation stopped {runs} early",
}
_LEFT_OUT = "Left out: a share or a target needs a sample of runs, not single cases."
_TOO_CLOSE = "Undecided: that is too close to tell at 95% confidence, so a pass needs more room."


def unrun_item(plan: Plan, requirement: Requirement, outcome: Outcome, message: str) -> Item:
    item = Item(
        state=plan.name,
        state_slug=plan.slug,
        constraint=requirement.sentence,
        slug=requirement.slug,
        kind="functional",
        outcome=outcome,
        runs=0,
        failed_runs=0,
        message=message,
    )
    if isinstance(requirement, GenericConstraint):
        return replace(item, kind="generic")
    if isinstance(requirement, Target):
        span = requirement.span
        item.formula = f"{requirement.statistic} {requirement.metric} {requirement.condition}"
        item.bound = requirement.bound
        item.decides = bool(plan.sample)
    else:
        span = requirement.formula.span
        item.formula = one_line(span)
        item.definitions = requirement.formula.definitions
        item.share = requirement.share
        item.decides = bool(plan.sample or not requirement.share)
        if requirement.is_advice:
            item.kind, item.decides = "advice", False
    item.place = printable(f"{PurePath(span.source.name).name}:{span.line}")
    return item


@dataclass(frozen=True)
class StateVerdicts:
    job: Job
    sample: Sample
    whole: Tally
    """The sample, the single cases and what the search found."""
    examples: dict[FailureKey, Counterexample]

    def items(self) -> list[Item]:
        return [self._item(requirement) for requirement in self.job.requirements]

    @property
    def _plan(self) -> Plan:
        return self.sample.plan

    @property
    def _swept(self) -> list[str]:
        return self._plan.state.swept if self._plan.state else []

    def _item(self, requirement: Requirement) -> Item:
        item = unrun_item(self._plan, requirement, "passed", "")
        if isinstance(requirement, Target):
            return self._target(item, requirement)
        tally = self.whole
        if item.share and self._plan.sample:
            tally = self.sample.tally
        item.runs = tally.runs
        reason = self.whole.coverage.unreadable.get(item.slug)
        if reason:
            message = f"{item.place}: `{item.constraint}` cannot be judged. {reason}"
            outcome: Outcome = "skipped" if item.kind == "advice" else "error"
            return replace(item, outcome=outcome, message=printable(message))
        failures = tally.failures_of(item.slug)
        item.failed_runs = failures.runs
        if self._plan.files:
            item.failed_files = [printable(self._plan.name_of(seed)) for seed in failures.seeds]
        else:
            item.failed_seeds = failures.seeds
        examples = self._examples(item.slug, tally)
        if isinstance(requirement, Constraint):
            item.coverage = self._coverage(item, tally)
            if requirement.share:
                return self._share(item, requirement, examples)
        if examples:
            selection = f"--fcl-case={self._plan.slug}:{examples[0].case}"
            return self._unmet(item, "failed", examples, selection)
        covered = tally.coverage.constraints.get(item.slug)
        if covered and covered.shortfall and not tally.stops:
            reason = "Undecided: only later cases could make up the share."
            return _skipped(item, f"{reason} {covered.shortfall}")
        return self._unless_stopped(item, tally)

    def _share(self, item: Item, constraint: Constraint, examples: list[Counterexample]) -> Item:
        if not self._plan.sample:
            told = [f"It is violated here:\n{textwrap.indent(one.story, '  ')}" for one in examples]
            return _skipped(item, " ".join([_LEFT_OUT, *told]))
        tally, decision = self.sample.tally, self.sample.decide(constraint)
        if not (tally.stops or self.sample.is_exact or self._plan.files):
            item.rate = share_interval(item.runs - item.failed_runs, item.runs)
        if decision == "met" or (decision == "open" and tally.stops):
            return self._unless_stopped(item, tally)
        story = f"Violated in {item.failed_runs:,} of {count(item.runs, 'run')}"
        if item.rate:
            story += f", so it held in {percent(item.rate.observed)} ({item.rate.interval})"
        story += f"; {(constraint.share or 0) * 100:.10g}% is needed."
        if decision == "open":
            story += f" {_TOO_CLOSE}"
        example = plain_example("share", story)
        if examples:
            story += f"\n{name_run(examples[0], self._swept)}:\n"
            story += textwrap.indent(examples[0].story, "  ")
            example = replace(examples[0], code="share", story=story)
        return self._unmet_by_sample(item, example, decision)

    def _target(self, item: Item, target: Target) -> Item:
        if not self._plan.sample:
            return _skipped(replace(item, runs=self.whole.runs), _LEFT_OUT)
        tally = self.sample.tally
        item.runs = tally.runs
        if tally.stops:
            return self._unless_stopped(item, tally)
        architecture = self.job.spec.architecture
        is_declared = architecture and target.metric in architecture.metrics
        if not is_declared and target.metric not in tally.metrics:
            problem = f"{item.place}: The simulator reported no metric `{target.metric}`."
            hint = did_you_mean(target.metric, tally.metrics)
            advice = "If only some runs have it, declare it in the ADSL."
            return replace(item, outcome="error", message=printable(f"{problem}{hint} {advice}"))
        measure = tally.metrics.get(target.metric, Measure())
        if measure.runs:
            item.observed = measure.statistic(target.statistic)
        decision = self.sample.decide(target)
        if decision == "met":
            return item
        example = _missed_target(target, measure, tally.runs, is_open=decision == "open")
        return self._unmet_by_sample(item, example, decision)

    def _unless_stopped(self, item: Item, tally: Tally) -> Item:
        """An item with no violation has passed only if its runs went on to their end."""
        causes = ["load"] if item.slug == "loads" else _STOPS
        for cause in causes:
            if tally.stops[cause]:
                runs = f"{tally.stops[cause]:,} of {count(tally.runs, 'run')}"
                reason = _STOPS[cause] if self._plan.state else "the recorded run was cut short"
                return _skipped(item, f"Undecided: {reason.format(runs=runs)}.")
        return item

    def _unmet_by_sample(self, item: Item, example: Counterexample, decision: Decision) -> Item:
        seeds = f"--fcl-seed={self._plan.sample.start}", f"--fcl-runs={item.runs}"
        node = f"{self.job.node_id(self._plan)}::{item.slug}"
        outcome: Outcome = "failed" if decision == "missed" else "skipped"
        return self._unmet(item, outcome, [example], *seeds, node)

    def _unmet(
        self, item: Item, outcome: Outcome, examples: list[Counterexample], *selection: str
    ) -> Item:
        """`selection` has the options that make pytest repeat the failure."""
        item.outcome, item.violations = outcome, examples
        if self._plan.state:
            item.reproduce = printable(shlex.join([*self.job.command, *selection]))
        item.message = failure_message(item, self._swept)
        return item

    def _examples(self, slug: str, tally: Tally) -> list[Counterexample]:
        """One for each code. The best comes first, and only that keeps its timeline."""
        keys = [key for key in tally.examples if key.slug == slug]
        keys.sort(key=lambda key: (tally.examples[key].rank, key))
        counts = tally.failures_of(slug).counts
        examples = [replace(self.examples[key], count=counts[key.code]) for key in keys]
        return examples[:1] + [replace(other, timeline=None) for other in examples[1:]]

    def _coverage(self, item: Item, tally: Tally) -> ConstraintCoverage:
        covered = tally.coverage.constraints.get(item.slug)
        if not covered:
            return ConstraintCoverage(triggers=0)
        coverage = ConstraintCoverage(triggers=covered.triggers, left_open=covered.left_open)
        if not (item.failed_runs or self.whole.stops):
            coverage.vacuous = covered.vacuous
            coverage.tested = covered.is_tested
        if covered.closest:
            text = covered.closest.text
            if len(self._plan.files) != 1:
                text = f"{self._plan.name_of(covered.closest.run)}: {text}"
            coverage.closest_call = printable(text)
        return coverage


def _missed_target(target: Target, measure: Measure, runs: int, is_open: bool) -> Counterexample:
    needed = f"{target.condition} is needed."
    if not measure.runs:
        story = f"None of {count(runs, 'run')} has a value for {target.metric}; {needed}"
        return plain_example("target", story)
    value = measure.statistic(target.statistic)
    shown = figure(value)
    if shown == figure(target.bound):
        shown = f"{value:.15g}"
    if is_open:
        shown += f" (standard error {measure.deviation / math.sqrt(measure.runs):.2g})"
    worst, seed = measure.least if target.wants_above else measure.most
    story = f"The {target.statistic} of {target.metric} is {shown}"
    story += f", over {count(measure.runs, 'run')}"
    if measure.runs < runs:
        story += " with a value"
    story += f" (seed {seed} gave {figure(worst)}); {needed}"
    if is_open:
        story += f" {_TOO_CLOSE}"
    if is_open and worst == value:
        extreme = "min" if target.wants_above else "max"
        story += f" To ask it of every run, write `{extreme} {target.metric} {target.condition}`."
    return replace(plain_example("target", story), seed=seed, case=str(seed))


def _skipped(item: Item, reason: str) -> Item:
    return replace(item, outcome="skipped", message=reason)
