"""What is certain of runs that were cut short: all that no continuation could change.

Each value becomes a range. A truth value is 0 or 1, so one that is still open is the range 0 to 1.
"""

from itertools import product

import numpy as np

from pytest_fcl.logic.arrays import Array
from pytest_fcl.logic.batch.counting import Hits
from pytest_fcl.logic.batch.evaluate import Evaluator, reaches_goal
from pytest_fcl.logic.batch.operations import FUNCTIONS, ORDERINGS
from pytest_fcl.logic.batch.points import Points
from pytest_fcl.logic.batch.portions import by_lives
from pytest_fcl.logic.batch.robustness import Robustness
from pytest_fcl.logic.language import formula as core
from pytest_fcl.logic.language.bounds import steps_allowed, times_needed
from pytest_fcl.logic.language.claims import Claim
from pytest_fcl.logic.language.formula import Node, Reach

Range = tuple[Array, Array]
"""The least and the greatest. Of truth values: where it is certain, and where it is possible."""


def steps_to_come(evaluator: Evaluator, node: core.Window | core.Until, points: Points) -> Array:
    """How many more steps a look-ahead would take in, if its run and components went on."""
    interval, edge = node.reach.interval, points.edge(node.reach)
    if interval and interval.timed:
        assert points.trace.times is not None
        elapsed = points.trace.times[edge] - points.trace.times[points.index]
        return np.where(elapsed <= interval.high, np.inf, 0)  # later steps may share a time
    if interval:
        return np.asarray(
            (points.steps + interval.high - edge).clip(0, interval.high + 1 - interval.low)
        )
    if isinstance(node, core.Until) or node.is_unbounded:
        return np.full(len(points), np.inf)
    length = np.nan_to_num(steps_allowed(evaluator.numbers(node.length, points), np.floor))
    return np.asarray((points.steps + length - node.reach.inclusive - edge).clip(0))


