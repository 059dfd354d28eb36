"""Compiles the plans of some constraints into the one function that takes a step."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

from pytest_fcl.logic.explain.violation import Violation
from pytest_fcl.logic.language.claims import Always, Both, Claim, Condition, Each, If, Plan
from pytest_fcl.logic.language.formula import Window
from pytest_fcl.logic.monitor import rules
from pytest_fcl.logic.monitor.compile.compiler import Compiler
from pytest_fcl.logic.monitor.compile.source import indented
from pytest_fcl.logic.monitor.frame import Lives
from pytest_fcl.logic.monitor.obligations import Obligations, Occurrence, Queue, Terms
from pytest_fcl.logic.monitor.trackers import EveryStep, Site

_STEP = """\
try:
    t = step["values"] if frame.quiet and len(step) == 1 else None
except (LookupError, TypeError):
    t = None
if type(t) is dict:
    frame.values = t
    frame.now = now = frame.now + 1
else:
    frame.enter(step)
    now = frame.now
try:
{work}
    if frame.final:
        {end}()
except BaseException as error:
    frame.fail(error)
    raise
return {collect}() if {found} else []"""


class Program:
    def __init__(self, compiler: Compiler, obligations: Obligations, plans: Sequence[Plan]) -> None:
        self._compiler, self._module, self._obligations = compiler, compiler.module, obligations
        self._operators = compiler.operators
        self.has_failed = False
        self._queues: list[Site[Queue]] = []
        self._inlined: dict[object, list[str]] = {}
        """What stands in the step's function in place of a site's `advance`."""
        checks = [line for plan in plans for line in self._root(plan)]
        self._keepers = list(self._operators.keepers.values())
        self.step = self._step(checks)

    def queued(self) -> Iterator[Occurrence]:
        queues = (queue for site in self._queues for queue in site.trackers.values())
        return chain.from_iterable(queue.occurrences() for queue in queues)

    def standing(self) -> Iterator[tuple[Always, Lives]]:
        for plan, site in self._operators.keepers.items():
            if isinstance(plan, Always) and isinstance(site, Site):
                yield from ((plan, lives) for lives in site.trackers)

    def end(self) -> None:
        self._compiler.frame.end()
        for keeper in self._keepers:
            if isinstance(keeper, Site):
                keeper.close()
        self._operators.web.settle()

    def collect(self) -> list[Violation]:
        found = self._obligations.found.copy()
        self._obligations.found.clear()
        self.has_failed |= bool(found)
        return found

    def _step(self, checks: list[str]) -> Callable[[Any], list[Violation]]:
        """A question is about the steps that its tracker has yet to take.

        So a tracker that leaves out the present step takes it before anything can ask, innermost
        first. The others, and the memories, take it after everything has asked, outermost first.
        """
        name = self._module.name
        early: list[list[str]] = []
        late: list[list[str]] = []
        for keeper in self._keepers:
            advance = f"{name(keeper)}.advance()"
            if isinstance(keeper, Site):
                lines = self._inlined.get(keeper) or [f"if {name(keeper.trackers)}: {advance}"]
                (late if keeper.reach.inclusive else early).append(lines)
            else:
                late.append([advance])
        work = [*chain(*early), *checks, *chain(*reversed(late))]
        if len(self._keepers) > len(self._inlined) or self._compiler.memoizes:
            web = name(self._operators.web)
            work = ["frame.memo.clear()", *work, f"if {web}.loose or {web}.stale or {web}.kept:"]
            work.append(f"    {web}.settle()")
        names = {"end": self.end, "collect": self.collect, "found": self._obligations.found}
        source = _STEP.format(
            work="\n".join(indented(work)), **{key: name(thing) for key, thing in names.items()}
        )
        return self._module.define(["step"], source.splitlines())

    def _root(self, plan: Plan) -> list[str]:
        if isinstance(plan, Always) and plan.reach.inclusive:
            lines = self._write(plan.then, (), "True")
            return lines if plan.reach.final else ["if not frame.final:", *indented(lines)]
        return ["if frame.now == 1:", *indented(self._write(plan, (), "True"))]

    def _write(self, plan: Plan, scope: tuple[str, ...], due: str) -> list[str]:
        """`due` is the code for whether the checks count."""
        call, compiler = self._module.call, self._compiler
        lives = self._module.variables(scope)
        match plan:
            case Claim():
                return self._claim(plan, lives, due)
            case Both():
                return self._write(plan.first, scope, due) + self._write(plan.second, scope, due)
            case If(conditions=[(node, truth)]) if node.waits:
                code = compiler.code(node, "truth")
                code = code if truth else call(rules.negate, code)
                return [self._tentatively(call(rules.both, due, code), plan.then, scope)]
            case If():
                test = " and ".join(map(self._test, plan.conditions))
                return [f"if {test}:", *self._block(plan.then, scope, due)]
            case Each():
                inner, life = (*scope, plan.variable), self._module.variable(plan.variable)
                members = compiler.code(plan.domain)
                if not plan.domain.waits:
                    return [f"for {life} in {members}:", *self._block(plan.then, inner, due)]
                check = self._tentatively(call(rules.both, due, "member"), plan.then, inner)
                return [f"for {life}, member in {members}.items():", f"    {check}"]
            case Always():
                key = self._module.variables(sorted(plan.reach.components))
                inner = tuple(one for one in scope if one in plan.reach.components)
                function = self._module.define(key, self._write(plan.then, inner, "True"))
                site = self._operators.site(plan.reach, EveryStep, function)
                self._operators.keepers[plan] = site
                return [f"{self._module.name(site)}.at({', '.join(key)})"]

    def _block(self, plan: Plan, scope: tuple[str, ...], due: str) -> list[str]:
        lines = self._write(plan, scope, due)
        if any(line.startswith(" " * 32) for line in lines):  # Python limits the depth of blocks
            lives = self._module.variables(scope)
            lines = [self._module.call(self._module.define(["due", *lives], lines), due, *lives)]
        return indented(lines)

    def _tentatively(self, due: str, plan: Plan, scope: tuple[str, ...]) -> str:
        lives, name = self._module.variables(scope), self._module.name
        function = self._module.define(["due", *lives], self._write(plan, scope, "due"))
        return self._module.call(self._obligations.tentatively, due, name(function), *lives)

    def _test(self, condition: Condition) -> str:
        node, truth = condition
        return f"{'' if truth else 'not '}{self._compiler.code(node, 'truth')}"

    def _claim(self, claim: Claim, lives: list[str], due: str) -> list[str]:
        node, call, name = claim.node, self._module.call, self._module.name(claim)
        if not (claim.is_tentative or node.waits):
            failure = call(self._obligations.fail, name, *lives)
            return [f"if {self._test((node, not claim.wanted))}: {failure}"]
        if isinstance(node, Window) and (terms := Terms(claim, node)).can_queue:
            return [self._enqueue(terms, node, lives)]
        return [call(self._obligations.add, name, due, self._compiler.code(node, "truth"), *lives)]

    def _enqueue(self, terms: Terms, node: Window, lives: list[str]) -> str:
        name, body = self._module.name, self._compiler.function(node.body, "truth")
        site = self._operators.site(node.reach, Queue, self._obligations, terms, body)
        self._operators.keepers[terms] = site
        self._queues.append(site)
        if node.body.free:
            key = ", ".join(self._compiler.free(node.body))
            return f"{name(site)}.at({key}).add({', '.join(lives)})"
        # With no components there is only ever one tracker, so its work is written into the step.
        queue, entries = name(site.at()), name(site.at().entries)
        hit = f"{entries}.clear()" if terms.needed == 1 else f"{queue}.hit()"
        self._inlined[site] = [
            f"if {entries}{'' if node.reach.final else ' and not frame.final'}:",
            f"    if {self._compiler.code(node.body, 'truth')}: {hit}",
            f"    elif now > {queue}.safe: {queue}.miss()",
        ]
        if lives or terms.length == math.inf:  # then two obligations can be equal
            return f"{queue}.add({', '.join(lives)})"
        return f"{entries}.append(({queue}.hits, frame.now, ()))"
