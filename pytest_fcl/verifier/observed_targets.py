"""Judges targets on the values that recorded runs hold."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import msgspec
import numpy as np

from pytest_fcl.errors import TraceError, did_you_mean
from pytest_fcl.figures import count, figure
from pytest_fcl.logic.language.schema import in_any_case
from pytest_fcl.logic.language.values import spell
from pytest_fcl.logic.trace.trace import Trace
from pytest_fcl.report.failure_text import failure_message
from pytest_fcl.report.model import Item, plain_example
from pytest_fcl.spec.specification import Target


@dataclass
class Observations:
    """The values of a target's metric: the cells of a column, or one for each saved run."""

    size: int = 0
    sums: list[float] = field(default_factory=list)
    least: tuple[float, str] = (math.inf, "")
    most: tuple[float, str] = (-math.inf, "")
    """These two are a value and its place in a file."""
    files: int = 0
    """How many files have the metric."""
    is_signal: bool = False

    def read(self, metric: str, trace: Trace, file: str) -> None:
        path = in_any_case(metric, trace.schema.values)
        if path in trace.schema.values:
            steps, values = _numbers(trace, path)
            self.is_signal = True
            self._take(values, [trace.locate(steps[step]) for step in _extremes(values)])
        elif metric in trace.schema.metrics:
            value = trace.schema.metrics[metric]
            self._take([] if value is None else [value], [file, file])
        elif trace.schema.is_table:
            hint = did_you_mean(metric, trace.schema.values)
            raise TraceError(f"{file} has no column `{metric}`, which a target reads.{hint}")

    def add(self, other: "Observations") -> None:
        self.size += other.size
        self.sums += other.sums
        self.least = min(self.least, other.least)
        self.most = max(self.most, other.most)
        self.files += other.files
        self.is_signal |= other.is_signal

    def _take(self, values: list[float], places: list[str]) -> None:
        self.files += 1
        if values:
            self.size += len(values)
            self.sums.append(math.fsum(values))
            self.least = min(self.least, (min(values), places[0]))
            self.most = max(self.most, (max(values), places[1]))

    def statistic(self, name: str) -> float:
        mean = math.fsum(self.sums) / self.size
        return {"mean": mean, "min": self.least[0], "max": self.most[0]}[name]


def _numbers(trace: Trace, path: str) -> tuple[list[int], list[float]]:
    """The steps in which a signal has a value, and those values."""
    column = trace.signal(path)
    steps = np.arange(trace.length)
    if column.present is not None:
        steps = np.flatnonzero(column.present)
    given = zip(steps.tolist(), column.values[steps].tolist(), strict=True)
    pairs = [(step, value) for step, value in given if value is not None]
    for step, value in pairs:
        if type(value) not in (int, float) or not math.isfinite(value):
            problem = f"`{path}` is {spell(value)}, but a target needs a finite number."
            raise TraceError(f"{trace.locate(step)}: {problem}")
    return [step for step, _ in pairs], [value for _, value in pairs]


def _extremes(values: list[float]) -> Iterable[int]:
    """The indices of the least value and of the greatest."""
    if not values:
        return ()
    return values.index(min(values)), values.index(max(values))


def judged_target(item: Item, target: Target, seen: Observations, files: int) -> Item:
    item = msgspec.structs.replace(item, runs=files, violations=[], observed=None, message="")
    if seen.files < files or not (seen.is_signal or files > 1):
        reason = "it speaks of a sample of runs, and a single one is none"
        if seen.files < files:
            reason = f"{count(files - seen.files, 'file')} did not record `{target.metric}`"
        item.outcome, item.decides, item.message = "skipped", False, f"Left out: {reason}."
        return item
    item.outcome, item.decides = "passed", True
    story = f"No value of {target.metric} was observed"
    if seen.size:
        item.observed = seen.statistic(target.statistic)
        if target.is_met_by(item.observed):
            return item
        worst, place = seen.least if target.wants_above else seen.most
        story = f"The {target.statistic} of {target.metric} is {item.observed:.12g}"
        story += f", over {count(seen.size, 'value')} ({place} has {figure(worst)})"
    story += f"; {target.condition} is needed."
    item.outcome, item.violations = "failed", [plain_example("target", story)]
    item.message = failure_message(item, [])
    return item
