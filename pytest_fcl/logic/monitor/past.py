"""Operators that look back. They keep a memory for all living components, as any may be read.

A memory holds the steps before the present one. It takes the present in when the step is over.
"""

import math
from bisect import bisect_left, bisect_right, insort
from collections import deque
from collections.abc import Callable, Collection, Sequence
from itertools import product
from operator import itemgetter
from typing import Generic, TypeVar

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.language.formula import Prev, Reach
from pytest_fcl.logic.monitor.frame import Frame, Life, Lives
from pytest_fcl.logic.monitor.pending import Pending, Value, Web, attempt, current, insist
from pytest_fcl.logic.monitor.rules import count, order
from pytest_fcl.logic.monitor.until import Chain, Read
from pytest_fcl.logic.monitor.windows import VariableWindow

State = TypeVar("State")
Candidates = Sequence[Callable[[], Sequence[Life]]]
"""For each variable, the living components that it could stand for."""


class Memory(Generic[State]):
    def __init__(self, frame: Frame, web: Web, candidates: Candidates) -> None:
        self._frame, self._web, self._candidates = frame, web, candidates
        self._states: dict[Lives, State] = {}

    def advance(self) -> None:
        tuples = product(*[some() for some in self._candidates])
        self._states = {lives: self._next(lives) for lives in tuples}

    def _next(self, lives: Lives) -> State:
        raise NotImplementedError

    def _keep(self, value: Value) -> Value:
        if isinstance(value, Pending):
            self._web.kept.append(value)
        return value


class Roster:
    """The members of a set in the step before."""

    def __init__(self) -> None:
        self.members: Collection[Life] = ()

    def joining(self, members: Collection[Life]) -> Collection[Life]:
        if members == self.members:
            return ()
        earlier = set(self.members)
        return [life for life in members if life not in earlier]


class Previous(Memory[deque[Value]]):
    def __init__(
        self, frame: Frame, web: Web, candidates: Candidates, body: Read, node: Prev
    ) -> None:
        super().__init__(frame, web, candidates)
        self._body, self._steps, self._waits = body, node.steps, node.waits

    def read(self, *lives: Life) -> Value:
        recent = self._states.get(lives)
        if not recent:
            return self._body(*lives)
        return insist(current(recent[0]))

    def _next(self, lives: Lives) -> deque[Value]:
        recent = self._states.get(lives) or deque(maxlen=self._steps)
        recent.append(attempt(self._body, *lives))
        if self._waits:
            for value in recent:
                self._keep(current(value))
        return recent


class Since(Memory[Value]):
    """A `since` with a side that looks ahead."""

    def __init__(
        self, frame: Frame, web: Web, candidates: Candidates, commutes: bool, *sides: Read
    ) -> None:
        super().__init__(frame, web, candidates)
        self._commutes, self._sides = commutes, sides
        self._chains: dict[Lives, Chain] = {}

    def before(self, *lives: Life) -> Value:
        return insist(current(self._states.get(lives, False)))

    def now(self, *lives: Life) -> Value:
        memo = self._frame.memo
        if (self, lives) not in memo:
            chain = self._chains.setdefault(lives, Chain(self._web, self._commutes))
            left, right, rest = (attempt(read, *lives) for read in (*self._sides, self.before))
            memo[self, lives] = chain.link(left, right, rest, depth=-self._frame.now)
        return memo[self, lives]

    def advance(self) -> None:
        super().advance()
        self._chains = {lives: self._chains[lives] for lives in self._states}

    def _next(self, lives: Lives) -> Value:
        return self._keep(attempt(self.now, *lives))


