"""The temporal words and counters, rewritten into windows, and when a constraint is checked."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from lark import Token, Tree

from pytest_fcl.errors import Span
from pytest_fcl.logic.language.formula import (
    Apply,
    Connective,
    Constant,
    Count,
    Node,
    Not,
    Part,
    Quantifier,
    Reach,
    Step,
    Until,
    Window,
)
from pytest_fcl.logic.language.scope import Scope
from pytest_fcl.logic.language.syntax import Syntax
from pytest_fcl.logic.language.terms import Term, truth

WORDS = ("always", "never", "eventually", "next", "historically", "once", "previously")


def reach_of(body: Node, past: bool, inclusive: bool = False) -> Reach:
    return Reach(body.free, past, inclusive, final=not body.names_ensemble)


def word(span: Span, name: str, body: Node) -> Window:
    past, one = name in ("historically", "once", "previously"), Constant(span, 1)
    if name in ("next", "previously"):
        return Window(span, one, one, body, reach_of(body, past), name)
    every = Count(span, reach_of(body, past, inclusive=True))
    times = one if name in ("eventually", "once") else every
    body = Not(span, body) if name == "never" else body
    return Window(span, times, every, body, every.reach, name)


def built_in(span: Span, scope: Scope, name: str) -> Term:
    if name in ("true", "false"):
        return truth(Constant(span, name == "true"))
    if name == "none":
        return Term(Constant(span, None), "none")
    if name == "STEP":
        return Term(Step(span), "number")
    if scope.window and name in ("INF", "BEG" if scope.window.past else "MAX"):
        return Term(Count(span, scope.window), "number")
    if name == "INF":
        return Term(Constant(span, math.inf), "number")
    return Term(Count(span, Reach(scope.components, past=name == "BEG")), "number")


def negated(span: Span, node: Node) -> Node:
    match node:
        case Constant(value=int() | float() as value):
            return Constant(span, -value)
        case Apply(function="neg", operands=[operand]):
            return operand
    return Apply(span, "neg", (node,))


def starts_with_minus(tree: Syntax, scope: Scope) -> bool:
    while True:
        match tree:
            case Tree("binary" | "group", [Tree() as first, *_]):
                tree = first
            case Tree("name", [Token() as name]) if definition := scope.definition(name):
                tree, scope = definition.body, scope.inside(definition)
            case _:
                return tree.data == "minus"


def conjuncts(node: Node) -> Iterator[Node]:
    if isinstance(node, Connective) and node.operator == "and":
        yield from conjuncts(node.left)
        yield from conjuncts(node.right)
    else:
        yield node


def split_into_parts(node: Node) -> tuple[Part, ...]:
    return tuple(
        Part(_from_the_start(side), True) if _looks_ahead(side) else Part(side, False)
        for side in conjuncts(node)
    )


def _looks_ahead(node: Node) -> bool:
    match node:
        case Window() | Until():
            return not node.reach.past
        case Not() | Connective():
            return all(map(_looks_ahead, node.children))
        case Quantifier():
            return not node.domain.names_ensemble and _looks_ahead(node.body)
    return False


def _from_the_start(node: Node) -> Node:
    """A look-ahead's outermost windows include their first step; its quantifiers take joiners."""
    match node:
        case Window(word="within"):
            reach = replace(node.reach, inclusive=True)
            times, length = (_recount(n, node.reach, reach) for n in (node.times, node.length))
            return replace(node, times=times, length=length, reach=reach)
        case Not():
            return replace(node, body=_from_the_start(node.body))
        case Connective():
            return replace(node, left=_from_the_start(node.left), right=_from_the_start(node.right))
        case Quantifier():
            return replace(node, body=_from_the_start(node.body), joining=True)
    return node


def _recount(part: Any, old: Reach, new: Reach) -> Any:
    """Put the new reach into the counts that are this very window's own."""
    if isinstance(part, tuple):
        return tuple(_recount(one, old, new) for one in part)
    if isinstance(part, Node):
        fields = part.__dataclass_fields__
        return replace(part, **{name: _recount(getattr(part, name), old, new) for name in fields})
    return new if part is old else part
