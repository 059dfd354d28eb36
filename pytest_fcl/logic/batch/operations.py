"""Comparison and arithmetic on whole columns, with the checks that a value's type needs."""

from collections.abc import Callable

import numpy as np

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.arrays import Array
from pytest_fcl.logic.batch.points import Points
from pytest_fcl.logic.language.formula import Node
from pytest_fcl.logic.language.values import KINDS, ill_typed, incomparable

FUNCTIONS: dict[str, np.ufunc] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "neg": np.negative,
    "abs": np.absolute,
    "floor": np.floor,
    "ceil": np.ceil,
    "sqrt": np.sqrt,
    "min": np.minimum,
    "max": np.maximum,
    "hypot": np.hypot,
}
ORDERINGS: dict[str, np.ufunc] = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}


def failure(points: Points, index: int, message: Callable[[int], str]) -> TraceError:
    """The error at one point. `message` takes its step's number."""
    step = int(points.steps[index])
    return TraceError(message(points.trace.number_of(step)), int(points.trace.runs_of(step)))


def as_numbers(values: Array, node: Node, points: Points) -> Array:
    if values.dtype.kind in "if":
        return values
    _expect(values, node, points, {int, float}, "a number")
    try:
        return values.astype(float)
    except OverflowError:
        return np.array([float(str(value)) for value in values])


def as_truths(values: Array, node: Node, points: Points) -> Array:
    if values.dtype == bool:
        return values
    _expect(values, node, points, {bool}, "a truth value")
    return values.astype(bool)


def equal(left: Array, right: Array, node: Node, points: Points) -> Array:
    """None equals only none. Any other two values must be of one kind."""
    ours, theirs = _kinds(left), _kinds(right)
    if ours and theirs and (len(ours | theirs) > 1 or None in ours):
        for index, (a, b) in enumerate(zip(left.tolist(), right.tolist(), strict=True)):
            alike = KINDS.get(type(a), "left") == KINDS.get(type(b), "right")
            if a is not None and b is not None and not alike:
                raise failure(points, index, lambda step: incomparable(node, step, a, b))  # noqa: B023
    return np.equal(left, right, dtype=bool if object in (left.dtype, right.dtype) else None)


def _types(values: Array) -> set[type]:
    uniform = values.dtype != object or values.strides == (0,)
    return set(map(type, (values[:1] if uniform else values).tolist()))


def _kinds(values: Array) -> set[str | None]:
    return {KINDS.get(one) for one in _types(values) - {type(None)}}


def _expect(values: Array, node: Node, points: Points, types: set[type], wanted: str) -> None:
    if not _types(values) <= types:
        index, value = next(
            pair for pair in enumerate(values.tolist()) if type(pair[1]) not in types
        )
        raise failure(points, index, lambda step: ill_typed(node, step, value, wanted))


def aggregate(function: str, owners: Array, values: Array, size: int) -> Array:
    if function in ("sum", "mean"):
        sums = np.bincount(owners, values, size).astype(float)
        return sums if function == "sum" else sums / np.bincount(owners, minlength=size)
    result = np.full(size, np.inf if function == "min" else -np.inf)
    FUNCTIONS[function].at(result, owners, values.astype(float))
    return result
