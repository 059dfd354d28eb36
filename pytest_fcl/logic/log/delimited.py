"""Tables as text: CSV and TSV."""

import csv
import io
import re
import statistics
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import chain, count, filterfalse, islice
from pathlib import Path
from typing import Any

import numpy as np

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.arrays import Array, joined
from pytest_fcl.logic.language.schema import Kind
from pytest_fcl.logic.log.rows import Rows
from pytest_fcl.logic.trace.columns import as_array, types_of
from pytest_fcl.logic.trace.text import blocks_of

_SEPARATORS = "\t;|,"
"""The comma comes last, since it also stands in numbers and in prose."""
_SAMPLE_LINES = 100
_BATCH_ROWS = 1024

_MISSING = {"", "null", "NULL", "NaN", "nan", "NaT", "N/A", "n/a", "#N/A", "<NA>", r"\N"}
_MISSING_NUMBER = _MISSING | {"NA", "None", "none", "-"}
"""Among text, these may be meant as they stand."""
_TRUTHS = {"true": True, "false": False}
_WHOLE = r"[-+]?(0|[1-9][0-9]{0,99})"
"""A leading zero marks a code, such as 007, and not a number."""
_INTEGER = re.compile(_WHOLE)
_NUMBER = re.compile(rf"({_WHOLE}(\.[0-9]*)?|[-+]?\.[0-9]+)(e[-+]?[0-9]+)?|[-+]?inf(inity)?", re.I)
_COMMA_NUMBER = re.compile(rf"{_WHOLE}(,[0-9]+)?(e[-+]?[0-9]+)?", re.I)
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")


def read_delimited(path: Path, is_wanted: Callable[[str], bool]) -> Rows:
    """Only the wanted columns are kept."""
    lines = chain.from_iterable(io.StringIO(text) for _, text in blocks_of(path))
    sample = list(islice(lines, _SAMPLE_LINES))
    separator = max(_SEPARATORS, key=lambda one: _rows_of_one_width(sample, one))
    records = _records(path, chain(sample, lines), separator)
    head = list(islice(records, _SAMPLE_LINES))
    if not head:
        return Rows(0, str(path))
    title_lines = _header_place([cells for _, cells in head])
    header_line, header = head[title_lines]
    names = [cell.strip() for cell in header[: _width(header)]]
    if repeated := [name for name in names if name and is_wanted(name) and names.count(name) > 1]:
        raise TraceError(f"{path}:{header_line}: Two columns are named `{repeated[0]}`.")

    columns = {place: _Cells() for place, name in enumerate(names) if name and is_wanted(name)}
    line_numbers = array("q")
    body = _body(path, chain(head[title_lines + 1 :], records), header, line_numbers)
    while batch := list(islice(body, _BATCH_ROWS)):
        by_column = list(zip(*batch, strict=False))
        for place, cells in columns.items():
            cells.add(by_column[place])

    rows = Rows(len(line_numbers), str(path), np.asarray(line_numbers), title_lines=title_lines)
    rows.kinds = dict.fromkeys(filter(None, names), "any")
    while columns:
        place, cells = columns.popitem()
        cells.enter(rows, names[place], has_decimal_commas=separator == ";")
    return rows


def _records(path: Path, lines: Iterator[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """The cells of each row that is not blank, and the line in which it starts."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        problem = f"This row cannot be read ({error}). Is a quote left open?"
        raise TraceError(f"{path}:{line}: {problem}") from None


def _body(
    path: Path, records: Iterator[tuple[int, list[str]]], header: list[str], lines: "array[int]"
) -> Iterator[list[str]]:
    width = _width(header)
    for line, cells in records:
        if len(cells) != width and not _width(cells) <= width <= len(cells):
            problem = f"The header has {width} columns, but this row has {len(cells)}."
            raise TraceError(f"{path}:{line}: {problem}")
        if cells != header:  # files that were joined repeat it
            lines.append(line)
            yield cells


def _rows_of_one_width(lines: list[str], separator: str) -> int:
    """How many of these lines the separator cuts into the same number of cells."""
    cuts = Counter(re.sub(r'"[^"]*"', "", line).count(separator) for line in lines)
    return max((rows for cut, rows in cuts.items() if cut), default=0)


def _header_place(head: list[list[str]]) -> int:
    """The header is the first row that is as wide as a usual one. A title is narrower."""
    usual = statistics.median_high(map(_width, head))
    header = next(cells for cells in head if _width(cells) >= usual)
    # A log may gain a column halfway. Its first header then counts, so that no row is lost.
    return next(place for place, cells in enumerate(head) if cells[:2] == header[:2])


def _width(cells: list[str]) -> int:
    """Up to the last cell that is not empty."""
    return max((place for place, cell in enumerate(cells, 1) if cell.strip()), default=0)


class _Cells:
    """One column. Each distinct cell is kept, and read, once."""

    def __init__(self) -> None:
        self._code_of: dict[str, int] = defaultdict(count().__next__)
        self._codes: list[Array] = []

    def add(self, cells: tuple[str, ...]) -> None:
        self._codes.append(np.fromiter(map(self._code_of.__getitem__, cells), np.int32, len(cells)))

    def enter(self, rows: Rows, name: str, has_decimal_commas: bool) -> None:
        texts, codes = list(map(str.strip, self._code_of)), joined(self._codes)
        filled = list(filterfalse(_MISSING_NUMBER.__contains__, texts))
        kind, read = _kind_of(filled, has_decimal_commas)
        missing = _MISSING if kind in ("string", "any") else _MISSING_NUMBER
        values = [None if text in missing else read(text) for text in texts]
        rows.kinds[name] = kind
        if kind == "string":
            rows.columns[name] = np.fromiter(values, object, len(values))[codes]
            misfit = _first_misfit(filled, has_decimal_commas)
            rows.first_texts[name] = int(np.argmax(codes == texts.index(misfit)))
        else:
            rows.columns[name] = as_array(values, types_of(values))[codes]


def _kind_of(texts: list[str], has_decimal_commas: bool) -> tuple[Kind, Callable[[str], Any]]:
    """The kind of a column with these cells, and how one of them is read."""
    if not texts:
        return "any", lambda text: None
    if all(text.lower() in _TRUTHS for text in texts):
        return "truth", lambda text: _TRUTHS[text.lower()]
    if all(map(_NUMBER.fullmatch, texts)):
        return "number", _number
    if all(map(_COMMA_NUMBER.fullmatch, texts)):
        may_be_thousands = all(_THOUSANDS.fullmatch(text) for text in texts if "," in text)
        if has_decimal_commas or not may_be_thousands:
            return "number", lambda text: _number(text.replace(",", "."))
    return "string", str


def _number(text: str) -> float:
    return int(text) if _INTEGER.fullmatch(text) else float(text)


def _first_misfit(texts: list[str], has_decimal_commas: bool) -> str:
    """The cell that keeps a column from being one of numbers, or of truth values."""
    if texts[0].lower() in _TRUTHS:
        return next(text for text in texts if text.lower() not in _TRUTHS)
    number = _COMMA_NUMBER if has_decimal_commas else _NUMBER
    return next(filterfalse(number.fullmatch, texts))
