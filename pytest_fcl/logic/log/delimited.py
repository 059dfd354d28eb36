"""Tables as text: CSV and TSV.

CleverCSV finds the separator, and `csv` reads the cells and counts the lines. DuckDB is not used
here, since its detection skips the rows above a wider one without a word.
"""

import csv
import io
import re
import statistics
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import chain, count, filterfalse, islice
from pathlib import Path
from typing import Any

import clevercsv
import numpy as np

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.arrays import Array, joined
from pytest_fcl.logic.language.schema import Kind
from pytest_fcl.logic.language.values import spell
from pytest_fcl.logic.log.rows import Rows, refuse_repeated
from pytest_fcl.logic.trace.cells import as_array
from pytest_fcl.logic.trace.text import blocks_of
from pytest_fcl.logic.trace.validation import NO_STEPS

_SEPARATORS = ",;\t|"
_SAMPLE_LINES = 100
_SAMPLE_CHARACTERS = 100_000
_BATCH_ROWS = 512
_REMEMBERED_CELLS = 5_000
"""For each column. A larger dict would not stay in the processor's cache."""

_MISSING = {"", "null", "NULL", "NaN", "nan", "NaT", "N/A", "n/a", "#N/A", "<NA>", r"\N"}
_MISSING_NUMBER = _MISSING | {"NA", "None", "none", "-"}
"""Among text, these may be meant as they stand."""
_TRUTHS = {"true": True, "false": False}
_INTEGER = re.compile(r"[-+]?[0-9]{1,100}")


class _Notation:
    """A way to write numbers. A leading zero marks a code, such as 007, and not a number."""

    def __init__(self, point: str, thousands: str) -> None:
        spaces = " \u00a0\u202f"
        grouped = rf"[1-9][0-9]{{0,2}}(?:[{thousands}{spaces}][0-9]{{3}})+"
        digits = rf"(?:0|[1-9][0-9]*|{grouped})(?:[{point}][0-9]*)?|[{point}][0-9]+"
        self.fits = re.compile(
            rf"(?i)[-+−]?(?:(?:{digits})(?:e[-+]?[0-9]+)?|inf|infinity)"
        ).fullmatch
        self._point, self._thousands = point, thousands
        self._as_python = str.maketrans(f"{point}−", ".-", thousands + spaces)

    def read(self, text: str) -> float:
        text = text.translate(self._as_python)
        return int(text) if _INTEGER.fullmatch(text) else float(text)

    def ambiguous(self, texts: list[str]) -> str | None:
        """A cell such as 1,234, if no other shows whether it is over a thousand."""
        marked = [text for text in texts if self._thousands in text]
        if not marked:
            return None
        pattern = re.compile(rf"[-+−]?[1-9][0-9]{{0,2}}[{self._thousands}][0-9]{{3}}")
        may_be_decimal = all(map(pattern.fullmatch, marked))
        has_point = any(self._point in text for text in texts)
        return marked[0] if may_be_decimal and not has_point else None


_POINTS = _Notation(point=".", thousands=",")
_COMMAS = _Notation(point=",", thousands=".")


