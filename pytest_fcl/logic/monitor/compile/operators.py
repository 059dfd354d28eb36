"""Chooses the tracker or the memory for each operator over steps, and keeps them in order."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

from pytest_fcl.logic.language import formula as core
from pytest_fcl.logic.language.bounds import TOLERANCE
from pytest_fcl.logic.language.formula import Interval, Node, Reach
from pytest_fcl.logic.monitor import rules
from pytest_fcl.logic.monitor.bounds_arithmetic import AS_GOOD_AS_ENDLESS, FUNCTIONS
from pytest_fcl.logic.monitor.compile import analysis
from pytest_fcl.logic.monitor.compile.expressions import Expressions
from pytest_fcl.logic.monitor.compile.since import Expiry, Lookback, SinceWriter
from pytest_fcl.logic.monitor.compile.source import indented
from pytest_fcl.logic.monitor.deadlines import IntervalCounter
from pytest_fcl.logic.monitor.frame import Life
from pytest_fcl.logic.monitor.past import Candidates, History, Memory, Previous, Roster, Since
from pytest_fcl.logic.monitor.pending import Web
from pytest_fcl.logic.monitor.trackers import Removal, Site, StepCounter, T
from pytest_fcl.logic.monitor.until import Until
from pytest_fcl.logic.monitor.windows import Counter, VariableWindows

Keeper = Site[Any] | Memory[Any] | Expiry | Roster
"""Holds what one operator has to know of the steps so far."""

_NEXT_STATE = Reach(frozenset(), past=False, final=True)


class Operators:
    def __init__(self, compiler: Expressions, roots: Sequence[Node]) -> None:
        self._compiler, self._module, self._frame = compiler, compiler.module, compiler.frame
        self.web = Web()
        self.keepers: dict[object, Keeper] = {}
        """Each comes after those inside it."""
        self.inlined: dict[Keeper, list[str]] = {}
        """For some keepers, the lines that stand in the step's function for `advance()`."""
        binders = (node for root in roots for node in root.walk() if isinstance(node, core.Binder))
        self._homes = {node.variable: analysis.homes(node.domain) for node in binders}
        self._rewritten: dict[Node, Node] = {}

    def code(self, node: Node) -> str:
        match node:
            case core.Count(reach=Reach(past=True)):
                births = (f"{life}.born" for life in self._compiler.free(node))
                return f"(now + {int(node.reach.inclusive)} - max([1, {', '.join(births)}]))"
            case core.Count():
                return f"{self.tracker(node)}.count()"
            case core.Removed():
                site = self._keeper(node, lambda: self.site(_NEXT_STATE, Removal, self.web))
                return f"{site}.at({self._compiler.life(node.component)}).removed"
            case core.Prev():
                body = self._compiler.function(node.body)
                ground = self._ground(node.free)
                memory = self._keeper(node, lambda: Previous(*ground, body, node))
                return f"{memory}.read({self._lives(node.free)})"
            case core.Until(reach=Reach(interval=Interval() as interval)):
                return self._bounded_until(node, interval)
            case core.Until():
                return self._chain(node, node.left, node.right)
            case core.Occurrences():
                memory, farthest = self._recent_hits(node, node.body)
                return f"{memory}.hits({farthest}, {self._lives(node.free)})"
            case core.Window(reach=Reach(interval=Interval() as interval)):
                return self._bounded_window(node, interval)
        assert isinstance(node, core.Window)
        return self._window(node)

    def tracker(self, count: core.Count) -> str:
        site = self._keeper(count, lambda: self.site(count.reach, StepCounter, self.web))
        return f"{site}.at({self._lives(count.free)})"

    def newcomers(self, node: core.Newcomers) -> str:
        members = self._compiler.code(node.domain)
        roster = self._keeper(node, Roster)
        update = f"try: {roster}.members = {members}"
        self.inlined[self.keepers[node]] = [update, "except TraceError: pass  # `joining` tells it"]
        return f"{roster}.joining({members})"

    def site(self, reach: Reach, tracker: Callable[..., T], *arguments: object) -> Site[T]:
        return Site(self._frame, reach, partial(tracker, *arguments))

    def times(self, node: core.Window) -> str:
        share = analysis.share_of_run(node)
        if share:
            # No number of hits is sure to be enough before the run ends.
            factor, count = share
            total = f"{self.tracker(count)}.total()"
            product = self._module.call(rules.calculate, '"*"', self._module.name(factor), total)
            return self._module.call(rules.calculate, '"times"', product)
        return self._rounded("times", node.times, analysis.fixed_times(node))

    def length(self, node: core.Window) -> str:
        return self._rounded("steps", node.length, analysis.fixed_length(node))

    def _rounded(self, rounding: str, bound: Node, fixed: float | None) -> str:
        name, call = self._module.name, self._module.call
        if fixed is not None:
            return name(fixed)
        code = self._compiler.code(bound, "number")
        if bound.waits:
            return call(rules.calculate, name(rounding), code)
        return call(FUNCTIONS[rounding], code)

    def _window(self, node: core.Window) -> str:
        if node.is_universal:
            return self._negated(node, self._chain(node, None, core.Not(node.span, node.body)))
        if node.asks_once:
            return self._chain(node, None, node.body)
        if node.reach.past:
            farthest = analysis.fixed_length(node) or 0
            if analysis.fixed_times(node) == 1 and farthest >= 1 and not node.waits:
                return self._since(node, Lookback(None, node.body, 1, farthest))
            return self._history(node)
        if isinstance(node.times, core.Count) and node.times.reach == node.reach:
            return self._compiler.code(self._rewritten.setdefault(node, _all_of_few(node)))
        body = self._compiler.function(node.body, "truth")
        is_variable = not node.is_unbounded and node.length.waits
        kind = VariableWindows if is_variable else Counter
        site = self._keeper(node, lambda: self.site(node.reach, kind, self.web, body))
        ask = f"{site}.at({self._lives(node.body.free)}).ask"
        times, length = self.times(node), self.length(node)
        if is_variable:
            return self._module.call(rules.order, '">="', f"{ask}({length})", times)
        return f"{ask}({times}, {length})"

    def _history(self, node: core.Window) -> str:
        body, longest = self._compiler.function(node.body, "truth"), analysis.longest(node)
        times = analysis.fixed_times(node)
        enough: float | None = math.inf
        if node.is_unbounded:
            enough = None
        elif times is not None and longest > AS_GOOD_AS_ENDLESS:
            enough = max(times, 0)
        ground = self._ground(node.body.free)
        memory = self._keeper(node, lambda: History(*ground, body, node.reach, longest, enough))
        lives = self._lives(node.body.free)
        return f"{memory}.holds({self.times(node)}, {self.length(node)}, {lives})"

    def _bounded_window(self, node: core.Window, interval: Interval) -> str:
        """`always[a, b] φ` is asked as "no step has `not φ`", and so is `historically`."""
        sought, lives = node.body, self._lives(node.body.free)
        if node.asks_for_all:
            sought = self._rewritten.setdefault(node, core.Not(node.span, node.body))
        if not node.reach.past:
            arguments = self.web, self._frame, interval, self._compiler.function(sought, "truth")
            site = self._keeper(node, lambda: self.site(node.reach, IntervalCounter, *arguments))
            if node.asks_for_all:
                return f"{site}.at({lives}).none()"
            return f"{site}.at({lives}).at_least({self.times(node)})"
        needs_one = node.asks_for_all or analysis.fixed_times(node) == 1
        if node.waits or not needs_one or (interval.timed and interval.low):
            memory, farthest = self._recent_hits(node, sought)
            times = "1" if node.asks_for_all else self.times(node)
            found = f"{memory}.holds({times}, {farthest}, {lives})"
        else:
            nearest = interval.low or int(not node.reach.inclusive)
            lookback = Lookback(None, sought, nearest, interval.high, interval.timed)
            found = self._since(node, lookback)
        return self._negated(node, found) if node.asks_for_all else found

    def _bounded_until(self, node: core.Until, interval: Interval) -> str:
        if node.reach.past and not (interval.timed or node.waits):
            return self._since(node, Lookback(node.left, node.right, interval.low, interval.high))
        return self._compiler.code(self._rewritten.setdefault(node, _in_windows(node, interval)))

    def _recent_hits(self, node: core.Window | core.Occurrences, sought: Node) -> tuple[str, str]:
        """The memory of the steps in the node's interval, and how far back they go."""
        body, ground = self._compiler.function(sought, "truth"), self._ground(sought.free)
        farthest = node.reach.interval.high if node.reach.interval else math.inf
        enough = None if farthest == math.inf else math.inf
        memory = self._keeper(node, lambda: History(*ground, body, node.reach, farthest, enough))
        return memory, self._module.name(farthest)

    def _negated(self, node: Node, code: str) -> str:
        if node.waits:
            return self._module.call(rules.negate, code)
        return f"(not {code})"

    def _chain(self, node: core.Window | core.Until, left: Node | None, right: Node) -> str:
        """`left until right`, or `left since right`. No `left` is as good as true."""
        reach, lives = node.reach, self._lives(node.reach.components)
        if reach.past and not node.waits:
            return self._since(node, Lookback(left, right, int(not reach.inclusive), math.inf))

        def make() -> Keeper:
            sides = left or core.Constant(node.span, True), right
            commutes = not all(side.waits for side in sides)
            reads = [self._reader(side, reach.components) for side in sides]
            if reach.past:
                return Since(*self._ground(reach.components), commutes, *reads)
            return self.site(reach, Until, self.web, commutes, *reads)

        keeper = self._keeper(node, make)
        if not reach.past:
            return f"{keeper}.at({lives}).ask()"
        if reach.inclusive:
            return f"{keeper}.now({lives})"
        return f"{keeper}.before({lives})"

    def _since(self, node: core.Window | core.Until, lookback: Lookback) -> str:
        variables = sorted(node.reach.components)
        lives = self._module.variables(variables)
        expiry = self.keepers.get(node, Expiry())
        assert isinstance(expiry, Expiry)
        writer = SinceWriter(self._compiler, lookback, expiry, lives)
        if node not in self.keepers:
            lines = writer.update()
            if variables:
                lines = [f"for {', '.join(lives)} in {self._tuples(variables)}:", *indented(lines)]
                lines.append(f"if frame.removals: {self._module.call(expiry.forget_removed)}")
            self.keepers[node], self.inlined[expiry] = expiry, lines
        return writer.read()

    def _tuples(self, variables: list[str]) -> str:
        """The code for all the living components that the variables could stand for."""
        name, call = self._module.name, self._module.call
        candidates = [call(self._living, name(self._homes[one])) for one in variables]
        if len(candidates) == 1:
            return candidates[0]
        return call(product, *candidates)

    def _reader(self, node: Node, variables: frozenset[str]) -> Callable[..., Any]:
        parameters = self._module.variables(sorted(variables))
        return self._module.define(parameters, [f"return {self._compiler.code(node, 'truth')}"])

    def _keeper(self, node: Node, make: Callable[[], Keeper]) -> str:
        if node not in self.keepers:
            self.keepers[node] = make()
        return self._module.name(self.keepers[node])

    def _lives(self, variables: frozenset[str]) -> str:
        return ", ".join(self._module.variables(sorted(variables)))

    def _ground(self, variables: frozenset[str]) -> tuple[Any, Web, Candidates]:
        candidates = [partial(self._living, self._homes[one]) for one in sorted(variables)]
        return self._frame, self.web, candidates

    def _living(self, homes: frozenset[str] | None) -> list[Life]:
        sets = self._frame.sets
        if homes and len(homes) == 1:
            return sets.get(min(homes), [])
        return [life for name in sets if homes is None or name in homes for life in sets[name]]


