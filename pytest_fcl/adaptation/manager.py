"""Puts a verified AM to work in a program of one's own."""

import os
import sys
import weakref
from pathlib import Path
from typing import Self

from pytest_fcl import limits
from pytest_fcl.adaptation.controller import Controller, FaultLog, Settings
from pytest_fcl.adaptation.protocol import Assignment, State
from pytest_fcl.adaptation.run import Fault
from pytest_fcl.adaptation.watching import Watcher
from pytest_fcl.am.file import AmFile
from pytest_fcl.errors import FclError
from pytest_fcl.spec.load import is_architecture, load_architecture, load_spec
from pytest_fcl.spec.lookup import find_spec
from pytest_fcl.spec.model import Architecture, Constraint


class AmError(FclError):
    """An AM broke a generic constraint."""

    def __init__(self, faults: list[Fault], assignments: list[Assignment]) -> None:
        super().__init__(faults, assignments)
        self.faults = faults
        self.assignments = assignments
        """Those of this step that stand."""

    def __str__(self) -> str:
        return "\n".join(fault.message for fault in self.faults)


class Manager:
    """Loads an AM, and turns one state at a time into its assignments.

    The AM has the views, the generic checks and the confinement that it had in verification.
    `spec` is a `.fcdsl` file; the `.adsl` will do if the AM reads no obligations.
    """

    def __init__(
        self,
        am: str | os.PathLike[str],
        spec: str | os.PathLike[str],
        *,
        seed: int = 0,
        timeout: float = limits.AM_CALL_SECONDS,
        in_process: bool = False,
    ) -> None:
        if not timeout > 0:
            raise FclError(f"The timeout must be above 0 seconds, not {timeout}.")
        architecture, constraints = _read(find_spec(os.fspath(spec)))
        settings = Settings(timeout=timeout, in_process=in_process)
        self.step = 0
        """How many states it has been given."""
        self._seed = seed
        self._watcher = Watcher(architecture, constraints, stop_early=False)
        self._controller = Controller(architecture, AmFile.read(Path(am)), settings)
        self._close = weakref.finalize(self, self._controller.host.close)
        self.confinement = self._controller.host.confinement
        log = FaultLog()
        self._controller.load(seed, log)
        self._is_loaded = not log.fatal
        try:
            self._conclude(log, [])
        except AmError:
            self.close()
            raise

    def assign(self, state: State) -> list[Assignment]:
        """`state` is what a simulator would yield.

        Raises AmError if the AM breaks a generic constraint. One that raised or ran out of time
        is loaded afresh for the next state.
        """
        if not self._close.alive:
            raise FclError("This Manager is closed.")
        observation = self._controller.observer.observe(state)
        log = FaultLog()
        if not self._is_loaded:
            self._controller.load(self._seed, log)
        assignments: list[Assignment] = []
        if not log.fatal:
            self._is_loaded = False  # An interrupted call leaves the AM in no known state.
            assignments, _ = self._controller.decide(observation, self.step + 1, self._watcher, log)
            self.step += 1
        self._is_loaded = not log.fatal
        self._conclude(log, assignments)
        return assignments

    def close(self) -> None:
        """End the worker. That also happens when the program ends."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _conclude(self, log: FaultLog, assignments: list[Assignment]) -> None:
        if output := self._controller.host.take_output():
            sys.stdout.write(output)
        if faults := log.faults:
            raise AmError(faults, assignments)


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
