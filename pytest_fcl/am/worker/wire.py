"""Requests to the worker: marshalled data after its length. Replies are lines of JSON."""

import marshal
import os
from typing import Any

FORK = b"f"
"""End the last copy of the worker, and start one on the channel that comes with this byte."""
REAP = b"r"
"""End the last copy, and answer with its exit code."""

LOAD, STEP, FINISH = "load", "step", "finish"
"""What a copy is asked to do, for each of some runs."""

_HEADER = 4
_CHUNK = 1 << 16


def frame(request: Any) -> bytes:
    data = marshal.dumps(request)
    return len(data).to_bytes(_HEADER) + data


def receive(descriptor: int) -> bytes:
    """One request. The next is not sent before this one is answered."""
    data = os.read(descriptor, _CHUNK)
    while len(data) < _HEADER + int.from_bytes(data[:_HEADER]):
        more = os.read(descriptor, _CHUNK * 16)
        if not more:
            raise EOFError
        data += more
    return data[_HEADER:]
