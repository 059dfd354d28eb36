"""The most extreme values that each run showed. An AM's rare branches often lie behind them."""

from collections.abc import Iterator

import numpy as np

from pytest_fcl.logic.arrays import Array
from pytest_fcl.logic.trace.trace import Trace
from pytest_fcl.spec.specification import Architecture


def extremes(architecture: Architecture, trace: Trace) -> Iterator[tuple[str, Array]]:
    """Each has a number for every run, which is the lower the more extreme."""
    steps = np.arange(trace.length)
    for name, roster in trace.populations.items():
        sizes = np.bincount(roster.members(steps)[0], minlength=trace.length)
        yield from _both_ends(f"|{name}|", sizes, steps, trace)
    attributes = (one for component in architecture.components for one in component.attributes)
    for path in dict.fromkeys(one.path for one in attributes if not one.hidden):
        column = trace.attribute(path)
        if column.values.dtype.kind in "if" and column.values.ndim == 1:
            present = slice(None) if column.present is None else column.present
            yield from _both_ends(path, column.values[present], trace.census.steps[present], trace)


def _both_ends(name: str, values: Array, steps: Array, trace: Trace) -> Iterator[tuple[str, Array]]:
    runs = np.broadcast_to(trace.runs_of(steps), len(steps))
    for end, sign in ("lowest", 1.0), ("highest", -1.0):
        least = np.full(len(trace.lengths), np.inf)
        np.fmin.at(least, runs, sign * values)
        yield f"{end} {name}", least
