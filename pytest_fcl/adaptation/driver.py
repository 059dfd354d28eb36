"""Drives one run of a simulator, and names its mistakes as its own."""

import signal
import sysconfig
import threading
import traceback
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from types import FrameType, TracebackType
from typing import Any, Self

from pytest_fcl import limits
from pytest_fcl.adaptation.case import Case
from pytest_fcl.adaptation.observer import Observation, Observer
from pytest_fcl.adaptation.protocol import Assignment, Outcome, Simulator
from pytest_fcl.adaptation.seeds import derive_seed
from pytest_fcl.adaptation.state_values import read_metrics
from pytest_fcl.am.worker.chance import restore_shared, save_shared, seed_shared
from pytest_fcl.errors import FclError, SimulatorError, printable
from pytest_fcl.logic.language.values import spell

_SHOWN_FRAMES = 4
_TICKS = 10


class _Stuck(BaseException):
    """Raised inside a simulator, past its `except Exception`."""


class SimulatorRun:
    """A context manager. A SimulatorError that leaves it is given its seed, step and line."""

    def __init__(self, simulator: Simulator, observer: Observer, case: Case) -> None:
        self.step = 0
        self.final: dict[str, Any] | None = None
        self.metrics: dict[str, float | None] = {}
        self._simulator, self._observer = simulator, observer
        self._case = case
        self._chance = case.chance()
        self._generator: Any = None
        self._component_steps = 0
        self._ticks: int | None = None
        """Of the CPU clock since the simulator got control, while it has it."""

    def __enter__(self) -> Self:
        # A simulator that draws from the shared generators repeats too, and leaves no mark on them.
        self._outer_chance = save_shared()
        seed_shared(derive_seed("simulator", self._case.seed))
        self._is_watched = (
            hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread()
        )
        if self._is_watched:
            # The clock of CPU time, because pytest-timeout owns that of real time.
            self._outer_handler = signal.signal(signal.SIGVTALRM, self._tick)
            interval = limits.SIMULATOR_STEP_SECONDS / _TICKS
            signal.setitimer(signal.ITIMER_VIRTUAL, interval, interval)
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        place = self._place() if isinstance(error, SimulatorError) and not error.__cause__ else ""
        try:
            if self._generator:
                with suppress(Exception):
                    self._generator.close()
        finally:
            if self._is_watched:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
                signal.signal(signal.SIGVTALRM, self._outer_handler or signal.SIG_DFL)
            restore_shared(self._outer_chance)
        if isinstance(error, SimulatorError):
            when = f"step {self.step}" if self.step else "before step 1"
            error.args = (printable(f"Seed {self._case.name}, {when}: {error}{place}"),)

    def advance(self, assignments: list[Assignment] | None) -> Observation | None:
        """The next state, or None when the run has ended. The first call has no assignments."""
        try:
            self._ticks = 0
            self._chance.start_step(self.step + 1)
            if assignments is None:
                self._start()
            try:
                state = self._generator.send(assignments)
            except StopIteration as end:
                self._finish(end.value)
                return None
            self.step += 1
            observation = self._observer.observe(state)
        except SimulatorError:
            raise
        except (Exception, SystemExit, _Stuck) as error:
            raise SimulatorError(f"The simulator {describe_exception(error)}") from error
        finally:
            self._ticks = None
        self._check_limits(observation)
        return observation

    def _start(self) -> None:
        generator: object = self._simulator(self._chance, **self._case.parameters)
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
            self.final = self._observer.observe(outcome.final).step | {"final": True}

    def _check_limits(self, observation: Observation) -> None:
        self._component_steps += len(observation.objects)
        if observation.step_limit is not None and self.step > observation.step_limit:
            limit = f"its own `step_limit` of {observation.step_limit}"
        elif self.step > limits.RUN_STEPS:
            limit = f"the limit of {limits.RUN_STEPS:,} steps"
        elif self._component_steps > limits.RUN_COMPONENT_STEPS:
            limit = f"the limit of {limits.RUN_COMPONENT_STEPS:,} components, summed over its steps"
        else:
            return
        raise SimulatorError(
            f"The run does not end: it is past {limit}. The simulator must return."
        )

    def _tick(self, number: int, frame: FrameType | None) -> None:
        if self._ticks is not None:
            self._ticks += 1
            if self._ticks > _TICKS:
                raise _Stuck

    def _place(self) -> str:
        """The `yield` at which the simulator stands, or else its definition."""
        generator, frame = self._generator, None
        while getattr(generator, "gi_frame", None):
            frame, generator = generator.gi_frame, generator.gi_yieldfrom
        if frame:
            return _quote(traceback.extract_stack(frame, limit=1)[0])
        if code := getattr(self._simulator, "__code__", None):
            return _quote(traceback.FrameSummary(code.co_filename, code.co_firstlineno, ""))
        return ""


def describe_exception(error: BaseException) -> str:
    """What a simulator raised, with its own lines and none of ours."""
    if isinstance(error, FclError):  # as from `read_yaml`, which names the file and the line
        return f"stopped: {error}"
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if Path(frame.filename).parent != Path(__file__).parent and frame.filename[0] != "<"
    ]
    libraries = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
    frames = [frame for frame in frames if not frame.filename.startswith(libraries)] or frames
    if isinstance(error, _Stuck):
        seconds = limits.SIMULATOR_STEP_SECONDS
        what = f"ran for {seconds:g} s without yielding a state. Look for a loop that never ends."
    else:
        what = f"raised {type(error).__name__}: {str(error)[:500]}"
    return printable(what + "".join(map(_quote, frames[-_SHOWN_FRAMES:])))


def _quote(frame: traceback.FrameSummary) -> str:
    return f"\n  {Path(frame.filename).name}:{frame.lineno}: {(frame.line or '')[:120]}"
