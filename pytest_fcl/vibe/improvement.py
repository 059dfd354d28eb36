"""What the model is told under `--improve`: the figures, where it loses, and what was tried."""

import difflib
from collections.abc import Sequence

from pytest_fcl import limits
from pytest_fcl.logic.language.values import spell
from pytest_fcl.report.comparison import Difference, tell_lost
from pytest_fcl.spec.specification import Goal
from pytest_fcl.vibe.attempt import Attempt
from pytest_fcl.vibe.feedback import advice_on, listing, paragraphs, with_slack
from pytest_fcl.vibe.findings import clip
from pytest_fcl.vibe.verification.task import MeasuredRun, Measurement

_WORST_RUNS = 3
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
    opening = paragraphs(
        _standing(attempt),
        listing("Its means:", _means(measurement, goal), 200, most=6),
        listing("The room that it has:", _slack(attempt), 200),
        listing("Its worst runs:", _worst_runs(measurement, goal), 200),
    )
    closing = paragraphs(
        advice_on(attempt.verdict),
        _what_was_tried(attempt, attempts),
        _ASK.format(metric=goal.metric, direction="higher" if goal.maximize else "lower"),
    )
    opening = clip(opening, limits.FEEDBACK_CHARACTERS - len(closing) - 2)
    room = limits.FEEDBACK_CHARACTERS - len(opening) - len(closing) - 4
    return paragraphs(opening, _table(measurement.worst, room), closing)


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
    names = [name for runs in measurement.runs.values() for run in runs for name in run.metrics]
    means = {name: measurement.means(name) for name in dict.fromkeys([goal.metric, *names])}
    lines = []
    for state in measurement.runs:
        figures = [f"{name} {each[state]:.4g}" for name, each in means.items() if state in each]
        lines.append(f'from "{state}": {", ".join(figures) or "no metrics"}')
    return lines


def _slack(attempt: Attempt) -> list[str]:
    return [with_slack(one) for one in attempt.verdict.met if one.slack]


def _worst_runs(measurement: Measurement, goal: Goal) -> list[str]:
    losses: list[tuple[float, str]] = []
    for state, runs in measurement.runs.items():
        for run in runs:
            value = run.metrics.get(goal.metric)
            if value is not None:
                loss = -value if goal.maximize else value
                losses.append((loss, f"{goal.metric} {value:.4g}, {_name(state, run)}"))
    losses.sort(key=lambda entry: entry[0], reverse=True)
    return [text for _, text in losses[:_WORST_RUNS]]


def _name(state: str, run: MeasuredRun) -> str:
    swept = [f"{name} {spell(value)}" for name, value in run.swept.items()]
    return ", ".join([f'from "{state}"', f"seed {run.seed}", *swept])


def _table(course: list[list[str]], room: int) -> str:
    lines = ["The course of the worst run:", *map(" | ".join, course)]
    while len("\n".join(lines)) > room and lines:
        lines.pop()
    return "\n".join(lines) if len(lines) > 2 else ""
