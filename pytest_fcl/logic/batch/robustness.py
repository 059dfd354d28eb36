"""How far a node is from its other truth value, at many points at once.

The result is positive where the node holds, negative where it does not, and never zero. Its size
is the change that would turn the node: the gap between two numbers, or so many steps or members.
A count is refined by a fraction that says how near the next step or member is to changing sides.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from pytest_fcl.logic.arrays import Array, offsets_of
from pytest_fcl.logic.batch.counting import Hits
from pytest_fcl.logic.batch.evaluate import Evaluator
from pytest_fcl.logic.batch.operations import FUNCTIONS, ORDERINGS, as_numbers
from pytest_fcl.logic.batch.points import Points
from pytest_fcl.logic.batch.portions import by_lives
from pytest_fcl.logic.language import formula as core
from pytest_fcl.logic.language.arithmetic import LARGE, MICROSECONDS
from pytest_fcl.logic.language.bounds import steps_allowed
from pytest_fcl.logic.language.formula import Node
from pytest_fcl.logic.trace.columns import Column

EDGE = 1e-9
"""The least size of a margin: that of `x <= 5`, or of `x < 5`, where x is 5."""

TRUTH = 1e9
"""That of a bare truth value, which is never near to changing. It exceeds any real margin."""

_NEARNESS_UNIT = 2.0**-28
"""Nearness is summed in whole units, so that no run's sums are rounded by those before it."""


