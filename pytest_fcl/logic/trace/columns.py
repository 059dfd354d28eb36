"""Records, such as components or a step's signals, turned into one column for each dotted path."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, repeat
from operator import contains, itemgetter
from typing import Any, Protocol

import msgspec
import numpy as np

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.arrays import Array, joined
from pytest_fcl.logic.language.schema import Fields, Kind
from pytest_fcl.logic.language.values import KINDS, plain
from pytest_fcl.logic.trace.cells import (
    as_array,
    as_native,
    as_objects,
    fit_one_array,
    flattened,
    gaps_in,
    types_of,
)
from pytest_fcl.logic.trace.decoding import Field, Shaped

Places = Array | slice
Piece = tuple[Places, Array]
"""Some values of a column, and where they stand in it."""

_ENCODER = msgspec.msgpack.Encoder()
_DEEPEST_PATH = 32
_PLAIN_TYPES = {bool, int, float, str, dict, type(None)}
_RECORD: dict[str, object] = {}
"""Stands for a nested record, whose own fields have their own columns."""


@dataclass(frozen=True, eq=False)
class Column:
    cells: Array
    """Of bool, int64 or float64, with a second axis for vectors of one length.

    Of objects if there are strings, none or a mixture.
    """
    present: Array | None = None
    """None if every place has a value."""
    sources: Array | None = None
    """For each place, its cell. None if each has its own."""

    @cached_property
    def values(self) -> Array:
        return self.at(slice(None))

    def at(self, places: Places) -> Array:
        if self.sources is None:
            return self.cells[places]
        return self.cells.take(self.sources[places], axis=0)

    def through(self, places: Array) -> "Column":
        """A column whose nth place is this one's `places[n]`. It shares the cells."""
        present = None if self.present is None else self.present[places]
        sources = places if self.sources is None else self.sources[places]
        return Column(self.cells, present, sources)


class ColumnSource(Protocol):
    @property
    def fields(self) -> Fields: ...

    def pieces(self, path: str, among: Array | None = None) -> list[Piece]:
        """It may leave out those that have none of the rising places `among`."""


