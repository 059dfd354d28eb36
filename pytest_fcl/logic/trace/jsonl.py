"""Traces on disk: JSON Lines, one step a line, after an optional line with the schema."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from pytest_fcl.errors import FclError, TraceError
from pytest_fcl.files import write_atomically, writing
from pytest_fcl.logic.arrays import Array
from pytest_fcl.logic.language.schema import Schema, read_schema_line
from pytest_fcl.logic.language.values import plain
from pytest_fcl.logic.trace.decoding import LineDecoder
from pytest_fcl.logic.trace.steps import StepReader
from pytest_fcl.logic.trace.text import blocks_of
from pytest_fcl.logic.trace.trace import Trace
from pytest_fcl.logic.trace.validation import NO_STEPS

_RULE = "Each line must be one whole object in JSON."
_IF_TABLE = "If this is a table with a header, end its name in `.csv`."
_BATCH_ITEMS = 2048
_LIST_START = re.compile(r"\s*\[\s*(?=\{)")
_AFTER_ITEM = re.compile(r"\s*(,\s*|\]\s*\Z)")


class Objects(NamedTuple):
    values: list[Any]
    lines: Array | range


_FINAL_ENDING = b'"final": true}\n'
"""How the line of a final state ends, if we wrote it."""


def write_trace(path: Path, steps: Iterable[Mapping[str, Any]], schema: Schema) -> None:
    write_atomically(
        path, _as_lines([{"schema": msgspec.to_builtins(schema, enc_hook=dict)}, *steps])
    )


def append_steps(path: Path, steps: Iterable[Mapping[str, Any]]) -> None:
    """The file is opened each time, so it may be rotated. One that is no trace is left alone."""
    with writing(path), path.open("a+b") as file:
        file.seek(0)
        if file.read(1) not in (b"", b"{"):
            raise FclError(f"{path} is not a trace, so no steps can be added to it.")
        file.seek(max(0, file.seek(0, os.SEEK_END) - len(_FINAL_ENDING)))
        if file.read() == _FINAL_ENDING:
            raise FclError(f"{path} ends with a final state. Give the next run another file.")
        file.write(_as_lines(steps).encode())


def _as_lines(objects: Iterable[Mapping[str, Any]]) -> str:
    # The standard encoder keeps the infinities, which msgspec would turn into null.
    encode = json.JSONEncoder(default=_as_json).encode
    return "".join(f"{encode(one)}\n" for one in objects)


def _as_json(value: Any) -> object:
    """A step's time is kept as the simulator gave it."""
    value = plain(value)
    return value.isoformat() if isinstance(value, date) else value


def read_steps(path: Path, batches: Iterable[Objects], schema: Schema | None) -> Trace:
    """A given schema replaces the file's, and the file must fit it."""
    lines: list[Array | range] = []

    def locate(step: int) -> str:
        return f"{path}:{next(islice(chain.from_iterable(lines), step, None))}"

    reader = StepReader(schema, locate, msgspec.to_builtins)
    for steps, numbers in batches:
        if steps and not lines:
            with _located(path, numbers[0]):
                declared = read_schema_line(steps[0])
            if declared:
                reader.schema = msgspec.structs.replace(
                    schema or declared, cut_short=declared.cut_short, metrics=declared.metrics
                )
                steps, numbers = steps[1:], numbers[1:]
        lines.append(numbers)
        reader.add(steps)
        steps.clear()  # the next batch can then use the same memory, which is in the cache
    if reader.is_empty:
        raise TraceError(f"{path}:1: {NO_STEPS}")
    return reader.trace()


def read_objects(path: Path) -> Iterator[Objects]:
    """The lines of a file, or the items of the one list that it holds, some at a time."""
    blocks, decoder = blocks_of(path), LineDecoder()
    for numbers, text in blocks:
        if numbers.start == 1 and _LIST_START.match(text):
            yield from _items(path, "".join(chain([text], (rest for _, rest in blocks))))
        elif not text.isspace():
            yield _lines(path, text, numbers, decoder)


def _lines(path: Path, text: str, numbers: range, decoder: LineDecoder) -> Objects:
    values = decoder.decode(text.encode())
    if len(values) == len(numbers):
        return Objects(values, numbers)
    filled = {
        number: line
        for number, line in zip(numbers, text.split("\n"), strict=False)
        if line.strip()
    }
    if len(values) != len(filled):
        values = []  # The slower decoder reads NaN and the infinities, and says what is wrong.
        for number, line in filled.items():
            rule = _RULE if number > 1 else f"{_RULE} {_IF_TABLE}"
            with _located(path, number, rule):
                values.append(_DECODER.decode(line.rstrip()))
    return Objects(values, np.fromiter(filled, np.intp))


def _items(path: Path, text: str) -> Iterator[Objects]:
    values, numbers = [], []
    line, counted, start = 1, 0, text.index("{")
    while start < len(text):
        line += text.count("\n", counted, start)
        counted = start
        with _located(path, line, "The file must be one list in JSON.", has_whole_file=True):
            value, end = _DECODER.raw_decode(text, start)
            after = _AFTER_ITEM.match(text, end)
            if not after or (after.end() == len(text) and "," in after[1]):
                raise json.JSONDecodeError("Expecting `,` and an item, or `]`", text, end)
        values.append(value)
        numbers.append(line)
        start = after.end()
        if len(values) == _BATCH_ITEMS or start == len(text):
            yield Objects(values, np.array(numbers))
            values, numbers = [], []


@contextmanager
def _located(path: Path, line: int, rule: str = "", has_whole_file: bool = False) -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError as error:
        if has_whole_file:
            line = error.lineno
        raise TraceError(f"{path}:{line}:{error.colno}: {error.msg}. {rule}") from None
    except (TraceError, ValueError, RecursionError) as error:
        raise TraceError(f"{path}:{line}: {error}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON's readers keep the last of two equal keys without a word."""
    members = dict(pairs)
    if len(members) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"The key `{key}` is given twice in one object.")
    return members


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)
