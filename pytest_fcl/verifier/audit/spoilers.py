"""The ways to spoil an AM's decisions. They come from the ADSL, and are told in its words."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from random import Random
from typing import Any, Literal, NamedTuple

from pytest_fcl.adaptation.calls import Call
from pytest_fcl.adaptation.case import Spoil
from pytest_fcl.am.messages import Given, Made
from pytest_fcl.figures import count
from pytest_fcl.logic.language.values import spell
from pytest_fcl.spec.specification import Architecture, Attribute, Ensemble, Range

Extent = Literal["always", "sometimes", "late", "one", "last", "instance"]

_EXTENTS: dict[Extent, str] = {
    "always": "in every step",
    "sometimes": "one time in ten",
    "late": "in the last quarter of a run",
    "one": "but only one of them in a run",
    "last": "but only the last of them that the AM assigns in each step",
}
_SOMETIMES = 0.1
_LATE = 0.75
_DELAYS = (1, 3)
_FACTORS = {"halved": 0.5, "doubled": 2}
_UNBOUNDED = Range(-math.inf, math.inf)
_MOST_SUBSTITUTES = 4
"""For one ensemble. Their number would otherwise grow with the square of the ensembles."""


class Decision(NamedTuple):
    """A `Made` with names for its parts."""

    component: Any
    group: Any
    line: int
    parameters: dict[str, Given] | None


class _History:
    """What a change may know of one component in one run."""

    def __init__(self, random: Random) -> None:
        self.random = random
        self.meant: deque[Decision] = deque(maxlen=max(_DELAYS))
        """The AM's earlier decisions, the latest last."""
        self.last_given: Decision | None = None
        """The last one that the simulator got."""
        self._draw: float | None = None

    def pick(self, groups: list[str]) -> str:
        """At random, but the same again while the groups stay the same."""
        if self._draw is None:
            self._draw = self.random.random()
        return groups[int(self._draw * len(groups))]


class Change(NamedTuple):
    """What happens to a decision."""

    clause: str
    apply: Callable[[Decision, Call, _History], Decision | None]
    """It gives None if this decision cannot be changed so."""
    ensemble: str | None = None
    """Only decisions for this ensemble are changed. None for all."""
    draws: bool = False


def _swap(substitute: str, meant: Decision, call: Call, history: _History) -> Decision | None:
    """If the substitute is the same ensemble, another instance is taken."""
    groups = [
        group
        for group, (ensemble, _) in call.groups.items()
        if ensemble == substitute and group != meant.group
    ]
    if not groups:
        return None
    return _moved(meant, history.pick(groups), call)


def scatter(meant: Decision, call: Call, history: _History) -> Decision | None:
    return _moved(meant, history.random.choice(list(call.groups)), call)


def _freeze(meant: Decision, call: Call, history: _History) -> Decision | None:
    return history.last_given


def _delay(steps: int, meant: Decision, call: Call, history: _History) -> Decision | None:
    if not history.meant:
        return None
    return history.meant[-min(steps, len(history.meant))]


def _scale(parameter: Attribute, factor: float, meant: Decision, *_: object) -> Decision | None:
    value = (meant.parameters or {})[parameter.path]
    if isinstance(value, int | float):
        value = (value,)
    if not isinstance(value, tuple):
        return None
    scaled = _nearest_allowed([entry * factor for entry in value], parameter)
    return _set(parameter, scaled, meant)


def _set(parameter: Attribute, value: Given, meant: Decision, *_: object) -> Decision:
    return meant._replace(parameters={**(meant.parameters or {}), parameter.path: value})


def _moved(meant: Decision, group: str, call: Call) -> Decision | None:
    """Another ensemble's parameters get middling values. None if one of them has no such value."""
    old_ensemble, _ = call.groups[meant.group]
    ensemble, _ = call.groups[group]
    if ensemble == old_ensemble:
        return meant._replace(group=group)
    parameters = {}
    for name, declared in call.parameters.get(ensemble, {}).items():
        parameters[name] = _middling(declared)
        if parameters[name] is None and not declared.optional:
            return None
    return meant._replace(group=group, parameters=parameters or None)


def _middling(parameter: Attribute) -> Given:
    if parameter.values:
        return parameter.values[0]
    if parameter.kind == "truth":
        return False
    size = 1 if parameter.kind == "number" else parameter.length
    if not size:
        return None
    ranges = islice(cycle(parameter.ranges or [_UNBOUNDED]), size)
    middles = [(one.low + one.high) / 2 for one in ranges]
    return _nearest_allowed([one if math.isfinite(one) else 0 for one in middles], parameter)


def _nearest_allowed(numbers: list[float], parameter: Attribute) -> Given:
    ranges = cycle(parameter.ranges or [_UNBOUNDED])
    allowed = [
        float(min(max(number, one.low), one.high))
        for number, one in zip(numbers, ranges, strict=False)
    ]
    if parameter.kind == "vector":
        return tuple(allowed)
    return round(allowed[0]) if parameter.whole else allowed[0]


