"""The components of a trace: one row for each living component and step, grouped by life.

Steps count from 0 through all the runs of a trace, final states included. A life is an unbroken
stretch of steps in which a component exists, so within one the next step is the next row. A code is
a number that stands for an id.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise, starmap
from operator import indexOf
from typing import Self

import numpy as np

from pytest_fcl.logic.arrays import (
    NO_INDEXES,
    Array,
    distinct,
    joined,
    offsets_of,
    ranges,
    stable_order,
)

_FOUND_AT_ONCE = 50_000
"""Few enough to stay in the processor's cache."""


class Census:
    def __init__(self, ids: Array, life_codes: Array, births: Array, spans: Array) -> None:
        """The lives come sorted by code, then birth. `spans` has the steps of each."""
        self.ids = ids
        """By code."""
        self.life_codes = life_codes
        self.births = births
        self.deaths = births + spans - 1
        """By life: its last step."""
        self.first_rows = offsets_of(spans)
        """By life, and then the number of all rows."""
        self._spans = spans
        self._row_to_step = births - self.first_rows[:-1]
        """By life: what to add to one of its rows to get the step."""
        self._stride = int(self.deaths.max(initial=0)) + 2
        self._found: dict[object, int] = {}

    @classmethod
    def empty(cls) -> Self:
        return cls(np.zeros(0, object), NO_INDEXES, NO_INDEXES, NO_INDEXES)

    def __len__(self) -> int:
        return int(self.first_rows[-1])

    @cached_property
    def lives(self) -> Array:
        return np.repeat(np.arange(len(self.births), dtype=np.int32), self._spans)

    @cached_property
    def codes(self) -> Array:
        return np.repeat(self.life_codes.astype(np.int32), self._spans)

    @cached_property
    def steps(self) -> Array:
        steps = np.repeat(self._row_to_step.astype(np.int32), self._spans)
        steps += np.arange(len(self), dtype=np.int32)
        return steps

    def steps_of(self, rows: Array) -> Array:
        """Spares a large census the memory of `steps`."""
        steps: Array = self._row_to_step[self.lives[rows]]
        steps += rows
        return steps

    def in_portions(self, size: int) -> Iterator[Array]:
        """All the rows, about so many at a time, with each life in one portion."""
        cuts = self.first_rows[np.searchsorted(self.first_rows, range(0, len(self), size))]
        return starmap(np.arange, pairwise(np.unique([*cuts, len(self)])))

    def code_of(self, identity: object) -> int:
        """-1 if no component has this id. For a few ids, a search is quicker than `code_maps`."""
        if identity not in self._found:
            try:
                self._found[identity] = indexOf(self.ids, identity)
            except ValueError:
                self._found[identity] = -1
        return self._found[identity]

    @cached_property
    def code_maps(self) -> list[dict[object, int]]:
        """From ids to codes. There are several only if a log's types share ids."""
        maps: list[dict[object, int]] = [{}]
        for code, one in enumerate(self.ids):
            if one in maps[-1]:
                maps.append({})
            maps[-1][one] = code
        return maps

    @cached_property
    def _life_keys(self) -> Array:
        return np.asarray(self.life_codes * self._stride + self.births)

    @cached_property
    def _latest_lives(self) -> Array:
        """By code."""
        lives = np.zeros(len(self.ids), np.intp)
        np.maximum.at(lives, self.life_codes, np.arange(len(self.births)))
        return lives

    def find(self, codes: Array, steps: Array) -> Array:
        """The rows of these components in these steps, and -1 where one does not exist."""
        if not len(self):
            return np.full(len(steps), -1)
        if len(steps) > _FOUND_AT_ONCE:
            cuts = range(_FOUND_AT_ONCE, len(steps), _FOUND_AT_ONCE)
            return joined(list(map(self.find, np.split(codes, cuts), np.split(steps, cuts))))
        lives = self._latest_lives[codes]
        earlier = np.flatnonzero(self.births[lives] > steps)  # few ids have more than one life
        keys = codes[earlier].astype(np.intp) * self._stride + steps[earlier]
        lives[earlier] = np.searchsorted(self._life_keys, keys, "right") - 1
        exists = self.life_codes[lives] == codes
        exists &= self.births[lives] <= steps
        exists &= self.deaths[lives] >= steps
        rows: Array = steps - self._row_to_step[lives]
        rows[~exists] = -1
        return rows


