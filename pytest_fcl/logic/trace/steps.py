"""A trace from steps that others wrote.

To validate each step would take several times as long as to read it. So whole columns are
screened, and the validator sees only the steps that are suspect.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.arrays import Array, joined
from pytest_fcl.logic.language.schema import ComponentSet, Schema, read_schema_line
from pytest_fcl.logic.language.values import plain
from pytest_fcl.logic.trace import validation
from pytest_fcl.logic.trace.builder import LEFT_OUT, Batch, TraceBuilder
from pytest_fcl.logic.trace.cells import types_of
from pytest_fcl.logic.trace.clock import Clock
from pytest_fcl.logic.trace.columns import Columns
from pytest_fcl.logic.trace.trace import Trace, name_step
from pytest_fcl.logic.trace.validation import LISTS, STEP_KEYS, problem_with

_BATCH_RECORDS = 4096
"""Steps and components: few enough to stay in the processor's cache until they are columns."""
_UNCHANGING = {bool, int, float, str, type(None)}


def trace_of_steps(steps: Iterable[Mapping[str, Any]], schema: Schema | None) -> Trace:
    if isinstance(steps, Mapping | str):
        raise TraceError(f"Expected a list of steps, not a {type(steps).__name__}.")
    rest = iter(steps)
    if type(steps) not in (list, tuple):
        rest = map(_snapshot, rest)  # A generator may change a dict that it has already yielded.
    head = list(islice(rest, 1))
    declared = read_schema_line(head[0]) if head else None
    reader = StepReader(schema or declared, name_step)
    if not declared:
        reader.add(head)
    while batch := list(islice(rest, reader.batch_size)):
        reader.add(batch)
    return reader.trace()


def _snapshot(value: Any, depth: int = 0) -> Any:
    if depth > 64:
        return None  # a dict that holds itself; no formula reads this deep
    if isinstance(value, dict):
        copy = dict(value)
        for key, part in value.items():
            if type(part) not in _UNCHANGING:
                copy[key] = _snapshot(part, depth + 1)
        return copy
    if isinstance(value, LISTS):
        return [part if type(part) in _UNCHANGING else _snapshot(part, depth + 1) for part in value]
    return plain(value)


