"""A new Python process that loads the simulator anew for each request, and replays scripts."""

import os
import signal
import subprocess
import sys
from contextlib import closing, suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

from pytest_fcl import limits
from pytest_fcl.adaptation.driver import Driver
from pytest_fcl.adaptation.file_guard import FileGuard
from pytest_fcl.adaptation.observer import Observer
from pytest_fcl.adaptation.script import Departure, Script, replay_despite_errors
from pytest_fcl.adaptation.simulator_lookup import find_simulator
from pytest_fcl.spec.specification import Spec

_START = (
    "import sys; _, descriptor, *sys.path[:] = sys.argv; del sys.argv[1:];"
    "from pytest_fcl.adaptation.fresh_process import serve; serve(int(descriptor))"
)


class FreshProcess:
    def __init__(self, spec: Spec, hash_seed: int, import_seed: int = 0) -> None:
        """`import_seed` decides what the simulator's modules draw as they are imported."""
        self._setting = spec, import_seed
        self._connection, far_end = Pipe()
        with far_end:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, str(far_end.fileno()), *map(str, sys.path)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[far_end.fileno()],
                env=os.environ | {"PYTHONHASHSEED": str(hash_seed)},
                process_group=0,
            )

    def replay(self, scripts: list[Script]) -> list[Departure | None] | None:
        """None if the simulator cannot run there, as when only this pytest session has it."""
        with suppress(EOFError, OSError):
            self._connection.send((*self._setting, scripts))
            if not self._connection.poll(limits.SIMULATOR_LOAD_SECONDS):
                return None
            self._connection.recv()
            departures: list[Departure | None] = self._connection.recv()
            return departures
        return None

    def close(self) -> None:
        """Whatever the simulator has started there ends too."""
        with suppress(OSError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._connection.close()


def serve(descriptor: int) -> None:
    FileGuard().install()
    connection = Connection(descriptor)
    while True:
        spec, import_seed, scripts = connection.recv()
        simulator = find_simulator(spec, seed=import_seed)
        driver = Driver(spec.architecture, simulator, Observer(spec.architecture))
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
