"""The page of a run of the feedback loop: each attempt, its change and its evidence."""

import difflib
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from pytest_fcl.report.html import ReportView, render
from pytest_fcl.report.model import Report

_PLOT_TOP, _PLOT_HEIGHT = 28, 130
_MOST_LABELS = 12


@dataclass(frozen=True, kw_only=True)
class Round:
    iteration: int
    """0 is the AM that the user gave."""
    source: str | None
    """None if the reply had no code."""
    outcome: str
    valid: bool
    fixed: list[str] = field(default_factory=list)
    broke: list[str] = field(default_factory=list)
    reports: dict[str, Report] = field(default_factory=dict)
    """All the evidence, by what its runs were: `own seeds`."""
    feedback: str = ""
    """What the model was sent after this attempt."""
    tokens: int | None = None
    seconds: float | None = None
    goal_value: float | None = None
    kept: bool = False
    """It became the best AM so far."""

    @property
    def runs(self) -> int:
        reports = self.reports.values()
        searched = sum(report.search_runs for report in reports)
        return searched + sum(sum(report.runs.values()) for report in reports)


@dataclass(frozen=True, kw_only=True)
class Story:
    spec: str
    origin: str
    """Who replied."""
    ending: str
    prompt: str
    goal: tuple[str, str] | None
    """A metric, and `minimize` or `maximize`."""
    chosen: int | None
    """The iteration whose AM was delivered."""
    rounds: list[Round]


class Point(NamedTuple):
    left: float
    """In percent of the plot's width."""
    top: int
    value: float
    round: Round
    is_labelled: bool


def loop_page(story: Story) -> str:
    goal_values = [(one, one.goal_value) for one in story.rounds if one.goal_value is not None]
    failures = [(one, float(_failed_items(one))) for one in story.rounds if one.reports]
    return render(
        "loop.html.jinja",
        story=story,
        goal_points=_plot(story, goal_values),
        failure_points=_plot(story, failures),
        changes=_changes(story.rounds),
        view_of=ReportView,
    )


def _failed_items(attempt: Round) -> int:
    items = (item for report in attempt.reports.values() for item in report.items)
    return len({(item.state, item.slug) for item in items if item.outcome == "failed"})


def _plot(story: Story, values: list[tuple[Round, float]]) -> list[Point]:
    if len(values) < 2:
        return []
    low, high = min(value for _, value in values), max(value for _, value in values)
    first, attempts = story.rounds[0].iteration, len(story.rounds)
    every = 1 + (attempts - 1) // _MOST_LABELS
    points = []
    for attempt, value in values:
        place = attempt.iteration - first
        depth = (high - value) / (high - low) if high > low else 0.5
        left = round(100 * (place + 0.5) / attempts, 1)
        top = round(_PLOT_TOP + depth * _PLOT_HEIGHT)
        points.append(Point(left, top, value, attempt, is_labelled=place % every == 0))
    return points


def _changes(rounds: list[Round]) -> dict[int, tuple[int, list[str]]]:
    """By iteration: the attempt that it started from, and the lines of a unified diff."""
    changes = {}
    base: Round | None = None
    for attempt in rounds:
        if attempt.source is None:
            continue
        if base and base.source is not None:
            lines = difflib.unified_diff(
                base.source.split("\n"), attempt.source.split("\n"), lineterm="", n=2
            )
            changes[attempt.iteration] = base.iteration, list(islice(lines, 2, None))
        # Once there is a best AM, each attempt sets out from that one.
        if attempt.kept or not (base and base.kept):
            base = attempt
    return changes