class Robustness(Evaluator):
    """It also reads what the formula's meaning skips, so there a missing value is no error."""

    def numbers(self, node: Node, points: Points) -> Array:
        return super().numbers(node, points).astype(float, copy=False)

    def _exact_numbers(self, node: Node, points: Points) -> Array:
        return as_numbers(_or_nan(self.values(node, points)), node, points)

    def _of_vectors(self, node: core.OfVectors, operands: list[Array], points: Points) -> Array:
        lacks = [[type(value) is not tuple for value in one] for one in operands if one.ndim == 1]
        if not lacks:
            return super()._of_vectors(node, operands, points)
        known = np.flatnonzero(~np.any(lacks, axis=0))
        vectors = [one[known] for one in operands]
        result = np.full(len(points), np.nan, object)
        result[known] = super()._of_vectors(node, vectors, points.take(known))
        return result

    def truths(self, node: Node, points: Points) -> Array:
        values = self.values(node, points)
        return values if values.dtype == bool else np.equal(values, True)

    def _read(self, column: Column, index: Array | slice, node: Node, points: Points) -> Array:
        values = column.at(index)
        if column.present is None or column.present[index].all() or values.ndim > 1:
            return values
        return np.where(column.present[index], values.astype(object), np.array(None))

    def margins(self, node: Node, points: Points) -> Array:
        if isinstance(node, core.Binder) and len(node.free) < len(points.rows):
            fewer, places = points.projected(node.free)
            return self.margins(node, fewer).take(places)
        match node:
            case core.Not():
                return -self.margins(node.body, points)
            case core.Connective():
                return self._connective(node, points)
            case core.Compare() if _compares_numbers(node) and not _reads_only_the_clock(node):
                return self.comparison(node, points)
            case core.Quantifier(joining=True):
                return self.margins(node.unfolded, points)
            case core.Quantifier():
                return self._in_portions(self._quantifier, node, points)
            case core.Window():
                return self._in_portions(self._window, node, points)
            case core.Until():
                return self._in_portions(self._until_margins, node, points)
            case core.Member(element=core.Variable(), domain=core.Filter() as domain):
                rows = self.rows(node.element, points)  # type: ignore[arg-type]
                inside = self.margins(core.Member(node.span, node.element, domain.domain), points)
                kept = self.margins(domain.body, points.binding(domain.variable, rows))
                return _both(inside, kept)
        return np.where(self.truths(node, points), TRUTH, -TRUTH)

    def candidates(self, domain: Node, points: Points) -> tuple[Array, Array, Array]:
        """As `members`, with those that a filter left out, and each one's margin as a member."""
        if not (isinstance(domain, core.Filter) and _is_graded(domain)):
            owners, rows = self.members(domain, points)
            return owners, rows, np.full(len(rows), np.inf)
        owners, rows, inside = self.candidates(domain.domain, points)
        kept = self.margins(domain.body, points.take(owners).binding(domain.variable, rows))
        return owners, rows, _both(inside, kept)

    def comparison(self, node: core.Compare, points: Points) -> Array:
        left, right = self.numbers(node.left, points), self.numbers(node.right, points)
        ordering = ORDERINGS.get(node.operator)
        if ordering and np.abs(left).max(initial=0) < LARGE:  # then floats decide as well
            holds = ordering(left, right)
        else:
            holds = self.truths(node, points)
        gaps = np.abs(left - right)
        if _has_graded_count(node):
            rising = self._gaps(node, points, left_rises=True)
            falling = self._gaps(node, points, left_rises=False)
            if ordering:
                gaps = np.where(holds == (node.operator in ("<", "<=")), rising, falling)
            else:
                either = np.minimum(rising, falling)
                gaps = np.select([left < right, left > right], [rising, falling], either)
        elif not ordering:
            gaps[gaps == 0] = TRUTH  # nothing tells when equal values will part
        gaps = np.nan_to_num(gaps, copy=False, nan=TRUTH, posinf=TRUTH).clip(EDGE, None, out=gaps)
        return np.asarray(np.where(holds, gaps, -gaps))

    def _gaps(self, node: core.Compare, points: Points, left_rises: bool) -> Array:
        left = self._refined(node.left, points, left_rises)
        right = self._refined(node.right, points, not left_rises)
        return np.asarray(np.abs(left - right))

    def _refined(self, node: Node, points: Points, must_rise: bool) -> Array:
        """A term's value. A count is moved by a fraction that shrinks as its next change nears."""
        match node:
            case core.Size() if _is_graded(node.domain):
                if len(node.free) < len(points.rows):
                    fewer, places = points.projected(node.free)
                    return self._refined(node, fewer, must_rise).take(places)
                sizes = np.empty(len(points))
                for chosen, some in self.portions(node.domain, points):
                    owners, _, margins = self.candidates(node.domain, some)
                    movers = (margins < 0) == must_rise
                    nearness = np.bincount(owners, _nearness(margins) * movers, len(some))
                    sign = -1 if must_rise else 1
                    setback = sign * _fraction(nearness)
                    sizes[chosen] = np.bincount(owners, margins > 0, len(some)) + setback
                return sizes
            case core.Occurrences() if _is_graded(node.body):
                return self._in_portions(partial(self._refined_count, must_rise), node, points)
            case core.Apply(function="+" | "*" | "min" | "max" | "-" | "/", operands=[a, b]):
                is_opposed = node.function in ("-", "/")
                first = self._refined(a, points, must_rise)
                second = self._refined(b, points, must_rise != is_opposed)
                return np.asarray(FUNCTIONS[node.function](first, second))
        return self.numbers(node, points)

    def _refined_count(self, must_rise: bool, node: core.Occurrences, points: Points) -> Array:
        spread = points.over(node.reach)
        body = self.margins(node.body, spread.points)
        starts, stops = np.asarray(spread.starts), np.asarray(spread.stops)
        sign = -1 if must_rise else 1
        setback = sign * _fraction_of(sign * body, starts, stops)
        return np.asarray(Hits(body > 0).count(starts, stops) + setback)

    def _connective(self, node: core.Connective, points: Points) -> Array:
        left, right = self.margins(node.left, points), self.margins(node.right, points)
        if node.operator == "and":
            return _both(left, right)
        if node.operator == "implies":
            left = -left
        return _either(left, right)

    def _in_portions(self, measure: Callable[..., Array], node: Node, points: Points) -> Array:
        if isinstance(node, core.Window | core.Until | core.Occurrences):
            portions = by_lives(points, node.reach.components)
        else:
            portions = self.portions(node.children[0], points)
        result = np.empty(len(points))
        for chosen, some in portions:
            result[chosen] = measure(node, some)
        return result

    def _quantifier(self, node: core.Quantifier, points: Points) -> Array:
        """By its witnesses: the members that make `exists` true, or `forall` false."""
        sign = -1 if node.universal else 1
        owners, rows, membership = self.candidates(node.domain, points)
        body = self.margins(node.body, points.take(owners).binding(node.variable, rows))
        witnesses = _both(membership, sign * body)
        nearest = np.full(len(points), -np.inf)
        np.maximum.at(nearest, owners, witnesses)
        nearest[np.isinf(nearest)] = -TRUTH
        total = np.bincount(owners, witnesses.clip(0), len(points))
        return np.asarray(sign * np.where(nearest > 0, total, nearest))

    def _window(self, node: core.Window, points: Points) -> Array:
        spread, needed = self.extent(node, points)
        body = self.margins(node.body, spread.points)
        starts, stops = np.asarray(spread.starts), np.asarray(spread.stops)
        needed = np.broadcast_to(np.nan_to_num(needed, nan=np.inf, posinf=np.inf), len(points))
        hits = Hits(body > 0)
        spare = hits.count(starts, stops) - needed

        # A window that is empty, or whose bounds leave no choice, has nothing to measure.
        result = np.where(spare >= 0, TRUTH, -TRUTH)
        is_graded = (needed > 0) & (needed < np.inf) & (stops > starts)
        needs_all = (needed == stops - starts) & _asks_for_all(node)
        is_counted = is_graded & ~needs_all

        at = np.flatnonzero(is_graded & needs_all)  # its weakest step decides
        result[at] = _least(body, starts[at], stops[at])
        at = np.flatnonzero(is_counted & (spare < 0) & (needed == 1))  # its best step decides
        result[at] = -_least(-body, starts[at], stops[at])
        at = np.flatnonzero(is_counted & (spare < 0) & (needed > 1))
        result[at] = spare[at] + 1 - _fraction_of(-body, starts[at], stops[at])

        at = np.flatnonzero(is_counted & (spare >= 0))
        starts, stops, n = starts[at], stops[at], needed[at].astype(np.intp)
        if node.reach.past:
            met = hits.nth_before(stops, n)
            waits = stops - 1 - met
        else:
            met = hits.nth_from(starts, n)
            waits = met - starts
        # Where one step is enough, its time matters most. Where more are needed, their number does.
        fraction = _fraction_of(body, starts, stops)
        by_number = spare[at] + fraction * (1 - waits / (2 * waits + 20))
        waits = waits + 1 / (1 + spare[at] + fraction)
        by_time = self._time_to_spare(node, points.take(at), spread.points.steps[met], waits)
        result[at] = np.where(n == 1, by_time, by_number)
        return result

    def _time_to_spare(self, node: core.Window, points: Points, met: Array, waits: Array) -> Array:
        """The steps or seconds up to the deadline. Without one, it shrinks as the wait grows."""
        interval, times = node.reach.interval, self.trace.times
        length: Array | float = np.inf
        if interval and interval.timed and times is not None:
            waits = np.abs(times[met] - times[points.steps]) / MICROSECONDS
            length = interval.high / MICROSECONDS
        elif interval:
            length = interval.high + 1 - interval.low
        elif not node.is_unbounded:
            length = steps_allowed(self.numbers(node.length, points), np.floor)
        return np.where(np.isfinite(length), np.maximum(length - waits, EDGE), 1 / (1 + waits))

    def _until_margins(self, node: core.Until, points: Points) -> Array:
        """The weakest step on the way to the goal; without a goal, the nearest thing to one."""
        holds = self.truths(node, points)
        spread, window = self.way_and_window(node, points)
        starts, stops = np.asarray(window.starts), np.asarray(window.stops)
        goals = self.margins(node.right, spread.points)
        hits = Hits(goals > 0)
        if node.reach.past:
            way = np.maximum(hits.nth_before(stops, 1) + 1, starts), np.asarray(spread.stops)
        else:
            way = np.asarray(spread.starts), np.minimum(hits.nth_from(starts, 1), stops)
        weakest = _least(self.margins(node.left, spread.points), *way)
        met = np.where(weakest < TRUTH, weakest, 1 / (1 + way[1] - way[0]))
        sizes = np.where(hits.count(starts, stops) > 0, met, _least(-goals, starts, stops))
        return np.asarray(np.where(holds, 1, -1) * np.abs(sizes))


