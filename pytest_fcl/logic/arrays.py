"""Index arithmetic on whole arrays."""

from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, Any]

NO_INDEXES: Array = np.zeros(0, np.intp)


def joined(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts or [NO_INDEXES])


def offsets_of(sizes: Array) -> Array:
    """Where each of these consecutive stretches starts, and where the last one ends."""
    offsets = np.zeros(len(sizes) + 1, np.intp)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def ranges(starts: Array, sizes: Array) -> tuple[Array, Array]:
    """All the ranges end to end: for each item, which range it is from, and the item."""
    offsets = offsets_of(sizes)
    items = np.repeat(starts - offsets[:-1], sizes)
    items += np.arange(len(items))
    return np.repeat(np.arange(len(sizes)), sizes), items


def distinct(keys: Array) -> tuple[Array, Array]:
    """One index for each distinct key, by rising key, and each key's place among those."""
    if not len(keys):
        return NO_INDEXES, NO_INDEXES
    low, high = keys.min(), keys.max()
    if high - low > 4 * len(keys):
        return np.unique(keys, return_index=True, return_inverse=True)[1:]
    keys = keys - low
    holder = np.full(high - low + 1, -1)
    holder[keys] = np.arange(len(keys))
    used = holder >= 0
    return holder[used], (np.cumsum(used) - 1)[keys]


def distinct_tuples(columns: list[Array]) -> tuple[Array, Array]:
    """`distinct` for keys made of several columns."""
    examples, places = distinct(columns[0])
    for column in columns[1:]:
        kinds, own = distinct(column)
        examples, places = distinct(places * len(kinds) + own)
    return examples, places


def covered(starts: Array, stops: Array, size: int) -> Array:
    """The indexes below `size` that lie in any of the ranges."""
    depth = np.bincount(starts, minlength=size + 1) - np.bincount(stops, minlength=size + 1)
    return np.flatnonzero(np.cumsum(depth[:-1]))


def stretches(numbers: Array) -> list[tuple[int, int]]:
    """Rising numbers as ranges with both ends included."""
    if not len(numbers):
        return []
    breaks = np.flatnonzero(np.diff(numbers) != 1)
    firsts, lasts = numbers[np.append(0, breaks + 1)], numbers[np.append(breaks, -1)]
    return list(zip(firsts.tolist(), lasts.tolist(), strict=True))


class Hits:
    """Truth values in a row, with counts over any range at a cost that ignores its length."""

    def __init__(self, truths: Array) -> None:
        self.truths = truths

    @cached_property
    def _before(self) -> Array:
        before: Array = np.zeros(len(self.truths) + 1, np.int32)
        before[1:] = self.truths
        return np.cumsum(before, out=before)

    @cached_property
    def _places(self) -> Array:
        return np.concatenate([[-1], np.flatnonzero(self.truths), [len(self.truths)]])

    def count(self, starts: Array, stops: Array) -> Array:
        return self._before.take(stops) - self._before.take(starts)

    def nth_from(self, starts: Array, n: Array | int) -> Array:
        """Where the nth hit at or after each start is; past the end if there is none."""
        return self._places.take(self._before.take(starts) + n, mode="clip")

    def nth_before(self, stops: Array, n: Array | int) -> Array:
        """Where the nth hit back from each stop is; -1 if there is none."""
        return self._places.take(self._before.take(stops) + (1 - n), mode="clip")
