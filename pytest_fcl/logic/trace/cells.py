"""Lists of Python's values as arrays, and back. No value changes on the way."""

import struct
import sys
from contextlib import suppress
from functools import reduce
from operator import iadd
from typing import Any

import msgspec
import numpy as np

from pytest_fcl.logic.arrays import Array
from pytest_fcl.logic.language.arithmetic import LARGE

_FORMATS: dict[type, list[tuple[Any, str]]] = {
    bool: [(list[bool], "?")],
    int: [(list[int], "q"), (list[float], "d")],
    float: [(list[float], "d")],
}
"""By the type of a column's first value: what to try, as a type and as a format of `struct`."""


def types_of(values: list[Any]) -> set[type]:
    types = list(map(type, values))
    if types and types.count(types[0]) == len(types):  # twice as fast as hashing them
        return {types[0]}
    return set(types)


def flattened(lists: list[Any]) -> list[Any]:
    return reduce(iadd, lists, [])  # three times as fast as `chain`


def as_array(values: list[Any]) -> Array:
    """Of objects, unless NumPy has a type that holds them all."""
    array = as_native(values)
    if array is not None:
        return array
    with suppress(TypeError):  # A log repeats a few strings millions of times.
        return np.fromiter(map(sys.intern, values), object, len(values))
    return np.fromiter(values, object, len(values))


def as_native(values: list[Any]) -> Array | None:
    """If all are truth values, all numbers, or all vectors of one length."""
    if not values:
        return None
    if type(values[0]) in (list, tuple):
        return _as_vectors(values)
    for kind, letter in _FORMATS.get(type(values[0]), ()):
        # These two check and copy in C, three times as fast as NumPy's own conversion.
        with suppress(msgspec.ValidationError, struct.error):
            checked = msgspec.convert(values, kind)
            array = np.frombuffer(struct.Struct(f"{len(values)}{letter}").pack(*checked), letter)
            if letter != "d" or _fits_float(array):
                return array
    return None


def _as_vectors(values: list[Any]) -> Array | None:
    if not types_of(values) <= {list, tuple} or len(set(map(len, values))) > 1:
        return None
    entries = flattened(values)
    if not entries or type(entries[0]) not in (int, float):
        return None
    numbers = as_native(entries)
    if numbers is None or not _fits_float(numbers):
        return None
    return numbers.astype(float).reshape(len(values), -1)


def as_objects(values: Array) -> Array:
    """Python's own values, with a tuple for each vector."""
    if values.ndim > 1:
        return np.fromiter(map(tuple, values.tolist()), object, len(values))
    return values.astype(object, copy=False)


def gaps_in(values: Array) -> Array | None:
    """Which of these numbers or vectors are NaN or masked, if any is."""
    missing = getattr(values, "mask", np.False_)
    numbers = np.asarray(values)
    if numbers.dtype.kind == "f" and np.isnan(numbers.min(initial=0)):  # one NaN makes it NaN
        missing = missing | np.isnan(numbers)
    if not missing.any():
        return None
    entries = np.broadcast_to(missing, values.shape).reshape(len(values), -1)
    return np.asarray(entries.any(axis=1))


def fit_one_array(parts: list[Array]) -> bool:
    """Whether these can be joined without a change to any value."""
    if len({part.shape[1:] for part in parts}) > 1:
        return False
    kinds = {part.dtype.kind for part in parts}
    if kinds == {"i", "f"}:
        return all(_fits_float(part) for part in parts if part.dtype.kind == "i")
    return len(kinds) <= 1


def _fits_float(numbers: Array) -> bool:
    return not (np.abs(numbers, dtype=float) >= LARGE).any()
