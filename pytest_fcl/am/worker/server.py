"""The worker process. It imports the AM's libraries once, and forks a copy of itself for each run.

It runs none of the AM's code, and only ever waits for its parent. So it always notices when that
is gone, and takes the run with it.
"""

import ast
import faulthandler
import gc
import json
import marshal
import os
import select
import signal
import socket
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any, NoReturn

from pytest_fcl.am.worker import chance, guard
from pytest_fcl.am.worker.program import Program
from pytest_fcl.am.worker.wire import FORK, receive, send_all

_DESCRIPTOR_BYTES = 4
_LIMIT_SIGNALS = (signal.SIGALRM, signal.SIGXFSZ)
_exit = os._exit  # The guard takes this name away from the AM.
_encode = json.JSONEncoder(check_circular=False, separators=(",", ":")).encode


def serve(descriptor: int) -> NoReturn:
    control = socket.socket(fileno=descriptor)
    try:
        Server(control).serve()
    except (EOFError, ConnectionError):
        _exit(0)


class Server:
    def __init__(self, control: socket.socket) -> None:
        self._control = control
        self._poller = select.poll()
        self._poller.register(control, select.POLLIN)
        briefing = marshal.loads(receive(control.fileno()))
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        for number in (*_LIMIT_SIGNALS, signal.SIGCHLD):
            signal.signal(number, signal.SIG_DFL)
        signal.alarm(briefing["import_seconds"])
        layers = self._confine(briefing)
        self._prepare(briefing)
        signal.alarm(0)
        # These write the stack and die in C, which no loop outlasts and no `except` catches.
        faulthandler.enable(control.fileno(), all_threads=False)
        for number in _LIMIT_SIGNALS:
            faulthandler.register(number, control.fileno(), all_threads=False, chain=True)
        _answer(control.fileno(), layers)

    def _confine(self, briefing: dict[str, Any]) -> dict[str, bool]:
        # The last entry is the folder that holds this package, which may be a project's.
        sys.path[-1:] = briefing["libraries"]
        sys.dont_write_bytecode = True
        readable = guard.readable_paths()
        layers = {
            "memory": guard.limit_resources(briefing["memory"], briefing["output"]),
            "landlock": briefing["landlock"] and guard.apply_landlock(readable),
        }
        self._guard = guard.AuditGuard(readable, briefing["file"])
        return layers

    def _prepare(self, briefing: dict[str, Any]) -> None:
        """Do once what every run needs."""
        self._coverage = _make_coverage() if briefing["measure_arcs"] else None
        _import_libraries(briefing["source"], briefing["base_modules"])
        chance.seed_new_generators_from_shared()
        timeout = briefing["timeout"]
        self._program = Program(
            briefing,
            lambda running: signal.setitimer(signal.ITIMER_REAL, timeout if running else 0),
        )
        sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")  # type: ignore[union-attr]
        if self._coverage:
            self._coverage.start()
        # The collector would write to every page that holds an object, and each fork copy it.
        gc.freeze()

    def serve(self) -> NoReturn:
        """Every page that this loop touches is copied again after each fork, so it does little."""
        receive_command, room = self._control.recvmsg, socket.CMSG_SPACE(_DESCRIPTOR_BYTES)
        child = 0
        while True:
            status = 0
            try:
                command, enclosures, _, _ = receive_command(1, room)
            finally:
                if child:
                    os.kill(child, signal.SIGKILL)
                    child, status = 0, os.waitpid(child, 0)[1]
            if command == FORK:
                channel = int.from_bytes(enclosures[0][2], sys.byteorder)
                if not (child := os.fork()):
                    self._serve_run(channel)
                os.close(channel)
            elif command:
                _answer(self._control.fileno(), {"status": os.waitstatus_to_exitcode(status)})
            else:
                raise EOFError

    def _serve_run(self, received: int) -> NoReturn:
        try:
            # The run's channel takes the place of ours, which the AM must not have.
            channel = os.dup2(received, self._control.fileno())
            os.close(received)
            program, flush, wait = self._program, sys.stdout.flush, self._poller.poll
            seed, measure_arcs = marshal.loads(receive(channel))
            if self._coverage and not measure_arcs:
                self._coverage.stop()
            chance.seed_shared(seed)
            self._guard.arm(program.object_to)
            reply = program.load()
            while True:
                try:  # noqa: SIM105 - this runs in every step
                    flush()
                except (ValueError, OSError):
                    pass  # The AM closed it, or the disk is full.
                _answer(channel, reply)
                wait()  # Unlike `read`, this is not woken when the parent takes our answer.
                request = marshal.loads(receive(channel))
                reply = program.step(*request) if request else self._arcs()
        finally:
            _exit(0)

    def _arcs(self) -> dict[str, Any]:
        assert self._coverage
        self._coverage.stop()
        data = self._coverage.get_data()
        return {"arcs": [arc for file in data.measured_files() for arc in data.arcs(file) or ()]}


def _answer(descriptor: int, reply: object) -> None:
    send_all(descriptor, f"{_encode(reply)}\n".encode())


def _make_coverage() -> Any:
    """The AM's name is relative, so it seems to lie in the empty working folder."""
    from pathlib import Path

    from coverage import Coverage

    coverage = Coverage(
        data_file=None, branch=True, config_file=False, include=[str(Path.cwd() / "*")]
    )
    coverage.set_option("run:disable_warnings", ["no-data-collected"])
    return coverage


def _import_libraries(source: str, base_modules: list[str]) -> None:
    """What fails here fails again in the run, with the AM's line."""
    names: list[str] = []
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    own = {module.partition(".")[0] for module in base_modules}
    for name in dict.fromkeys(names):
        if name.partition(".")[0] not in own:
            with suppress(BaseException):
                import_module(name)
    # NumPy loads this on first use, which would be in every run, and after the seeding.
    if "numpy" in sys.modules and "random" in source:
        import_module("numpy.random")
