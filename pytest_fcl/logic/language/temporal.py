"""The temporal words and counters, rewritten into windows, and when a constraint is checked."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from lark import Token, Tree

from pytest_fcl.errors import Span
from pytest_fcl.logic.language.formula import (
    Connective,
    Constant,
    Count,
    Interval,
    Node,
    Not,
    Occurrences,
    Part,
    Quantifier,
    Reach,
    Step,
    Until,
    Window,
)
from pytest_fcl.logic.language.scope import Scope
from pytest_fcl.logic.language.syntax import Syntax
from pytest_fcl.logic.language.terms import Term, numeric, truth

WORDS_WITH_BOUNDS = ("always", "never", "eventually", "historically", "once")
WORDS = (*WORDS_WITH_BOUNDS, "next", "previously")


def reach_of(
    body: Node, past: bool, inclusive: bool = False, interval: Interval | None = None
) -> Reach:
    return Reach(body.free, past, inclusive, not body.names_ensemble, interval)


def word(span: Span, name: str, body: Node, interval: Interval | None) -> Window:
    past = name in ("historically", "once", "previously")
    one = Constant(span, 1)
    if name in ("next", "previously"):
        return Window(span, one, one, body, reach_of(body, past), name)
    every = Count(span, reach_of(body, past, inclusive=True, interval=interval))
    times = one if name in ("eventually", "once") else every
    body = Not(span, body) if name == "never" else body
    return Window(span, times, every, body, every.reach, name)


def built_in(span: Span, scope: Scope, name: str) -> Term:
    if name in ("true", "false"):
        return truth(Constant(span, name == "true"))
    if name == "none":
        return Term(Constant(span, None), "none")
    if name == "STEP":
        return numeric(Step(span))
    if scope.window and name in ("INF", "BEG" if scope.window.past else "MAX"):
        return numeric(Count(span, scope.window))
    if name == "INF":
        return numeric(Constant(span, math.inf))
    return numeric(Count(span, Reach(scope.components, past=name == "BEG")))


def starts_with_minus(tree: Syntax, scope: Scope) -> bool:
    while True:
        match tree:
            case Tree("binary" | "group", [Tree() as first, *_]):
                tree = first
            case Tree("name", [Token() as name]) if scope.definition(name):
                definition = scope.definitions[name]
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
            times, length = _counting_the_present((node.times, node.length))
            reach = replace(node.reach, inclusive=True)
            return replace(node, times=times, length=length, reach=reach)
        case Not():
            return replace(node, body=_from_the_start(node.body))
        case Connective():
            return replace(node, left=_from_the_start(node.left), right=_from_the_start(node.right))
        case Quantifier():
            return replace(node, body=_from_the_start(node.body), joining=True)
    return node


def _counting_the_present(part: Any) -> Any:
    """A part of a window's bounds, with the present step in that window's `MAX` and `INF`."""
    match part:
        case tuple():
            return tuple(map(_counting_the_present, part))
        case Count(reach=Reach(past=False)):
            return replace(part, reach=replace(part.reach, inclusive=True))
        case Window() | Until() | Occurrences():
            return part  # the counts in there are not this window's
        case Node():
            fields = {name: getattr(part, name) for name in part.__dataclass_fields__}
            return type(part)(**{name: _counting_the_present(one) for name, one in fields.items()})
    return part
