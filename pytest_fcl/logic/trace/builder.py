"""Turns steps, given as dicts, into a trace's arrays. It checks nothing."""

import struct
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property, reduce
from itertools import chain, count, repeat
from operator import iadd, itemgetter
from typing import Any

import numpy as np

from pytest_fcl.logic.arrays import Array, joined, offsets_of, stable_order
from pytest_fcl.logic.language.schema import ComponentSet, EnsembleSchema, Schema
from pytest_fcl.logic.language.values import plain
from pytest_fcl.logic.trace.census import Census, Roster
from pytest_fcl.logic.trace.clock import Form, parse_time
from pytest_fcl.logic.trace.columns import Columns, Component, LazyColumns, transposed, types_of
from pytest_fcl.logic.trace.trace import Members, Trace

LEFT_OUT: dict[str, Any] = {}
"""Stands for a key that a step does not have."""


class Batch:
    """Some steps, turned around: for each key, set and ensemble, what each step has under it."""

    def __init__(self, steps: list[Any]) -> None:
        self.steps = steps
        self.parts = _by_key(steps, LEFT_OUT)
        self.sets = _by_key(self.parts.get("components", []), ())
        self.ensembles = _by_key(self.parts.get("ensembles", []), ())


def _numbering() -> dict[Any, int]:
    return defaultdict(count().__next__)


class Listing:
    """The members of one set or ensemble, in the order in which the steps listed them."""

    def __init__(self) -> None:
        self._codes, self._instances = array("i"), array("i")
        self._sizes = array("i")
        """By step, up to the last batch that lists it."""
        self.instance_codes = _numbering()
        self.has_instances = False

    def __len__(self) -> int:
        return len(self._codes)

    def extend(self, codes: Sequence[int], sizes: Array, start: int) -> None:
        """The members in some steps from `start` on, with their number in each."""
        self._codes.frombytes(struct.Struct(f"{len(codes)}i").pack(*codes))
        self._sizes.extend(repeat(0, start - len(self._sizes)))
        self._sizes.frombytes(sizes.tobytes())

    def extend_instances(self, keys: Iterable[Any], sizes: Array) -> None:
        instances = np.fromiter(map(self.instance_codes.__getitem__, map(str, keys)), np.intc)
        self._instances.frombytes(np.repeat(instances, sizes).tobytes())

    @property
    def codes(self) -> Array:
        return np.asarray(self._codes)

    @property
    def steps(self) -> Array:
        return np.repeat(np.arange(len(self._sizes), dtype=np.intc), self.sizes)

    @property
    def sizes(self) -> Array:
        return np.asarray(self._sizes)

    @property
    def instances(self) -> Array:
        return np.asarray(self._instances)

    @property
    def is_indexed(self) -> bool:
        return self.has_instances and len(self._instances) == len(self)


