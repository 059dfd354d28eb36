"""FCL's arithmetic on single floats, and on the bounds of numbers that are not yet known."""

import math
import operator
from collections.abc import Callable, Iterable
from functools import reduce
from itertools import product
from typing import Any

from pytest_fcl.logic.language.bounds import steps_allowed, times_needed

Bounds = tuple[float, float]
"""The least and the most that a number can be. One that may be NaN has no bounds."""

MOST_STEPS = 2.0**62
"""More than any run has. Unlike infinity, it gives no NaN when multiplied by zero."""


def real(number: float) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def _divide(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def _whole(rounding: Callable[[float], int]) -> Callable[[float], float]:
    return lambda x: math.copysign(rounding(x), x) if math.isfinite(x) else x


FUNCTIONS: dict[str, Callable[..., float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "neg": operator.neg,
    "abs": abs,
    "floor": _whole(math.floor),
    "ceil": _whole(math.ceil),
    "sqrt": lambda x: math.sqrt(x) if x >= 0 else math.nan,
    "min": lambda a, b: a if a <= b or math.isnan(a) else b,
    "max": lambda a, b: a if a >= b or math.isnan(a) else b,
    "hypot": math.hypot,
    "times": times_needed,
    "steps": steps_allowed,
}
ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
OF_NOTHING = {"+": 0.0, "min": math.inf, "max": -math.inf}


def fold(function: str, numbers: Iterable[float]) -> float:
    return reduce(FUNCTIONS[function], map(real, numbers), OF_NOTHING[function])


def estimate(function: str, *operands: Bounds | None) -> Bounds | None:
    """Each function is monotonic on either side of zero, so the extremes lie at ends or zeros."""
    extremes = []
    for bounds in operands:
        if bounds is None:
            return None
        extremes.append((*bounds, 0.0) if bounds[0] < 0 < bounds[1] else bounds)
    if function == "/" and 0 in extremes[1]:
        return None
    results = [FUNCTIONS[function](*corner) for corner in product(*extremes)]
    return None if any(map(math.isnan, results)) else (min(results), max(results))
