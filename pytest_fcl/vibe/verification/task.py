"""What the loop asks of its child process, and what that answers."""

from msgspec import Struct

from pytest_fcl.report.model import Error, Report
from pytest_fcl.verifier.run_options import RunOptions

TASK, ANSWER, READS = "task.json", "answer.json", "reads"
"""The files in the folder that the two processes share."""


class Task(Struct, kw_only=True):
    am: str
    spec: str
    timeout: float
    cores: int
    to_verify: list[RunOptions] = []
    """In turn, for as long as the AM is valid."""
    to_measure: RunOptions | None = None
    kept_runs: list[str] = []
    """Runs from earlier verifications, which the simulator must still give."""


class Measurement(Struct, kw_only=True):
    """How an AM does on some seeds, run by run."""

    metrics: dict[str, list[dict[str, float | None]]]
    """By initial state, in the order of the seeds."""
    worst_runs: list[str]
    """By the goal, in words, the worst first."""
    worst_course: list[list[str]]

    def values(self, metric: str) -> dict[str, list[float | None]]:
        return {state: [run.get(metric) for run in runs] for state, runs in self.metrics.items()}


class Answer(Struct, kw_only=True):
    reports: list[Report] = []
    measurement: Measurement | None = None
    """None if its runs broke a constraint. The last report then tells how."""
    errors: list[Error] = []
    runs_to_keep: list[str] = []
    changed_case: str | None = None
    """The case of a kept run that now goes another way."""
