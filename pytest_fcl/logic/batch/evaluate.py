"""The value of a core node at many points at once.

Reading whole columns is fastest, but also reads values that the formula's meaning skips, and one of
those may be missing. So an eager evaluator goes first, and an exact one decides if that one fails.
"""

from dataclasses import dataclass, replace

import numpy as np

from pytest_fcl.logic.arrays import Array, true_places
from pytest_fcl.logic.batch import operations
from pytest_fcl.logic.batch.counting import Hits
from pytest_fcl.logic.batch.membership import Membership, OneComponent
from pytest_fcl.logic.batch.points import Masked, Points, Spread
from pytest_fcl.logic.batch.portions import by_lives
from pytest_fcl.logic.language import formula as core
from pytest_fcl.logic.language.arithmetic import MICROSECONDS
from pytest_fcl.logic.language.bounds import steps_allowed, times_needed
from pytest_fcl.logic.language.formula import Node
from pytest_fcl.logic.language.values import missing
from pytest_fcl.logic.trace.columns import Column
from pytest_fcl.logic.trace.labels import Labelled, kinds_of
from pytest_fcl.logic.trace.trace import Trace

_OverSteps = core.Window | core.Until | core.Occurrences
_OverMembers = core.Size | core.Quantifier | core.Aggregate


@dataclass(frozen=True)
class Counts:
    """A window at many points."""

    spread: Spread
    hits: Hits
    """Its body at the spread's points."""
    needed: Array
    """NaN where a bound is."""

    @property
    def seen(self) -> Array:
        return self.hits.count(self.spread.starts, self.spread.stops)

    @property
    def holds(self) -> Array:
        if self.needed.ndim == 0 and self.needed == 1:
            return self.hits.any(self.spread.starts, self.spread.stops)
        if self.needed.ndim == 0 and abs(self.needed) < 2**31:
            return self.seen >= int(self.needed)  # quicker than to compare floats
        return self.seen >= self.needed


