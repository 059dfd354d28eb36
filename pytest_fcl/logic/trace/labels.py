"""Numbers for the values of a trace's columns, so that strings compare as fast as numbers do."""

from collections import defaultdict
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from pytest_fcl.logic.language.schema import Kind
from pytest_fcl.logic.language.values import KINDS
from pytest_fcl.logic.trace.cells import types_of
from pytest_fcl.logic.trace.columns import Column


class Labelled(NamedTuple):
    column: Column
    """Equal values have equal numbers, in all the columns."""
    kinds: set[Kind | None]
    """Of the values that are not none."""


class Labels:
    def __init__(self) -> None:
        self._numbers: dict[Any, int] = defaultdict(count().__next__)
        self._columns: dict[Column, Labelled | None] = {}

    def of_value(self, value: object) -> int:
        return self._numbers[value]

    def of_column(self, column: Column) -> Labelled | None:
        """None unless it is a column of objects, all of which a formula can compare."""
        if column not in self._columns:
            self._columns[column] = self._label(column)
        return self._columns[column]

    def _label(self, column: Column) -> Labelled | None:
        if column.cells.dtype != object:
            return None
        cells = column.cells.tolist()
        kinds = kinds_of(cells)
        if None in kinds:
            return None
        numbers = np.fromiter(map(self._numbers.__getitem__, cells), np.int32, len(cells))
        return Labelled(replace(column, cells=numbers), kinds)


def kinds_of(values: list[Any]) -> set[Kind | None]:
    return {KINDS.get(one) for one in types_of(values) - {type(None)}}