def _either(left: Array, right: Array) -> Array:
    """Where both hold, both would have to change."""
    return np.asarray(np.maximum(left, right) + np.minimum(left, right).clip(0))


def _both(left: Array, right: Array) -> Array:
    return np.asarray(np.minimum(left, right) + np.maximum(left, right).clip(None, 0))


def _nearness(margins: Array) -> Array:
    """In whole units. It is large for a small margin, and zero for a truth value's."""
    return np.floor(1 / ((np.abs(margins) + 0.001) * _NEARNESS_UNIT))


def _fraction(nearness: Array) -> Array:
    """From 1, if nothing is near to changing, towards 0."""
    return np.asarray(1 / (1 + nearness * _NEARNESS_UNIT))


def _fraction_of(margins: Array, starts: Array, stops: Array) -> Array:
    """For the positive margins in each range."""
    if not len(starts):
        return np.zeros(0)
    sums = offsets_of((_nearness(margins) * (margins > 0)).astype(np.intp))
    return _fraction(sums[stops] - sums[starts])


def _least(values: Array, starts: Array, stops: Array) -> Array:
    """Of each range, from two stretches that cover it and whose length is a power of two."""
    result = np.full(len(starts), TRUTH)
    levels = np.frexp(stops - starts)[1]
    for level in range(1, int(levels.max(initial=0)) + 1):
        width, at = 2 ** (level - 1), np.flatnonzero(levels == level)
        result[at] = np.minimum(values[starts[at]], values[stops[at] - width])
        values = np.minimum(values[:-width], values[width:])
    return result


