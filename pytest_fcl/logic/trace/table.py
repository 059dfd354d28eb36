"""The components of a trace: one row for each living component and step, grouped by life.

Steps count from 0 through all the runs of a trace, final states included. Within a life, the next
step is the next row.
"""

from functools import cached_property
from typing import Self

import numpy as np

from pytest_fcl.logic.arrays import NO_INDEXES, Array, distinct, offsets_of, ranges


class Table:
    def __init__(self, ids: list[object], codes: Array, steps: Array, begins: Array) -> None:
        """The rows come sorted by code, then step. `begins` marks each life's first row."""
        self.ids = np.fromiter(ids, object, len(ids))
        """By code."""
        self.codes = codes
        self.steps = steps
        self.lives = np.cumsum(begins) - 1
        self._first_rows = np.flatnonzero(begins)
        self.births = steps[self._first_rows]
        self.deaths = self.births + np.diff(self._first_rows, append=len(steps)) - 1
        """By life: its last step."""
        self._stride = int(self.deaths.max(initial=0)) + 2

    @classmethod
    def empty(cls) -> Self:
        return cls([], NO_INDEXES, NO_INDEXES, np.zeros(0, bool))

    def __len__(self) -> int:
        return len(self.steps)

    @cached_property
    def code_of(self) -> dict[object, int]:
        return {one: code for code, one in enumerate(self.ids)}

    @cached_property
    def _life_keys(self) -> Array:
        return np.asarray(self.codes[self._first_rows] * self._stride + self.births)

    @cached_property
    def _latest_lives(self) -> Array:
        """By code."""
        lives = np.zeros(len(self.ids), np.intp)
        np.maximum.at(lives, self.codes[self._first_rows], np.arange(len(self._first_rows)))
        return lives

    def find(self, codes: Array, steps: Array) -> Array:
        """The rows of these components in these steps, and -1 where one does not exist."""
        if not len(self):
            return np.full(len(steps), -1)
        keys = codes * self._stride + np.minimum(steps, self._stride - 1)
        lives = self._latest_lives[codes]  # few ids have more than one
        earlier = np.flatnonzero(self._life_keys[lives] > keys)
        lives[earlier] = np.searchsorted(self._life_keys, keys[earlier], "right") - 1
        ages = keys - self._life_keys[lives]
        exists = (lives >= 0) & (ages <= (self.deaths - self.births)[lives])
        return np.where(exists, self._first_rows[lives] + ages, -1)


class Roster:
    """Who is in a set at each step: the components of a type, or the members of an ensemble."""

    def __init__(
        self,
        table: Table,
        length: int,
        rows: Array,
        instances: Array | int = 0,
        names: list[str] | None = None,
    ) -> None:
        """`rows` rise by step, and may repeat. `instances` index `names`, if there are any."""
        self._table = table
        self._length = length
        self._width = len(names or ()) or 1
        self.names = names
        self._listed = rows, instances

    @cached_property
    def _by_row(self) -> Array:
        rows, instances = self._listed
        keys: Array = rows * self._width + instances
        return np.take(keys, distinct(keys)[0])

    @cached_property
    def _by_step(self) -> tuple[Array, Array]:
        """The rows in the order of their keys, which are made of step and instance."""
        rows, instances = self._listed
        if np.count_nonzero(self._mask) < len(rows):  # some repeat
            rows, instances = np.divmod(self._by_row, self._width)
        keys = self._table.steps[rows] * self._width + instances
        order = np.argsort(keys, kind="stable")
        return rows[order], keys[order]

    @cached_property
    def _offsets(self) -> Array:
        return offsets_of(np.bincount(self._by_step[1], minlength=self._length))

    @cached_property
    def _mask(self) -> Array:
        mask = np.zeros(len(self._table), bool)
        mask[self._listed[0]] = True
        return mask

    @cached_property
    def instance_of(self) -> dict[str | None, int]:
        return {name: index for index, name in enumerate(self.names or ())}

    @cached_property
    def instance_by_code(self) -> Array:
        return np.array([self.instance_of.get(str(one), -1) for one in self._table.ids], np.intp)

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
            return self._mask.take(rows)
        return _equal_ranges(self._by_row, rows * self._width + instances, instances >= 0)[1] > 0

    def places(self, rows: Array) -> tuple[Array, Array]:
        """For each membership of these rows: the row, and its instance."""
        starts, stops = (np.searchsorted(self._by_row, (rows + n) * self._width) for n in (0, 1))
        return np.divmod(self._by_row[ranges(starts, stops - starts)[1]], self._width)


def _equal_ranges(keys: Array, wanted: Array, valid: Array) -> tuple[Array, Array]:
    starts = np.searchsorted(keys, wanted)
    return starts, (np.searchsorted(keys, wanted, "right") - starts) * valid
