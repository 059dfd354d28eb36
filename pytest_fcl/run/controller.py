"""Turns each state into one checked assignment. Verification and `Manager` both go through here."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from pytest_fcl import limits
from pytest_fcl.errors import Mistake, SimulatorError, SpecError, TraceError, printable
from pytest_fcl.logic.online.pointwise import compile_condition
from pytest_fcl.run.am_file import AmFile
from pytest_fcl.run.briefing import make_briefing
from pytest_fcl.run.failures import word_failure
from pytest_fcl.run.generic import Accuser, Call, check_call
from pytest_fcl.run.host import Host, LocalHost
from pytest_fcl.run.messages import Failure, Reply
from pytest_fcl.run.observer import Observation, Observer
from pytest_fcl.run.record import Fault, Id
from pytest_fcl.run.seeds import derive_seed
from pytest_fcl.run.simulator import Assignment
from pytest_fcl.run.watching import Watcher
from pytest_fcl.run.worker_host import WorkerHost
from pytest_fcl.spec.model import Architecture, PeriodicAssignment

_MOST_FAULTS = 20
_MOST_MISSING_NAMES = 20


@dataclass(frozen=True)
class Settings:
    timeout: float = limits.AM_CALL_SECONDS
    """For one call of the AM."""
    in_process: bool = False
    measure_arcs: bool = False
    """Only the worker measures them."""
    stop_early: bool = False


@dataclass
class Findings:
    """The generic faults, with repeats merged, and the names that the AM missed."""

    faults: dict[tuple[str, str, int], Fault] = field(default_factory=dict)
    missing_names: dict[str, None] = field(default_factory=dict)
    fatal: Fault | None = None
    """After this, the AM must be loaded again."""

    def listed(self) -> list[Fault]:
        return [*self.faults.values(), *([self.fatal] if self.fatal else [])]


class Controller:
    def __init__(self, architecture: Architecture, am: AmFile, settings: Settings) -> None:
        self.observer = Observer(architecture)
        self._architecture, self._am, self._timeout = architecture, am, settings.timeout
        self._askers = [_asker(assignment) for assignment in architecture.assignments]
        briefing = make_briefing(architecture, am)
        self.host: Host = (
            LocalHost(briefing, am)
            if settings.in_process
            else WorkerHost(briefing, settings.timeout, settings.measure_arcs)
        )

    def load(self, seed: int, findings: Findings) -> None:
        if self._am.unreadable:
            reply = Reply(failure=Failure("encoding", self._am.unreadable))
        else:
            reply = self.host.load(derive_seed("am", seed))
        self._note(reply, None, findings)

    def decide(
        self, observation: Observation, step: int, watcher: Watcher, findings: Findings
    ) -> tuple[list[Assignment], dict[str, int]]:
        """The assignments that stand, and their lines. They are written into the step too."""
        calls = [ask(observation) for ask in self._askers]
        if len(calls) > 1:
            _refuse_overlap(calls)
        questions = [(call.assignment.method, call.ids, list(call.groups)) for call in calls]
        reply = self.host.step(
            (step, observation.shown, questions, watcher.obligations(observation))
        )
        if not reply.failure and len(reply.made) != len(calls):
            reply = Reply(failure=Failure("garbled"))
        assignments, lines, objects = [], {}, observation.objects
        ensembles: dict[str, Any] = {}
        for call, made in zip(calls, reply.made, strict=False):
            standing, breaches = check_call(call, made)
            groups = call.groups
            for component, group, line in standing:
                ensemble, instance = groups[group]
                lines[str(component)] = line
                if instance is None:
                    assignments.append(Assignment(objects[component], ensemble))
                    ensembles.setdefault(ensemble, []).append(component)
                else:
                    assignments.append(Assignment(objects[component], ensemble, objects[instance]))
                    instances = ensembles.setdefault(ensemble, {})
                    instances.setdefault(str(instance), []).append(component)
            for breach in breaches:
                key = breach.code, call.assignment.method, breach.made[2]
                if known := findings.faults.get(key):
                    findings.faults[key] = replace(known, count=known.count + 1)
                elif sum(other[0] == breach.code for other in findings.faults) < _MOST_FAULTS:
                    accuser = Accuser(self._architecture, self._am, observation, calls, step)
                    findings.faults[key] = accuser.fault(breach)
        observation.step["ensembles"] = ensembles
        watcher.note(observation.step)
        if reply.failure or reply.missing:
            self._note(reply, step, findings)
        return assignments, lines

    def _note(self, reply: Reply, step: int | None, findings: Findings) -> None:
        room = _MOST_MISSING_NAMES - len(findings.missing_names)
        findings.missing_names.update(
            (printable(name[:100]), None) for name in reply.missing[:room]
        )
        if reply.failure:
            findings.fatal = word_failure(
                reply.failure, step, self._am, self._architecture, self._timeout
            )


def _asker(assignment: PeriodicAssignment) -> Callable[[Observation], Call]:
    holds = compile_condition(assignment.condition) if assignment.condition else None
    keys = [one.set_name for one in assignment.types]
    fixed = None if any(one.per for one in assignment.ensembles) else _groups(assignment, {})

    def ask(observation: Observation) -> Call:
        listed = observation.listed
        try:
            ids = [one["id"] for key in keys for one in listed[key] if not holds or holds(one)]
        except TraceError as error:
            problem = f"The condition of `{assignment.method}` cannot be read: {error}"
            raise SimulatorError(problem) from None
        return Call(assignment, ids, fixed or _groups(assignment, observation.step["components"]))

    return ask


def _groups(
    assignment: PeriodicAssignment, sets: dict[str, list[dict[str, Any]]]
) -> dict[str, tuple[str, Id | None]]:
    groups: dict[str, tuple[str, Id | None]] = {}
    for ensemble in assignment.ensembles:
        instances = [one["id"] for one in sets[ensemble.per.set_name]] if ensemble.per else [None]
        for instance in instances:
            name = ensemble.group if instance is None else f"{ensemble.group} {instance}"
            if name in groups:
                raise SimulatorError(
                    f'Two groups of `{assignment.method}` are both named "{name}". '
                    "Give that component another id."
                )
            groups[name] = ensemble.name, instance
    return groups


def _refuse_overlap(calls: list[Call]) -> None:
    """A component is in one ensemble at a time, so no AM could answer two calls for it."""
    ids = [one for call in calls for one in call.ids]
    if len(set(ids)) < len(ids):
        twice = Counter(ids).most_common(1)[0][0]
        first, second = [call.assignment for call in calls if twice in call.ids][:2]
        problem = (
            f"Both `{first.method}` and `{second.method}` would assign {twice} in one step. "
            "Give them conditions that exclude each other."
        )
        raise SpecError(Mistake(second.span, problem))
