"""Turns steps, given as dicts, into a trace's arrays. It checks nothing."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, count, repeat
from typing import Any

import msgspec
import numpy as np

from pytest_fcl.logic.arrays import Array, offsets_of
from pytest_fcl.logic.language.schema import ComponentSet, EnsembleSchema, Schema
from pytest_fcl.logic.trace.cells import as_objects, flattened
from pytest_fcl.logic.trace.census import Census, Roster, census_of
from pytest_fcl.logic.trace.clock import Form, parse_time
from pytest_fcl.logic.trace.columns import Columns, LazyColumns, transposed
from pytest_fcl.logic.trace.decoding import Shaped
from pytest_fcl.logic.trace.ids import Ids
from pytest_fcl.logic.trace.trace import Members, Trace

LEFT_OUT: dict[str, Any] = {}
"""Stands for a key that a step does not have."""


class Batch:
    """Some steps as columns: for each key, set and ensemble, what each step has under it."""

    def __init__(self, steps: list[Any]) -> None:
        self.steps = steps
        self.parts = _by_key(steps, LEFT_OUT)
        self.sets = _by_key(self.parts.get("components", []), ())
        self.ensembles = _by_key(self.parts.get("ensembles", []), ())


class Listing:
    """The members of one set or ensemble, in the order in which the steps listed them."""

    def __init__(self) -> None:
        self._numbers, self._instances = array("i"), array("i")
        self._sizes = array("i")
        """By step, up to the last batch that lists it."""
        self.instance_codes: dict[str, int] = defaultdict(count().__next__)
        self.has_instances = False

    def __len__(self) -> int:
        return len(self._numbers)

    def extend(self, numbers: bytes, sizes: Array, start: int) -> None:
        """The members in some steps from `start` on, with their number in each."""
        self._numbers.frombytes(numbers)
        self._sizes.extend(repeat(0, start - len(self._sizes)))
        self._sizes.frombytes(sizes.tobytes())

    def extend_instances(self, keys: Iterable[Any], sizes: Array) -> None:
        instances = np.fromiter(map(self.instance_codes.__getitem__, map(str, keys)), np.intc)
        self._instances.frombytes(np.repeat(instances, sizes).tobytes())

    def recode(self, code_of: Array) -> None:
        """Once all steps are in, from the number that each member was given to its id's code."""
        self.codes[:] = code_of[self.codes]

    @property
    def codes(self) -> Array:
        return np.asarray(self._numbers)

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
        """The caller fills these in, since it may have to check them."""
        self.time_form: Form = "seconds"
        self.signals = columns()
        self.aliases = columns()
        self.attributes: dict[str, Columns] = defaultdict(columns)
        self.sets: dict[str, Listing] = defaultdict(Listing)
        self.ensembles: dict[str, Listing] = defaultdict(Listing)
        self.ids = Ids()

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
            components = flattened(lists)
            rows = slice(len(listing), len(listing) + len(components))
            listing.extend(self.ids.numbers_of(_ids_of(components)), _sizes(lists), self.length)
            self.attributes[name].add_records(components, rows, skip="id")
        for name, lists in batch.ensembles.items():
            self._add_members(self.ensembles[name], lists)
        self.ids.end_batch(living=sum(len(lists[-1]) for lists in batch.sets.values()))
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
        listing.extend(self.ids.numbers_of(flattened(filled)), sizes, self.length)

    def trace(self, schema: Schema | None) -> Trace:
        """Without a schema, the names are those that the steps have."""
        census, rows = self.census
        return Trace(
            schema=schema or self._inferred_schema(),
            run_starts=self.run_starts,
            finals=self.finals,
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
        ids, code_of = self.ids.coded()
        if len(ids) < len(code_of):
            for listing in (*self.sets.values(), *self.ensembles.values()):
                listing.recode(code_of)
        sets = [(listing.codes, listing.steps) for listing in self.sets.values()]
        census, rows = census_of(ids, sets, self.run_starts)
        return census, dict(zip(self.sets, rows, strict=True))

    @cached_property
    def member_rows(self) -> dict[str, Array]:
        """For each ensemble, the rows of its members as they were listed, or else -1."""
        census, _ = self.census
        return {name: census.find(one.codes, one.steps) for name, one in self.ensembles.items()}

    def _roster(self, name: str) -> Roster:
        listing, rows = self.ensembles[name], self.member_rows[name]
        census, _ = self.census
        if not listing.is_indexed:
            return Roster(census, self.length, rows, sizes=listing.sizes)
        keys = list(listing.instance_codes)
        return Roster(census, self.length, rows, listing.instances, keys, listing.sizes)

    def _inferred_schema(self) -> Schema:
        census, _ = self.census
        components = {
            name: ComponentSet("", self.attributes[name].fields, unseen=not len(listing))
            for name, listing in self.sets.items()
        }
        homes = np.zeros(len(census.ids), np.min_scalar_type(len(self.sets)))
        for home, listing in enumerate(self.sets.values()):
            homes[listing.codes] = home
        firsts = {path: self.aliases.pieces(path)[0][1] for path in self.aliases.fields}
        aliases = {path: as_objects(ids)[0] for path, ids in firsts.items()}
        named = _Named(census, list(self.sets), homes, aliases)
        ensembles = {
            name: EnsembleSchema(name, indexed=listing.is_indexed)
            for name, listing in self.ensembles.items()
        }
        return Schema(components, ensembles, named, self.signals.fields)


class _Named(Mapping[str, str]):
    """Without a schema, an id that is a word names its component. There may be millions."""

    def __init__(self, census: Census, sets: list[str], homes: Array, aliases: dict[str, Any]):
        """`homes` index `sets`, by code. `aliases` are other names, each with an id."""
        self._census, self._sets, self._homes, self._aliases = census, sets, homes, aliases

    def __getitem__(self, name: str) -> str:
        code = -1
        if isinstance(self._aliases.get(name), str | int | float):
            code = self._census.code_of(self._aliases[name])
        if code < 0 and name.isidentifier():
            code = self._census.code_of(name)
        if code < 0:
            raise KeyError(name)
        return self._sets[self._homes[code]]  # type: ignore[no-any-return]

    def __iter__(self) -> Iterator[str]:
        words = (one for one in self._census.ids if type(one) is str and one.isidentifier())
        yield from (word for word in words if word not in self._aliases)
        yield from (alias for alias in self._aliases if alias in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        """A saved monitor knows its schema by this text."""
        return repr(dict(self))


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


def _ids_of(components: list[Any]) -> list[Any]:
    if components and isinstance(components[0], Shaped):
        return components[0].fields["id"].values(components)
    return [component["id"] for component in components]


def _sizes(lists: list[Any]) -> Array:
    return np.fromiter(map(len, lists), np.intc, len(lists))


def _by_key(records: list[Any], default: object) -> dict[str, list[Any]]:
    """For each key of these records, its value in each of them."""
    if records and isinstance(records[0], Shaped):
        columns = {key: field.values(records) for key, field in records[0].fields.items()}
        for key, field in records[0].fields.items():
            if field.is_optional:
                columns[key] = [default if one is msgspec.UNSET else one for one in columns[key]]
        return columns
    alike = transposed(records)
    if alike:
        return alike
    keys = dict.fromkeys(chain.from_iterable(map(dict.keys, records)))
    return {key: [record.get(key, default) for record in records] for key in keys}
