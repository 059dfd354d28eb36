"""Chooses the steps, components and values that a timeline shows, and reads them from a trace."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from itertools import groupby, islice
from typing import Any, TypeVar

import numpy as np

from pytest_fcl.logic.arrays import Array, joined
from pytest_fcl.logic.explain.violation import Steps
from pytest_fcl.logic.language.formula import Attribute, Ensemble, Formula, Named, Signal, Size
from pytest_fcl.logic.language.values import spell
from pytest_fcl.logic.trace.columns import Column
from pytest_fcl.logic.trace.trace import Trace

MOST_STEPS = 301
MOST_ROWS = 24
MOST_CELLS = 3_000
MOST_TRACKS = 12
MOST_OWNERS = 4
"""Tracks for one term: of so many components, instances or values."""
MOST_INSTANCES = 8
"""Beyond this, an ensemble's instances are shown as one group."""
MOST_CHARACTERS = 60

T = TypeVar("T")
Readings = list[tuple[int, int, float | str]]


class Excerpt:
    def __init__(
        self,
        trace: Trace,
        run: int,
        window: Steps | None,
        component: str | None,
        formula: Formula | None,
    ) -> None:
        self._trace, self._table = trace, trace.table
        self._nodes = list(formula.walk()) if formula else []
        self._start = int(trace.run_starts[run])
        end = int(trace.run_ends[run]) - self._start + 1
        self._window = window or (1, end)
        self.shown = _steps_around(self._window, end)
        self._steps = self._start + np.arange(self.shown[0] - 1, self.shown[1])
        self._living = trace.living(self._steps[0], self._steps[-1])
        self._suspect = [
            code for code in self._codes(self._living) if str(self._table.ids[code]) == component
        ]
        self.groups, self._group_of_row = self._assignments()
        ranked = self._ranked_components()
        self._chosen = sorted(ranked[: min(MOST_ROWS, MOST_CELLS // len(self._steps))])
        self.omitted = len(ranked) - len(self._chosen)

    def rows(self) -> Iterator[tuple[str, list[tuple[int, int, int | None]]]]:
        for code in self._chosen:
            numbers, rows = self._life(code)
            groups = [None if group < 0 else group for group in self._group_of_row[rows].tolist()]
            yield str(self._table.ids[code]), _stretches(numbers, groups)

    def tracks(self) -> Iterable[tuple[str, Readings]]:
        return dict(islice(self._tracks(), MOST_TRACKS)).items()

    def _codes(self, rows: Array) -> list[int]:
        return list(np.unique(self._table.codes[rows]).tolist())

    def _numbers(self, steps: Array) -> list[int]:
        return list((steps - self._start + 1).tolist())

    def _life(self, code: int) -> tuple[list[int], Array]:
        """The shown steps in which a component exists, and its rows."""
        rows = self._table.find(np.full(len(self._steps), code), self._steps)
        return self._numbers(self._steps[rows >= 0]), rows[rows >= 0]

    def _assignments(self) -> tuple[list[str], Array]:
        """All groups in the schema's order, so that one has the same colour in every timeline."""
        schemas = self._trace.schema.ensembles
        names = [schema.group for schema in schemas.values()]
        labels: list[str] = []
        group_of_row = np.full(len(self._table), -1)
        for name, schema in schemas.items():
            roster = self._trace.ensembles.get(name, self._trace.nobody)
            rows, instances = roster.places(self._living)
            if roster.names and len(roster.names) <= MOST_INSTANCES:
                groups = [schema.group_of(instance) for instance in sorted(roster.names)]
                group_of_row[rows] = len(labels) + np.argsort(np.argsort(roster.names))[instances]
            else:
                groups = [schema.group_of("…")]
                group_of_row[rows] = len(labels)
            suffix = f" ({name})" if names.count(schema.group) > 1 else ""
            labels += [group + suffix for group in groups]
        return labels, group_of_row

    def _ranked_components(self) -> list[int]:
        """The violation's own, then those in the constraint's ensembles, then the others."""
        trace = self._trace
        numbers = self._steps - self._start + 1
        failing = self._steps[(numbers >= self._window[0]) & (numbers <= self._window[1])]
        named = {node.name for node in self._nodes if isinstance(node, Ensemble)}
        sets = {name for one in trace.schema.ensembles.values() for name in one.members}
        involved = [roster for name, roster in trace.ensembles.items() if name in named]
        assignable = [roster for name, roster in trace.populations.items() if name in sets]
        assignable += trace.ensembles.values()
        ranked = list(self._suspect)
        for rosters, steps in (involved, failing), (assignable, failing), (assignable, self._steps):
            if rosters:
                ranked += self._codes(joined([roster.members(steps)[1] for roster in rosters]))
        return list(dict.fromkeys(ranked))

    def _tracks(self) -> Iterator[tuple[str, Readings]]:
        seen: set[object] = set()
        for node in self._nodes:
            match node:
                case Signal(path=path) if node.text not in seen:
                    seen.add(node.text)
                    column = self._trace.signal(path)
                    yield path, _readings(column, self._numbers(self._steps), self._steps)
                case Attribute(owner=owner, path=path):
                    name = owner.name if isinstance(owner, Named) else None
                    if (name, path) not in seen:
                        seen.add((name, path))
                        yield from self._attribute_tracks(name, path)
                case Size(domain=Ensemble(name=name, instance=instance)) if name not in seen:
                    seen.add(name)
                    yield from self._size_tracks(name, by_instance=instance is not None)

    def _attribute_tracks(self, name: str | None, path: str) -> Iterator[tuple[str, Readings]]:
        column = self._trace.attribute(path)
        if name:
            aliases = _readings(self._trace.alias(name), self._numbers(self._steps), self._steps)
            ids = {name, *(alias for _, _, alias in aliases)}
            owners = [self._table.code_of[one] for one in ids if one in self._table.code_of]
        else:
            rows = self._living
            if column.present is not None:
                rows = rows[column.present[rows]]
            owners = self._codes(rows)
            owners = [code for code in self._suspect if code in owners] or owners
            if len(owners) > MOST_OWNERS:
                yield from self._summary_tracks(path, self._table.steps[rows], column.values[rows])
                return
        for code in sorted(owners):
            yield f"{name or self._table.ids[code]}.{path}", _readings(column, *self._life(code))

    def _summary_tracks(
        self, path: str, steps: Array, values: Array
    ) -> Iterator[tuple[str, Readings]]:
        """For an attribute of many components: its extremes, or how many have each value."""
        places, size = steps - self._steps[0], len(self._steps)
        numbers = self._numbers(self._steps)
        if values.dtype.kind in "if":
            present = np.bincount(places, minlength=size) > 0
            for word, extreme in ("highest", np.fmax), ("lowest", np.fmin):
                column = Column(np.full(size, np.nan), present)
                extreme.at(column.values, places, values)
                yield f"{word} {path}", _readings(column, numbers, np.arange(size))
            return
        scalars = Counter(value for value in values.tolist() if isinstance(value, Hashable))
        for value, _ in scalars.most_common(MOST_OWNERS):
            counts = np.bincount(places[values == value], minlength=size)
            yield f"{path} {_reading(value)}: count", _stretches(numbers, counts.tolist())

    def _size_tracks(self, name: str, by_instance: bool) -> Iterator[tuple[str, Readings]]:
        roster = self._trace.ensembles.get(name, self._trace.nobody)
        steps = self._steps[self._steps <= self._trace.last_steps[self._trace.runs_of(self._start)]]
        terms: dict[str, Array | None] = {f"|{name}|": None}
        if by_instance and roster.names:
            suspects = [str(self._table.ids[code]) for code in self._suspect]
            chosen = [one for one in suspects if one in roster.names] or sorted(roster.names)
            terms = {
                f"|{name}[{one}]|": np.full(len(steps), roster.instance_of[one])
                for one in chosen[:MOST_OWNERS]
            }
        for term, instances in terms.items():
            yield (
                term,
                _stretches(self._numbers(steps), roster.extents(steps, instances)[1].tolist()),
            )


def _steps_around(window: Steps, end: int) -> Steps:
    """All of a short run. Of a long one, the window, or its start, with what led to it."""
    margin = max((MOST_STEPS - (window[1] - window[0] + 1)) // 2, MOST_STEPS // 10)
    first = max(1, min(window[0] - margin, end - MOST_STEPS + 1))
    return first, min(end, first + MOST_STEPS - 1)


def _readings(column: Column, numbers: list[int], places: Array) -> Readings:
    present = np.ones(len(places), bool) if column.present is None else column.present[places]
    values = map(_reading, column.values[places[present]].tolist())
    return _stretches(np.array(numbers)[present].tolist(), values)


def _reading(value: Any) -> float | str:
    if type(value) in (int, float) and abs(value) < 2**53:
        return float(value)
    return (value if isinstance(value, str) else spell(value))[:MOST_CHARACTERS]


def _stretches(numbers: list[int], values: Iterable[T]) -> list[tuple[int, int, T]]:
    """Consecutive steps with equal values, as their first step, their last and the value."""
    steps = enumerate(zip(numbers, values, strict=True))
    stretches = []
    for (_, value), members in groupby(steps, lambda step: (step[1][0] - step[0], step[1][1])):
        covered = [number for _, (number, _) in members]
        stretches.append((covered[0], covered[-1], value))
    return stretches
