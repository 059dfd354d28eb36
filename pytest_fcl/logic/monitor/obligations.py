"""Obligations: the claims that are due and not yet decided."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec import Struct

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.explain.violation import Violation
from pytest_fcl.logic.language.claims import Claim
from pytest_fcl.logic.language.formula import Window
from pytest_fcl.logic.monitor.compile.analysis import fixed_length, fixed_times
from pytest_fcl.logic.monitor.frame import Frame, Life, Lives
from pytest_fcl.logic.monitor.pending import Listener, Pending, Value, Web, current, insist
from pytest_fcl.logic.monitor.windows import OpenWindow


class Obligation(Struct, frozen=True, kw_only=True):
    constraint: str
    component: str | int | None
    """The id of the component that it binds, or None."""
    needed: str
    """The part of the formula that has to hold."""
    since: int
    """The step in which it arose."""
    times: int | None
    """In how many more steps it has to hold. None if that is not a number known now."""
    deadline: int | None
    """The last step that counts. None if only the end of the run limits it."""
    steps_left: int | None
    """How many of the coming steps can still help."""
    last_chance: bool
    """No step is to spare: it is lost unless the very next one helps."""


Bindings = dict[str, Life]


def key_of(bindings: Bindings, variables: frozenset[str]) -> list[Life]:
    """The arguments of the compiled function of a node with these free variables."""
    return [bindings[one] for one in sorted(variables)]


class Occurrence(NamedTuple):
    """A claim, as it arose in one step for the components of its scope."""

    claim: Claim
    lives: Lives
    step: int
    progress: Progress | None = None

    @property
    def bindings(self) -> Bindings:
        return dict(zip(self.claim.scope, self.lives, strict=True))

    def key(self, variables: frozenset[str]) -> list[Life]:
        return key_of(self.bindings, variables)


class Progress(NamedTuple):
    """Of a window."""

    hits: int
    needed: float | None
    """None while that is pending."""
    length: float


class Obligations:
    def __init__(self, frame: Frame, web: Web, explain: Callable[[Occurrence], Violation]) -> None:
        self.frame, self.web, self.explain = frame, web, explain
        self.found: list[Violation] = []
        self.open: dict[tuple[Claim, Value, Value], _OpenClaim] = {}

    def fail(self, claim: Claim, *lives: Life) -> None:
        self.report(Occurrence(claim, lives, self.frame.now))

    def report(self, occurrence: Occurrence) -> None:
        self.found.append(self.explain(occurrence))

    def add(self, claim: Claim, due: Value, truth: Value, *lives: Life) -> None:
        if current(truth) is not claim.wanted:
            _OpenClaim(self, Occurrence(claim, lives, self.frame.now), due, truth).review()

    def tentatively(self, due: Value, check: Callable[..., None], *lives: Life) -> None:
        """Make checks that count, like their errors, only if `due` turns out to be true."""
        if (due := insist(current(due))) is not False:
            try:
                check(due, *lives)
            except TraceError as error:
                _TentativeError(self.web, due, error).update()

    def occurrences(self) -> Iterator[Occurrence]:
        return (
            obligation.occurrence
            for obligation in self.open.values()
            if isinstance(obligation.truth, Pending)
        )


class _TentativeError(Listener):
    def __init__(self, web: Web, due: Value, error: TraceError) -> None:
        super().__init__(web)
        self._due, self._error = due, error

    def update(self) -> None:
        self._due = insist(current(self._due))
        self.listen(self._due)
        if self._due is True:
            raise self._error


class _OpenClaim(Listener):
    """If `due` is true, `truth` must be what the claim wants. Of equal ones, the oldest stays."""

    __slots__ = ("_obligations", "_occurrence", "_violation", "_window", "due", "truth")

    def __init__(
        self, obligations: Obligations, occurrence: Occurrence, due: Value, truth: Value
    ) -> None:
        super().__init__(obligations.web)
        self._obligations, self._occurrence, self.due, self.truth = (
            obligations,
            occurrence,
            due,
            truth,
        )
        counts = isinstance(truth, OpenWindow) and isinstance(occurrence.claim.node, Window)
        self._window: OpenWindow | None = truth if counts else None
        self._violation: Violation | None = None

    @property
    def occurrence(self) -> Occurrence:
        if (window := self._window) is None:
            return self._occurrence
        needed = current(window.needed)
        needed = None if isinstance(needed, Pending | TraceError) else needed
        return self._occurrence._replace(progress=Progress(window.hits, needed, window.length))

    def update(self) -> None:
        self.web.afterwards[self.review] = None

    def review(self) -> None:
        obligations, claim = self._obligations, self._occurrence.claim
        if obligations.open.get(key := (claim, self.due, self.truth)) is self:
            del obligations.open[key]
        current(self._window)  # which cuts the trail of what it became
        due, truth = self.due, self.truth = insist(current(self.due)), current(self.truth)
        if due is False or truth is claim.wanted:
            self._cancel()
            return
        if type(truth) is bool and not self._violation:
            self._violation = obligations.explain(
                self.occurrence
            )  # while its step can still be read
        if due is True and not isinstance(truth, Pending):
            insist(truth)
            obligations.found += filter(None, [self._violation])
            self._cancel()
        else:
            self.listen(due, truth)
            self._merge((claim, due, truth))

    def _merge(self, key: tuple[Claim, Value, Value]) -> None:
        if (twin := self._obligations.open.setdefault(key, self)) is not self:
            older, newer = (
                (self, twin) if self._occurrence.step < twin._occurrence.step else (twin, self)
            )
            self._obligations.open[key] = older
            newer._cancel()

    def _cancel(self) -> None:
        self.due = False
        self.listen()


Entry = tuple[int, int, Lives]
"""The total of hits before an obligation, its step, and its components."""


class Terms:
    """What is the same for all the obligations of one claim."""

    def __init__(self, claim: Claim, window: Window) -> None:
        self.claim = claim
        self.needed, self.length = fixed_times(window) or 0, fixed_length(window) or 0
        self.span = self.length - window.reach.inclusive
        """From an obligation's step to its deadline."""
        is_plain = claim.wanted and not (claim.is_tentative or window.body.waits)
        is_fair = 0 < self.needed <= self.length and self.needed < math.inf
        self.can_queue = is_plain and is_fair and not window.reach.past


class Queue:
    """Tracks the commonest claim: a window with fixed bounds, whose body does not wait.

    Its obligations are met, and fail, in the order in which they arose. So they need no pending
    values, and only the oldest is ever looked at.
    """

    def __init__(
        self, obligations: Obligations, terms: Terms, body: Callable[..., bool], *key: Life
    ) -> None:
        self._obligations, self._frame, self._terms = obligations, obligations.frame, terms
        self._body, self._key = body, key
        self.entries: deque[Entry] = deque()
        self.hits = 0
        self.safe: float = 0
        """No miss up to this step fails an obligation."""

    @property
    def is_idle(self) -> bool:
        return not self.entries

    def add(self, *lives: Life) -> None:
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

    def occurrences(self) -> Iterator[Occurrence]:
        return map(self._occurrence, self.entries)

    def _occurrence(self, entry: Entry) -> Occurrence:
        (before, step, lives), terms = entry, self._terms
        progress = Progress(self.hits - before, terms.needed, terms.length)
        return Occurrence(terms.claim, lives, step, progress)

    def _fail(self) -> None:
        self._obligations.report(self._occurrence(self.entries.popleft()))
