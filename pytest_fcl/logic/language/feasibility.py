"""Bounds that no AM could meet. A constraint file refuses them."""

import math
from collections.abc import Iterator

from pytest_fcl.errors import Mistake
from pytest_fcl.logic.language.bounds import steps_allowed, times_needed
from pytest_fcl.logic.language.formula import (
    Apply,
    Constant,
    Formula,
    Node,
    Population,
    Quantifier,
    Window,
)
from pytest_fcl.logic.language.intervals import spell_distance
from pytest_fcl.logic.language.temporal import conjuncts


def impossible_bounds(formula: Formula) -> Iterator[Mistake]:
    for window in formula.walk():
        if isinstance(window, Window):
            problem = _too_short(window) or _empty_at_the_edge(window)
            if problem:
                yield Mistake(window.span, problem)


def _too_short(window: Window) -> str | None:
    times, length = _fixed(window.times), _fixed(window.length)
    minus = "-" if window.reach.past else ""
    asks = f"This asks for {window.times.text} steps of a window that has"
    if times is not None and length is not None and times_needed(times) > steps_allowed(length):
        problem = f"{asks} {length:g}, so it never holds."
        if length:
            problem += f" Did you mean `within({length:g}, {minus}{times:g})`?"
        return problem
    if length is not None and window.counts_steps_to_the_edge(window.times):
        return f"{asks} {length:g}. Did you mean `within({length:g}, {minus}{length:g})`?"
    interval = window.reach.interval
    if interval and window.counts_steps_to_the_edge(window.times):
        word = "historically" if window.reach.past else "always"
        every = f"{word}[0, {spell_distance(interval, interval.high)}]"
        return f"`{window.times.text}` counts steps beyond this window too. Did you mean `{every}`?"
    if _exceeds_reach(window):
        return f"{asks} fewer, so it never holds."
    return None


def _empty_at_the_edge(window: Window) -> str | None:
    """`always within(1, 3) p`: the last step has no steps after it."""
    if not (window.is_universal and window.reach.inclusive):
        return None
    for inner in _needed_windows(window.body):
        if _runs_off_the_end(inner, window):
            edge = "first" if window.reach.past else "last"
            fix = f"Did you mean `{_has_room(inner)} implies {inner.text}`?"
            return f"This fails in the {edge} step, where the inner window is empty. {fix}"
    return None


def _has_room(window: Window) -> str:
    """A formula that holds where the run does not cut the window."""
    past, interval = window.reach.past, window.reach.interval
    counter, word = ("BEG", "once") if past else ("MAX", "eventually")
    if interval is None:
        steps = _fixed(window.length) or _fixed(window.times)
        return f"{counter} >= {steps:g}"
    farthest = interval.high if interval.high < math.inf else interval.low
    distance = spell_distance(interval, farthest)
    if interval.timed:
        return f"{word}[{distance}, INF] true"
    return f"{counter} >= {distance}"


def _fixed(node: Node) -> float | None:
    if isinstance(node, Constant) and isinstance(node.value, int | float):
        return node.value if math.isfinite(node.value) else None
    return None


def _exceeds_reach(window: Window) -> bool:
    """`MAX + 1`, or `80 * MAX` written for 80%."""
    match window.times:
        case Apply(function="+" | "*" as function, operands=[a, b]):
            neutral = 1 if function == "*" else 0
            return any(
                window.counts_steps_to_the_edge(count) and (_fixed(other) or 0) > neutral
                for count, other in ((a, b), (b, a))
            )
    return False


def _needed_windows(node: Node) -> Iterator[Window]:
    for side in conjuncts(node):
        match side:
            case Window():
                yield side
            case Quantifier(universal=True, domain=Population()):
                yield from _needed_windows(side.body)


def _runs_off_the_end(inner: Window, outer: Window) -> bool:
    interval = inner.reach.interval
    has_the_present = inner.reach.inclusive and not (interval and interval.low)
    if has_the_present or inner.reach.past != outer.reach.past:
        return False
    sees_further = inner.reach.final > outer.reach.final and not inner.reach.past
    outlives = not outer.reach.components <= inner.reach.components
    return times_needed(_fixed(inner.times) or 0) > 0 and not sees_further and not outlives
