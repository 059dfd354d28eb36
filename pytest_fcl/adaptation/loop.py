"""The adaptation loop: the simulator yields a state, the AM assigns, and the step is recorded.

To ask the AM's worker costs more than most steps do. So runs go in waves, side by side, and one
message carries a step of each. That takes a simulator and an AM whose runs are shown to share
nothing. Otherwise a wave is one run.
"""

import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from hashlib import blake2b
from itertools import islice
from typing import Any, Literal, Self

import msgspec

from pytest_fcl.adaptation.case import Case
from pytest_fcl.adaptation.controller import Controller, FaultLog, Question, Settings
from pytest_fcl.adaptation.driver import SimulatorRun
from pytest_fcl.adaptation.failures import stop_of
from pytest_fcl.adaptation.observer import records_of
from pytest_fcl.adaptation.protocol import Assignment, Simulator
from pytest_fcl.adaptation.run import Fault, Run, Stop
from pytest_fcl.adaptation.seeds import derive_seed
from pytest_fcl.adaptation.watchdog import Watchdog
from pytest_fcl.adaptation.watching import Watcher
from pytest_fcl.am.file import AmFile
from pytest_fcl.am.host import InterferenceError
from pytest_fcl.am.messages import Reply, Tracing
from pytest_fcl.am.worker.chance import process_lock, restore_shared, save_shared, seed_shared
from pytest_fcl.am.worker.footprint import Footprint
from pytest_fcl.errors import FclError, SimulatorError
from pytest_fcl.spec.model import Architecture, Spec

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
            self._watchdog = Watchdog()
            resources.callback(self._watchdog.close)
            with process_lock():
                self._footprint = Footprint([self._simulator])
            self._resources = resources.pop_all()
        self._interleaves = not self._footprint.draws and not self._footprint.prints
        """Whether the simulator's runs can go side by side, as far as is known."""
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
        return self._lanes if self._interleaves and self._host.has_lanes else 1

    def _alone(self, case: Case, tracing: Tracing) -> Run:
        try:
            return self._wave([case], tracing)[0]
        except InterferenceError:  # with earlier runs, which the host now keeps apart
            return self._wave([case], tracing)[0]

    def _wave(self, cases: list[Case], tracing: Tracing) -> list[Run]:
        lanes = [self._lane(number, case) for number, case in enumerate(cases)]
        with self._simulating(cases[0]) as seeded:
            try:
                self._check_simulator(len(lanes))
                seeds = [case.seed for case in cases]
                self._controller.load_lanes(seeds, [lane.log for lane in lanes], tracing)
                self._play(lanes)
            finally:
                for lane in lanes:
                    lane.simulation.close()
            shared_chance = self._host.draws or (seeded is not None and seeded != save_shared())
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
        return _Lane(number, case, self._simulation(case), watcher)

    def _simulation(self, case: Case) -> SimulatorRun:
        return SimulatorRun(self._simulator, self._controller.observer, self._watchdog, case)

    @contextmanager
    def _simulating(self, case: Case) -> Iterator[object]:
        """A simulator that draws from the shared generators repeats, and leaves no mark on them.

        This gives their state as seeded, or None if the simulator is known not to use them.
        """
        with process_lock(), self._watchdog.watching():
            if self._interleaves and self._footprint.is_untouched():
                yield None
                return
            outer = save_shared()
            try:
                seed_shared(derive_seed("simulator", case.seed))
                yield save_shared()
            finally:
                restore_shared(outer)

    def _play(self, lanes: list[_Lane]) -> None:
        playing = [lane for lane in lanes if not lane.log.fatal]
        while playing:
            questions = []
            for lane in playing:
                if question := self._advance(lane):
                    questions.append((lane, question))
                self._check_simulator(len(lanes))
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

    def _check_simulator(self, lanes: int) -> None:
        if self._interleaves and not self._footprint.is_untouched():
            self._interleaves = False
        if lanes > 1 and not self._interleaves:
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
        if _course(again) == _course(run):
            return None
        if _state_differs_first(run, again, self._controller.observer.parameters):
            return "simulator"
        return "am" if self._replays(run) and self._replays(again) else "simulator"

    def _replays(self, run: Run) -> bool:
        """Whether the simulator goes the same way again, given the recorded assignments."""
        simulation = self._simulation(run.case)
        parameters = self._controller.observer.parameters
        with self._simulating(run.case), closing(simulation):
            assignments = None
            try:
                for step, order in zip(run.steps, run.lines, strict=False):
                    observation = simulation.advance(assignments)
                    if not observation:
                        return False
                    if _differ(observation.step["components"], _as_observed(step, parameters)):
                        return False
                    assignments = _recorded_assignments(
                        step, order, observation.objects, self._architecture
                    )
                if run.stopped:
                    return True
                if simulation.advance(assignments):
                    return False
            except SimulatorError as error:
                simulation.locate(error)
                raise
        final = run.steps[-1] if len(run.steps) > len(run.lines) else None
        return not _differ((simulation.final, simulation.metrics), (final, run.metrics))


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


def _course(run: Run) -> bytes:
    faults = [(fault.code, fault.steps) for fault in run.faults]
    return msgspec.json.encode((run.steps, run.metrics, faults))


def _as_observed(step: dict[str, Any], parameters: _Parameters) -> dict[str, Any]:
    """A step's components as they were before the AM set their parameters."""
    return {
        set_name: [one | dict.fromkeys(parameters.get(set_name, ())) for one in members]
        for set_name, members in step["components"].items()
    }


def _state_differs_first(run: Run, again: Run, parameters: _Parameters) -> bool:
    """Proof against a simulator, even one whose replays happen to match."""
    for index, (one, other) in enumerate(zip(run.steps, again.steps, strict=False)):
        if _differ(_as_observed(one, parameters), _as_observed(other, parameters)):
            return True
        place = slice(index, index + 1)
        if _differ((one, run.lines[place]), (other, again.lines[place])):
            return False
    # The same assignments throughout, and yet another end.
    return not run.stopped and not again.stopped and run.faults == again.faults


def _differ(one: object, other: object) -> bool:
    """Unlike `!=`, this takes NaN for itself."""
    return repr(one) != repr(other)


def _recorded_assignments(
    step: dict[str, Any], order: dict[str, int], objects: dict[Any, Any], architecture: Architecture
) -> list[Assignment]:
    by_name = {str(identity): one for identity, one in objects.items()}
    records = records_of(step)
    made: dict[str, Assignment] = {}
    for ensemble in architecture.ensembles:
        members = step["ensembles"].get(ensemble.name, [])
        groups: Any = members if isinstance(members, dict) else {None: members}
        for instance, group in groups.items():
            for one in group:
                chosen = {each.path: records[one][each.path] for each in ensemble.parameters}
                host = by_name.get(instance)
                made[str(one)] = Assignment(objects[one], ensemble.name, host, chosen)
    return [made[name] for name in order]
