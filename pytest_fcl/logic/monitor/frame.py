"""The present step, as the monitor sees it, and the lives of its components."""

from __future__ import annotations

import copy
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from operator import attrgetter
from types import CellType
from typing import Any, Literal, NoReturn

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.language.schema import Schema
from pytest_fcl.logic.language.values import plain
from pytest_fcl.logic.trace import validation
from pytest_fcl.logic.trace.clock import Clock
from pytest_fcl.logic.trace.validation import LISTS, NO_STEPS, STEP_KEYS

NOBODY: dict[Any, Any] = {}
_MALFORMED = "The step is malformed."
"""Seldom shown: `_load` asks `problem_with` to name the cause."""


class Life:
    """A component, from its birth to its removal. An id that returns starts another."""

    __slots__ = ("born", "home", "id", "last", "record")

    def __init__(self, id: Any, home: str, born: int) -> None:
        self.id, self.home, self.born = id, home, born
        self.record: dict[str, Any] = NOBODY
        """The caller's own dict, so it can be read only during the step."""
        self.last: int | None = None
        """Its last step, once it has been removed."""


Lives = tuple[Life, ...]


def of_removed(keys: Iterable[Lives]) -> Collection[Lives]:
    """The tuples in which a component has been removed."""
    return {lives: None for lives in keys for life in lives if life.last}


class UnassignedError(Exception):
    """A formula read an ensemble of a step whose assignment is yet to be made."""


class _Unassigned(dict[str, Any]):
    def get(self, *_: object) -> NoReturn:
        raise UnassignedError


UNASSIGNED = _Unassigned()


_ATTRIBUTES = (
    *("clock", "ended", "ensembles", "failure", "final", "has_ensembles", "if_timeless", "living"),
    *("memo", "names", "removals", "schema", "seen_ensembles", "seen_sets", "sets", "start_time"),
    *("strict", "time", "time_before"),
)


def _in_cell(name: str) -> Any:
    """An attribute that compiled functions see as a variable, which is faster for them."""

    def store(frame: Frame, value: object) -> None:
        frame.cells[name].cell_contents = value

    return property(attrgetter(f"_{name}.cell_contents"), store)


