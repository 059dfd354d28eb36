"""Follows a plan over a trace, to the points at which each of its claims is due."""

from collections.abc import Iterator
from dataclasses import dataclass

from pytest_fcl.logic.batch.evaluate import Evaluator
from pytest_fcl.logic.batch.points import Points
from pytest_fcl.logic.batch.portions import by_lives
from pytest_fcl.logic.language.claims import Always, Both, Claim, Condition, Each, If, Plan
from pytest_fcl.logic.language.formula import Window


@dataclass(frozen=True)
class Due:
    claim: Claim
    points: Points


@dataclass(frozen=True)
class Gate:
    """A place that cases must pass to be checked. If none ever does, the pass is vacuous."""

    if_shut: str
    passed: int


def follow(evaluator: Evaluator, plan: Plan, points: Points) -> Iterator[Due | Gate]:
    match plan:
        case Claim():
            yield Due(plan, points)
        case Both():
            yield from follow(evaluator, plan.first, points)
            if evaluator.exact and plan.left:  # the right side may not be readable elsewhere
                points = where(evaluator, plan.left, points)
            yield from follow(evaluator, plan.second, points)
        case If():
            for condition in plan.conditions:
                points = where(evaluator, condition, points)
            if plan.is_antecedent:
                yield Gate(f"`{plan.conditions[0][0].text}` never held", len(points))
            yield from follow(evaluator, plan.then, points)
        case Each():
            for members in members_of(evaluator, plan, points):
                yield Gate(f"`{plan.binder.domain.text}` was always empty", len(members))
                yield from follow(evaluator, plan.then, members)
        case Always(window=window):
            is_written = window.span != window.body.span
            for steps in steps_of(evaluator, window, points):
                if is_written:
                    yield Gate(f"the window of `{window.text}` was always empty", len(steps))
                yield from follow(evaluator, plan.then, steps)


def where(evaluator: Evaluator, condition: Condition, points: Points) -> Points:
    return evaluator.where(*condition, points)


def members_of(evaluator: Evaluator, plan: Each, points: Points) -> Iterator[Points]:
    """A point for each member at each point, in portions of a bounded size."""
    return evaluator.members_in_portions(plan.domain, plan.variable, points)


def steps_of(evaluator: Evaluator, window: Window, points: Points) -> Iterator[Points]:
    """All that lie in the window of any point, in portions of a bounded size."""
    for _, some in by_lives(points, window.reach.components):
        yield evaluator.within(window, some)
