"""How much of a constraint some runs put to the test."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Self

from msgspec import Struct

from pytest_fcl.logic.batch.due import Due, Gate, follow
from pytest_fcl.logic.batch.evaluate import Evaluator
from pytest_fcl.logic.language.claims import Always, Both, Claim, Each, If, Plan, unfold
from pytest_fcl.logic.language.formula import Connective, Node, Not, Quantifier, Window


class CloseCall(Struct, frozen=True, order=True):
    """Where the margin was least, in the runs that held."""

    margin: float
    run: int
    text: str


class Coverage(Struct, frozen=True):
    triggers: int = 0
    """How many single cases were checked."""
    gates: dict[str, int] = {}
    """How many cases passed each gate, under its message for none. Outer gates come first."""
    is_tested: bool = False
    """Some case passed all the gates on its way, and so was asked for something."""
    closest: CloseCall | None = None
    left_open: int = 0
    """The obligations that were still open when their runs were cut short."""
    shortfall: str | None = None
    """Of a share of cases that such a run had not reached by then."""

    @property
    def vacuous(self) -> str | None:
        """Why the constraint, or a part of it, was never put to the test."""
        return next((reason for reason, passed in self.gates.items() if not passed), None)

    def merge(self, later: Self) -> Self:
        gates = dict(self.gates)
        for reason, passed in later.gates.items():
            gates[reason] = gates.get(reason, 0) + passed
        closest = min(filter(None, (self.closest, later.closest)), default=None)
        is_tested = self.is_tested or later.is_tested
        shortfall = self.shortfall or later.shortfall
        triggers, left_open = self.triggers + later.triggers, self.left_open + later.left_open
        return type(self)(triggers, gates, is_tested, closest, left_open, shortfall)


def coverage_of(evaluator: Evaluator, found: Due | Gate) -> Coverage:
    """With the gates inside a claim, such as those in a counting window."""
    coverage = Coverage()
    if isinstance(found, Due):
        coverage = Coverage(triggers=len(found.points))
    for inner in _innermost(evaluator, found):
        if isinstance(inner, Gate):
            coverage = coverage.merge(Coverage(gates={inner.if_shut: inner.passed}))
        elif len(inner.points):
            coverage = coverage.merge(Coverage(is_tested=True))
    return coverage


def _innermost(evaluator: Evaluator, found: Due | Gate) -> Iterator[Due | Gate]:
    plan = _inside(found.claim) if isinstance(found, Due) else None
    if plan is None or isinstance(found, Gate):
        yield found
        return
    for inner in follow(evaluator, plan, found.points):
        yield from _innermost(evaluator, inner)


def _inside(claim: Claim) -> Plan | None:
    """A plan for the parts of a claim, if a condition or an empty set could keep one unread."""
    node, wanted = claim.node, claim.wanted

    def plan_of(part: Node) -> Plan:
        return unfold(replace(claim, node=part, share=None))

    if not any(map(_is_gate, node.walk())):
        return None
    match node:
        case Not():
            return unfold(replace(claim, node=node.body, wanted=not wanted))
        case Connective() if node.needs_both(wanted):
            return Both(plan_of(node.left), If(((node.left, wanted),), plan_of(node.right)))
        case Quantifier(joining=True):
            joiners = Each(node, node.newcomers.domain, plan_of(node.body))
            return Both(plan_of(node.present), Always(node.later, joiners))
        case Quantifier():
            return Each(node, node.domain, plan_of(node.body))
        case Window():
            return Always(node, plan_of(node.body))
    return None


def _is_gate(node: Node) -> bool:
    implies = isinstance(node, Connective) and node.operator == "implies"
    return implies or isinstance(node, Window | Quantifier)
