"""Compiles the plans of some constraints into the one function that takes a step."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

from pytest_fcl.logic.explain.violation import Violation
from pytest_fcl.logic.language.claims import Always, Both, Claim, Condition, Each, If, Plan
from pytest_fcl.logic.language.formula import Connective, Node, Reach
from pytest_fcl.logic.monitor import rules
from pytest_fcl.logic.monitor.compile.compiler import Compiler
from pytest_fcl.logic.monitor.compile.queue_code import (
    HAS_TIME,
    terms_of,
    terms_with_grace,
    write_add,
    write_take,
)
from pytest_fcl.logic.monitor.compile.source import indented, rarely
from pytest_fcl.logic.monitor.frame import Lives
from pytest_fcl.logic.monitor.obligations import Obligations, Occurrence
from pytest_fcl.logic.monitor.pending import current, insist
from pytest_fcl.logic.monitor.queues import InvariantQueue, Queue, Terms, TimedQueue
from pytest_fcl.logic.monitor.trackers import EveryStep, Site

StepFunction = Callable[[Any], list[Violation]]

_ENTER_STEP = """\
try:
    if len(step) != 1 or (signals := step["values"]).__class__ is not routine_type:
        {enter}(step)
        signals = values
    else:
        values = signals
        now += 1
except (LookupError, TypeError):
    {enter}(step)
    signals = values"""
_ENTER_VALUES = """\
if signals.__class__ is not routine_type:
    {enter}(dict(values=signals))
    signals = values
else:
    values = signals
    now += 1"""
_JUDGE = """\
try:
{work}
    if routine_type is not None:
        return []
    return {conclude}()