def census_of(
    ids: Array, sets: list[tuple[Array, Array]], run_starts: Array
) -> tuple[Census, list[Array]]:
    """From the codes and steps of each set's members, in step order. Also gives their rows."""
    is_one_run = len(run_starts) == 2
    return (is_one_run and _with_one_life_each(ids, sets)) or _by_sorting(ids, sets, run_starts)


def _by_sorting(
    ids: Array, sets: list[tuple[Array, Array]], run_starts: Array
) -> tuple[Census, list[Array]]:
    sizes = np.array([len(codes) for codes, _ in sets], np.intp)
    codes = joined([codes for codes, _ in sets])
    steps = joined([steps for _, steps in sets])
    if len(sets) < 2:
        order = stable_order(codes)
    else:
        by_step = np.argsort(steps, kind="stable")
        order = by_step[stable_order(codes[by_step])]
    codes, steps = codes[order], steps[order]
    homes = np.repeat(np.arange(len(sets), dtype=np.min_scalar_type(len(sets))), sizes)[order]

    starts_run = np.zeros(run_starts[-1] + 1, bool)
    starts_run[run_starts] = True
    begins = starts_run[steps]
    begins[:1] = True
    begins[1:] |= (codes[1:] != codes[:-1]) | (np.diff(steps) != 1) | (homes[1:] != homes[:-1])
    firsts = np.flatnonzero(begins)
    spans = np.diff(firsts, append=len(order))
    census = Census(ids, codes[firsts].astype(np.intp), steps[firsts].astype(np.intp), spans)
    del codes, steps, homes, begins  # each is as long as the census

    rows = np.empty_like(order)
    rows[order] = np.arange(len(order), dtype=np.intc)
    return census, np.split(rows, np.cumsum(sizes))[:-1]


def _with_one_life_each(
    ids: Array, sets: list[tuple[Array, Array]]
) -> tuple[Census, list[Array]] | None:
    """If no id comes back or changes its set, the rows follow without a sort."""
    births = np.full(len(ids), np.iinfo(np.intc).max, np.intc)
    deaths = np.full(len(ids), -1, np.intc)
    for place, (codes, steps) in enumerate(sets):
        if place and (deaths[codes] >= 0).any():
            return None
        np.minimum.at(births, codes, steps)
        np.maximum.at(deaths, codes, steps)
    spans = deaths + 1 - births.astype(np.intp)
    size = sum(len(codes) for codes, _ in sets)
    if spans.sum() != size or (deaths < 0).any():
        return None
    census = Census(ids, np.arange(len(ids)), births.astype(np.intp), spans)
    step_to_row = (census.first_rows[:-1] - births).astype(np.intc)
    rows = [step_to_row[codes] + steps for codes, steps in sets]
    is_listed = np.zeros(size, bool)
    for some in rows:
        is_listed[some] = True
    if not is_listed.all():  # One that was listed twice has made up for a gap.
        return None
    return census, rows


