"""Index arithmetic on whole arrays."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

NO_INDEXES: Array = np.zeros(0, np.intp)


def joined(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts or [NO_INDEXES])


def true_places(truths: Array) -> Array:
    """`np.flatnonzero`, padded past 10% true if it is near that: just below, it is much slower."""
    size, count = len(truths), np.count_nonzero(truths)
    if not size // 20 < count <= size // 9:
        return np.flatnonzero(truths)
    padding = size // 8 + 1 - count
    return np.flatnonzero(np.concatenate([truths, np.ones(padding, bool)]))[:-padding]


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


def stable_order(keys: Array) -> Array:
    """A stable `argsort` of keys from 0 up, 16 bits at a time: NumPy sorts those in linear time."""
    order = np.argsort(keys.astype(np.uint16), kind="stable")
    for shift in range(16, int(keys.max(initial=0)).bit_length(), 16):
        order = order[np.argsort((keys[order] >> shift).astype(np.uint16), kind="stable")]
    return order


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


def stretches(numbers: Array) -> list[tuple[int, int]]:
    """Rising numbers as ranges with both ends included."""
    if not len(numbers):
        return []
    breaks = np.flatnonzero(np.diff(numbers) != 1)
    firsts, lasts = numbers[np.append(0, breaks + 1)], numbers[np.append(breaks, -1)]
    return list(zip(firsts.tolist(), lasts.tolist(), strict=True))
