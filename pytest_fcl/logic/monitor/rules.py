"""Logic, arithmetic and sets on values that may be pending. Each gives its result when it can."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.language import arithmetic
from pytest_fcl.logic.language.arithmetic import OF_NOTHING
from pytest_fcl.logic.language.values import instance_key
from pytest_fcl.logic.monitor.bounds_arithmetic import FUNCTIONS, ORDERINGS, estimate
from pytest_fcl.logic.monitor.frame import Life
from pytest_fcl.logic.monitor.pending import (
    Derived,
    Pending,
    Rule,
    Value,
    attempt,
    bounds_of,
    current,
    derive,
)


def _gate(decisive: bool, left: Value, right: Value) -> Value:
    """`or` if true is decisive, else `and`. An error on the right counts only if it is needed."""
    neutral = not decisive
    if left is neutral:
        return right
    if not isinstance(left, Pending) or right is neutral or right is left:
        return left
    return right if right is decisive else None


def _negation(truth: Value) -> Value:
    if isinstance(truth, Derived) and truth.key[0] is _negation:
        return current(truth.key[1])
    if isinstance(truth, Pending):
        return None
    return truth if isinstance(truth, TraceError) else not truth


def _choice(truth: Value, chosen: Value, otherwise: float) -> Value:
    if isinstance(truth, TraceError):
        return truth
    if not isinstance(truth, Pending):
        return chosen if truth else otherwise
    bounds = bounds_of(chosen)
    return bounds and (min(bounds[0], otherwise), max(bounds[1], otherwise))


_conjunction, _disjunction = partial(_gate, False), partial(_gate, True)
both = partial(derive, _conjunction)
either = partial(derive, _disjunction)
negate = partial(derive, _negation)
choose = partial(derive, _choice)


def connect(decisive: bool, left: Value, right: Callable[..., Value], *lives: object) -> Value:
    """`or` if true is decisive, and else `and`. The right side is read only if it may matter."""
    if current(left) is decisive:
        return decisive
    gate = either if decisive else both
    return gate(left, attempt(right, *lives))


def strict(function: Callable[..., Value], guess: Rule = lambda *bounds: None) -> Rule:
    """The rule for a function that reads all its operands. `guess` works from their bounds."""

    def rule(*operands: Value) -> Value:
        for one in operands:
            if isinstance(one, TraceError):
                return one
        if any(isinstance(one, Pending) for one in operands):
            return guess(*map(bounds_of, operands))
        return function(*operands)

    return rule


def calculate(function: str, *operands: Value) -> Value:
    return derive(_CALCULATIONS[function], *operands)


def order(operator: str, left: Value, right: Value) -> Value:
    if any(isinstance(side, float) and math.isnan(side) for side in (left, right)):
        return False
    return derive(_ORDERINGS[operator], left, right)


def _ordering(operator: str) -> Rule:
    def guess(left: Value, right: Value) -> bool | None:
        results = {ORDERINGS[operator](a, b) for a in left or () for b in right or ()}
        return results.pop() if len(results) == 1 else None

    return strict(ORDERINGS[operator], guess)


def equality(equal: Callable[[Value, Value], bool]) -> Rule:
    def guess(left: Value, right: Value) -> bool | None:
        if not (left and right):
            return None
        if left[1] < right[0] or right[1] < left[0]:
            return False
        return True if len({*left, *right}) == 1 else None

    return strict(equal, guess)


def fold(function: str, values: Iterable[Value]) -> Value:
    """The sum, the least or the greatest."""
    return derive(_FOLDINGS[function], OF_NOTHING[function], *values)


def _folding(function: str) -> Rule:
    def rule(*values: Value) -> Value:
        waiting = [one for one in values if isinstance(one, Pending)]
        known = [one for one in values if not isinstance(one, Pending)]
        for one in known:
            if isinstance(one, TraceError):
                return one
        if not waiting:
            return arithmetic.fold(function, known)
        if len(known) > 1:
            return derive(rule, arithmetic.fold(function, known), *waiting)
        return reduce(partial(estimate, function), map(bounds_of, values))

    return rule


def count(truths: Iterable[Value], known: int = 0) -> Value:
    return fold("+", [known, *(choose(truth, 1, 0) for truth in truths)])


Members = dict[Life, Value]
"""A set, as whether each component is a member."""
Body = Callable[[Life], Value]

_is_id = strict(lambda value, id: type(value) is not bool and value == id)
_is_instance = strict(lambda value, key: instance_key(value) == key)


def _read(members: Members, body: Body) -> Iterator[tuple[Life, Value, Value]]:
    return ((life, truth, attempt(body, life)) for life, truth in members.items())


def select(members: Members, body: Body) -> Members:
    chosen = ((life, both(truth, value)) for life, truth, value in _read(members, body))
    return {life: truth for life, truth in chosen if truth is not False}


def every(members: Members, body: Body) -> Value:
    cases = (either(negate(truth), value) for _, truth, value in _read(members, body))
    return reduce(both, cases, True)


def some(members: Members, body: Body) -> Value:
    return reduce(either, select(members, body).values(), False)


def aggregate(function: str, members: Members, body: Body) -> Value:
    absent = OF_NOTHING[function]
    return fold(
        function, [choose(truth, value, absent) for _, truth, value in _read(members, body)]
    )


def mean(members: Members, body: Body) -> Value:
    return calculate("/", aggregate("+", members, body), size(members))


def size(members: Members) -> Value:
    return count(members.values())


def union(sides: Iterable[Members]) -> Members:
    members: Members = {}
    for side in sides:
        for life, truth in side.items():
            members[life] = either(members.get(life, False), truth)
    return members


def has_id(members: Members, id: Value) -> Value:
    return some(members, lambda life: derive(_is_id, id, life.id))


def instance(instances: dict[str, Members], index: Value) -> Members:
    return union(
        dict.fromkeys(members, derive(_is_instance, index, key))
        for key, members in instances.items()
    )


_CALCULATIONS = {name: strict(FUNCTIONS[name], partial(estimate, name)) for name in FUNCTIONS}
_ORDERINGS = {operator: _ordering(operator) for operator in ORDERINGS}
_FOLDINGS = {function: _folding(function) for function in OF_NOTHING}

RULES = [_conjunction, _disjunction, _is_id, _is_instance]
"""Those that pickle cannot find by name. A saved state refers to them by their place here."""
RULES += [*_CALCULATIONS.values(), *_ORDERINGS.values(), *_FOLDINGS.values()]