class Roster:
    """Who is in a set at each step: the components of a type, or the members of an ensemble."""

    def __init__(
        self,
        census: Census,
        length: int,
        rows: Array | range,
        instances: Array | int = 0,
        names: list[str] | None = None,
        sizes: Array | None = None,
    ) -> None:
        """`rows` may repeat. `instances` index `names`, if there are any.

        `sizes` spares counting the rows of each step. It may stop before the last steps.
        """
        self._sizes = sizes
        self._census = census
        self._length = length
        self._width = len(names or ()) or 1
        self.names = names
        self._rows = rows
        self._instances = instances

    @cached_property
    def _by_row(self) -> Array:
        keys: Array = _as_array(self._rows) * self._width + self._instances
        return np.take(keys, distinct(keys)[0])

    @cached_property
    def _distinct(self) -> tuple[Array | range, Array | int]:
        """The rows and their instances, without repeats."""
        if np.count_nonzero(self.mask) < len(self._rows):
            return np.divmod(self._by_row, self._width)
        return self._rows, self._instances

    @cached_property
    def _offsets(self) -> Array:
        """Where each step's members start in `_by_step`."""
        rows, _ = self._distinct
        if self._sizes is not None and len(rows) == len(self._rows):
            return offsets_of(np.pad(self._sizes, (0, self._length - len(self._sizes))))
        steps = self._census.steps_of(_as_array(rows))
        return offsets_of(np.bincount(steps, minlength=self._length))

    @cached_property
    def _by_step(self) -> tuple[Array, Array]:
        """The rows by step and instance, and if there are instances, keys made of the two."""
        rows, instances = self._distinct
        keys = self._census.steps_of(_as_array(rows))
        if self.names:
            keys = keys * self._width + instances
        order = np.argsort(keys, kind="stable")
        if not self.names:
            return _as_array(rows)[order], NO_INDEXES
        return _as_array(rows)[order], keys[order]

    @cached_property
    def newborn(self) -> "Roster":
        """The members that are in their first step."""
        is_first = np.zeros(len(self._census), bool)
        is_first[self._census.first_rows[:-1]] = True
        rows = _as_array(self._rows)
        return Roster(self._census, self._length, rows[is_first[rows]])

    @cached_property
    def mask(self) -> Array:
        """By row: whether it is a member."""
        mask = np.zeros(len(self._census), bool)
        mask[_as_array(self._rows)] = True
        return mask

    @cached_property
    def instance_of(self) -> dict[str | None, int]:
        return {name: index for index, name in enumerate(self.names or ())}

    @cached_property
    def instance_by_code(self) -> Array:
        return np.array([self.instance_of.get(str(one), -1) for one in self._census.ids], np.intp)

    def extents(self, steps: Array, instances: Array | None) -> tuple[Array, Array]:
        """Where each step's members start in step order, and how many they are."""
        if instances is None:
            starts = self._offsets[steps]
            return starts, self._offsets[steps + 1] - starts
        return _equal_ranges(self._by_step[1], steps * self._width + instances, instances >= 0)

    def members(self, steps: Array, instances: Array | None = None) -> tuple[Array, Array]:
        """For each member: the index of its step in `steps`, rising, and its row."""
        owners, places = ranges(*self.extents(steps, instances))
        return owners, self._by_step[0][places]

    def contains(self, rows: Array, instances: Array | None = None) -> Array:
        if instances is None:
            return self.mask.take(rows)
        if not len(self._by_row):
            return np.zeros(len(rows), bool)
        wanted = rows * self._width + instances
        found = self._by_row.take(np.searchsorted(self._by_row, wanted), mode="clip")
        return np.asarray((found == wanted) & (instances >= 0))

    def places(self, rows: Array) -> tuple[Array, Array]:
        """For each membership of these rows: the row, and its instance."""
        if not self.names:
            members = rows[self.contains(rows)]
            return members, np.zeros_like(members)
        starts, stops = (np.searchsorted(self._by_row, (rows + n) * self._width) for n in (0, 1))
        return np.divmod(self._by_row[ranges(starts, stops - starts)[1]], self._width)


def _as_array(rows: Array | range) -> Array:
    """A log's set is a range of rows, which takes no memory until it is needed."""
    return np.arange(rows.start, rows.stop) if isinstance(rows, range) else rows


def _equal_ranges(keys: Array, wanted: Array, valid: Array) -> tuple[Array, Array]:
    starts = np.searchsorted(keys, wanted)
    return starts, (np.searchsorted(keys, wanted, "right") - starts) * valid
