"""Sets whose membership may be pending. Each maps a life to whether it is a member."""

from collections.abc import Callable, Iterable, Iterator
from functools import reduce

from pytest_fcl.logic.language.values import instance_key
from pytest_fcl.logic.monitor.arithmetic import OF_NOTHING
from pytest_fcl.logic.monitor.frame import Life
from pytest_fcl.logic.monitor.pending import Value, attempt, derive
from pytest_fcl.logic.monitor.rules import (
    both,
    calculate,
    choose,
    count,
    either,
    fold,
    negate,
    strict,
)

Members = dict[Life, Value]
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
