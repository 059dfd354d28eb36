"""Watches a run as it goes, and lets a fallback AM decide the steps that the AM must not.

`Manager` and the adaptation loop both go through here, so what was verified is what runs.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct
from msgspec.structs import asdict

from pytest_fcl.adaptation.controller import Decision, FaultLog, Question, RestartingAm
from pytest_fcl.adaptation.observer import Observation, Observer
from pytest_fcl.adaptation.run import Fault
from pytest_fcl.logic.explain.violation import Violation
from pytest_fcl.spec.specification import Architecture, Constraint

if TYPE_CHECKING:
    from pytest_fcl.logic.monitor.watch import Watch


class Fallback(Struct, frozen=True, kw_only=True):
    """Why the fallback AM was asked in a step, and how it did."""

    step: int
    faults: list[Fault]
    """The AM's."""
    violations: list[Violation]
    """Those that the AM's assignment would have made certain."""
    helped: bool
    """The fallback's assignment has no fault, and makes no violation certain."""
    own_faults: list[Fault]
    """The fallback's. If it has any, the AM's assignment stands after all."""

    def __str__(self) -> str:
        broken = dict.fromkeys(violation.constraint for violation in self.violations)
        lines = [f"In step {self.step}, the fallback was asked."]
        lines += [fault.message for fault in self.faults]
        lines += [f"The AM's assignment would break: {sentence}" for sentence in broken]
        if not self.helped:
            lines.append("The fallback did no better.")
        return "\n".join([*lines, *(fault.message for fault in self.own_faults)])


class Ruling(NamedTuple):
    decision: Decision
    """The one that stands."""
    violations: list[Violation]
    """Those that the step made certain."""
    fallback: Fallback | None = None

    @property
    def is_by_fallback(self) -> bool:
        return bool(self.fallback and not self.fallback.own_faults)


class Guard:
    """Guards one run. With no constraint to watch, it does not even load the monitor."""

    def __init__(
        self,
        architecture: Architecture,
        watched: Sequence[Constraint],
        observer: Observer,
        fallback: RestartingAm | None,
    ) -> None:
        self._architecture, self._watched = architecture, watched
        self._observer, self._fallback = observer, fallback
        self._binding = {one.sentence for one in watched if one.binds_every_run}
        self.watch = self._make_watch() if watched else None
        self._trial = self._make_watch() if fallback and self._binding else None
        """A second watch, on which the AM's assignment is tried first.

        Taking each step twice costs less than saving the state before each. The state is copied
        only after the two watches have taken different assignments.
        """
        self._is_trial_stale = False

    def _make_watch(self) -> Watch:
        from pytest_fcl.logic.monitor.watch import Watch

        formulas = [(one.sentence, one.formula) for one in self._watched]
        return Watch(formulas, self._architecture.schema, hidden=self._architecture.hidden)

    def save(self) -> bytes:
        return self.watch.save() if self.watch else b""

    def restore(self, saved: bytes) -> None:
        if self.watch:
            self.watch.restore(saved)
            self._is_trial_stale = True

    def obligations(self, observation: Observation) -> list[dict[str, Any]] | None:
        """For the AM, if its architecture asks for them."""
        if not self.watch or not self._architecture.interface.sees_obligations:
            return None
        return [asdict(one) for one in self.watch.outlook(observation.step, observation.step_limit)]

    def binds(self, violation: Violation) -> bool:
        """Whether it alone would make an AM not valid."""
        return violation.constraint in self._binding and not violation.unreadable

    def rule(self, question: Question, decision: Decision, log: FaultLog) -> Ruling:
        """Complete the step. `log` has the faults of the AM's `decision`."""
        observation = question.observation
        if self._fallback:
            faults = log.faults
            violations = [] if faults else self._try(observation)
            if faults or violations:
                self._is_trial_stale = True
                return self._fall_back(question, decision, log, violations)
        ruling = Ruling(decision, self._take(observation))
        self._is_trial_stale = False
        return ruling

    def _try(self, observation: Observation) -> list[Violation]:
        if not self._trial:
            return []
        if self._is_trial_stale:
            self._trial.restore(self.save())
        self._is_trial_stale = True  # until the watch has taken the same step
        return self._avoidable(self._trial, self._trial.step(observation.step))

    def _fall_back(
        self, question: Question, decision: Decision, log: FaultLog, averted: list[Violation]
    ) -> Ruling:
        assert self._fallback
        observation, own_log = question.observation, FaultLog(lengths=log.lengths)
        self._observer.enter(observation, [])
        second_opinion = self._fallback.answer(question, own_log)
        if own_log.faults:
            self._observer.enter(observation, decision.assignments)
        else:
            # Its lines are not the AM's, so none can be blamed.
            decision = second_opinion._replace(lines=dict.fromkeys(second_opinion.lines, 0))
        violations = self._take(observation)
        still_broken = self._avoidable(self.watch, violations) if self.watch else []
        fallback = Fallback(
            step=question.step,
            faults=log.faults,
            violations=averted,
            helped=not own_log.faults and not still_broken,
            own_faults=own_log.faults,
        )
        return Ruling(decision, violations, fallback)

    def _take(self, observation: Observation) -> list[Violation]:
        return self.watch.step(observation.step) if self.watch else []

    def _avoidable(self, watch: Watch, violations: list[Violation]) -> list[Violation]:
        return [one for one in violations if self.binds(one) and watch.is_avoidable(one)]
