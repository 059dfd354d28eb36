"""Watches one run against some constraints."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

from pytest_fcl.errors import TraceError
from pytest_fcl.logic.explain.violation import Violation
from pytest_fcl.logic.language.claims import Always, Claim, unfold
from pytest_fcl.logic.language.formula import Attribute, Formula
from pytest_fcl.logic.language.schema import Schema
from pytest_fcl.logic.monitor.compile.compiler import Compiler
from pytest_fcl.logic.monitor.compile.program import Program
from pytest_fcl.logic.monitor.frame import NO_STEPS, Frame
from pytest_fcl.logic.monitor.obligations import Obligation, Obligations, Occurrence
from pytest_fcl.logic.monitor.outlook import Outlook, between_steps
from pytest_fcl.logic.monitor.story import explain


class Watch:
    step: Callable[[Any], list[Violation]]
    """Take a step in the trace format, and return the violations that it made certain."""

    def __init__(
        self,
        constraints: Sequence[tuple[str, Formula]],
        schema: Schema,
        *,
        hidden: Collection[str] = (),
        strict: bool = True,
        validates: bool = False,
    ) -> None:
        """`hidden` has the paths of attributes that `outlook` must not give away.

        `strict` and `validates` are those of a Frame.
        """
        roots = [(name, part.at_start) for name, formula in constraints for part in formula.parts]
        self._frame = Frame(schema, strict, validates)
        self._compiler = Compiler(self._frame, [root for _, root in roots])
        web = self._compiler.operators.web
        self._obligations = Obligations(self._frame, web, partial(explain, self._compiler))
        self._plans = [unfold(Claim(name, root)) for name, root in roots]
        self._program = Program(self._compiler, self._obligations, self._plans)
        self._secret = {name for name, formula in constraints if _reads(formula, hidden)}
        self.step = self._program.step

    @property
    def holds(self) -> bool:
        """No violation has been found."""
        return not self._program.has_failed

    def finish(self) -> list[Violation]:
        """End the run, and return the violations that this made certain."""
        frame = self._frame
        frame.require_sound()
        if not frame.now:
            raise TraceError(NO_STEPS)
        if not frame.ended:
            frame.release()
            try:
                self._program.end()
            except BaseException as error:
                frame.fail(error)
                raise
        return self._program.collect()

    @property
    def obligations(self) -> list[Obligation]:
        """What the steps so far leave open, oldest first."""
        return [between_steps(occurrence, self._frame.now) for occurrence in self._open()]

    def outlook(self, state: Any, step_limit: int | None = None) -> list[Obligation]:
        """What the coming assignment can help with. `state` is its step, without ensembles."""
        with self._frame.preview(state):
            ahead = Outlook(self._compiler, step_limit)
            occurrences = chain(self._open(), self._arising(ahead))
            visible = (
                occurrence
                for occurrence in occurrences
                if occurrence.claim.constraint not in self._secret
            )
            distinct: dict[object, Obligation] = {}
            for one in filter(None, map(ahead.obligation, visible)):
                key = one.constraint, one.component, one.needed, one.times, one.deadline
                distinct.setdefault(key, one)
            return list(distinct.values())

    def _open(self) -> list[Occurrence]:
        return sorted(
            chain(self._program.queued(), self._obligations.occurrences()), key=lambda c: c.step
        )

    def _arising(self, outlook: Outlook) -> Iterator[Occurrence]:
        for plan in self._plans:
            if self._frame.now == 1 or (isinstance(plan, Always) and plan.reach.inclusive):
                yield from outlook.arising(plan, {})
        for always, lives in self._program.standing():
            yield from outlook.standing(always, lives)


def _reads(formula: Formula, hidden: Collection[str]) -> bool:
    paths = (f"{node.path}." for node in formula.walk() if isinstance(node, Attribute))
    return any(path.startswith(f"{secret}.") for path in paths for secret in hidden)
