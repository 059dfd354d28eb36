"""Unfolds "for all members", "in all steps" and "if", down to the claims that can fail singly."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from pytest_fcl.logic.language import formula as core
from pytest_fcl.logic.language.formula import Node, Reach
from pytest_fcl.logic.monitor.compile.analysis import asks_once, waits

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
    scope: tuple[str, ...] = ()
    """The quantified variables, outermost first."""
    is_tentative: bool = False
    """Whether it is due may be known only later."""


@dataclass(frozen=True, eq=False)
class If:
    conditions: tuple[Condition, ...]
    """Either a single one that waits, or some that the present step decides."""
    then: Plan


@dataclass(frozen=True, eq=False)
class Each:
    variable: str
    domain: Node
    then: Plan


@dataclass(frozen=True, eq=False)
class Always:
    reach: Reach
    then: Plan


@dataclass(frozen=True, eq=False)
class Both:
    first: Plan
    second: Plan


Plan = Claim | If | Each | Always | Both


def unfold(claim: Claim) -> Plan:
    node, wanted = claim.node, claim.wanted
    match node:
        case core.Not() if not node.is_plain:
            return unfold(replace(claim, node=node.body, wanted=not wanted))
        case core.Connective(operator="implies") if wanted:
            return _guarded(claim, (node.left, True), node.right)
        case core.Connective() if not node.is_plain:
            return _sides(claim, node)
        case core.Quantifier(is_implicit=False) if node.universal == wanted:
            return _members(claim, node)
        case core.Window(reach=Reach(past=False)) if not (claim.guards or claim.is_tentative):
            if node.is_universal if wanted else asks_once(node):
                return Always(node.reach, unfold(_within(claim, node.reach, node.body)))
    return claim


def _guarded(claim: Claim, guard: Condition, node: Node) -> Plan:
    is_tentative = claim.is_tentative or waits(guard[0])
    inner = replace(claim, node=node, guards=(*claim.guards, guard), is_tentative=is_tentative)
    return If((guard,), unfold(inner))


def _sides(claim: Claim, node: core.Connective) -> Plan:
    wanted = claim.wanted
    if node.operator == "implies":
        return claim
    if wanted != (node.operator == "and"):
        is_guard = waits(node.right) and not waits(node.left)
        return _guarded(claim, (node.left, not wanted), node.right) if is_guard else claim
    first, second = (unfold(replace(claim, node=side)) for side in (node.left, node.right))
    shields = tuple((side, wanted) for side in _decided_now(node.left, node.operator))
    return Both(first, If(shields, second) if shields else second)


def _decided_now(node: Node, operator: str) -> Iterator[Node]:
    """The operands of a chain that can keep the later ones from being read."""
    if not waits(node):
        yield node
    elif isinstance(node, core.Connective) and node.operator == operator:
        yield from _decided_now(node.left, operator)
        yield from _decided_now(node.right, operator)


def _members(claim: Claim, node: core.Quantifier) -> Plan:
    def each(outer: Claim, domain: Node) -> Each:
        scope, is_tentative = (*outer.scope, node.variable), outer.is_tentative or waits(domain)
        inner = replace(outer, node=node.body, scope=scope, is_tentative=is_tentative)
        return Each(node.variable, domain, unfold(inner))

    if not node.joining:
        return each(claim, node.domain)
    if claim.guards or claim.is_tentative:
        return claim
    reach = node.later.reach
    joiners = each(_within(claim, reach, node), node.newcomers.domain)
    return Both(each(claim, node.domain), Always(reach, joiners))


def _within(claim: Claim, reach: Reach, node: Node) -> Claim:
    """Later steps have only the components that the window names."""
    return replace(claim, node=node, scope=tuple(v for v in claim.scope if v in reach.components))
