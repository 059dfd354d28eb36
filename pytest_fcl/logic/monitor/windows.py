"""Windows that look ahead and count.

The hits and misses of the body are counted once for all the open windows. Each of them sleeps
until one of those totals reaches the number at which it would be decided. Only a window whose
length is itself pending, such as `0.5 * MAX`, has to keep each step's value.
"""

from __future__ import annotations

import math
from collections import OrderedDict
from collections.abc import Callable
from itertools import takewhile

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.monitor.bounds_arithmetic import AS_GOOD_AS_ENDLESS, MOST_STEPS
from pytest_fcl.logic.monitor.frame import Life
from pytest_fcl.logic.monitor.pending import (
    Listener,
    Pending,
    Value,
    Web,
    attempt,
    bounds_of,
    current,
)
from pytest_fcl.logic.monitor.rules import choose, count, fold, order

Alarm = tuple[str, float]
"""The name of a total, and the number at which it wakes a window."""


class Counter:
    """Tracks the windows of one operator. It numbers the steps from 1, as it takes them."""

    def __init__(self, web: Web, body: Callable[..., Value], *lives: Life) -> None:
        self.web, self._body, self._lives = web, body, lives
        self.totals = {"steps": 0, "hits": 0, "misses": 0}
        self.is_closed = False
        self.windows: OrderedDict[OpenWindow, None] = OrderedDict()
        self.alarms: dict[Alarm, dict[OpenWindow, None]] = {}
        self.endless: dict[float, OpenWindow] = {}
        """The windows without a length, by the total of hits that they wait for."""
        self.undecided: OrderedDict[_Undecided, None] = OrderedDict()
        self._recent: dict[Pending, _Undecided] = {}
        """The undecided steps since a window last opened. Every window counts them alike, so
        two with the same pending value can become one."""

    @property
    def is_idle(self) -> bool:
        return not self.windows

    def ask(self, needed: Value, length: float) -> OpenWindow:
        window = OpenWindow(self, needed, length)
        window.open()
        return window

    def enter(self, window: OpenWindow) -> None:
        self._recent = {}
        self.windows[window] = None

    def take(self) -> None:
        self._add("steps")
        truth = attempt(self._body, *self._lives)
        if isinstance(truth, Pending):
            self.web.stale[_Undecided(self, truth, self._recent)] = None
        elif isinstance(truth, TraceError):
            self.record(self.totals["steps"], truth, 1)
        else:
            self._add("hits" if truth else "misses")

    def record(self, step: int, truth: Value, weight: int) -> None:
        if isinstance(truth, TraceError):
            for window in [window for window in self.windows if window.start < step]:
                window.resolve(truth)
            return
        total = "hits" if truth else "misses"
        for window in reversed(self.windows):  # Those that opened later must not count it.
            if window.start < step:
                break
            window.before[total] += weight
            self.web.stale[window] = None
        for _ in range(weight):
            self._add(total)

    def close(self) -> None:
        self.is_closed = True
        self.web.stale.update(self.windows)

    def forget(self, window: OpenWindow) -> None:
        del self.windows[window]
        earliest = next(iter(self.windows)).start if self.windows else math.inf
        while self.undecided:
            oldest = next(iter(self.undecided))
            if oldest.step > earliest:
                break
            oldest.leave()

    def _add(self, total: str) -> None:
        self.totals[total] += 1
        if self.alarms:
            self.web.stale.update(self.alarms.get((total, self.totals[total]), ()))


class _Undecided(Listener):
    """The body's value in `weight` steps, the first of which is `step`."""

    __slots__ = ("counter", "peers", "step", "truth", "weight")

    def __init__(self, counter: Counter, truth: Pending, peers: dict[Pending, _Undecided]) -> None:
        super().__init__(counter.web)
        self.counter, self.truth, self.peers = counter, truth, peers
        self.step, self.weight = counter.totals["steps"], 1
        counter.undecided[self] = None

    def update(self) -> None:
        if self not in self.counter.undecided:
            return
        truth = current(self.truth)
        if not isinstance(truth, Pending):
            self.leave()
            self.counter.record(self.step, truth, self.weight)
        elif self.peers.get(truth, self) is not self:
            self.leave()
            self.peers[truth].weight += self.weight
        else:
            self._leave_peers()
            self.truth, self.peers[truth] = truth, self
            self.listen(truth)

    def leave(self) -> None:
        del self.counter.undecided[self]
        self._leave_peers()
        self.stop_listening()

    def _leave_peers(self) -> None:
        if self.peers.get(self.truth) is self:
            del self.peers[self.truth]