class Frame:
    __slots__ = (*_ATTRIBUTES, "cells", "_now", "_values", "_routine_type")
    now: int = _in_cell("now")
    values: dict[str, Any] = _in_cell("values")
    routine_type: type | Literal[False] | None = _in_cell("routine_type")
    """Values of this type need no `enter`: `dict` if the run has only signals, and else False.

    It is None once the present step has a violation or ends the run. One variable for both
    questions is faster than two.
    """

    def __init__(self, schema: Schema, strict: bool = True) -> None:
        """If it is `strict`, the schema was declared, and steps are held to it."""
        self._now, self._values, self._routine_type = CellType(0), CellType(NOBODY), CellType(None)
        self.cells = {"now": self._now, "values": self._values, "routine_type": self._routine_type}
        self.schema, self.strict = schema, strict
        self.clock = Clock()
        self.time: int | None = None
        """In microseconds, like `start_time`, which is that of step 1."""
        self.start_time: int | None = None
        self.time_before: int | None = None
        """That of the step before."""
        self.if_timeless: str | None = None
        """What to say to a first step without a time, if a constraint needs one."""
        self.names: dict[str, Any] = NOBODY
        self.living: dict[object, Life] = NOBODY
        self.sets: dict[str, list[Life]] = NOBODY
        self.ensembles: dict[str, Any] = NOBODY
        """The members as the keys of a dict; for an indexed ensemble, by instance."""
        self.memo: dict[object, Any] = {}
        """What has been worked out in this step."""
        self.seen_sets: frozenset[str] = frozenset()
        self.seen_ensembles: frozenset[str] = frozenset()
        self.has_ensembles = False
        """Some step had that key."""
        self.final = self.removals = self.ended = False
        self.failure: str | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (*_ATTRIBUTES, *self.cells)}

    def enter(self, step: Any) -> None:
        """Move on to the next step. One that is malformed is refused, and changes nothing."""
        if self.time is not None and self._tick(step):
            return
        before = self.living
        self._load(step)
        living = self.living
        self.removals = False
        for id, life in before.items():
            if living.get(id) is not life:
                life.last, life.record = self.now - 1, NOBODY
                self.removals = True
        has_more = living or before or self.names or self.time is not None
        if self.final:
            self._routine_type.cell_contents = None
        else:
            self._routine_type.cell_contents = False if has_more else dict

    def _tick(self, step: Any) -> bool:
        """The short way into a step of only signals and a time. False if that does not fit."""
        had_more = self.living or self.removals or self.names
        if had_more or self._routine_type.cell_contents is None:
            return False
        try:
            if len(step) != 2 or type(step) is not dict or type(step["values"]) is not dict:
                return False
            self._read_time(step)
        except (TypeError, KeyError, ValueError):
            return False
        self._values.cell_contents = step["values"]
        self._now.cell_contents += 1
        return True

    @contextmanager
    def preview(self, state: Any) -> Iterator[None]:
        """Look at the next step before its assignment is made, and then step back."""
        saved = self.__getstate__()
        try:
            self.clock = copy.copy(self.clock)
            self._load(state)
            self.ensembles = UNASSIGNED
            yield
        finally:
            for name, value in saved.items():
                setattr(self, name, value)

    def position(self, timed: bool) -> int:
        """The present step's time, or else its number."""
        position = self.time if timed else self.now
        assert position is not None
        return position

    def release(self) -> None:
        """Let go of the caller's dicts, which may have changed since the step."""
        self.values = self.names = NOBODY
        self.memo = {}
        for life in self.living.values():
            life.record = NOBODY

    def end(self) -> None:
        self.ended = True
        self.routine_type = None

    def fail(self) -> None:
        """A step was interrupted halfway, so no later verdict could be trusted."""
        error = sys.exception()
        cause = str(error) or type(error).__name__
        self.failure = f"The monitor stopped in step {self.now}: {cause}"
        self.routine_type = None

    def require_sound(self) -> None:
        if self.failure:
            raise TraceError(self.failure)

    def _load(self, step: Any) -> None:
        if self.ended or self.failure:
            self.require_sound()
            ending = "the final state" if self.final else "finish()"
            raise TraceError(f"Step {self.now + 1}: A step follows {ending}.")
        try:
            if not isinstance(step, dict) or not STEP_KEYS.issuperset(step):
                raise ValueError(_MALFORMED)
            values, names = step.get("values", NOBODY), step.get("names", NOBODY)
            final = "final" in step and plain(step["final"])
            if not (isinstance(values, dict) and isinstance(names, dict) and type(final) is bool):
                raise ValueError(_MALFORMED)
            living, sets = NOBODY, NOBODY
            if "components" in step:
                living, sets = self._components(step["components"])
            ensembles = {}
            for name, listed in step.get("ensembles", NOBODY).items():
                if final and listed:
                    raise ValueError(_MALFORMED)
                ensembles[name] = self._ensemble(name, listed, living)
            if final and not self.now:
                raise TraceError(NO_STEPS)
            seen_sets, seen_ensembles = self.seen_sets, self.seen_ensembles
            if sets and not seen_sets.issuperset(sets):
                seen_sets = self._with_new(seen_sets, sets)
            if ensembles and not seen_ensembles.issuperset(ensembles):
                seen_ensembles = self._with_new(seen_ensembles, ensembles)
            if "time" in step or self.time is not None:
                self._read_time(step)
            elif self.if_timeless:
                raise TraceError(self.if_timeless)
        except (TypeError, AttributeError, LookupError, ValueError) as error:
            declared = self.schema if self.strict else None
            problem = validation.problem_with(step, declared) or error
            raise TraceError(f"Step {self.now + 1}: {problem}") from None
        if type(values) is not dict:
            values = dict(values)  # or a defaultdict would make up the signals that it lacks
        self._values.cell_contents, self.names, self.final = values, names, final
        self.living, self.sets, self.ensembles = living, sets, ensembles
        self.seen_sets, self.seen_ensembles = seen_sets, seen_ensembles
        self.has_ensembles |= "ensembles" in step
        self.memo = {}
        self._now.cell_contents += 1

    def _with_new(self, seen: frozenset[str], listed: dict[str, Any]) -> frozenset[str]:
        if not self.strict:
            for name in listed.keys() - seen:
                slip = validation.misspelling(name, sorted(seen.difference(listed)))
                if slip:
                    raise ValueError(slip)
        return seen.union(listed)

    def _read_time(self, step: dict[str, Any]) -> None:
        if "time" not in step or (self.time is None and self.now):
            raise ValueError(validation.NO_TIME)
        self.time_before, self.time = self.time, self.clock.read(step["time"])
        if self.start_time is None:
            self.start_time = self.time

    def _components(self, listed: Any) -> tuple[dict[object, Life], dict[str, list[Life]]]:
        before, living, sets = self.living, {}, {}
        count = 0
        born = []
        for name, records in listed.items():
            is_unknown = self.strict and name not in self.schema.components
            if is_unknown or not isinstance(records, LISTS):
                raise ValueError(_MALFORMED)
            lives: list[Life] = []
            for record in records:
                id = record["id"]
                if type(record) is not dict or (type(id) is not str and type(id) is not int):
                    id = _unusual_id(record)
                life = before.get(id)
                if life is None or life.home != name:
                    life = Life(id, name, self.now + 1)
                    born.append(id)
                life.record = record
                living[id] = life
                lives.append(life)
            sets[name] = lives
            count += len(lives)
        if len(living) != count:
            raise ValueError(_MALFORMED)
        if born:
            _refuse_respelt(born, before)
        return living, sets

    def _ensemble(self, name: str, listed: Any, living: dict[object, Life]) -> Any:
        known = self.schema.ensembles.get(name)
        if self.strict and not known:
            raise ValueError(_MALFORMED)
        indexed = isinstance(listed, dict)
        if listed and known and known.indexed != indexed:
            raise ValueError(validation.changed_shape(name))
        homes = known.members if known and self.strict else ()
        if not indexed:
            return _members(listed, living, homes)
        instances = {str(key): _members(ids, living, homes) for key, ids in listed.items()}
        if known and known.per and self.strict:
            hosts = {str(id) for id, life in living.items() if life.home == known.per}
            if any(members and key not in hosts for key, members in instances.items()):
                raise ValueError(_MALFORMED)
        return instances


def _refuse_respelt(born: list[object], earlier: Iterable[object]) -> None:
    """1 and "1" are one id, in one step or in two that follow each other."""
    by_text = {str(id): id for id in earlier}
    for id in born:
        twin = by_text.setdefault(str(id), id)
        if twin != id:
            raise ValueError(validation.same_id(twin, id))


def _unusual_id(record: Any) -> object:
    if not isinstance(record, dict) or not validation.is_id(record["id"]):
        raise ValueError(_MALFORMED)
    return plain(record["id"])


def _members(ids: Any, living: dict[object, Life], homes: tuple[str, ...]) -> dict[Life, bool]:
    if not isinstance(ids, LISTS):
        raise ValueError(_MALFORMED)
    members = {}
    for id in ids:
        life = living.get(id) or living[plain(id)]
        if homes and life.home not in homes:
            raise ValueError(_MALFORMED)
        members[life] = True
    return members
