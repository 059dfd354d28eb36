"""What reports say of one AM: each broken constraint once, across all states and seeds."""

import re
from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from pytest_fcl.report.model import Item, Report

LOADS = "loads"
_EXAMPLES = 3
_PLACE_OR_CODE = re.compile(r"\d+|\n.*", re.DOTALL)


class Example(Struct, kw_only=True):
    code: str
    story: str
    state: str = ""
    seed: int | None = None
    parameters: dict[str, bool | int | float | str | None] = {}
    lines: list[int] = []


class Finding(Struct, kw_only=True):
    """A broken constraint or target."""

    slug: str
    sentence: str
    generic: bool
    examples: list[Example]
    formula: str | None = None
    failed_runs: int = 0
    runs: int = 0

    @property
    def gist(self) -> tuple[object, ...]:
        """Equal for the same failure, whatever the code looks like."""
        faults = {_PLACE_OR_CODE.sub("", each.story) for each in self.examples if self.generic}
        targets = [each.story for each in self.examples if each.code == "target"]
        return self.slug, self.failed_runs, sorted(faults), targets


class Verdict(Struct, kw_only=True):
    findings: list[Finding]
    passed: list[str] = []
    undecided: list[str] = []
    """Both hold slugs."""
    runs: int = 0
    metrics: dict[str, dict[str, float | None]] = {}
    behaviour: str = ""
    missing_names: list[str] = []
    warnings: list[str] = []
    """For the person and not the model: what weakens a pass."""

    @property
    def valid(self) -> bool:
        return bool(self.passed) and not (self.findings or self.undecided)

    @property
    def rank(self) -> tuple[int, ...]:
        """The higher, the nearer to valid."""
        generic = sum(finding.generic for finding in self.findings)
        return len(self.passed), -generic, -sum(finding.failed_runs for finding in self.findings)


def merge(reports: Sequence[Report]) -> Verdict:
    """The first report is that of the spec's own seeds, and gives the metrics."""
    by_slug: dict[str, list[Item]] = defaultdict(list)
    for report in reports:
        for item in report.items:
            by_slug[item.slug].append(item)
    outcomes = {slug: {item.outcome for item in items} for slug, items in by_slug.items()}
    failed = [slug for slug in by_slug if "failed" in outcomes[slug]]
    passed = [slug for slug in by_slug if outcomes[slug] == {"passed"}]
    return Verdict(
        findings=[_finding(by_slug[slug]) for slug in failed],
        passed=passed,
        undecided=sorted(by_slug.keys() - {*failed, *passed}),
        runs=sum(sum(report.runs.values()) for report in reports),
        metrics=reports[0].metrics,
        behaviour=reports[0].behaviour,
        missing_names=sorted({name for report in reports for name in report.missing_names}),
        warnings=[
            *dict.fromkeys(warning for report in reports for warning in report.warnings),
            *filter(None, map(_vacuous, by_slug.values())),
        ],
    )


def _vacuous(items: list[Item]) -> str | None:
    reasons = [item.coverage and item.coverage.vacuous for item in items]
    return f"Vacuous pass: {items[0].constraint} ({reasons[0]})" if all(reasons) else None


def _finding(items: list[Item]) -> Finding:
    failed = [item for item in items if item.outcome == "failed"]
    examples: dict[str, Example] = {}
    for item in failed:
        for violation in item.violations:
            example = Example(
                code=violation.code,
                story=violation.story,
                state=item.state,
                seed=violation.seed,
                parameters=violation.parameters,
                lines=list(dict.fromkeys(filter(None, [violation.line, *violation.lines]))),
            )
            examples.setdefault(violation.code, example)
    return Finding(
        slug=failed[0].slug,
        sentence=failed[0].constraint,
        generic=failed[0].kind == "generic",
        examples=list(examples.values())[:_EXAMPLES],
        formula=failed[0].formula,
        failed_runs=sum(item.failed_runs for item in failed),
        runs=sum(item.runs for item in items),
    )
