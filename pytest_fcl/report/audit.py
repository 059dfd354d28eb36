"""What an audit found, as data and as text for a terminal."""

from collections.abc import Iterator

from msgspec import Struct

from pytest_fcl.figures import count
from pytest_fcl.report.comparison import Difference
from pytest_fcl.report.model import FORMAT, Error


class Survivor(Struct, kw_only=True):
    """A spoiled AM that the spec accepts."""

    description: str
    ensemble: str | None
    """Whose decisions were spoiled. None for all."""
    harmful: bool
    """The goal got worse, beyond the noise."""
    effect: str
    """In words."""
    differences: dict[str, Difference]
    """By metric: the spoiled AM minus the good one."""
    undecided: list[str] = []
    """The shares and targets that it met in its runs, but too narrowly to be sure."""
    remedy: str | None = None
    """A constraint or target, as FCDSL, that catches it and that the good AM passed."""

    @property
    def caveat(self) -> str:
        if not self.undecided:
            return ""
        return f"More runs might show that it misses {' or '.join(self.undecided)}."


class Caught(Struct, kw_only=True):
    description: str
    ensemble: str | None
    state: str | None = None
    """The first initial state that caught it. None if it put no constraint to the test."""
    constraints: list[str] = []
    """The slugs of those that it broke in its first failing runs."""
    error: str | None = None
    """What the simulator raised, if it refused the decisions."""


class Audit(Struct, kw_only=True):
    format: int = FORMAT
    verdict: str
    am: str = ""
    spec: str = ""
    goal: str | None = None
    """`minimize damage`"""
    survivors: list[Survivor] = []
    """The worst first."""
    caught: list[Caught] = []
    unchanged: int = 0
    """Spoiled AMs that changed no run."""
    catches: dict[str, int] = {}
    """By the slug of each constraint and target, how many spoiled AMs it caught."""
    idle_constraints: list[str] = []
    idle_states: list[str] = []
    """They caught nothing that the states before them let pass."""
    checked_runs: int = 0
    """The good AM's runs in which every suggested constraint held."""
    runs: int = 0
    errors: list[Error] = []

    @property
    def harmful(self) -> list[Survivor]:
        return [one for one in self.survivors if one.harmful]

    @property
    def remedies(self) -> list[str]:
        """Each once, those for the worst survivors first."""
        return list(dict.fromkeys(one.remedy for one in self.survivors if one.remedy))

    @property
    def offer(self) -> str:
        checked = (
            f"{self.am} meets each target, and kept each constraint in {self.checked_runs:,} runs"
        )
        return f"Add to the spec the remedies that say what you want. {checked}."

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.idle_constraints:
            slugs = ", ".join(self.idle_constraints)
            notes.append(f"Constraints or targets that caught nothing: {slugs}.")
        if self.idle_states:
            names = ", ".join(f'"{name}"' for name in self.idle_states)
            notes.append(
                f"Initial states that caught nothing that the earlier ones missed: {names}."
            )
        errors = [one.error for one in self.caught if one.error]
        if errors:
            cause = errors[0].partition("\n")[0]
            number = count(len(errors), "spoiled AM")
            notes.append(f"The simulator failed on {number}, which got no verdict: {cause}")
        return notes


def audit_lines(audit: Audit) -> Iterator[str]:
    harmless = [one for one in audit.survivors if not one.harmful]
    if audit.harmful:
        yield "These spoiled AMs pass all constraints, and do harm:"
        yield from _list(audit.harmful, audit.remedies)
    if harmless:
        harm = ", with no harm beyond the noise" if audit.goal else ""
        yield f"These spoiled AMs pass all constraints{harm}:"
        yield from _list(harmless, audit.remedies)
    if audit.remedies:
        yield audit.offer
        for number, remedy in enumerate(audit.remedies, 1):
            yield f"\n# Remedy {number}\n{remedy}"
        yield ""
    yield from audit.notes
    yield audit.verdict


def _list(survivors: list[Survivor], remedies: list[str]) -> Iterator[str]:
    for one in survivors:
        advice = "No remedy was found."
        if one.remedy:
            advice = f"Remedy {remedies.index(one.remedy) + 1} catches it."
        yield f"  {one.description}"
        yield f"    {one.effect} {advice}"
        if one.caveat:
            yield f"    {one.caveat}"
    yield ""
