"""Puts the results of the initial states together as the report, and gives its verdict."""

import math
from collections import Counter
from collections.abc import Iterable
from hashlib import blake2b, sha256

from msgspec import Struct

from pytest_fcl.am.worker.tracer import INCOMPLETE
from pytest_fcl.errors import printable
from pytest_fcl.figures import count
from pytest_fcl.report.model import (
    Am,
    ArchitectureCoverage,
    Error,
    ErrorKind,
    FallbackUse,
    Item,
    Move,
    Report,
    Search,
    Spread,
)
from pytest_fcl.spec.specification import Spec
from pytest_fcl.verifier.evidence import highest_failure_rate
from pytest_fcl.verifier.job import Job, Plan
from pytest_fcl.verifier.sample import Sample
from pytest_fcl.verifier.tally import Measure, Tally
from pytest_fcl.verifier.verdicts import unrun_item

_AM_VARIES = (
    "warning: The AM acted differently on the same seed, so these results may not repeat. It must "
    "not depend on the time, or on a random generator that it makes without a seed."
)


class StateSummary(Struct, kw_only=True):
    """What the runs of an initial state leave, apart from its items. It travels as JSON."""

    name: str
    runs: int
    clean_runs: int
    sample_runs: int
    is_exact: bool
    decisions: int
    fallbacks: int
    spreads: dict[str, Spread | None]
    assignments: dict[str, int]
    moves: list[tuple[str, str, int]]
    arcs: list[tuple[int, int]]
    missing_names: list[str]
    behaviour: str
    confinement: list[str]
    search: Search | None
    warnings: list[str] = []


class StateResult(Struct):
    items: list[Item]
    summary: StateSummary | None
    error: Error | None = None
    """What stopped the runs."""

    @property
    def errors(self) -> list[Error]:
        if self.error:
            return [self.error]
        is_simulated = any(item.kind == "generic" for item in self.items)
        kind: ErrorKind = "spec" if is_simulated else "trace"
        unjudged = [item for item in self.items if item.outcome == "error"]
        return [Error(kind=kind, message=item.message) for item in unjudged]


def broken_off(job: Job, plan: Plan, error: Error) -> StateResult:
    reason = "Undecided: an error stopped the runs."
    items = [unrun_item(plan, requirement, "skipped", reason) for requirement in job.requirements]
    items[0].outcome, items[0].message = "error", error.message
    return StateResult(items, None, error)


def summarise(sample: Sample, whole: Tally, search: Search | None = None) -> StateSummary:
    measured = sample.tally if sample.tally.runs else whole
    warnings = sorted(whole.warnings)
    if whole.am_varies:
        warnings.insert(0, _AM_VARIES)
    is_all_judged = whole.coverage.unreadable.keys() <= whole.advice
    return StateSummary(
        name=sample.plan.name,
        runs=whole.runs,
        clean_runs=whole.clean_runs if is_all_judged else 0,
        sample_runs=sample.tally.runs,
        is_exact=sample.is_exact,
        decisions=measured.decisions,
        fallbacks=measured.fallbacks,
        spreads=spreads_of(measured),
        assignments=dict(whole.coverage.assignments),
        moves=[(*move, times) for move, times in whole.coverage.moves.items()],
        arcs=_line_arcs(whole.arcs),
        missing_names=whole.missing_names,
        behaviour=f"{whole.behaviour:x}",
        confinement=whole.confinement or [],
        search=search,
        warnings=warnings,
    )


def spreads_of(tally: Tally) -> dict[str, Spread | None]:
    return {name: _spread(measure) for name, measure in tally.metrics.items()}


def means_of(spreads: dict[str, Spread | None]) -> dict[str, float | None]:
    return {name: spread.mean if spread else None for name, spread in spreads.items()}


def _spread(measure: Measure) -> Spread | None:
    if not measure.runs:
        return None
    return Spread(
        runs=measure.runs,
        mean=measure.statistic("mean"),
        deviation=measure.deviation,
        min=measure.statistic("min"),
        max=measure.statistic("max"),
    )


def _line_arcs(arcs: set[tuple[int, int]]) -> list[tuple[int, int]]:
    """Without the parts of conditions, which come from line 0."""
    return sorted(arc for arc in arcs if arc[0] or arc == INCOMPLETE)


def build_report(
    job: Job, items: list[Item], summaries: list[StateSummary], errors: Iterable[Error]
) -> Report:
    spec = job.spec
    behaviours = " ".join(summary.behaviour for summary in summaries)
    report = Report(
        valid=False,
        spec=printable(spec.path.name),
        spec_digest=_spec_digest(spec),
        am=_am(job, summaries),
        fallback=_fallback_use(job, summaries),
        items=items,
        metrics={summary.name: means_of(summary.spreads) for summary in summaries},
        spreads={summary.name: summary.spreads for summary in summaries},
        goals={goal.metric: "maximize" if goal.maximize else "minimize" for goal in spec.goals},
        runs={summary.name: summary.runs for summary in summaries},
        passed_runs={summary.name: summary.clean_runs for summary in summaries},
        searches={summary.name: summary.search for summary in summaries if summary.search},
        architecture_coverage=_architecture_coverage(spec, summaries),
        errors=sorted(set(errors)),
        warnings=[*map(str, spec.warnings), *job.warnings],
        behaviour=blake2b(behaviours.encode(), digest_size=16).hexdigest(),
        missing_names=sorted({name for one in summaries for name in one.missing_names}),
    )
    report.warnings += dict.fromkeys(warning for one in summaries for warning in one.warnings)
    report.warnings += _unmeasured_goals(report)
    _give_verdict(report, job, summaries)
    return report


