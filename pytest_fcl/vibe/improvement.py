"""What the model is told under `--improve`: the figures, where it loses, and what was tried."""

import difflib
from collections.abc import Sequence

from pytest_fcl import limits
from pytest_fcl.report.comparison import Difference, tell_lost
from pytest_fcl.spec.specification import Goal
from pytest_fcl.vibe.attempt import Attempt
from pytest_fcl.vibe.feedback import advice_on, listing, paragraphs, with_slack
from pytest_fcl.vibe.findings import clip
from pytest_fcl.vibe.verdict import means_of
from pytest_fcl.vibe.verification.task import Measurement

_TRIED = 6

_ASK = (
    "Make the mean of `{metric}` {direction}, and keep every requirement met. A gain counts only "
    "if it stands out from the noise, so try an idea that could matter. Start the file with a "
    "one-line comment that says what the idea is, and send it whole in one ```python code block."
)


def ask_for_better(
    attempt: Attempt, measurement: Measurement, goal: Goal, attempts: Sequence[Attempt]
) -> str:
    """The attempt is the best so far, or a candidate that was no better."""
    slack = [with_slack(one) for one in attempt.verdict.met if one.slack]
    opening = paragraphs(
        _standing(attempt),
        listing("Its means:", _means(measurement, goal), 200, most=6),
        listing("The room that it has:", slack, 200),
        listing("Its worst runs:", measurement.worst_runs, 200),
    )
    closing = paragraphs(
        advice_on(attempt.verdict),
        _what_was_tried(attempt, attempts),
        _ASK.format(metric=goal.metric, direction="higher" if goal.maximize else "lower"),
    )
    opening = clip(opening, limits.FEEDBACK_CHARACTERS - len(closing) - 2)
    room = limits.FEEDBACK_CHARACTERS - len(opening) - len(closing) - 4
    return paragraphs(opening, _table(measurement.worst_course, room), closing)


def rejection(attempt: Attempt, attempts: Sequence[Attempt]) -> str:
    """Opens the feedback on a candidate that is not valid."""
    standing = "This manager is not valid, so the one before it is still the best."
    comparison = attempt.comparison
    if comparison and comparison.is_better:
        standing = f"This manager is {tell_comparison(attempt)}, but not valid. Mend it."
    return paragraphs(standing, _what_was_tried(attempt, attempts))


def tell_difference(metric: str, difference: Difference) -> str:
    after = difference.base + difference.mean
    text = f"{metric} {after:.4g} against {difference.base:.4g}"
    if difference.lost:
        return f"{text}, but {tell_lost(difference.lost)}"
    if difference.low is None or difference.low == difference.high:
        return text
    return f"{text}, a change of {difference.low:+.3g} to {difference.high:+.3g} at 95% confidence"


def tell_comparison(attempt: Attempt) -> str:
    comparison = attempt.comparison
    assert comparison
    if comparison.difference is None:
        return f"no better (no run has a value for {comparison.metric})"
    figures = tell_difference(comparison.metric, comparison.difference)
    if comparison.is_better:
        return f"better ({figures})"
    if comparison.difference.is_certain and not comparison.difference.lost:
        return f"worse ({figures})"
    return f"no better ({figures})"


def _what_was_tried(latest: Attempt, attempts: Sequence[Attempt]) -> str:
    entries = []
    for candidate in attempts:
        bests = [one for one in attempts if one.is_kept and one.iteration < candidate.iteration]
        if bests and candidate.source and candidate is not latest:
            idea = clip(_idea(bests[-1].source or "", candidate.source), 110)
            entries.append(f"{idea} => {_fate(candidate)}")
    return listing("Tried before:", entries[-_TRIED:], 230, most=_TRIED)


def _standing(attempt: Attempt) -> str:
    if attempt.comparison is None:
        return "This manager is valid. The task is now to make it better."
    outcome = f"On the same fresh seeds as the best so far, it is {tell_comparison(attempt)}."
    if attempt.is_kept:
        return f"This manager is valid, and is now the best. {outcome}"
    return f"This manager is not kept. {outcome} Set out from the best one again."


def _fate(candidate: Attempt) -> str:
    if candidate.verdict.valid:
        return tell_comparison(candidate) if candidate.comparison else "valid"
    return " ".join(["not valid:", *(one.slug for one in candidate.verdict.broken)])


def _idea(best: str, candidate: str) -> str:
    """The first new lines, which the model was asked to open with a comment."""
    diff = difflib.unified_diff(best.split("\n"), candidate.split("\n"), n=0)
    added = [line[1:].strip() for line in list(diff)[2:] if line.startswith("+")]
    added = [line for line in added if line]
    if added and added[0].startswith("#"):
        return added[0].lstrip("# ")
    return " / ".join(added[:3]) or "no new code"


def _means(measurement: Measurement, goal: Goal) -> list[str]:
    lines = []
    for state, runs in measurement.metrics.items():
        means = means_of(runs)
        goal_first = sorted(means, key=lambda name: name != goal.metric)
        figures = [f"{name} {means[name]:.4g}" for name in goal_first]
        lines.append(f'from "{state}": {", ".join(figures) or "no metrics"}')
    return lines


def _table(course: list[list[str]], room: int) -> str:
    lines = ["The course of the worst run:", *map(" | ".join, course)]
    while len("\n".join(lines)) > room and lines:
        lines.pop()
    return "\n".join(lines) if len(lines) > 2 else ""
