"""`lint --explain`: whether a constraint is checked once or at every step, and over which steps."""

import math
from collections.abc import Iterator

from pytest_fcl.logic.language.bounds import steps_allowed
from pytest_fcl.logic.language.claims import Always, Both, Claim, Each, unfold
from pytest_fcl.logic.language.formula import (
    Constant,
    Interval,
    Node,
    Occurrences,
    Part,
    Quantifier,
    Reach,
    Until,
    Window,
)
from pytest_fcl.logic.language.intervals import spell_distance
from pytest_fcl.spec.specification import Constraint


def explain_constraint(constraint: Constraint) -> str:
    place = f"{constraint.span.source.name}:{constraint.span.line}"
    lines = [f"{constraint.sentence} ({constraint.slug}, {place})"]
    if constraint.is_advice:
        lines.append("  It is advice, and never decides whether an AM is valid.")
    if constraint.share is not None:
        lines.append(f"  It must hold in at least {constraint.share * 100:g}% of runs.")
    for part in constraint.formula.parts:
        lines.append(f"  {part.formula.text}")
        lines += (f"    {sentence}" for sentence in dict.fromkeys(_sentences(part)))
        if constraint.formula.share is not None:
            lines.append(f"    {_cases(part, constraint.formula.share)}")
    return "\n".join(lines)


def _cases(part: Part, share: float) -> str:
    plan = unfold(Claim("", part.at_start, share=share))
    counted = []
    while not isinstance(plan, Claim):
        if isinstance(plan, Each):
            counted.append(f"member of `{plan.binder.domain.text}`")
        elif isinstance(plan, Always):
            counted.append("step")
        plan = plan.first if isinstance(plan, Both) else plan.then
    case = "only the whole run"
    if counted:
        case = "each " + " and ".join(counted)
    if plan.guards:
        case += " with " + " and ".join(f"`{guard.text}`" for guard, _ in plan.guards)
    return f"A case is {case}. In each run, {share * 100:.10g}% of them need `{plan.text}`."


def _sentences(part: Part) -> Iterator[str]:
    if part.looks_ahead:
        yield "Checked once, at step 1."
        yield from _operators(part.formula, "step 1")
    else:
        final = "" if part.formula.names_ensemble else ", and in the final state"
        yield f"Checked at every step{final}."
        yield from _operators(part.formula, "that step")


def _operators(node: Node, origin: str) -> Iterator[str]:
    """`origin` is the step at which `node` is read."""
    match node:
        case Quantifier(joining=True):
            name = node.variable.partition("#")[0]
            yield f"`{name}` is each member of `{node.domain.text}`, from the step where it joins."
            origin = "the step of joining"
        case Window() | Until() | Occurrences():
            yield f"`{_head(node)}` covers {_steps(node, origin)}."
            origin = "each outer step"
    for child in node.children:
        yield from _operators(child, origin)


def _head(node: Window | Until | Occurrences) -> str:
    interval, bounds = node.reach.interval, ""
    if interval:
        low, high = (spell_distance(interval, end) for end in (interval.low, interval.high))
        bounds = f"[{low}, {high}]"
    if isinstance(node, Occurrences):
        return f"count{bounds or '[0, INF]'}"
    if isinstance(node, Until):
        return f"{'since' if node.reach.past else 'until'}{bounds}"
    if node.word != "within":
        return f"{node.word}{bounds}"
    return f"within({node.times.text}, {'-' * node.reach.past}{_length(node)})"


def _length(window: Window) -> str:
    return window.length.text.lstrip("-−– ")


def _steps(node: Window | Until | Occurrences, origin: str) -> str:
    reach = node.reach
    names = " and ".join(sorted(f"`{name.partition('#')[0]}`" for name in reach.components))
    life = ""
    if names:
        verb = "exist" if len(reach.components) > 1 else "exists"
        life = f", while {names} {verb}"
    side = "before" if reach.past else "after"
    if reach.interval:
        return _steps_between(reach, reach.interval, origin) + life
    if not isinstance(node, Window) or node.is_unbounded:
        steps = f"all steps {side} {origin}"
        if reach.inclusive:
            steps = f"{origin} and all steps {side} it"
        if not reach.past:
            steps += ", with the final state" if reach.final else ", without the final state"
        return steps + life

    count = f"`{_length(node)}`"
    if isinstance(node.length, Constant) and isinstance(node.length.value, int | float):
        count = f"{max(0, steps_allowed(node.length.value)):g}"
    if reach.inclusive and origin == "step 1":
        return f"steps 1 to {count}{life}"
    steps = "the step" if count == "1" else f"the {count} steps"
    return f"{steps} {'starting with' if reach.inclusive else side} {origin}{life}"


def _steps_between(reach: Reach, interval: Interval, origin: str) -> str:
    side = "before" if reach.past else "after"
    unit = "" if interval.timed else " steps"
    low, high = (spell_distance(interval, end) for end in (interval.low, interval.high))
    if interval.high == math.inf:
        distance = f"at least {low}{unit}"
    elif interval.low:
        distance = f"{low} to {high}{unit}"
    else:
        distance = f"at most {high}{unit}"
    if reach.inclusive and not interval.low:
        return f"{origin} and the steps that are {distance} {side} it"
    return f"the steps that are {distance} {side} {origin}"