def _spec_digest(spec: Spec) -> str:
    """A digest of the texts as they were read. The files may have changed since."""
    texts = [first.span.source.text for first in (spec.constraints or spec.targets)[:1]]
    if spec.architecture:
        texts.append(spec.architecture.components[0].span.source.text)
        texts += [module.source for module in spec.architecture.interface.modules]
    return _digest("".join(texts))


def _digest(text: str) -> str:
    return sha256(text.encode(errors="backslashreplace")).hexdigest()


def _am(job: Job, summaries: list[StateSummary]) -> Am | None:
    if not job.am:
        return None
    am = Am(name=printable(job.am.name), source=job.am.source, digest=_digest(job.am.source))
    if summaries:
        # Remote workers may differ, and only what held everywhere can be claimed.
        everywhere = set.intersection(*(set(summary.confinement) for summary in summaries))
        am.confinement = [layer for layer in summaries[0].confinement if layer in everywhere]
    arcs = {arc for summary in summaries for arc in summary.arcs}
    if arcs and INCOMPLETE not in arcs and job.settings.measure_arcs:
        from pytest_fcl.report.code_coverage import code_coverage

        am.coverage = code_coverage(am.source, arcs)
    return am


def _fallback_use(job: Job, summaries: list[StateSummary]) -> FallbackUse | None:
    file = job.settings.fallback
    if not file:
        return None
    steps = sum(summary.decisions for summary in summaries)
    fallback_steps = sum(summary.fallbacks for summary in summaries)
    return FallbackUse(
        name=printable(file.name),
        digest=_digest(file.source),
        steps=steps,
        fallback_steps=fallback_steps,
        share=fallback_steps / steps if steps else 0.0,
    )


def _architecture_coverage(spec: Spec, summaries: list[StateSummary]) -> ArchitectureCoverage:
    assignments: Counter[str] = Counter()
    moves: Counter[tuple[str, str]] = Counter()
    for summary in summaries:
        assignments.update(summary.assignments)
        moves.update({(source, target): times for source, target, times in summary.moves})
    return ArchitectureCoverage(
        ensembles={name: assignments[name] for name in spec.schema.ensembles},
        moves=[Move(source=a, target=b, count=times) for (a, b), times in sorted(moves.items())],
    )


def _unmeasured_goals(report: Report) -> list[str]:
    measured = report.metric_names
    unmeasured = [name for name in report.goals if measured and name not in measured]
    return [
        f"warning: No run reported the metric `{name}`, which is a goal." for name in unmeasured
    ]


def _give_verdict(report: Report, job: Job, summaries: list[StateSummary]) -> None:
    subject = report.am.name if report.am else report.items[0].state
    if report.fallback:
        subject = f"{subject} with the fallback {report.fallback.name}"
    if job.is_excerpt:
        subject = f"{subject} (an excerpt)"
    deciding = [item for item in report.items if item.decides]
    outcomes = Counter(item.outcome for item in deciding)
    items, runs = count(len(deciding), "item"), count(sum(report.runs.values()), "run")
    passed = f"{outcomes['passed']:,} of {items} passed, in {runs}"
    culprit = "that is not the AM's" if report.am else "in what was recorded"
    if outcomes["failed"]:
        verdict = f"{subject} is not valid: {outcomes['failed']:,} of {items} failed, in {runs}."
    elif report.errors:
        verdict = f"No verdict on {subject}: an error {culprit} got in the way."
    elif job.is_selection:
        verdict = f"No verdict on {subject}: {passed} picked with --fcl-case."
    elif not deciding or outcomes["passed"] < len(deciding):
        verdict = f"No verdict on {subject}: {passed}."
    elif report.am and _tests_nothing(deciding):
        report.tests_nothing = True
        verdict = f"{subject} is not valid: in {runs}, it put no constraint to the test."
    else:
        report.valid = True
        verdict = f"{subject} is valid: {passed}."
        if report.am:
            verdict += f" {_risk(summaries, has_shares=any(item.share for item in deciding))}"
        searched = report.search_runs
        if searched:
            verdict += f" The search found none in {count(searched, 'more run')}."
    if job.is_excerpt:
        verdict += f" {_left_open(deciding)}"
    report.verdict = printable(verdict)


def _left_open(items: list[Item]) -> str:
    counts = {item.slug: item.coverage.left_open for item in items if item.coverage}
    each = ", ".join(f"{slug} {number:,}" for slug, number in counts.items() if number)
    if not each:
        return "It leaves no obligation open."
    return f"It leaves {count(sum(counts.values()), 'obligation')} open ({each})."


def _tests_nothing(items: list[Item]) -> bool:
    coverages = [item.coverage for item in items if item.coverage]
    return bool(coverages) and not any(coverage.tested for coverage in coverages)


def _risk(summaries: list[StateSummary], has_shares: bool) -> str:
    """What a pass leaves open, for the constraints that every run must meet."""
    sizes = [summary.sample_runs for summary in summaries if not summary.is_exact]
    if not sizes:
        return "There is no chance in them, so other seeds give the same."
    runs = count(min(sizes), "run")
    if len(set(sizes)) > 1:
        runs += " or more"
    if len(summaries) > 1:
        runs += " of each initial state"
    if len(sizes) < len(summaries):
        runs += " that has chance in it"
    one_in = math.floor(1 / highest_failure_rate(min(sizes)))
    none = "Shares aside, no violation" if has_shares else "No violation"
    if one_in < 2:
        return f"{none} in {runs} says little of how often one comes."
    return f"{none} in {runs}, so fewer than 1 in {one_in:,} fail (95% confidence)."