def _or_nan(values: Array) -> Array:
    """NaN for whatever is no number."""
    if values.dtype.kind in "if" and values.ndim == 1:
        return values
    numbers = (one if type(one) in (int, float) else np.nan for one in values.tolist())
    return np.fromiter(numbers, object, len(values))


def _asks_for_all(node: core.Window) -> bool:
    """Not `within(1, 3)`, even where the end of the run leaves it only one step."""
    return node.asks_for_all or node.times.text == node.length.text.lstrip("-")


def _compares_numbers(node: core.Compare) -> bool:
    def may_be_number(side: Node) -> bool:
        if isinstance(side, core.Constant):
            return type(side.value) in (int, float)
        return not isinstance(side, core.Variable | core.Named)

    return all(map(may_be_number, node.children))


def _reads_only_the_clock(node: Node) -> bool:
    """`STEP > 10` is about to turn in step 10 of every run, which would hide all else."""
    if isinstance(node, core.Compare | core.Apply):
        return all(map(_reads_only_the_clock, node.children))
    return isinstance(node, core.Step | core.Time | core.Count | core.Constant)


def _is_graded(node: Node) -> bool:
    return any(
        isinstance(part, core.Window | core.Until)
        or (isinstance(part, core.Compare) and _compares_numbers(part))
        for part in node.walk()
    )


def _has_graded_count(node: Node) -> bool:
    if isinstance(node, core.Compare | core.Apply):
        return any(map(_has_graded_count, node.children))
    return isinstance(node, core.Size | core.Occurrences) and _is_graded(node.children[0])
