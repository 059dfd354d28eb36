"""One iteration's outcome, and how it compares with those before it."""

from collections.abc import Sequence

from msgspec import Struct

from pytest_fcl.vibe.examiner import Batch, Joined
from pytest_fcl.vibe.verdict import Finding, Verdict


class Change(Struct, frozen=True):
    slug: str
    sentence: str
    generic: bool


class Attempt(Struct, kw_only=True):
    iteration: int
    """0 for the AM that the loop was given to start from."""
    has_code: bool
    verdict: Verdict
    joined: Joined
    """What later attempts must also pass."""
    confirmation: Batch | None = None
    telling_seeds: list[str] = []
    fixed: list[Change] = []
    broke: list[Change] = []
    dead_end: str | None = None
    """Why the next iteration starts a fresh conversation."""
    seconds: float = 0
    """Of verification."""


def compare(attempt: Attempt, earlier: Sequence[Attempt]) -> tuple[list[Change], list[Change]]:
    """What it fixed and what it newly broke, against the last attempt that decided each."""
    known: dict[str, Finding | None] = {}
    for each in earlier:
        known |= dict.fromkeys(each.verdict.passed)
        known |= {finding.slug: finding for finding in each.verdict.findings}
    fixed = [finding for slug in attempt.verdict.passed if (finding := known.get(slug))]
    # No earlier attempt ran the fresh seeds, so what fails only there may have been broken before.
    failing = [] if attempt.confirmation else attempt.verdict.findings
    broke = [each for each in failing if each.slug in known and known[each.slug] is None]
    return [*map(_change, fixed)], [*map(_change, broke)]


def find_dead_end(verdict: Verdict, earlier: Sequence[Attempt]) -> str | None:
    for each in reversed(earlier):
        if _gists(verdict) == _gists(each.verdict):
            alike = verdict.runs and verdict.behaviour == each.verdict.behaviour
            return f"the same {'behaviour' if alike else 'failures'} as iteration {each.iteration}"
    return None


def _gists(verdict: Verdict) -> list[tuple[object, ...]]:
    """AMs that behave alike fail alike, so this finds both."""
    return [finding.gist for finding in verdict.findings]


def _change(finding: Finding) -> Change:
    return Change(finding.slug, finding.sentence, finding.generic)