except BaseException:
    {fail}()
    raise"""
"""A step that has only signals and causes no violation needs neither `enter` nor `conclude`."""

_DEEPEST_INDENT = " " * 32
"""Python limits the depth of blocks."""


class Program:
    def __init__(self, compiler: Compiler, obligations: Obligations, plans: Sequence[Plan]) -> None:
        self._compiler, self._module, self._obligations = compiler, compiler.module, obligations
        self._operators = compiler.operators
        self._queues: list[Site[Queue | TimedQueue]] = []
        checks = [line for plan in plans for line in self._root(plan)]
        self._keepers = list(self._operators.keepers.values())
        self._work = self._in_order(checks)
        self.step = self._define("step", _ENTER_STEP, self._work)
        queues = [queue for site in self._queues for queue in site.trackers.values()]
        self.holders = [compiler.frame, self._operators.web, obligations, *self._keepers, *queues]
        """The objects that the compiled code names and changes."""

    @cached_property
    def step_values(self) -> StepFunction:
        """The same function, for a step that is given as its signals alone."""
        work = [line.replace(HAS_TIME, "False") for line in self._work]
        return self._define("signals", _ENTER_VALUES, work)

    def queued(self, after: int) -> Iterator[Occurrence]:
        queues = (queue for site in self._queues for queue in site.trackers.values())
        return chain.from_iterable(queue.occurrences(after) for queue in queues)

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
        self._obligations.judge_shares()

    def _conclude(self) -> list[Violation]:
        """Ends a step that has a violation, or is the final state."""
        if self._compiler.frame.final:
            self.end()
        return self._obligations.collect()

    def _in_order(self, checks: list[str]) -> list[str]:
        """A look-ahead counts the steps that its tracker takes after it was opened.

        So a tracker whose look-aheads leave out their own step runs before the checks, innermost
        first. The other trackers, and the memories, run after the checks, outermost first.
        """
        name, inlined = self._module.name, self._operators.inlined
        early: list[str] = []
        late: list[str] = []
        for keeper in self._keepers:
            advance = f"{name(keeper)}.advance()"
            if isinstance(keeper, Site):
                advance = f"if {name(keeper)}.trackers: {advance}"
            lines = inlined.get(keeper, [advance])
            if isinstance(keeper, Site) and not keeper.reach.inclusive:
                early += lines
            else:
                late = lines + late
        work = [*early, *checks, *late]
        if len(self._keepers) > len(inlined) or self._compiler.memoizes:
            web = name(self._operators.web)
            settle = f"if {web}.loose or {web}.stale or {web}.kept: {web}.settle()"
            work = ["frame.memo.clear()", *work, settle]
        return work

    def _define(self, parameter: str, entry: str, lines: list[str]) -> StepFunction:
        name, frame = self._module.name, self._compiler.frame
        work = "\n".join(indented(lines))
        source = f"nonlocal now, values\n{entry}\n{_JUDGE}".format(
            work=work.replace("values[", "signals["),  # A local variable is faster to read.
            enter=rarely(name(frame.enter)),
            conclude=rarely(name(self._conclude)),
            fail=rarely(name(frame.fail)),
        )
        return self._module.define([parameter], source.splitlines())

    def _root(self, plan: Plan) -> list[str]:
        if isinstance(plan, Always) and plan.reach.inclusive:
            lines = self._attempt(plan.then, (), "True")
            return _within_reach(plan.reach, lines)
        return ["if now == 1:", *indented(self._attempt(plan, (), "True"))]

    def _attempt(self, plan: Plan, scope: tuple[str, ...], due: str) -> list[str]:
        """A value that cannot be read is reported, and the other claims and components go on."""
        lives = self._module.variables(scope)
        claim = self._module.name(_first_claim(plan))
        report = self._module.call(self._obligations.add, claim, due, "error", *lives)
        return self._module.attempt(self._block(plan, scope, due), [report])

    def _write(self, plan: Plan, scope: tuple[str, ...], due: str) -> list[str]:
        """`due` is the code for whether the claims count."""
        compiler = self._compiler
        match plan:
            case Claim():
                return self._claim(plan, self._module.variables(scope), due)
            case Both():
                return self._attempt(plan.first, scope, due) + self._write(plan.second, scope, due)
            case If(conditions=[(node, truth)]) if node.waits:
                return self._once_known(node, truth, plan.then, scope, due)
            case If():
                test = " and ".join(map(self._test, plan.conditions))
                return [f"if {test}:", *indented(self._block(plan.then, scope, due))]
            case Each():
                inner, life = (*scope, plan.variable), self._module.variable(plan.variable)
                members = compiler.code(plan.domain)
                if plan.domain.waits:
                    lines = self._tentatively(due, "member", plan.then, inner)
                    return [f"for {life}, member in {members}.items():", *indented(lines)]
                lines = self._attempt(plan.then, inner, due)
                return [f"for {life} in {members}:", *indented(lines)]
            case Always():
                return [self._every_step(plan, scope)]

    def _once_known(
        self, node: Node, truth: bool, plan: Plan, scope: tuple[str, ...], due: str
    ) -> list[str]:
        """The plan counts only if the node, which later steps decide, has this truth."""
        is_conjunction = truth and isinstance(node, Connective) and node.operator == "and"
        if is_conjunction and not node.children[0].waits:
            known, waiting = node.children
            lines = self._once_known(waiting, truth, plan, scope, due)
            return [f"if {self._test((known, True))}:", *indented(lines)]
        is_only_proviso = truth and due == "True"
        if is_only_proviso and isinstance(plan, Claim):
            terms = terms_with_grace(plan, node)
            if terms:
                return self._enqueue(terms, self._module.variables(scope))
        condition = self._compiler.code(node, "truth")
        if not truth:
            condition = self._module.call(rules.negate, condition)
        return self._tentatively(due, condition, plan, scope)

    def _every_step(self, plan: Always, scope: tuple[str, ...]) -> str:
        key = ", ".join(self._module.variables(sorted(plan.reach.components)))
        inner = tuple(one for one in scope if one in plan.reach.components)
        checks = self._attempt(plan.then, inner, "True")
        site = self._operators.keepers[plan] = self._operators.site(plan.reach, EveryStep)
        name = self._module.name(site)
        self._operators.inlined[site] = [
            f"if frame.removals or frame.final: {name}.close_ended()",
            f"for [{key}] in {name}.trackers:",
            *indented(checks),
        ]
        return f"{name}.at({key})"

    def _block(self, plan: Plan, scope: tuple[str, ...], due: str) -> list[str]:
        lines = self._write(plan, scope, due)
        if any(line.startswith(_DEEPEST_INDENT) for line in lines):
            lives = self._module.variables(scope)
            lines = [self._module.call(self._module.define(["due", *lives], lines), due, *lives)]
        return lines

    def _tentatively(
        self, due: str, condition: str, plan: Plan, scope: tuple[str, ...]
    ) -> list[str]:
        """Checks whose outcome counts only if the condition, too, turns out to be true."""
        lives, call = self._module.variables(scope), self._module.call
        check = self._module.define(["due", *lives], self._attempt(plan, scope, "due"))
        if due == "True":
            now_due = call(current, "t")
        else:
            now_due = call(rules.both, due, "t")
        return [
            f"if (t := {condition}) is not False and (t := {call(insist, now_due)}) is not False:",
            f"    {call(check, 't', *lives)}",
        ]

    def _test(self, condition: Condition) -> str:
        node, truth = condition
        if truth:
            return self._compiler.trigger(node)
        return f"not {self._compiler.code(node, 'truth')}"

    def _claim(self, claim: Claim, lives: list[str], due: str) -> list[str]:
        node, call, name = claim.node, self._module.call, self._module.name(claim)
        if not (claim.is_tentative or claim.share or node.waits):
            failure = rarely(call(self._obligations.fail, name, *lives))
            return [f"if {self._test((node, not claim.wanted))}: {failure}"]
        terms = terms_of(claim)
        if terms and not claim.is_tentative:
            return self._enqueue(terms, lives)
        return [call(self._obligations.add, name, due, self._compiler.code(node, "truth"), *lives)]

    def _enqueue(self, terms: Terms, lives: list[str]) -> list[str]:
        name, reach = self._module.name, terms.node.reach
        key = self._module.variables(sorted(reach.components))
        lines = write_take(self._compiler, terms, "queue")
        take = self._module.define(["queue", *key], lines)
        kind: Callable[..., Queue | TimedQueue] = Queue
        if terms.is_timed:
            kind = TimedQueue
        elif terms.is_invariant:
            kind = InvariantQueue
        site = self._operators.site(reach, kind, self._obligations, terms, take)
        self._operators.keepers[terms] = site
        self._queues.append(site)
        name(terms)  # so that a saved queue refers to them, and holds no copy
        if key:
            return [f"{name(site)}.at({', '.join(key)}).add({', '.join(lives)})"]
        # With no components there is only ever one tracker, so its work is written into the step.
        queue = name(site.at())
        lines = write_take(self._compiler, terms, queue)
        self._operators.inlined[site] = _within_reach(reach, lines)
        return write_add(self._module, terms, queue, lives)


def _within_reach(reach: Reach, lines: list[str]) -> list[str]:
    if reach.final:
        return lines
    return ["if not frame.final:", *indented(lines)]


def _first_claim(plan: Plan) -> Claim:
    while not isinstance(plan, Claim):
        plan = plan.first if isinstance(plan, Both) else plan.then
    return plan
