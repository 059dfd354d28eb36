"""The adaptation loop: the simulator yields a state, the AM assigns, and the step is recorded."""

import sys
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from typing import Any, Literal, Self

import msgspec

from pytest_fcl.adaptation.case import Case
from pytest_fcl.adaptation.controller import Controller, FaultLog, Settings
from pytest_fcl.adaptation.driver import SimulatorRun
from pytest_fcl.adaptation.failures import stop_of
from pytest_fcl.adaptation.protocol import Assignment, Simulator
from pytest_fcl.adaptation.run import Run, Stop
from pytest_fcl.adaptation.watching import Watcher
from pytest_fcl.am.file import AmFile
from pytest_fcl.spec.model import Spec


class AdaptationLoop:
    """A context manager, which owns the AM's worker."""

    def __init__(self, spec: Spec, simulator: Simulator, am: AmFile, settings: Settings) -> None:
        assert spec.architecture
        self._architecture, self._constraints = spec.architecture, spec.constraints
        self._simulator, self._am, self._settings = simulator, am, settings

    def __enter__(self) -> Self:
        self._controller = Controller(self._architecture, self._am, self._settings)
        self.confinement = self._controller.host.confinement
        """The layers in force. Empty if the AM runs in this process."""
        return self

    def __exit__(self, *exception: object) -> None:
        self._controller.host.close()

    def runs(self, cases: Iterable[Case]) -> Iterator[Run]:
        """In the order of the cases. The caller may stop early."""
        return map(self.run, cases)

    def run(self, case: Case) -> Run:
        """Raises SimulatorError for the simulator's mistakes. The AM's are in the result."""
        # NumPy loads it on first use, after the seeding. To load it here would slow all commands.
        was_seeded = "numpy.random" in sys.modules
        run = self._run(case, self._settings.measure_arcs)
        if not was_seeded and "numpy.random" in sys.modules:
            run = self._run(case, self._settings.measure_arcs)
        if self._settings.measure_arcs and any(fault.code == "timeout" for fault in run.faults):
            run = self._run(case, measure_arcs=False)  # measuring slows the AM
        return run

    def _run(self, case: Case, measure_arcs: bool) -> Run:
        host, log = self._controller.host, FaultLog()
        steps: list[dict[str, Any]] = []
        lines: list[dict[str, int]] = []
        simulation = SimulatorRun(self._simulator, self._controller.observer, case)
        stopped: Stop | None = None
        self._controller.load(case.seed, log, measure_arcs)
        if not log.fatal:
            with simulation:
                stopped = self._play(simulation, log, steps, lines)
        faults = log.faults
        behaviour = [step["ensembles"] for step in steps], [(one.code, one.count) for one in faults]
        return Run(
            case=case,
            steps=[*steps, simulation.final] if simulation.final else steps,
            lines=lines,
            faults=faults,
            stopped=stop_of(log.fatal) if log.fatal else stopped,
            metrics=simulation.metrics,
            output=host.take_output(),
            missing_names=list(log.missing_names),
            digest=blake2b(msgspec.json.encode(behaviour), digest_size=8).hexdigest(),
            arcs=host.take_arcs(),
        )

    def _play(
        self,
        simulation: SimulatorRun,
        log: FaultLog,
        steps: list[dict[str, Any]],
        lines: list[dict[str, int]],
    ) -> Stop | None:
        stop_early = self._settings.stop_early
        watcher = Watcher(self._architecture, self._constraints, stop_early)
        assignments = None
        while observation := simulation.advance(assignments):
            assignments, made_at = self._controller.decide(
                observation, simulation.step, watcher, log
            )
            if log.fatal:
                break
            steps.append(observation.step)
            lines.append(made_at)
            if stop_early and (watcher.violated or log.faults):
                return "violation"
        return None

    def diagnose(self, run: Run, again: Run) -> Literal["am", "simulator"] | None:
        """Who varies, if two runs on one seed differ."""
        if _course(again) == _course(run):
            return None
        if _state_differs_first(run, again) or not (self._replays(run) and self._replays(again)):
            return "simulator"
        return "am"

    def _replays(self, run: Run) -> bool:
        """Whether the simulator goes the same way again, given the recorded assignments."""
        observer = self._controller.observer
        with SimulatorRun(self._simulator, observer, run.case) as simulation:
            assignments = None
            for step, order in zip(run.steps, run.lines, strict=False):
                observation = simulation.advance(assignments)
                if not observation or _differ(observation.step["components"], step["components"]):
                    return False
                assignments = _recorded_assignments(step, order, observation.objects)
            if run.stopped:
                return True
            if simulation.advance(assignments):
                return False
        final = run.steps[-1] if len(run.steps) > len(run.lines) else None
        return not _differ((simulation.final, simulation.metrics), (final, run.metrics))


def _course(run: Run) -> bytes:
    faults = [(fault.code, fault.steps) for fault in run.faults]
    return msgspec.json.encode((run.steps, run.metrics, faults))


def _state_differs_first(run: Run, again: Run) -> bool:
    """Proof against a simulator, even one whose replays happen to match."""
    for index, (one, other) in enumerate(zip(run.steps, again.steps, strict=False)):
        if _differ(one["components"], other["components"]):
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
    step: dict[str, Any], order: dict[str, int], objects: dict[Any, Any]
) -> list[Assignment]:
    by_name = {str(identity): one for identity, one in objects.items()}
    made: dict[str, Assignment] = {}
    for ensemble, members in step["ensembles"].items():
        for instance, group in members.items() if isinstance(members, dict) else [("", members)]:
            host = by_name[instance] if isinstance(members, dict) else None
            made |= {str(one): Assignment(objects[one], ensemble, host) for one in group}
    return [made[name] for name in order]