@dataclass(frozen=True)
class Spoiler:
    change: Change
    extent: Extent
    words: str
    """For the extent."""
    length: float = 0
    """The steps of a usual run, which say when it is late."""

    @property
    def description(self) -> str:
        return f"{self.change.clause}, {self.words}."

    @property
    def draws(self) -> bool:
        """Whether it can make two seeds of a simulator without chance differ."""
        return self.extent == "sometimes" or self.change.draws

    def start(self, seed: int) -> Spoil:
        return _SpoiledRun(self, seed).spoil


class _SpoiledRun:
    def __init__(self, spoiler: Spoiler, seed: int) -> None:
        self._change, self._extent = spoiler.change, spoiler.extent
        self._first_step = 1
        if spoiler.extent == "late":
            self._first_step += round(_LATE * spoiler.length)
        self._random = Random(f"spoiler:{seed}")
        self._histories: dict[object, _History] = defaultdict(lambda: _History(self._random))
        self._victim: object = None
        """The component, or the instance, that the change was first made for."""

    def spoil(self, call: Call, made: list[Made], step: int) -> list[Made]:
        decisions = list(map(Decision._make, made))
        given = decisions.copy()
        for place in self._places(call, decisions, step):
            given[place] = self._changed(decisions[place], call)
        for meant, decision in zip(decisions, given, strict=True):
            history = self._histories[meant.component]
            history.meant.append(meant)
            history.last_given = decision
        return list(given)

    def _changed(self, meant: Decision, call: Call) -> Decision:
        victim = meant.component
        if self._extent == "instance":
            _, victim = call.groups[meant.group]
        if self._extent in ("one", "instance") and self._victim not in (None, victim):
            return meant
        changed = self._change.apply(meant, call, self._histories[meant.component])
        # A group of an earlier step may be gone, or belong to another assignment.
        if not changed or changed.group not in call.groups:
            return meant
        if changed.group == meant.group and changed.parameters == meant.parameters:
            return meant
        self._victim = victim
        return changed

    def _places(self, call: Call, decisions: list[Decision], step: int) -> list[int]:
        """Of the decisions that are up for a change."""
        if step < self._first_step:
            return []
        places = []
        for place, decision in enumerate(decisions):
            ensemble, _ = call.groups[decision.group]
            if self._change.ensemble in (None, ensemble):
                places.append(place)
        if self._extent == "sometimes":
            return [place for place in places if self._random.random() < _SOMETIMES]
        if self._extent == "last":
            return places[-1:]
        return places


def spoilers_of(architecture: Architecture, uses: Mapping[str, int]) -> Iterator[Spoiler]:
    """`uses` counts the good AM's assignments to each ensemble."""
    for ensemble in architecture.ensembles:
        if uses.get(ensemble.name):
            for change in _changes_of(ensemble, architecture, uses):
                yield from (Spoiler(change, *extent) for extent in _EXTENTS.items())
                if ensemble.per:
                    yield Spoiler(change, "instance", f"but only for one {ensemble.per.name}")
    everyone = _members(architecture, None)
    frozen = Change(f"{everyone} keep the group that they have", _freeze)
    scattered = Change(f"{everyone} go to a random group", scatter, draws=True)
    for change in frozen, scattered:
        yield from (Spoiler(change, *extent) for extent in _EXTENTS.items())
    for steps in _DELAYS:
        clause = f"{everyone} get their group {count(steps, 'step')} late"
        yield Spoiler(Change(clause, partial(_delay, steps)), "always", _EXTENTS["always"])


def _changes_of(
    ensemble: Ensemble, architecture: Architecture, uses: Mapping[str, int]
) -> Iterator[Change]:
    name = ensemble.name
    subject = f"{_members(architecture, ensemble)} that are meant for `{name}`"
    assignments = [one for one in architecture.assignments if ensemble in one.ensembles]
    others = dict.fromkeys(other.name for one in assignments for other in one.ensembles)
    del others[name]
    for other in sorted(others, key=lambda other: -uses.get(other, 0))[:_MOST_SUBSTITUTES]:
        yield Change(f"{subject} go to `{other}`", partial(_swap, other), name, draws=True)
    if ensemble.per:
        clause = f"{subject} get the wrong {ensemble.per.name}"
        yield Change(clause, partial(_swap, name), name, draws=True)
    for parameter in ensemble.parameters:
        values = parameter.values
        if parameter.kind == "truth":
            values = values or (True, False)
        for value in values[:_MOST_SUBSTITUTES]:
            clause = f"{subject} get {spell(value)} as their `{parameter.path}`"
            yield Change(clause, partial(_set, parameter, value), name)
        if parameter.kind in ("number", "vector") and not values:
            for word, factor in _FACTORS.items():
                clause = f"{subject} get their `{parameter.path}` {word}"
                yield Change(clause, partial(_scale, parameter, factor), name)


def _members(architecture: Architecture, ensemble: Ensemble | None) -> str:
    names = dict.fromkeys(
        component.set_name
        for assignment in architecture.assignments
        if not ensemble or ensemble in assignment.ensembles
        for component in assignment.types
    )
    return " and ".join(names)
