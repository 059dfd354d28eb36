"""The adaptation loop: the simulator yields a state, the AM assigns, and the step is recorded.

To ask the AM's worker costs more than most steps do. So runs go in waves, side by side, and one
message carries a step of each. That takes a simulator and an AM whose runs are shown to share
nothing. Otherwise a wave is one run.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack
from hashlib import blake2b
from itertools import groupby, islice
from typing import Any, Self

import msgspec
from msgspec.structs import replace

from pytest_fcl import limits
from pytest_fcl.adaptation.case import Case
from pytest_fcl.adaptation.controller import Controller, FaultLog, Question, RestartingAm, Settings
from pytest_fcl.adaptation.driver import Driver, SimulatorRun
from pytest_fcl.adaptation.failures import refuse_untold_none, stop_of
from pytest_fcl.adaptation.guarding import Guard, Ruling
from pytest_fcl.adaptation.protocol import Assignment, Simulator
from pytest_fcl.adaptation.run import Fault, Run, Stop
from pytest_fcl.am.file import AmFile
from pytest_fcl.am.host import InterferenceError
from pytest_fcl.am.messages import Reply, Tracing
from pytest_fcl.am.worker.tracer import INCOMPLETE
from pytest_fcl.errors import FclError, SimulatorError
from pytest_fcl.spec.specification import Constraint, Spec

_MOST_LANES = 100
_WAVE_SIZE = 40_000
"""Components, summed over the steps of all of a wave's runs: a few megabytes."""
_LARGEST_WAVE = 10 * _WAVE_SIZE

_Parameters = dict[str, tuple[str, ...]]
"""For each set whose members can have any, their names."""


class _Lane:
    """A run that is under way."""

    def __init__(self, number: int, case: Case, simulation: SimulatorRun, guard: Guard) -> None:
        self.number, self.case, self.simulation, self.guard = number, case, simulation, guard
        self.log = FaultLog()
        self.spoil = case.spoiler.start(case.seed) if case.spoiler else None
        self.steps: list[dict[str, Any]] = []
        self.lines: list[dict[str, int]] = []
        self.assignments: list[Assignment] | None = None
        self.lacks_assignments = False
        """The AM left a component without a usable assignment in the last step."""
        self.stopped: Stop | None = None
        self.fallback_steps: list[int] = []
        self.timeouts = 0


