"""Finds the assignments that a failed claim depends on.

It follows the formula down to each ensemble and attribute, and keeps track of which way that would
have had to change: a set that is too small blames those who were elsewhere, and one that is too
large blames its members.
"""

from collections.abc import Iterator
from contextlib import suppress
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.arrays import Array, joined
from pytest_fcl.logic.batch.due import steps_of
from pytest_fcl.logic.batch.points import Points
from pytest_fcl.logic.batch.robustness import Robustness
from pytest_fcl.logic.language import formula as core
from pytest_fcl.logic.language.claims import Claim
from pytest_fcl.logic.language.formula import Node, Reach
from pytest_fcl.logic.language.temporal import conjuncts
from pytest_fcl.logic.trace.trace import Trace

_SAMPLED_ROWS = 10_000
_LONGEST_LEAD_UP = 10_000
_READS_THE_SYSTEM = core.Attribute | core.Signal | core.Ensemble | core.Population | core.Removed


class Link(IntEnum):
    """How a claim depends on an assignment. Only the closest kinds are told."""

    CONCLUSION = 0
    CONDITION = 1
    """It made the claim due."""
    ATTRIBUTE = 2
    """It came just before an attribute was read."""
    FIXED_ATTRIBUTE = 3
    """The same, of an attribute that never changed."""


class Cause(NamedTuple):
    link: Link
    rows: Array
    """The components, each in the step of its assignment."""
    steps: Array
    """The steps in which it made the claim fail."""
    wanted: str | None = None
    wanted_group: str | None = None
    is_unwanted: bool = False


def causes_behind(claim: Claim, points: Points) -> list[Cause]:
    """The claim fails at the points. The closest causes come first."""
    if not points.trace.ensembles:
        return []
    finder = _Finder(points.trace)
    causes: list[Cause] = []
    with suppress(TraceError):
        causes += finder.of_truth(claim.node, claim.wanted, lead_up(claim, points))
        for guard, truth in claim.guards:
            found = finder.of_truth(guard, not truth, points)
            if truth:
                causes += _as_conditions(found)
            else:  # It is the left side of an `or`, and would have met the constraint too.
                causes += found
        for binder in claim.binders:
            if binder.domain.free <= points.rows.keys():
                rows = points.rows[binder.variable]
                causes += _as_conditions(finder.of_member(binder.domain, False, points, rows))
    causes = [cause for cause in causes if len(cause.rows) or cause.wanted]
    closest = min((cause.link for cause in causes), default=Link.CONCLUSION)
    links = {closest}
    if closest == Link.CONCLUSION and not claim.node.waits:
        links.add(Link.CONDITION)
    elif closest == Link.CONDITION and claim.node.waits:
        links.add(Link.ATTRIBUTE)
    return sorted((cause for cause in causes if cause.link in links), key=lambda one: one.link)


def lead_up(claim: Claim, points: Points) -> Points:
    """The steps that made the claim fail at the points.

    For a value that is due at a set time, as with `MAX == 0 implies tank.level > 9`, they are all
    the steps up to then. For any other claim they are the points themselves.
    """
    conditions = [part for guard, truth in claim.guards if truth for part in conjuncts(guard)]
    clocks = [part for part in conditions if _is_clock(part)]
    if not clocks or claim.node.waits or claim.node.names_ensemble:
        return points
    past = Reach(frozenset(points.rows), past=True, inclusive=True)
    steps = points.one(0).over(past, _LONGEST_LEAD_UP).covered_points()
    # Two steps back, since the last step and the final state share their `MAX`.
    before = steps.one(max(0, len(steps) - 3))
    ahead = Reach(frozenset(), past=False, inclusive=True, final=True)
    later = points.one(0).over(ahead, 3).covered_points()
    # A claim that is still due two steps on is an invariant with a warm-up.
    neighbours = [before, later.one(2)] if len(later) == 3 else [before]
    evaluator = Robustness(points.trace, exact=False)
    with suppress(TraceError):
        if not any(all(evaluator.truths(clock, one)[0] for clock in clocks) for one in neighbours):
            return steps
    return points