class Columns:
    """Keeps the values in pieces, since only those that a formula reads need to be joined."""

    def __init__(self) -> None:
        self._pieces: dict[str, list[tuple[Places, Array | bytes]]] = defaultdict(list)
        """The bytes are a list in MessagePack, which is smaller than an array and sooner made."""
        self._extents: dict[str, Array] = {}
        self._records: set[str] = set()
        self.kinds: dict[str, set[Kind]] = defaultdict(set)

    @property
    def fields(self) -> Fields:
        fields: Fields = dict.fromkeys(self.kinds, "any")
        for path, kinds in self.kinds.items():
            if len(kinds) == 1 and path not in self._records:
                [fields[path]] = kinds
        return fields

    @property
    def paths(self) -> list[str]:
        """Those of the fields, and those of the nested records."""
        return list(self._pieces)

    def pieces(self, path: str, among: Array | None = None) -> list[Piece]:
        pieces = self._pieces.get(path, [])
        if among is not None and len(pieces) > 1:
            if path not in self._extents:
                self._extents[path] = np.array([_extent(places) for places, _ in pieces]).T
            before, up_to = np.searchsorted(among, self._extents[path])
            pieces = [pieces[index] for index in np.flatnonzero(before < up_to)]
        return [(places, _unpacked(values)) for places, values in pieces]

    def latest_values(self, path: str) -> list[Any]:
        """Those that were added last, which may have come both by a dotted key and nested."""
        latest = (_unpacked(values) for _, values in self._pieces.get(path, [])[-2:])
        return flattened([as_objects(values).tolist() for values in latest])

    def add_records(
        self, records: list[Any], places: Places, prefix: str = "", skip: str | None = None
    ) -> None:
        """Raises TypeError or AttributeError if a record is not a dict."""
        if prefix.count(".") > _DEEPEST_PATH:
            return
        if records and isinstance(records[0], Shaped):
            for key, field in records[0].fields.items():
                if key != skip:
                    self._add_field(f"{prefix}{key}", field, records, places)
            return
        columns = transposed(records, skip)
        if columns is not None:
            for key, values in columns.items():
                self.add_values(f"{prefix}{key}", values, places)
            return
        holders: dict[str, list[int]] = defaultdict(list)
        for index, record in enumerate(records):
            for key in record.keys() - {skip}:
                holders[key].append(index)
        for key in sorted(holders, key=str):
            values = [records[index][key] for index in holders[key]]
            self.add_values(f"{prefix}{key}", values, _narrowed(places, holders[key]))

    def _add_field(self, path: str, field: Field, records: list[Any], places: Places) -> None:
        values = field.values(records)
        if field.is_optional:
            unset = msgspec.UNSET
            given = [index for index, value in enumerate(values) if value is not unset]
            if not given:
                return
            values, places = [values[index] for index in given], _narrowed(places, given)
        if isinstance(values[0], Shaped):
            self._add_nested(path, values, places)
        elif field.is_known:
            try:
                self._pieces[path].append((places, _packed(values)))
            except OverflowError:  # A whole number has more than 64 bits.
                self.add_values(path, msgspec.to_builtins(values), places)
        else:
            self.add_values(path, values, places)

    def _add_nested(self, path: str, records: list[Any], places: Places) -> None:
        self.add_records(records, places, f"{path}.")
        self._pieces[path].append((places, np.broadcast_to(np.array(_RECORD), len(records))))

    def add_column(self, path: str, values: Array | list[Any]) -> None:
        """One that has a value in every place."""
        if isinstance(values, list):
            self.add_values(path, values, slice(0, len(values)))
        else:
            self.add_array(path, values, slice(0, len(values)))

    def add_values(self, path: str, values: list[Any], places: Places) -> None:
        native = as_native(values)
        if native is not None:
            self.add_array(path, native, places)
            return
        types = types_of(values)
        if float in types or not types <= _PLAIN_TYPES:
            values = list(map(plain, values))
            types = types_of(values)
        if any(issubclass(one, dict) for one in types):
            self._records.add(path)
            if len(types) == 1:
                self._add_nested(path, values, places)
                return
            nested = [index for index, value in enumerate(values) if isinstance(value, dict)]
            self.add_records([values[i] for i in nested], _narrowed(places, nested), f"{path}.")
            values = [_RECORD if isinstance(value, dict) else value for value in values]
        self.kinds[path] |= {KINDS.get(one, "any") for one in types - {type(None)}}
        self._pieces[path].append((places, as_array(values)))

    def add_array(self, path: str, values: Array, places: Places) -> None:
        """An array of truth values or numbers is not copied, unless some are missing."""
        is_numeric = values.dtype.kind == "f" or np.can_cast(values.dtype, np.int64)
        if not is_numeric or (values.ndim > 1 and values.dtype == bool):
            self.add_values(path, _items(values), places)
            return
        dtype = {"b": bool, "f": np.float64}.get(values.dtype.kind, np.int64)
        column = np.asarray(values, dtype)
        kinds: set[Kind] = {"number"}
        if dtype is bool:
            kinds = {"truth"}
        elif values.ndim > 1:
            kinds = {"vector"}
        gaps = gaps_in(values)
        if gaps is not None:
            column = as_objects(column)
            column[gaps] = None
            if gaps.all():
                kinds = set()
        self.kinds[path] |= kinds
        self._pieces[path].append((places, column))


