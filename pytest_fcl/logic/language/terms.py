"""Core nodes with their static types, and the checks on those types."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pytest_fcl.errors import Mistake, Span, SpecError
from pytest_fcl.logic.language.formula import Compare, Connective, Constant, Node, Scalar
from pytest_fcl.logic.language.schema import Kind

TermKind = Kind | Literal["none", "component", "record", "set", "listed"]

NOUNS: dict[TermKind, str] = {
    "number": "a number",
    "string": "a string",
    "truth": "a truth value",
    "vector": "a vector",
    "any": "a value",
    "none": "none",
    "component": "a component",
    "record": "a group of attributes",
    "set": "a set of components",
    "listed": "a set of listed values",
}

_HINTS: dict[tuple[TermKind, TermKind], str] = {
    ("set", "number"): " Its size is `|{}|`.",
    ("set", "truth"): " To ask for a member, write `|{}| > 0`.",
    ("vector", "number"): " Write `{0}[0]`, `norm({0})` or `distance({0}, ...)`.",
    ("number", "truth"): " Compare it, as in `{} > 0`.",
}


@dataclass(frozen=True)
class Term:
    node: Node
    kind: TermKind
    sets: frozenset[str] = frozenset()
    """For components and sets of them: the types that they can have."""
    items: tuple["Term", ...] = ()
    """For a listed set, which has no node of its own in the core."""

    def expect(self, *kinds: TermKind) -> Node:
        checked_later = self.kind == "any" and {"number", "truth", "vector"} & set(kinds)
        if self.kind in kinds or checked_later:
            return self.node
        text = self.node.text
        hint = _HINTS.get((self.kind, kinds[0]), "").format(text)
        problem = f"`{text}` is {NOUNS[self.kind]}, but {NOUNS[kinds[0]]} is needed here."
        raise refusal(self.node.span, problem + hint)

    def expect_value(self) -> Node:
        return self.expect("any", "number", "string", "truth", "vector", "none", "component")

    def by_value(self) -> dict[Scalar, "Term"]:
        """The distinct items of a listed set."""
        for item in self.items:
            if not isinstance(item.node, Constant):
                raise refusal(item.node.span, "Here a listed set takes only numbers and strings.")
        return {item.node.value: item for item in self.items if isinstance(item.node, Constant)}


def refusal(span: Span, message: str) -> SpecError:
    return SpecError(Mistake(span, message))


def truth(node: Node) -> Term:
    return Term(node, "truth")


def numeric(node: Node) -> Term:
    return Term(node, "number")


def equality(span: Span, operator: str, left: Term, right: Term) -> Node:
    nodes = left.expect_value(), right.expect_value()
    kinds = {left.kind, right.kind}
    as_ids = "component" in kinds and not kinds & {"truth", "vector"}
    if len(kinds - {"any", "none"}) > 1 and not as_ids:
        sides = " and ".join(f"`{term.node.text}` is {NOUNS[term.kind]}" for term in (left, right))
        raise refusal(span, f"{sides}, so they are never equal.")
    return Compare(span, operator, *nodes)


def chain(span: Span, operator: Literal["and", "or"], operands: Sequence[Node]) -> Node:
    """Join any number of operands. The tree is balanced, so that a long chain is not deep."""
    if len(operands) < 2:
        return operands[0] if operands else Constant(span, operator == "and")
    half = len(operands) // 2
    sides = (chain(span, operator, side) for side in (operands[:half], operands[half:]))
    return Connective(span, operator, *sides)
