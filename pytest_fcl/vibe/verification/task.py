"""What the loop asks of its child process, and what that answers."""

from statistics import fmean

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


class MeasuredRun(Struct, kw_only=True):
    seed: int
    swept: dict[str, bool | int | float | str | None]
    """The parameters that differ between the runs."""
    metrics: dict[str, float | None]


class Measurement(Struct, kw_only=True):
    """How an AM does on some seeds, run by run."""

    runs: dict[str, list[MeasuredRun]]
    """By initial state, in the order of the seeds."""
    worst: list[list[str]]
    """The course of the run that is worst by the goal."""

    def values(self, metric: str) -> dict[str, list[float | None]]:
        return {
            state: [run.metrics.get(metric) for run in runs] for state, runs in self.runs.items()
        }

    def means(self, metric: str) -> dict[str, float]:
        """By initial state, over the runs that have the metric."""
        means = {}
        for state, values in self.values(metric).items():
            known = [value for value in values if value is not None]
            if known:
                means[state] = fmean(known)
        return means


class Answer(Struct, kw_only=True):
    reports: list[Report] = []
    measurement: Measurement | None = None
    """None if its runs broke a constraint. The last report then tells how."""
    errors: list[Error] = []
    runs_to_keep: list[str] = []
    changed_case: str | None = None
    """The case of a kept run that now goes another way."""
