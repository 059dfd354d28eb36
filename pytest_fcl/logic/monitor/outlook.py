"""Describes the obligations to a user, and finds those that the coming step will add."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.language.claims import Always, Both, Claim, Each, If, Plan
from pytest_fcl.logic.language.formula import Connective, Node, Window
from pytest_fcl.logic.monitor.compile.analysis import remembers
from pytest_fcl.logic.monitor.compile.compiler import Compiler
from pytest_fcl.logic.monitor.compile.expressions import Use
from pytest_fcl.logic.monitor.frame import Life, UnassignedError
from pytest_fcl.logic.monitor.obligations import Bindings, Obligation, Occurrence, Progress, key_of


def between_steps(occurrence: Occurrence, now: int) -> Obligation:
    needed, times, deadline = _terms(occurrence)
    return _obligation(occurrence, needed, times, deadline, deadline - now)


def _terms(occurrence: Occurrence) -> tuple[str, float | None, float]:
    """What has to hold, how often, and by which step."""
    claim, node, progress = occurrence.claim, occurrence.claim.node, occurrence.progress
    if not claim.wanted:
        return f"not ({node.text})", None, math.inf
    if not isinstance(node, Window) or node.reach.past:
        return node.text, None, math.inf
    if progress is None:
        return (node.body.text, 1, math.inf) if node.asks_once else (node.text, None, math.inf)
    times = None if progress.needed is None else progress.needed - progress.hits
    return node.body.text, times, occurrence.step + progress.length - node.reach.inclusive


def _obligation(
    occurrence: Occurrence, needed: str, times: float | None, deadline: float, left: float
) -> Obligation:
    return Obligation(
        constraint=occurrence.claim.constraint,
        component=occurrence.lives[-1].id if occurrence.lives else None,
        needed=needed,
        since=occurrence.step,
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

    def obligation(self, occurrence: Occurrence) -> Obligation | None:
        """None if the coming assignment cannot help, or need not."""
        node, now = occurrence.claim.node, self._frame.now
        if not node.waits:
            is_triggered = occurrence.claim.guards and node.names_ensemble
            return (
                _obligation(occurrence, _terms(occurrence)[0], 1, now, 1) if is_triggered else None
            )
        named = node.reach.components if isinstance(node, Window) else node.free
        if any(self._frame.living.get(life.id) is not life for life in occurrence.key(named)):
            return None
        needed, times, deadline = _terms(occurrence)
        last_assignment = min(deadline, self._limit)
        if isinstance(node, Window) and node.reach.final:
            # It is about states: the coming one is known, and an assignment shows in the next.
            deadline = min(deadline, self._limit + 1)
            last_assignment = deadline - 1
            if times and (occurrence.step < now or node.reach.inclusive):
                times -= self._peek(node.body, occurrence) is True
        elif occurrence.step == now and isinstance(node, Window) and not node.reach.inclusive:
            return None
        else:
            deadline = last_assignment
        if (times is not None and times <= 0) or last_assignment < now:
            return None
        return _obligation(occurrence, needed, times, deadline, last_assignment - now + 1)

    def arising(self, plan: Plan, bindings: Bindings) -> Iterator[Occurrence]:
        """The claims that are due whatever the assignment will be."""
        with suppress(UnassignedError, TraceError):
            match plan:
                case Claim():
                    occurrence = Occurrence(
                        plan, tuple(bindings[one] for one in plan.scope), self._frame.now
                    )
                    yield occurrence._replace(progress=self._start(occurrence))
                case Both():
                    yield from self.arising(plan.first, bindings)
                    yield from self.arising(plan.second, bindings)
                case If() if all(self._may_be(*one, bindings) for one in plan.conditions):
                    yield from self.arising(plan.then, bindings)
                case Each() if not plan.domain.waits:
                    for life in self._read(plan.domain, bindings):
                        yield from self.arising(plan.then, bindings | {plan.variable: life})
                case Always() if plan.reach.inclusive:
                    yield from self.arising(plan.then, bindings)

    def standing(self, plan: Always, lives: tuple[Life, ...]) -> Iterator[Occurrence]:
        if all(self._frame.living.get(life.id) is life for life in lives):
            bindings = dict(zip(sorted(plan.reach.components), lives, strict=True))
            yield from self.arising(plan.then, bindings)

    def _may_be(self, node: Node, truth: bool, bindings: Bindings) -> bool:
        """Of a guard that waits, only `and` can be looked into: `p and MAX > 0`."""
        if not node.waits:
            return self._read(node, bindings, "truth") is truth
        if truth and isinstance(node, Connective) and node.operator == "and":
            return all(self._may_be(side, True, bindings) for side in (node.left, node.right))
        return not remembers(node) and not node.names_ensemble

    def _start(self, occurrence: Occurrence) -> Progress | None:
        node = occurrence.claim.node
        if not isinstance(node, Window) or node.is_universal:
            return None
        if node.length.waits and not node.is_unbounded:
            return None
        needed, length = self._compiler.bounds(node)(*occurrence.key(node.free))
        is_fair = length >= 0 and (needed is None or math.isfinite(needed))
        return Progress(0, needed, length) if is_fair else None

    def _peek(self, node: Node, occurrence: Occurrence) -> object:
        with suppress(TraceError):
            if not node.waits:
                return self._compiler.function(node, "truth")(*occurrence.key(node.free))
        return None

    def _read(self, node: Node, bindings: Bindings, use: Use = "value") -> Any:
        return self._compiler.function(node, use)(*key_of(bindings, node.free))