class _Ledger:
    """The positions at which a body held, could not be read, or is still to be decided."""

    __slots__ = ("errors", "forgotten", "hits", "room", "undecided")

    def __init__(self) -> None:
        self.hits: list[int] = []
        self.forgotten = 0
        """The number of hits that are no longer listed."""
        self.room = 0
        """How many entries it may have before the old ones are dropped."""
        self.undecided: list[tuple[int, Value]] = []
        self.errors: list[tuple[int, TraceError]] = []

    def note(self, position: int, truth: Value) -> None:
        if truth is True:
            insort(self.hits, position)
        elif isinstance(truth, Pending):
            self.undecided.append((position, truth))
        elif truth is not False:
            insort(self.errors, (position, truth), key=_position)

    def require_readable(self, first: float, last: int) -> None:
        up_to_last = bisect_right(self.errors, last, key=_position)
        if up_to_last and self.errors[up_to_last - 1][0] >= first:
            insist(self.errors[up_to_last - 1][1])


_position = itemgetter(0)


class History(Memory[_Ledger]):
    """Counts hits. Its positions are the steps' numbers, or their times if the reach is timed.

    It looks back at most `longest`, and needs at most `enough` of the hits there. If `enough` is
    None, the window has all of the past, and of the older hits only the number matters.
    """

    def __init__(
        self,
        frame: Frame,
        web: Web,
        candidates: Candidates,
        body: Read,
        reach: Reach,
        longest: float,
        enough: float | None,
    ) -> None:
        super().__init__(frame, web, candidates)
        self._body, self._longest, self._enough = body, longest, enough
        self._timed = bool(reach.interval and reach.interval.timed)
        self._nearest = reach.interval.low if reach.interval else 0
        self._has_the_present = reach.inclusive and not self._nearest

    def holds(self, needed: Value, length: Value, *lives: Life) -> Value:
        hits = self.hits(length, *lives)
        if type(hits) is int and not isinstance(needed, Pending | TraceError):
            return hits >= needed
        return order(">=", hits, needed)

    def hits(self, length: Value, *lives: Life) -> Value:
        """Those at most `length` back. NaN if the length is NaN."""
        ledger = self._states.get(lives) or _Ledger()
        if isinstance(length, Pending):
            return VariableWindow(self._web, length, self._truths(ledger, lives), is_growing=False)
        if math.isnan(insist(length)):
            return math.nan
        position = self._frame.position(self._timed)
        first, last = position - max(length, 0), position - self._nearest
        if ledger.errors:
            ledger.require_readable(first, last)
        known = bisect_right(ledger.hits, last) - bisect_left(ledger.hits, first)
        if self._enough is None:
            known += ledger.forgotten
        present = self._has_the_present and current(self._body(*lives))
        if type(present) is bool and not ledger.undecided:
            return known + present
        undecided = [truth for place, truth in ledger.undecided if first <= place <= last]
        return count([*undecided, present], known)

    def _truths(self, ledger: _Ledger, lives: Lives) -> list[Value]:
        """Nearest first."""
        now = self._frame.now
        first = max(1, now - self._longest, *(life.born for life in lives))
        known = dict.fromkeys(ledger.hits, True) | dict(ledger.undecided + ledger.errors)
        return [known.get(step, False) for step in range(now - 1, int(first) - 1, -1)]

    def _next(self, lives: Lives) -> _Ledger:
        ledger = self._states.get(lives) or _Ledger()
        position = self._frame.position(self._timed)
        ledger.note(position, attempt(self._body, *lives))
        if ledger.undecided:
            undecided, ledger.undecided = ledger.undecided, []
            for place, truth in undecided:
                if place >= position - self._longest:
                    ledger.note(place, self._keep(current(truth)))
        if len(ledger.hits) + len(ledger.errors) > ledger.room:
            self._forget(ledger, position)
        return ledger

    def _forget(self, ledger: _Ledger, position: int) -> None:
        counting = position - self._nearest
        if self._enough is None:
            old = bisect_right(ledger.hits, counting)
        else:
            too_old = bisect_left(ledger.hits, position - self._longest)
            old = int(max(too_old, len(ledger.hits) - self._enough))
        del ledger.hits[:old]
        ledger.forgotten += old
        # Every window that reaches an old error also reaches the latest one, so that is enough.
        del ledger.errors[: max(0, bisect_right(ledger.errors, counting, key=_position) - 1)]
        ledger.room = 2 * (len(ledger.hits) + len(ledger.errors)) + 8
