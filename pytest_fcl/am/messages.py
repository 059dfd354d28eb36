"""What an AM's side answers. It is untrusted, so nothing is read but through these types."""

from typing import TypeAlias

from msgspec import Struct

Id = str | int


class Stranger(Struct, frozen=True):
    """Something given to `assign_group` that is no living component, string or plain value."""

    text: str
    stale_id: str | None = None
    """If it is a component that is gone."""


Given: TypeAlias = bool | int | float | str | tuple[int | float, ...] | Stranger | None
"""The value of a parameter, before it is checked."""

Made: TypeAlias = tuple[Id | Stranger, str | Stranger, int, dict[str, Given] | None]
"""A call of `assign_group`: the component, the group, the AM's line or 0, and any parameters."""


class Failure(Struct):
    """Why the AM cannot go on."""

    code: str
    detail: str = ""
    lines: list[int] = []
    """The AM's frames, the innermost last."""
    method: str | None = None
    library: str = ""
    """The package that did a forbidden thing when the AM's innermost line called it."""


Tracing: TypeAlias = tuple[int, ...] | None
"""None for no tracing. Otherwise arcs are measured, and these steps have their paths recorded."""


class Event(Struct, array_like=True):
    """A line of the AM is about to run."""

    line: int
    call: int
    held: dict[str, Id]
    """The local variables that hold a component, or its id."""


class Path(Struct):
    """The way that the AM took through its code in one step."""

    events: list[Event]
    callers: list[int]
    """For each call of one of its functions, the event that made it, or -1."""
    assigned: list[tuple[Id | Stranger, int]]
    """For each call of `assign_group`, the component and the event."""


class Reply(Struct):
    made: list[list[Made]] = []
    """For each method that returned."""
    missing: list[str] = []
    failure: Failure | None = None
    arcs: list[tuple[int, int]] = []
    paths: dict[int, Path] = {}


class Answer(Struct):
    replies: list[Reply]
    """For each run that was asked."""
    is_clean: bool = True
    """Whether the process is still as good as a fresh one."""
