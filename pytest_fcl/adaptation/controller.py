"""Turns each state into one checked assignment. Verification and `Manager` both go through here."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec.structs import replace

from pytest_fcl import limits
from pytest_fcl.adaptation.calls import Call, call_maker, refuse_overlap, refuse_unsendable_ids
from pytest_fcl.adaptation.case import Spoil
from pytest_fcl.adaptation.chance import derive_seed
from pytest_fcl.adaptation.failures import word_failure
from pytest_fcl.adaptation.generic import Accuser, Breach, check_call
from pytest_fcl.adaptation.observer import Observation, Observer, records_of
from pytest_fcl.adaptation.protocol import Assignment
from pytest_fcl.adaptation.run import Fault
from pytest_fcl.am.briefing import make_briefing
from pytest_fcl.am.file import AmFile
from pytest_fcl.am.host import Host, LocalHost
from pytest_fcl.am.messages import Failure, Reply, Tracing
from pytest_fcl.am.worker_host import WorkerHost
from pytest_fcl.errors import FclError, printable
from pytest_fcl.spec.specification import Architecture

_MOST_FAULTS = 20
_MOST_MISSING_NAMES = 20


@dataclass(frozen=True)
class Settings:
    timeout: float = limits.AM_CALL_SECONDS
    """For one call of the AM."""
    refuses_slow: bool = False
    """Whether a run's CPU time is limited, to that of one call and a little for each step."""
    in_process: bool = False
    measure_arcs: bool = False
    measure_conditions: bool = False
    """The arcs also tell the parts of a line such as `a and b` apart."""
    traced_turns: int | None = limits.AM_TRACED_TURNS
    """None if coverage was asked for, whatever it costs."""
    stop_early: bool = False
    fallback: AmFile | None = None
    """It decides the steps in which the AM fails, or would make a violation certain."""


class AmError(FclError):
    """An AM broke a generic constraint."""

    def __init__(self, faults: list[Fault], assignments: list[Assignment]) -> None:
        super().__init__(faults, assignments)
        self.faults = faults
        self.assignments = assignments
        """Those of this step that stand."""

    def __str__(self) -> str:
        return "\n".join(fault.message for fault in self.faults)


@dataclass
class FaultLog:
    """The generic faults of a run, and the names that the AM missed."""

    missing_names: dict[str, None] = field(default_factory=dict)
    fatal: Fault | None = None
    """After this, the AM must be loaded again."""
    lengths: dict[str, int] = field(default_factory=dict)
    """Of the vector parameters so far, to which later ones are held."""
    _breaches: dict[tuple[str, str, int], Fault] = field(default_factory=dict)

    @property
    def faults(self) -> list[Fault]:
        faults = list(self._breaches.values())
        if self.fatal:
            faults.append(self.fatal)
        return faults

    def extend(self, faults: list[Fault]) -> None:
        """Take in faults that were logged apart."""
        for fault in faults:
            self._breaches.setdefault((fault.code, fault.message, 0), fault)

    def add(self, breach: Breach, accuser: Accuser) -> None:
        """Those of one kind, method and line are one fault."""
        key = breach.code, breach.call.assignment.method, breach.made[2]
        known = self._breaches.get(key)
        if known:
            self._breaches[key] = replace(known, count=known.count + 1)
        elif sum(code == breach.code for code, _, _ in self._breaches) < _MOST_FAULTS:
            self._breaches[key] = accuser.fault(breach)


class Question(NamedTuple):
    """What the AM is asked in one step of one run."""

    observation: Observation
    step: int
    calls: list[Call]
    request: tuple[Any, ...]
    """The same as plain data, for the host."""


class Decision(NamedTuple):
    assignments: list[Assignment]
    """Those that stand, in the order made."""
    lines: dict[str, int]


