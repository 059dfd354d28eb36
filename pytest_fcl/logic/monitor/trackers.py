"""An operator that looks ahead has a tracker for each tuple of components that it was asked about.

A tracker reads the operator's body once a step, however many questions wait for it.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from itertools import chain
from typing import Generic, Protocol, TypeVar

from pytest_fcl.logic.language.arithmetic import real
from pytest_fcl.logic.language.formula import Reach
from pytest_fcl.logic.monitor.bounds_arithmetic import MOST_STEPS, OPPOSITE
from pytest_fcl.logic.monitor.frame import Frame, Life, Lives, of_removed
from pytest_fcl.logic.monitor.pending import Pending, Value, Web
from pytest_fcl.logic.monitor.rules import both, negate


class Tracker(Protocol):
    @property
    def is_idle(self) -> bool:
        """No question is open, so it can be forgotten."""

    def take(self) -> None:
        """Read the present step."""

    def close(self) -> None:
        """No further step is in reach."""


T = TypeVar("T", bound=Tracker)


class Site(Generic[T]):
    """The trackers of one operator. They are asked about the steps that they have yet to take."""

    def __init__(self, frame: Frame, reach: Reach, make: Callable[..., T]) -> None:
        self.reach = reach
        self.trackers: dict[Lives, T] = {}
        self._frame, self._make = frame, make

    def at(self, *lives: Life) -> T:
        tracker = self.trackers.get(lives)
        if tracker is None:
            tracker = self.trackers[lives] = self._make(*lives)
        return tracker

    def advance(self) -> None:
        frame = self._frame
        if frame.removals or frame.final:
            self.close_ended()
        for lives, tracker in self.trackers.copy().items():
            if tracker.is_idle:
                del self.trackers[lives]
            else:
                tracker.take()

    def close_ended(self) -> None:
        """Close the trackers that the present step is out of reach for."""
        if self._frame.final and not self.reach.final:
            self.close()
        if self._frame.removals:
            for lives in of_removed(self.trackers):
                self.trackers.pop(lives).close()

    def close(self) -> None:
        for tracker in self.trackers.values():
            tracker.close()
        self.trackers.clear()


_NEVER = -1
_EXACT_STEPS = 16
"""A count's lower bound is raised in each of its first steps, and later only as it doubles."""


class StepCounter:
    """Tracks `MAX`, the number of steps that are still in reach."""

    def __init__(self, web: Web, *lives: Life) -> None:
        self._web = web
        self._seen = 0
        self._marks: dict[float, Pending] = {}
        """By a number of steps: whether that many will ever be seen."""
        self._counts: dict[int, list[tuple[int, Pending]]] = defaultdict(list)
        """The open counts, each with its start, by the step in which its bound is next raised."""

    @property
    def is_idle(self) -> bool:
        return not (self._marks or self._counts)

    def total(self) -> Pending:
        """A count without bounds, for a reader that could do nothing with them."""
        count = Pending(self._web)
        self._counts[_NEVER].append((self._seen, count))
        return count

    def count(self) -> Pending:
        count = Pending(self._web, (0.0, MOST_STEPS))
        self._counts[self._seen + 1].append((self._seen, count))
        return count

    def compare(self, operator: str, number: float) -> Value:
        """The count against a known number, which is decided in the very step that settles it."""
        number = real(number)
        if math.isnan(number):
            return False
        if operator == "==":
            return both(self.compare(">=", number), self.compare("<=", number))
        if operator in ("<", "<="):
            return negate(self.compare(OPPOSITE[operator], number))
        if not 0 <= number < MOST_STEPS:
            return number < 0
        least = math.ceil(number) if operator == ">=" else math.floor(number) + 1
        if not least:
            return True
        mark = self._marks.get(self._seen + least)
        if mark is None or mark.outcome is not None:
            mark = self._marks[self._seen + least] = Pending(self._web)
        return mark

    def take(self) -> None:
        self._seen += 1
        if self._seen in self._marks:
            self._marks.pop(self._seen).resolve(True)
        for start, count in self._counts.pop(self._seen, ()):
            if count.outcome is None:
                steps = self._seen - start
                count.narrow((float(steps), MOST_STEPS))
                pause = 1 if steps < _EXACT_STEPS else steps
                self._counts[self._seen + pause].append((start, count))

    def close(self) -> None:
        for mark in self._marks.values():
            mark.resolve(False)
        for start, count in chain.from_iterable(self._counts.values()):
            count.resolve(self._seen - start)


class Removal:
    """Whether the run goes on without a component."""

    def __init__(self, web: Web, life: Life) -> None:
        self._life = life
        self.removed = Pending(web)

    @property
    def is_idle(self) -> bool:
        return self.removed.outcome is not None

    def take(self) -> None:
        self.removed.resolve(False)
        self.removed = Pending(self.removed.web)

    def close(self) -> None:
        self.removed.resolve(self._life.last is not None)


class EveryStep:
    """Stands for claims that are due in every step. The step's function checks them itself."""

    is_idle = False

    def __init__(self, *lives: Life) -> None:
        pass

    def take(self) -> None:
        pass

    def close(self) -> None:
        pass
