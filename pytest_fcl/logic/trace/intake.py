"""Takes steps as dicts, a batch at a time, and keeps only their columns."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from itertools import chain, count, islice
from operator import itemgetter
from typing import Any

import numpy as np

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.arrays import NO_INDEXES, Array, joined, stable_order
from pytest_fcl.logic.language.schema import ComponentSet, EnsembleSchema, Schema
from pytest_fcl.logic.language.values import plain, spell
from pytest_fcl.logic.trace.columns import Columns, transposed, types_of
from pytest_fcl.logic.trace.conformance import stray_instance, stray_member
from pytest_fcl.logic.trace.step_format import LISTS, STEP_KEYS, is_id, problem_with
from pytest_fcl.logic.trace.table import Roster, Table

_EMPTY: dict[str, Any] = {}


def _numbering() -> dict[Any, int]:
    return defaultdict(count().__next__)


@dataclass
class Listing:
    """The members of one set, in the order in which the steps listed them."""

    codes: list[Array] = field(default_factory=list)
    steps: list[Array] = field(default_factory=list)
    instances: list[Array] = field(default_factory=list)
    instance_codes: dict[str, int] = field(default_factory=_numbering)
    attributes: Columns = field(default_factory=Columns)
    shapes: set[type] = field(default_factory=set)
    """`dict` if it was given with instances, `list` if without."""
    is_indexed: bool = False
    size: int = 0


class Intake:
    def __init__(self, schema: Schema | None, locate: Callable[[int], str]) -> None:
        """`locate` names a step, counted from 0, in an error."""
        self.schema = schema
        self.locate = locate
        self.length = 0
        self.finals: list[int] = []
        self.values = Columns()
        self.names = Columns()
        self.sets: dict[str, Listing] = defaultdict(Listing)
        self.ensembles: dict[str, Listing] = defaultdict(Listing)
        self._codes = _numbering()
        self._homes = NO_INDEXES
        """For each row of the table, the place of its set in `sets`."""

    def refusal(self, step: int, problem: str) -> TraceError:
        return TraceError(f"{self.locate(int(step))}: {problem}")

    def add(self, steps: list[Any]) -> None:
        try:
            self._add(steps)
        except (TypeError, AttributeError, LookupError, ValueError):
            for index, step in enumerate(steps, self.length):
                if problem := problem_with(step, self.schema):
                    raise self.refusal(index, problem) from None
            raise
        self.length += len(steps)

    def _add(self, steps: list[Any]) -> None:
        """Any malformed step ends in one of the errors that `add` catches."""
        parts = _transpose(steps, _EMPTY)
        _require(parts.keys() <= STEP_KEYS)
        places = slice(self.length, self.length + len(steps))
        for key, columns in (("values", self.values), ("names", self.names)):
            if key in parts:
                columns.add_records(parts[key], places)
        for index, final in enumerate(parts.get("final", ())):
            if final is not _EMPTY and plain(final) is not False:
                _require(not problem_with(steps[index]) if "ensembles" in steps[index] else True)
                _require(plain(final) is True)
                self.finals.append(self.length + index)
        known = len(self._codes)
        for name, lists in _transpose(parts.get("components", []), ()).items():
            _require(not self.schema or name in self.schema.components)
            self._add_components(self.sets[name], lists)
            _require(
                not self.schema or self.sets[name].attributes.fits(self.schema.components[name])
            )
        for name, lists in _transpose(parts.get("ensembles", []), ()).items():
            self._add_members(name, lists)
        newest = list(islice(reversed(self._codes), len(self._codes) - known))
        _require(types_of(newest) <= {str, int} or all(map(is_id, newest)))

    def _add_components(self, listing: Listing, lists: list[Any]) -> None:
        _require(_all_are(lists, LISTS))
        components = list(chain.from_iterable(lists))
        places = slice(listing.size, listing.size + len(components))
        self._list(listing, map(itemgetter("id"), components), lists, range(len(lists)))
        listing.attributes.add_records(components, places, skip="id")

    def _add_members(self, name: str, lists: list[Any]) -> None:
        listing = self.ensembles[name]
        listing.shapes |= {dict if isinstance(one, dict) else list for one in lists if one}
        if self.schema:
            _require(listing.shapes <= {dict if self.schema.ensembles[name].indexed else list})
        if len(listing.shapes) > 1:
            problem = f"`{name}` is a list of ids in some steps, and has instances in others."
            raise self.refusal(self.length + max(i for i, one in enumerate(lists) if one), problem)
        _require(_all_are(lists, (dict, *LISTS)))
        steps: Iterable[int] = range(len(lists))
        if any(isinstance(one, dict) for one in lists) and list not in listing.shapes:
            listing.is_indexed = True
            steps = [step for step, instances in enumerate(lists) for _ in instances]
            keys = [listing.instance_codes[str(key)] for instances in lists for key in instances]
            lists = [members for instances in lists if instances for members in instances.values()]
            _require(_all_are(lists, LISTS))
            listing.instances.append(np.repeat(np.array(keys, np.intp), list(map(len, lists))))
        self._list(listing, chain.from_iterable(lists), lists, steps)

    def _list(
        self, listing: Listing, ids: Iterable[Any], lists: list[Any], steps: Iterable[int]
    ) -> None:
        sizes = np.fromiter(map(len, lists), np.intp, len(lists))
        size = int(sizes.sum())
        listing.codes.append(np.fromiter(map(self._codes.__getitem__, ids), np.intp, size))
        listing.steps.append(np.repeat(np.fromiter(steps, np.intp) + self.length, sizes))
        listing.size += size

    def table(self, run_starts: Array) -> tuple[Table, dict[str, Array]]:
        """The table, and for each set the rows of its members as they were listed."""
        ids = list(self._codes)
        if not types_of(ids) <= {str, int}:
            ids = list(map(plain, ids))
        codes = joined([part for listing in self.sets.values() for part in listing.codes])
        steps = joined([part for listing in self.sets.values() for part in listing.steps])
        sizes = [listing.size for listing in self.sets.values()]
        types = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        # Each run ends in a gap, so that no life goes on into the next.
        times = (
            steps + np.searchsorted(run_starts, steps, "right") if len(run_starts) > 2 else steps
        )
        by_step = np.argsort(steps, kind="stable")  # each set's are in order already
        order = by_step[stable_order(codes[by_step])]
        keys = codes * (self.length + len(run_starts) + 1) + times
        gaps = np.diff(keys[order], prepend=-2)
        if not gaps.all():
            twin = min(order[gaps == 0], key=lambda index: steps[index])
            raise self.refusal(
                steps[twin], f"Two components have the id {spell(ids[codes[twin]])}."
            )
        self._homes = types[order]
        begins = (gaps != 1) | (np.diff(self._homes, prepend=-1) != 0)
        rows = np.empty_like(order)
        rows[order] = np.arange(len(order))
        by_set = dict(zip(self.sets, np.split(rows, np.cumsum(sizes, dtype=int)), strict=False))
        return Table(ids, codes[order], steps[order], begins), by_set

    def roster(self, name: str, table: Table) -> Roster:
        listing = self.ensembles[name]
        codes, steps = joined(listing.codes), joined(listing.steps)
        rows = table.find(codes, steps)
        if len(strays := np.flatnonzero(rows < 0)):
            step = {"ensembles": {name: [table.ids[codes[strays[0]]]]}}
            raise self.refusal(steps[strays[0]], str(problem_with(step)))
        declared = self.schema.ensembles[name] if self.schema else EnsembleSchema(name)
        if declared.members and len(strays := self._outside(rows, declared.members)):
            member = table.ids[codes[strays[0]]]
            raise self.refusal(steps[strays[0]], stray_member(name, member, declared.members))
        if list in listing.shapes or not listing.is_indexed:
            return Roster(table, self.length, rows, np.zeros_like(rows))
        instances, keys = joined(listing.instances), [*listing.instance_codes]
        if declared.per:
            by_key = {str(one): code for code, one in enumerate(table.ids)}
            hosts = np.array([by_key.get(key, -1) for key in keys], np.intp)[instances]
            if len(strays := self._outside(table.find(hosts, steps), [declared.per])):
                key = keys[instances[strays[0]]]
                raise self.refusal(steps[strays[0]], stray_instance(name, key, declared.per))
        return Roster(table, self.length, rows, instances, keys)

    def _outside(self, rows: Array, sets: Collection[str]) -> Array:
        """The places of those rows that are -1, or in none of these sets."""
        is_named = np.array([name in sets for name in self.sets], bool)
        return np.flatnonzero((rows < 0) | ~is_named[self._homes[rows]])

    def inferred_schema(self, table: Table, rosters: dict[str, Roster]) -> Schema:
        components = {}
        named: dict[str, str] = {}
        for name, listing in self.sets.items():
            components[name] = ComponentSet("", listing.attributes.fields, unseen=not listing.size)
            ids = table.ids[np.flatnonzero(np.bincount(joined(listing.codes)))]
            named.update((one, name) for one in ids if type(one) is str and one.isidentifier())
            for alias in self.names.fields:
                if self.names.pieces(alias)[0][1][:1].tolist()[0] in ids.tolist():
                    named[alias] = name
        ensembles = {
            name: EnsembleSchema(name, (), r.names is not None) for name, r in rosters.items()
        }
        return Schema(components, ensembles, named, self.values.fields)


def _require(well_formed: bool) -> None:
    if not well_formed:
        raise ValueError("malformed step")


def _all_are(things: list[Any], types: type | tuple[type, ...]) -> bool:
    return all(issubclass(one, types) for one in types_of(things))


def _transpose(records: list[Any], default: object) -> dict[str, list[Any]]:
    """For each key of these dicts, its value in each of them."""
    if columns := transposed(records):
        return columns
    keys = dict.fromkeys(chain.from_iterable(map(dict.keys, records)))
    return {key: [record.get(key, default) for record in records] for key in keys}