class AdaptationLoop:
    """A context manager, which owns the AM's worker."""

    def __init__(
        self,
        spec: Spec,
        simulator: Simulator,
        am: AmFile,
        settings: Settings,
        on_step: Callable[[], None] = lambda: None,
    ) -> None:
        assert spec.architecture
        self._architecture = spec.architecture
        self._simulator, self._am, self._settings = simulator, am, settings
        self._tracing: Tracing = () if settings.measure_arcs else None
        self._fallback = None
        if settings.fallback:
            self._fallback = RestartingAm(spec.architecture, settings.fallback, settings)
        self._watched = _watched(spec, settings)
        self._lanes = 1
        """For the next wave. It grows while all goes well, so that little is made in vain."""
        self._on_step = on_step

    def __enter__(self) -> Self:
        with ExitStack() as resources:
            # An AM that has a fallback is loaded again within a run, so its runs go one by one.
            may_share = not self._fallback
            self._controller = Controller(self._architecture, self._am, self._settings, may_share)
            self._host = self._controller.host
            resources.callback(self._host.close)
            if self._fallback:
                resources.callback(self._fallback.stop)
                self._fallback.require_loadable()
            self.driver = Driver(self._architecture, self._simulator, self._controller.observer)
            resources.callback(self.driver.close)
            self._resources = resources.pop_all()
        self.confinement = self._host.confinement
        """The layers in force. Empty if the AM runs in this process."""
        return self

    def __exit__(self, *exception: object) -> None:
        self._resources.close()

    def runs(self, cases: Iterable[Case]) -> Iterator[Run]:
        """In the order of the cases. The caller may stop early.

        Raises SimulatorError for the simulator's mistakes. The AM's are in the runs.
        """
        remaining = iter(cases)
        while wave := list(islice(remaining, self._width())):
            if len(wave) == 1:
                yield self.run(wave[0])
                continue
            try:
                runs: Iterable[Run] = self._wave(wave, self._tracing)
            except (InterferenceError, FclError):
                # Alone, each run shows its own result, and an error comes after the runs before it.
                runs = map(self.run, wave)
            yield from runs

    def run(self, case: Case, follow: Collection[int] = ()) -> Run:
        """In the steps that it is to `follow`, the AM's path is recorded line by line."""
        tracing = tuple(follow) or self._tracing
        run = self._alone(case, tracing)
        if tracing is not None and run.stopped == "timeout":
            run = self._alone(case, tracing=None)  # Tracing slows the AM.
        return run

    def _width(self) -> int:
        return self._lanes if self.driver.interleaves and self._host.has_lanes else 1

    def _alone(self, case: Case, tracing: Tracing) -> Run:
        try:
            return self._wave([case], tracing)[0]
        except InterferenceError:  # with earlier runs, which the host now keeps apart
            return self._wave([case], tracing)[0]

    def _wave(self, cases: list[Case], tracing: Tracing) -> list[Run]:
        lanes = [self._lane(number, case) for number, case in enumerate(cases)]
        with self.driver.simulating(cases[0]):
            try:
                self._refuse_interference(lanes)
                seeds = [case.seed for case in cases]
                self._controller.load_lanes(seeds, [lane.log for lane in lanes], tracing)
                self._play(lanes, tracing)
            finally:
                for lane in lanes:
                    lane.simulation.close()
            shared_chance = self._host.draws or self.driver.may_vary
        traced = [Reply()] * len(lanes)
        if (tracing is not None or len(lanes) > 1) and not self._am.unreadable:
            traced = self._host.finish()
        is_coverage_lost = any(INCOMPLETE in reply.arcs for reply in traced)
        if is_coverage_lost and not self._settings.measure_conditions:
            self._tracing = None  # Only a search has a use for some of the arcs.
        largest = max(lane.simulation.size for lane in lanes)
        self._lanes = max(1, min(8 * self._lanes, _MOST_LANES, _WAVE_SIZE // (largest + 1)))
        output = self._host.take_output()
        if self._fallback and lanes[0].fallback_steps:
            shared_chance |= self._fallback.controller.host.draws
        parameters = self._controller.observer.parameters
        return [
            _result(lane, reply, output, shared_chance, parameters)
            for lane, reply in zip(lanes, traced, strict=True)
        ]

    def _lane(self, number: int, case: Case) -> _Lane:
        if self._fallback:
            self._fallback.begin(case.seed)
        guard = Guard(self._architecture, self._watched, self._controller.observer, self._fallback)
        return _Lane(number, case, self.driver.start(case), guard)

    def _play(self, lanes: list[_Lane], tracing: Tracing) -> None:
        playing = [lane for lane in lanes if not lane.log.fatal]
        while playing:
            questions = []
            for lane in playing:
                if question := self._advance(lane):
                    questions.append((lane, question))
                self.driver.check_footprint()
                self._refuse_interference(lanes)
            if not questions:
                return
            self._on_step()
            replies = self._host.step([question.request for _, question in questions])
            playing = [
                lane
                for (lane, question), reply in zip(questions, replies, strict=True)
                if self._record(lane, question, reply, tracing)
            ]
            if len(lanes) > 1 and sum(lane.simulation.size for lane in lanes) > _LARGEST_WAVE:
                raise InterferenceError

    def _advance(self, lane: _Lane) -> Question | None:
        simulation = lane.simulation
        try:
            observation = simulation.advance(lane.assignments)
            if not observation:
                return None
            obligations = lane.guard.obligations(observation)
            return self._controller.ask(lane.number, observation, simulation.step, obligations)
        except SimulatorError as error:
            if error.__cause__ and lane.lacks_assignments:
                lane.stopped = "unassigned"  # The AM's fault comes first, and may be the cause.
                return None
            simulation.locate(error)
            raise

    def _refuse_interference(self, lanes: list[_Lane]) -> None:
        if len(lanes) > 1 and not self.driver.interleaves:
            raise InterferenceError

    def _record(self, lane: _Lane, question: Question, reply: Reply, tracing: Tracing) -> bool:
        """Whether the run goes on."""
        try:
            ruling = self._rule(lane, question, reply, tracing)
            if lane.log.fatal:
                refuse_untold_none(
                    lane.log.fatal, question.observation, self._architecture, self._am
                )
        except SimulatorError as error:
            lane.simulation.locate(error)
            raise
        if lane.log.fatal:
            return False
        lane.assignments, lines = ruling.decision
        lane.lacks_assignments = len(lines) < sum(len(call.ids) for call in question.calls)
        if lane.lacks_assignments and self._controller.observer.parameters:
            # The simulator and the constraints would miss numbers that they can count on.
            lane.stopped = "unassigned"
            return False
        lane.steps.append(question.observation.step)
        lane.lines.append(lines)
        if self._settings.stop_early:
            is_broken = lane.log.faults or any(map(lane.guard.binds, ruling.violations))
            lane.stopped = "violation" if is_broken else None
        return not lane.stopped

    def _rule(self, lane: _Lane, question: Question, reply: Reply, tracing: Tracing) -> Ruling:
        """The AM's faults count, but for those of a step that its fallback decided."""
        log = lane.log
        if self._fallback:
            log = FaultLog(missing_names=log.missing_names, lengths=log.lengths)
        decision = self._controller.take(question, reply, log, lane.spoil)
        ruling = lane.guard.rule(question, decision, log)
        if not ruling.fallback:
            return ruling
        lane.fallback_steps.append(question.step)
        lane.timeouts += bool(log.fatal and log.fatal.code == "timeout")
        is_too_slow = lane.timeouts * self._settings.timeout > limits.FALLBACK_WAIT_SECONDS
        if is_too_slow or not ruling.is_by_fallback:
            lane.log.extend([fault for fault in log.faults if fault is not log.fatal])
            lane.log.extend([_of_fallback(fault) for fault in ruling.fallback.own_faults])
            lane.log.fatal = log.fatal
        elif log.fatal:
            self._controller.load_lanes([lane.case.seed], [lane.log], tracing)
        return ruling


def _watched(spec: Spec, settings: Settings) -> list[Constraint]:
    """The constraints that must be followed step by step. Most verifications have none."""
    assert spec.architecture
    if spec.architecture.interface.sees_obligations:
        return list(spec.constraints)
    if settings.stop_early or settings.fallback:
        return list(spec.binding_constraints)
    return []


def _of_fallback(fault: Fault) -> Fault:
    return replace(fault, message=f"The fallback failed: {fault.message}", line=None)


def _result(
    lane: _Lane, traced: Reply, output: str, shared_chance: bool, parameters: _Parameters
) -> Run:
    simulation, log, faults = lane.simulation, lane.log, lane.log.faults
    return Run(
        case=lane.case,
        steps=[*lane.steps, simulation.final] if simulation.final else lane.steps,
        lines=lane.lines,
        faults=faults,
        stopped=stop_of(log.fatal) if log.fatal else lane.stopped,
        metrics=simulation.metrics,
        output=output,
        missing_names=list(log.missing_names),
        digest=_digest(lane.steps, faults, parameters),
        arcs=set(traced.arcs),
        size=simulation.size,
        fallback_steps=lane.fallback_steps,
        paths=traced.paths,
        draws=list(simulation.chance.draws),
        used_chance=shared_chance or simulation.chance.is_used,
    )


def _digest(steps: list[dict[str, Any]], faults: list[Fault], parameters: _Parameters) -> str:
    """The order in which the AM made a step's assignments does not count."""
    ensembles = []
    for repeated, stretch in groupby(step["ensembles"] for step in steps):
        ensembles += [_in_order(repeated)] * len(list(stretch))
    chosen = [
        {str(one["id"]): [one[name] for name in names] for one in step["components"][set_name]}
        for set_name, names in parameters.items()
        for step in steps
    ]
    behaviour = ensembles, chosen, sorted((fault.code, fault.count) for fault in faults)
    return blake2b(msgspec.json.encode(behaviour, order="sorted"), digest_size=8).hexdigest()


def _in_order(ensembles: dict[str, Any]) -> dict[str, Any]:
    return {
        name: sorted(members, key=str) if type(members) is list else _in_order(members)
        for name, members in ensembles.items()
    }
