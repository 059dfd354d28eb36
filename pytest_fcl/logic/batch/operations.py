"""Comparison and arithmetic on whole columns, with the checks that a value's type needs.

NumPy computes in floats. Only the places that hold large numbers are done again, one by one.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.arrays import Array
from pytest_fcl.logic.batch.points import Points
from pytest_fcl.logic.language import arithmetic
from pytest_fcl.logic.language.arithmetic import LARGE, MICROSECONDS, real
from pytest_fcl.logic.language.formula import Node, OfVectors
from pytest_fcl.logic.language.values import KINDS, ill_typed, incomparable, misshapen, read_for
from pytest_fcl.logic.trace.cells import as_objects

FUNCTIONS: dict[str, Callable[..., Array]] = {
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
    "microsecond": lambda seconds, dtype: np.rint(seconds * float(MICROSECONDS)) / MICROSECONDS,
}
ORDERINGS: dict[str, np.ufunc] = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}

_FITS_INT64 = 2.0**62


def failure(points: Points, index: int, message: Callable[[int], str]) -> TraceError:
    """The error at one point. `message` takes its step's number."""
    step = int(points.steps[index])
    return TraceError(message(points.trace.number_of(step)), int(points.trace.runs_of(step)), step)


def _misfit(node: Node, points: Points, index: int, message: Callable[[int], str]) -> TraceError:
    """The error of a wrong value, with the components that the node was read for."""
    rows = (rows[index] for name, rows in points.rows.items() if name in node.free)
    whose = read_for(map(points.trace.id_of, rows))
    return failure(points, index, lambda step: message(step) + whose)


def constant(value: object, size: int) -> Array:
    is_native = isinstance(value, float) or (isinstance(value, int) and abs(value) < _FITS_INT64)
    dtype = None if is_native else object
    return np.broadcast_to(np.array(value, dtype), size)


def as_numbers(values: Array, node: Node, points: Points) -> Array:
    """Of int64 or float64, and of objects only where those would round."""
    if values.dtype.kind in "if" and values.ndim == 1:
        return values
    _expect(values, node, points, {int, float}, "a number")
    floats = as_floats(values)
    return floats if _is_below(floats, LARGE) else values


def as_floats(numbers: Array) -> Array:
    """For NumPy to compute with. It takes int64 as it is."""
    if numbers.dtype != object:
        return numbers
    try:
        return numbers.astype(float)
    except OverflowError:
        return np.array([real(number) for number in numbers])


def as_truths(values: Array, node: Node, points: Points) -> Array:
    if values.dtype == bool:
        return values
    _expect(values, node, points, {bool}, "a truth value")
    return values.astype(bool)


def calculate(function: str, *operands: Array) -> Array:
    result = FUNCTIONS[function](*map(as_floats, operands), dtype=float)
    if function in ("abs", "neg") and operands[0].dtype == float:
        return result  # Only a sign has changed.
    rounded = [result, *(as_floats(one) for one in operands if one.dtype != float)]
    if all(_is_below(one, LARGE) for one in rounded):
        return result
    is_whole = all(one.dtype == np.int64 for one in operands)
    if is_whole and function in ("+", "-", "abs") and _is_below(result, _FITS_INT64):
        return FUNCTIONS[function](*operands)
    large = np.logical_or.reduce([(one >= LARGE) | (one <= -LARGE) for one in rounded])
    places = np.flatnonzero(large & np.isfinite(result))
    if len(places):
        result = result.astype(object)
        columns = (one[places].tolist() for one in operands)
        result[places] = list(map(arithmetic.FUNCTIONS[function], *columns))
    return result


def aggregate(function: str, owners: Array, values: Array, size: int) -> Array:
    """Over the values of each of `size` owners."""
    if function == "mean":
        sums = aggregate("sum", owners, values, size)
        return calculate("/", sums, np.bincount(owners, minlength=size))
    floats = as_floats(values).astype(float, copy=False)
    folding = "+" if function == "sum" else function
    result = np.full(size, arithmetic.OF_NOTHING[folding])
    if np.sum(np.abs(floats), where=np.isfinite(floats)) >= LARGE:
        result = result.astype(object)
        for owner, value in zip(owners.tolist(), values.tolist(), strict=True):
            result[owner] = arithmetic.FUNCTIONS[folding](result[owner], value)
    elif function == "sum":
        result += np.bincount(owners, floats, size)
    elif function == "min":
        np.minimum.at(result, owners, floats)
    else:
        np.maximum.at(result, owners, floats)
    return result


