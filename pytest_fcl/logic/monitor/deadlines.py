"""Windows that look ahead over an interval, such as `eventually[5s, 30s]`.

They are counted like any other window. But they may open some steps after they were asked for, and
one in seconds learns its length only when a step comes that is past its deadline.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable

from pytest_fcl.logic.language.formula import Interval
from pytest_fcl.logic.monitor.frame import Frame, Life
from pytest_fcl.logic.monitor.pending import Value, Web
from pytest_fcl.logic.monitor.rules import negate
from pytest_fcl.logic.monitor.windows import Counter, OpenWindow


class IntervalCounter(Counter):
    """A tracker. Its windows open, and reach their deadlines, in the order of their asking."""

    def __init__(
        self, web: Web, frame: Frame, interval: Interval, body: Callable[..., Value], *lives: Life
    ) -> None:
        super().__init__(web, body, *lives)
        self.frame, self.interval = frame, interval
        self._unopened: deque[IntervalWindow] = deque()
        self._expiring: deque[IntervalWindow] = deque()

    @property
    def is_idle(self) -> bool:
        return not (self.windows or self._unopened)

    def at_least(self, needed: Value) -> IntervalWindow:
        return self._schedule(IntervalWindow(self, needed))

    def none(self) -> IntervalWindow:
        return self._schedule(_WindowWithoutHits(self, 1))

    def take(self) -> None:
        position = self.frame.position(self.interval.timed)
        unopened, expiring = self._unopened, self._expiring
        while unopened and unopened[0].origin + self.interval.low <= position:
            unopened[0].first = self.frame.now
            self._open(unopened.popleft())
        while expiring and (expiring[0].deadline < position or expiring[0].outcome is not None):
            expiring.popleft().expire()
        if self.windows:
            super().take()

    def close(self) -> None:
        while self._unopened:
            self._open(self._unopened.popleft())
        super().close()

    def _schedule(self, window: IntervalWindow) -> IntervalWindow:
        if self.interval.low:
            self._unopened.append(window)
        else:
            self._open(window)
        return window

    def _open(self, window: IntervalWindow) -> None:
        if window.outcome is None:
            window.open()
            if self.interval.timed and window.deadline < math.inf:
                self._expiring.append(window)


class IntervalWindow(OpenWindow):
    def __init__(self, counter: IntervalCounter, needed: Value) -> None:
        frame, interval = counter.frame, counter.interval
        length, first = math.inf, math.inf
        if not interval.timed:
            length, first = interval.high - interval.low + 1, frame.now + interval.low
        super().__init__(counter, needed, length)
        self.origin = frame.position(interval.timed)
        self.deadline = self.origin + interval.high
        if interval.low:
            self.first = first

    def expire(self) -> None:
        """It has had all its steps."""
        if self.outcome is None:
            self.length = self._since("steps")
            self.update()

    def _merge(self) -> None:
        if self.deadline == math.inf:
            super()._merge()


class _WindowWithoutHits(IntervalWindow):
    """Holds if the body never does. With the body negated, it is `always[a, b]`."""

    def _decide(self, truth: Value) -> None:
        super()._decide(negate(truth))