def read_delimited(path: Path, is_wanted: Callable[[str], bool], most_rows: int | None) -> Rows:
    """Only the wanted columns are kept."""
    lines = chain.from_iterable(io.StringIO(text) for _, text in blocks_of(path))
    first_lines = list(islice(lines, _SAMPLE_LINES))
    sample = "".join(first_lines)[:_SAMPLE_CHARACTERS].replace("\0", "")  # CleverCSV refuses NUL
    dialect = clevercsv.Detector().detect(sample, delimiters=_SEPARATORS)
    separator = (dialect and dialect.delimiter) or ","
    records = _records(path, chain(first_lines, lines), separator)
    head = list(islice(records, _SAMPLE_LINES))
    if not head:
        raise TraceError(f"{path}:1: {NO_STEPS}")
    title_rows = _title_rows([cells for _, cells in head])
    header_line, header = head[title_rows]
    names = [cell.strip() for cell in header[: _width(header)]]
    wanted = {place: name for place, name in enumerate(names) if name and is_wanted(name)}
    refuse_repeated(list(wanted.values()), f"{path}:{header_line}: ")

    columns = {place: _Cells() for place in wanted}
    line_numbers = array("q")
    below = islice(chain(head[title_rows + 1 :], records), most_rows)
    body = _body(path, below, header, line_numbers)
    while batch := list(islice(body, _BATCH_ROWS)):
        by_column = list(zip(*batch, strict=False))
        for place, cells in columns.items():
            cells.add(by_column[place])

    rows = Rows(len(line_numbers), str(path), np.asarray(line_numbers))
    if title_rows:
        taken = f"{path}:{header_line} was taken for the header, split at {spell(separator)}"
        rows.note = f"{taken}, and all above it for a title."
    rows.kinds = dict.fromkeys(filter(None, names), "any")
    has_decimal_commas = separator == ";" and re.search(r"\d,\d", sample)
    notations = (_COMMAS, _POINTS) if has_decimal_commas else (_POINTS, _COMMAS)
    for place, cells in columns.items():
        cells.add_to(rows, names[place], notations)
    return rows


def _records(path: Path, lines: Iterator[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """The cells of each row that is not blank, and the line in which it starts."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if "".join(cells).strip():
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


def _title_rows(head: list[list[str]]) -> int:
    """How many rows stand above the header. A title is narrower than a usual row."""
    usual = statistics.median_high(map(_width, head))
    header = next(cells for cells in head if _width(cells) >= usual)
    # A log may gain a column halfway. Its first header then counts, so that no row is lost.
    return next(place for place, cells in enumerate(head) if cells[:2] == header[:2])


def _width(cells: list[str]) -> int:
    """Up to the last cell that is not empty."""
    return max((place for place, cell in enumerate(cells, 1) if cell.strip()), default=0)


class _Cells:
    """One column. A cell that comes again soon is kept, and read, only once."""

    def __init__(self) -> None:
        self._texts: list[str] = []
        self._code_of: dict[str, int] = defaultdict(count().__next__)
        self._codes: list[Array] = []

    def add(self, cells: tuple[str, ...]) -> None:
        self._codes.append(np.fromiter(map(self._code_of.__getitem__, cells), np.int32, len(cells)))
        if len(self._code_of) > _REMEMBERED_CELLS:
            self._forget()

    def _forget(self) -> None:
        self._texts += map(str.strip, self._code_of)
        self._code_of.clear()

    def add_to(self, rows: Rows, name: str, notations: tuple[_Notation, _Notation]) -> None:
        """`notations` has the file's usual one first."""
        self._forget()
        texts, codes = self._texts, joined(self._codes)
        filled = list(filterfalse(_MISSING_NUMBER.__contains__, texts))
        rows.kinds[name], read = _kind_of(filled, notations)
        if read:
            values = [None if text in _MISSING_NUMBER else read(text) for text in texts]
            rows.columns[name] = as_array(values)[codes]
            return
        values = [None if text in _MISSING else text for text in texts]
        rows.columns[name] = np.fromiter(values, object, len(values))[codes]
        if filled:
            misfit = texts.index(_first_misfit(filled, notations[0]))
            rows.first_texts[name] = int(np.argmax(codes == misfit))


def _kind_of(
    texts: list[str], notations: tuple[_Notation, _Notation]
) -> tuple[Kind, Callable[[str], Any] | None]:
    """The kind of a column with these cells, and how to read one that is not text."""
    if not texts:
        return "any", None
    if all(text.lower() in _TRUTHS for text in texts):
        return "truth", lambda text: _TRUTHS[text.lower()]
    for notation in notations:
        if all(map(notation.fits, texts)) and not notations[0].ambiguous(texts):
            return "number", notation.read
    return "string", None


def _first_misfit(texts: list[str], notation: _Notation) -> str:
    """The cell that keeps a column from being one of numbers, or of truth values."""
    if texts[0].lower() in _TRUTHS:
        return next(text for text in texts if text.lower() not in _TRUTHS)
    return next(filterfalse(notation.fits, texts), None) or notation.ambiguous(texts) or texts[0]
