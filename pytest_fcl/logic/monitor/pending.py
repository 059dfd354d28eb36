"""Values that later steps will decide, and the listeners that wait for them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.monitor.bounds_arithmetic import Bounds

Value = Any
"""A plain value, a Pending, or an error: the TraceError to raise if it turns out to matter."""

Rule = Callable[..., Value]
"""Gives the result of its operands; while that is open, its Bounds or else None."""

_DROPPED = TraceError("The monitor read a value that it had dropped.")


class Web:
    """All the pending values of one monitor."""

    __slots__ = ("afterwards", "derived", "kept", "loose", "stale")

    def __init__(self) -> None:
        self.stale: dict[Any, None] = {}
        """The listeners whose inputs have changed."""
        self.afterwards: dict[Callable[[], None], None] = {}
        """To be called once no listener is stale."""
        self.derived: dict[tuple[Any, ...], Derived] = {}
        self.loose: list[Pending] = []
        """Values that may have lost their last listener. `settle` drops those that have."""
        self.kept: list[Pending] = []
        """Values that a memory needs for one more step, although nobody listens."""

    def settle(self) -> None:
        """Update the stale listeners, then drop what nobody waits for."""
        while self.stale:
            stale, self.stale = self.stale, {}
            for listener in stale:
                listener.update()
        while self.afterwards:
            calls, self.afterwards = self.afterwards, {}
            for call in calls:
                call()
        kept: dict[Pending, None] = {}
        for one in map(current, self.kept):
            if isinstance(one, Pending):
                kept[one] = None
        for one in self.loose:
            if one.outcome is None and not one.listeners and one not in kept:
                one.resolve(_DROPPED)
        self.loose, self.kept = list(kept), []


class Listener:
    """It is updated, before the step ends, whenever one of its inputs changes."""

    __slots__ = ("inputs", "web")

    def __init__(self, web: Web) -> None:
        self.web = web
        self.inputs: list[Pending] = []

    def update(self) -> None:
        raise NotImplementedError

    def listen(self, *values: Value) -> None:
        """To the pending ones among these values, and to no others."""
        inputs = []
        for one in values:
            if isinstance(one, Pending):
                inputs.append(one)
        if inputs != self.inputs:
            self.stop_listening()
            self.inputs = inputs
            for one in inputs:
                one.listeners[self] = None

    def stop_listening(self) -> None:
        for one in self.inputs:
            one.listeners.pop(self, None)
            self.web.loose.append(one)
        self.inputs = []


class Pending(Listener):
    __slots__ = ("bounds", "listeners", "outcome")

    def __init__(self, web: Web, bounds: Bounds | None = None) -> None:
        self.web, self.inputs, self.bounds = web, [], bounds
        self.listeners: dict[Listener, None] = {}
        self.outcome: Value = None
        """None while it is open. It may be another Pending, which is how equal ones merge."""
        web.loose.append(self)

    def resolve(self, outcome: Value) -> None:
        if self.outcome is None:
            self.outcome = outcome
            self.notify()
            if self.inputs:
                self.stop_listening()
            self.leave()

    def narrow(self, bounds: Bounds | None) -> None:
        if bounds != self.bounds:
            self.bounds = bounds
            self.notify()

    def notify(self) -> None:
        self.web.stale.update(self.listeners)

    def leave(self) -> None:
        """Leave any index that lists it."""


class Derived(Pending):
    """A rule applied to operands. Two that come to have the same operands become one."""

    __slots__ = ("key",)

    def __init__(self, web: Web, key: tuple[Any, ...], bounds: Bounds | None) -> None:
        super().__init__(web)
        self._enter(key, bounds)

    def _enter(self, key: tuple[Any, ...], bounds: Bounds | None) -> None:
        self.key = key
        self.web.derived[key] = self
        self.listen(*key)
        self.narrow(bounds)

    def update(self) -> None:
        if self.outcome is not None:
            return
        self.leave()
        key = tuple(map(current, self.key))
        result = attempt(*key)
        if not _is_open(result):
            self.resolve(result)
        elif key in self.web.derived:
            self.resolve(self.web.derived[key])
        else:
            self._enter(key, result)

    def leave(self) -> None:
        if self.web.derived.get(self.key) is self:
            del self.web.derived[self.key]


def derive(rule: Rule, *operands: Value) -> Value:
    key = (rule, *map(current, operands))
    result = rule(*key[1:])
    if not _is_open(result):
        return result
    web = next(one.web for one in key if isinstance(one, Pending))
    return web.derived.get(key) or Derived(web, key, result)


def _is_open(result: Value) -> bool:
    return result is None or type(result) is tuple


def current(value: Value) -> Value:
    """What a value has come to by now."""
    if not isinstance(value, Pending) or value.outcome is None:
        return value
    latest = value.outcome
    while isinstance(latest, Pending) and latest.outcome is not None:
        latest = latest.outcome
    value.outcome = latest  # so that the values in between can be freed
    return latest


def bounds_of(value: Value) -> Bounds | None:
    if isinstance(value, Pending):
        return value.bounds
    if type(value) in (int, float) and value == value:
        return value, value
    return None


def attempt(read: Callable[..., Value], *arguments: Any) -> Value:
    """An error becomes the result, since the value may turn out not to matter."""
    try:
        return current(read(*arguments))
    except TraceError as error:
        return error.with_traceback(None)


def insist(value: Value) -> Value:
    """For a value that does matter: if it is an error, raise it."""
    if isinstance(value, TraceError):
        raise value.with_traceback(None)  # or each raise would lengthen it
    return value
