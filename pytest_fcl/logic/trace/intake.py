"""Turns steps, given as dicts, into a trace's arrays. It checks nothing."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, count
from operator import itemgetter
from typing import Any

import numpy as np

from pytest_fcl.logic.arrays import Array, joined, offsets_of, stable_order
from pytest_fcl.logic.language.schema import ComponentSet, EnsembleSchema, Schema
from pytest_fcl.logic.language.values import plain
from pytest_fcl.logic.trace.clock import Form, parse_time
from pytest_fcl.logic.trace.columns import Columns, LazyColumns, transposed, types_of
from pytest_fcl.logic.trace.table import Roster, Table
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


@dataclass
class Listing:
    """The members of one set or ensemble, in the order in which the steps listed them."""

    codes: list[Array] = field(default_factory=list)
    steps: list[Array] = field(default_factory=list)
    instances: list[Array] = field(default_factory=list)
    instance_codes: dict[str, int] = field(default_factory=_numbering)
    size: int = 0

    @property
    def is_indexed(self) -> bool:
        return bool(self.instances) and sum(map(len, self.instances)) == self.size


class Intake:
    def __init__(self, columns: type[Columns] = Columns) -> None:
        self.length = 0
        self.run_lengths: Sequence[int] = ()
        """Empty if all the steps are of one run."""
        self.finals: list[int] = []
        self.times: list[Array] = []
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
        if "time" in parts:
            times, forms = zip(*map(parse_time, parts["time"]), strict=True)
            self.times.append(np.array(times, np.int64))
            self.time_form = forms[0]
        steps = np.arange(places.start, places.stop) if batch.sets or batch.ensembles else None
        for name, lists in batch.sets.items():
            listing = self.sets[name]
            components = list(chain.from_iterable(lists))
            rows = slice(listing.size, listing.size + len(components))
            self._list(listing, map(itemgetter("id"), components), _sizes(lists), steps)
            self.attributes[name].add_records(components, rows, skip="id")
        for name, lists in batch.ensembles.items():
            self._add_members(self.ensembles[name], lists, steps)
        self.length = places.stop

    def _add_members(self, listing: Listing, lists: list[Any], steps: Any) -> None:
        sizes = _sizes(lists)
        is_indexed = isinstance(lists[sizes.argmax()], dict)
        if is_indexed:
            keys = map(str, chain.from_iterable(lists))
            instances = np.fromiter(map(listing.instance_codes.__getitem__, keys), np.intp)
            steps = np.repeat(steps, sizes)
            lists = list(chain.from_iterable(map(dict.values, filter(None, lists))))
            sizes = _sizes(lists)
            listing.instances.append(np.repeat(instances, sizes))
        self._list(listing, chain.from_iterable(filter(None, lists)), sizes, steps)

    def _list(self, listing: Listing, ids: Iterable[Any], sizes: Array, steps: Any) -> None:
        size = int(sizes.sum())
        listing.codes.append(np.fromiter(map(self.codes.__getitem__, ids), np.intp, size))
        listing.steps.append(np.repeat(steps, sizes))
        listing.size += size

    def trace(self, schema: Schema | None) -> Trace:
        """Without a schema, the names are those that the steps have."""
        table, rows = self.table
        run_ends = self.run_starts[1:] - 1
        return Trace(
            schema=schema or self._inferred_schema(),
            run_starts=self.run_starts,
            last_steps=run_ends - np.isin(run_ends, self.finals),
            table=table,
            members={name: Members(rows[name], self.attributes[name]) for name in self.sets},
            ensembles={name: self._roster(name) for name in self.ensembles},
            signals=self.signals,
            aliases=self.aliases,
            times=joined(self.times) if self.times else None,
            time_form=self.time_form,
        )

    @cached_property
    def run_starts(self) -> Array:
        return offsets_of(np.array(self.run_lengths or [self.length]))

    @cached_property
    def table(self) -> tuple[Table, dict[str, Array]]:
        """The table, and for each set the rows of its members as they were listed."""
        ids = list(self.codes)
        if not types_of(ids) <= {str, int}:
            ids = list(map(plain, ids))
        codes = joined([part for listing in self.sets.values() for part in listing.codes])
        steps = joined([part for listing in self.sets.values() for part in listing.steps])
        sizes = np.array([listing.size for listing in self.sets.values()], np.intp)
        order = np.argsort(steps, kind="stable")  # quick, as each set's are in order already
        order = order[stable_order(codes[order])]
        codes, steps = codes[order], steps[order]
        homes = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)[order]

        starts_run = np.zeros(self.length + 1, bool)
        starts_run[self.run_starts] = True
        begins = starts_run[steps]
        begins[:1] = True
        begins[1:] |= (np.diff(codes) != 0) | (np.diff(steps) != 1) | (np.diff(homes) != 0)

        rows = np.empty_like(order)
        rows[order] = np.arange(len(order))
        by_set = dict(zip(self.sets, np.split(rows, np.cumsum(sizes)), strict=False))
        firsts = np.flatnonzero(begins)
        spans = np.diff(firsts, append=len(order))
        return Table(ids, codes[firsts], steps[firsts], spans), by_set

    @cached_property
    def member_rows(self) -> dict[str, Array]:
        """For each ensemble, the rows of its members as they were listed; -1 for a stranger."""
        return {
            name: self.table[0].find(joined(listing.codes), joined(listing.steps))
            for name, listing in self.ensembles.items()
        }

    def _roster(self, name: str) -> Roster:
        listing, rows = self.ensembles[name], self.member_rows[name]
        if not listing.is_indexed:
            return Roster(self.table[0], self.length, rows)
        keys = list(listing.instance_codes)
        return Roster(self.table[0], self.length, rows, joined(listing.instances), keys)

    def _inferred_schema(self) -> Schema:
        components = {}
        named: dict[str, str] = {}
        for name, listing in self.sets.items():
            fields = self.attributes[name].fields
            components[name] = ComponentSet("", fields, unseen=not listing.size)
            ids = self.table[0].ids[np.flatnonzero(np.bincount(joined(listing.codes)))].tolist()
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
    intake = Intake(LazyColumns)
    intake.run_lengths = list(map(len, runs))
    intake.add(Batch(list(chain.from_iterable(runs))))
    return intake.trace(schema)


def _sizes(lists: list[Any]) -> Array:
    return np.fromiter(map(len, lists), np.intp, len(lists))


def _by_key(records: list[Any], default: object) -> dict[str, list[Any]]:
    """For each key of these dicts, its value in each of them."""
    if columns := transposed(records):
        return columns
    keys = dict.fromkeys(chain.from_iterable(map(dict.keys, records)))
    return {key: [record.get(key, default) for record in records] for key in keys}
