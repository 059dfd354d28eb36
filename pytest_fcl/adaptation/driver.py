"""Drives the runs of a simulator, and names its mistakes as its own."""

import sysconfig
import traceback
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pytest_fcl import limits
from pytest_fcl.adaptation.case import Case
from pytest_fcl.adaptation.chance import derive_seed
from pytest_fcl.adaptation.home import home_of, source_files, unwrapped
from pytest_fcl.adaptation.observer import Observation, Observer, refuse_twin_ids
from pytest_fcl.adaptation.protocol import Assignment, Outcome, Simulator
from pytest_fcl.adaptation.state_values import read_metrics
from pytest_fcl.adaptation.watchdog import Stuck, Watchdog
from pytest_fcl.am.worker.footprint import Footprint
from pytest_fcl.am.worker.shared_random import process_lock, shared_seeded
from pytest_fcl.collector import collecting_rarely
from pytest_fcl.errors import FclError, SimulatorError, printable
from pytest_fcl.logic.language.values import spell
from pytest_fcl.logic.trace.clock import Clock
from pytest_fcl.logic.trace.validation import NO_TIME
from pytest_fcl.spec.specification import Architecture

_SHOWN_FRAMES = 4


class Driver:
    """Owns a watchdog, until it is closed."""

    def __init__(
        self, architecture: Architecture, simulator: Simulator, observer: Observer
    ) -> None:
        self.architecture, self.simulator, self.observer = architecture, simulator, observer
        self._home = home_of(simulator)
        with process_lock(), self._home.entered():
            self._footprint = Footprint([simulator])
        self.interleaves = not self._footprint.draws and not self._footprint.prints
        """Whether its runs can go side by side, as far as is known."""
        self._watchdog = Watchdog(limits.SIMULATOR_STEP_SECONDS)

    def close(self) -> None:
        self._watchdog.close()

    def start(self, case: Case) -> "SimulatorRun":
        """The run must be advanced while `simulating`."""
        return SimulatorRun(self.simulator, self.observer, self._watchdog, case)

    def check_footprint(self) -> None:
        self.interleaves = self.interleaves and self._footprint.is_untouched()

    @property
    def source_files(self) -> list[Path]:
        """The simulator's own code, wherever it was imported from."""
        reached = filter(Path.is_file, map(Path, sorted(self._footprint.files)))
        return list(dict.fromkeys([*source_files(self.simulator), *reached]))

    @property
    def may_vary(self) -> bool:
        """Its runs may differ without a draw from the generator that it is handed."""
        return self._footprint.draws or not self._footprint.is_untouched()

    @contextmanager
    def simulating(self, case: Case) -> Iterator[None]:
        """A simulator that draws from the shared generators repeats, and leaves no mark on them."""
        with process_lock(), self._home.entered(), self._watchdog.watching(), collecting_rarely():
            self.check_footprint()
            if self.interleaves:
                yield
                return
            with shared_seeded(derive_seed("simulator", case.seed)):
                yield


