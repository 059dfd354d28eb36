"""What the reports on one AM say together: each constraint once, over all states and seeds."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from pytest_fcl.figures import figure
from pytest_fcl.report.model import Counterexample, Item, Report, plain_example
from pytest_fcl.spec.specification import GENERIC_CONSTRAINTS


@dataclass(frozen=True)
class Requirement:
    """A constraint, an advice or a target, with its item from each initial state and report."""

    items: list[Item]

    @property
    def slug(self) -> str:
        return self.items[0].slug

    @property
    def sentence(self) -> str:
        return self.items[0].constraint

    @property
    def kind(self) -> str:
        return self.items[0].kind

    @property
    def is_met(self) -> bool:
        return all(item.outcome == "passed" for item in self.items)

    @property
    def runs(self) -> int:
        return sum(item.runs for item in self.items)

    @property
    def failed_runs(self) -> int:
        return sum(item.failed_runs for item in self.items if item.violations or item.share)

    @property
    def slack(self) -> str:
        """For a share or a target, its figure in the initial state that has the least to spare."""
        rates = [item.rate.observed for item in self.items if item.share and item.rate]
        if rates:
            return f" [held in {min(rates):.1%} of runs]"
        gaps = [
            (abs(item.observed - item.bound), item.observed)
            for item in self.items
            if item.observed is not None and item.bound is not None
        ]
        return f" [it is {figure(min(gaps)[1])}]" if gaps else ""

    @property
    def rate(self) -> str:
        """How often it fails, worded to follow its sentence."""
        if self.violations and self.violations[0][1].searched_runs is not None:
            return " [fails in rare runs, which a search has found]"
        return f" [fails in {self.failed_runs:,} of {self.runs:,} runs]" if self.failed_runs else ""

    @property
    def violations(self) -> list[tuple[Item, Counterexample]]:
        """One of each kind. A share or a target that is undecided has one too."""
        found = [(item, violation) for item in self.items for violation in item.violations]
        by_key: dict[str, tuple[Item, Counterexample]] = {}
        for item, violation in sorted(found, key=lambda pair: bool(pair[1].follows_from)):
            by_key.setdefault(violation.key or violation.code, (item, violation))
        return list(by_key.values())

    @property
    def is_consequence(self) -> bool:
        """Each of its violations came after a generic fault in the same run."""
        return all(violation.follows_from for _, violation in self.violations)

    @property
    def failure(self) -> Hashable:
        """Equal for the same failure, whatever the code looks like."""
        keys = frozenset(violation.key for _, violation in self.violations)
        return self.slug, self.failed_runs, keys, tuple(item.observed for item in self.items)


@dataclass(frozen=True)
class Verdict:
    reports: list[Report]
    """On the spec's own seeds, and then on fresh ones."""

    @cached_property
    def requirements(self) -> list[Requirement]:
        by_slug: dict[str, list[Item]] = defaultdict(list)
        for report in self.reports:
            for item in report.items:
                by_slug[item.slug].append(item)
        return [Requirement(items) for items in by_slug.values()]

    @property
    def valid(self) -> bool:
        return all(report.valid for report in self.reports)

    @property
    def tests_nothing(self) -> bool:
        return self.reports[-1].tests_nothing

    @property
    def broken(self) -> list[Requirement]:
        return [one for one in self._deciding if one.violations]

    @property
    def met(self) -> list[Requirement]:
        return [one for one in self._deciding if one.is_met]

    @property
    def has_unchecked(self) -> bool:
        return len(self.broken) + len(self.met) < len(self._deciding)

    @property
    def unheeded_advice(self) -> list[Requirement]:
        return [one for one in self.requirements if one.kind == "advice" and one.violations]

    @property
    def runs(self) -> int:
        return sum(sum(report.runs.values()) for report in self.reports)

    @property
    def goal_value(self) -> float | None:
        """The goal's mean on the spec's seeds, which are the same for all attempts."""
        report = self.reports[0]
        return means_of(report.metrics.values()).get(next(iter(report.goals), ""))

    @property
    def rank(self) -> tuple[int, ...]:
        """The higher, the nearer to valid."""
        generic = sum(one.kind == "generic" for one in self.broken)
        failed_runs = sum(one.failed_runs for one in self.broken)
        return not self.tests_nothing, len(self.met), -generic, -failed_runs

    @property
    def new_cases(self) -> list[str]:
        """The failing runs that are not among the spec's own, as `STATE:CASE`."""
        cases = []
        for report in self.reports:
            is_fresh = report is not self.reports[0]
            for item in report.failures:
                if item.share or any(one.code == "target" for one in item.violations):
                    continue  # these fail on a sample, and not in a run
                names = [one.case for one in item.violations if one.seed is None or is_fresh]
                if is_fresh:
                    names += map(str, item.failed_seeds)
                cases += [f"{item.state_slug}:{name}" for name in names if name]
        return cases

    @property
    def vacuous(self) -> dict[str, str]:
        """By sentence: why a constraint never asked for anything."""
        found = {}
        for requirement in self._deciding:
            reasons = [item.coverage and item.coverage.vacuous for item in requirement.items]
            if all(reasons):
                found[requirement.sentence] = str(reasons[0])
        return found

    @property
    def warnings(self) -> list[str]:
        """For the person and not the model: what weakens a pass."""
        told = dict.fromkeys(warning for report in self.reports for warning in report.warnings)
        vacuous = [f"Vacuous pass: {sentence} ({why})" for sentence, why in self.vacuous.items()]
        return [*told, *vacuous]

    @property
    def _deciding(self) -> list[Requirement]:
        return [one for one in self.requirements if one.kind != "advice"]


def means_of(rows: Iterable[Mapping[str, float | None]]) -> dict[str, float]:
    """Each metric's mean, over the runs or the initial states that have it."""
    values: dict[str, list[float]] = defaultdict(list)
    for row in rows:
        for name, value in row.items():
            if value is not None:
                values[name].append(value)
    return {name: fmean(known) for name, known in values.items()}


def verdict_without_code(why: str) -> Verdict:
    item = Item(
        state="",
        state_slug="",
        constraint=GENERIC_CONSTRAINTS["loads"],
        slug="loads",
        kind="generic",
        outcome="failed",
        runs=0,
        failed_runs=0,
        message=why,
        violations=[plain_example("no-code", why)],
    )
    return Verdict([Report(valid=False, items=[item], metrics={})])
