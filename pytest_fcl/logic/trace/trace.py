"""A recorded run, or several, as columns."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, chain, islice
from pathlib import Path
from typing import Any, Self

import numpy as np

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.arrays import NO_INDEXES, Array, joined
from pytest_fcl.logic.language.schema import Schema, read_schema_line
from pytest_fcl.logic.trace.columns import Column, assemble
from pytest_fcl.logic.trace.intake import Intake
from pytest_fcl.logic.trace.jsonl import TraceFile
from pytest_fcl.logic.trace.table import Roster

_BATCH_STEPS = 2048
"""Few enough to stay in the processor's cache while each of their columns is taken out."""


class Trace:
    """Make one with `from_steps`, `from_columns` or `read`."""

    def __init__(self, intake: Intake, run_lengths: Sequence[int] | None = None) -> None:
        self.length = intake.length
        """All the steps of all the runs, final states included."""
        self.run_starts = np.array([0, *accumulate(run_lengths or [intake.length])])
        self.run_ends = self.run_starts[1:] - 1
        is_final = np.isin(self.run_ends, intake.finals)
        self.last_steps = self.run_ends - is_final
        if is_final.sum() < len(intake.finals):
            early = np.setdiff1d(intake.finals, self.run_ends)[0]
            raise intake.refusal(early + 1, "A step follows the final state.")
        if not self.lengths.all():
            raise TraceError("The trace has no steps, so there is nothing to check.")
        self.table, self._rows = intake.table(self.run_starts)
        self.populations = {name: self._roster(rows) for name, rows in self._rows.items()}
        self.ensembles = {name: intake.roster(name, self.table) for name in intake.ensembles}
        self.schema = intake.schema or intake.inferred_schema(self.table, self.ensembles)
        self._values, self._names = intake.values, intake.names
        self._attributes = {name: listing.attributes for name, listing in intake.sets.items()}
        self._columns: dict[tuple[str, str], Column] = {}

    @classmethod
    def from_steps(cls, steps: Iterable[Mapping[str, Any]], schema: Schema | None = None) -> Self:
        """Steps in the trace format, after an optional `{"schema": ...}`."""
        if isinstance(steps, Mapping | str):
            raise TraceError(f"Expected a list of steps, not a {type(steps).__name__}.")
        rest = iter(steps)
        head = list(islice(rest, 1))
        declared = read_schema_line(head[0]) if head else None
        intake = Intake(schema or declared, lambda step: f"Step {step + 1}")
        for batch in _batches(rest if declared else chain(head, rest)):
            intake.add(batch)
        return cls(intake)

    @classmethod
    def from_runs(cls, runs: Sequence[Sequence[Mapping[str, Any]]], schema: Schema) -> Self:
        """Several runs that are judged at once, each on its own."""
        intake = Intake(schema, lambda step: f"Step {step + 1} of the runs")
        for batch in _batches(chain.from_iterable(runs)):
            intake.add(batch)
        return cls(intake, list(map(len, runs)))

    @classmethod
    def from_columns(cls, columns: Mapping[str, Any]) -> Self:
        """Plain signals: for each name, an array or a list with a value for each step."""
        intake = Intake(None, lambda step: f"Step {step + 1}")
        for index, (name, values) in enumerate(columns.items()):
            array = np.fromiter(values, object) if type(values) is list else np.asanyarray(values)
            if array.ndim != 1:
                raise TraceError(f"`{name}` must have one value for each step.")
            if index and len(array) != intake.length:
                lengths = f"{len(array)} values, and those before it have {intake.length}"
                raise TraceError(f"`{name}` has {lengths}.")
            intake.length = len(array)
            intake.values.add_array(name, array)
        return cls(intake)

    @classmethod
    def read(cls, path: str | os.PathLike[str], schema: Schema | None = None) -> Self:
        """A JSON Lines file. A given schema replaces the file's, and the file must fit it."""
        file = TraceFile(Path(path))
        intake = Intake(schema, file.locate)
        for batch in file.batches():
            intake.schema = schema or file.schema
            intake.add(batch)
        if intake.length == len(intake.finals):
            raise TraceError(f"{path}:1: The trace has no steps, so there is nothing to check.")
        return cls(intake)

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
    def nobody(self) -> Roster:
        """A set that no step lists."""
        return self._roster(NO_INDEXES)

    def signal(self, path: str) -> Column:
        if ("value", path) not in self._columns:
            self._columns["value", path] = assemble(self._values.pieces(path), self.length)
        return self._columns["value", path]

    def alias(self, name: str) -> Column:
        """A named component's id, in the steps where that is not its name."""
        return assemble(self._names.pieces(name), self.length)

    def attribute(self, path: str) -> Column:
        if ("attribute", path) not in self._columns:
            pieces: list[tuple[Array | slice, Array]] = [
                (self._rows[name][places], values)
                for name, attributes in self._attributes.items()
                for places, values in attributes.pieces(path)
            ]
            if path == "id":
                pieces = [(slice(0, len(self.table)), self.table.ids[self.table.codes])]
            self._columns["attribute", path] = assemble(pieces, len(self.table))
        return self._columns["attribute", path]

    def id_of(self, row: int) -> Any:
        return self.table.ids[self.table.codes[row]]

    def living(self, first: int, last: int) -> Array:
        """The rows of all the components in these steps."""
        steps = np.arange(first, last + 1)
        return joined([roster.members(steps)[1] for roster in self.populations.values()])

    def to_steps(self, run: int = 0, first: int = 1, last: int | None = None) -> list[Any]:
        """Some steps of a run in the trace format, with nested attributes by dotted path."""
        start, end = int(self.run_starts[run]), int(self.run_ends[run])
        steps = np.arange(start + first - 1, min(start + last - 1, end) + 1 if last else end + 1)
        result: list[Any] = [{"components": {}, "ensembles": {}, "values": {}} for _ in steps]
        for path in self._values.fields:
            _copy(self.signal(path), path, steps, [step["values"] for step in result])
        for name in self._names.fields:
            _copy(self.alias(name), name, steps, [step.setdefault("names", {}) for step in result])
        for name, roster in self.populations.items():
            owners, rows = roster.members(steps)
            components: list[dict[str, Any]] = [{} for _ in rows]
            for path in ("id", *self._attributes[name].fields):
                _copy(self.attribute(path), path, rows, components)
            for owner, component in zip(owners.tolist(), components, strict=True):
                result[owner]["components"].setdefault(name, []).append(component)
        living = self.living(steps[0], steps[-1]) if len(steps) else NO_INDEXES
        for name, roster in self.ensembles.items():
            for row, instance in zip(*roster.places(living), strict=True):
                home, key = result[self.table.steps[row] - steps[0]]["ensembles"], name
                if roster.names:
                    home, key = home.setdefault(name, {}), roster.names[instance]
                home.setdefault(key, []).append(self.id_of(row))
        if len(steps) and steps[-1] > self.last_steps[run]:
            result[-1]["final"] = True
        return result

    def _roster(self, rows: Array) -> Roster:
        return Roster(self.table, self.length, rows, np.zeros_like(rows))


def _batches(steps: Iterator[Any]) -> Iterator[list[Any]]:
    while batch := list(islice(steps, _BATCH_STEPS)):
        yield batch


def _copy(column: Column, path: str, places: Array, records: list[dict[str, Any]]) -> None:
    present = [True] * len(places) if column.present is None else column.present[places].tolist()
    for record, value, exists in zip(records, column.values[places].tolist(), present, strict=True):
        if exists:
            record[path] = value
