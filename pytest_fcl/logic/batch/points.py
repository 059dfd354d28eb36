"""Where a formula is read: at a step, with a living component for each of its variables."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from pytest_fcl.logic.arrays import Array, distinct_tuples, offsets_of, ranges, true_places
from pytest_fcl.logic.batch.counting import Ends, Hits, Ramp
from pytest_fcl.logic.language.formula import Interval, Prev, Reach
from pytest_fcl.logic.trace.trace import Trace


@dataclass(frozen=True, eq=False)
class Points:
    """Many such places at once. `rows` has each variable's components, as rows of the census."""

    trace: Trace
    index: Array | slice
    """The steps. Consecutive ones may be a slice, so that columns are read without a copy."""
    rows: Mapping[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        index = self.index
        if isinstance(index, slice):
            return int(index.stop - index.start)
        return len(index)

    @cached_property
    def steps(self) -> Array:
        index = self.index
        if isinstance(index, slice):
            return np.arange(index.start, index.stop)
        return index

    def take(self, chosen: Array, variables: Iterable[str] | None = None) -> Points:
        if isinstance(self.index, slice):
            steps = chosen + self.index.start if self.index.start else chosen
        else:
            steps = self.index.take(chosen)
        names = self.rows if variables is None else variables
        return Points(self.trace, steps, {name: self.rows[name].take(chosen) for name in names})

    def where(self, truths: Array) -> Points:
        if isinstance(self.index, slice) and not self.rows:
            return Masked(self, truths)
        return self.take(true_places(truths))

    def one(self, index: int) -> Points:
        return self.take(np.array([index]))

    def binding(self, variable: str, rows: Array) -> Points:
        return Points(self.trace, self.index, {**self.rows, variable: rows})

    def shifted(self, by: Array | int, variables: Iterable[str]) -> Points:
        rows = {name: self.rows[name] + by for name in variables}
        return Points(self.trace, self.steps + by, rows)

    def earlier(self, node: Prev) -> Points:
        """Where `prev` reads: so many steps back, but not before the run or a life began."""
        began = self.edge(Reach(node.free, past=True))
        return self.shifted(np.maximum(began - self.steps, -node.steps), node.free)

    def projected(self, variables: frozenset[str]) -> tuple[Points, Array]:
        """The distinct points that are left with only these variables, and where each one went."""
        columns = [self.rows[name] for name in sorted(variables)] or [self.steps]
        examples, places = distinct_tuples(columns)
        return self.take(examples, variables), places

    @property
    def runs(self) -> Array:
        return np.broadcast_to(self.trace.runs_of(self.index), len(self))

    def count_by_run(self) -> Array:
        """How many of them lie in each run."""
        runs = len(self.trace.run_ends)
        if runs == 1:
            return np.array([len(self)])
        return np.bincount(self.trace.runs_of(self.index), minlength=runs)

    def lives(self, variable: str) -> Array:
        return np.take(self.trace.census.lives, self.rows[variable])

    def edge(self, reach: Reach) -> Any:
        """Where the run or a life ends the reach of each point, or one number for all of them."""
        trace = self.trace
        ends = trace.run_ends if reach.final else trace.last_steps
        if reach.past:
            ends = trace.run_starts
        edge = ends[trace.runs_of(self.index)]
        for name in reach.components:
            if reach.past:
                edge = np.maximum(edge, trace.census.births.take(self.lives(name)))
            else:
                edge = np.minimum(edge, trace.census.deaths.take(self.lives(name)))
        return edge

    def window(self, reach: Reach, length: float | Array = np.inf) -> tuple[Ends, Ends]:
        """The nearest `length` steps in reach: the first of them, and the one after the last.

        A reach with an interval takes no length.
        """
        if reach.interval and reach.interval.timed:
            return self._timed_window(reach, reach.interval)
        skipped = int(not reach.inclusive)
        if reach.interval:
            skipped = min(reach.interval.low, self.trace.length)
            length = float(reach.interval.high + 1 - reach.interval.low)
        far = skipped + np.clip(length, 0, self.trace.length).astype(np.intp)
        if reach.past:
            edge = self.edge(reach)
            return self._moved(1 - far, edge, None), self._moved(1 - skipped, edge, None)
        edge = self.edge(reach) + 1
        return self._moved(skipped, None, edge), self._moved(far, None, edge)

    def _timed_window(self, reach: Reach, interval: Interval) -> tuple[Array, Array]:
        """Steps that share a time are on the side of the present step that their order says."""
        edge = self.edge(reach)
        if reach.past:
            starts = self._first_step_after(-interval.high - 1)
            stops = self._first_step_after(-interval.low)
            low, high = edge, self.steps + reach.inclusive
        else:
            starts = self._first_step_after(interval.low - 1)
            stops = self._first_step_after(interval.high)
            low, high = self.steps + (not reach.inclusive), edge + 1
        return starts.clip(low, high), stops.clip(low, high)

    def _first_step_after(self, microseconds: float) -> Array:
        """For each point, the first step whose time is more than this much after the point's."""
        times = self.trace.rising_times
        if math.isinf(microseconds):
            return np.full(len(self), len(times) if microseconds > 0 else 0)
        if len(self) > len(times) // 4:  # then it pays to look up every step, once
            return self.trace.first_steps_after(microseconds)[self.index]
        return np.searchsorted(times, times[self.index] + microseconds, "right")

    def _moved(self, by: Any, low: Any, high: Any) -> Ends:
        """Each step moved, but no further than the one limit that is given."""
        if isinstance(self.index, slice) and len(self) and not any(map(np.ndim, (by, low, high))):
            high = self.trace.length if high is None else high
            return Ramp(int(self.index.start + by), len(self), int(low or 0), int(high))
        steps: Array = self.steps + by
        return steps.clip(low, high, out=steps)

    def over(self, reach: Reach, length: float | Array = np.inf) -> Spread:
        """The steps of each point's window."""
        return self.spread(reach.components, *self.window(reach, length))

    def spread(self, variables: frozenset[str], starts: Ends, stops: Ends) -> Spread:
        """Points for all the steps in these ranges, with the same components for the variables.

        Ranges that overlap, and have the same components, share their points.
        """
        if not variables or not len(self):
            first, stop = (int(starts.min()), int(stops.max())) if len(self) else (0, 0)
            rows = {name: self.rows[name] for name in variables}
            stretch = Points(self.trace, slice(first, stop), rows)
            return Spread(stretch, _shifted(starts, -first), _shifted(stops, -first), -first)
        starts, stops = np.asarray(starts), np.asarray(stops)
        examples, groups = distinct_tuples([self.lives(name) for name in sorted(variables)])
        firsts, ends = starts[examples], stops[examples]
        np.minimum.at(firsts, groups, starts)
        np.maximum.at(ends, groups, stops)
        owners, steps = ranges(firsts, ends - firsts)
        ages = {name: self.rows[name][examples] - self.steps[examples] for name in variables}
        rows = {name: age.take(owners) + steps for name, age in ages.items()}
        shifts = (offsets_of(ends - firsts)[:-1] - firsts).take(groups)
        return Spread(Points(self.trace, steps, rows), starts + shifts, stops + shifts, shifts)


class Masked(Points):
    """Some of a stretch of steps. They are listed only when something needs the list."""

    stretch: Points
    mask: Array

    def __init__(self, stretch: Points, mask: Array) -> None:
        vars(self).update(trace=stretch.trace, rows={}, stretch=stretch, mask=mask)

    def __len__(self) -> int:
        return self._size

    @cached_property
    def _size(self) -> int:
        return int(np.count_nonzero(self.mask))

    @cached_property
    def index(self) -> Array | slice:
        return self.stretch.take(true_places(self.mask)).index


@dataclass(frozen=True)
class Spread:
    """Each original point's range of steps, as a range of `points`."""

    points: Points
    starts: Ends
    stops: Ends
    shifts: Array | int
    """What to add to a step in a range to get its index in `points`."""

    def narrowed(self, starts: Ends, stops: Ends) -> Spread:
        """To these ranges of steps, each of which lies in the range that it replaces."""
        return replace(
            self, starts=_shifted(starts, self.shifts), stops=_shifted(stops, self.shifts)
        )

    def covered(self) -> Array:
        """The indexes of the points that lie in any of the ranges."""
        size = len(self.points) + 1
        depth = np.bincount(self.starts, minlength=size) - np.bincount(self.stops, minlength=size)
        return np.flatnonzero(np.cumsum(depth[:-1]))

    def covered_points(self) -> Points:
        return self.points.take(self.covered())

    def covered_by(self, mask: Array) -> Points:
        """The points that lie in any of the chosen ranges, all of which slide."""
        assert isinstance(self.starts, Ramp)
        assert isinstance(self.stops, Ramp)
        # Seen from a point, the ranges that hold it are a sliding range too.
        first = Ramp(1 - self.stops.first, len(self.points), 0, len(mask))
        stop = Ramp(1 - self.starts.first, len(self.points), 0, len(mask))
        return self.points.where(Hits(mask).any(first, stop))


def _shifted(ends: Ends, by: Array | int) -> Ends:
    if isinstance(by, np.ndarray):
        return np.asarray(np.add(ends, by))
    return ends + by if by else ends
