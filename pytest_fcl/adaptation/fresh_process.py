"""A new Python process that loads the simulator anew for each request, and replays scripts."""

import os
import signal
import subprocess
import sys
from contextlib import closing, suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any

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


class _FileGuard:
    """Keeps the simulator from wiping out a file, such as the log that it writes in the session.

    One that must do so fails here, and is then replayed in the session's own process.
    """

    def __init__(self) -> None:
        self._own: set[Path] = set()

    def check(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            self._claim(arguments[0], is_harmless=bool(arguments[2] & os.O_APPEND))
        elif event == "os.mkdir":
            self._claim(arguments[0], is_harmless=True)
        elif event in ("os.remove", "os.truncate", "shutil.rmtree"):
            self._claim(arguments[0])
        elif event == "os.rename":
            self._claim(arguments[0])
            self._claim(arguments[1])

    def _claim(self, name: str | bytes | int, is_harmless: bool = False) -> None:
        if isinstance(name, int):  # a file that is open already
            return
        path = Path(os.fsdecode(name)).absolute()
        if not path.exists():
            self._own.add(path)
        is_own = not self._own.isdisjoint([path, *path.parents])
        if not (is_harmless or is_own or path.is_char_device()):
            raise PermissionError(f"{path} belongs to the session.")


def serve(descriptor: int) -> None:
    sys.addaudithook(_FileGuard().check)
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
