"""Splits a constraint into its claims: the parts that can fail singly.

A plan unfolds "for all members", "in all steps", "if" and "and", down to the claims. The constraint
holds if each claim does wherever the plan makes it due. Both evaluators follow the same plan.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from zlib import crc32

from pytest_fcl.logic.language import formula as core
from pytest_fcl.logic.language.bounds import TOLERANCE
from pytest_fcl.logic.language.formula import Formula, Node, Quantifier, Reach, Window

Condition = tuple[Node, bool]
"""A node, and the value that it must have."""


@dataclass(frozen=True, eq=False)
class Claim:
    """`node` must have the value `wanted`."""

    constraint: str
    node: Node
    wanted: bool = True
    guards: tuple[Condition, ...] = ()
    """What makes it due."""
    binders: tuple[Quantifier, ...] = ()
    """The quantifiers whose members it is about, outermost first."""
    doubts: tuple[Condition, ...] = ()
    """What makes it due, and may be known only later."""
    share: float | None = None
    """It has to hold only in this part of the cases in which it is due."""
    side: int = 0
    """Of the constraint's outermost `and`. Each side has its own cases."""

    @cached_property
    def is_tentative(self) -> bool:
        return bool(self.doubts)

    @cached_property
    def scope(self) -> tuple[str, ...]:
        return tuple(binder.variable for binder in self.binders)

    @cached_property
    def text(self) -> str:
        return self.node.text if self.wanted else f"not ({self.node.text})"

    @cached_property
    def key(self) -> str:
        """Tells it from the constraint's other claims, in any run and any process."""
        parts = [self.text, *(guard.text for guard, _ in self.guards)]
        parts += [binder.domain.text for binder in self.binders]
        return f"{crc32(repr(parts).encode()):08x}"


@dataclass(frozen=True, eq=False)
class If:
    conditions: tuple[Condition, ...]
    """Either a single one that waits, or some that the present step decides."""
    then: Plan
    is_antecedent: bool = False
    """It was written with `implies`."""
    is_shield: bool = False
    """Its conditions are the left side of an `and`. Where they fail, the right side is not read."""


@dataclass(frozen=True, eq=False)
class Each:
    binder: Quantifier
    domain: Node
    """The binder's own, or those who newly join it."""
    then: Plan

    @property
    def variable(self) -> str:
        return self.binder.variable


@dataclass(frozen=True, eq=False)
class Always:
    window: Window
    then: Plan

    @property
    def reach(self) -> Reach:
        return self.window.reach


@dataclass(frozen=True, eq=False)
class Both:
    first: Plan
    second: Plan
    left: Condition | None = None
    """What `first` stands for, if they are the sides of an `and`."""


Plan = Claim | If | Each | Always | Both


def misses_allowed(share: float, cases: Any) -> Any:
    """Of so many cases. It may have a fraction."""
    return (1 - share) * cases + TOLERANCE


def plans_of(constraint: str, formula: Formula) -> list[Plan]:
    """One for each side of the outermost `and`. They apply at step 1."""
    return [
        unfold(Claim(constraint, part.at_start, share=formula.share, side=side))
        for side, part in enumerate(formula.parts)
    ]


def unfold(claim: Claim) -> Plan:
    node, wanted = claim.node, claim.wanted
    match node:
        case core.Not() if not node.is_plain:
            return unfold(replace(claim, node=node.body, wanted=not wanted))
        case core.Connective(operator="implies") if wanted:
            return replace(_guarded(claim, (node.left, True), node.right), is_antecedent=True)
        # A share's conclusion stays whole, so that each of its cases counts once.
        case core.Connective() if not node.is_plain and claim.share is None:
            return _sides(claim, node)
        case Quantifier(is_implicit=False) if node.universal == wanted:
            return _members(claim, node)
        # Below a guard a window stays one claim, so that its violation names the guard's step.
        case Window(reach=Reach(past=False)) if not (claim.guards or claim.is_tentative):
            is_due_in_every_step = node.is_universal if wanted else node.asks_once
            if is_due_in_every_step:
                return Always(node, unfold(_within(claim, node.reach, node.body)))
    return claim


def _guarded(claim: Claim, guard: Condition, node: Node) -> If:
    inner = replace(claim, node=node, guards=(*claim.guards, guard))
    if guard[0].waits:
        inner = replace(inner, doubts=(*claim.doubts, guard))
    return If((guard,), unfold(inner))


def _sides(claim: Claim, node: core.Connective) -> Plan:
    wanted = claim.wanted
    if node.operator == "implies":
        return claim
    if not node.needs_both(wanted):
        if node.right.waits and not node.left.waits:  # `p or φ` is like `not p implies φ`
            return _guarded(claim, (node.left, not wanted), node.right)
        return claim
    first = unfold(replace(claim, node=node.left))
    second = unfold(replace(claim, node=node.right))
    shields = tuple((side, wanted) for side in _decided_now(node.left, node.operator))
    if shields:
        second = If(shields, second, is_shield=True)
    return Both(first, second, (node.left, wanted))


def _decided_now(node: Node, operator: str) -> Iterator[Node]:
    """The operands of a chain that can keep the later ones from being read."""
    if not node.waits:
        yield node
    elif isinstance(node, core.Connective) and node.operator == operator:
        yield from _decided_now(node.left, operator)
        yield from _decided_now(node.right, operator)


def _members(claim: Claim, node: Quantifier) -> Plan:
    def each(outer: Claim, domain: Node) -> Each:
        inner = replace(outer, node=node.body, binders=(*outer.binders, node))
        if domain.waits:
            member = core.Member(domain.span, core.Variable(domain.span, node.variable), domain)
            inner = replace(inner, doubts=(*outer.doubts, (member, True)))
        return Each(node, domain, unfold(inner))

    if not node.joining:
        return each(claim, node.domain)
    if claim.guards or claim.is_tentative:
        return claim
    joiners = each(_within(claim, node.later.reach, node), node.newcomers.domain)
    return Both(each(claim, node.domain), Always(node.later, joiners))


def _within(claim: Claim, reach: Reach, node: Node) -> Claim:
    """Later steps have only the components that the window names."""
    binders = tuple(one for one in claim.binders if one.variable in reach.components)
    return replace(claim, node=node, binders=binders)
