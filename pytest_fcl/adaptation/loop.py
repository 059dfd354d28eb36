"""The adaptation loop: the simulator yields a state, the AM assigns, and the step is recorded.

To ask the AM's worker costs more than most steps do. So runs go in waves, side by side, and one
message carries a step of each. That takes a simulator and an AM whose runs are shown to share
nothing. Otherwise a wave is one run.
"""

import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack
from hashlib import blake2b
from itertools import islice
from typing import Any, Literal, Self

import msgspec

from pytest_fcl.adaptation.case import Case
from pytest_fcl.adaptation.controller import Controller, FaultLog, Question, Settings
from pytest_fcl.adaptation.driver import Driver, SimulatorRun
from pytest_fcl.adaptation.failures import stop_of
from pytest_fcl.adaptation.protocol import Assignment, Simulator
from pytest_fcl.adaptation.repeats import who_varies
from pytest_fcl.adaptation.run import Fault, Run, Stop
from pytest_fcl.adaptation.watching import Watcher
from pytest_fcl.am.file import AmFile
from pytest_fcl.am.host import InterferenceError
from pytest_fcl.am.messages import Reply, Tracing
from pytest_fcl.errors import FclError, SimulatorError
from pytest_fcl.spec.model import Spec

_MOST_LANES = 32
_WAVE_SIZE = 20_000
"""Components, summed over the steps of all of a wave's runs: a few megabytes."""
_LARGEST_WAVE = 20 * _WAVE_SIZE

_Parameters = dict[str, tuple[str, ...]]
"""For each set whose members can have any, their names."""


class _Lane:
    """A run that is under way."""

    def __init__(self, number: int, case: Case, simulation: SimulatorRun, watcher: Watcher) -> None:
        self.number, self.case, self.simulation, self.watcher = number, case, simulation, watcher
        self.log = FaultLog()
        self.spoil = case.spoiler.start(case.seed) if case.spoiler else None
        self.steps: list[dict[str, Any]] = []
        self.lines: list[dict[str, int]] = []
        self.assignments: list[Assignment] | None = None
        self.lacks_assignments = False
        """The AM left a component without a usable assignment in the last step."""
        self.stopped: Stop | None = None


class AdaptationLoop:
    """A context manager, which owns the AM's worker."""

    def __init__(self, spec: Spec, simulator: Simulator, am: AmFile, settings: Settings) -> None:
        assert spec.architecture
        self._architecture, self._constraints = spec.architecture, spec.constraints
        self._simulator, self._am, self._settings = simulator, am, settings
        self._tracing: Tracing = () if settings.measure_arcs else None
        self._lanes = 1
        """For the next wave. It grows while all goes well, so that little is made in vain."""

    def __enter__(self) -> Self:
        with ExitStack() as resources:
            self._controller = Controller(self._architecture, self._am, self._settings, True)
            self._host = self._controller.host
            resources.callback(self._host.close)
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
        # NumPy loads it on first use, after the seeding. To load it here would slow all commands.
        was_seeded = "numpy.random" in sys.modules
        run = self._alone(case, tracing)
        if not was_seeded and "numpy.random" in sys.modules:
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
        with self.driver.simulating(cases[0]) as has_drawn:
            try:
                self._refuse_interference(lanes)
                seeds = [case.seed for case in cases]
                self._controller.load_lanes(seeds, [lane.log for lane in lanes], tracing)
                self._play(lanes)
            finally:
                for lane in lanes:
                    lane.simulation.close()
            shared_chance = self._host.draws or has_drawn()
        traced = [Reply()] * len(lanes)
        if (tracing is not None or len(lanes) > 1) and not self._am.unreadable:
            traced = self._host.finish()
        largest = max(lane.simulation.size for lane in lanes)
        self._lanes = max(1, min(8 * self._lanes, _MOST_LANES, _WAVE_SIZE // (largest + 1)))
        output = self._host.take_output()
        parameters = self._controller.observer.parameters
        return [
            _result(lane, reply, output, shared_chance, parameters)
            for lane, reply in zip(lanes, traced, strict=True)
        ]

    def _lane(self, number: int, case: Case) -> _Lane:
        watcher = Watcher(self._architecture, self._constraints, self._settings.stop_early)
        return _Lane(number, case, self.driver.start(case), watcher)

    def _play(self, lanes: list[_Lane]) -> None:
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
            replies = self._host.step([question.request for _, question in questions])
            playing = [
                lane
                for (lane, question), reply in zip(questions, replies, strict=True)
                if self._record(lane, question, reply)
            ]
            if len(lanes) > 1 and sum(lane.simulation.size for lane in lanes) > _LARGEST_WAVE:
                raise InterferenceError

    def _advance(self, lane: _Lane) -> Question | None:
        simulation = lane.simulation
        try:
            observation = simulation.advance(lane.assignments)
            if not observation:
                return None
            return self._controller.ask(lane.number, observation, simulation.step, lane.watcher)
        except SimulatorError as error:
            if error.__cause__ and lane.lacks_assignments:
                lane.stopped = "unassigned"  # The AM's fault comes first, and may be the cause.
                return None
            simulation.locate(error)
            raise

    def _refuse_interference(self, lanes: list[_Lane]) -> None:
        if len(lanes) > 1 and not self.driver.interleaves:
            raise InterferenceError

    def _record(self, lane: _Lane, question: Question, reply: Reply) -> bool:
        """Whether the run goes on."""
        try:
            lane.assignments, lines = self._controller.take(
                question, reply, lane.watcher, lane.log, lane.spoil
            )
        except SimulatorError as error:
            lane.simulation.locate(error)
            raise
        if lane.log.fatal:
            return False
        lane.lacks_assignments = len(lines) < sum(len(call.ids) for call in question.calls)
        if lane.lacks_assignments and self._controller.observer.parameters:
            # The simulator and the constraints would miss numbers that they can count on.
            lane.stopped = "unassigned"
            return False
        lane.steps.append(question.observation.step)
        lane.lines.append(lines)
        if self._settings.stop_early and (lane.watcher.violated or lane.log.faults):
            lane.stopped = "violation"
        return not lane.stopped

    def diagnose(self, run: Run, again: Run) -> Literal["am", "simulator"] | None:
        """Who varies, if two runs on one seed differ."""
        return who_varies(self.driver, run, again)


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
        paths=traced.paths,
        draws=list(simulation.chance.draws),
        used_chance=shared_chance or simulation.chance.is_used,
    )


def _digest(steps: list[dict[str, Any]], faults: list[Fault], parameters: _Parameters) -> str:
    """The order in which the AM made a step's assignments does not count."""
    ensembles = [_in_order(step["ensembles"]) for step in steps]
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
