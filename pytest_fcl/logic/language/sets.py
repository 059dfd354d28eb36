"""The operations on sets, rewritten into filters, quantifiers and unions."""

from itertools import count

from pytest_fcl.errors import Span
from pytest_fcl.logic.language.formula import (
    Constant,
    Filter,
    Member,
    Node,
    Not,
    Quantifier,
    Size,
    Union,
    Variable,
)
from pytest_fcl.logic.language.terms import Term, chain, equality, refusal

_serial = count()


def fresh_variable(name: str) -> str:
    return f"{name}#{next(_serial)}"


def is_set(term: Term) -> bool:
    return term.kind in ("set", "listed")


def listed(span: Span, items: list[Term]) -> Term:
    for item in items:
        item.expect_value()
    return Term(Node(span), "listed", items=tuple(items))


def size(span: Span, domain: Term) -> Node:
    if domain.kind == "listed":
        return Constant(span, len(domain.by_value()))
    return Size(span, domain.expect("set"))


def membership(span: Span, element: Term, domain: Term) -> Node:
    if domain.kind == "listed":
        return chain(span, "or", [equality(span, "==", element, item) for item in domain.items])
    node = domain.expect("set")
    if element.sets and element.kind == "component" and not element.sets & domain.sets:
        own = " or ".join(sorted(element.sets))
        raise refusal(span, f"`{element.node.text}` is one of {own}, so never in `{node.text}`.")
    return Member(span, element.expect("component", "string", "number", "none"), node)


def subset(span: Span, left: Term, right: Term) -> Node:
    right.expect("set", "listed")
    if left.kind == "listed":
        return chain(span, "and", [membership(span, item, right) for item in left.items])
    variable, inside = _belonging(span, right)
    return Quantifier(span, variable, left.expect("set"), inside, universal=True)


def same_members(span: Span, left: Term, right: Term) -> Node:
    left.expect("set", "listed")
    return chain(span, "and", [subset(span, left, right), subset(span, right, left)])


def combine(span: Span, operator: str, left: Term, right: Term) -> Term:
    """`union`, `intersect` or `-`."""
    left.expect("set", "listed")
    right.expect("set", "listed")
    if left.kind == right.kind == "listed":
        ours, theirs = left.by_value(), right.by_value()
        if operator == "union":
            return listed(span, list((ours | theirs).values()))
        shared = operator == "intersect"
        return listed(span, [item for value, item in ours.items() if (value in theirs) == shared])
    if operator == "union":
        node = Union(span, left.expect("set"), right.expect("set"))
        return Term(node, "set", left.sets | right.sets)
    if operator == "intersect" and left.kind == "listed":
        left, right = right, left
    variable, inside = _belonging(span, right)
    kept = inside if operator == "intersect" else Not(span, inside)
    return Term(Filter(span, variable, left.expect("set"), kept), "set", left.sets)


def _belonging(span: Span, domain: Term) -> tuple[str, Node]:
    variable = fresh_variable("")
    return variable, membership(span, Term(Variable(span, variable), "component"), domain)
