"""The commonest claim: a window with fixed bounds, whose body does not wait.

Its debts are met, and fail, in the order in which they arose. So they need no pending values, and
only the oldest is ever looked at.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator

from pytest_fcl.logic.language.formula import Window
from pytest_fcl.logic.monitor.compile.analysis import fixed_length, fixed_times, waits
from pytest_fcl.logic.monitor.debts import Case, Debts, Progress
from pytest_fcl.logic.monitor.frame import Life, Lives
from pytest_fcl.logic.monitor.plan import Claim

Entry = tuple[int, int, Lives]
"""The total of hits before a debt, its step, and its components."""


class Terms:
    """What is the same for all the debts of one claim."""

    def __init__(self, claim: Claim, window: Window) -> None:
        self.claim = claim
        self.needed, self.length = fixed_times(window) or 0, fixed_length(window) or 0
        self.span = self.length - window.reach.inclusive
        """From a debt's step to its deadline."""
        is_plain = claim.wanted and not (claim.is_tentative or waits(window.body))
        is_fair = 0 < self.needed <= self.length and self.needed < math.inf
        self.can_queue = is_plain and is_fair and not window.reach.past


class Queue:
    """A tracker."""

    def __init__(self, debts: Debts, terms: Terms, body: Callable[..., bool], *key: Life) -> None:
        self._debts, self._frame, self._terms = debts, debts.frame, terms
        self._body, self._key = body, key
        self.entries: deque[Entry] = deque()
        self.hits = 0
        self.safe: float = 0
        """No miss up to this step fails a debt."""

    @property
    def is_idle(self) -> bool:
        return not self.entries

    def owe(self, *lives: Life) -> None:
        hits, now, entries = self.hits, self._frame.now, self.entries
        has_twin = entries and entries[-1][0] == hits
        if not (has_twin and (entries[-1][1] == now or self._terms.span == math.inf)):
            entries.append((hits, now, lives))

    def take(self) -> None:
        if self._body(*self._key):
            self.hit()
        elif self._frame.now > self.safe:
            self.miss()

    def hit(self) -> None:
        self.hits += 1
        entries, met = self.entries, self.hits - self._terms.needed
        while entries and entries[0][0] <= met:
            entries.popleft()

    def miss(self) -> None:
        while self.entries:
            before, step, _ = self.entries[0]
            lacking = self._terms.needed - (self.hits - before)
            self.safe = step + self._terms.span - lacking
            if self._frame.now <= self.safe:
                break
            self._fail()

    def close(self) -> None:
        while self.entries:
            self._fail()

    def cases(self) -> Iterator[Case]:
        return map(self._case, self.entries)

    def _case(self, entry: Entry) -> Case:
        (before, step, lives), terms = entry, self._terms
        progress = Progress(self.hits - before, terms.needed, terms.length)
        return Case(terms.claim, lives, step, progress)

    def _fail(self) -> None:
        self._debts.report(self._case(self.entries.popleft()))
