"""The present step, as the monitor sees it, and the lives of its components."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.language.schema import Schema
from pytest_fcl.logic.language.values import plain
from pytest_fcl.logic.trace.validation import LISTS, STEP_KEYS, is_id, misfits, problem_with

NOBODY: dict[Any, Any] = {}
NO_STEPS = "The trace has no steps, so there is nothing to check."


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


class UnassignedError(Exception):
    """A formula read an ensemble of a step whose assignment is yet to be made."""


class _Unassigned(dict[str, Any]):
    def get(self, *_: object) -> NoReturn:
        raise UnassignedError


class Frame:
    __slots__ = (
        *("ended", "ensembles", "final", "living", "memo", "names", "now", "quiet", "failure"),
        *("removals", "schema", "sets", "strict", "values", "validates"),
    )

    def __init__(self, schema: Schema, strict: bool = True, validates: bool = False) -> None:
        """Unless it is `strict`, steps may have sets and ensembles that the schema lacks.

        If it `validates` them, their values and members are held to the schema too.
        """
        self.schema, self.strict, self.validates = schema, strict, validates
        self.now = 0
        self.values: dict[str, Any] = NOBODY
        self.names: dict[str, Any] = NOBODY
        self.living: dict[object, Life] = NOBODY
        self.sets: dict[str, list[Life]] = NOBODY
        self.ensembles: dict[str, Any] = NOBODY
        """The members as the keys of a dict; for an indexed ensemble, by instance."""
        self.memo: dict[object, Any] = {}
        """What has been worked out in this step."""
        self.final = self.removals = self.ended = False
        self.quiet = False
        """A step with only signals can follow by setting `values` and `now`."""
        self.failure: str | None = None

    def enter(self, step: Any) -> None:
        """Move on to the next step. One that is malformed is refused, and changes nothing."""
        before = self.living
        self._load(step)
        self.removals = False
        for id, life in before.items():
            if self.living.get(id) is not life:
                life.last, life.record, self.removals = self.now - 1, NOBODY, True
        self.quiet = not (self.living or self.names or self.removals or self.final)

    @contextmanager
    def preview(self, state: Any) -> Iterator[None]:
        """Look at the next step before its assignment is made, and then step back."""
        saved = copy.copy(self)
        try:
            self._load(state)
            self.ensembles = _Unassigned()
            yield
        finally:
            for name in self.__slots__:
                setattr(self, name, getattr(saved, name))

    def release(self) -> None:
        """Let go of the caller's dicts, which may have changed since the step."""
        self.values = self.names = NOBODY
        for life in self.living.values():
            life.record = NOBODY

    def end(self) -> None:
        self.ended, self.quiet = True, False

    def fail(self, error: BaseException) -> None:
        """A step was taken only in part, so no later verdict could be trusted."""
        cause = str(error) or type(error).__name__
        self.failure, self.quiet = f"The monitor stopped in step {self.now}: {cause}", False

    def require_sound(self) -> None:
        if self.failure:
            raise TraceError(self.failure)

    def _load(self, step: Any) -> None:
        self.require_sound()
        if self.ended:
            ending = "the final state" if self.final else "finish()"
            raise TraceError(f"Step {self.now + 1}: A step follows {ending}.")
        try:
            _require(isinstance(step, dict) and step.keys() <= STEP_KEYS)
            values, names = step.get("values", NOBODY), step.get("names", NOBODY)
            final: Any = "final" in step and plain(step["final"])
            _require(isinstance(values, dict) and isinstance(names, dict) and type(final) is bool)
            living, sets = self._components(step.get("components", NOBODY))
            listed = step.get("ensembles", NOBODY)
            _require(isinstance(listed, dict) and not (final and any(listed.values())))
            ensembles = {name: self._ensemble(name, one, living) for name, one in listed.items()}
            _require(not (self.validates and any(misfits(step, self.schema))))
        except (TypeError, AttributeError, LookupError, ValueError) as error:
            problem = problem_with(step, self.schema if self.strict else None) or error
            raise TraceError(f"Step {self.now + 1}: {problem}") from None
        if final and not self.now:
            raise TraceError(NO_STEPS)
        self.values, self.names, self.final, self.memo = values, names, final, {}
        self.living, self.sets, self.ensembles = living, sets, ensembles
        self.now += 1

    def _components(self, listed: Any) -> tuple[dict[object, Life], dict[str, list[Life]]]:
        _require(isinstance(listed, dict))
        before, living, sets = self.living, {}, {}
        for name, records in listed.items():
            _require(isinstance(records, LISTS))
            _require(not self.strict or name in self.schema.components)
            lives: list[Life] = []
            for record in records:
                id = dict.__getitem__(record, "id")
                if type(id) is not str and type(id) is not int:
                    _require(is_id(id))
                    id = plain(id)
                life = before.get(id)
                if life is None or life.home != name:
                    life = Life(id, name, self.now + 1)
                life.record = record
                living[id] = life
                lives.append(life)
            sets[name] = lives
        _require(len(living) == sum(map(len, sets.values())))
        return living, sets

    def _ensemble(self, name: str, listed: Any, living: dict[object, Life]) -> Any:
        known, indexed = self.schema.ensembles.get(name), isinstance(listed, dict)
        _require(known is not None or not self.strict)
        if listed and known and known.indexed != indexed:
            raise ValueError(
                f"`{name}` is a list of ids in some steps, and has instances in others."
            )
        if indexed:
            return {str(key): _members(ids, living) for key, ids in listed.items()}
        return _members(listed, living)


def _members(ids: Any, living: dict[object, Life]) -> dict[Life, bool]:
    _require(isinstance(ids, LISTS))
    return {living.get(id) or living[plain(id)]: True for id in ids}


def _require(well_formed: bool) -> None:
    if not well_formed:
        raise ValueError("The step is malformed.")