class TraceBuilder:
    def __init__(self, columns: type[Columns] = Columns) -> None:
        self.length = 0
        self.run_lengths: Sequence[int] = ()
        """Empty if all the steps are of one run."""
        self.finals: list[int] = []
        self.times = array("q")
        """The caller reads these, since it may have to check them."""
        self.time_form: Form = "seconds"
        self.signals = columns()
        self.aliases = columns()
        self.attributes: dict[str, Columns] = defaultdict(columns)
        self.sets: dict[str, Listing] = defaultdict(Listing)
        self.ensembles: dict[str, Listing] = defaultdict(Listing)
        self.codes = _numbering()
        """By id."""

    def add(self, batch: Batch) -> None:
        parts = batch.parts
        places = slice(self.length, self.length + len(batch.steps))
        self.signals.add_records(parts.get("values", []), places)
        self.aliases.add_records(parts.get("names", []), places)
        self.finals += [
            step for step, final in enumerate(parts.get("final", ()), self.length) if final
        ]
        for name, lists in batch.sets.items():
            listing = self.sets[name]
            components = _flattened(lists)
            rows = slice(len(listing), len(listing) + len(components))
            listing.extend(self._codes_of(_ids_of(components)), _sizes(lists), self.length)
            self.attributes[name].add_records(components, rows, skip="id")
        for name, lists in batch.ensembles.items():
            self._add_members(self.ensembles[name], lists)
        self.length = places.stop

    def _add_members(self, listing: Listing, lists: list[Any]) -> None:
        sizes = _sizes(lists)
        filled = list(filter(None, lists))
        if any(isinstance(one, dict) for one in filled[:1] or lists):
            listing.has_instances = True
            keys = chain.from_iterable(filled)
            filled = list(chain.from_iterable(map(dict.values, filled)))
            instance_sizes = _sizes(filled)
            listing.extend_instances(keys, instance_sizes)
            sizes = np.diff(offsets_of(instance_sizes)[offsets_of(sizes)]).astype(np.intc)
        listing.extend(self._codes_of(_flattened(filled)), sizes, self.length)

    def _codes_of(self, ids: list[Any]) -> Sequence[int]:
        if len(ids) < 2:
            return [self.codes[one] for one in ids]
        codes: tuple[int, ...] = itemgetter(*ids)(self.codes)  # quicker, and a tuple from two up
        return codes

    def trace(self, schema: Schema | None) -> Trace:
        """Without a schema, the names are those that the steps have."""
        census, rows = self.census
        run_ends = self.run_starts[1:] - 1
        return Trace(
            schema=schema or self._inferred_schema(),
            run_starts=self.run_starts,
            last_steps=run_ends - np.isin(run_ends, self.finals),
            census=census,
            members={
                name: Members(rows[name], self.attributes[name], listing.sizes)
                for name, listing in self.sets.items()
            },
            ensembles={name: self._roster(name) for name in self.ensembles},
            signals=self.signals,
            aliases=self.aliases,
            times=np.asarray(self.times) if self.times else None,
            time_form=self.time_form,
        )

    @cached_property
    def run_starts(self) -> Array:
        return offsets_of(np.array(self.run_lengths or [self.length]))

    @cached_property
    def census(self) -> tuple[Census, dict[str, Array]]:
        """The census, and for each set the rows of its members as they were listed."""
        ids = list(self.codes)
        if not types_of(ids) <= {str, int}:
            ids = list(map(plain, ids))
        codes = joined([listing.codes for listing in self.sets.values()])
        steps = joined([listing.steps for listing in self.sets.values()])
        sizes = np.array(list(map(len, self.sets.values())), np.intp)
        # Each set's rows are in the order of their steps already.
        order = stable_order(codes) if len(sizes) < 2 else _by_code_and_step(codes, steps)
        codes, steps = codes[order], steps[order]
        homes = np.repeat(np.arange(len(sizes), dtype=np.min_scalar_type(len(sizes))), sizes)[order]

        starts_run = np.zeros(self.length + 1, bool)
        starts_run[self.run_starts] = True
        begins = starts_run[steps]
        begins[:1] = True
        begins[1:] |= (codes[1:] != codes[:-1]) | (np.diff(steps) != 1) | (homes[1:] != homes[:-1])
        firsts = np.flatnonzero(begins)
        spans = np.diff(firsts, append=len(order))
        census = Census(ids, codes[firsts].astype(np.intp), steps[firsts].astype(np.intp), spans)
        del codes, steps, homes, begins  # each is as long as the census

        rows = np.empty_like(order)
        rows[order] = np.arange(len(order), dtype=np.intc)
        return census, dict(zip(self.sets, np.split(rows, np.cumsum(sizes)), strict=False))

    @cached_property
    def member_rows(self) -> dict[str, Array]:
        """For each ensemble, the rows of its members as they were listed; -1 for a stranger."""
        return {
            name: self.census[0].find(listing.codes, listing.steps)
            for name, listing in self.ensembles.items()
        }

    def _roster(self, name: str) -> Roster:
        listing, rows = self.ensembles[name], self.member_rows[name]
        if not listing.is_indexed:
            return Roster(self.census[0], self.length, rows, sizes=listing.sizes)
        keys = list(listing.instance_codes)
        return Roster(self.census[0], self.length, rows, listing.instances, keys, listing.sizes)

    def _inferred_schema(self) -> Schema:
        components = {}
        named: dict[str, str] = {}
        for name, listing in self.sets.items():
            fields = self.attributes[name].fields
            components[name] = ComponentSet("", fields, unseen=not len(listing))
            is_member = np.zeros(len(self.codes), bool)
            is_member[listing.codes] = True
            ids = self.census[0].ids[is_member].tolist()
            named.update((one, name) for one in ids if type(one) is str and one.isidentifier())
            for alias in self.aliases.fields:
                _, first_ids = self.aliases.pieces(alias)[0]
                if first_ids[:1].tolist()[0] in ids:
                    named[alias] = name
        ensembles = {
            name: EnsembleSchema(name, indexed=listing.is_indexed)
            for name, listing in self.ensembles.items()
        }
        return Schema(components, ensembles, named, self.signals.fields)


def trace_of_runs(runs: Sequence[Sequence[Any]], schema: Schema) -> Trace:
    builder = TraceBuilder(LazyColumns)
    builder.run_lengths = list(map(len, runs))
    batch = Batch(list(chain.from_iterable(runs)))
    builder.add(batch)
    if "time" in batch.parts:
        times, forms = zip(*map(parse_time, batch.parts["time"]), strict=True)
        builder.times.extend(times)
        builder.time_form = forms[0]
    return builder.trace(schema)


def _by_code_and_step(codes: Array, steps: Array) -> Array:
    order = np.argsort(steps, kind="stable")
    return order[stable_order(codes[order])]


def _flattened(lists: list[Any]) -> list[Any]:
    return reduce(iadd, lists, [])  # three times as fast as `chain`


def _ids_of(components: list[Any]) -> list[Any]:
    if components and isinstance(components[0], Component):
        return [component.id for component in components]
    return [component["id"] for component in components]


def _sizes(lists: list[Any]) -> Array:
    return np.fromiter(map(len, lists), np.intc, len(lists))


def _by_key(records: list[Any], default: object) -> dict[str, list[Any]]:
    """For each key of these dicts, its value in each of them."""
    if columns := transposed(records):
        return columns
    keys = dict.fromkeys(chain.from_iterable(map(dict.keys, records)))
    return {key: [record.get(key, default) for record in records] for key in keys}