def order(operator: str, left: Array, right: Array) -> Array:
    return np.asarray(ORDERINGS[operator](*_comparable(left, right)))


def equal(left: Array, right: Array, node: Node, points: Points) -> Array:
    """None equals only none. Any other two values must be of one kind."""
    ours, theirs = _kinds(left), _kinds(right)
    if not (ours and theirs):
        return np.asarray(_is_none(left) & _is_none(right))
    if len(ours | theirs) > 1 or None in ours:
        for index, (a, b) in enumerate(zip(_listed(left), _listed(right), strict=True)):
            alike = KINDS.get(type(a), "left") == KINDS.get(type(b), "right")
            if a is not None and b is not None and not alike:
                raise _misfit(node, points, index, partial(incomparable, node, left=a, right=b))
    if left.ndim == 2 and left.shape == right.shape:
        return np.asarray(np.equal(*_comparable(left, right)).all(axis=1))
    return np.asarray(np.equal(*_comparable(_flat(left), _flat(right))))


def of_vectors(node: OfVectors, operands: Sequence[Array], points: Points) -> Array:
    if not len(points):
        return np.zeros(0)
    if all(one.ndim == 2 for one in operands):
        _require_fit(node, points, 0, [one.shape[1] for one in operands])
        if node.function == "entry":
            return operands[0][:, node.index]
        squares = np.zeros(len(points))
        for entries in zip(*(one.T for one in operands), strict=True):
            entry = entries[0] if node.function == "norm" else calculate("-", *entries)
            squares += np.square(as_floats(entry), dtype=float)
        return np.sqrt(squares)
    for operand, values in zip(node.operands, operands, strict=True):
        _expect(values, operand, points, {tuple}, "a vector")
    results = np.empty(len(points), object)
    for index, vectors in enumerate(zip(*map(_listed, operands), strict=True)):
        _require_fit(node, points, index, list(map(len, vectors)))
        results[index] = arithmetic.of_vectors(node, *vectors)
    return results


def _require_fit(node: OfVectors, points: Points, index: int, lengths: list[int]) -> None:
    if not node.fits(lengths):
        raise _misfit(node, points, index, partial(misshapen, node, lengths=lengths))


def _is_below(numbers: Array, limit: float) -> bool:
    """Whether all their absolute values are. NaN is below nothing."""
    numbers = _varying(numbers)
    return bool(-limit < numbers.min(initial=0) and numbers.max(initial=0) < limit)


def _comparable(left: Array, right: Array) -> tuple[Array, Array]:
    """NumPy compares an int with a float as two floats. That matters only if both are large."""
    if {left.dtype.kind, right.dtype.kind} != {"i", "f"}:
        return left, right
    cheapest_first = sorted((left, right), key=lambda side: len(_varying(side)))
    if any(_is_below(side, LARGE) for side in cheapest_first):
        return left, right
    return left.astype(object), right.astype(object)


def _varying(values: Array) -> Array:
    """All of them, or only the first if they are one value that is broadcast."""
    return values[:1] if values.strides == (0,) else values


def _listed(values: Array) -> list[Any]:
    return list(_flat(values).tolist())


def _flat(values: Array) -> Array:
    """With each vector as one tuple."""
    return values if values.ndim == 1 else as_objects(values)


def _is_none(values: Array) -> Array:
    if values.dtype != object:
        return np.zeros(len(values), bool)
    return np.broadcast_to(np.equal(_varying(values), np.array(None)), len(values))


def _types(values: Array) -> set[type]:
    sample = _varying(values) if values.dtype == object else values[:1]
    return set(map(type, _listed(sample)))


def _kinds(values: Array) -> set[str | None]:
    return {KINDS.get(one) for one in _types(values) - {type(None)}}


def _expect(values: Array, node: Node, points: Points, types: set[type], wanted: str) -> None:
    if _types(values) <= types:
        return
    for index, value in enumerate(_listed(values)):
        if type(value) not in types:
            raise _misfit(node, points, index, partial(ill_typed, node, value=value, wanted=wanted))
