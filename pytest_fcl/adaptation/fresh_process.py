"""A new Python process that loads the simulator anew for each request, and replays scripts."""

import os
import subprocess
import sys
from contextlib import closing, suppress
from importlib import import_module
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

from pytest_fcl import limits
from pytest_fcl.adaptation.driver import Driver
from pytest_fcl.adaptation.observer import Observer
from pytest_fcl.adaptation.script import Departure, Script, replay_despite_errors
from pytest_fcl.adaptation.simulator_lookup import find_simulator
from pytest_fcl.spec.specification import Spec

_START = (
    "import sys; _, descriptor, *sys.path[:] = sys.argv; del sys.argv[1:];"
    "from pytest_fcl.adaptation.fresh_process import serve; serve(int(descriptor))"
)


class FreshProcess:
    def __init__(self, spec: Spec, hash_seed: int) -> None:
        self._spec = spec
        self._connection, far_end = Pipe()
        with far_end:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, str(far_end.fileno()), *map(str, sys.path)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[far_end.fileno()],
                env=os.environ | {"PYTHONHASHSEED": str(hash_seed)},
            )

    def replay(self, scripts: list[Script]) -> list[Departure | None] | None:
        """None if the simulator cannot run there, as when only this pytest session has it."""
        with suppress(EOFError, OSError):
            self._connection.send((self._spec, scripts))
            if not self._connection.poll(limits.SIMULATOR_LOAD_SECONDS):
                return None
            self._connection.recv()
            departures: list[Departure | None] = self._connection.recv()
            return departures
        return None

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()


def serve(descriptor: int) -> None:
    import_module("numpy.random")  # On first use would be after the seeding.
    connection = Connection(descriptor)
    while True:
        spec, scripts = connection.recv()
        driver = Driver(spec.architecture, find_simulator(spec), Observer(spec.architecture))
        connection.send("loaded")
        with closing(driver):
            connection.send([replay_despite_errors(script, driver) for script in scripts])
        _forget_modules(driver.source_files)


def _forget_modules(files: list[Path]) -> None:
    """The next request then gets a simulator that has kept nothing."""
    names = set(map(str, files))
    for name, module in list(sys.modules.items()):
        if getattr(module, "__dict__", {}).get("__file__") in names:
            del sys.modules[name]