def _in_windows(node: core.Until, interval: Interval) -> Node:
    """`φ until[a, b] ψ`: ψ is in the interval, and the way to its first step there is clear.

    For a > 0, that is `always[0, a - 1] (φ and next (φ until ψ))`. `since` is the mirror image.
    """
    span, one = node.span, core.Constant(node.span, 1)

    def window(body: Node, reach: Reach, asks_for_all: bool = False) -> Node:
        every = core.Count(span, replace(reach, components=body.free))
        return core.Window(span, every if asks_for_all else one, every, body, every.reach)

    unbounded = replace(node.reach, interval=None)
    is_clear: Node = replace(node, reach=unbounded)
    if interval.low:
        onward = core.Window(span, one, one, is_clear, replace(unbounded, inclusive=False))
        too_near = replace(unbounded, interval=Interval(0, interval.low - 1, interval.timed))
        is_clear = window(core.Connective(span, "and", node.left, onward), too_near, True)
    return core.Connective(span, "and", window(node.right, node.reach), is_clear)


def _all_of_few(node: core.Window) -> Node:
    """`within(MAX, t) φ`: there are at most t steps in reach, and φ holds in each."""
    span = node.span
    allowed = core.Apply(span, "+", (node.length, core.Constant(span, TOLERANCE)))
    allowed = core.Apply(span, "max", (allowed, core.Constant(span, 0)))
    few = core.Compare(span, "<=", node.times, allowed)
    return core.Connective(span, "and", few, replace(node, length=node.times))
