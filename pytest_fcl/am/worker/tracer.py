"""Follows the AM from line to line."""

import dis
import sys
from collections.abc import Callable, Container
from functools import cache
from itertools import pairwise, repeat
from types import CodeType, FrameType
from typing import Any

from pytest_fcl.am.worker.views import Component

INCOMPLETE = (0, 0)
"""Is among the arcs of a run that was not traced to its end."""

_RETURNS = {dis.opmap[name] for name in ("RETURN_VALUE", "RETURN_CONST") if name in dis.opmap}
_RESUMABLE = 0x20 | 0x80 | 0x200
"""The flags of generators and coroutines."""
_MOST_EVENTS = 100_000
"""For all the steps of a run that are followed closely. They must fit one reply."""


class Tracer:
    """Collects the arcs of one run as coverage.py writes them: a way out is a negative line.

    In the steps that are `followed`, it also records the path, as `messages.Path` describes it.
    With `conditions`, each part of a line such as `a and b and c` gets an arc from line 0.
    """

    def __init__(
        self, file: str, followed: Container[int], conditions: bool, most_turns: int | None
    ) -> None:
        """A turn is a call, or one round of a loop. Past them, only followed steps are traced."""
        self._turns = repeat(True) if most_turns is None else repeat(True, most_turns)
        self._file, self._followed = file, followed
        self._unreached: dict[CodeType, dict[int, set[int]]] | None = None
        if conditions:
            self._unreached = {}
            sys._getframe().f_trace_opcodes = True  # Python 3.12 must know before tracing starts.
        self._arcs: set[tuple[int, int]] = set()
        self._paths: dict[int, Any] = {}
        self._path: Any = None
        self._living: Container[object] = ()
        self._room = _MOST_EVENTS
        self._stack: list[int] = []
        """The latest event of each call that is under way."""

    def start_step(self, step: int, living: Container[object]) -> None:
        self._path, self._living = None, living
        if step in self._followed and self._room:
            self._path = self._paths[step] = {"events": [], "callers": [], "assigned": []}

    def call(self, function: Callable[..., Any], *arguments: object) -> Any:
        outer = sys.gettrace()
        sys.settrace(self._enter_closely if self._path else self._enter)
        try:
            return function(*arguments)
        finally:
            sys.settrace(outer)

    def note_assignment(self, identity: object) -> None:
        if self._path and self._room and self._stack:
            self._path["assigned"].append((identity, self._stack[-1]))

    def result(self) -> dict[str, Any]:
        return {"arcs": list(self._arcs), "paths": self._paths}

    def _enter(self, frame: FrameType, event: str, argument: object) -> Any:
        code = frame.f_code
        if code.co_filename != self._file:
            return None
        add, turns, outside = self._arcs.add, self._turns, -code.co_firstlineno
        if not next(turns, False):
            self._give_up()
        last = frame.f_lineno if code.co_flags & _RESUMABLE else outside

        def follow(frame: FrameType, event: str, argument: object) -> Any:
            nonlocal last
            if event == "line":
                line = frame.f_lineno
                add((last, line))
                if line <= last and not next(turns, False):
                    self._give_up()
                last = line
            elif event == "return" and code.co_code[frame.f_lasti] in _RETURNS:
                add((last, outside))
            return frame.f_trace

        if self._unreached is None or not _condition_parts(code):
            return follow
        if code not in self._unreached:
            self._unreached[code] = {line: set(parts) for line, parts in _condition_parts(code)}
        unreached = self._unreached[code]

        def follow_conditions(frame: FrameType, event: str, argument: object) -> Any:
            parts = unreached.get(frame.f_lineno)
            if event != "opcode":
                frame.f_trace_opcodes = bool(parts)  # It is slow, so only where it can tell more.
                return follow(frame, event, argument)
            if parts and frame.f_lasti in parts:
                parts.remove(frame.f_lasti)
                add((0, frame.f_lineno << 16 | frame.f_lasti))
            return frame.f_trace

        return follow_conditions

    def _give_up(self) -> None:
        if not (self._path and self._room):
            self._arcs.add(INCOMPLETE)
            sys.settrace(None)

    def _enter_closely(self, frame: FrameType, event: str, argument: object) -> Any:
        follow_arcs = self._enter(frame, event, argument)
        if not follow_arcs or not self._room:
            return follow_arcs
        events, callers, stack = self._path["events"], self._path["callers"], self._stack
        number = len(callers)
        callers.append(stack[-1] if stack else -1)
        stack.append(callers[-1])

        def follow(frame: FrameType, event: str, argument: object) -> Any:
            follow_arcs(frame, event, argument)
            if event == "line" and self._room:
                self._room -= 1
                stack[-1] = len(events)
                events.append((frame.f_lineno, number, self._held(frame)))
            elif event == "return":
                stack.pop()
            return frame.f_trace

        return follow

    def _held(self, frame: FrameType) -> dict[str, object]:
        held: dict[str, object] = {}
        for name, value in frame.f_locals.items():
            if isinstance(value, Component):
                held[name] = value._id
            elif type(value) is str and value in self._living:
                held[name] = value
        return held


@cache
def _condition_parts(code: CodeType) -> list[tuple[int, list[int]]]:
    """For each line, the instructions that run only if a test earlier in that line says so."""
    parts: dict[int, list[int]] = {}
    for jump, following in pairwise(dis.get_instructions(code)):
        line = jump.positions and jump.positions.lineno
        is_test = "JUMP" in jump.opname and "_IF_" in jump.opname
        if line and is_test and following.positions and following.positions.lineno == line:
            parts.setdefault(line, []).append(following.offset)
    return list(parts.items())
