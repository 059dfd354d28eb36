"""Records, such as components or a step's signals, turned into one column for each dotted path."""

import struct
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from itertools import compress, repeat
from operator import contains, iadd, itemgetter
from typing import Any, ClassVar, NamedTuple, Protocol

import msgspec
import numpy as np

from pytest_fcl.logic.arrays import Array, joined
from pytest_fcl.logic.language.schema import Fields, Kind
from pytest_fcl.logic.language.values import KINDS, plain

Places = Array | slice
Piece = tuple[Places, Array]
"""Some values of a column, and where they stand in it."""

EXACT_IN_FLOAT = 2**53
"""Past this, a float cannot hold every whole number."""

_DEEPEST_PATH = 32
_PLAIN_TYPES = {bool, int, float, str, dict, type(None)}
_PACKINGS: dict[type, list[tuple[Any, str]]] = {
    bool: [(list[bool], "?")],
    int: [(list[int], "q"), (list[float], "d")],
    float: [(list[float], "d")],
}
"""By the type of a column's first value: what to try, as a type and as a code of `struct`."""
_RECORD: dict[str, object] = {}
"""Stands for a nested record, whose own fields have their own columns."""


class Field(NamedTuple):
    """One key of a `Record`."""

    attribute: str
    is_optional: bool
    is_known: bool
    """Its values are no records, and are of a kind that it has had before."""

    def values(self, records: list[Any]) -> list[Any]:
        """UNSET where a record leaves it out."""
        return _reader(self.attribute)(records)

    def given(self, records: list[Any]) -> list[Any]:
        values, unset = self.values(records), msgspec.UNSET
        return [value for value in values if value is not unset] if self.is_optional else values


@cache
def _reader(attribute: str) -> Callable[[list[Any]], list[Any]]:
    """Twice as fast as `attrgetter`. The attribute is named by us, not by the file."""
    source = f"lambda records: [record.{attribute} for record in records]"
    return eval(source)  # type: ignore[no-any-return]


