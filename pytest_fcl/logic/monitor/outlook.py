"""Describes the obligations to a user, and finds those that the coming step will add."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.language.arithmetic import MICROSECONDS
from pytest_fcl.logic.language.claims import Always, Both, Claim, Each, If, Plan
from pytest_fcl.logic.language.formula import Connective, Interval, Node, Until, Window
from pytest_fcl.logic.monitor.compile.analysis import remembers
from pytest_fcl.logic.monitor.compile.compiler import Compiler
from pytest_fcl.logic.monitor.compile.expressions import Use
from pytest_fcl.logic.monitor.frame import Frame, Life, UnassignedError
from pytest_fcl.logic.monitor.obligations import Bindings, Obligation, Occurrence, Progress, key_of


def between_steps(occurrence: Occurrence, frame: Frame) -> Obligation:
    needed, times, deadline = _terms(occurrence)
    helping_after = max(frame.now, _steps(occurrence)[0] - 1)
    return _obligation(occurrence, frame, needed, times, deadline, deadline - helping_after)


def _terms(occurrence: Occurrence) -> tuple[str, float | None, float]:
    """What has to hold, how often, and by which step."""
    claim, node, progress = occurrence.claim, occurrence.claim.node, occurrence.progress
    deadline = _steps(occurrence)[1]
    if not (claim.wanted and isinstance(node, Window)) or node.reach.past or node.asks_for_all:
        return claim.text, None, deadline
    if progress is None and node.asks_once:
        return node.body.text, 1, deadline
    if progress is None:
        return node.text, None, deadline
    times = None if progress.needed is None else progress.needed - progress.hits
    if not _interval(occurrence):
        deadline = occurrence.step + progress.length - node.reach.inclusive
    return node.body.text, times, deadline


def _interval(occurrence: Occurrence) -> Interval | None:
    """Its interval, if its claim looks ahead over one."""
    node = occurrence.claim.node
    if isinstance(node, Window | Until) and not node.reach.past:
        return node.reach.interval
    return None


def _steps(occurrence: Occurrence) -> tuple[int, float]:
    """The first and the last that its interval allows."""
    interval = _interval(occurrence)
    if not interval or interval.timed:
        return occurrence.step, math.inf
    return occurrence.step + interval.low, occurrence.step + interval.high


def _age(occurrence: Occurrence, frame: Frame, interval: Interval) -> int:
    """In the interval's unit."""
    origin = occurrence.time if interval.timed else occurrence.step
    assert origin is not None
    return frame.position(interval.timed) - origin


def _obligation(
    occurrence: Occurrence,
    frame: Frame,
    needed: str,
    times: float | None,
    deadline: float,
    left: float,
) -> Obligation:
    interval, seconds_left = _interval(occurrence), None
    if interval and interval.timed and interval.high < math.inf:
        seconds_left = max(0, interval.high - _age(occurrence, frame, interval)) / MICROSECONDS
    return Obligation(
        constraint=occurrence.claim.constraint,
        component=occurrence.lives[-1].id if occurrence.lives else None,
        needed=needed,
        since=occurrence.step,
        times=None if times is None else int(times),
        deadline=int(deadline) if deadline < math.inf else None,
        steps_left=max(0, int(left)) if left < math.inf else None,
        last_chance=times is not None and (times >= left or seconds_left == 0),
        seconds_left=seconds_left,
    )


class Outlook:
    """Made while the frame previews the coming step."""

    def __init__(self, compiler: Compiler, step_limit: int | None) -> None:
        self._compiler, self._frame = compiler, compiler.frame
        self._limit = math.inf if step_limit is None else step_limit

    def obligation(self, occurrence: Occurrence) -> Obligation | None:
        """None if the coming assignment cannot help, or need not."""
        node, frame, now = occurrence.claim.node, self._frame, self._frame.now
        if not node.waits:
            if not (occurrence.claim.guards and node.names_ensemble):
                return None
            return _obligation(occurrence, frame, _terms(occurrence)[0], 1, now, 1)
        named = node.reach.components if isinstance(node, Window) else node.free
        if any(frame.living.get(life.id) is not life for life in occurrence.key(named)):
            return None
        interval = _interval(occurrence)
        if interval and _age(occurrence, frame, interval) > interval.high:
            return None
        counts_now = not interval or _age(occurrence, frame, interval) >= interval.low
        if isinstance(node, Window):
            counts_now &= occurrence.step < now or node.reach.inclusive
        needed, times, deadline = _terms(occurrence)
        last_assignment = min(deadline, self._limit)
        if isinstance(node, Window) and node.reach.final:
            # It is about states: the coming one is known, and an assignment shows in the next.
            deadline = min(deadline, self._limit + 1)
            last_assignment = deadline - 1
            if times and counts_now:
                times -= self._peek(node.body, occurrence) is True
        elif isinstance(node, Window) and not counts_now:
            return None
        else:
            deadline = last_assignment
        if (times is not None and times <= 0) or last_assignment < now:
            return None
        return _obligation(occurrence, frame, needed, times, deadline, last_assignment - now + 1)

    def arising(self, plan: Plan, bindings: Bindings) -> Iterator[Occurrence]:
        """The claims that are due whatever the assignment will be."""
        with suppress(UnassignedError, TraceError):
            match plan:
                case Claim():
                    lives = tuple(bindings[one] for one in plan.scope)
                    occurrence = Occurrence(plan, lives, self._frame.now, time=self._frame.time)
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
        """Whether a guard may have this truth. In `p and MAX > 0`, only `p` can be read yet."""
        if not node.waits:
            return self._read(node, bindings, "truth") is truth
        if truth and isinstance(node, Connective) and node.operator == "and":
            return all(self._may_be(side, True, bindings) for side in (node.left, node.right))
        return not remembers(node) and not node.names_ensemble

    def _start(self, occurrence: Occurrence) -> Progress | None:
        node = occurrence.claim.node
        if not isinstance(node, Window) or node.asks_for_all:
            return None
        if node.length.waits and not node.fills_reach:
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
