"""What an experiment keeps of each loop."""

from collections import defaultdict

from msgspec import Struct

from pytest_fcl.report.model import Report
from pytest_fcl.vibe.feedback_loop import Result
from pytest_fcl.vibe.verdict import means_of


class Evaluation(Struct, frozen=True, kw_only=True):
    """How an AM does on seeds that no loop has seen."""

    pass_rate: float
    metrics: dict[str, float]
    """Means over the initial states that have the metric."""


class Outcome(Struct, frozen=True, kw_only=True):
    model: str
    feedback: str
    prompt: str
    repeat: int
    folder: str
    result: Result
    evaluation: Evaluation | None
    """None if no reply held code."""

    @property
    def valid(self) -> bool:
        return self.result.ending == "valid"

    @property
    def variant(self) -> tuple[str, str, str]:
        return self.model, self.feedback, self.prompt


def evaluate(report: Report, runs: int) -> Evaluation:
    """`runs` were asked for in each initial state. Those that a timeout cancelled did not pass."""
    planned = sum(max(made, runs) for made in report.runs.values())
    pass_rate = sum(report.passed_runs.values()) / planned
    return Evaluation(pass_rate=pass_rate, metrics=means_of(report.metrics.values()))


def by_variant(outcomes: list[Outcome]) -> dict[tuple[str, str, str], list[Outcome]]:
    groups: dict[tuple[str, str, str], list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        groups[outcome.variant].append(outcome)
    return dict(groups)
