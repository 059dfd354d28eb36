"""Watches one run against some constraints."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache, cached_property, partial
from hashlib import blake2b
from itertools import chain
from typing import Any

from pytest_fcl.errors import FclError, TraceError
from pytest_fcl.logic.explain.violation import Violation
from pytest_fcl.logic.language.claims import Always, plans_of
from pytest_fcl.logic.language.formula import Attribute, Formula, Window
from pytest_fcl.logic.language.schema import Schema
from pytest_fcl.logic.language.values import timeless
from pytest_fcl.logic.monitor.compile.compiler import Compiler
from pytest_fcl.logic.monitor.compile.step_function import Program, StepFunction
from pytest_fcl.logic.monitor.frame import Frame
from pytest_fcl.logic.monitor.obligations import Obligation, Obligations, Occurrence
from pytest_fcl.logic.monitor.outlook import Outlook, between_steps
from pytest_fcl.logic.monitor.rules import RULES
from pytest_fcl.logic.monitor.saving import Saver
from pytest_fcl.logic.monitor.scene import explain
from pytest_fcl.logic.trace.validation import NO_STEPS, never_listed


class Watch:
    step: StepFunction
    """Take a step in the trace format, and return the violations that it made certain."""

    def __init__(
        self,
        constraints: Sequence[tuple[str, Formula]],
        schema: Schema,
        *,
        hidden: Collection[str] = (),
        strict: bool = True,
    ) -> None:
        """`hidden` has the paths of attributes that `outlook` must not give away.

        If it is `strict`, the schema was declared, and steps are held to it.
        """
        self._constraints = constraints
        self._make = partial(Watch, constraints, schema, hidden=hidden, strict=strict)
        roots = [part.at_start for _, formula in constraints for part in formula.parts]
        self._frame = Frame(schema, strict)
        clocks = (timeless(formula.clock) for _, formula in constraints if formula.clock)
        self._frame.if_timeless = next(clocks, None)
        self._compiler = Compiler(self._frame, roots)
        operators, explainer = self._compiler.operators, partial(explain, self._compiler)
        self._obligations = Obligations(self._frame, operators.web, explainer)
        self._obligations.sentences = {name for name, one in constraints if name != one.text}
        self._plans = [plan for one in constraints for plan in plans_of(*one)]
        self._program = Program(self._compiler, self._obligations, self._plans)
        self._secret = {name for name, formula in constraints if _reads(formula, hidden)}
        constants = [schema, operators, explainer, *RULES, *self._compiler.module.things]
        self._shape = len(self._program.holders), len(constants)
        self._saver = Saver(self._program.holders, constants)
        self.step = self._program.step

    @property
    def step_values(self) -> StepFunction:
        """Like `step`, for a step that is given as its signals alone."""
        return self._program.step_values

    def save(self) -> bytes:
        """All that it has learnt from the steps so far."""
        self._frame.release()
        self._obligations.collected = []
        return self._fingerprint + self._saver.save()

    def restore(self, saved: bytes) -> None:
        """Go on from where a Watch of the same constraints and schema was saved."""
        if not saved.startswith(self._fingerprint):
            raise FclError("It was saved with other constraints, or by another version.")
        self._saver.restore(saved.removeprefix(self._fingerprint))

    @cached_property
    def _fingerprint(self) -> bytes:
        """A saved state fits only the same version, constraints and schema. Layout may differ."""
        nodes = [
            (name, formula.share, [node.text for node in formula.walk()])
            for name, formula in self._constraints
        ]
        meaning = _version(), self._shape, nodes, self._frame.schema
        return blake2b(ascii(meaning).encode(), digest_size=16).digest()

    def __reduce__(self) -> tuple[Any, ...]:
        return self._make, (), self.save()

    __setstate__ = restore

    @property
    def holds(self) -> bool:
        """No violation has been found."""
        return not self._obligations.has_failed

    def require_fit(self, state: Any) -> None:
        """Raises TraceError if the next step cannot have this state."""
        with self._frame.preview(state):
            pass

    def is_avoidable(self, violation: Violation) -> bool:
        """Whether the last step's assignment may have had a part in one of its violations."""
        occurrence = next(one for one, found in self._obligations.collected if found is violation)
        claim, node = occurrence.claim, occurrence.claim.node
        if any(life.last for life in occurrence.key(node.free)):
            return False
        if occurrence.step == self._frame.now or claim.is_tentative:
            conditions = [
                *(guard for guard, _ in claim.guards),
                *(one.domain for one in claim.binders),
            ]
            return any(part.names_ensemble for part in (node, *conditions))
        if isinstance(node, Window) and node.reach.interval and node.reach.interval.timed:
            # A deadline in seconds is missed because the time has passed, whatever is assigned.
            is_deadline = claim.wanted != node.asks_for_all and not node.body.waits
            return node.names_ensemble and not is_deadline
        return node.names_ensemble

    def require_listed(self) -> None:
        """Raises TraceError if no step so far has listed a set that a constraint reads."""
        frame = self._frame
        has_all = frame.has_ensembles and frame.seen_sets.issuperset(frame.schema.components)
        if has_all or not frame.now:
            return
        for _, formula in self._constraints:
            problem = never_listed(formula, frame.seen_sets, frame.has_ensembles)
            if problem:
                raise TraceError(problem)

    def finish(self, final_step: dict[str, Any] | None = None) -> list[Violation]:
        """End the run, and return the violations that this made certain."""
        if final_step is not None:
            return self.step(final_step | {"final": True})
        frame = self._frame
        frame.require_sound()
        if not frame.now:
            raise TraceError(NO_STEPS)
        if not frame.ended:
            frame.release()
            try:
                self._program.end()
            except BaseException:
                frame.fail()
                raise
        return self._obligations.collect()

    @property
    def obligations(self) -> list[Obligation]:
        """What the steps so far leave open, oldest first."""
        return [between_steps(one, self._frame) for one in self._open(self._frame.now)]

    def outlook(self, state: Any, step_limit: int | None = None) -> list[Obligation]:
        """What the coming assignment can help with. `state` is its step, without ensembles."""
        with self._frame.preview(state):
            ahead = Outlook(self._compiler, step_limit)
            occurrences = chain(self._open(self._frame.now - 1), self._arising(ahead))
            visible = (
                occurrence
                for occurrence in occurrences
                if occurrence.claim.constraint not in self._secret
            )
            distinct: dict[object, Obligation] = {}
            for one in filter(None, map(ahead.obligation, visible)):
                key = one.constraint, one.component, one.needed, one.times, one.deadline
                distinct.setdefault((*key, one.seconds_left), one)
            return list(distinct.values())

    def _open(self, latest_step: int) -> list[Occurrence]:
        occurrences = chain(self._program.queued(latest_step), self._obligations.occurrences())
        return sorted(occurrences, key=lambda one: one.step)

    def _arising(self, outlook: Outlook) -> Iterator[Occurrence]:
        for plan in self._plans:
            if self._frame.now == 1 or (isinstance(plan, Always) and plan.reach.inclusive):
                yield from outlook.arising(plan, {})
        for always, lives in self._program.standing():
            yield from outlook.standing(always, lives)


@cache
def _version() -> str:
    from importlib.metadata import version

    return version("pytest-fcl")


def _reads(formula: Formula, hidden: Collection[str]) -> bool:
    paths = (f"{node.path}." for node in formula.walk() if isinstance(node, Attribute))
    return any(path.startswith(f"{secret}.") for path in paths for secret in hidden)
