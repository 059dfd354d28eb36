"""An operator that looks ahead has a tracker for each tuple of components that it was asked about.

A tracker reads the operator's body once a step, however many questions wait for it.
"""

from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

from pytest_fcl.logic.language.formula import Reach
from pytest_fcl.logic.monitor.frame import Frame, Life, Lives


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
    """The trackers of one operator. A question is about the steps that they have yet to take."""

    def __init__(self, frame: Frame, reach: Reach, make: Callable[..., T]) -> None:
        self.reach = reach
        self.trackers: dict[Lives, T] = {}
        self._frame, self._make = frame, make

    def at(self, *lives: Life) -> T:
        if (tracker := self.trackers.get(lives)) is None:
            tracker = self.trackers[lives] = self._make(*lives)
        return tracker

    def advance(self) -> None:
        frame = self._frame
        out_of_reach = frame.final and not self.reach.final
        for lives, tracker in list(self.trackers.items()):
            if tracker.is_idle:
                del self.trackers[lives]
            elif out_of_reach or (frame.removals and any(life.last for life in lives)):
                self.trackers.pop(lives).close()
            else:
                tracker.take()

    def close(self) -> None:
        for tracker in self.trackers.values():
            tracker.close()
        self.trackers.clear()
