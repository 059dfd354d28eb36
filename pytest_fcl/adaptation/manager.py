"""Puts a verified AM to work in a program of one's own, and guards it there."""

import os
import threading
import weakref
from collections.abc import Iterable
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pytest_fcl import limits
from pytest_fcl.adaptation.controller import AmError, FaultLog, RestartingAm, Settings
from pytest_fcl.adaptation.guarding import Fallback, Guard, Ruling
from pytest_fcl.adaptation.observer import Observation, Observer
from pytest_fcl.adaptation.protocol import Assignment, State
from pytest_fcl.am.file import AmFile
from pytest_fcl.errors import FclError, WorkerError
from pytest_fcl.files import write_atomically, writing
from pytest_fcl.logic.explain.violation import Violation
from pytest_fcl.logic.trace.jsonl import append_steps
from pytest_fcl.spec.load import is_architecture, load_architecture, load_spec
from pytest_fcl.spec.lookup import find_spec
from pytest_fcl.spec.specification import Architecture, Constraint

if TYPE_CHECKING:
    from pytest_fcl.logic.check import Result

FileName = str | os.PathLike[str]

_CHECKSUM_BYTES = 16
_STEP_BYTES = 8


class Assignments(list[Assignment]):
    """What `assign` returns. It keeps the outcome of its own call, whatever other threads do."""

    violations: list[Violation]
    fallback: Fallback | None


class Manager:
    """Loads an AM, turns one state at a time into its assignments, and watches the constraints.

    The AM has the views, the generic checks and the confinement that it had in verification.
    `spec` is a `.fcdsl` file, or the `.adsl` if nothing is to be watched.

    The `fallback` AM decides a step in which the AM fails, or would make a violation certain.
    The `checkpoint` file is written after each step, and a new Manager goes on from it.
    Each step is appended to the `record` file, as a trace that `--fcl-trace` can judge.
    """

    def __init__(
        self,
        am: FileName,
        spec: FileName,
        *,
        fallback: FileName | None = None,
        checkpoint: FileName | None = None,
        record: FileName | None = None,
        seed: int = 0,
        timeout: float = limits.AM_CALL_SECONDS,
        in_process: bool = False,
    ) -> None:
        if not timeout > 0:
            raise FclError(f"The timeout must be above 0 seconds, not {timeout}.")
        architecture, constraints = _read(find_spec(os.fspath(spec)))
        fallback_file = None if fallback is None else AmFile.read(Path(fallback))
        settings = Settings(timeout=timeout, in_process=in_process, fallback=fallback_file)
        self._set_up(architecture, constraints, AmFile.read(Path(am)), settings, seed)
        self._checkpoint = None if checkpoint is None else Path(checkpoint).absolute()
        self._record = None if record is None else Path(record).absolute()
        try:
            if self._record:
                append_steps(self._record, [])  # so that a path that cannot work fails at once
            self._resume()
            for one in self._ams:
                one.require_loadable()
            self.confinement = self._am.controller.host.confinement
        except BaseException:
            self.close()
            raise

    def _set_up(
        self,
        architecture: Architecture,
        constraints: tuple[Constraint, ...],
        am: AmFile,
        settings: Settings,
        seed: int,
    ) -> None:
        self._recipe = architecture, constraints, am, settings, seed
        self.step = 0
        """How many states it has been given."""
        self.violations: list[Violation] = []
        """Those that the last call made certain."""
        self.fallback: Fallback | None = None
        """If the last call fell back: why, and whether that helped."""
        self._observer = Observer(architecture, is_live=True)
        self._vector_lengths: dict[tuple[str, str], int] = {}
        self._parameter_lengths: dict[str, int] = {}
        self._am = RestartingAm(architecture, am, settings, seed)
        self._ams = [self._am]
        fallback = None
        if settings.fallback:
            fallback = RestartingAm(architecture, settings.fallback, settings, seed)
            self._ams.append(fallback)
        self._guard = Guard(architecture, constraints, self._observer, fallback)
        self._reads_time = any(one.formula.clock for one in constraints)
        self._process = os.getpid()
        self._close = weakref.finalize(self, _stop, self._ams)
        self._lock = threading.RLock()
        _fork_gate.add(self._lock)

    def assign(self, state: State) -> Assignments:
        """`state` is what a simulator would yield. Calls from several threads take turns.

        Raises AmError if the AM breaks a generic constraint, and no fallback can stand in. An AM
        that raised or ran out of time is loaded afresh for the next state.
        """
        with self._lock:
            self._begin_call()
            observation = self._observe(state)
            try:
                ruling, log = self._decide(observation)
            except WorkerError:
                _stop(self._ams)
                self._observer.enter(observation, [])
                ruling, log = self._decide(observation)
            return self._conclude(observation, ruling, log)

    def finish(self, final_state: State | None = None) -> "Result":
        """End the run, delete its checkpoint, and close.

        The verdict is on the spec's constraints in all of the run. The violations are those that
        its end made certain.
        """
        from pytest_fcl.logic.check import Result  # It brings the evaluator of whole traces along.

        with self._lock:
            self._begin_call()
            watch = self._guard.watch
            step = None if final_state is None else self._observe(final_state).step
            if watch:
                self.violations = watch.finish(step)
            if self._record and step:
                append_steps(self._record, [step | {"final": True}])
            if self._checkpoint:
                with writing(self._checkpoint):
                    self._checkpoint.unlink(missing_ok=True)
            self.close()
            return Result(not watch or watch.holds, self.violations)

    def _begin_call(self) -> None:
        if not self._close.alive:
            raise FclError("This Manager is closed.")
        if self._process != os.getpid():  # The workers are those of the parent process.
            _stop(self._ams)
            self._resume()
            self._process = os.getpid()
        self.violations, self.fallback = [], None

    def _observe(self, state: State) -> Observation:
        observation = self._observer.observe(state, self._vector_lengths)
        if not self._reads_time:  # Then states may come in any order, as from threads.
            observation.step.pop("time", None)
        if self._guard.watch:
            self._guard.watch.require_fit(observation.step)
        return observation

    def _decide(self, observation: Observation) -> tuple[Ruling, FaultLog]:
        log = FaultLog(lengths=self._parameter_lengths)
        obligations = self._guard.obligations(observation)
        question = self._am.controller.ask(0, observation, self.step + 1, obligations)
        return self._guard.rule(question, self._am.answer(question, log), log), log

    def _conclude(self, observation: Observation, ruling: Ruling, log: FaultLog) -> Assignments:
        self.step += 1
        assignments = Assignments(ruling.decision.assignments)
        self.violations = assignments.violations = ruling.violations
        self.fallback = assignments.fallback = ruling.fallback
        if self._record:
            append_steps(self._record, [observation.step])
        if self._checkpoint:
            write_atomically(self._checkpoint, self._save())
        asked = self._ams if ruling.fallback else [self._am]
        for one in asked:
            output = one.controller.host.take_output()
            with suppress(OSError, ValueError):  # A daemon's stdout may be closed, or only ASCII.
                print(output, end="")
        if log.faults and not ruling.is_by_fallback:
            own_faults = ruling.fallback.own_faults if ruling.fallback else []
            raise AmError([*log.faults, *own_faults], assignments)
        return assignments

    def close(self) -> None:
        """End the workers. That also happens when the program ends."""
        with self._lock:
            self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> tuple[Any, ...]:
        """A copy has the obligations so far, workers of its own, and writes no files."""
        with self._lock:
            return self._recipe, self.confinement, self._save()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        recipe, self.confinement, saved = state
        self._set_up(*recipe)
        self._checkpoint = self._record = None
        self._restore(saved)

    def _save(self) -> bytes:
        content = self.step.to_bytes(_STEP_BYTES) + self._guard.save()
        return _checksum(content) + content

    def _restore(self, saved: bytes) -> None:
        checksum, content = saved[:_CHECKSUM_BYTES], saved[_CHECKSUM_BYTES:]
        if checksum != _checksum(content):
            raise FclError("It is damaged, or was not written by a Manager.")
        self._guard.restore(content[_STEP_BYTES:])
        self.step = int.from_bytes(content[:_STEP_BYTES])

    def _resume(self) -> None:
        path = self._checkpoint
        if not path:
            return
        try:
            self._restore(path.read_bytes())
        except FileNotFoundError:
            write_atomically(path, self._save())  # so that a path that cannot work fails at once
        except OSError as error:
            raise FclError(f"Cannot read {path}: {error.strerror}.") from None
        except FclError as error:
            advice = "Name another file, or delete it to start with no obligations."
            raise FclError(f"Cannot go on from {path}. {error} {advice}") from None


