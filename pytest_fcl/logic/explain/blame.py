"""Groups the causes of a failed claim into stays, with the lines of the AM that assigned them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from pytest_fcl.logic.arrays import Array, distinct_tuples, joined, stretches
from pytest_fcl.logic.batch.points import Points
from pytest_fcl.logic.explain.causes import Cause, Link, causes_behind
from pytest_fcl.logic.explain.violation import Stay
from pytest_fcl.logic.language.claims import Claim
from pytest_fcl.logic.language.values import plain, spell
from pytest_fcl.logic.trace.trace import Trace

Blame = Callable[[Any, int], int | None]
"""From a component's id and a step's number to the line that assigned it."""

_MOST_STAYS = 6
_MOST_PLACES = 3


def stays_behind(claim: Claim, points: Points, example: int, blame: Blame | None) -> list[Stay]:
    """The claim fails at the points. `example` is the number of the step that its story quotes."""
    return _stays(points.trace, causes_behind(claim, points), example, blame)


class _Place(NamedTuple):
    ensemble: str
    instance: str | None
    line: int | None


def _stays(trace: Trace, causes: list[Cause], example: int, blame: Blame | None) -> list[Stay]:
    """Of one component, in the order of time; of several, by place, the commonest first."""
    alike: dict[tuple[Link, bool, bool], list[Cause]] = defaultdict(list)
    for cause in causes:
        alike[cause.link, bool(cause.wanted), cause.is_unwanted].append(cause)
    stays: list[Stay] = []
    told = np.zeros(0, np.intp)
    # Unwanted members come before missing ones: they are fewer, and so say more.
    for kind in sorted(alike, key=lambda kind: (kind[0], not kind[2], not kind[1])):
        group = alike[kind]
        rows = np.setdiff1d(joined([cause.rows for cause in group]), told)
        told = np.union1d(told, rows)
        is_single = len(np.unique(trace.census.lives[rows])) == 1
        if is_single and kind[0] >= Link.ATTRIBUTE:
            rows = np.union1d(_stay_up_to(trace, int(rows[0])), rows)
        places = _places(trace, rows, blame)
        if is_single:
            parts = [
                (place, np.arange(first, last + 1))
                for place, some in places.items()
                for first, last in stretches(some)
            ]
            parts.sort(key=lambda part: part[1][0])
        if not is_single or len(parts) > _MOST_STAYS:
            parts = sorted(places.items(), key=lambda part: -len(part[1]))[:_MOST_PLACES]
        stays += [_stay(trace, place, some, group, example) for place, some in parts]
        wanted = _distinct(cause.wanted for cause in group)
        if wanted and not parts:
            steps = joined([cause.steps for cause in group])
            span = trace.number_of(steps.min()), trace.number_of(steps.max())
            stays.append(Stay(components=(), steps=span, wanted=wanted))
    return stays[:_MOST_STAYS]


def _stay_up_to(trace: Trace, row: int) -> Array:
    """The rows in which a component had been in this row's ensemble without a break."""
    census = trace.census
    rows = np.arange(row - (census.steps[row] - census.births[census.lives[row]]), row + 1)
    roster = next(one for one in trace.ensembles.values() if one.contains(rows[-1:])[0])
    return rows[np.flatnonzero(~roster.contains(rows)).max(initial=-1) + 1 :]


def _places(trace: Trace, rows: Array, blame: Blame | None) -> dict[_Place, Array]:
    """These rising rows, by where they were assigned."""
    found = {}
    for name, roster in trace.ensembles.items():
        members, instances = roster.places(rows)
        lines = np.zeros(len(members), int)
        if blame:
            numbers = map(trace.number_of, trace.census.steps[members])
            lines[:] = [line or 0 for line in map(blame, map(trace.id_of, members), numbers)]
        examples, places = distinct_tuples([instances, lines])
        for place, example in enumerate(examples):
            instance = roster.names[instances[example]] if roster.names else None
            found[_Place(name, instance, int(lines[example]) or None)] = members[places == place]
    return found


def _stay(trace: Trace, place: _Place, rows: Array, causes: list[Cause], example: int) -> Stay:
    census, ensembles = trace.census, trace.schema.ensembles
    own = ensembles[place.ensemble]
    steps = census.steps[rows] - census.steps[rows[0]] + trace.number_of(census.steps[rows[0]])
    quoted = example - (causes[0].link >= Link.ATTRIBUTE)
    nearest = np.abs(steps - quoted).argmin()
    return Stay(
        components=tuple(census.ids[np.unique(census.codes[rows])].tolist()),
        ensemble=place.ensemble,
        group=own.group_of(place.instance),
        is_ambiguous=sum(one.group == own.group for one in ensembles.values()) > 1,
        steps=(int(steps.min()), int(steps.max())),
        times=len(rows),
        line=place.line,
        example=(str(trace.id_of(rows[nearest])), int(steps[nearest])),
        parameters=_parameters(trace, rows[nearest : nearest + 1]),
        wanted=_distinct(cause.wanted for cause in causes),
        wanted_groups=_distinct(cause.wanted_group for cause in causes),
        is_unwanted=causes[0].is_unwanted,
    )


def _parameters(trace: Trace, row: Array) -> dict[str, str]:
    names = [
        name
        for set_name, one in trace.schema.components.items()
        if one.parameters and trace.populations.get(set_name, trace.nobody).contains(row)[0]
        for name in one.parameters
    ]
    values = {name: plain(trace.attribute(name).at(row)[0]) for name in names}
    return {name: spell(value) for name, value in values.items() if value is not None}


def _distinct(names: Iterator[str | None]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, names)))
