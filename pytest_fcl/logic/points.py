"""Where a formula is read: at a step, with a living component for each of its variables."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from pytest_fcl.logic.arrays import Array, distinct, distinct_tuples, offsets_of, ranges
from pytest_fcl.logic.formula import Reach
from pytest_fcl.logic.trace import Trace


@dataclass(frozen=True, eq=False)
class Points:
    """Many such places at once."""

    trace: Trace
    index: Array | slice
    """The steps. Consecutive ones may be a slice, so that columns are read without a copy."""
    rows: Mapping[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        index = self.index
        return int(index.stop - index.start) if isinstance(index, slice) else len(index)

    @cached_property
    def steps(self) -> Array:
        index = self.index
        return np.arange(index.start, index.stop) if isinstance(index, slice) else index

    def take(self, chosen: Array, variables: Iterable[str] | None = None) -> Self:
        if isinstance(self.index, slice):
            steps = chosen + self.index.start if self.index.start else chosen
        else:
            steps = self.index.take(chosen)
        names = self.rows if variables is None else variables
        return type(self)(self.trace, steps, {name: self.rows[name].take(chosen) for name in names})

    def where(self, truths: Array) -> Self:
        return self.take(np.flatnonzero(truths))

    def one(self, index: int) -> Self:
        return self.take(np.array([index]))

    def binding(self, variable: str, rows: Array) -> Self:
        return type(self)(self.trace, self.index, {**self.rows, variable: rows})

    def shifted(self, by: Array | int, variables: Iterable[str]) -> Self:
        rows = {name: self.rows[name] + by for name in variables}
        return type(self)(self.trace, self.steps + by, rows)

    def projected(self, variables: frozenset[str]) -> tuple[Self, Array]:
        """The distinct points that are left with only these variables, and where each one went."""
        columns = [self.rows[name] for name in sorted(variables)] or [self.steps]
        examples, places = distinct_tuples(columns)
        return self.take(examples, variables), places

    def lives(self, variable: str) -> Array:
        return self.trace.table.lives.take(self.rows[variable])

    def edge(self, reach: Reach) -> Any:
        """The farthest step in reach of each point, or one number for all of them."""
        trace = self.trace
        ends = (
            trace.run_starts if reach.past else trace.run_ends if reach.final else trace.last_steps
        )
        edge = ends[trace.runs_of(self.index)]
        for name in reach.components:
            if reach.past:
                edge = np.maximum(edge, trace.table.births.take(self.lives(name)))
            else:
                edge = np.minimum(edge, trace.table.deaths.take(self.lives(name)))
        return edge

    def window(self, reach: Reach, length: float | Array = np.inf) -> tuple[Array, Array]:
        """The nearest `length` steps in reach: the first of them, and the one after the last."""
        edge, steps = self.edge(reach), self.steps
        limit = np.clip(length, 0, self.trace.length).astype(np.intp)
        if reach.past:
            stops = steps + 1 if reach.inclusive else steps
            return np.maximum(stops - limit, edge), stops
        starts = np.minimum(steps if reach.inclusive else steps + 1, edge + 1)
        return starts, np.minimum(starts + limit, edge + 1)

    def spread(self, variables: frozenset[str], starts: Array, stops: Array) -> "Spread":
        """Points that hold each range of steps in a row, following these variables' components."""
        if not variables or not len(self):
            first, stop = (int(starts.min()), int(stops.max())) if len(self) else (0, 0)
            rows = {name: self.rows[name] for name in variables}
            return Spread(Points(self.trace, slice(first, stop), rows), -first)
        if len(variables) == 1:
            examples, groups = distinct(self.lives(*variables))
        else:
            examples, groups = distinct_tuples([self.lives(name) for name in sorted(variables)])
        firsts, ends = starts[examples], stops[examples]
        np.minimum.at(firsts, groups, starts)
        np.maximum.at(ends, groups, stops)
        owners, steps = ranges(firsts, ends - firsts)
        ages = {name: self.rows[name][examples] - self.steps[examples] for name in variables}
        rows = {name: age.take(owners) + steps for name, age in ages.items()}
        shifts = offsets_of(ends - firsts)[:-1] - firsts
        return Spread(Points(self.trace, steps, rows), shifts.take(groups))


@dataclass(frozen=True)
class Spread:
    points: Points
    shift: Array | int
    """For each original point: what turns one of its steps into an index of `points`."""
