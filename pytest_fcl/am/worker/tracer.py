"""Follows the AM from line to line."""

import dis
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

_RETURNS = {dis.opmap[name] for name in ("RETURN_VALUE", "RETURN_CONST") if name in dis.opmap}
_RESUMABLE = 0x20 | 0x80 | 0x200
"""The flags of generators and coroutines."""


class ArcTracer:
    """Collects the arcs of one run as coverage.py writes them: a way out is a negative line."""

    def __init__(self, file: str) -> None:
        self.arcs: set[tuple[int, int]] = set()
        self._file = file

    def call(self, function: Callable[..., Any], *arguments: object) -> Any:
        outer = sys.gettrace()
        sys.settrace(self._enter)
        try:
            return function(*arguments)
        finally:
            sys.settrace(outer)

    def _enter(self, frame: FrameType, event: str, argument: object) -> Any:
        code = frame.f_code
        if code.co_filename != self._file:
            return None
        add, outside = self.arcs.add, -code.co_firstlineno
        last = frame.f_lineno if code.co_flags & _RESUMABLE else outside

        def follow(frame: FrameType, event: str, argument: object) -> Any:
            nonlocal last
            if event == "line":
                line = frame.f_lineno
                add((last, line))
                last = line
            elif event == "return" and code.co_code[frame.f_lasti] in _RETURNS:
                add((last, outside))
            return frame.f_trace

        return follow
