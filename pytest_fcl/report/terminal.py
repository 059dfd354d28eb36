"""The summary at the end of a pytest run."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain

from pytest_fcl.errors import printable
from pytest_fcl.figures import count, figure, percent, significant
from pytest_fcl.report.model import ConstraintCoverage, Item, Report, Search, Spread

_VACUOUS_SHOWN = 5


def summary_lines(report: Report) -> list[str]:
    """All but the verdict, which comes last and in colour."""
    lines = [*_advice(report), *_states(report), *_fallback(report)]
    lines += [*_coverage(report), *_warnings(report)]
    for error in report.errors:
        headline = error.message.partition("\n")[0]
        lines.append(f"{error.kind.capitalize()} error: {headline}")
    return [printable(line) for line in lines]


def _states(report: Report) -> Iterator[str]:
    for state, runs in report.runs.items():
        means = [_tell_metric(*entry) for entry in report.spreads[state].items()]
        metrics = f"; mean {', '.join(means)}" if means else ""
        yield f"{state}: {report.passed_runs[state]:,} of {count(runs, 'run')} clean{metrics}"
        for item in report.items:
            if item.state == state and item.rate:
                held = percent(item.rate.observed)
                yield f"  {item.slug} held in {held} of the runs ({item.rate.interval})"
        if state in report.searches:
            yield f"  {tell_search(report.searches[state])}"


def tell_search(search: Search) -> str:
    if not search.runs:
        return "Nothing to search: there is no chance in the run."
    found = count(search.found, "failure") if search.found else "no failure"
    told = f"The search found {found} in {count(search.runs, 'run')}."
    if not search.steers_steps:
        told += (
            " It could vary little but seeds and parameters, as the simulator draws nothing after "
            "step 1 from the generator that it is handed."
        )
    return told


def _fallback(report: Report) -> Iterator[str]:
    use = report.fallback
    if use:
        steps = f"{use.fallback_steps:,} of {count(use.steps, 'step')}"
        yield f"Fell back on {use.name} in {steps} ({percent(use.share)})"


def _tell_metric(name: str, spread: Spread | None) -> str:
    if not spread:
        return f"{name} none"
    told = f"{name} {figure(spread.mean)}"
    if spread.deviation:
        told += f" (sd {figure(significant(spread.deviation, 2))})"
    return told


def _advice(report: Report) -> Iterator[str]:
    """Each piece of advice is told once, by the first initial state that did not follow it."""
    told = set()
    for item in report.items:
        if item.kind == "advice" and item.outcome == "failed" and item.slug not in told:
            told.add(item.slug)
            yield f"Advice not followed in {item.state}: {item.message}"


def _coverage(report: Report) -> Iterator[str]:
    judged: dict[str, list[tuple[Item, ConstraintCoverage]]] = {}
    for item in report.items:
        if item.coverage and item.outcome != "skipped":
            judged.setdefault(item.slug, []).append((item, item.coverage))
    if not judged:
        return
    by_constraint = list(chain.from_iterable(judged.values()))
    tested = {item.slug for item, coverage in by_constraint if coverage.tested}
    parts = [f"{len(tested)} of {count(len(judged), 'constraint')} put to the test"]
    architecture = report.architecture_coverage
    if architecture and architecture.ensembles:
        uses = architecture.ensembles.values()
        moves = count(len(architecture.moves), "distinct move")
        parts.append(f"{sum(map(bool, uses))} of {count(len(uses), 'ensemble')} used, with {moves}")
    if report.am and report.am.coverage:
        code = report.am.coverage
        lines = f"{len(code.lines) - len(code.missing_lines)} of {len(code.lines)} lines"
        branches = f"{code.branches - len(code.missing_branches)} of {code.branches} branches"
        parts.append(f"{lines} and {branches} of the AM")
    yield f"Coverage: {'; '.join(parts)}"

    vacuous = [(item, coverage.vacuous) for item, coverage in by_constraint if coverage.vacuous]
    for item, reason in vacuous[:_VACUOUS_SHOWN]:
        yield f"Vacuous pass: {item.state_slug}::{item.slug}: {reason}"
    unshown = len(vacuous) - _VACUOUS_SHOWN
    if unshown > 0:
        yield f"Vacuous passes: {unshown:,} more, which --fcl-report and --html list"


def _warnings(report: Report) -> Iterator[str]:
    reasons = Counter(item.message for item in report.items if item.outcome == "skipped")
    for reason, items in reasons.items():
        yield f"{count(items, 'item')} skipped. {reason}"
    if report.missing_names:
        names = ", ".join(report.missing_names)
        yield f"warning: The AM asked for attributes that do not exist: {names}"
    yield from report.warnings
