"""Operators that look back. Any living components may be asked about, so all have a memory.

A memory holds the steps before the present one. It takes the present in when the step is over.
"""

import math
from bisect import bisect_left, insort
from collections.abc import Callable, Sequence
from itertools import product
from typing import Generic, TypeVar

from pytest_fcl.errors import TraceError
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


class Previous(Memory[Value]):
    def __init__(self, frame: Frame, web: Web, candidates: Candidates, body: Read) -> None:
        super().__init__(frame, web, candidates)
        self._body = body

    def read(self, *lives: Life) -> Value:
        return insist(current(self._states[lives])) if lives in self._states else self._body(*lives)

    def _next(self, lives: Lives) -> Value:
        return self._keep(attempt(self._body, *lives))


class Since(Memory[Value]):
    """With a side that looks ahead."""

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
    """The steps in which a body held, or is still to be decided."""

    __slots__ = ("error", "error_step", "forgotten", "hits", "room", "undecided")

    def __init__(self) -> None:
        self.hits: list[int] = []
        self.forgotten = 0
        self.room = 0
        self.undecided: dict[int, Value] = {}
        self.error: TraceError | None = None
        self.error_step = 0
        """A window that has any error has the latest."""

    def note(self, step: int, truth: Value) -> None:
        if truth is True:
            insort(self.hits, step)
        elif isinstance(truth, Pending):
            self.undecided[step] = truth
        elif truth is not False and step > self.error_step:
            self.error, self.error_step = truth, step


class History(Memory[_Ledger]):
    """A counting window. It needs at most `longest` steps, and of their hits at most `enough`.

    If `enough` is None, the window has all of the past, and only the number of hits matters.
    """

    def __init__(
        self,
        frame: Frame,
        web: Web,
        candidates: Candidates,
        body: Read,
        longest: float,
        enough: float | None,
    ) -> None:
        super().__init__(frame, web, candidates)
        self._body, self._longest, self._enough = body, longest, enough

    def holds(self, needed: Value, length: Value, *lives: Life) -> Value:
        hits = self.hits(length, *lives)
        if type(hits) is int and not isinstance(needed, Pending | TraceError):
            return hits >= needed
        return order(">=", hits, needed)

    def hits(self, length: Value, *lives: Life) -> Value:
        """In the last `length` steps; NaN if that is."""
        ledger = self._states.get(lives) or _Ledger()
        if isinstance(length, Pending):
            return VariableWindow(self._web, length, self._truths(ledger, lives), is_growing=False)
        if math.isnan(insist(length)):
            return math.nan
        first = self._frame.now - length
        if ledger.error and ledger.error_step >= first:
            insist(ledger.error)
        known = len(ledger.hits) - bisect_left(ledger.hits, first)
        known += ledger.forgotten if self._enough is None else 0
        if not ledger.undecided:
            return known
        return count([truth for step, truth in ledger.undecided.items() if step >= first], known)

    def _truths(self, ledger: _Ledger, lives: Lives) -> list[Value]:
        """Nearest first."""
        now = self._frame.now
        first = max(1, now - self._longest, *(life.born for life in lives))
        known = dict.fromkeys(ledger.hits, True) | ledger.undecided
        known[ledger.error_step] = ledger.error
        return [known.get(step, False) for step in range(now - 1, int(first) - 1, -1)]

    def _next(self, lives: Lives) -> _Ledger:
        ledger, now = self._states.get(lives) or _Ledger(), self._frame.now
        ledger.note(now, attempt(self._body, *lives))
        if ledger.undecided:
            undecided, ledger.undecided = ledger.undecided, {}
            for step, truth in undecided.items():
                if step > now - self._longest:
                    ledger.note(step, self._keep(current(truth)))
        if len(ledger.hits) > ledger.room:
            spare = len(ledger.hits) - (self._enough or 0)
            old = int(max(bisect_left(ledger.hits, now + 1 - self._longest), spare))
            del ledger.hits[:old]
            ledger.forgotten += old
            ledger.room = 2 * len(ledger.hits) + 8
        return ledger
