"""Obligations: the claims that are due and not yet decided."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.explain.facts import Share, Unreadable
from pytest_fcl.logic.explain.violation import Violation
from pytest_fcl.logic.language.claims import Claim, misses_allowed
from pytest_fcl.logic.language.formula import Window
from pytest_fcl.logic.language.values import read_for
from pytest_fcl.logic.monitor.frame import Frame, Life, Lives
from pytest_fcl.logic.monitor.pending import Listener, Pending, Value, Web, current
from pytest_fcl.logic.monitor.windows import OpenWindow

_MOST_ERRORS_REMEMBERED = 256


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
    seconds_left: float | None = None
    """Up to a deadline in seconds, from the time of the latest step. None if it has none."""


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
    time: int | None = None
    """Of its step, in microseconds."""

    @property
    def bindings(self) -> Bindings:
        return dict(zip(self.claim.scope, self.lives, strict=True))

    def key(self, variables: frozenset[str]) -> list[Life]:
        return key_of(self.bindings, variables)


class Progress(NamedTuple):
    """How far a window has come."""

    hits: int
    needed: float | None
    """None while that is pending."""
    length: float
    first: float | None = None
    """Its first step, if that is not the first one in reach. Infinite while it is unknown."""


class Obligations:
    """The open claims of one monitor, and the violations that it has yet to return."""

    def __init__(self, frame: Frame, web: Web, explain: Callable[[Occurrence], Violation]) -> None:
        self.frame, self.web, self.explain = frame, web, explain
        self.open: dict[tuple[Claim, Value, Value], _OpenClaim] = {}
        self.found: list[tuple[Occurrence, Violation]] = []
        self.collected: list[tuple[Occurrence, Violation]] = []
        self.has_failed = False
        self.sentences: set[str] = set()
        """The names of the constraints that go by a sentence, and not by their formula."""
        self.shares: dict[tuple[str, int], _Cases] = {}
        """By constraint and side, for those that need to hold only in a share of their cases."""
        self._told: dict[tuple[str, str], None] = {}
        """The latest errors. An operator that looks back meets the same one in many steps."""

    def collect(self) -> list[Violation]:
        self.collected = [
            (occurrence, replace(violation, is_titled=violation.constraint in self.sentences))
            for occurrence, violation in self.found
        ]
        self.found = []
        self.has_failed |= bool(self.collected)
        return [violation for _, violation in self.collected]

    def fail(self, claim: Claim, *lives: Life) -> None:
        self.report(Occurrence(claim, lives, self.frame.now, time=self.frame.time))

    def report(self, occurrence: Occurrence) -> None:
        self.tell(occurrence, self.explain(occurrence))

    def tell(self, occurrence: Occurrence, violation: Violation) -> None:
        self.found.append((occurrence, violation))
        self.frame.routine_type = None

    def report_unreadable(self, occurrence: Occurrence, error: TraceError) -> None:
        claim, lives, step, *_ = occurrence
        key = claim.constraint, str(error)
        is_news = self._told.pop(key, True)
        self._told[key] = None
        if len(self._told) > _MOST_ERRORS_REMEMBERED:
            del self._told[next(iter(self._told))]
        if is_news:
            violation = Violation(
                constraint=claim.constraint,
                key=claim.key,
                component=str(lives[-1].id) if lives else None,
                steps=(step, self.frame.now),
                needed=claim.text,
                facts=(Unreadable(f"{error}{read_for(life.id for life in lives)}"),),
                unreadable=True,
            )
            self.tell(occurrence, violation)

    def add(self, claim: Claim, due: Value, truth: Value, *lives: Life) -> None:
        """`truth` may be an error, which counts only if the claim turns out to be due."""
        if current(truth) is not claim.wanted or claim.share:
            arose = Occurrence(claim, lives, self.frame.now, time=self.frame.time)
            _OpenClaim(self, arose, due, truth).review()

    def cases_of(self, claim: Claim) -> _Cases:
        return self.shares.setdefault((claim.constraint, claim.side), _Cases())

    def judge_shares(self) -> None:
        """At the end of the run. Until then, later cases could make up for any miss."""
        for cases in self.shares.values():
            if cases.first_miss:
                occurrence, violation = cases.first_miss
                share, total = occurrence.claim.share or 1, cases.held + cases.missed
                if cases.missed > misses_allowed(share, total):
                    facts = (Share(cases.held, total, share), *violation.facts)
                    self.tell(occurrence, replace(violation, facts=facts))

    def occurrences(self) -> Iterator[Occurrence]:
        return (one.occurrence for one in self.open.values() if isinstance(one.truth, Pending))


class _Cases(Struct):
    held: int = 0
    missed: int = 0
    first_miss: tuple[Occurrence, Violation] | None = None


class _OpenClaim(Listener):
    """If `due` is true, `truth` must be what the claim wants. Equal ones merge into the oldest."""

    __slots__ = ("_arose", "_cases", "_owner", "_violation", "_window", "due", "truth")

    def __init__(self, owner: Obligations, arose: Occurrence, due: Value, truth: Value) -> None:
        super().__init__(owner.web)
        self._owner, self._arose = owner, arose
        self.due, self.truth = due, truth
        counts = isinstance(truth, OpenWindow) and isinstance(arose.claim.node, Window)
        self._window: OpenWindow | None = truth if counts else None
        self._violation: Violation | None = None
        self._cases = 1
        """How many equal ones it stands for."""

    @property
    def occurrence(self) -> Occurrence:
        window = self._window
        if window is None:
            return self._arose
        needed = current(window.needed)
        if isinstance(needed, Pending | TraceError):
            needed = None
        progress = Progress(window.hits, needed, window.length, window.first)
        return self._arose._replace(progress=progress)

    def update(self) -> None:
        self.web.afterwards[self.review] = None

    def review(self) -> None:
        owner, claim = self._owner, self._arose.claim
        if owner.open.get((claim, self.due, self.truth)) is self:
            del owner.open[claim, self.due, self.truth]
        current(self._window)  # frees the windows that it has been merged into
        due, truth = current(self.due), current(self.truth)
        if isinstance(due, TraceError):
            due, truth = True, due
        self.due, self.truth = due, truth
        is_met = truth is claim.wanted
        if due is False or (is_met and not claim.share):
            self._cancel()
            return
        if type(truth) is bool and not (is_met or self._violation):
            # Explained now, while the step is at hand, even if it is not yet known to be due.
            self._violation = owner.explain(self.occurrence)
        if due is not True or isinstance(truth, Pending):
            self.listen(due, truth)
            self._merge()
            return
        if isinstance(truth, TraceError):
            owner.report_unreadable(self._arose, truth)
        elif claim.share:
            self._count(owner.cases_of(claim))
        elif self._violation:
            owner.tell(self._arose, self._violation)
        self._cancel()

    def _count(self, cases: _Cases) -> None:
        if self._violation:
            cases.missed += self._cases
            cases.first_miss = cases.first_miss or (self._arose, self._violation)
        else:
            cases.held += self._cases

    def _merge(self) -> None:
        key = self._arose.claim, self.due, self.truth
        twin = self._owner.open.setdefault(key, self)
        if self._arose.step < twin._arose.step:
            self._owner.open[key] = self
            self._cases += twin._cases
            twin._cancel()
        elif twin is not self:
            twin._cases += self._cases
            self._cancel()

    def _cancel(self) -> None:
        self.due = False
        self.stop_listening()