def _checksum(content: bytes) -> bytes:
    return blake2b(content, digest_size=_CHECKSUM_BYTES).digest()


def _stop(ams: Iterable[RestartingAm]) -> None:
    for one in ams:
        one.stop()


def _read(path: Path) -> tuple[Architecture, tuple[Constraint, ...]]:
    if not is_architecture(path):
        spec = load_spec(path)
        assert spec.architecture
        return spec.architecture, spec.constraints
    architecture = load_architecture(path)
    if architecture.interface.sees_obligations:
        raise FclError(
            f"{path.name} gives the AM its obligations, so name the .fcdsl file instead."
        )
    return architecture, ()


class _ForkGate:
    """A fork waits for the calls under way, so that no child inherits half a step."""

    def __init__(self) -> None:
        self._own_lock = threading.RLock()
        self._locks: weakref.WeakSet[Any] = weakref.WeakSet()
        self._held: list[Any] = []
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=self._shut, after_in_parent=self._open, after_in_child=self._open
            )

    def add(self, lock: Any) -> None:
        with self._own_lock:
            self._locks.add(lock)

    def _shut(self) -> None:
        self._own_lock.acquire()
        for lock in list(self._locks):
            lock.acquire()
            self._held.append(lock)

    def _open(self) -> None:
        while self._held:
            self._held.pop().release()
        self._own_lock.release()


_fork_gate = _ForkGate()