class Unfinished(Robustness):
    """Every run may go on, and so may each component that lives in its last step."""

    def fails_for_certain(self, claim: Claim, points: Points) -> Array:
        """Of points at which the claim fails if the run ends here: whether it fails anyway."""
        result = np.ones(len(points), bool)
        for node, truth in (*claim.doubts, (claim.node, not claim.wanted)):
            if node.waits:
                certain, possible = self._truth(node, points)
                result &= certain if truth else ~possible
        return result

    def _truth(self, node: Node, points: Points) -> Range:
        if not node.waits or not len(points):
            return (self.truths(node, points),) * 2
        match node:
            case core.Not():
                certain, possible = self._truth(node.body, points)
                return ~possible, ~certain
            case core.Connective():
                left, right = self._truth(node.left, points), self._truth(node.right, points)
                if node.operator == "and":
                    return left[0] & right[0], left[1] & right[1]
                if node.operator == "implies":
                    left = ~left[1], ~left[0]
                return left[0] | right[0], left[1] | right[1]
            case core.Compare():
                return self._comparison(node, points)
            case core.Quantifier(joining=True):
                return self._truth(node.unfolded, points)
            case core.Quantifier():
                body = core.Not(node.span, node.body) if node.universal else node.body
                witnesses = core.Filter(node.span, node.variable, node.domain, body)
                least, most = self._size(witnesses, points)
                return (most == 0, least == 0) if node.universal else (least > 0, most > 0)
            case core.Member(element=core.Variable() | core.Named() as component):
                return self._membership(node.domain, points, self.rows(component, points))
            case core.Removed():
                rows = self.rows(node.component, points)
                removed = self.truths(node, points)
                return removed, removed | self._is_last(self.trace.census.steps[rows], points)
            case core.Prev():
                return self._truth(node.body, points.earlier(node))
            case core.Window() | core.Until():
                certain, possible = np.empty(len(points), bool), np.empty(len(points), bool)
                for chosen, some in by_lives(points, node.reach.components):
                    if isinstance(node, core.Window):
                        certain[chosen], possible[chosen] = self._window_range(node, some)
                    else:
                        certain[chosen], possible[chosen] = self._until_range(node, some)
                return certain, possible
        return np.zeros(len(points), bool), np.ones(len(points), bool)

    def _comparison(self, node: core.Compare, points: Points) -> Range:
        now = self.truths(node, points)
        sides = [self._number(side, points) for side in node.children]
        (low, high), (other_low, other_high) = sides
        is_fixed = np.all([_is_one_value(side) for side in sides], axis=0)
        if node.operator in ORDERINGS:
            corners = (
                ORDERINGS[node.operator](low, other_high),
                ORDERINGS[node.operator](high, other_low),
            )
            is_settled = is_fixed | (corners[0] == corners[1])
        else:
            is_settled = is_fixed | (high < other_low) | (other_high < low)
        return now & is_settled, now | ~is_settled

    def _number(self, node: Node, points: Points) -> Range:
        """Both ends are NaN for a value that is settled and is no number."""
        if not node.waits:
            return (self.numbers(node, points),) * 2
        match node:
            case core.Count():
                seen = self.numbers(node, points)
                return seen, np.where(self._is_open(node.reach, points), np.inf, seen)
            case core.Size():
                return self._size(node.domain, points)
            case core.Prev():
                return self._number(node.body, points.earlier(node))
            case core.Occurrences():
                spread = points.over(node.reach)
                certain, possible = map(Hits, self._truth(node.body, spread.points))
                ends = spread.starts, spread.stops
                return certain.count(*ends).astype(float), possible.count(*ends).astype(float)
            case core.Apply():
                operands = [self._number(operand, points) for operand in node.operands]
                is_fixed = np.all([_is_one_value(one) for one in operands], axis=0)
                low, high = _estimate(node.function, operands)
            case core.Aggregate():
                is_fixed, (low, high) = self._is_fixed(node, points), (-np.inf, np.inf)
            case _:
                is_fixed, (low, high) = np.equal(*self._truth(node, points)), (-np.inf, np.inf)
        now = self.numbers(node, points)
        return np.where(is_fixed, now, low), np.where(is_fixed, now, high)

    def _is_fixed(self, node: core.Aggregate, points: Points) -> Array:
        owners, members = self.bindings(node, points)
        is_open = ~_is_one_value(self._number(node.body, members))
        has_open = np.bincount(owners, is_open, len(points)) > 0
        return np.asarray(np.equal(*self._size(node.domain, points)) & ~has_open)

    def _size(self, domain: Node, points: Points) -> Range:
        least, most = np.empty(len(points)), np.empty(len(points))
        whole = _unfiltered(domain)
        for chosen, some in self.portions(whole, points):
            owners, rows = self.members(whole, some)
            certain, possible = self._membership(domain, some.take(owners), rows)
            least[chosen] = np.bincount(owners, certain, len(some))
            most[chosen] = np.bincount(owners, possible, len(some))
        return least, most

    def _membership(self, domain: Node, points: Points, rows: Array) -> Range:
        match domain:
            case core.Filter():
                inside = self._membership(domain.domain, points, rows)
                kept = self._truth(domain.body, points.binding(domain.variable, rows))
                return inside[0] & kept[0], inside[1] & kept[1]
            case core.Union():
                left, right = (self._membership(side, points, rows) for side in domain.children)
                return left[0] | right[0], left[1] | right[1]
        if domain.waits:  # Which instance it is depends on later steps.
            return np.zeros(len(points), bool), np.ones(len(points), bool)
        return (self._contains(domain, points, rows),) * 2

    def _window_range(self, node: core.Window, points: Points) -> Range:
        if node.fills_reach:
            lengths = (np.full(len(points), np.inf),) * 2
        else:
            low, high = self._number(node.length, points)
            lengths = steps_allowed(low, np.floor), steps_allowed(high, np.floor)
        shortest, longest = (points.window(node.reach, np.nan_to_num(one)) for one in lengths)
        spread = points.spread(node.reach.components, *longest)
        certain, possible = map(Hits, self._truth(node.body, spread.points))
        size, to_come = np.subtract(spread.stops, spread.starts), self._to_come(node, points)
        sure_hits, hits = (one.count(spread.starts, spread.stops) for one in (certain, possible))
        if node.asks_for_all:
            return (sure_hits == size) & (to_come == 0), hits == size
        shift = np.subtract(spread.starts, longest[0])
        least = certain.count(np.add(shortest[0], shift), np.add(shortest[1], shift))
        most = hits + to_come
        times = self._number(node.times, points)
        fewest, most_needed = (times_needed(one, np.floor) for one in times)
        if isinstance(node.times, core.Count) and node.times.reach == node.reach:
            # It needs every step that will ever be in reach, so one miss is too many.
            most = np.where(hits < size, -1, most)
        has_length = ~np.isnan(lengths[0])
        return has_length & (least >= most_needed), has_length & (most >= fewest) & (
            fewest < np.inf
        )

    def _until_range(self, node: core.Until, points: Points) -> Range:
        way, window = self.way_and_window(node, points)
        lefts, rights = self._truth(node.left, way.points), self._truth(node.right, way.points)
        certain, possible = (
            reaches_goal(left, Hits(right), way, window, node.reach.past)
            for left, right in zip(lefts, rights, strict=True)
        )
        is_unbroken = ~Hits(~lefts[1]).any(way.starts, way.stops)
        return certain, possible | (is_unbroken & (self._to_come(node, points) > 0))

    def _to_come(self, node: core.Window | core.Until, points: Points) -> Array:
        if node.reach.past:
            return np.zeros(len(points))
        if isinstance(node, core.Window) and not node.fills_reach and node.length.waits:
            to_come = np.full(len(points), np.inf)
        else:
            to_come = steps_to_come(self, node, points)
        return np.where(self._is_open(node.reach, points), to_come, 0)

    def _is_open(self, reach: Reach, points: Points) -> Array:
        return self._is_last(points.edge(reach), points)

    def _is_last(self, steps: Array, points: Points) -> Array:
        ends = self.trace.run_ends[self.trace.runs_of(points.index)]
        return np.broadcast_to(steps == ends, len(points))


def _unfiltered(domain: Node) -> Node:
    """A set that has all that this one could ever have."""
    if isinstance(domain, core.Filter) and domain.waits:
        return _unfiltered(domain.domain)
    if isinstance(domain, core.Union):
        return core.Union(domain.span, _unfiltered(domain.left), _unfiltered(domain.right))
    return domain


def _is_one_value(bounds: Range) -> Array:
    return np.asarray((bounds[0] == bounds[1]) | np.isnan(bounds[0]))


def _estimate(function: str, operands: list[Range]) -> tuple[Array | float, Array | float]:
    """For the functions that take their extremes at the ends of their operands' ranges."""
    if function not in ("+", "-", "*", "/", "neg", "min", "max", "floor", "ceil"):
        return -np.inf, np.inf
    corners = np.array([FUNCTIONS[function](*ends) for ends in product(*operands)])
    is_unknown = np.isnan(corners).any(axis=0)
    if function == "/":
        is_unknown |= (operands[1][0] <= 0) & (operands[1][1] >= 0)
    low = np.where(is_unknown, -np.inf, corners.min(0))
    high = np.where(is_unknown, np.inf, corners.max(0))
    return low, high
