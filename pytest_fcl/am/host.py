"""Where an AM runs, and the simpler of the two places: this process, unconfined."""

import bdb
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any, Protocol

from msgspec import convert

from pytest_fcl.am.file import AmFile
from pytest_fcl.am.messages import Reply
from pytest_fcl.am.worker.chance import restore_shared, save_shared, seed_shared
from pytest_fcl.am.worker.program import Program


class Host(Protocol):
    confinement: list[str]

    def load(self, seed: int, measure_arcs: bool) -> Reply:
        """Start a run, with fresh module state."""

    def step(self, request: tuple[Any, ...]) -> Reply: ...

    def take_output(self) -> str:
        """The end of what the AM printed since this was last asked."""

    def take_arcs(self) -> set[tuple[int, int]]:
        """End the run."""

    def close(self) -> None: ...


class LocalHost:
    """The AM prints to this process's output, and has no deadline, so a debugger can stop it."""

    def __init__(self, briefing: dict[str, Any], am: AmFile) -> None:
        import_module("numpy.random")  # on first use would be after the seeding
        self.confinement: list[str] = []
        self._briefing = {**briefing, "file": str(am.path or am.name)}
        pytest = sys.modules.get("pytest")
        leaving = (pytest.exit.Exception, pytest.fail.Exception) if pytest else ()
        self._let_through = (KeyboardInterrupt, bdb.BdbQuit, *leaving)

    def load(self, seed: int, measure_arcs: bool) -> Reply:
        self._program = Program(self._briefing, bool, self._let_through)
        self._chance = save_shared()

        def load() -> dict[str, Any]:
            seed_shared(seed)
            return self._program.load()

        return self._with_own_chance(load)

    def step(self, request: tuple[Any, ...]) -> Reply:
        return self._with_own_chance(lambda: self._program.step(*request))

    def _with_own_chance(self, call: Callable[[], dict[str, Any]]) -> Reply:
        outer = save_shared()
        restore_shared(self._chance)
        try:
            return convert(call(), Reply)
        finally:
            self._chance = save_shared()
            restore_shared(outer)

    def take_output(self) -> str:
        return ""

    def take_arcs(self) -> set[tuple[int, int]]:
        return set()

    def close(self) -> None:
        pass
