"""Opens a recorded run, which is a table or is in the trace format."""

import glob
import re
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from pytest_fcl import limits
from pytest_fcl.collector import collecting_rarely
from pytest_fcl.errors import TraceError
from pytest_fcl.logic.arrays import joined
from pytest_fcl.logic.language.schema import Schema
from pytest_fcl.logic.language.values import spell
from pytest_fcl.logic.log.rows import Rows, rows_of_table
from pytest_fcl.logic.trace.cells import types_of
from pytest_fcl.logic.trace.columns import Columns, assemble
from pytest_fcl.logic.trace.decoding import Shaped
from pytest_fcl.logic.trace.jsonl import Objects, read_objects, read_steps
from pytest_fcl.logic.trace.trace import Trace
from pytest_fcl.logic.trace.validation import STEP_KEYS

SUFFIXES = (".csv", ".tsv", ".parquet", ".json", ".jsonl", ".ndjson")
"""Of the files that a folder stands for. A `.gz` may follow."""


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_recording(
    path: Path,
    schema: Schema | None = None,
    is_wanted: Callable[[str], bool] = bool,
    most_rows: int | None = None,
) -> Trace | Rows:
    """A trace must fit the schema.

    A table may leave out the columns that are not wanted, and the rows after `most_rows`.
    """
    with collecting_rarely():  # Decoding makes millions of objects, and no cycle.
        if suffix_of(path) in (".csv", ".tsv"):
            from pytest_fcl.logic.log.delimited import read_delimited  # slow to import

            return read_delimited(path, is_wanted, most_rows)
        if suffix_of(path) == ".parquet":
            return _read_parquet(path, is_wanted, most_rows)
        batches = read_objects(path)
        first = next(batches, Objects([], range(0)))
        if _are_rows(first.values):
            return _rows_of_objects(path, chain([first], batches), most_rows)
        return read_steps(path, chain([first], batches), schema)


def _are_rows(objects: list[Any]) -> bool:
    """The first object that has more than a time shows whether they are rows or steps."""
    for one in objects:
        if not isinstance(one, dict):
            return False
        if one.keys() - {"time", "final"}:
            parts = (one.get(key) for key in ("schema", "components", "ensembles", "values"))
            return not one.keys() <= STEP_KEYS and dict not in map(type, parts)
    return False


def _rows_of_objects(path: Path, batches: Iterable[Objects], most_rows: int | None) -> Rows:
    source, lines, length = Columns(), [], 0
    for objects, numbers in batches:
        if types_of(objects) - {dict} and not isinstance(objects[0], Shaped):
            place = next(place for place, one in enumerate(objects) if type(one) is not dict)
            problem = f"A row must be an object, not {spell(objects[place])}."
            raise TraceError(f"{path}:{numbers[place]}: {problem}")
        source.add_records(objects, slice(length, length + len(objects)))
        lines.append(np.asarray(numbers))
        length += len(objects)
        if most_rows and length >= most_rows:
            break
    rows = Rows(length, str(path), joined(lines))
    _refuse_changed_case(rows, source)
    rows.take_from(source)
    return rows


def _refuse_changed_case(rows: Rows, source: Columns) -> None:
    """If `Host` became `host` halfway, either would read as none in half of the rows."""
    spellings: dict[str, str] = {}
    for path in source.fields:
        known = spellings.setdefault(path.casefold(), path)
        if known != path:
            ours, theirs = (
                assemble(source.pieces(one), rows.length).present for one in (known, path)
            )
            if ours is None or theirs is None or (ours & theirs).any():
                continue
            row = int(max(ours.argmax(), theirs.argmax()))
            problem = f"`{known}` and `{path}` are one key. Write it in one way."
            raise TraceError(f"{rows.locate(row)}: {problem}")


def _read_parquet(path: Path, is_wanted: Callable[[str], bool], most_rows: int | None) -> Rows:
    import duckdb

    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
            table = database.read_parquet(
                glob.escape(str(path.absolute())), hive_partitioning=False
            )
            [(length,)] = table.count("*").fetchall()
            if length > limits.LOG_ROWS:
                raise TraceError(f"{path} is past the limit of {limits.LOG_ROWS:,} rows.")
            all_names = table.columns
            names = list(filter(is_wanted, all_names)) or all_names[:1]
            columns = (
                table.select(", ".join(map(_quoted, names))).limit(most_rows or length).fetchnumpy()
            )
    except duckdb.Error as error:
        cause = re.sub(r"^[\w ]+ Error: ", "", str(error).splitlines()[0])
        raise TraceError(f"Cannot read {path}: {cause}") from None
    rows = rows_of_table(columns, str(path))
    rows.kinds |= dict.fromkeys(set(all_names) - set(names), "any")
    return rows


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