class Record(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    """Stands in for a dict from JSON. If one of a list of records is such a struct, all are."""

    fields: ClassVar[dict[str, Field]]
    """By key."""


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
        if records and isinstance(records[0], Record):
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
        if isinstance(values[0], Record):
            self._add_nested(path, values, places)
        elif field.is_known:
            try:
                self._pieces[path].append((places, msgspec.msgpack.encode(values)))
            except OverflowError:  # A whole number has more than 64 bits.
                self.add_values(path, msgspec.to_builtins(values), places)
        else:
            self.add_values(path, values, places)

    def _add_nested(self, path: str, records: list[Any], places: Places) -> None:
        self.add_records(records, places, f"{path}.")
        self._pieces[path].append((places, np.broadcast_to(np.array(_RECORD), len(records))))

    def add_values(self, path: str, values: list[Any], places: Places) -> None:
        uniform = _uniform(values)
        if uniform is not None:
            self.add_array(path, uniform, places)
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
        self._pieces[path].append((places, as_array(values, types)))

    def add_array(self, path: str, values: Array, places: Places) -> None:
        """An array of truth values or numbers is not copied, unless some are missing."""
        is_numeric = values.dtype.kind == "f" or np.can_cast(values.dtype, np.int64)
        if not is_numeric or (values.ndim > 1 and values.dtype == bool):
            self.add_values(path, _items(values), places)
            return
        dtype = {"b": bool, "f": np.float64}.get(values.dtype.kind, np.int64)
        column = np.asarray(values, dtype)
        kind: Kind = "truth" if dtype is bool else "number"
        if values.ndim > 1:
            kind = "vector"
        gaps = _gaps(values)
        if gaps is not None:
            column = as_objects(column)
            column[gaps] = None
        self.kinds[path] |= set() if gaps is not None and gaps.all() else {kind}
        self._pieces[path].append((places, column))


class LazyColumns(Columns):
    """Of records that nobody will change, so that a field can wait until a formula reads it."""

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


def assemble(pieces: list[Piece], size: int) -> Column:
    if not _fit_one_array([values for _, values in pieces]):
        pieces = [(places, as_objects(values)) for places, values in pieces]
    parts = [values for _, values in pieces]
    is_complete = sum(map(len, parts)) == size
    if parts and is_complete and all(isinstance(places, slice) for places, _ in pieces):
        return Column(joined(parts))
    dtype = np.result_type(*{part.dtype for part in parts} or [float])
    shape = (size, *parts[0].shape[1:]) if parts else size
    values = np.empty(shape, object) if dtype.kind == "O" else np.zeros(shape, dtype)
    for places, part in pieces:
        values[places] = part
    if is_complete:
        return Column(values)
    present = np.zeros(size, bool)
    for places, _ in pieces:
        present[places] = True
    return Column(values, present)


def picked(pieces: list[Piece], wanted: Array) -> Column:
    """A column of only these rising places."""
    parts: list[Piece] = []
    for places, values in pieces:
        places = np.r_[places]
        is_wanted = np.isin(places, wanted)
        parts.append((np.searchsorted(wanted, places[is_wanted]), values[is_wanted]))
    return assemble(parts, len(wanted))


def as_objects(values: Array) -> Array:
    """Python's own values, with a tuple for each vector."""
    if values.ndim > 1:
        return np.fromiter(map(tuple, values.tolist()), object, len(values))
    return values.astype(object, copy=False)


def types_of(values: list[Any]) -> set[type]:
    types = list(map(type, values))
    if types and types.count(types[0]) == len(types):  # twice as fast as hashing them
        return {types[0]}
    return set(types)


def flattened(lists: list[Any]) -> list[Any]:
    return reduce(iadd, lists, [])  # three times as fast as `chain`


def transposed(records: list[Any], skip: str | None = None) -> dict[str, list[Any]] | None:
    """The values under each key, if all these dicts have the same keys, and at least one."""
    keys = records[0].keys() if records else ()
    if keys and sum(map(len, records)) == len(keys) * len(records):
        with suppress(KeyError):
            return {key: [record[key] for record in records] for key in keys if key != skip}
    return None


def _uniform(values: list[Any]) -> Array | None:
    """One array, if all are truth values, numbers or vectors, and it holds them exactly."""
    if not values:
        return None
    if type(values[0]) in (list, tuple):
        return _vectors(values)
    for kind, code in _PACKINGS.get(type(values[0]), ()):
        # These two check and copy in C, three times as fast as NumPy's own conversion.
        with suppress(msgspec.ValidationError, struct.error):
            checked = msgspec.convert(values, kind)
            array = np.frombuffer(struct.Struct(f"{len(values)}{code}").pack(*checked), code)
            return array if code != "d" or _fits_float(array) else None
    return None


def _vectors(values: list[Any]) -> Array | None:
    if not types_of(values) <= {list, tuple} or len(set(map(len, values))) > 1:
        return None
    entries = flattened(values)
    numbers = _uniform(entries) if entries and type(entries[0]) in (int, float) else None
    if numbers is None or not _fits_float(numbers):
        return None
    return numbers.astype(float).reshape(len(values), -1)


def _gaps(values: Array) -> Array | None:
    """Which of these numbers or vectors are NaN or masked, if any is."""
    missing = getattr(values, "mask", np.False_)
    numbers = np.asarray(values)
    if numbers.dtype.kind == "f" and np.isnan(numbers.min(initial=0)):  # quicker than each
        missing = missing | np.isnan(numbers)
    if not missing.any():
        return None
    entries = np.broadcast_to(missing, values.shape).reshape(len(values), -1)
    return np.asarray(entries.any(axis=1))


def _unpacked(values: Array | bytes) -> Array:
    if not isinstance(values, bytes):
        return values
    column = Columns()
    column.add_values("", msgspec.msgpack.decode(values), slice(None))
    return column.pieces("")[0][1]


def _extent(places: Places) -> tuple[int, int]:
    """The first place, and the one after the last."""
    return (places.start, places.stop) if isinstance(places, slice) else (places[0], places[-1] + 1)


def _narrowed(places: Places, chosen: list[int]) -> Array:
    return np.array(chosen) + places.start if isinstance(places, slice) else places[chosen]


def _items(values: Array) -> list[Any]:
    """NumPy's `tolist` would turn times in nanoseconds into bare numbers."""
    return list(values) if values.dtype.kind in "mM" else values.tolist()


def _fit_one_array(parts: list[Array]) -> bool:
    """Whether these can be joined without a change to any value."""
    if len({part.shape[1:] for part in parts}) > 1:
        return False
    kinds = {part.dtype.kind for part in parts}
    if kinds == {"i", "f"}:
        return all(_fits_float(part) for part in parts if part.dtype.kind == "i")
    return len(kinds) <= 1


def _fits_float(numbers: Array) -> bool:
    return not (np.abs(numbers, dtype=float) >= EXACT_IN_FLOAT).any()


def as_array(values: list[Any], types: set[type]) -> Array:
    if types == {bool}:
        return np.frombuffer(bytearray(values), bool)
    if types == {str}:
        # A log repeats a few strings millions of times.
        return np.fromiter(map(sys.intern, values), object, len(values))
    with suppress(OverflowError):
        if types == {int}:
            return np.fromiter(values, np.int64, len(values))
        is_vectors = types == {tuple} and len(set(map(len, values))) == 1
        if types <= {int, float} or is_vectors:
            numbers = np.array(values, float)
            if _fits_float(numbers):
                return numbers
    return np.fromiter(values, object, len(values))
