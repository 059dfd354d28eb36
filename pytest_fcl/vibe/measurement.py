"""How an AM does on some seeds, run by run."""

from statistics import fmean

from msgspec import Struct


class MeasuredRun(Struct, kw_only=True):
    seed: int
    swept: dict[str, bool | int | float | str | None]
    """The parameters that differ between the runs."""
    metrics: dict[str, float | None]


class Measurement(Struct, kw_only=True):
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
            if known := [value for value in values if value is not None]:
                means[state] = fmean(known)
        return means