class StepReader:
    def __init__(
        self,
        schema: Schema | None,
        locate: Callable[[int], str],
        as_dicts: Callable[[Any], Any] = lambda step: step,
    ) -> None:
        """`locate` names a step, counted from 0. `as_dicts` turns its structs into dicts."""
        self._as_dicts = as_dicts
        self.schema = schema
        self._locate = locate
        self._builder = TraceBuilder()
        self._clock = Clock()
        self._has_ensembles = False
        self._is_indexed: dict[str, bool] = {}
        """By ensemble, once a step has shown it."""

    @property
    def is_empty(self) -> bool:
        return self._builder.length == len(self._builder.finals)

    @property
    def batch_size(self) -> int:
        """How many steps it is best to add at once."""
        length = self._builder.length
        records = length + sum(map(len, self._builder.sets.values()))
        return 1 + _BATCH_RECORDS * length // (records or 1)

    def add(self, steps: list[Any]) -> None:
        start = self._builder.length
        try:
            self._add(Batch(steps), start)
        except (TypeError, AttributeError, LookupError, ValueError):
            for index, step in enumerate(steps, start):
                self._refuse(index, problem_with(self._as_dicts(step), self.schema))
            raise

    def trace(self) -> Trace:
        builder = self._builder
        if builder.finals and builder.finals[0] < builder.length - 1:
            self._refuse(builder.finals[0] + 1, "A step follows the final state.")
        if self.is_empty:
            raise TraceError(validation.NO_STEPS)
        suspects = joined(list(self._suspect_steps()))
        if len(suspects):
            step = int(suspects.min())
            self._refuse(step, problem_with(self._outline(step), self.schema))
        self._check_ids()
        builder.time_form = self._clock.form
        trace = builder.trace(self.schema)
        trace.has_ensembles = self._has_ensembles
        trace.locate = self._locate
        return trace

    def _refuse(self, step: int, problem: str | None) -> None:
        if problem:
            raise TraceError(f"{self._locate(step)}: {problem}") from None

    def _add(self, batch: Batch, start: int) -> None:
        """Any malformed step ends in one of the errors that `add` catches."""
        builder = self._builder
        _require(batch.parts.keys() <= STEP_KEYS)
        for step, final in zip(batch.steps, batch.parts.get("final", ()), strict=False):
            if final is not LEFT_OUT and final is not False:
                _require(not problem_with(self._as_dicts(step)))
        for lists in batch.sets.values():
            _require(_all_are(lists, LISTS))
        for name, lists in batch.ensembles.items():
            self._check_shape(name, lists, start)
        self._read_times(batch, start)
        if self.schema:
            _require(batch.sets.keys() <= self.schema.components.keys())
        else:
            misspellings = [
                *_misspellings(batch.parts.get("components", []), batch.sets, builder.sets),
                *_misspellings(
                    batch.parts.get("ensembles", []), batch.ensembles, builder.ensembles
                ),
            ]
            for index, problem in sorted(misspellings):
                self._refuse(start + index, problem)

        builder.add(batch)
        self._has_ensembles |= "ensembles" in batch.parts
        _require(builder.ids.types <= {str, int})
        if self.schema:
            for name in batch.sets:
                _require(_fits(builder.attributes[name], self.schema.components[name]))

    def _check_shape(self, name: str, lists: list[Any], start: int) -> None:
        _require(_all_are(lists, (dict, *LISTS)))
        if self.schema:
            self._is_indexed[name] = self.schema.ensembles[name].indexed
        filled = list(filter(None, lists))
        if not filled:
            return
        is_indexed = self._is_indexed.setdefault(name, isinstance(filled[0], dict))
        shape = dict if is_indexed else LISTS
        if not _all_are(filled, shape):
            _require(not self.schema)
            steps = (
                step for step, one in enumerate(lists, start) if one and not isinstance(one, shape)
            )
            self._refuse(next(steps), validation.changed_shape(name))
        if is_indexed:
            _require(_all_are(list(chain.from_iterable(map(dict.values, filled))), LISTS))

    def _read_times(self, batch: Batch, start: int) -> None:
        if "time" not in batch.parts and self._clock.latest is None:
            return
        given = batch.parts.get("time") or [LEFT_OUT] * len(batch.steps)
        times = self._clock.read_alike(given)
        if times is not None:
            self._builder.times.frombytes(times.tobytes())
            return
        for index, time in enumerate(given, start):
            has_time, had_time = time is not LEFT_OUT, self._clock.latest is not None
            if index and has_time != had_time:
                self._refuse(index, validation.NO_TIME)
            if has_time:
                try:
                    self._builder.times.append(self._clock.read(time))
                except ValueError as error:
                    self._refuse(index, str(error))

    def _check_ids(self) -> None:
        census, _ = self._builder.census
        if len(self._builder.ids.types) > 1:
            by_text: dict[str, object] = {}
            for code, one in enumerate(census.ids):
                other = by_text.setdefault(str(one), one)
                if other is not one:
                    step = census.births[np.searchsorted(census.life_codes, code)]
                    self._refuse(int(step), validation.same_id(other, one))

    def _suspect_steps(self) -> Iterator[Array]:
        """Those that list a component twice, or whose ensembles have one that they cannot have."""
        builder = self._builder
        census, _ = builder.census
        is_repeated = (np.diff(census.life_codes) == 0) & (census.births[1:] <= census.deaths[:-1])
        yield census.births[1:][is_repeated]
        for name, listing in builder.ensembles.items():
            rows, steps = builder.member_rows[name], listing.steps
            yield steps[rows < 0]
            declared = self.schema.ensembles[name] if self.schema else None
            if declared and declared.members:
                yield steps[~self._are_in(rows, declared.members)]
            if declared and declared.per and len(listing):
                by_key = {str(one): code for code, one in enumerate(census.ids)}
                hosts = np.array([by_key.get(key, -1) for key in listing.instance_codes], np.intp)
                rows = census.find(hosts[listing.instances], steps)
                yield steps[~self._are_in(rows, [declared.per])]

    def _are_in(self, rows: Array, sets: Collection[str]) -> Array:
        census, by_set = self._builder.census
        is_member = np.zeros(len(census) + 1, bool)  # the last stands for the row -1
        for name in by_set.keys() & sets:
            is_member[by_set[name]] = True
        return is_member.take(rows)

    def _outline(self, step: int) -> dict[str, Any]:
        """A step as it was given, with only its ids."""
        builder = self._builder
        ids = builder.census[0].ids
        outline: dict[str, Any] = {"components": {}, "ensembles": {}}
        for name, listing in builder.sets.items():
            members = ids[listing.codes[listing.steps == step]]
            outline["components"][name] = [{"id": one} for one in members]
        for name, listing in builder.ensembles.items():
            is_here = listing.steps == step
            members = ids[listing.codes[is_here]]
            if not listing.is_indexed:
                outline["ensembles"][name] = members.tolist()
                continue
            keys = list(listing.instance_codes)
            instances = outline["ensembles"].setdefault(name, {})
            for instance, one in zip(listing.instances[is_here], members, strict=True):
                instances.setdefault(keys[instance], []).append(one)
        return outline


def _misspellings(
    listed: Sequence[Any], names: Iterable[str], earlier: Collection[str]
) -> Iterator[tuple[int, str]]:
    """The new names that look like misspelt earlier ones: each one's step, and the message.

    `listed` has each step's sets, or each step's ensembles, and `names` all their keys.
    """
    known = list(earlier)
    for name in names:
        if name not in earlier:
            first = next(index for index, one in enumerate(listed) if name in one)
            left_out = [other for other in known if other not in listed[first]]
            problem = validation.misspelling(name, left_out)
            if problem:
                yield first, problem
            known.append(name)


def _fits(attributes: Columns, declared: ComponentSet) -> bool:
    """Whether the kinds are those declared, and so are the values of the latest batch."""
    for path, kind in declared.attributes.items():
        if kind != "any" and not attributes.kinds.get(path, set()) <= {kind}:
            return False
    for path, listed in declared.values.items():
        allowed = {*listed, None} if path in declared.parameters else set(listed)
        if not set(attributes.latest_values(path)) <= allowed:
            return False
    return True


def _require(is_well_formed: bool) -> None:
    if not is_well_formed:
        raise ValueError("malformed step")


def _all_are(things: list[Any], types: type | tuple[type, ...]) -> bool:
    return all(issubclass(one, types) for one in types_of(things))
