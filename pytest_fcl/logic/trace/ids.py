"""Numbers the ids of components, in the order in which they first come up."""

import struct
from collections import defaultdict
from itertools import count, islice
from operator import itemgetter
from typing import Any

import numpy as np

from pytest_fcl.logic.arrays import Array, joined
from pytest_fcl.logic.language.values import plain
from pytest_fcl.logic.trace.cells import types_of

_MOST_REMEMBERED = 512
"""Beyond the living. A small dict stays in the processor's cache, and so is quicker."""


class Ids:
    """It forgets old ids, so one may get several numbers. In the end each gets a single code."""

    def __init__(self) -> None:
        self.types: set[type] = set()
        self._remembered: dict[Any, int] = defaultdict(count().__next__)
        self._by_number: list[Any] = []
        self._hashes: list[Array] = []

    def numbers_of(self, ids: list[Any]) -> bytes:
        """As C's ints."""
        if len(ids) < 2:
            numbers = [self._remembered[one] for one in ids]
        else:
            numbers = itemgetter(*ids)(self._remembered)  # It is quicker, but needs two or more.
        return struct.Struct(f"{len(ids)}i").pack(*numbers)

    def end_batch(self, living: int) -> None:
        """Only here are ids forgotten. `living` is how many components the latest step has."""
        latest = next(reversed(self._remembered.values()), -1)
        if latest < len(self._by_number):
            return
        new = list(islice(reversed(self._remembered), latest + 1 - len(self._by_number)))[::-1]
        types = types_of(new)
        if not types <= {str, int}:
            new = list(map(plain, new))
            types = types_of(new)
        self.types |= types
        self._by_number += new
        self._hashes.append(np.fromiter(map(hash, new), np.int64, len(new)))
        if len(self._remembered) > _MOST_REMEMBERED + 4 * living:
            self._remembered.clear()

    def coded(self) -> tuple[Array, Array]:
        """The ids by code, and the code of each number."""
        ids = np.fromiter(self._by_number, object, len(self._by_number))
        hashes = joined(self._hashes)
        in_order = np.sort(hashes)
        repeated = in_order[1:][in_order[1:] == in_order[:-1]]
        low_bits = 2**20 - 1  # NumPy looks small numbers up in linear time.
        suspects = np.flatnonzero(np.isin(hashes & low_bits, repeated & low_bits))
        earliest: dict[Any, int] = {}
        firsts = np.arange(len(ids))
        firsts[suspects] = list(map(earliest.setdefault, ids[suspects], suspects.tolist()))
        is_first = firsts == np.arange(len(ids))
        codes = np.cumsum(is_first, dtype=np.intc) - 1
        return ids[is_first], codes[firsts]
