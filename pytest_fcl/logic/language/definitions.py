"""Finds a definition that is used as if it had stored an earlier value."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import fields
from typing import NamedTuple

from pytest_fcl.errors import Mistake
from pytest_fcl.logic.language.arithmetic import real
from pytest_fcl.logic.language.formula import Apply, Compare, Constant, Formula, Node


class _Summand(NamedTuple):
    factor: float
    node: Node
    definition: str | None
    """The outermost one that it was reached through."""


def mistaken_for_memory(formula: Formula) -> Iterator[Mistake]:
    """After `T = time`, the difference `time - T` is 0 in every step."""
    if not formula.definitions:
        return
    warned = set()
    for node in formula.walk():
        is_difference = isinstance(node, Apply) and node.function == "-"
        if not (is_difference or isinstance(node, Compare)):
            continue
        name = _cancelled_definition(node, formula.definitions)
        if name and name not in warned:
            warned.add(name)
            problem = (
                f"A definition remembers nothing: `{name}` is read anew wherever it is used, so it "
                "cancels out here. For a deadline, write `eventually[0, 2s] ...`; for an earlier "
                "value, `prev(e, k)`."
            )
            yield Mistake(node.span, problem)


def _cancelled_definition(difference: Node, definitions: Collection[str]) -> str | None:
    """A definition with a term that the other side of the difference has too."""
    alike: dict[object, list[_Summand]] = defaultdict(list)
    for sign, side in zip((1, -1), difference.children, strict=True):
        for summand in _summands(_Summand(sign, side, None), definitions):
            alike[_shape(summand.node)].append(summand)
    for summands in alike.values():
        origins = {one.definition for one in summands}
        if len(origins) > 1 and sum(one.factor for one in summands) == 0:
            return min(filter(None, origins))
    return None


def _summands(whole: _Summand, definitions: Collection[str]) -> Iterator[_Summand]:
    factor, node, definition = whole
    if definition is None and node.text in definitions:
        definition = node.text
    match node:
        case Constant():
            return
        case Apply(function="+" | "-", operands=[left, right]):
            sign = 1 if node.function == "+" else -1
            parts = [(factor, left), (sign * factor, right)]
        case Apply(function="microsecond", operands=[operand]):
            parts = [(factor, operand)]
        case (
            Apply(function="*", operands=[Constant(value=int() | float() as scale), operand])
            | Apply(function="*", operands=[operand, Constant(value=int() | float() as scale)])
        ):
            parts = [(factor * real(scale), operand)]
        case _:
            yield _Summand(factor, node, definition)
            return
    for weight, part in parts:
        yield from _summands(_Summand(weight, part, definition), definitions)


def _shape(part: object) -> object:
    """What is equal for two nodes that say the same, wherever they were written."""
    if isinstance(part, Node):
        details = (getattr(part, field.name) for field in fields(part) if field.name != "span")
        return type(part), *map(_shape, details)
    if isinstance(part, tuple):
        return tuple(map(_shape, part))
    if isinstance(part, str):
        return part.partition("#")[0]  # each use of a definition numbers its variables anew
    return part
