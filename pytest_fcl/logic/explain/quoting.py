"""Which parts of a formula an explanation quotes. Both evaluators choose by these rules."""

from collections.abc import Callable, Iterator

from pytest_fcl.logic.language import formula as core
from pytest_fcl.logic.language.formula import Node
from pytest_fcl.logic.language.temporal import conjuncts

MOST_VALUES = 8


def is_placement(node: Node) -> bool:
    """`v in Ensemble`, with an instance that stays the same from step to step."""
    match node:
        case core.Member(element=core.Variable(), domain=core.Ensemble(instance=instance)):
            return isinstance(instance, core.Variable | core.Constant | None)
    return False


def terms_to_quote(node: Node, value_of: Callable[[Node], object]) -> Iterator[Node]:
    """The terms behind a formula's truth."""
    match node:
        case core.Constant() | core.Variable() | core.Named():
            return
        case core.Connective() if value_of(node.left) == (node.operator == "or"):
            yield from terms_to_quote(node.left, value_of)
        case core.Connective() | core.Compare() | core.Not():
            for side in node.children:
                yield from terms_to_quote(side, value_of)
        case core.Apply():
            yield node
            for operand in node.operands if node.function != "hypot" else ():
                inner = terms_to_quote(operand, value_of)
                yield from (term for term in inner if not isinstance(term, core.Apply))
        case _:
            yield node


def unsaid(values: dict[str, str], node: Node, holds: bool) -> dict[str, str]:
    """The values that do not follow from whether the node holds."""
    obvious = {side.text for side in conjuncts(node)} if holds else {node.text}
    return {term: value for term, value in values.items() if term not in obvious}
