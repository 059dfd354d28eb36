"""Durations, and the intervals of steps or of time that bound an operator."""

import math
import re
from fractions import Fraction

from pytest_fcl.errors import Span
from pytest_fcl.logic.language.arithmetic import MICROSECONDS, real
from pytest_fcl.logic.language.bounds import steps_allowed, times_needed
from pytest_fcl.logic.language.formula import (
    Aggregate,
    Apply,
    Constant,
    Duration,
    Interval,
    Node,
    Prev,
    Time,
)
from pytest_fcl.logic.language.terms import refusal

UNITS = {"ms": 1_000, "s": 10**6, "min": 60 * 10**6, "h": 3_600 * 10**6, "d": 86_400 * 10**6}
"""In microseconds."""

_FARTHEST = 2**61
"""No two steps are this far apart, and an int64 has room for a time plus this."""


def duration(span: Span) -> Duration:
    digits, unit = re.findall(r"(.*?)\s*([a-z]+)$", span.text)[0]
    amount = float(digits)
    if not 0 < amount < _FARTHEST:
        return Duration(span, amount)
    return Duration(span, float(Fraction(digits) * UNITS[unit] / MICROSECONDS))


def spell_duration(microseconds: float) -> str:
    """In the largest unit that gives a whole number."""
    for unit, size in reversed(UNITS.items()):
        if microseconds >= size and microseconds % size == 0:
            return f"{microseconds // size}{unit}"
    return f"{microseconds / MICROSECONDS:f}".rstrip("0").rstrip(".") + "s"


def spell_distance(interval: Interval, distance: float) -> str:
    """An end of the interval, as FCL writes it."""
    if distance == math.inf:
        return "INF"
    return spell_duration(distance) if interval.timed and distance else str(distance)


def is_in_seconds(node: Node) -> bool:
    """It is a duration or `TIME`, or is computed from one."""
    match node:
        case Apply(function="/", operands=[dividend, divisor]):
            return is_in_seconds(dividend) and not is_in_seconds(divisor)
        case Apply():
            return any(map(is_in_seconds, node.operands))
        case Prev() | Aggregate():
            return is_in_seconds(node.body)
    return isinstance(node, Duration | Time)


def between(span: Span, first: Node, last: Node) -> Interval | None:
    """`[first, last]`. None if that leaves no step out."""
    low, high = _bound(first), _bound(last)
    timed = isinstance(first, Duration) or isinstance(last, Duration)
    for end, value in ((first, low), (last, high)):
        if timed and not isinstance(end, Duration) and value not in (0, math.inf):
            problem = "Both bounds count steps, or both are durations."
            raise refusal(end.span, f"{problem} Give this one a unit, as in `{end.text}s`.")
    if low == math.inf or low > high:
        raise refusal(span, "No step is in this interval. The lower bound comes first.")
    interval = _rounded(low, high, timed)
    if interval.low > interval.high:
        raise refusal(span, "No step is in this interval. For seconds, add a unit, as in `0.5s`.")
    return None if interval == Interval(0, math.inf, timed=False) else interval


def up_to(length: Node) -> Interval:
    """The steps of `within(n, length)`, for a length in seconds."""
    return _rounded(0, _bound(length), timed=True)


def _bound(node: Node) -> float:
    value = node.value if isinstance(node, Constant) else None
    if not isinstance(value, int | float) or math.isnan(real(value)):
        raise refusal(node.span, "This bound must be a constant, such as `10`, `30s` or `INF`.")
    if value < 0:
        hint = "To look back, use `once`, `historically` or `since`."
        raise refusal(node.span, f"A bound is a distance, so it cannot be negative. {hint}")
    return real(value)


def _rounded(low: float, high: float, timed: bool) -> Interval:
    """To whole steps or microseconds, inwards."""
    if timed:
        low, high = (round(seconds * MICROSECONDS, 2) for seconds in (low, high))
    nearest = int(times_needed(min(low, _FARTHEST)))
    if high >= _FARTHEST:
        return Interval(nearest, math.inf, timed)
    return Interval(nearest, int(steps_allowed(high)), timed)
