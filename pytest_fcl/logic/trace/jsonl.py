"""Traces on disk: JSON Lines, one step a line, after an optional line with the schema."""

import json
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from pytest_fcl import limits
from pytest_fcl.errors import TraceError
from pytest_fcl.files import write_atomically
from pytest_fcl.logic.language.schema import Schema, read_schema_line
from pytest_fcl.logic.language.values import plain
from pytest_fcl.logic.trace.steps import StepReader
from pytest_fcl.logic.trace.trace import Trace
from pytest_fcl.logic.trace.validation import NO_STEPS

_BATCH_CHARACTERS = 200_000


def write_trace(path: Path, steps: Iterable[Mapping[str, Any]], schema: Schema) -> None:
    # The standard encoder keeps the infinities, which msgspec would turn into null.
    encode = json.JSONEncoder(default=_as_json).encode
    lines = map(encode, [{"schema": msgspec.to_builtins(schema)}, *steps])
    write_atomically(path, "\n".join(lines) + "\n")


def _as_json(value: Any) -> object:
    """A step's time is kept as the simulator gave it."""
    value = plain(value)
    return value.isoformat() if isinstance(value, date) else value


def read_steps(path: Path, schema: Schema | None) -> Trace:
    file = TraceFile(path)
    reader = StepReader(schema, file.locate)
    for batch in file.batches():
        reader.schema = schema or file.schema
        reader.add(batch)
    if reader.is_empty:
        raise TraceError(f"{path}:1: {NO_STEPS}")
    return reader.trace()


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON's readers keep the last of two equal keys without a word."""
    if len(members := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"The key `{key}` is given twice in one object.")
    return members


_decode = json.JSONDecoder(object_pairs_hook=_without_repeats).decode


class TraceFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._line_numbers = array("q")
        self.schema: Schema | None = None
        """Known from the first batch on."""

    def locate(self, step: int) -> str:
        return f"{self._path}:{self._line_numbers[step]}"

    def batches(self) -> Iterator[list[Any]]:
        batch, characters = [], 0
        for number, line in self._lines():
            try:
                step = _decode(line)
                first = not self._line_numbers and not self.schema
                if first and (schema := read_schema_line(step)):
                    self.schema = schema
                    continue
            except json.JSONDecodeError as error:
                problem = f"{error.msg}. Each line must be one whole step in JSON."
                raise TraceError(f"{self._path}:{number}:{error.colno}: {problem}") from None
            except (TraceError, ValueError, RecursionError) as error:
                raise TraceError(f"{self._path}:{number}: {error}") from None
            self._line_numbers.append(number)
            batch.append(step)
            if (characters := characters + len(line)) > _BATCH_CHARACTERS:
                yield batch
                batch, characters = [], 0
        yield batch

    def _lines(self) -> Iterator[tuple[int, str]]:
        path, number = self._path, 0
        try:
            if path.stat().st_size > limits.TRACE_FILE_BYTES:
                raise TraceError(f"{path} is past the limit of {limits.TRACE_FILE_BYTES:,} bytes.")
            with path.open(encoding="utf-8-sig") as file:
                lines = iter(partial(file.readline, limits.TRACE_LINE_BYTES + 1), "")
                for number, line in enumerate(lines, 1):
                    if len(line) > limits.TRACE_LINE_BYTES:
                        limit = f"the limit of {limits.TRACE_LINE_BYTES:,} bytes"
                        raise TraceError(f"{path}:{number}: The line is past {limit}.")
                    if not line.isspace():
                        yield number, line.rstrip()
        except OSError as error:
            raise TraceError(f"Cannot read {path}: {error.strerror}.") from None
        except UnicodeDecodeError as error:
            number += error.object.count(b"\n", 0, error.start) + 1
            problem = "This is not UTF-8 text. Save the file as UTF-8."
            raise TraceError(f"{path}:{number}: {problem}") from None
