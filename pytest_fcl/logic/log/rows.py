"""A table as it was read: its columns, and where each row came from."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pytest_fcl.errors import TraceError, did_you_mean
from pytest_fcl.logic.arrays import Array
from pytest_fcl.logic.language.schema import Fields, Schema, in_any_case
from pytest_fcl.logic.language.values import spell
from pytest_fcl.logic.trace.cells import as_objects
from pytest_fcl.logic.trace.columns import Columns, assemble, length_of

_AMBIGUOUS = re.compile(r'"-?[1-9]\d?\d?[.,]\d{3}"')


@dataclass
class Rows:
    length: int
    file: str = ""
    lines: Array | None = None
    """For each row, its line in the file, if that is text."""
    columns: dict[str, Array] = field(default_factory=dict)
    """They may lack those that nothing reads."""
    kinds: Fields = field(default_factory=dict)
    first_texts: dict[str, int] = field(default_factory=dict)
    """For a column that was taken as text, the first row whose cell is not a number."""
    note: str = ""
    """What the user should know about how the file was read."""

    @property
    def schema(self) -> Schema:
        return Schema(values=self.kinds, is_table=True)

    def column(self, name: str) -> Array:
        name = in_any_case(name, self.columns)
        if name not in self.columns:
            hint = did_you_mean(name, self.kinds)
            raise TraceError(f"{self.file or 'The table'} has no column `{name}`.{hint}")
        return self.columns[name]

    def refusal(self, row: int, column: str, problem: str) -> TraceError:
        return TraceError(f"{self.locate(row)}, column `{column}`: {problem}")

    def locate(self, row: int) -> str:
        if self.lines is not None:
            return f"{self.file}:{self.lines[row]}"
        return f"{self.file}, row {row + 1}" if self.file else f"Row {row + 1}"

    def why_text(self, column: str) -> str:
        row = self.first_texts[column]
        cell = spell(self.columns[column][row])
        doubt = ", which can be read in two ways" if _AMBIGUOUS.fullmatch(cell) else ""
        return f"The column `{column}` is text, because {self.locate(row)} has {cell}{doubt}."

    def take_from(self, source: Columns) -> None:
        """A cell that is left out or empty is none."""
        self.kinds |= source.fields
        for path in source.paths:
            column = assemble(source.pieces(path), self.length)
            values = column.values
            if column.present is not None:
                values = np.where(column.present, as_objects(values), np.array(None))
            if values.dtype == object and "string" in source.kinds.get(path, ()):
                values = np.where(values == "", np.array(None), values)
                texts = (row for row, cell in enumerate(values) if type(cell) is str)
                self.first_texts[path] = next(texts, 0)
            self.columns[path] = values


def rows_of_table(table: Any, file: str = "") -> Rows:
    """A DataFrame of pandas or Polars, an Arrow table, or a dict of columns."""
    columns = {name: _cells(column) for name, column in _named_columns(table)}
    rows, source = Rows(length_of(columns), file), Columns()
    for name, cells in columns.items():
        if isinstance(cells, np.ndarray) and cells.dtype.kind == "M":
            rows.columns[name] = np.ma.filled(cells, np.datetime64("NaT")).astype("datetime64[us]")
            rows.kinds[name] = "any"
        else:
            source.add_column(name, cells)
    rows.take_from(source)
    return rows


def _named_columns(table: Any) -> Iterable[tuple[str, Any]]:
    if isinstance(table, Mapping):
        names = list(table)
    elif hasattr(table, "column_names"):
        names = table.column_names
    elif hasattr(table, "columns"):
        index = getattr(table, "index", None)
        if index is not None and any(name not in (None, *table.columns) for name in index.names):
            table = table.reset_index()
        names = list(table.columns)
    else:
        wanted = "a DataFrame, an Arrow table or a dict of columns"
        raise TraceError(f"Expected {wanted}, not a {type(table).__name__}.")
    refuse_repeated(names)
    return [(str(name), table[name]) for name in names]


def refuse_repeated(names: list[str], place: str = "") -> None:
    for name in names:
        if names.count(name) > 1:
            raise TraceError(f"{place}Two columns are named `{name}`.")


def _cells(column: Any) -> Array | list[Any]:
    if isinstance(column, list | tuple | range):
        return list(column)
    cells: Array = np.asanyarray(column)
    # To make room for a missing cell, the libraries turn whole numbers into floats.
    as_list = getattr(column, "to_pylist", None) or getattr(column, "to_list", None)
    if as_list and cells.ndim == 1 and cells.dtype.kind == "f" and np.isnan(cells).any():
        return list(as_list())
    return cells
