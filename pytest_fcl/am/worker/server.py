"""The worker process. It imports the AM's libraries once, and forks a copy of itself to run the AM.

It runs none of the AM's code, and only ever waits for its parent. So it always notices when that
is gone, and takes the copy with it.
"""

import faulthandler
import gc
import json
import marshal
import os
import select
import signal
import socket
import sys
from typing import Any, NoReturn

from pytest_fcl.am.worker import confinement, shared_random
from pytest_fcl.am.worker.loader import import_libraries
from pytest_fcl.am.worker.stepper import Stepper
from pytest_fcl.am.worker.wire import FINISH, FORK, LOAD, STEP, receive

_DESCRIPTOR_BYTES = 4
_LIMIT_SIGNALS = (signal.SIGALRM, signal.SIGXFSZ)
_PLAIN_PACKAGES = {"__main__", "landlock", "numpy", "pytest_fcl"}
_exit = os._exit  # The guard takes this name away from the AM.
_encode = json.JSONEncoder(check_circular=False, separators=(",", ":")).encode


def serve() -> NoReturn:
    control = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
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
        for number in (*_LIMIT_SIGNALS, signal.SIGCHLD, signal.SIGINT):
            signal.signal(number, signal.SIG_DFL)
        signal.alarm(briefing["import_seconds"])
        layers = self._confine(briefing)
        self._prepare(briefing)
        signal.alarm(0)
        # These write the stack and end the process in C, so the AM can neither catch nor delay it.
        faulthandler.enable(control.fileno(), all_threads=False)
        for number in _LIMIT_SIGNALS:
            faulthandler.register(number, control.fileno(), all_threads=False, chain=True)
        footprint = self._footprint
        traits = {"shares": footprint.is_known, "draws": footprint.draws}
        _answer(control.fileno(), layers | traits | {"prints": footprint.prints})

    def _confine(self, briefing: dict[str, Any]) -> dict[str, bool]:
        # The last entry is the folder that holds this package, which may be a project's.
        sys.path[-1:] = briefing["libraries"]
        sys.dont_write_bytecode = True
        self._readable = readable = confinement.readable_paths(briefing["linked"])
        scratch = os.environ["HOME"] = os.environ["TMPDIR"] = briefing["scratch"]
        # A fork's own files in /proc do not exist yet, so all of it is open until the AM runs.
        self._is_proc_open = briefing["landlock"] and confinement.apply_landlock(
            [*readable, "/proc"], scratch
        )
        layers = {
            "memory": confinement.limit_resources(briefing["memory"], briefing["output"]),
            "landlock": self._is_proc_open,
        }
        self._guard = confinement.AuditGuard(readable, briefing["file"], scratch)
        return layers

    def _prepare(self, briefing: dict[str, Any]) -> None:
        """Do once what every run needs."""
        import_libraries(briefing)
        del os.environ["HOME"], os.environ["TMPDIR"]  # That folder is about to be removed.
        packages = {name.partition(".")[0] for name in sys.modules} - sys.stdlib_module_names
        if packages <= _PLAIN_PACKAGES:
            self._narrow_landlock()  # These never read /proc, so the forks are spared this.
        shared_random.seed_new_generators_from_shared()
        timeout = briefing["timeout"]
        self._stepper = Stepper(
            briefing,
            lambda running: signal.setitimer(signal.ITIMER_REAL, timeout if running else 0),
        )
        sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")  # type: ignore[union-attr]
        self._footprint = self._stepper.footprint()
        self._memory: int = briefing["memory"]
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
                child = os.fork()
                if not child:
                    self._serve_runs(channel)
                os.close(channel)
            elif command:
                _answer(self._control.fileno(), {"status": os.waitstatus_to_exitcode(status)})
            else:
                raise EOFError

    def _serve_runs(self, received: int) -> NoReturn:
        try:
            # The new channel takes the place of ours, which the AM must not have.
            channel = os.dup2(received, self._control.fileno())
            os.close(received)
            self._narrow_landlock()
            self._guard.arm(self._stepper.object_to)
            flush, wait = sys.stdout.flush, self._poller.poll
            while True:
                answer = self._work(*marshal.loads(receive(channel)))
                try:  # noqa: SIM105 - this runs in every step
                    flush()
                except (ValueError, OSError):
                    pass  # The AM closed it, or the disk is full.
                _answer(channel, answer)
                wait()  # Unlike `read`, this is not woken when the parent takes our answer.
        finally:
            _exit(0)

    def _narrow_landlock(self) -> None:
        readable = [*self._readable, *confinement.OWN_PROCESS_FILES]
        if self._is_proc_open and not confinement.apply_landlock(readable):
            raise PermissionError
        self._is_proc_open = False

    def _work(self, verb: str, requests: list[Any]) -> dict[str, Any]:
        """There is one request for each run. It stops at a run that changes what they share."""
        verbs: Any = {LOAD: self._load, STEP: self._stepper.step, FINISH: self._stepper.finish}
        serve = verbs[verb]
        is_untouched = self._footprint.is_untouched
        replies = []
        for request in requests:
            replies.append(serve(*request))
            if not is_untouched():
                return {"replies": replies, "is_clean": False}
        if verb == STEP:
            return {"replies": replies}
        return {"replies": replies, "is_clean": self._has_room()}

    def _load(self, lane: int, seed: int, tracing: tuple[int, ...] | None) -> dict[str, Any]:
        if self._footprint.draws:
            shared_random.seed_shared(seed)
        warnings = sys.modules.get("warnings")
        if warnings and self._footprint.prints:
            with warnings.catch_warnings():
                pass  # This makes Python forget which warnings it has shown.
        return self._stepper.load(lane, tracing)

    def _has_room(self) -> bool:
        """Whether half the memory is still free. The bytes are never touched, so this is cheap."""
        try:
            bytes(self._memory // 2)
        except MemoryError:
            return False
        return True


def _answer(descriptor: int, reply: object) -> None:
    data = f"{_encode(reply)}\n".encode()
    while data:
        data = data[os.write(descriptor, data) :]