def _is_clock(node: Node) -> bool:
    return not any(isinstance(part, _READS_THE_SYSTEM) for part in node.walk())


def helpable(node: Node, wanted: bool, points: Points) -> Array:
    """The indexes of the points at which an assignment could have made the node as wanted.

    Failing that, it gives those after step 1, and failing that, all.
    """
    trace, causes = points.trace, []
    if trace.ensembles:
        with suppress(TraceError):
            causes = [one for one in _Finder(trace).of_truth(node, wanted, points) if len(one.rows)]
    closest = min((cause.link for cause in causes), default=None)
    helped = joined([cause.steps for cause in causes if cause.link == closest])
    is_later = points.steps > trace.run_starts[trace.runs_of(points.index)]
    for is_chosen in (np.isin(points.steps, helped), is_later & bool(trace.ensembles)):
        if is_chosen.any():
            return np.flatnonzero(is_chosen)
    return np.arange(len(points))


def _as_conditions(causes: Iterator[Cause]) -> list[Cause]:
    return [cause._replace(link=Link.CONDITION) for cause in causes if cause.is_unwanted]


class _Finder:
    """Each method finds the causes of something that is wrong at all of its points."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._evaluator = Robustness(trace, exact=False)

    def of_truth(self, node: Node, wanted: bool, points: Points) -> Iterator[Cause]:
        evaluator = self._evaluator
        if not len(points):
            return
        match node:
            case core.Not():
                yield from self.of_truth(node.body, not wanted, points)
            case core.Connective(operator="implies"):
                yield from self._where_wrong(node.right, wanted, points)
                yield from _as_conditions(self._where_wrong(node.left, not wanted, points))
            case core.Connective():
                yield from self._where_wrong(node.left, wanted, points)
                is_read = evaluator.truths(node.left, points) == (node.operator == "and")
                yield from self._where_wrong(node.right, wanted, points.where(is_read))
            case core.Window():
                steps = next(steps_of(evaluator, node, points))
                yield from self._where_wrong(node.body, wanted, steps)
            case core.Until():
                steps = points.over(node.reach).covered_points()
                yield from self._where_wrong(node.right, wanted, steps)
                yield from self._where_wrong(node.left, wanted, steps)
            case core.Quantifier(joining=True):
                yield from self.of_truth(node.unfolded, wanted, points)
            case core.Quantifier():
                yield from self._of_quantifier(node, wanted, points)
            case core.Compare():
                yield from self._of_comparison(node, wanted, points)
            case core.Member(element=core.Variable() | core.Named() as component):
                rows = evaluator.rows(component, points)
                yield from self.of_member(node.domain, wanted, points, rows)
            case _:
                yield from self._of_term(node, None, points)

    def _where_wrong(self, node: Node, wanted: bool, points: Points) -> Iterator[Cause]:
        wrong = points.where(self._evaluator.truths(node, points) != wanted)
        return self.of_truth(node, wanted, wrong)

    def _of_quantifier(
        self, node: core.Quantifier, wanted: bool, points: Points
    ) -> Iterator[Cause]:
        members = self._members(node.domain, node.variable, points)
        wrong = members.where(self._evaluator.truths(node.body, members) != wanted)
        yield from self.of_truth(node.body, wanted, wrong)
        if node.universal == wanted:
            rows = wrong.rows[node.variable]
            yield from _as_conditions(self.of_member(node.domain, False, wrong, rows))
        elif node.domain.names_ensemble:
            yield from self._of_size(node.domain, True, points)

    def _of_comparison(self, node: core.Compare, wanted: bool, points: Points) -> Iterator[Cause]:
        left, right = (self._evaluator.numbers(side, points) for side in node.children)
        if node.operator in ("==", "!="):
            parts = [(True, left < right), (False, left > right)]
            parts.append((None, ~((left < right) | (left > right))))  # type: ignore[arg-type]
        else:
            parts = [(wanted == node.operator.startswith(">"), np.ones(len(points), bool))]
        for left_must_rise, is_chosen in parts:
            some = points.where(is_chosen)
            yield from self._of_term(node.left, left_must_rise, some)
            yield from self._of_term(node.right, _opposite(left_must_rise), some)

    def _of_term(self, node: Node, must_rise: bool | None, points: Points) -> Iterator[Cause]:
        """`must_rise` is None where the direction is not known."""
        if not len(points):
            return
        match node:
            case core.Attribute():
                yield self._of_attribute(node, must_rise, points)
            case core.Removed():
                rows = self._evaluator.rows(node.component, points)
                is_assigned = _is_assigned(self._trace, rows)
                yield Cause(Link.ATTRIBUTE, rows[is_assigned], points.steps[is_assigned])
            case core.Size():
                yield from self._of_size(node.domain, must_rise, points)
            case core.Aggregate():
                members = self._members(node.domain, node.variable, points)
                yield from self._of_term(node.body, must_rise, members)
                if not node.body.names_ensemble:
                    direction = must_rise if node.function == "sum" else None
                    yield from self._of_size(node.domain, direction, points)
            case core.Apply(function="-" | "/", operands=[left, right]):
                yield from self._of_term(left, must_rise, points)
                yield from self._of_term(right, _opposite(must_rise), points)
            case core.Apply(function="+" | "*" | "min" | "max" | "floor" | "ceil" | "sqrt"):
                for operand in node.operands:
                    yield from self._of_term(operand, must_rise, points)
            case core.Prev():
                yield from self._of_term(node.body, must_rise, points.earlier(node))
            case core.Occurrences():
                steps = points.over(node.reach).covered_points()
                yield from self._where_wrong(node.body, bool(must_rise), steps)
            case core.Member(element=core.Variable()) | core.Quantifier():
                for truth in (True, False):
                    yield from self._where_wrong(node, truth, points)
            case _ if node.is_plain or isinstance(node, core.Apply | core.Compare):
                for child in node.children:
                    yield from self._of_term(child, None, points)

    def _of_attribute(self, node: core.Attribute, must_rise: bool | None, points: Points) -> Cause:
        census, rows = self._trace.census, self._evaluator.rows(node.owner, points)
        if node.is_parameter:
            return Cause(Link.CONCLUSION, rows, points.steps)
        has_past = census.births[census.lives[rows]] < points.steps
        link = Link.ATTRIBUTE if _changes(self._trace, node.path) else Link.FIXED_ATTRIBUTE
        before = rows[has_past] - 1
        is_assigned = _is_assigned(self._trace, before)
        if len(before) and not is_assigned[0] and np.ptp(census.lives[rows]) == 0:
            # Such as a busy car: it is in no ensemble, but others were matched with it.
            members = _last_members(self._trace, int(before[0]))
            if len(members):
                return Cause(link, members, points.steps[has_past][:1].repeat(len(members)))
        before, steps = before[is_assigned], points.steps[has_past][is_assigned]
        column = self._trace.attribute(node.path)
        old, new = column.at(before), column.at(before + 1)
        if must_rise is not None and old.dtype.kind in "iuf":
            is_setback = new < old if must_rise else new > old
            if is_setback.any():  # Then the assignments that did no harm are left out.
                before, steps = before[is_setback], steps[is_setback]
        return Cause(link, before, steps)

    def _of_size(self, domain: Node, must_rise: bool | None, points: Points) -> Iterator[Cause]:
        if not must_rise:
            members = self._members(domain, "", points)
            for cause in self.of_member(domain, False, members, members.rows[""]):
                yield cause._replace(is_unwanted=cause.is_unwanted and must_rise is False)
            return
        match domain:
            case core.Filter():
                members = self._members(domain.domain, domain.variable, points)
                yield from self._where_wrong(domain.body, True, members)
                if domain.domain.names_ensemble:
                    yield from self._of_size(domain.domain, True, points)
            case core.Union():
                yield from self._of_size(domain.left, True, points)
                yield from self._of_size(domain.right, True, points)
            case core.Ensemble():
                homes = self._trace.schema.ensembles[domain.name].members
                yield Cause(Link.CONCLUSION, np.zeros(0, np.intp), points.steps, domain.name)
                for home in homes or self._trace.populations:
                    others = self._members(core.Population(domain.span, home), "", points)
                    yield from self.of_member(domain, True, others, others.rows[""])

    def of_member(self, domain: Node, wanted: bool, points: Points, rows: Array) -> Iterator[Cause]:
        """Of the rows whose membership is not as wanted."""
        element = core.Variable(domain.span, "")
        points = points.binding("", rows)
        is_member = self._evaluator.truths(core.Member(domain.span, element, domain), points)
        points = points.where(is_member != wanted)
        rows = points.rows[""]
        if not len(points):
            return
        match domain:
            case core.Filter():
                yield from self.of_member(domain.domain, wanted, points, rows)
                members = points.binding(domain.variable, rows)
                yield from self._where_wrong(domain.body, wanted, members)
            case core.Union():
                yield from self.of_member(domain.left, wanted, points, rows)
                yield from self.of_member(domain.right, wanted, points, rows)
            case core.Ensemble() if wanted:
                able = points.where(self._could_join(domain.name, rows))
                group = self._group(domain, able)
                yield Cause(Link.CONCLUSION, able.rows[""], able.steps, domain.name, group)
            case core.Ensemble():
                yield Cause(Link.CONCLUSION, rows, points.steps, is_unwanted=True)

    def _could_join(self, ensemble: str, rows: Array) -> Array:
        """Those for which the AM could have chosen it, if there are any."""
        trace, is_able = self._trace, np.zeros(len(rows), bool)
        for name in trace.schema.ensembles[ensemble].alternatives:
            is_able |= trace.ensembles.get(name, trace.nobody).contains(rows)
        return is_able if is_able.any() else ~is_able

    def _group(self, node: core.Ensemble, points: Points) -> str:
        """Its name, with a gap for the instance if that is not the same at all the points."""
        instances = {"..."}
        if node.instance:
            instances = set(map(str, self._evaluator.values(node.instance, points).tolist()))
        instance = instances.pop() if len(instances) == 1 else "..."
        return self._trace.schema.ensembles[node.name].group_of(instance)

    def _members(self, domain: Node, variable: str, points: Points) -> Points:
        """Of a very large crowd, only the first portion."""
        some = next(self._evaluator.portions(domain, points))[1]
        owners, rows = self._evaluator.members(domain, some)
        return some.take(owners).binding(variable, rows)


def _opposite(must_rise: bool | None) -> bool | None:
    return None if must_rise is None else not must_rise


def _changes(trace: Trace, path: str) -> bool:
    """For any component, as far as the first rows of the trace tell."""
    later = np.flatnonzero(np.diff(trace.census.lives[:_SAMPLED_ROWS]) == 0) + 1
    column = trace.attribute(path)
    return bool(np.any(column.at(later) != column.at(later - 1)))


def _is_assigned(trace: Trace, rows: Array) -> Array:
    return np.asarray(np.any([one.contains(rows) for one in trace.ensembles.values()], axis=0))


def _last_members(trace: Trace, row: int) -> Array:
    """The rows of the latest members, up to this row's step, of its component's own instances."""
    census = trace.census
    steps = np.arange(census.births[census.lives[row]], census.steps[row] + 1)
    found = []
    for roster in trace.ensembles.values():
        instance = roster.instance_of.get(str(trace.id_of(row)))
        if instance is not None:
            found.append(roster.members(steps, np.full(len(steps), instance))[1])
    members = joined(found)
    return np.sort(members[census.steps[members] == census.steps[members].max(initial=0)])