class Controller:
    def __init__(
        self, architecture: Architecture, am: AmFile, settings: Settings, may_share: bool = False
    ) -> None:
        """With `may_share`, the host may serve many runs in one process, and raise
        InterferenceError."""
        self.observer = Observer(architecture)
        self._architecture, self._am, self._timeout = architecture, am, settings.timeout
        self._call_makers = [call_maker(assignment) for assignment in architecture.assignments]
        briefing = make_briefing(architecture, am)
        briefing["measure_conditions"] = settings.measure_conditions
        briefing["traced_turns"] = settings.traced_turns
        if settings.refuses_slow:
            at_first = max(settings.timeout, limits.AM_CALL_SECONDS)
            briefing["cpu_budget"] = at_first, limits.AM_STEP_MILLISECONDS / 1000
        self.host: Host
        if settings.in_process:
            self.host = LocalHost(briefing, am, may_share)
        else:
            self.host = WorkerHost(briefing, settings.timeout, may_share)

    def load_lanes(self, seeds: list[int], logs: list[FaultLog], tracing: Tracing) -> None:
        if self._am.unreadable:
            replies = [Reply(failure=Failure("encoding", self._am.unreadable))] * len(seeds)
        else:
            replies = self.host.load([derive_seed("am", seed) for seed in seeds], tracing)
        for reply, log in zip(replies, logs, strict=True):
            self._note(reply, None, log)

    def ask(
        self, lane: int, observation: Observation, step: int, obligations: list[Any] | None
    ) -> Question:
        calls = [make(observation, step) for make in self._call_makers]
        if len(calls) > 1:
            refuse_overlap(calls)
        asked = [(call.assignment.method, call.ids, list(call.groups)) for call in calls]
        request = lane, step, observation.shown, asked, obligations
        return Question(observation, step, calls, request)

    def take(
        self,
        question: Question,
        reply: Reply,
        log: FaultLog,
        spoil: Spoil | None = None,
    ) -> Decision:
        """Check the AM's reply, and complete the observation's step with the ensembles."""
        observation, step, calls, _ = question
        if not reply.failure and len(reply.made) != len(calls):
            reply = Reply(failure=Failure("garbled"))
        if reply.failure and reply.failure.code == "garbled":
            refuse_unsendable_ids(observation)
        decision = Decision([], {})
        observation.step["ensembles"] = {}
        for call, made in zip(calls, reply.made, strict=False):
            standing, breaches = check_call(call, made, log.lengths)
            if spoil:
                standing = spoil(call, standing, step)
            _enter(standing, call, observation, decision)
            if breaches:
                accuser = Accuser(self._architecture, self._am, observation, calls, step)
                for breach in breaches:
                    log.add(breach, accuser)
        if reply.failure or reply.missing:
            self._note(reply, step, log)
        return decision

    def _note(self, reply: Reply, step: int | None, log: FaultLog) -> None:
        room = _MOST_MISSING_NAMES - len(log.missing_names)
        log.missing_names.update((printable(name[:100]), None) for name in reply.missing[:room])
        if reply.failure:
            log.fatal = word_failure(
                reply.failure, step, self._am, self._architecture, self._timeout
            )


class RestartingAm:
    """An AM that serves one run at a time. It is loaded when needed, and afresh after a failure."""

    def __init__(
        self, architecture: Architecture, am: AmFile, settings: Settings, seed: int = 0
    ) -> None:
        self._recipe = architecture, am, settings
        self._controller: Controller | None = None
        self.begin(seed)

    def begin(self, seed: int) -> None:
        """Start another run."""
        self._seed, self._is_loaded = seed, False

    @property
    def controller(self) -> Controller:
        if not self._controller:
            self._controller = Controller(*self._recipe)
        return self._controller

    def require_loadable(self) -> None:
        log = FaultLog()
        self._load(log)
        if log.fatal:
            raise AmError([log.fatal], [])

    def answer(self, question: Question, log: FaultLog) -> Decision:
        if not self._is_loaded:
            self._load(log)
        if log.fatal:
            return Decision([], {})
        self._is_loaded = False  # An interrupted call leaves the AM in no known state.
        (reply,) = self.controller.host.step([question.request])
        decision = self.controller.take(question, reply, log)
        self._is_loaded = not log.fatal
        return decision

    def stop(self) -> None:
        """Let go of the worker. A later question starts another."""
        controller, self._controller, self._is_loaded = self._controller, None, False
        if controller:
            controller.host.close()

    def _load(self, log: FaultLog) -> None:
        self.controller.load_lanes([self._seed], [log], tracing=None)
        self._is_loaded = not log.fatal


def _enter(standing: list[Any], call: Call, observation: Observation, decision: Decision) -> None:
    ensembles, objects, groups = observation.step["ensembles"], observation.objects, call.groups
    assignments, lines = decision
    records = records_of(observation.step) if call.parameters else {}
    for component, group, line, parameters in standing:
        ensemble, instance = groups[group]
        lines[str(component)] = line
        if parameters:
            records[component].update(parameters)
        if instance is None:
            assignments.append(Assignment(objects[component], ensemble, None, parameters))
            ensembles.setdefault(ensemble, []).append(component)
        else:
            host = objects[instance]
            assignments.append(Assignment(objects[component], ensemble, host, parameters))
            ensembles.setdefault(ensemble, {}).setdefault(str(instance), []).append(component)
