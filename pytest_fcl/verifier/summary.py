"""Puts the items and the summaries of the initial states together as the report."""

import json
from collections import Counter
from collections.abc import Sequence
from hashlib import blake2b

from msgspec import Struct, to_builtins

from pytest_fcl.errors import printable
from pytest_fcl.report.messages import count
from pytest_fcl.report.model import Am, ArchitectureCoverage, Error, Item, Move, Report
from pytest_fcl.spec.model import Spec
from pytest_fcl.verifier.tally import Tally

_AM_VARIES = (
    "warning: The AM acted differently on the same seed, so these results may not repeat. It must "
    "not depend on the time, or on a random generator that it makes without a seed."
)


class StateSummary(Struct, kw_only=True):
    """What the runs of an initial state leave, apart from its items. It travels as JSON."""

    name: str
    runs: int
    passed_runs: int
    metrics: dict[str, float | None]
    assignments: dict[str, int]
    moves: list[tuple[str, str, int]]
    arcs: list[tuple[int, int]]
    missing_names: list[str]
    behaviour: str
    am_varies: bool
    confinement: list[str]


def summarise(name: str, sample: Tally, whole: Tally, confinement: Sequence[str]) -> StateSummary:
    measures = (sample if sample.runs else whole).metrics
    return StateSummary(
        name=name,
        runs=whole.runs,
        passed_runs=whole.passed_runs,
        metrics={key: one.statistic("mean") if one else None for key, one in measures.items()},
        assignments=dict(whole.assignments),
        moves=[(*move, times) for move, times in whole.moves.items()],
        arcs=sorted(whole.arcs),
        missing_names=sorted(whole.missing_names),
        behaviour=f"{whole.behaviour:x}",
        am_varies=whole.am_varies,
        confinement=list(confinement),
    )


def as_json(data: Struct, indent: int | None = None) -> str:
    """ASCII, so that no locale or channel can spoil it."""
    return json.dumps(to_builtins(data), indent=indent)


def unfinished_report(error: Error | None = None) -> Report:
    """Stands in the report's place from the start, so that no earlier one is taken for it."""
    verdict = "No verdict: the verification did not finish."
    return Report(
        valid=False, verdict=verdict, items=[], metrics={}, errors=[error] if error else []
    )


def build_report(
    spec: Spec,
    am: Am | None,
    items: list[Item],
    summaries: list[StateSummary],
    errors: list[Error],
    is_selection: bool,
) -> Report:
    """With `is_selection`, the runs were picked one by one, which proves nothing."""
    all_passed = bool(items) and all(item.outcome == "passed" for item in items)
    behaviours = " ".join(summary.behaviour for summary in summaries)
    report = Report(
        valid=all_passed and not errors and not is_selection,
        spec=printable(spec.path.name),
        am=am,
        items=items,
        metrics={summary.name: summary.metrics for summary in summaries},
        runs={summary.name: summary.runs for summary in summaries},
        passed_runs={summary.name: summary.passed_runs for summary in summaries},
        architecture_coverage=_architecture_coverage(spec, summaries),
        errors=errors,
        warnings=list(map(str, spec.warnings)),
        behaviour=blake2b(behaviours.encode(), digest_size=16).hexdigest(),
        missing_names=sorted({name for one in summaries for name in one.missing_names}),
    )
    if any(summary.am_varies for summary in summaries):
        report.warnings.append(_AM_VARIES)
    report.verdict = printable(_verdict(report, is_selection))
    return report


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


def _verdict(report: Report, is_selection: bool) -> str:
    subject = report.am.name if report.am else report.items[0].state
    outcomes = Counter(item.outcome for item in report.items)
    items, runs = count(len(report.items), "item"), count(sum(report.runs.values()), "run")
    if report.valid:
        return f"{subject} is valid: {len(report.items):,} of {items} passed, in {runs}."
    if outcomes["failed"]:
        return f"{subject} is not valid: {outcomes['failed']:,} of {items} failed, in {runs}."
    if report.errors:
        return f"No verdict on {subject}: an error that is not the AM's got in the way."
    runs += " picked with --fcl-case" if is_selection else ""
    return f"No verdict on {subject}: {outcomes['passed']:,} of {items} passed, in {runs}."
