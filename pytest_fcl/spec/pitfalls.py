"""Formulas that rarely say what their author meant. Every use of a spec warns of them."""

import math
from collections.abc import Iterator

from pytest_fcl.logic.language.definitions import mistaken_for_memory
from pytest_fcl.logic.language.formula import (
    Apply,
    Attribute,
    Compare,
    Connective,
    Constant,
    Count,
    Formula,
    Node,
    Not,
    Quantifier,
    Window,
)
from pytest_fcl.spec.specification import LikelyMistake


def pitfalls(formula: Formula) -> Iterator[LikelyMistake]:
    for part in formula.parts:
        if part.looks_ahead:
            yield from _only_the_start(part.formula)
        else:
            yield from _asked_again(part.formula)
    for mistake in mistaken_for_memory(formula):
        yield LikelyMistake(mistake.span, mistake.message)
    for node in formula.walk():
        match node:
            case Connective(operator="implies"):
                yield from _always_binds_tighter(node)
            case Window():
                yield from _share_of_the_whole_run(node)
            case Quantifier(universal=False, joining=True, body=Window(is_universal=True)):
                problem = "A component that joins the set in the last step is enough for this."
                meant = f"always exists {_variable(node)} in {node.domain.text}: ..."
                yield LikelyMistake(node.span, f"{problem} Did you mean `{meant}`?")


def _only_the_start(node: Node) -> Iterator[LikelyMistake]:
    """Warns of a short window that is checked at step 1 alone, for lack of an `always`."""
    match node:
        case Not(body=Window() as window) if _is_a_short_count(window):
            meant = f"never {window.text}"
        case Connective(operator="implies", left=Window() as window) if _is_a_short_count(window):
            meant = f"always ({node.text})"
        case Not() | Connective() | Quantifier():
            for child in node.children:
                yield from _only_the_start(child)
            return
        case _:
            return
    length = window.length.text if window.reach.interval else f"{window.length.text} steps"
    problem = f"This is checked once, and looks only at the first {length}."
    yield LikelyMistake(window.span, f"{problem} To check every step, write `{meant}`.")


def _is_a_short_count(window: Window) -> bool:
    """With n of 1, "in the first t steps" is the only reading that makes sense."""
    once = isinstance(window.times, Constant) and window.times.value == 1
    return _has_fixed_length(window) and not once


def _has_fixed_length(window: Window) -> bool:
    if window.word == "within" and window.reach.interval:
        return True
    return isinstance(window.length, Constant) and window.length.value != math.inf


def _always_binds_tighter(implication: Connective) -> Iterator[LikelyMistake]:
    first = implication.left
    while isinstance(first, Connective):
        first = first.left
    # Behind a parenthesis or a definition, the grouping is the author's own.
    is_bare = first.span.start == implication.span.start and first.text.startswith("always")
    if isinstance(first, Window) and first.word == "always" and first.is_universal and is_bare:
        read = f"({first.text}){implication.text.removeprefix(first.text)}"
        meant = f"always ({implication.text.removeprefix('always').lstrip()})"
        yield LikelyMistake(first.span, f"This reads as `{read}`. Did you mean `{meant}`?")


def _asked_again(node: Node) -> Iterator[LikelyMistake]:
    """Warns of `forall v: v.role == "x" implies eventually ...`, which asks at every step."""
    if not (isinstance(node, Quantifier) and node.universal) or node.domain.names_ensemble:
        return
    match node.body:
        case Connective(operator="implies", left=kind, right=Window(is_unbounded=True) as goal):
            paths = {one.path for one in goal.walk() if isinstance(one, Attribute)}
            if _is_lasting_kind(kind, paths) and not (goal.reach.past or goal.is_universal):
                name = _variable(node)
                meant = f"forall {name} in {{{name} in {node.domain.text} | {kind.text}}}"
                problem = "This asks again at every step at which the condition holds."
                advice = f"To ask once, write `{meant}: {goal.text}`; else wrap it in `always`."
                yield LikelyMistake(kind.span, f"{problem} {advice}")


def _is_lasting_kind(condition: Node, changing: set[str]) -> bool:
    """It compares attributes with strings, and none that the goal expects to change."""
    match condition:
        case Connective() | Not():
            return all(_is_lasting_kind(child, changing) for child in condition.children)
        case Compare(left=Attribute(path=path), right=Constant(value=str())):
            return path not in changing
        case Compare(left=Constant(value=str()), right=Attribute(path=path)):
            return path not in changing
    return False


def _share_of_the_whole_run(window: Window) -> Iterator[LikelyMistake]:
    count = _uncapped_count(window.times, window)
    if not (count and _has_fixed_length(window)):
        return
    problem = f"`{count.text}` counts all the steps in reach, and not this window's own."
    if window.reach.interval:
        share = "count[0, 1min](p) >= 0.8 * count[0, 1min](true)"
        yield LikelyMistake(count.span, f"{problem} A share of a time is written `{share}`.")
    else:
        meant = f"min({window.length.text.lstrip('-−– ')}, {count.text})"
        yield LikelyMistake(count.span, f"{problem} Did you mean `{meant}`?")


def _uncapped_count(node: Node, window: Window) -> Count | None:
    if isinstance(node, Count):
        return node if window.counts_steps_to_the_edge(node) else None
    if isinstance(node, Apply) and node.function != "min":
        return next(filter(None, (_uncapped_count(one, window) for one in node.operands)), None)
    return None


def _variable(quantifier: Quantifier) -> str:
    return quantifier.variable.partition("#")[0]
