"""Unfolds "for all members", "in all steps" and "if", down to what each single case demands.

A constraint holds if all its demands do. Its violations and its coverage are read off them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from pytest_fcl.logic.batch.evaluate import Evaluator
from pytest_fcl.logic.batch.points import Points
from pytest_fcl.logic.language.formula import Connective, Constant, Node, Not, Quantifier, Window


@dataclass(frozen=True)
class Demand:
    """`node` must have the value `wanted` at each of the points."""

    node: Node
    points: Points
    wanted: bool = True
    guards: tuple[Node, ...] = ()
    """The antecedents that hold at those same points."""
    binders: tuple[Quantifier, ...] = ()


@dataclass(frozen=True)
class Gate:
    """A place that cases must pass to be checked. If none ever does, the pass is vacuous."""

    if_shut: str
    passed: int


def demands(evaluator: Evaluator, demand: Demand, measure: bool) -> Iterator[Demand | Gate]:
    """With `measure`, also the gates inside the demands, such as those in a counting window."""
    if _is_universal(demand):
        for inner in _unfold(evaluator, demand):
            yield from [inner] if isinstance(inner, Gate) else demands(evaluator, inner, measure)
    else:
        yield demand
        if measure:
            yield from _inner_gates(evaluator, demand)


def _inner_gates(evaluator: Evaluator, demand: Demand) -> Iterator[Gate]:
    if any(_has_gate(node) for node in demand.node.walk()):
        for inner in _unfold(evaluator, demand):
            yield from [inner] if isinstance(inner, Gate) else _inner_gates(evaluator, inner)


def _has_gate(node: Node) -> bool:
    implies = isinstance(node, Connective) and node.operator == "implies"
    return implies or isinstance(node, Window | Quantifier)


def _is_universal(demand: Demand) -> bool:
    """It holds exactly if all that it unfolds into does."""
    node, wanted = demand.node, demand.wanted
    match node:
        case Not():
            return not node.is_plain
        case Connective(operator="implies"):
            return wanted
        case Connective():
            return not node.is_plain and wanted == (node.operator == "and")
        case Quantifier(is_implicit=True):
            return False
        # Below a guard, the steps of a window stay together, so that they keep their trigger.
        case Quantifier():
            return node.universal == wanted and not (node.joining and demand.guards)
        case Window() if not demand.guards:
            asks_once = isinstance(node.times, Constant) and node.times.value == 1
            return node.is_universal if wanted else asks_once and node.is_unbounded
    return False


def _unfold(evaluator: Evaluator, demand: Demand) -> Iterator[Demand | Gate]:
    node, points, wanted = demand.node, demand.points, demand.wanted
    match node:
        case Not():
            yield replace(demand, node=node.body, wanted=not wanted)
        case Connective(operator="implies") if wanted:
            triggered = points.where(evaluator.truths(node.left, points))
            yield Gate(f"`{node.left.text}` never held", len(triggered))
            guards = (*demand.guards, node.left)
            yield replace(demand, node=node.right, points=triggered, guards=guards)
        case Connective() if node.operator == ("and" if wanted else "or"):
            yield replace(demand, node=node.left)
            undecided = points.where(evaluator.truths(node.left, points) == wanted)
            yield replace(demand, node=node.right, points=undecided)
        case Quantifier(joining=True):
            yield from _members(evaluator, demand, node.present, node)
            later = _steps(evaluator, node.later, points)
            yield from _members(evaluator, replace(demand, points=later), node.newcomers, node)
        case Quantifier():
            yield from _members(evaluator, demand, node, node)
        case Window():
            steps = _steps(evaluator, node, points)
            yield Gate(f"the window of `{node.text}` was always empty", len(steps))
            yield replace(demand, node=node.body, points=steps)


def _members(
    evaluator: Evaluator, demand: Demand, node: Quantifier, written: Quantifier
) -> Iterator[Demand | Gate]:
    for _, some in evaluator.portions(node.domain, demand.points):
        members = evaluator.bindings(node, some)[1]
        name = written.domain.text
        yield Gate(f"`{name}` was always empty", len(members))
        yield replace(demand, node=node.body, points=members, binders=(*demand.binders, written))


def _steps(evaluator: Evaluator, node: Window, points: Points) -> Points:
    """All that lie in the window of any point."""
    spread = evaluator.extent(node, points)[0]
    return spread.points if len(points) == 1 else spread.points.take(spread.covered())
