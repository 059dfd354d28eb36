"""Runs an AM in the confined worker."""

import os
import re
import signal
import socket
import sys
import tempfile
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from typing import Any

import msgspec

from pytest_fcl import limits
from pytest_fcl.am.channel import Channel, HangUpError, OversizeError
from pytest_fcl.am.launch import launch, library_folders
from pytest_fcl.am.messages import Failure, Reply
from pytest_fcl.am.output import Output
from pytest_fcl.am.worker.wire import FORK, REAP, frame
from pytest_fcl.errors import FclError, WorkerError

_GRACE_SECONDS = 5
_FRAME = re.compile(r'^  File "(.*)", line (\d+) in (.*)$', re.MULTILINE)
_decode_reply = msgspec.json.Decoder(Reply).decode


class WorkerHost:
    def __init__(self, briefing: dict[str, Any], timeout: float, measure_arcs: bool) -> None:
        if not hasattr(os, "fork"):
            raise FclError(
                "This system has no `fork`, so an AM cannot be confined here: use Linux, macOS or "
                "WSL, or run an AM that you trust unconfined, with --fcl-in-process."
            )
        timeout = min(timeout, limits.TIMEOUT_SECONDS)
        self._briefing = briefing
        self._measures_arcs = False
        # The run times each call itself. This is for an AM that has stopped that clock.
        self._patience = timeout * max(1, len(briefing["methods"])) + _GRACE_SECONDS
        self._run: Channel | None = None
        with ExitStack() as resources:
            self._start(resources)
            self.confinement = self._configure(timeout, measure_arcs)
            self._resources = resources.pop_all()

    def _start(self, resources: ExitStack) -> None:
        try:
            folder = resources.enter_context(tempfile.TemporaryDirectory(prefix="fcl-"))
            file = resources.enter_context(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
            self._output = Output(file.fileno())
            self._control = Channel(limits.AM_IMPORT_SECONDS + _GRACE_SECONDS)
            resources.callback(self._control.close)
            self._process = launch(self._control.far.fileno(), file, folder)
        except OSError as error:
            raise FclError(f"Cannot start the AM's worker: {error.strerror}.") from None
        resources.callback(self._stop)
        self._control.far.close()

    def _configure(self, timeout: float, measure_arcs: bool) -> list[str]:
        settings = {
            "timeout": timeout,
            "measure_arcs": measure_arcs,
            "import_seconds": limits.AM_IMPORT_SECONDS,
            "memory": limits.AM_MEMORY_BYTES,
            "output": Output.FILE_BYTES,
            "libraries": library_folders(),
            "landlock": sys.platform == "linux" and find_spec("landlock") is not None,
        }
        layers = self._ask_server(frame(self._briefing | settings))
        return [
            "worker process",
            f"{timeout:g} s deadline",
            "memory and output limits" if layers["memory"] else "output limit (none on memory)",
            "audit hook",
            "Landlock" if layers["landlock"] else "no Landlock on this system",
        ]

    def load(self, seed: int, measure_arcs: bool) -> Reply:
        self._end_run()
        self._measures_arcs = measure_arcs
        self._output.take()  # Whatever is there came before this run.
        self._run = Channel(self._patience)
        with self._run.far, suppress(ConnectionError):
            socket.send_fds(self._control.near, [FORK], [self._run.far.fileno()])
        return self._ask((seed, measure_arcs))

    def step(self, request: tuple[Any, ...]) -> Reply:
        self._output.make_room()
        return self._ask(request)

    def take_arcs(self) -> set[tuple[int, int]]:
        arcs = self._ask(None).arcs if self._measures_arcs and self._run else ()
        self._end_run()
        return set(arcs)

    def take_output(self) -> str:
        return self._output.take()

    def close(self) -> None:
        self._end_run()
        self._resources.close()

    def _ask(self, request: object) -> Reply:
        assert self._run
        try:
            return _decode_reply(self._run.exchange(frame(request)))
        except HangUpError as error:
            failure = self._cause_of_death(self._reap(), error.last_words)
        except TimeoutError:
            failure = Failure("timeout")
        except OversizeError:
            failure = Failure("reply-size")
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            failure = Failure("garbled")
        if self._run:
            self._reap()
        return Reply(failure=failure)

    def _reap(self) -> int:
        status: int = self._ask_server(REAP)["status"]
        self._end_run()
        return status

    def _cause_of_death(self, status: int, stack: str) -> Failure:
        file = self._briefing["file"].encode("ascii", "backslashreplace").decode()
        frames = [(int(line), name) for path, line, name in _FRAME.findall(stack) if path == file]
        lines = [line for line, _ in reversed(frames)]
        method = next((name for _, name in frames[::-1] if name in self._briefing["methods"]), None)
        if code := {-signal.SIGALRM: "timeout", -signal.SIGXFSZ: "output"}.get(status):
            return Failure(code, "", lines, method)
        if status in (-signal.SIGKILL, -signal.SIGTERM):
            raise WorkerError("The AM's process was killed from outside, as when memory is short.")
        if status >= 0:
            return Failure("exit", f"ended its process with status {status}")
        return Failure("crash", signal.strsignal(-status) or "", lines, method)

    def _ask_server(self, request: bytes) -> Any:
        try:
            return msgspec.json.decode(self._control.exchange(request))
        except (HangUpError, TimeoutError):
            said = self.take_output().strip().rpartition("\n")[2]
            raise WorkerError(
                "The AM's worker ended, or ran out of time or memory, outside the AM's own code: "
                f"it was killed, or a library failed to load. {said}".strip()
            ) from None

    def _end_run(self) -> None:
        if self._run:
            self._run.close()
            self._run = None

    def _stop(self) -> None:
        """The worker ends its run and waits for it, so all their CPU time counts as ours."""
        with suppress(OSError):
            self._control.near.shutdown(socket.SHUT_WR)
            self._control.near.settimeout(1)
            while self._control.near.recv(1024):
                pass
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
