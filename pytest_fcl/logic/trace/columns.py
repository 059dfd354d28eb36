"""Records, such as components or a step's values, turned into one column for each dotted path."""

import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np

from pytest_fcl.logic.arrays import Array, joined
from pytest_fcl.logic.language.schema import ComponentSet, Fields, Kind
from pytest_fcl.logic.language.values import KINDS, plain

Places = Array | slice
T = TypeVar("T")

_DEEPEST_PATH = 32
_RECORD: dict[str, object] = {}
"""Stands for a nested record, whose own fields have their own columns."""


@dataclass(frozen=True)
class Column:
    values: Array
    """Of bool, int64 or float64, and of objects if there are strings, none or a mixture."""
    present: Array | None = None
    """None if every place has a value."""


def _narrow(places: Places, chosen: list[int]) -> Array:
    return np.array(chosen) + places.start if isinstance(places, slice) else places[chosen]


def _varieties(function: Callable[[Any], T], values: list[Any]) -> set[T]:
    """The distinct results. Mostly there is one, and counting it is twice as fast as hashing."""
    results = list(map(function, values))
    return {results[0]} if results and results.count(results[0]) == len(results) else set(results)


def types_of(values: list[Any]) -> set[type]:
    return _varieties(type, values)


def transposed(records: list[Any], skip: str | None = None) -> dict[str, list[Any]] | None:
    """The values under each key, if all the records have the same keys, and at least one."""
    if records and records[0].keys() and len(_varieties(len, records)) == 1:
        with suppress(KeyError):
            return {key: list(map(itemgetter(key), records)) for key in records[0] if key != skip}
    return None


class Columns:
    """Keeps the values in pieces, and makes a whole column only when a formula reads it."""

    def __init__(self) -> None:
        self._pieces: dict[str, list[tuple[Places, Array]]] = defaultdict(list)
        self._kinds: dict[str, set[Kind]] = defaultdict(set)
        self._records: set[str] = set()

    def add_records(
        self, records: list[Any], places: Places, prefix: str = "", skip: str | None = None
    ) -> None:
        """Raises TypeError or AttributeError if a record is not a dict."""
        if prefix.count(".") > _DEEPEST_PATH:
            return
        if (columns := transposed(records, skip)) is not None:
            for key, values in columns.items():
                self.add_values(f"{prefix}{key}", values, places)
            return
        holders: dict[str, list[int]] = defaultdict(list)
        for index, record in enumerate(records):
            for key in record.keys() - {skip}:
                holders[key].append(index)
        for key in sorted(holders, key=str):
            values = [records[index][key] for index in holders[key]]
            self.add_values(f"{prefix}{key}", values, _narrow(places, holders[key]))

    def add_values(self, path: str, values: list[Any], places: Places) -> None:
        types = types_of(values)
        if not types <= {*KINDS, dict, type(None)}:
            values = list(map(plain, values))
            types = types_of(values)
        if any(issubclass(one, dict) for one in types):
            self._records.add(path)
            if len(types) > 1:
                nested = [index for index, value in enumerate(values) if isinstance(value, dict)]
                self.add_records([values[i] for i in nested], _narrow(places, nested), f"{path}.")
                values = [_RECORD if isinstance(value, dict) else value for value in values]
            else:
                self.add_records(values, places, f"{path}.")
                self._pieces[path].append((places, np.broadcast_to(np.array(_RECORD), len(values))))
                return
        self._kinds[path] |= {KINDS.get(one, "any") for one in types - {type(None)}}
        self._pieces[path].append((places, _as_array(values, types)))

    def add_array(self, path: str, values: Array) -> None:
        places = slice(0, len(values))
        if values.dtype.kind not in "biuf" or np.ma.is_masked(values):
            self.add_values(path, values.tolist(), places)
            return
        whole = values.dtype.kind in "iu" and np.can_cast(values.dtype, np.int64)
        dtype = bool if values.dtype == bool else np.int64 if whole else np.float64
        self._kinds[path].add("truth" if dtype is bool else "number")
        self._pieces[path].append((places, np.asarray(values, dtype)))

    @property
    def fields(self) -> Fields:
        return {
            path: next(iter(kinds)) if len(kinds) == 1 and path not in self._records else "any"
            for path, kinds in self._kinds.items()
        }

    def fits(self, declared: ComponentSet) -> bool:
        """Whether the kinds are those declared, and the values of the latest batch."""
        for path, kind in declared.attributes.items():
            if kind != "any" and not self._kinds.get(path, set()) <= {kind}:
                return False
        for path, allowed in declared.values.items():
            for _, values in self.pieces(path)[-2:]:  # by dotted path, and nested
                if not set(values.tolist()) <= set(allowed):
                    return False
        return True

    def pieces(self, path: str) -> list[tuple[Places, Array]]:
        return self._pieces.get(path, [])


def assemble(pieces: list[tuple[Places, Array]], size: int) -> Column:
    dtypes = {values.dtype for _, values in pieces}
    numeric = all(dtype.kind in "if" for dtype in dtypes)
    dtype = next(iter(dtypes)) if len(dtypes) == 1 else float if numeric else object
    complete = sum(len(values) for _, values in pieces) == size
    if complete and len(dtypes) == 1 and all(isinstance(places, slice) for places, _ in pieces):
        return Column(joined([values for _, values in pieces]))
    column = Column(np.zeros(size, dtype), None if complete else np.zeros(size, bool))
    for places, values in pieces:
        column.values[places] = values
        if column.present is not None:
            column.present[places] = True
    return column


def _as_array(values: list[Any], types: set[type]) -> Array:
    if types == {bool}:
        return np.frombuffer(bytearray(values), bool)
    if types == {str}:
        # A log repeats a few strings millions of times.
        return np.fromiter(map(sys.intern, values), object, len(values))
    if types <= {int, float}:
        try:
            return np.fromiter(values, np.int64 if types == {int} else float, len(values))
        except OverflowError:
            pass
    return np.fromiter(values, object, len(values))
