"""Bounds that no AM could meet. A constraint file refuses them."""

import math
from collections.abc import Iterator

from pytest_fcl.errors import Mistake
from pytest_fcl.logic.language.bounds import steps_allowed, times_needed
from pytest_fcl.logic.language.formula import (
    Apply,
    Constant,
    Count,
    Formula,
    Node,
    Population,
    Quantifier,
    Window,
)
from pytest_fcl.logic.language.temporal import conjuncts


def impossible_bounds(formula: Formula) -> Iterator[Mistake]:
    for window in formula.walk():
        if isinstance(window, Window) and (problem := _problem(window)):
            yield Mistake(window.span, problem)


def _problem(window: Window) -> str | None:
    times, length = _fixed(window.times), _fixed(window.length)
    asks = f"This asks for {window.times.text} steps of a window that has"
    if times is not None and length is not None and times_needed(times) > steps_allowed(length):
        swapped = f" Did you mean `within({length:g}, {'-' * window.reach.past}{times:g})`?"
        return f"{asks} {length:g}, so it never holds.{swapped if length else ''}"
    if length is not None and _is_reach(window.times, window):
        every = f"within({length:g}, {'-' * window.reach.past}{length:g})"
        return f"{asks} {length:g}. Did you mean `{every}`?"
    if _exceeds_reach(window):
        return f"{asks} fewer, so it never holds."
    if window.is_universal and window.reach.inclusive:
        for inner in _needed_windows(window.body):
            if _runs_off_the_end(inner, window):
                edge, count = ("first", "BEG") if window.reach.past else ("last", "MAX")
                guard = f"{count} >= {_fixed(inner.length) or _fixed(inner.times):g}"
                fix = f"Did you mean `{guard} implies {inner.text}`?"
                return f"This fails in the {edge} step, where the inner window is empty. {fix}"
    return None


def _fixed(node: Node) -> float | None:
    if isinstance(node, Constant) and isinstance(node.value, int | float):
        return node.value if math.isfinite(node.value) else None
    return None


def _is_reach(node: Node, window: Window) -> bool:
    return isinstance(node, Count) and node.reach == window.reach


def _exceeds_reach(window: Window) -> bool:
    """`MAX + 1`, or `80 * MAX` written for 80%."""
    match window.times:
        case Apply(function="+" | "*" as function, operands=[a, b]):
            other = b if _is_reach(a, window) else a if _is_reach(b, window) else None
            return other is not None and (_fixed(other) or 0) > (function == "*")
    return False


def _needed_windows(node: Node) -> Iterator[Window]:
    for side in conjuncts(node):
        match side:
            case Window():
                yield side
            case Quantifier(universal=True, domain=Population()):
                yield from _needed_windows(side.body)


def _runs_off_the_end(inner: Window, outer: Window) -> bool:
    if inner.reach.inclusive or inner.reach.past != outer.reach.past:
        return False
    sees_further = inner.reach.final > outer.reach.final and not inner.reach.past
    outlives = not outer.reach.components <= inner.reach.components
    return times_needed(_fixed(inner.times) or 0) > 0 and not sees_further and not outlives
