"""The assignments behind a violation, and the lines of the AM that made them."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pytest_fcl.logic.arrays import Array, stretches
from pytest_fcl.logic.batch.due import Due
from pytest_fcl.logic.explain.violation import Stay, Steps, name_steps
from pytest_fcl.logic.explain.wording import label, some_of
from pytest_fcl.logic.language.formula import Ensemble, Removed
from pytest_fcl.logic.trace.trace import Trace

Blame = Callable[[Any, int], int | None]
"""From a component's id and a step's number to the line that assigned it."""

_MOST_STAYS = 8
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


def stays_behind(demand: Due, scene: Scene, blame: Blame | None) -> list[Stay]:
    """Those of the components that the demand is about, or else everyone's."""
    trace, first, last, example = demand.points.trace, scene.first, scene.last, scene.example
    asked = [
        demand.claim.node,
        *(guard for guard, _ in demand.claim.guards),
        *(binder.domain for binder in demand.claim.binders),
    ]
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
            who = "It was" if rows == [row] else f"{label(trace.id_of(row))} was"
            stays += _stays_of(trace, who, row, first, last, blame)
        if stays:
            return stays
    present = trace.living(example, example)
    in_use = any(trace.ensembles.get(name, trace.nobody).contains(present).any() for name in named)
    if in_use or not scene.is_window:
        first = last = example
    subject = None if scene.subject is None else str(trace.id_of(scene.subject))
    return _stays_of_all(trace, first, last, named, subject, blame)


class _Place(NamedTuple):
    ensemble: str
    instance: str | None
    line: int | None

    def stay(self, trace: Trace, who: str, steps: Steps, times: int | None = None) -> Stay:
        own = trace.schema.ensembles[self.ensemble]
        is_shared = sum(one.group == own.group for one in trace.schema.ensembles.values()) > 1
        ensemble = self.ensemble if is_shared else None
        return Stay(who, own.group_of(self.instance), steps, self.line, times, ensemble)


def _assignments(trace: Trace, rows: Array, blame: Blame | None) -> dict[_Place, list[int]]:
    """These rows, rising, by where they were assigned."""
    found = defaultdict(list)
    for name, roster in trace.ensembles.items():
        for row, instance in zip(*roster.places(np.sort(rows)), strict=True):
            line = blame and blame(trace.id_of(row), trace.number_of(trace.table.steps[row]))
            found[_Place(name, roster.names[instance] if roster.names else None, line)].append(row)
    return found


def _stays_of(
    trace: Trace, who: str, row: int, first: int, last: int, blame: Blame | None
) -> list[Stay]:
    """Where one component was, in those of these steps in which it lived."""
    table, life = trace.table, trace.table.lives[row]
    first = max(first, table.births[life])
    steps = np.arange(first, min(last, table.deaths[life], first + _MOST_ROWS) + 1)
    stays = [
        place.stay(trace, who, (trace.number_of(start), trace.number_of(end)))
        for place, rows in _assignments(trace, steps + (row - table.steps[row]), blame).items()
        for start, end in stretches(table.steps[rows])
    ]
    return sorted(stays, key=lambda stay: stay.steps)[:_MOST_STAYS]


def _stays_of_all(
    trace: Trace, first: int, last: int, named: set[str], subject: str | None, blame: Blame | None
) -> list[Stay]:
    """Where everyone was. The subject's instance and the `named` ensembles come first."""
    crowd = max(1, len(trace.living(first, first)), len(trace.living(last, last)))
    run_end = int(trace.last_steps[trace.runs_of(first)])
    last = max(first, min(last, run_end, first + _MOST_ROWS // crowd))
    steps = trace.number_of(first), trace.number_of(last)
    found = _assignments(trace, trace.living(first, last), blame)

    def rank(place: _Place) -> tuple[bool, bool, int]:
        is_own = subject is not None and place.instance == subject
        return not is_own, place.ensemble not in named, -len(found[place])

    stays = []
    for place in sorted(found, key=rank)[:_MOST_STAYS]:
        if first == last:
            ids = [label(trace.id_of(row)) for row in found[place]]
            who = f"{some_of(ids)} {'was' if len(ids) == 1 else 'were'}"
            stays.append(place.stay(trace, who, steps))
        else:
            who = f"In {name_steps(steps)}, components were{' mostly' * (len(found) > _MOST_STAYS)}"
            stays.append(place.stay(trace, who, steps, len(found[place])))
    return stays
