"""The assignments behind a violation, and the lines of the AM that made them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from pytest_fcl.logic.arrays import Array
from pytest_fcl.logic.demands import Demand
from pytest_fcl.logic.formula import Ensemble, Removed
from pytest_fcl.logic.trace import Trace
from pytest_fcl.logic.violation import Stay
from pytest_fcl.logic.wording import some_of

Blame = Callable[[Any, int], int | None]
"""From a component's id and a step's number to the line that assigned it."""

_MOST_STAYS = 6
_MOST_ROWS = 5000


class Scene(NamedTuple):
    """What an explanation spoke of."""

    first: int
    last: int
    example: int
    """The step whose values it quoted."""
    is_window: bool
    subject: int | None
    """A row of the component that it is about."""


def stays_behind(demand: Demand, scene: Scene, blame: Blame | None) -> list[Stay]:
    """Those of the components that the demand is about, or else everyone's."""
    trace, first, last, example = demand.points.trace, scene.first, scene.last, scene.example
    asked = [demand.node, *demand.guards, *(binder.domain for binder in demand.binders)]
    parts = [part for node in asked for part in node.walk()]
    named = {part.name for part in parts if isinstance(part, Ensemble)}
    if not named and not any(isinstance(part, Removed) for part in parts):
        # An attribute is the result of the assignment before it.
        start = int(trace.run_starts[trace.runs_of(first)])
        first, last, example = (max(start, step - 1) for step in (first, last, example))
        last = last if scene.is_window else first

    rows = [int(one[0]) for one in demand.points.rows.values()]
    for cast in (rows, [] if scene.subject is None else [scene.subject]):
        stays = []
        for row in cast:
            who = "It was" if rows == [row] else f"{trace.id_of(row)} was"
            stays += _stays_of(trace, who, row, first, last, blame)
        if stays:
            return stays
    present = trace.living(example, example)
    in_use = any(trace.ensembles.get(name, trace.nobody).contains(present).any() for name in named)
    if in_use or not scene.is_window:
        first = last = example
    return _stays_of_all(trace, first, last, named, blame)


class _Assigned(NamedTuple):
    step: int
    id: Any
    ensemble: str
    group: str
    line: int | None


def _assignments(trace: Trace, rows: Array, blame: Blame | None) -> Iterator[_Assigned]:
    for name, roster in trace.ensembles.items():
        for row, instance in zip(*roster.places(rows), strict=True):
            step, id = trace.number_of(trace.table.steps[row]), trace.id_of(row)
            group = trace.schema.ensembles[name].group_of(roster.names and roster.names[instance])
            yield _Assigned(step, id, name, group, blame(id, step) if blame else None)


def _stays_of(
    trace: Trace, who: str, row: int, first: int, last: int, blame: Blame | None
) -> list[Stay]:
    """Where one component was in those of these steps in which it lived."""
    table, life = trace.table, trace.table.lives[row]
    first = max(first, table.births[life])
    steps = np.arange(first, min(last, table.deaths[life], first + _MOST_ROWS) + 1)
    stays: list[Stay] = []
    latest: dict[tuple[str, str, int | None], int] = {}
    for one in sorted(
        _assignments(trace, steps + (row - table.steps[row]), blame), key=lambda a: a.step
    ):
        key = one.ensemble, one.group, one.line
        if key in latest and (stay := stays[latest[key]]).steps[1] == one.step - 1:
            stays[latest[key]] = Stay(who, one.group, (stay.steps[0], one.step), one.line)
        elif len(stays) < _MOST_STAYS:
            latest[key] = len(stays)
            stays.append(Stay(who, one.group, (one.step, one.step), one.line))
    return stays


def _stays_of_all(
    trace: Trace, first: int, last: int, named: set[str], blame: Blame | None
) -> list[Stay]:
    """Where everyone was, by group and line. The `named` ensembles come first, then the fullest."""
    crowd = max(1, len(trace.living(first, first)), len(trace.living(last, last)))
    rows = trace.living(first, min(last, first + _MOST_ROWS // crowd))
    alike: dict[tuple[str, str, int | None], list[_Assigned]] = defaultdict(list)
    for one in _assignments(trace, rows, blame):
        alike[one.ensemble, one.group, one.line].append(one)
    ranked = sorted(alike.values(), key=lambda some: (some[0].ensemble not in named, -len(some)))
    stays = []
    for some in ranked[:_MOST_STAYS]:
        ids, steps = list(dict.fromkeys(one.id for one in some)), [one.step for one in some]
        who = f"{some_of(ids)} {'was' if len(ids) == 1 else 'were'}"
        who = who if first == last else "Over these steps, components were"
        stays.append(Stay(who, some[0].group, (min(steps), max(steps)), some[0].line))
    return stays
