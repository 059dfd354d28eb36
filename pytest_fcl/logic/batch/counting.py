"""Counts of true values over many ranges, at a cost that ignores the ranges' lengths."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from pytest_fcl.logic.arrays import Array, true_places


@dataclass(frozen=True)
class Ramp:
    """Consecutive numbers, clipped to `low` and `high`: the ends of a window that slides.

    It indexes an array with a slice, which is several times faster than with an array.
    """

    first: int
    size: int
    low: int
    high: int

    def __add__(self, shift: int | Array) -> "Ramp":
        by = int(shift)
        return Ramp(self.first + by, self.size, self.low + by, self.high + by)

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        numbers = np.arange(self.first, self.first + self.size)
        return numbers.clip(self.low, self.high, out=numbers)

    def min(self) -> int:
        return min(max(self.first, self.low), self.high)

    def max(self) -> int:
        return min(max(self.first + self.size - 1, self.low), self.high)

    def pick(self, values: Array) -> Array:
        middle = values[self.min() : self.max() + 1]
        clipped = self.size - len(middle)
        if not clipped:
            return middle
        before = min(max(self.low - self.first, 0), clipped)
        return np.pad(middle, (before, clipped - before), "edge")


Ends: TypeAlias = Array | Ramp


class Hits:
    """Truth values in a row. A range runs from its start up to, but not including, its stop."""

    def __init__(self, truths: Array) -> None:
        self.truths = truths

    @cached_property
    def _running_count(self) -> Array:
        counts = np.empty(len(self.truths) + 1, np.int32)
        counts[0], counts[1:] = 0, self.truths
        return np.cumsum(counts, out=counts)

    @cached_property
    def _places(self) -> Array:
        return true_places(np.concatenate([[True], self.truths, [True]])) - 1

    def _before(self, ends: Ends) -> Array:
        return _at(self._running_count, ends)

    def count(self, starts: Ends, stops: Ends) -> Array:
        return self._before(stops) - self._before(starts)

    def any(self, starts: Ends, stops: Ends) -> Array:
        """Whether each range has a hit. A ramp may be clipped only where these truths end."""
        if isinstance(starts, Ramp) and isinstance(stops, Ramp):
            return _any_in_sliding_range(self.truths, starts, stops.first - starts.first)
        return self.count(starts, stops) > 0

    def is_reached(self, way: Array, ends: Ends, backwards: bool) -> Array:
        """Whether `way` is true from each start up to the next hit, or from each stop back to one.

        This is how a carry runs through a sum, so two long integers do it: a hit makes a carry,
        and a true value passes it on.
        """
        order: Literal["little", "big"] = "little" if backwards else "big"
        hits, passing = (
            int.from_bytes(np.packbits(truths, bitorder=order).tobytes(), order)
            for truths in (self.truths, way)
        )
        carries = (hits + (hits | passing)) ^ hits ^ (hits | passing)
        size = (len(way) + 7) // 8 + 1  # with a byte for the carry that leaves the highest bit
        packed = np.frombuffer(carries.to_bytes(size, order), np.uint8)
        bits = np.unpackbits(packed, bitorder=order).view(bool)
        if not backwards:
            bits = bits[7:]  # That byte comes first, and only its last bit is used.
        return _at(bits, ends)

    def nth_from(self, starts: Ends, n: Array | int) -> Array:
        """Where the nth hit at or after each start is; past the end if there is none."""
        return self._place(np.add(self._before(starts), n))

    def nth_before(self, stops: Ends, n: Array | int) -> Array:
        """Where the nth hit back from each stop is; -1 if there is none."""
        return self._place(np.add(self._before(stops), 1 - n))

    def _place(self, ranks: Array) -> Array:
        return self._places.take(ranks, mode="clip")


def _at(values: Array, ends: Ends) -> Array:
    return ends.pick(values) if isinstance(ends, Ramp) else values.take(ends)


def _any_in_sliding_range(truths: Array, starts: Ramp, width: int) -> Array:
    """On packed bits, which is ten times as fast as a running count. Each pass doubles a range."""
    if width <= 0:
        return np.zeros(starts.size, bool)
    empty_bytes = (max(0, -starts.first) + 7) // 8
    bits = np.concatenate([np.zeros(empty_bytes, np.uint8), np.packbits(truths)])
    covered = 1
    while covered < width:
        further = min(covered, width - covered)
        later = _bits_from(bits, further)
        bits[: len(later)] |= later
        covered += further
    chosen = _bits_from(bits, starts.first + 8 * empty_bytes)
    if not len(chosen):
        return np.zeros(starts.size, bool)
    return np.unpackbits(chosen, count=starts.size).view(bool)


def _bits_from(bits: Array, first: int) -> Array:
    skipped, shift = divmod(first, 8)
    rest = bits[skipped:]
    if not shift:
        return rest
    shifted = rest * np.uint8(1 << shift)  # NumPy multiplies bytes faster than it shifts them
    shifted[:-1] |= rest[1:] >> (8 - shift)
    return shifted