class OpenWindow(Pending):
    """Whether the body holds in `needed` of the `length` steps after the counter's step `start`."""

    def __init__(self, counter: Counter, needed: Value, length: float) -> None:
        super().__init__(counter.web)
        self.counter, self.needed, self.length = counter, needed, max(length, 0)
        self.first: float | None = None
        """Its first step, if that is not the first one in reach. Infinite while it is unknown."""
        self._alarms: list[Alarm] = []
        self._goal = math.nan
        self._hits: int | None = 0
        """Its hits when it was decided. None while the counter has them."""
        self._twin: OpenWindow | None = None

    def open(self) -> None:
        """Count from the next step that the counter takes."""
        self.before = self.counter.totals.copy()
        """The totals of the steps that come before it."""
        self.start = self.before["steps"]
        self._hits = None
        self.counter.enter(self)
        self.update()

    @property
    def hits(self) -> int:
        """So far, or when it was decided."""
        if self._twin:
            return int(self._twin.hits + self.needed - self._twin.needed)
        return self._since("hits") if self._hits is None else self._hits

    def update(self) -> None:
        if self.outcome is not None:
            return
        needed = self.needed = current(self.needed)
        least, most = bounds_of(needed) or (-math.inf, math.inf)
        totals, before, length = self.counter.totals, self.before, self.length
        if isinstance(needed, TraceError):
            self.resolve(needed)
        elif length != length or needed != needed:  # NaN
            self._decide(False)
        elif totals["hits"] - before["hits"] >= most:
            self._decide(True)
        elif length - (totals["misses"] - before["misses"]) < least or least == math.inf:
            self._decide(False)
        elif self.counter.is_closed or totals["steps"] - self.start >= length:
            self._decide(self._has_enough())
        else:
            self._disarm()
            self._arm("hits", most)
            if length < math.inf:
                self._arm("misses", length - least + 1)
                self._arm("steps", length)
            if isinstance(needed, Pending) or self.inputs:
                self.listen(needed)
            if length == math.inf:
                self._merge()

    def leave(self) -> None:
        if self._hits is None:
            self._hits = self._since("hits")
            self._disarm()
            self.counter.forget(self)

    def _decide(self, truth: Value) -> None:
        self.resolve(truth)

    def _since(self, total: str) -> int:
        return self.counter.totals[total] - self.before[total]

    def _has_enough(self) -> Value:
        """Once it has had all its steps, of which some may be undecided."""
        hits, newest_first = self._since("hits"), reversed(self.counter.undecided)
        late = list(takewhile(lambda one: one.step > self.start, newest_first))
        if len(late) == 1 and not isinstance(self.needed, Pending):  # as in `next eventually p`
            return hits + late[0].weight >= self.needed and current(late[0].truth)
        total = fold("+", [hits, *(choose(one.truth, one.weight, 0) for one in late)])
        return order(">=", total, self.needed)

    def _merge(self) -> None:
        """Two windows without an end are one if they wait for the same total of hits."""
        oldest = next(iter(self.counter.undecided), None)
        may_shift = isinstance(self.needed, Pending) or (oldest and oldest.step <= self.start)
        if not may_shift:
            self._goal = self.before["hits"] + self.needed
            twin = self.counter.endless.setdefault(self._goal, self)
            if twin is not self:
                self._twin = twin
                self.resolve(twin)

    def _arm(self, total: str, amount: float) -> None:
        if amount < math.inf:
            alarm = total, self.before[total] + amount
            self._alarms.append(alarm)
            self.counter.alarms.setdefault(alarm, {})[self] = None

    def _disarm(self) -> None:
        counter = self.counter
        while self._alarms:
            alarm = self._alarms.pop()
            sleepers = counter.alarms[alarm]
            del sleepers[self]
            if not sleepers:
                del counter.alarms[alarm]
        if counter.endless and counter.endless.get(self._goal) is self:
            del counter.endless[self._goal]


class VariableWindow(Pending):
    """How many of the first `length` truths hold; NaN if the length is."""

    def __init__(self, web: Web, length: Value, truths: list[Value], is_growing: bool) -> None:
        super().__init__(web)
        self._length, self._truths, self._is_growing = length, truths, is_growing
        self.update()

    def append(self, truth: Value) -> None:
        self._truths.append(truth)
        least, most = self._extent()
        # If it may be endless, only the steps that it surely has can decide it.
        if isinstance(truth, Pending) or len(self._truths) <= least or most < AS_GOOD_AS_ENDLESS:
            self.web.stale[self] = None

    def close(self) -> None:
        self._is_growing = False
        self.web.stale[self] = None

    def update(self) -> None:
        if self.outcome is not None:
            return
        length = self._length = current(self._length)
        truths = self._truths = list(map(current, self._truths))
        least, most = self._extent()
        unseen = max(0, most - len(truths)) if self._is_growing else 0
        if isinstance(length, TraceError) or length != length:
            self.resolve(length)
        elif not isinstance(length, Pending) and not unseen:
            self.resolve(count(truths[:most]))
        else:
            self.listen(length, *truths)
            possible = len(truths[:most]) - truths[:most].count(False) + unseen
            self.narrow(bounds_of(length) and (truths[:least].count(True), possible))

    def _extent(self) -> tuple[int, int]:
        bounds = bounds_of(current(self._length)) or (0, math.inf)
        least, most = (int(min(max(bound, 0), MOST_STEPS)) for bound in bounds)
        return least, most


class VariableWindows:
    """A tracker that hands each step's value to every open window."""

    def __init__(self, web: Web, body: Callable[..., Value], *lives: Life) -> None:
        self._web, self._body, self._lives = web, body, lives
        self._windows: list[VariableWindow] = []

    @property
    def is_idle(self) -> bool:
        return not self._windows

    def ask(self, length: Value) -> Pending:
        self._windows.append(VariableWindow(self._web, length, [], is_growing=True))
        return self._windows[-1]

    def take(self) -> None:
        truth = attempt(self._body, *self._lives)
        self._windows = [window for window in self._windows if window.outcome is None]
        for window in self._windows:
            window.append(truth)

    def close(self) -> None:
        for window in self._windows:
            window.close()
