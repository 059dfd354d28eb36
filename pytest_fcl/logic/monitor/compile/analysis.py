"""What can be told of a formula before any step is seen."""

import math

from pytest_fcl.logic.language import formula as core
from pytest_fcl.logic.language.arithmetic import real
from pytest_fcl.logic.language.bounds import steps_allowed, times_needed
from pytest_fcl.logic.language.formula import Node
from pytest_fcl.logic.monitor.bounds_arithmetic import MOST_STEPS, Bounds, estimate

_ANY = (-math.inf, math.inf)


def remembers(node: Node) -> bool:
    """Its value may depend on earlier steps."""
    over_steps = core.Prev | core.Window | core.Until | core.Occurrences
    return any(isinstance(part, over_steps) for part in node.walk())


def fixed_times(window: core.Window) -> float | None:
    """The hits that it needs, if that is always the same."""
    return _constant(window.times) and times_needed(_constant(window.times))


def fixed_length(window: core.Window) -> float | None:
    """Its number of steps, if that is known. One in seconds may have any number."""
    interval = window.reach.interval
    if interval and not interval.timed:
        return interval.high - interval.low + 1
    if window.fills_reach:
        return math.inf
    return _constant(window.length) and steps_allowed(_constant(window.length))


def share_of_run(window: core.Window) -> tuple[float, core.Count] | None:
    """For `within(0.8 * MAX, MAX)`, the factor and the count."""
    match window.times:
        case core.Apply(function="*", operands=(factor, core.Count() as count)):
            share = _constant(factor) or 0
            if 0 < share < math.inf and window.is_unbounded and not count.reach.past:
                return share, count
    return None


def longest(window: core.Window) -> float:
    """The most steps that it can ever have."""
    if window.is_unbounded:
        return math.inf
    return max(steps_allowed(_range(window.length)[1]), 0)


def _constant(node: Node) -> float | None:
    if isinstance(node, core.Constant) and isinstance(node.value, int | float):
        return real(node.value)
    return None


def _range(node: Node) -> Bounds:
    value = _constant(node)
    if value is not None and not math.isnan(value):
        return value, value
    if isinstance(node, core.Apply):
        return estimate(node.function, *map(_range, node.operands)) or _ANY
    if isinstance(node, core.Count | core.Step | core.Size):
        return 0, MOST_STEPS
    return _ANY


def homes(domain: Node) -> frozenset[str] | None:
    """The sets of components that a set draws on; None if it may be any."""
    match domain:
        case core.Population():
            return frozenset({domain.name})
        case core.Filter():
            return homes(domain.domain)
        case core.Union():
            left, right = homes(domain.left), homes(domain.right)
            return left and right and left | right
    return None
