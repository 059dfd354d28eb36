"""Windows whose very length is pending, such as `0.5 * MAX`. They keep each step's value."""

import math
from collections.abc import Callable

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.monitor.arithmetic import MOST_STEPS
from pytest_fcl.logic.monitor.frame import Life
from pytest_fcl.logic.monitor.pending import Pending, Value, Web, attempt, bounds_of, current
from pytest_fcl.logic.monitor.rules import count

_FAR = 2**40
"""While a window may be longer than this, a step beyond its certain part settles nothing."""


class ElasticHits(Pending):
    """How many of the first `length` truths hold; NaN if the length is."""

    def __init__(self, web: Web, length: Value, truths: list[Value], is_growing: bool) -> None:
        super().__init__(web)
        self._length, self._truths, self._is_growing = length, truths, is_growing
        self.update()

    def append(self, truth: Value) -> None:
        self._truths.append(truth)
        least, most = self._extent()
        if isinstance(truth, Pending) or len(self._truths) <= least or most < _FAR:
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


class Recorder:
    """A tracker that hands each step's value to every open window."""

    def __init__(self, web: Web, body: Callable[..., Value], *lives: Life) -> None:
        self._web, self._body, self._lives = web, body, lives
        self._windows: list[ElasticHits] = []

    @property
    def is_idle(self) -> bool:
        return not self._windows

    def ask(self, length: Value) -> Pending:
        self._windows.append(ElasticHits(self._web, length, [], is_growing=True))
        return self._windows[-1]

    def take(self) -> None:
        truth = attempt(self._body, *self._lives)
        self._windows = [window for window in self._windows if window.outcome is None]
        for window in self._windows:
            window.append(truth)

    def close(self) -> None:
        for window in self._windows:
            window.close()
