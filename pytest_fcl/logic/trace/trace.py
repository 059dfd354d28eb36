"""A recorded run, or several, as arrays."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.arrays import NO_INDEXES, Array, joined, ranges
from pytest_fcl.logic.language.schema import Schema
from pytest_fcl.logic.trace.cells import as_array
from pytest_fcl.logic.trace.census import Census, Roster
from pytest_fcl.logic.trace.clock import Form, spell_time
from pytest_fcl.logic.trace.columns import (
    Column,
    Columns,
    ColumnSource,
    Piece,
    assemble,
    length_of,
    picked,
)
from pytest_fcl.logic.trace.labels import Labels
from pytest_fcl.logic.trace.validation import NO_STEPS


def name_step(step: int) -> str:
    return f"Step {step + 1}"


def _cells(values: Any) -> Array | list[Any]:
    return values if type(values) is list else np.asanyarray(values)


class Members(NamedTuple):
    """The components of one set, step by step."""

    rows: Array | range
    """In the census."""
    attributes: ColumnSource = Columns()
    """Its places are those of `rows`."""
    sizes: Array | None = None
    """By step, if they are known."""


@dataclass(eq=False, repr=False, kw_only=True)
class Trace:
    """Make one with `from_steps`, `from_columns`, `from_table` or `read`.

    Steps count from 0 through all the runs, final states included.
    """

    schema: Schema
    run_starts: Array
    """The first step of each run, and then the number of all steps."""
    signals: ColumnSource
    finals: Sequence[int] = ()
    """The steps that are final states."""
    census: Census = field(default_factory=Census.empty)
    members: dict[str, Members] = field(default_factory=dict)
    ensembles: dict[str, Roster] = field(default_factory=dict)
    latest_steps: Array | None = None
    """In a log, for each row of the census, the step whose signals are its attributes."""
    has_ensembles: bool = True
    """False if no step even says that its ensembles are empty."""
    aliases: ColumnSource = field(default_factory=Columns)
    times: Array | None = None
    """In microseconds, for each step. Within a run they never decrease."""
    time_form: Form = "seconds"
    locate: Callable[[int], str] = name_step
    """Where a step stands in the file or table that it was read from."""

    def __post_init__(self) -> None:
        self.length = int(self.run_starts[-1])
        self.run_ends: Array = self.run_starts[1:] - 1
        self.last_steps: Array = self.run_ends - np.isin(self.run_ends, self.finals)
        """For each run, its last step that is not a final state."""
        self.populations = {
            name: Roster(self.census, self.length, members.rows, sizes=members.sizes)
            for name, members in self.members.items()
        }
        self.labels = Labels()
        self._later_steps: dict[float, Array] = {}
        self._columns: dict[tuple[str, str], Column] = {}

    # The readers build a Trace, so each is imported where it is called.

    @staticmethod
    def from_steps(steps: Iterable[Mapping[str, Any]], schema: Schema | None = None) -> "Trace":
        """Steps in the trace format, after an optional `{"schema": ...}`."""
        from pytest_fcl.logic.trace.steps import trace_of_steps

        return trace_of_steps(steps, schema)

    @staticmethod
    def from_runs(runs: Sequence[Sequence[Mapping[str, Any]]], schema: Schema) -> "Trace":
        """Runs of the adaptation loop, to be judged at once. Nothing is checked or copied."""
        from pytest_fcl.logic.trace.builder import trace_of_runs

        return trace_of_runs(runs, schema)

    @staticmethod
    def from_columns(columns: Mapping[str, Any]) -> "Trace":
        """Plain signals: for each name, an array or a list with a value for each step."""
        given = {name: _cells(values) for name, values in columns.items()}
        length = length_of(given)
        if not length:
            raise TraceError(NO_STEPS)
        signals = Columns()
        for name, values in given.items():
            signals.add_column(name, values)
        schema = Schema(values=signals.fields)
        return Trace(schema=schema, run_starts=np.array([0, length]), signals=signals)

    @staticmethod
    def from_table(table: Any, time: str | None = None) -> "Trace":
        """A DataFrame of pandas or Polars, an Arrow table, or a dict of columns.

        Each row is a step, in the order of the column `time`.
        """
        from pytest_fcl.logic.log.declaration import Log, trace_of_rows
        from pytest_fcl.logic.log.rows import rows_of_table

        return trace_of_rows(rows_of_table(table), Log(time))

    @staticmethod
    def read(
        path: str | os.PathLike[str], schema: Schema | None = None, time: str | None = None
    ) -> "Trace":
        """A file in the trace format, which must fit the schema, or a table with a time column."""
        from pytest_fcl.logic.log.declaration import Log, trace_of_rows
        from pytest_fcl.logic.log.formats import read_recording

        recording = read_recording(Path(path), schema)
        if isinstance(recording, Trace):
            return recording
        return trace_of_rows(recording, Log(time))

    @property
    def lengths(self) -> Array:
        """The steps of each run, without its final state."""
        return np.asarray(self.last_steps + 1 - self.run_starts[:-1])

    @cached_property
    def _runs(self) -> Array:
        return np.repeat(np.arange(len(self.run_ends)), np.diff(self.run_starts))

    def runs_of(self, steps: Array | slice | int) -> Any:
        """The run of each step; plain 0 in a trace of one run, which spares an array."""
        return self._runs[steps] if len(self.run_ends) > 1 else 0

    def number_of(self, step: int) -> int:
        """A step as users count it: from 1, in its own run."""
        return int(step - self.run_starts[self.runs_of(step)]) + 1

    @cached_property
    def rising_times(self) -> Array:
        """The times, moved so that each run starts when the one before it ends."""
        assert self.times is not None
        if len(self.run_ends) == 1:
            return self.times
        gaps = np.diff(self.times, prepend=0)
        gaps[self.run_starts[:-1]] = 0
        return np.cumsum(gaps)

    def first_steps_after(self, microseconds: float) -> Array:
        """For each step, the first whose time is more than this much later."""
        if microseconds not in self._later_steps:
            later = np.searchsorted(self.rising_times, self.rising_times + microseconds, "right")
            self._later_steps[microseconds] = later
        return self._later_steps[microseconds]

    def time_of(self, step: int) -> str | None:
        """A step's time, as messages give it."""
        if self.times is None:
            return None
        return spell_time(int(self.times[step]), self.time_form)

    @cached_property
    def nobody(self) -> Roster:
        """A set that no step lists."""
        return Roster(self.census, self.length, NO_INDEXES)

    def signal(self, path: str) -> Column:
        if ("signal", path) not in self._columns:
            self._columns["signal", path] = assemble(self.signals.pieces(path), self.length)
        return self._columns["signal", path]

    def alias(self, name: str) -> Column:
        """A named component's id, in the steps where that is not its name."""
        if ("alias", name) not in self._columns:
            self._columns["alias", name] = assemble(self.aliases.pieces(name), self.length)
        return self._columns["alias", name]

    def attribute(self, path: str) -> Column:
        if ("attribute", path) not in self._columns:
            self._columns["attribute", path] = self._attribute(path)
        return self._columns["attribute", path]

    def _attribute(self, path: str) -> Column:
        census = self.census
        if path == "id":
            ids = census.ids[census.life_codes]
            if len(ids) and type(ids[0]) is int:
                ids = as_array(ids.tolist())
            return Column(ids, sources=census.lives)
        if self.latest_steps is not None:
            return self.signal(path).through(self.latest_steps)
        return assemble(self._attribute_pieces(path), len(census))

    def attribute_at(self, path: str, rows: Array) -> Column:
        """Of a few rising rows. It spares a long trace the work of making the whole column."""
        if path == "id" or self.latest_steps is not None or ("attribute", path) in self._columns:
            return self.attribute(path).through(rows)
        steps = np.unique(self.census.steps_of(rows))
        return picked(self._attribute_pieces(path, steps), rows)

    def signal_at(self, path: str, steps: Array) -> Column:
        """Of a few rising steps."""
        return picked(self.signals.pieces(path, steps), steps)

    def _attribute_pieces(self, path: str, steps: Array | None = None) -> list[Piece]:
        """Their places are rows. They have those of these steps, or else all."""
        pieces: list[Piece] = []
        for name, (listed, attributes, _) in self.members.items():
            rows = np.asarray(listed)
            among = None
            if steps is not None:
                _, among = ranges(*self.populations[name].extents(steps, None))
            given = [(rows[places], part) for places, part in attributes.pieces(path, among)]
            pieces += given
            is_parameter = path in self.schema.components[name].parameters
            if is_parameter and sum(len(part) for _, part in given) < len(rows):
                if among is not None:
                    rows = rows[among]
                left_out = np.setdiff1d(rows, joined([places for places, _ in given]))
                pieces.append((left_out, np.full(len(left_out), None)))
        return pieces

    def id_of(self, row: int) -> Any:
        return self.census.ids[self.census.life_codes[self.census.lives[row]]]

    def living(self, first: int, last: int) -> Array:
        """The rows of all the components in these steps."""
        steps = np.arange(first, last + 1)
        return joined([roster.members(steps)[1] for roster in self.populations.values()])
