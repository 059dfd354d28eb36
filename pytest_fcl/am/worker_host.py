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
from pytest_fcl.am.channel import Channel, NoReplyError
from pytest_fcl.am.host import InterferenceError
from pytest_fcl.am.launch import launch, library_folders, linked_folders
from pytest_fcl.am.messages import Answer, Failure, Reply, Tracing
from pytest_fcl.am.output import Output
from pytest_fcl.am.worker.wire import FINISH, FORK, LOAD, REAP, STEP, frame
from pytest_fcl.errors import FclError, WorkerError

_GRACE_SECONDS = 5
_FRAME = re.compile(r'^  File "(.*)", line (\d+) in (.*)$', re.MULTILINE)
_decode_answer = msgspec.json.Decoder(Answer).decode


class WorkerHost:
    def __init__(self, briefing: dict[str, Any], timeout: float, may_share: bool) -> None:
        """Without `may_share`, each run has a fresh copy of the worker, whatever the AM is like."""
        if not hasattr(os, "fork"):
            raise FclError(
                "This system has no `fork`, so an AM cannot be confined here: use Linux, macOS or "
                "WSL, or run an AM that you trust unconfined, with --fcl-in-process."
            )
        timeout = min(timeout, limits.TIMEOUT_SECONDS)
        self._briefing = briefing
        self._owner = os.getpid()
        self._shares = may_share
        self._lanes = 0
        self._is_used = False
        """Whether the copy has served more than one run."""
        # The copy times each call itself. This deadline is for an AM that has stopped that clock.
        self._patience = timeout * max(1, len(briefing["methods"])) + _GRACE_SECONDS
        self._copy: Channel | None = None
        """To the fork of the worker in which the AM runs."""
        with ExitStack() as resources:
            self._start(resources)
            self.confinement = self._configure(timeout)
            self._scratch.cleanup()
            self._resources = resources.pop_all()

    def _start(self, resources: ExitStack) -> None:
        try:
            file = resources.enter_context(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
            # A home for the caches of libraries, for as long as they are being imported.
            self._scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
            resources.enter_context(self._scratch)
            self._output = Output(file.fileno())
            self._control = Channel(limits.AM_IMPORT_SECONDS + _GRACE_SECONDS)
            resources.callback(self._control.close)
            self._process = launch(self._control.far.fileno(), file)
        except OSError as error:
            raise FclError(f"Cannot start the AM's worker: {error.strerror}.") from None
        resources.callback(self._stop)
        self._control.far.close()

    def _configure(self, timeout: float) -> list[str]:
        libraries = library_folders()
        settings = {
            "timeout": timeout,
            "import_seconds": limits.AM_IMPORT_SECONDS,
            "memory": limits.AM_MEMORY_BYTES,
            "output": Output.FILE_BYTES,
            "scratch": os.path.realpath(self._scratch.name),
            "libraries": libraries,
            "linked": linked_folders(libraries),
            "landlock": sys.platform == "linux" and find_spec("landlock") is not None,
        }
        layers = self._ask_server(frame(self._briefing | settings))
        self._shares &= layers["shares"]
        self._prints: bool = layers["prints"]
        self.draws: bool = layers["draws"]
        return [
            "worker process",
            f"{timeout:g} s deadline",
            "memory and output limits" if layers["memory"] else "output limit (none on memory)",
            "audit hook",
            "Landlock" if layers["landlock"] else "no Landlock on this system",
        ]

    @property
    def has_lanes(self) -> bool:
        # Runs that go side by side would share the random generators and the output.
        return self._shares and not self.draws and not self._prints

    def load(self, seeds: list[int], tracing: Tracing) -> list[Reply]:
        self._output.take()  # Whatever is there came before these runs.
        reuses_copy = bool(self._copy) and self._shares
        self._is_used = reuses_copy or len(seeds) > 1
        if not reuses_copy:
            self._fork()
        assert self._copy
        self._lanes = len(seeds)
        self._copy.set_patience(self._patience * len(seeds))
        return self._ask(LOAD, [(lane, seed, tracing) for lane, seed in enumerate(seeds)])

    def step(self, requests: list[tuple[Any, ...]]) -> list[Reply]:
        if self._prints:
            self._output.make_room()
        return self._ask(STEP, requests)

    def finish(self) -> list[Reply]:
        if not self._copy:
            return [Reply()]
        replies = self._ask(FINISH, [(lane,) for lane in range(self._lanes)])
        if self._lanes > 1 and self._output.take():
            self._stop_sharing()  # Nobody can tell which run a library's warning came from.
        return replies

    def take_output(self) -> str:
        return self._output.take()

    def close(self) -> None:
        """In a process that was forked from the owner's, this leaves the worker to the owner."""
        self._end_copy()
        self._resources.close()

    def _fork(self) -> None:
        self._end_copy()
        self._copy = Channel(self._patience)
        with self._copy.far, suppress(ConnectionError):
            socket.send_fds(self._control.near, [FORK], [self._copy.far.fileno()])

    def _ask(self, verb: str, requests: list[Any]) -> list[Reply]:
        try:
            answer = self._exchange(frame((verb, requests)))
        except BaseException:
            self._end_copy()  # Its next answer might be the one to this request.
            raise
        failures = [reply.failure.code for reply in answer.replies if reply.failure]
        if "memory" in failures or not answer.is_clean:
            self._stop_sharing(is_suspect="timeout" not in failures)
        if len(answer.replies) != len(requests):
            return [Reply(failure=Failure("garbled"))] * len(requests)
        return answer.replies

    def _exchange(self, request: bytes) -> Answer:
        assert self._copy
        try:
            return _decode_answer(self._copy.exchange(request))
        except NoReplyError as error:
            status = self._reap()
            failure = Failure(error.code)
            if error.code == "ended":
                failure = self._cause_of_death(status, error.last_words)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            self._reap()
            failure = Failure("garbled")
        return Answer([Reply(failure=failure)], is_clean=False)

    def _stop_sharing(self, is_suspect: bool = False) -> None:
        """`is_suspect` if what happened may be due to the runs that the copy served before."""
        self._shares = False
        if self._lanes > 1 or (is_suspect and self._is_used):
            raise InterferenceError

    def _reap(self) -> int:
        status: int = self._ask_server(REAP)["status"]
        self._end_copy()
        return status

    def _cause_of_death(self, status: int, stack: str) -> Failure:
        file = self._briefing["file"].encode("ascii", "backslashreplace").decode()
        frames = [(int(line), name) for path, line, name in _FRAME.findall(stack) if path == file]
        frames.reverse()
        lines = [line for line, _ in frames]
        method = next((name for _, name in frames if name in self._briefing["methods"]), None)
        if status >= 0:
            return Failure("exit", f"ended its process with status {status}")
        match -status:
            case signal.SIGALRM:
                return Failure("timeout", "", lines, method)
            case signal.SIGXFSZ:
                return Failure("output", "", lines, method)
            case signal.SIGKILL | signal.SIGTERM | signal.SIGHUP | signal.SIGINT | signal.SIGQUIT:
                raise WorkerError(
                    "The AM's process was killed from outside, as when memory is short."
                )
        return Failure("crash", signal.strsignal(-status) or "", lines, method)

    def _ask_server(self, request: bytes) -> Any:
        try:
            return msgspec.json.decode(self._control.exchange(request))
        except NoReplyError:
            said = self.take_output().strip().rpartition("\n")[2]
            raise WorkerError(
                "The AM's worker ended, or ran out of time or memory, outside the AM's own code: "
                f"it was killed, or a library failed to load. {said}".strip()
            ) from None

    def _end_copy(self) -> None:
        if self._copy:
            self._copy.close()
            self._copy = None

    def _stop(self) -> None:
        """Let the worker end its copy first. A copy that is not waited for hides its CPU time."""
        if os.getpid() != self._owner:
            self._process.poll()  # It is not our child, so this only notes it as ended.
            return
        with suppress(OSError):
            self._control.near.shutdown(socket.SHUT_WR)
            self._control.near.settimeout(1)
            while self._control.near.recv(1024):
                pass
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
