"""The claims that are due and not yet decided."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.explain.violation import Violation
from pytest_fcl.logic.language.formula import Window
from pytest_fcl.logic.monitor.counting import OpenWindow
from pytest_fcl.logic.monitor.frame import Frame, Life, Lives
from pytest_fcl.logic.monitor.pending import Listener, Pending, Value, Web, current, insist
from pytest_fcl.logic.monitor.plan import Claim

Cast = dict[str, Life]


def key_of(cast: Cast, variables: frozenset[str]) -> list[Life]:
    """The arguments of the compiled function of a node with these free variables."""
    return [cast[one] for one in sorted(variables)]


class Case(NamedTuple):
    """A claim, as it arose in one step for the components of its scope."""

    claim: Claim
    lives: Lives
    step: int
    progress: Progress | None = None

    @property
    def cast(self) -> Cast:
        return dict(zip(self.claim.scope, self.lives, strict=True))

    def key(self, variables: frozenset[str]) -> list[Life]:
        return key_of(self.cast, variables)


class Progress(NamedTuple):
    """Of a window."""

    hits: int
    needed: float | None
    """None while that is pending."""
    length: float


class Debts:
    def __init__(self, frame: Frame, web: Web, explain: Callable[[Case], Violation]) -> None:
        self.frame, self.web, self.explain = frame, web, explain
        self.found: list[Violation] = []
        self.open: dict[tuple[Claim, Value, Value], _Debt] = {}

    def fail(self, claim: Claim, *lives: Life) -> None:
        self.report(Case(claim, lives, self.frame.now))

    def report(self, case: Case) -> None:
        self.found.append(self.explain(case))

    def owe(self, claim: Claim, due: Value, truth: Value, *lives: Life) -> None:
        if current(truth) is not claim.wanted:
            _Debt(self, Case(claim, lives, self.frame.now), due, truth).review()

    def tentatively(self, due: Value, demand: Callable[..., None], *lives: Life) -> None:
        """Make demands that count, like their faults, only if `due` turns out to be true."""
        if (due := insist(current(due))) is not False:
            try:
                demand(due, *lives)
            except TraceError as fault:
                _Doubt(self.web, due, fault).update()

    def cases(self) -> Iterator[Case]:
        return (debt.case for debt in self.open.values() if isinstance(debt.truth, Pending))


class _Doubt(Listener):
    def __init__(self, web: Web, due: Value, fault: TraceError) -> None:
        super().__init__(web)
        self._due, self._fault = due, fault

    def update(self) -> None:
        self._due = insist(current(self._due))
        self.listen(self._due)
        if self._due is True:
            raise self._fault


class _Debt(Listener):
    """If `due` is true, `truth` must be what the claim wants. Of equal ones, the oldest stays."""

    __slots__ = ("_case", "_debts", "_violation", "_window", "due", "truth")

    def __init__(self, debts: Debts, case: Case, due: Value, truth: Value) -> None:
        super().__init__(debts.web)
        self._debts, self._case, self.due, self.truth = debts, case, due, truth
        counts = isinstance(truth, OpenWindow) and isinstance(case.claim.node, Window)
        self._window: OpenWindow | None = truth if counts else None
        self._violation: Violation | None = None

    @property
    def case(self) -> Case:
        if (window := self._window) is None:
            return self._case
        needed = current(window.needed)
        needed = None if isinstance(needed, Pending | TraceError) else needed
        return self._case._replace(progress=Progress(window.hits, needed, window.length))

    def update(self) -> None:
        self.web.afterwards[self.review] = None

    def review(self) -> None:
        debts, claim = self._debts, self._case.claim
        if debts.open.get(key := (claim, self.due, self.truth)) is self:
            del debts.open[key]
        current(self._window)  # which cuts the trail of what it became
        due, truth = self.due, self.truth = insist(current(self.due)), current(self.truth)
        if due is False or truth is claim.wanted:
            self._cancel()
            return
        if type(truth) is bool and not self._violation:
            self._violation = debts.explain(self.case)  # while its step can still be read
        if due is True and not isinstance(truth, Pending):
            insist(truth)
            debts.found += filter(None, [self._violation])
            self._cancel()
        else:
            self.listen(due, truth)
            self._merge((claim, due, truth))

    def _merge(self, key: tuple[Claim, Value, Value]) -> None:
        if (twin := self._debts.open.setdefault(key, self)) is not self:
            older, newer = (self, twin) if self._case.step < twin._case.step else (twin, self)
            self._debts.open[key] = older
            newer._cancel()

    def _cancel(self) -> None:
        self.due = False
        self.listen()


class Standing:
    """A tracker that makes the same demands in every step."""

    is_idle = False

    def __init__(self, demand: Callable[..., None], *lives: Life) -> None:
        self._demand, self._lives = demand, lives

    def take(self) -> None:
        self._demand(*self._lives)

    def close(self) -> None:
        pass
