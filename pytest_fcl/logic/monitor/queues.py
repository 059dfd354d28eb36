"""Trackers for the commonest claims: one look-ahead with fixed bounds and plain operands.

Their obligations are met, and fail, in the order in which they arose. So they need no pending
values, and only the oldest is ever looked at.
"""

from __future__ import annotations

import math
import sys
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat

from msgspec import Struct

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.language.claims import Claim
from pytest_fcl.logic.language.formula import Until, Window
from pytest_fcl.logic.monitor.frame import Life, Lives
from pytest_fcl.logic.monitor.obligations import Obligations, Occurrence, Progress


@dataclass(frozen=True, eq=False)
class Terms:
    """What all the obligations of one claim share. It counts steps, or microseconds if timed."""

    claim: Claim
    node: Window | Until
    needed: float
    length: float
    delay: int
    """From an obligation's step to the first that counts, if it has an interval."""
    grace: int = 0
    """An obligation is void if fewer steps than these follow its own."""

    @cached_property
    def span(self) -> float:
        """From an obligation's step to its deadline."""
        return self.delay + self.length - self.node.reach.inclusive

    @cached_property
    def patience(self) -> float:
        """From an obligation's step to the first in which a miss can fail it."""
        return self.span - self.needed + 1

    @cached_property
    def offset(self) -> int:
        """A queue holds an obligation as its step plus this, ready to be compared with `now`."""
        if self.delay or self.is_invariant or self.length == math.inf:
            return self.delay
        return int(self.patience)

    @cached_property
    def is_invariant(self) -> bool:
        """It is like `always` or `not eventually`: a miss fails it, and the deadline meets it."""
        return isinstance(self.node, Window) and self.node.asks_for_all == self.claim.wanted

    @property
    def is_timed(self) -> bool:
        return bool(self.node.reach.interval and self.node.reach.interval.timed)


_Detail = tuple[int, Lives, int | None]
"""The hits before an obligation, its components, and its time."""


class _CompiledTracker:
    __slots__ = ("_key", "_obligations", "_take", "_terms")

    def __init__(
        self, obligations: Obligations, terms: Terms, take: Callable[..., None], *key: Life
    ) -> None:
        """`take` is the function that `write_take` gives the lines of."""
        self._obligations, self._terms = obligations, terms
        self._take, self._key = take, key

    def take(self) -> None:
        self._take(self, *self._key)


class Queue(_CompiledTracker):
    """Its obligations are numbers, which the compiled code adds and removes itself."""

    __slots__ = ("_details", "_hits", "later", "oldest")

    def __init__(
        self, obligations: Obligations, terms: Terms, take: Callable[..., None], *key: Life
    ) -> None:
        super().__init__(obligations, terms, take, *key)
        self.oldest: int | None = None
        self.later: deque[int] = deque()
        self._hits = 0
        self._details: deque[_Detail] = deque()
        """One for each obligation, if they come through `add`."""

    @property
    def is_idle(self) -> bool:
        return self.oldest is None

    def add(self, *lives: Life) -> None:
        frame = self._obligations.frame
        entry = frame.now + self._terms.offset
        details = self._current_details()
        if self.oldest is None:
            self.oldest = entry
        elif self._has_twin(entry):
            return
        else:
            self.later.append(entry)
        details.append((self._hits, lives, frame.time))

    def hit(self) -> None:
        self._hits += 1
        details, met = self._current_details(), self._hits - self._terms.needed
        while details and details[0][0] <= met:
            details.popleft()
            self._pop()

    def miss(self, now: int) -> None:
        """Fail the obligations that too few steps are left for."""
        wait = self._terms.patience - self._terms.offset
        while self.oldest is not None and now >= self.oldest + wait + self._hits_of_oldest():
            self._fail_oldest()

    def skip(self, error: TraceError) -> None:
        """The present step cannot be read, so it meets no obligation."""
        self._obligations.report_unreadable(next(self.occurrences()), error)
        self.miss(self._obligations.frame.now)

    def close(self) -> None:
        while self.oldest is not None:
            self._fail_oldest()

    def occurrences(self, after: int = 0, hits: int = 0) -> Iterator[Occurrence]:
        """Of the obligations whose deadline is after this step, oldest first."""
        if self.oldest is None:
            return
        terms, entries = self._terms, chain([self.oldest], self.later)
        details = self._current_details() or repeat((0, (), None))
        for entry, (hits_before, lives, time) in zip(entries, details, strict=False):
            step, progress = entry - terms.offset, None
            if isinstance(terms.node, Window):
                first = step + terms.delay if terms.delay else None
                so_far = hits + self._hits - hits_before
                progress = Progress(so_far, terms.needed, terms.length, first)
            if step + terms.span > after:
                yield Occurrence(terms.claim, lives, step, progress, time)

    def _current_details(self) -> deque[_Detail]:
        """Without those of the obligations that have left."""
        size = len(self.later) + (self.oldest is not None)
        while len(self._details) > size:
            self._details.popleft()
        return self._details

    def _has_twin(self, entry: int) -> bool:
        """The newest obligation asks for the same as this one."""
        newest = self.later[-1] if self.later else self.oldest
        is_endless = self._terms.length == math.inf
        return (newest == entry or is_endless) and self._details[-1][0] == self._hits

    def _hits_of_oldest(self) -> int:
        if not self._hits:  # They are counted only if an obligation needs several.
            return 0
        return self._hits - self._current_details()[0][0]

    def _pop(self) -> None:
        self.oldest = self.later.popleft() if self.later else None

    def _fail_oldest(self, hits: int = 0) -> None:
        """`hits` are those of the present step."""
        occurrence, frame = next(self.occurrences(hits=hits)), self._obligations.frame
        self._pop()
        last = min([frame.now - frame.final, *(life.last for life in self._key if life.last)])
        if not self._terms.grace or last - occurrence.step >= self._terms.grace:
            self._obligations.report(occurrence)


