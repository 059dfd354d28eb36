"""The text of a recorded run, which may be gzipped, in blocks of whole lines."""

import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import numpy as np

from pytest_fcl import limits
from pytest_fcl.errors import TraceError

_BLOCK_CHARACTERS = 192_000


def blocks_of(path: Path) -> Iterator[tuple[range, str]]:
    """Each block, with the numbers of its lines."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        _limit_size(path, path.stat().st_size)
        with opener(path, "rt", encoding="utf-8-sig", errors="surrogateescape") as file:
            yield from _blocks(path, file)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise TraceError(f"Cannot read {path}: {cause}.") from None


def _blocks(path: Path, file: TextIO) -> Iterator[tuple[range, str]]:
    line, size = 1, 0
    while text := file.read(min(_BLOCK_CHARACTERS, limits.TRACE_LINE_BYTES)):
        last_line = text.rfind("\n") + 1
        text += file.readline(limits.TRACE_LINE_BYTES + 1)
        if len(text) - last_line > limits.TRACE_LINE_BYTES:
            line += text.count("\n", 0, last_line)
            limit = f"the limit of {limits.TRACE_LINE_BYTES:,} bytes"
            raise TraceError(f"{path}:{line}: The line is past {limit}.")
        try:
            encoded = np.frombuffer(text.encode(), np.uint8)
        except UnicodeEncodeError as error:
            line += text.count("\n", 0, error.start)
            problem = "This is not UTF-8 text. Save the file as UTF-8."
            raise TraceError(f"{path}:{line}: {problem}") from None
        size += len(encoded)
        _limit_size(path, size)
        breaks = np.count_nonzero(encoded[:-1] == ord("\n"))  # far quicker than `text.count`
        numbers = range(line, line + breaks + 1)
        yield numbers, text
        line = numbers.stop


def _limit_size(path: Path, size: int) -> None:
    if size > limits.TRACE_FILE_BYTES:
        raise TraceError(f"{path} is past the limit of {limits.TRACE_FILE_BYTES:,} bytes.")
