"""FCL's arithmetic on single numbers. Both evaluators give these results.

It is that of floats, up to the size at which floats start to skip whole numbers. From there on it
uses Python's ints, so two timestamps in nanoseconds have their exact difference.
"""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from functools import reduce
from typing import Any

from pytest_fcl.logic.language.formula import OfVectors

LARGE = 2.0**53
"""A float holds every whole number that is smaller than this."""

MICROSECONDS = 1_000_000
"""In a second."""


def real(number: float) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def _divide(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def _whole(rounding: Callable[[float], int]) -> Callable[[float], float]:
    return lambda x: math.copysign(rounding(x), x) if math.isfinite(x) else x


def _to_microsecond(seconds: float) -> float:
    return round(seconds * MICROSECONDS, 0) / MICROSECONDS


def _exactly(function: Callable[..., Any], rounded: float, *operands: float) -> float:
    """The function on large numbers. `rounded` is what floats make of it."""
    if not math.isfinite(rounded):
        return rounded
    if not all(math.isfinite(real(one)) for one in operands):
        # A finite result is then a quotient of zero, or an operand that min or max chose.
        return next((one for one in operands if real(one) == rounded), rounded)
    is_whole = function is not _divide and all(type(one) is int for one in operands)
    result = function(*operands) if is_whole else function(*map(Fraction, operands))
    return round(result) if abs(result) >= LARGE else float(result)


def _unary(on_floats: Callable[[float], float], exact: Callable[[Any], Any]) -> Callable[..., Any]:
    def function(x: float) -> float:
        if -LARGE < x < LARGE:
            return on_floats(float(x))
        return _exactly(exact, on_floats(real(x)), x)

    return function


def _binary(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def calculate(a: float, b: float) -> Any:
        if -LARGE < a < LARGE and -LARGE < b < LARGE:
            result = function(float(a), float(b))
            if -LARGE < result < LARGE:
                return result
        return _exactly(function, function(real(a), real(b)), a, b)

    return calculate


FUNCTIONS: dict[str, Callable[..., float]] = {
    "+": _binary(operator.add),
    "-": _binary(operator.sub),
    "*": _binary(operator.mul),
    "/": _binary(_divide),
    "min": _binary(lambda a, b: a if a <= b or a != a else b),
    "max": _binary(lambda a, b: a if a >= b or a != a else b),
    "neg": _unary(operator.neg, operator.neg),
    "abs": _unary(abs, abs),
    "floor": _unary(_whole(math.floor), math.floor),
    "ceil": _unary(_whole(math.ceil), math.ceil),
    "sqrt": lambda x: math.sqrt(real(x)) if x >= 0 else math.nan,
    "hypot": lambda a, b: math.hypot(real(a), real(b)),
    "microsecond": lambda seconds: _to_microsecond(real(seconds)),
}
OF_NOTHING = {"+": 0.0, "min": math.inf, "max": -math.inf}


def fold(function: str, numbers: Iterable[float]) -> float:
    """The sum, the least or the greatest."""
    return reduce(FUNCTIONS[function], numbers, OF_NOTHING[function])


def of_vectors(node: OfVectors, vector: Sequence[float], other: Sequence[float] = ()) -> float:
    """The lengths must fit the node."""
    if node.function == "entry":
        return vector[node.index]
    entries = vector if node.function == "norm" else map(FUNCTIONS["-"], vector, other)
    squares = 0.0
    for entry in map(real, entries):
        squares += entry * entry
    return math.sqrt(squares)
