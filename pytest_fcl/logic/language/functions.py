"""Operators and functions on values: arithmetic, `prev`, `removed` and those of vectors."""

from pytest_fcl.errors import Span
from pytest_fcl.logic.language import names
from pytest_fcl.logic.language.arithmetic import FUNCTIONS
from pytest_fcl.logic.language.formula import (
    Apply,
    Constant,
    Duration,
    Named,
    Node,
    OfVectors,
    Prev,
    Removed,
    Variable,
)
from pytest_fcl.logic.language.intervals import is_in_seconds
from pytest_fcl.logic.language.schema import Schema
from pytest_fcl.logic.language.terms import Term, numeric, refusal, truth

ARITIES = {
    **dict.fromkeys(("abs", "floor", "ceil", "sqrt", "norm", "removed"), (1,)),
    **dict.fromkeys(("min", "max", "distance"), (2,)),
    "prev": (1, 2),
}
_ARGUMENTS = {(1,): "one argument", (2,): "two arguments", (1, 2): "one or two arguments"}

_MOST = 2**62
"""More steps than a run has, and more entries than a vector has."""


def arithmetic(span: Span, operator: str, left: Node, right: Node) -> Node:
    """`+ - * /`. Constants give a constant, so that `2 * 30s` can be a bound."""
    node = Apply(span, operator, (left, right))
    if operator in "+-" and is_in_seconds(left) and is_in_seconds(right):
        node = Apply(span, "microsecond", (node,))  # so that 0.4s - 0.1s is 300ms
    if not (isinstance(left, Constant) and isinstance(right, Constant)):
        return node
    value = FUNCTIONS[operator](left.value, right.value)
    if node.function == "microsecond":
        value = FUNCTIONS["microsecond"](value)
    return Duration(span, value) if is_in_seconds(node) else Constant(span, value)


def negated(span: Span, node: Node) -> Node:
    match node:
        case Constant(value=int() | float() as value):
            return type(node)(span, -value)
        case Apply(function="neg", operands=[operand]):
            return operand
    return Apply(span, "neg", (node,))


def call(schema: Schema, span: Span, name: str, arguments: list[Term]) -> Term:
    if len(arguments) not in ARITIES[name]:
        raise refusal(span, f"`{name}` takes {_ARGUMENTS[ARITIES[name]]}, not {len(arguments)}.")
    match name:
        case "prev":
            return _prev(span, *arguments)
        case "removed":
            return _removed(span, arguments[0].node)
        case "distance":
            return numeric(_distance(schema, span, arguments))
        case "norm":
            return numeric(OfVectors(span, name, (arguments[0].expect("vector"),)))
    return numeric(Apply(span, name, tuple(one.expect("number") for one in arguments)))


def entry(span: Span, vector: Term, index: Term) -> Term:
    operand = vector.expect("vector")
    position = _whole_constant(index, "An index is a fixed whole number, and the first is 0.")
    return numeric(OfVectors(span, "entry", (operand,), position))


def _prev(span: Span, value: Term, distance: Term | None = None) -> Term:
    body = value.expect("number", "string", "truth", "vector")
    steps = 1
    if distance:
        steps = _whole_constant(distance, "`prev` goes back a fixed whole number of steps.")
    return Term(Prev(span, body, steps), value.kind) if steps else value


def _removed(span: Span, component: Node) -> Term:
    if not isinstance(component, Variable | Named):
        raise refusal(component.span, f"`{component.text}` is not a component.")
    return truth(Removed(span, component))


def _distance(schema: Schema, span: Span, places: list[Term]) -> Node:
    """Between two vectors, or two things that have `x` and `y`."""
    if any(names.may_be_vector(schema, place) for place in places):
        return OfVectors(span, "distance", tuple(place.expect("vector") for place in places))

    def gap(axis: str) -> Node:
        ends = (names.attribute(schema, one.node.span, one, axis, one.node.span) for one in places)
        return Apply(span, "-", tuple(end.expect("number") for end in ends))

    return Apply(span, "hypot", (gap("x"), gap("y")))


def _whole_constant(term: Term, problem: str) -> int:
    node = term.expect("number")
    value = node.value if type(node) is Constant else None
    if not isinstance(value, int | float) or not 0 <= value < _MOST or value % 1:
        raise refusal(node.span, problem)
    return int(value)
