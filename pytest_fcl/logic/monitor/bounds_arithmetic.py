"""Arithmetic on the bounds of numbers that are not yet known."""

import math
import operator
from collections.abc import Callable
from itertools import product
from typing import Any

from pytest_fcl.logic.language import arithmetic
from pytest_fcl.logic.language.arithmetic import real
from pytest_fcl.logic.language.bounds import steps_allowed, times_needed

Bounds = tuple[float, float]
"""The least and the most that a number can be. One that may be NaN has no bounds."""

MOST_STEPS = 2.0**62
"""More than any run has. Unlike infinity, it gives no NaN when multiplied by zero."""
AS_GOOD_AS_ENDLESS = 2**40
"""For a number of steps."""

FUNCTIONS = arithmetic.FUNCTIONS | {
    "times": lambda times: times_needed(real(times)),
    "steps": lambda length: steps_allowed(real(length)),
}
ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}


def estimate(function: str, *operands: Bounds | None) -> Bounds | None:
    """Each function is monotonic on either side of zero, so the extremes lie at ends or zeros."""
    extremes = []
    for bounds in operands:
        if bounds is None:
            return None
        extremes.append(list(bounds))
        if bounds[0] < 0 < bounds[1]:
            extremes[-1].append(0.0)
    if function == "/" and 0 in extremes[1]:
        return None
    results = [FUNCTIONS[function](*corner) for corner in product(*extremes)]
    if any(map(math.isnan, results)):
        return None
    return min(results), max(results)
