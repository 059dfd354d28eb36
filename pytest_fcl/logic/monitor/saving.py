"""Saves what a monitor has learnt from its steps, and puts it into another of the same constraints.

Compiled code cannot be pickled, and need not be: two monitors of the same constraints name the same
things in the same order. So the saved state refers to those things by number.
"""

import io
import pickle
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from pytest_fcl.logic.monitor.pending import Listener


class Saver:
    def __init__(self, holders: Sequence[object], constants: Sequence[object]) -> None:
        """The attributes of the `holders` change from step to step. `constants` never do."""
        self._holders = list(holders)
        self._things = [*holders, *constants]

    @cached_property
    def _numbers(self) -> dict[int, int]:
        return {id(thing): number for number, thing in enumerate(self._things)}

    def save(self) -> bytes:
        file = io.BytesIO()
        writer = _Writer(file, self._numbers, self._holders)
        for holder in writer.holders:
            writer.dump(_attributes(holder))
        return file.getvalue()

    def restore(self, saved: bytes) -> None:
        reader = _Reader(io.BytesIO(saved), self._things, self._holders)
        for holder in reader.holders:
            for name, value in reader.load().items():
                setattr(holder, name, value)


def _attributes(holder: object) -> dict[str, Any]:
    state: Any = holder.__getstate__()
    if isinstance(state, tuple):
        in_dict, in_slots = state
        return {**(in_dict or {}), **in_slots}
    return state or {}


class _Writer(pickle.Pickler):
    """Listeners form chains too long for recursion, so each joins the holders, to follow later."""

    def __init__(self, file: io.BytesIO, numbers: dict[int, int], holders: list[object]) -> None:
        super().__init__(file)
        self._numbers, self.holders = numbers, holders.copy()

    def reducer_override(self, thing: object) -> Any:
        if id(thing) in self._numbers:
            return _numbered, (self._numbers[id(thing)],)
        if isinstance(thing, Listener):
            self.holders.append(thing)
            return _blank, (type(thing),)
        return NotImplemented


class _Reader(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, things: list[object], holders: list[object]) -> None:
        super().__init__(file)
        self._things, self.holders = things, holders.copy()

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return {_numbered: self._things.__getitem__, _blank: self._blank}.get(found, found)

    def _blank(self, kind: type) -> object:
        self.holders.append(object.__new__(kind))
        return self.holders[-1]


def _numbered(number: int) -> None:
    """Stands in the pickle for the reader's thing of that number."""


def _blank(kind: type) -> None:
    """Stands in the pickle for a listener whose attributes follow."""
