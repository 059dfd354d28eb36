"""Turns open claims into obligations, and finds those that the coming step will add."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.language.formula import Connective, Node, Window
from pytest_fcl.logic.monitor.compile.analysis import asks_once, remembers
from pytest_fcl.logic.monitor.compile.compiler import Compiler
from pytest_fcl.logic.monitor.compile.expressions import Use
from pytest_fcl.logic.monitor.debts import Case, Cast, Progress, key_of
from pytest_fcl.logic.monitor.frame import Life, UnassignedError
from pytest_fcl.logic.monitor.obligation import Obligation
from pytest_fcl.logic.monitor.plan import Always, Both, Claim, Each, If, Plan


def between_steps(case: Case, now: int) -> Obligation:
    needed, times, deadline = _terms(case)
    return _obligation(case, needed, times, deadline, deadline - now)


def _terms(case: Case) -> tuple[str, float | None, float]:
    """What has to hold, how often, and by which step."""
    claim, node, progress = case.claim, case.claim.node, case.progress
    if not claim.wanted:
        return f"not ({node.text})", None, math.inf
    if not isinstance(node, Window) or node.reach.past:
        return node.text, None, math.inf
    if progress is None:
        return (node.body.text, 1, math.inf) if asks_once(node) else (node.text, None, math.inf)
    times = None if progress.needed is None else progress.needed - progress.hits
    return node.body.text, times, case.step + progress.length - node.reach.inclusive


def _obligation(
    case: Case, needed: str, times: float | None, deadline: float, left: float
) -> Obligation:
    return Obligation(
        constraint=case.claim.constraint,
        component=case.lives[-1].id if case.lives else None,
        needed=needed,
        since=case.step,
        times=None if times is None else int(times),
        deadline=int(deadline) if deadline < math.inf else None,
        steps_left=max(0, int(left)) if left < math.inf else None,
        last_chance=times is not None and times >= left,
    )


class Outlook:
    """Made while the frame previews the coming step."""

    def __init__(self, compiler: Compiler, step_limit: int | None) -> None:
        self._compiler, self._frame = compiler, compiler.frame
        self._limit = math.inf if step_limit is None else step_limit

    def obligation(self, case: Case) -> Obligation | None:
        """None if the coming assignment cannot help, or need not."""
        node, now = case.claim.node, self._frame.now
        if not self._compiler.waits(node):
            is_triggered = case.claim.guards and node.names_ensemble
            return _obligation(case, _terms(case)[0], 1, now, 1) if is_triggered else None
        named = node.reach.components if isinstance(node, Window) else node.free
        if any(self._frame.living.get(life.id) is not life for life in case.key(named)):
            return None
        needed, times, deadline = _terms(case)
        last_assignment = min(deadline, self._limit)
        if isinstance(node, Window) and node.reach.final:
            # It is about states: the coming one is known, and an assignment shows in the next.
            deadline = min(deadline, self._limit + 1)
            last_assignment = deadline - 1
            if times and (case.step < now or node.reach.inclusive):
                times -= self._peek(node.body, case) is True
        elif case.step == now and isinstance(node, Window) and not node.reach.inclusive:
            return None
        else:
            deadline = last_assignment
        if (times is not None and times <= 0) or last_assignment < now:
            return None
        return _obligation(case, needed, times, deadline, last_assignment - now + 1)

    def arising(self, plan: Plan, cast: Cast) -> Iterator[Case]:
        """The claims that are due whatever the assignment will be."""
        with suppress(UnassignedError, TraceError):
            match plan:
                case Claim():
                    case = Case(plan, tuple(cast[one] for one in plan.scope), self._frame.now)
                    yield case._replace(progress=self._start(case))
                case Both():
                    yield from self.arising(plan.first, cast)
                    yield from self.arising(plan.second, cast)
                case If() if all(self._may_be(*one, cast) for one in plan.conditions):
                    yield from self.arising(plan.then, cast)
                case Each() if not self._compiler.waits(plan.domain):
                    for life in self._read(plan.domain, cast):
                        yield from self.arising(plan.then, cast | {plan.variable: life})
                case Always() if plan.reach.inclusive:
                    yield from self.arising(plan.then, cast)

    def standing(self, plan: Always, lives: tuple[Life, ...]) -> Iterator[Case]:
        if all(self._frame.living.get(life.id) is life for life in lives):
            cast = dict(zip(sorted(plan.reach.components), lives, strict=True))
            yield from self.arising(plan.then, cast)

    def _may_be(self, node: Node, truth: bool, cast: Cast) -> bool:
        """Of a guard that waits, only `and` can be looked into: `p and MAX > 0`."""
        if not self._compiler.waits(node):
            return self._read(node, cast, "truth") is truth
        if truth and isinstance(node, Connective) and node.operator == "and":
            return all(self._may_be(side, True, cast) for side in (node.left, node.right))
        return not remembers(node) and not node.names_ensemble

    def _start(self, case: Case) -> Progress | None:
        node, waits = case.claim.node, self._compiler.waits
        if not isinstance(node, Window) or node.is_universal:
            return None
        if waits(node.length) and not node.is_unbounded:
            return None
        needed, length = self._compiler.bounds(node)(*case.key(node.free))
        is_fair = length >= 0 and (needed is None or math.isfinite(needed))
        return Progress(0, needed, length) if is_fair else None

    def _peek(self, node: Node, case: Case) -> object:
        with suppress(TraceError):
            if not self._compiler.waits(node):
                return self._compiler.function(node, "truth")(*case.key(node.free))
        return None

    def _read(self, node: Node, cast: Cast, use: Use = "value") -> Any:
        return self._compiler.function(node, use)(*key_of(cast, node.free))