class InvariantQueue(Queue):
    """For an invariant. A met obligation stays until it is in the way, which saves time."""

    __slots__ = ("last_deadline",)

    def __init__(
        self, obligations: Obligations, terms: Terms, take: Callable[..., None], *key: Life
    ) -> None:
        super().__init__(obligations, terms, take, *key)
        self.later = deque(maxlen=int(min(terms.span + 1, sys.maxsize)))
        self.last_deadline: float = 0

    @property
    def is_idle(self) -> bool:
        return not self._has_any_begun(math.inf)

    def add(self, *lives: Life) -> None:
        super().add(*lives)
        self.last_deadline = self._obligations.frame.now + self._terms.span

    def miss(self, now: int) -> None:
        while self._has_any_begun(now):
            self._fail_oldest(hits=1)

    def skip(self, error: TraceError) -> None:
        if self._has_any_begun(self._obligations.frame.now):
            self._obligations.report_unreadable(next(self.occurrences()), error)

    def close(self) -> None:
        self.oldest = None
        self.later.clear()

    def _has_any_begun(self, step: float) -> bool:
        """Drop the met obligations, and tell whether another's window opens by this step."""
        earliest = self._obligations.frame.now - self._terms.span + self._terms.offset
        while self.oldest is not None and self.oldest < earliest:
            self._pop()
        return self.oldest is not None and self.oldest <= step


class _Timed(Struct):
    step: int
    time: int
    lives: Lives
    first: float | None
    """As in `Progress`."""


class TimedQueue(_CompiledTracker):
    """For a window in seconds. One step meets, or else fails, all that are `open`."""

    __slots__ = ("_unopened", "alarm", "open")

    def __init__(
        self, obligations: Obligations, terms: Terms, take: Callable[..., None], *key: Life
    ) -> None:
        super().__init__(obligations, terms, take, *key)
        self._unopened: deque[_Timed] = deque()
        self.open: deque[_Timed] = deque()
        self.alarm = math.inf
        """No window opens or ends before this time."""

    @property
    def is_idle(self) -> bool:
        return not (self.open or self._unopened)

    def add(self, *lives: Life) -> None:
        frame, terms = self._obligations.frame, self._terms
        time = frame.position(timed=True)
        if terms.delay:
            self._unopened.append(_Timed(frame.now, time, lives, math.inf))
        else:
            self.open.append(_Timed(frame.now, time, lives, None))
        self.alarm = min(self.alarm, time + (terms.delay or terms.length))

    def catch_up(self, now: int, time: int) -> None:
        """Open the windows that the time has reached, and end those that it has passed."""
        terms, unopened = self._terms, self._unopened
        while unopened and unopened[0].time + terms.delay <= time:
            unopened[0].first = now
            self.open.append(unopened.popleft())
        end = terms.delay + terms.length
        while self.open and self.open[0].time + end <= time:
            one = self.open.popleft()
            if not terms.is_invariant:
                first = one.first or one.step + (not terms.node.reach.inclusive)
                self._obligations.report(self._occurrence(one, length=now - first))
        self.alarm = self.open[0].time + end if self.open else math.inf
        if unopened:
            self.alarm = min(self.alarm, unopened[0].time + terms.delay)

    def miss(self) -> None:
        """For an invariant."""
        while self.open:
            self._obligations.report(self._occurrence(self.open.popleft(), hits=1))

    def skip(self, error: TraceError) -> None:
        self._obligations.report_unreadable(next(self.occurrences()), error)

    def close(self) -> None:
        if not self._terms.is_invariant:
            for occurrence in self.occurrences():
                self._obligations.report(occurrence)
        self.open.clear()
        self._unopened.clear()

    def occurrences(self, after: int = 0) -> Iterator[Occurrence]:
        """Oldest first. None has a step as its deadline, so `after` leaves none out."""
        return map(self._occurrence, chain(self.open, self._unopened))

    def _occurrence(self, one: _Timed, hits: int = 0, length: float = math.inf) -> Occurrence:
        progress = Progress(hits, 1, length, one.first)
        return Occurrence(self._terms.claim, one.lives, one.step, progress, one.time)
