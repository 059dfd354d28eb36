"""Chooses the tracker or the memory for each operator over steps, and keeps them in order."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from pytest_fcl.logic.language import formula as core
from pytest_fcl.logic.language.bounds import TOLERANCE
from pytest_fcl.logic.language.formula import Node, Reach
from pytest_fcl.logic.monitor import rules
from pytest_fcl.logic.monitor.arithmetic import FUNCTIONS, real
from pytest_fcl.logic.monitor.compile import analysis
from pytest_fcl.logic.monitor.compile.expressions import Expressions
from pytest_fcl.logic.monitor.frame import Life
from pytest_fcl.logic.monitor.past import Candidates, History, Memory, Previous, Since, WaitingSince
from pytest_fcl.logic.monitor.pending import Web
from pytest_fcl.logic.monitor.trackers import Clock, Removal, Site, T
from pytest_fcl.logic.monitor.until import Until
from pytest_fcl.logic.monitor.windows import Counter, VariableWindows

Keeper = Site[Any] | Memory[Any]

_NEXT_STATE = Reach(frozenset(), past=False, final=True)


class Operators:
    def __init__(self, compiler: Expressions, roots: Sequence[Node]) -> None:
        self._compiler, self._module, self._frame = compiler, compiler.module, compiler.frame
        self.web = Web()
        self.keepers: dict[object, Keeper] = {}
        """Each comes after those inside it."""
        binders = (node for root in roots for node in root.walk() if isinstance(node, core.Binder))
        self._homes = {node.variable: analysis.homes(node.domain) for node in binders}
        self._rewritten: dict[Node, Node] = {}

    def code(self, node: Node) -> str:
        match node:
            case core.Count(reach=Reach(past=True)):
                births = (f"{life}.born" for life in self._compiler.free(node))
                return f"(frame.now + {int(node.reach.inclusive)} - max([1, {', '.join(births)}]))"
            case core.Count():
                return f"{self.tracker(node)}.count()"
            case core.Removed():
                site = self._keeper(node, lambda: self.site(_NEXT_STATE, Removal, self.web))
                return f"{site}.at({self._compiler.life(node.component)}).removed"
            case core.Prev():
                body = self._compiler.function(node.body)
                memory = self._keeper(node, lambda: Previous(*self._ground(node.free), body))
                return f"{memory}.read({self._lives(node.free)})"
            case core.Until():
                return self._chain(node, lambda: (node.left, node.right))
        assert isinstance(node, core.Window)
        return self._window(node)

    def tracker(self, count: core.Count) -> str:
        site = self._keeper(count, lambda: self.site(count.reach, Clock, self.web))
        return f"{site}.at({self._lives(count.free)})"

    def site(self, reach: Reach, tracker: Callable[..., T], *arguments: object) -> Site[T]:
        return Site(self._frame, reach, partial(tracker, *arguments))

    def times(self, node: core.Window) -> str:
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
        return call(FUNCTIONS[rounding], call(real, code))

    def _window(self, node: core.Window) -> str:
        true = core.Constant(node.span, True)
        if node.is_universal:
            never = self._chain(node, lambda: (true, core.Not(node.span, node.body)))
            return self._module.call(rules.negate, never) if node.waits else f"(not {never})"
        if node.asks_once:
            return self._chain(node, lambda: (true, node.body))
        if node.reach.past:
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
        enough = max(times, 0) if times is not None and longest > 2**40 else math.inf
        ground = self._ground(node.body.free)
        memory = self._keeper(
            node, lambda: History(*ground, body, longest, None if node.is_unbounded else enough)
        )
        lives = self._lives(node.body.free)
        return f"{memory}.holds({self.times(node)}, {self.length(node)}, {lives})"

    def _chain(self, node: core.Window | core.Until, sides: Callable[[], Sequence[Node]]) -> str:
        reach, lives = node.reach, self._lives(node.reach.components)

        def make() -> Keeper:
            left, right = nodes = sides()
            commutes = not (left.waits and right.waits)
            reads = [self._reader(side, reach.components) for side in nodes]
            if not reach.past:
                return self.site(reach, Until, self.web, commutes, *reads)
            ground = self._ground(reach.components)
            return WaitingSince(*ground, commutes, *reads) if node.waits else Since(*ground, *reads)

        keeper = self._keeper(node, make)
        if reach.past:
            return f"{keeper}.{'now' if reach.inclusive else 'before'}({lives})"
        return f"{keeper}.at({lives}).ask()"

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
        return [life for name in sets if homes is None or name in homes for life in sets[name]]


def _all_of_few(node: core.Window) -> Node:
    """`within(MAX, t) φ`: there are at most t steps in reach, and φ holds in each."""
    span = node.span
    allowed = core.Apply(span, "+", (node.length, core.Constant(span, TOLERANCE)))
    allowed = core.Apply(span, "max", (allowed, core.Constant(span, 0)))
    few = core.Compare(span, "<=", node.times, allowed)
    return core.Connective(span, "and", few, replace(node, length=node.times))
