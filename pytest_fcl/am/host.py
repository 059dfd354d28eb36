"""Where an AM runs, and the simpler of the two places: this process, unconfined."""

import bdb
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, Protocol

from msgspec import convert

from pytest_fcl.am.file import AmFile
from pytest_fcl.am.messages import Reply, Tracing
from pytest_fcl.am.worker.loader import MODULE_NAME, import_libraries
from pytest_fcl.am.worker.shared_random import (
    process_lock,
    restore_shared,
    save_shared,
    seed_shared,
)
from pytest_fcl.am.worker.stepper import Stepper


class InterferenceError(Exception):
    """Runs may have affected each other. They must be made again, and will then be kept apart."""


class Host(Protocol):
    confinement: list[str]
    draws: bool
    """Whether the AM may draw random numbers."""

    @property
    def has_lanes(self) -> bool:
        """Whether several runs can go side by side, each in its lane."""

    def load(self, seeds: list[int], tracing: Tracing) -> list[Reply]:
        """End the runs before, and start one for each seed, with fresh module state."""

    def step(self, requests: list[tuple[Any, ...]]) -> list[Reply]:
        """Each request starts with its lane."""

    def finish(self) -> list[Reply]:
        """What was traced in each lane. Runs that went side by side count only after this."""

    def take_output(self) -> str:
        """The end of what the AM printed since this was last asked."""

    def close(self) -> None: ...


class LocalHost:
    """The AM prints to this process's output, and has no deadline, so a debugger can stop it."""

    def __init__(self, briefing: dict[str, Any], am: AmFile, may_share: bool) -> None:
        self.confinement: list[str] = []
        self._briefing = {**briefing, "file": str(am.path or am.name)}
        pytest = sys.modules.get("pytest")
        leaving = (pytest.exit.Exception, pytest.fail.Exception) if pytest else ()
        self._let_through = (KeyboardInterrupt, bdb.BdbQuit, *leaving)
        self._lanes = 0
        self._module_names = (MODULE_NAME, *briefing["modules"])
        self._modules_aside: dict[str, ModuleType] = {}
        import_libraries(briefing)
        self._stepper = self._new_stepper()
        self._footprint = self._stepper.footprint()
        self._shares = may_share and self._footprint.is_known
        self.draws = self._footprint.draws

    @property
    def has_lanes(self) -> bool:
        return self._shares and not self.draws and not self._footprint.prints

    def load(self, seeds: list[int], tracing: Tracing) -> list[Reply]:
        if self._lanes and not self._footprint.is_untouched():
            self._stepper = self._new_stepper()  # with a fresh base class
        self._lanes = len(seeds)
        self._seed: int | None = seeds[0]
        if sys.gettrace():
            tracing = None  # It would take the place of a debugger.
        return self._serve(self._stepper.load, [(lane, tracing) for lane in range(len(seeds))])

    def step(self, requests: list[tuple[Any, ...]]) -> list[Reply]:
        return self._serve(self._stepper.step, requests)

    def finish(self) -> list[Reply]:
        return [convert(self._stepper.finish(lane), Reply) for lane in range(self._lanes)]

    def _new_stepper(self) -> Stepper:
        return Stepper(self._briefing, lambda is_running: None, self._let_through)

    def _serve(self, serve: Callable[..., Any], requests: list[Any]) -> list[Reply]:
        with process_lock():
            outer = self._lend_process()
            try:
                return convert([self._checked(serve(*one)) for one in requests], list[Reply])
            finally:
                self._return_process(outer)

    def _checked(self, reply: object) -> object:
        if self._shares and not self._footprint.is_untouched():
            self._shares = False
            if self._lanes > 1:
                raise InterferenceError
        return reply

    def _lend_process(self) -> Any:
        """The AM finds its modules, and the generators, as it left them."""
        self._swap_modules()
        if not self.draws:
            return None
        outer = save_shared()
        if self._seed is None:
            restore_shared(self._chance)
        else:
            seed_shared(self._seed)
            self._seed = None
        return outer

    def _return_process(self, outer: Any) -> None:
        self._swap_modules()
        if outer:
            self._chance: Any = save_shared()
            restore_shared(outer)

    def _swap_modules(self) -> None:
        """The AM has its own copies of the project's modules, which must not hide the user's."""
        taken = {name: sys.modules.pop(name) for name in self._module_names if name in sys.modules}
        sys.modules.update(self._modules_aside)
        self._modules_aside = taken

    def take_output(self) -> str:
        return ""

    def close(self) -> None:
        pass