class LazyColumns(Columns):
    """Takes a key's values out only when they are read. Nobody may change the records meanwhile."""

    def __init__(self) -> None:
        super().__init__()
        self._waiting: list[Any] = []
        self._taken: set[str] = set()

    def add_records(
        self, records: list[Any], places: Places, prefix: str = "", skip: str | None = None
    ) -> None:
        if prefix:
            super().add_records(records, places, prefix)
        else:
            self._waiting += records

    @property
    def fields(self) -> Fields:
        for key in dict.fromkeys(key for record in self._waiting for key in record):
            self.pieces(key)
        return super().fields

    def pieces(self, path: str, among: Array | None = None) -> list[Piece]:
        key = path.partition(".")[0]
        if key not in self._taken:
            self._taken.add(key)
            self._take(key)
        return super().pieces(path)

    def _take(self, key: str) -> None:
        records = self._waiting
        places: Places = slice(0, len(records))
        try:
            values = list(map(itemgetter(key), records))
        except KeyError:
            has_it = bytes(map(contains, records, repeat(key)))
            values = list(map(itemgetter(key), compress(records, has_it)))
            places = np.flatnonzero(np.frombuffer(has_it, np.uint8))
        if values:
            self.add_values(key, values, places)


def length_of(columns: Mapping[str, Array | list[Any]]) -> int:
    """Of a user's columns, each of which must have one value for each step."""
    length = None
    for name, values in columns.items():
        if isinstance(values, np.ndarray) and values.ndim not in (1, 2):
            raise TraceError(f"`{name}` must have one value for each step.")
        if length not in (None, len(values)):
            lengths = f"{len(values)} values, and those before it have {length}"
            raise TraceError(f"`{name}` has {lengths}.")
        length = len(values)
    return length or 0


def assemble(pieces: list[Piece], size: int) -> Column:
    if not fit_one_array([values for _, values in pieces]):
        pieces = [(places, as_objects(values)) for places, values in pieces]
    parts = [values for _, values in pieces]
    is_complete = sum(map(len, parts)) == size
    if parts and is_complete and all(isinstance(places, slice) for places, _ in pieces):
        return Column(joined(parts))
    values = _blank(parts, size)
    for places, part in pieces:
        values[places] = part
    if is_complete:
        return Column(values)
    present = np.zeros(size, bool)
    for places, _ in pieces:
        present[places] = True
    return Column(values, present)


def _blank(parts: list[Array], size: int) -> Array:
    """An array that can take these parts."""
    if not parts:
        return np.zeros(size)
    dtype = np.result_type(*{part.dtype for part in parts})
    if dtype.kind == "O":
        return np.full(size, None)
    return np.zeros((size, *parts[0].shape[1:]), dtype)


def picked(pieces: list[Piece], wanted: Array) -> Column:
    """A column of only these rising places."""
    parts: list[Piece] = []
    for places, values in pieces:
        places = np.r_[places]
        is_wanted = np.isin(places, wanted)
        parts.append((np.searchsorted(wanted, places[is_wanted]), values[is_wanted]))
    return assemble(parts, len(wanted))


def transposed(records: list[Any], skip: str | None = None) -> dict[str, list[Any]] | None:
    """The values under each key, if all these dicts have the same keys, and at least one."""
    keys = records[0].keys() if records else ()
    if keys and sum(map(len, records)) == len(keys) * len(records):
        with suppress(KeyError):
            return {key: [record[key] for record in records] for key in keys if key != skip}
    return None


def _packed(values: list[Any]) -> bytes:
    buffer = bytearray()
    _ENCODER.encode_into(values, buffer)
    return bytes(buffer)  # The bytes from `encode` would keep spare room at their end.


def _unpacked(values: Array | bytes) -> Array:
    if not isinstance(values, bytes):
        return values
    column = Columns()
    column.add_column("", msgspec.msgpack.decode(values))
    [(_, array)] = column.pieces("")
    return array


def _extent(places: Places) -> tuple[int, int]:
    """The first place, and the one after the last."""
    if isinstance(places, slice):
        return places.start, places.stop
    return places[0], places[-1] + 1


def _narrowed(places: Places, chosen: list[int]) -> Array:
    if isinstance(places, slice):
        return np.asarray(np.array(chosen) + places.start)
    return places[chosen]


def _items(values: Array) -> list[Any]:
    """NumPy's `tolist` would turn times in nanoseconds into bare numbers."""
    return list(values) if values.dtype.kind in "mM" else values.tolist()