class SimulatorRun:
    def __init__(
        self, simulator: Simulator, observer: Observer, watchdog: Watchdog, case: Case
    ) -> None:
        self.step = 0
        self.size = 0
        """Its components, summed over its steps."""
        self.final: dict[str, Any] | None = None
        self.metrics: dict[str, float | None] = {}
        self.chance = case.chance()
        self._simulator, self._observer, self._watchdog = simulator, observer, watchdog
        self._case = case
        self._generator: Any = None
        self._before: Observation | None = None
        self._clock = Clock()
        self._lengths: dict[tuple[str, str], int] = {}

    def close(self) -> None:
        if self._generator:
            self._watchdog.turn = object()
            with suppress(Exception, Stuck):
                self._generator.close()
            self._watchdog.turn = None

    def locate(self, error: SimulatorError) -> None:
        """Add the seed, the step and the simulator's line to an error's text."""
        place = "" if error.__cause__ else self._place()
        when = f"step {self.step}" if self.step else "before step 1"
        error.args = (printable(f"Seed {self._case.name}, {when}: {error}{place}"),)

    def advance(self, assignments: list[Assignment] | None) -> Observation | None:
        """The next state, or None when the run has ended. The first call has no assignments."""
        try:
            self._watchdog.turn = object()
            self.chance.start_step(self.step + 1)
            if assignments is None:
                self._start()
            try:
                state = self._generator.send(assignments)
            except StopIteration as end:
                self._finish(end.value)
                return None
            self.step += 1
            observation = self._observer.observe(state, self._lengths)
        except SimulatorError:
            raise
        except (Exception, SystemExit, Stuck) as error:
            raise SimulatorError(f"The simulator {describe_exception(error)}") from error
        except KeyboardInterrupt as interruption:
            where = _own_lines(interruption)
            interruption.args = (f"The simulator was making step {self.step + 1}.{where}",)
            raise
        finally:
            self._watchdog.turn = None
        self._check_sequence(observation)
        self._check_limits(observation)
        return observation

    def _start(self) -> None:
        generator: object = self._simulator(self.chance, **self._case.parameters)
        if not isinstance(generator, Generator):
            raise SimulatorError(
                f"The simulator returned {spell(generator)}. It must be a generator: "
                "`assignments = yield state`."
            )
        self._generator = generator

    def _finish(self, outcome: object) -> None:
        if not self.step:
            raise SimulatorError("The simulator ended before it yielded a state.")
        if outcome is not None and not isinstance(outcome, Outcome):
            raise SimulatorError(
                f"The simulator returned {spell(outcome)}. It must return nothing, or "
                "`Outcome(final_state, metrics)`."
            )
        if outcome:
            self.metrics = read_metrics(outcome.metrics, self._observer.metrics)
        if outcome and outcome.final is not None:
            observation = self._observer.observe(outcome.final, self._lengths)
            if self._before and "time" in self._before.step:
                observation.step.setdefault("time", self._before.step["time"])
            self._check_sequence(observation)
            self.final = observation.step | {"final": True}

    def _check_sequence(self, observation: Observation) -> None:
        """What no single state shows: how its ids and its time go with those before."""
        before, self._before = self._before, observation
        is_timed = "time" in observation.step
        if before and is_timed != ("time" in before.step):
            raise SimulatorError(NO_TIME)
        if is_timed:
            try:
                self._clock.read(observation.step["time"])
            except ValueError as error:
                raise SimulatorError(str(error)) from None
        if before and not observation.objects.keys() <= before.objects.keys():
            refuse_twin_ids(observation.objects, before.objects)
            refuse_twin_ids(before.objects, observation.objects)

    def _check_limits(self, observation: Observation) -> None:
        self.size += len(observation.objects)
        if observation.step_limit is not None and self.step > observation.step_limit:
            limit = f"its own `step_limit` of {observation.step_limit}"
        elif self.step > limits.RUN_STEPS:
            limit = f"the limit of {limits.RUN_STEPS:,} steps"
        elif self.size > limits.RUN_COMPONENT_STEPS:
            limit = f"the limit of {limits.RUN_COMPONENT_STEPS:,} components, summed over its steps"
        else:
            return
        raise SimulatorError(
            f"The run does not end: it is past {limit}. The simulator must return."
        )

    def _place(self) -> str:
        """The `yield` at which the simulator stands, or else its definition."""
        generator, frame = self._generator, None
        while getattr(generator, "gi_frame", None):
            frame, generator = generator.gi_frame, generator.gi_yieldfrom
        if frame:
            return _quote(traceback.extract_stack(frame, limit=1)[0])
        if code := getattr(unwrapped(self._simulator), "__code__", None):
            return _quote(traceback.FrameSummary(code.co_filename, code.co_firstlineno, ""))
        return ""


def describe_exception(error: BaseException, is_loading: bool = False) -> str:
    """What a simulator raised, with its own lines and none of ours."""
    if isinstance(error, FclError):  # as from `read_yaml`, which names the file and the line
        return f"stopped: {error}"
    if isinstance(error, Stuck):
        limit = f"{limits.SIMULATOR_STEP_SECONDS:g} s without yielding a state"
        if is_loading:
            limit = f"{limits.SIMULATOR_LOAD_SECONDS:g} s"
        what = f"went past the limit of {limit}. Look for a loop or a wait that never ends."
    else:
        what = f"raised {type(error).__name__}: {str(error)[:500]}"
    return printable(what + _own_lines(error))


def _own_lines(error: BaseException) -> str:
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if Path(frame.filename).parent != Path(__file__).parent and frame.filename[0] != "<"
    ]
    libraries = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
    frames = [frame for frame in frames if not frame.filename.startswith(libraries)] or frames
    return "".join(map(_quote, frames[-_SHOWN_FRAMES:]))


def _quote(frame: traceback.FrameSummary) -> str:
    return f"\n  {Path(frame.filename).name}:{frame.lineno}: {(frame.line or '')[:120]}"