class Evaluator(Membership):
    def __init__(self, trace: Trace, exact: bool) -> None:
        self.trace = trace
        self.exact = exact

    def truths(self, node: Node, points: Points) -> Array:
        return operations.as_truths(self.values(node, points), node, points)

    def where(self, node: Node, truth: bool, points: Points) -> Points:
        """Those at which the node has this value."""
        if isinstance(points, Masked) and self._slides(node, points.stretch):
            return points.stretch.where(points.mask & self._is(node, truth, points.stretch))
        return points.where(self._is(node, truth, points))

    def _is(self, node: Node, truth: bool, points: Points) -> Array:
        truths = self.truths(node, points)
        return truths if truth else ~truths

    def _slides(self, node: Node, points: Points) -> bool:
        """It has fixed bounds, and so costs less over a whole stretch than at chosen steps."""
        if isinstance(node, core.Not):
            return self._slides(node.body, points)
        is_stretch = isinstance(points.index, slice) and len(self.trace.run_ends) == 1
        if self.exact or not is_stretch or node.free or node.needs_time:
            return False
        if not isinstance(node, core.Window):
            return isinstance(node, core.Until)
        fixed_times = node.asks_for_all or isinstance(node.times, core.Constant)
        fixed_length = node.fills_reach or isinstance(node.length, core.Constant)
        return fixed_times and fixed_length

    def numbers(self, node: Node, points: Points) -> Array:
        """Whole numbers from 2^53 on may be rounded, so no verdict is drawn from these."""
        return operations.as_floats(self._exact_numbers(node, points))

    def _exact_numbers(self, node: Node, points: Points) -> Array:
        return operations.as_numbers(self.values(node, points), node, points)

    def values(self, node: Node, points: Points) -> Array:
        if isinstance(node, core.Binder | core.Size) and len(node.free) < len(points.rows):
            fewer, places = points.projected(node.free)
            return self.values(node, fewer).take(places)
        trace = self.trace
        match node:
            case core.Constant():
                return operations.constant(node.value, len(points))
            case core.Signal():
                return self._read(trace.signal(node.path), points.index, node, points)
            case core.Attribute():
                rows = self.rows(node.owner, points)
                return self._read(trace.attribute(node.path), rows, node, points)
            case core.Variable() | core.Named():
                return trace.attribute("id").at(self.rows(node, points))
            case core.Step():
                return np.asarray(points.steps + 1 - trace.run_starts[trace.runs_of(points.index)])
            case core.Time():
                assert trace.times is not None
                start = trace.times[trace.run_starts[trace.runs_of(points.index)]]
                return np.asarray((trace.times[points.index] - start) / MICROSECONDS)
            case core.Count():
                starts, stops = points.window(node.reach)
                return np.subtract(stops, starts)
            case core.Apply():
                operands = [self._exact_numbers(operand, points) for operand in node.operands]
                return operations.calculate(node.function, *operands)
            case core.OfVectors():
                operands = [self.values(operand, points) for operand in node.operands]
                return self._of_vectors(node, operands, points)
            case core.Compare():
                return self._compare(node, points)
            case core.Not():
                return np.logical_not(self.truths(node.body, points))
            case core.Connective():
                return self._connect(node, points)
            case core.Window() | core.Until() | core.Occurrences():
                return self._over_steps(node, points)
            case core.Prev():
                return self.values(node.body, points.earlier(node))
            case core.Removed():
                last = trace.census.deaths[trace.census.lives[self.rows(node.component, points)]]
                goes_on = last < trace.run_ends[trace.runs_of(points.index)]
                return np.asarray((last == points.steps) & goes_on)
            case core.Member(element=core.Variable() | core.Named() as component):
                return self._contains(node.domain, points, self.rows(component, points))
            case core.Member():
                return self._has_id(node.domain, points, self.values(node.element, points))
            case core.Size(domain=core.Population() | core.Ensemble() as domain):
                return self._size_at_most(domain, points)
            case core.Quantifier(joining=True):
                return self.values(node.unfolded, points)
            case core.Size() | core.Quantifier() | core.Aggregate():
                return self._over_members(node, points)
        raise TypeError(f"`{node.text}` has no value")

    def extent(self, node: core.Window, points: Points) -> tuple[Spread, Array]:
        """At each point: the window's steps, and in how many of them its body must hold."""
        spread, length = self._spread(node, points)
        if node.asks_for_all:
            return spread, np.subtract(spread.stops, spread.starts)
        needed = times_needed(self._bound(node.times, points), np.floor)
        return spread, np.where(np.isnan(length), np.nan, needed)

    def _spread(self, node: core.Window, points: Points) -> tuple[Spread, Array]:
        """At each point: the window's steps, and how many it would have in an endless run."""
        length = np.array(np.inf) if node.fills_reach else self._bound(node.length, points)
        length = steps_allowed(length, np.floor)
        return points.over(node.reach, np.nan_to_num(length)), length

    def within(self, node: core.Window, points: Points) -> Points:
        """All that lie in the window of any point."""
        if isinstance(points, Masked) and len(points) and self._slides(node, points.stretch):
            return self._spread(node, points.stretch)[0].covered_by(points.mask)
        spread, _ = self._spread(node, points)
        return spread.points if len(points) == 1 else spread.covered_points()

    def counts(self, node: core.Window, points: Points) -> Counts:
        spread, needed = self.extent(node, points)
        return Counts(spread, Hits(self._truths_within(node.body, spread)), needed)

    def _of_vectors(self, node: core.OfVectors, operands: list[Array], points: Points) -> Array:
        return operations.of_vectors(node, operands, points)

    def _over_steps(self, node: _OverSteps, points: Points) -> Array:
        dtype = np.int64 if isinstance(node, core.Occurrences) else bool
        if not node.reach.components:  # Fresh memory for a copy would cost more than the work.
            return self._over_few_lives(node, points).astype(dtype, copy=False)
        result = np.empty(len(points), dtype)
        for chosen, some in by_lives(points, node.reach.components):
            result[chosen] = self._over_few_lives(node, some)
        return result

    def _over_few_lives(self, node: _OverSteps, points: Points) -> Array:
        if isinstance(node, core.Until):
            return self._until(node, points)
        if isinstance(node, core.Window) and not node.asks_for_all:
            return self.counts(node, points).holds
        spread = points.over(node.reach)
        if isinstance(node, core.Occurrences):
            return Hits(self._truths_within(node.body, spread)).count(spread.starts, spread.stops)
        return ~Hits(~self._truths_within(node.body, spread)).any(spread.starts, spread.stops)

    def _truths_within(self, node: Node, spread: Spread) -> Array:
        """At the spread's points. Those outside all of its ranges may be wrong."""
        if not self.exact:
            return self.truths(node, spread.points)
        result, chosen = np.zeros(len(spread.points), bool), spread.covered()
        result[chosen] = self.truths(node, spread.points.take(chosen))
        return result

    def _bound(self, node: Node, points: Points) -> Array:
        if isinstance(node, core.Constant):
            return np.array(node.value, float)
        return self.numbers(node, points)

    def way_and_window(self, node: core.Until, points: Points) -> tuple[Spread, Spread]:
        """The steps from each point to the far end of its reach, and those in its interval."""
        reach = node.reach
        starts, stops = points.window(reach)
        if not (reach.interval and reach.interval.low):
            way = points.spread(reach.components, starts, stops)
            return way, way
        all_starts, all_stops = points.window(replace(reach, interval=None))
        ends = (starts, all_stops) if reach.past else (all_starts, stops)
        way = points.spread(reach.components, *ends)
        return way, way.narrowed(starts, stops)

    def _until(self, node: core.Until, points: Points) -> Array:
        """It holds if the left side does from the present step to the nearest goal."""
        way, window = self.way_and_window(node, points)
        goals = Hits(self._truths_within(node.right, window))
        needed = way
        if self.exact:
            needed = _up_to_goals(way, window, goals, node.reach.past)
        return reaches_goal(
            self._truths_within(node.left, needed), goals, way, window, node.reach.past
        )

    def _connect(self, node: core.Connective, points: Points) -> Array:
        left = self.truths(node.left, points)
        undecided = ~left if node.operator == "or" else left
        if (node.right.is_plain and not self.exact) or self._slides(node.right, points):
            right = self.truths(node.right, points)
        else:
            chosen, right = true_places(undecided), np.zeros(len(points), bool)
            right[chosen] = self.truths(node.right, points.take(chosen))
        if node.operator == "and":
            return np.asarray(undecided & right)
        return np.asarray(~undecided | right)

    def _compare(self, node: core.Compare, points: Points) -> Array:
        left, right = node.left, node.right
        if node.operator in operations.ORDERINGS:
            sides = self._exact_numbers(left, points), self._exact_numbers(right, points)
            return operations.order(node.operator, *sides)
        if isinstance(left, OneComponent) and isinstance(right, OneComponent):
            same = self.rows(left, points) == self.rows(right, points)
        elif self._have_labels(left, right):
            same = self._labels(left, points) == self._labels(right, points)
        else:
            sides = self.values(left, points), self.values(right, points)
            same = operations.equal(*sides, node, points)
        return np.asarray(same == (node.operator == "=="))

    def _have_labels(self, *sides: Node) -> bool:
        """Whether all are constants or labelled columns, of one kind."""
        kinds = set()
        for side in sides:
            if isinstance(side, core.Constant):
                kinds |= kinds_of([side.value])
                continue
            labelled = self._labelled(side)
            if not labelled:
                return False
            kinds |= labelled.kinds
        return len(kinds) <= 1

    def _labelled(self, node: Node) -> Labelled | None:
        if isinstance(node, core.Signal):
            return self.trace.labels.of_column(self.trace.signal(node.path))
        if isinstance(node, core.Attribute):
            return self.trace.labels.of_column(self.trace.attribute(node.path))
        return None

    def _labels(self, node: Node, points: Points) -> Array:
        if isinstance(node, core.Constant):
            return operations.constant(self.trace.labels.of_value(node.value), len(points))
        labelled = self._labelled(node)
        assert labelled
        if isinstance(node, core.Attribute):
            return self._read(labelled.column, self.rows(node.owner, points), node, points)
        return self._read(labelled.column, points.index, node, points)

    def _over_members(self, node: _OverMembers, points: Points) -> Array:
        dtype = bool if isinstance(node, core.Quantifier) else float
        result = np.empty(len(points), dtype)
        for chosen, some in self.portions(node.domain, points):
            values = self._reduce(node, some)
            if values.dtype == object:  # it has large numbers
                result = result.astype(object, copy=False)
            result[chosen] = values
        return result

    def _reduce(self, node: _OverMembers, points: Points) -> Array:
        if isinstance(node, core.Size):
            return np.bincount(self.members(node.domain, points)[0], minlength=len(points))
        owners, inner = self.bindings(node, points)
        if isinstance(node, core.Aggregate):
            values = self._exact_numbers(node.body, inner)
            return operations.aggregate(node.function, owners, values, len(points))
        result = np.full(len(points), node.universal)
        result[owners[self.truths(node.body, inner) != node.universal]] = not node.universal
        return result

    def _read(self, column: Column, index: Array | slice, node: Node, points: Points) -> Array:
        if column.present is not None and not column.present[index].all():
            absent = np.flatnonzero(~column.present[index])
            first = absent[points.steps[absent].argmin()]
            owner = None
            if isinstance(node, core.Attribute):
                owner = self.trace.id_of(np.asarray(index)[first])
            raise operations.failure(points, first, lambda step: missing(node, step, owner))
        return column.at(index)


def reaches_goal(left: Array, goals: Hits, way: Spread, window: Spread, past: bool) -> Array:
    """Whether each window has a goal, and `left` is true all the way to the nearest one."""
    near_end = window.stops if past else window.starts
    holds: Array = goals.any(window.starts, window.stops) & goals.is_reached(left, near_end, past)
    if window is not way:  # The interval leaves out the nearest steps.
        lead = (near_end, way.stops) if past else (way.starts, near_end)
        holds &= ~Hits(~left).any(*lead)
    return holds


def _up_to_goals(way: Spread, window: Spread, goals: Hits, past: bool) -> Spread:
    """Each way as far as its nearest goal in the window, and empty if it has none."""
    has_goal = goals.any(window.starts, window.stops)
    if past:
        after_goal = goals.nth_before(window.stops, 1) + 1
        return replace(way, starts=np.where(has_goal, after_goal, way.stops))
    return replace(way, stops=np.where(has_goal, goals.nth_from(window.starts, 1), way.starts))
