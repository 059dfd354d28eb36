"""The layers that confine the worker."""

import _thread
import os
import resource
import sys
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import Any, NoReturn

_SYSTEM_FILES = (
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/usr/local/lib",
    "/nix/store",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/usr/share/zoneinfo",
    "/dev/null",
    "/dev/urandom",
    # Numerical libraries look at the processors and at the memory.
    "/proc/cpuinfo",
    "/proc/meminfo",
    "/sys/devices/system/cpu",
    "/sys/fs/cgroup",
)
OWN_PROCESS_FILES = ("/proc/self/maps", "/proc/self/stat", "/proc/self/statm", "/proc/self/status")
"""Libraries read these to find their own thread pools and size."""
_EVENTS = {
    "network": "socket.__new__ socket.bind socket.connect socket.getaddrinfo socket.gethostbyaddr "
    "socket.gethostbyname socket.getnameinfo socket.sendmsg socket.sendto",
    "process": "os.exec os.fork os.forkpty os.kill os.killpg os.posix_spawn os.spawn os.system "
    "subprocess.Popen",
    "thread": "_thread.start_new_thread _thread.start_joinable_thread",
    "file-write": "os.chflags os.chmod os.chown os.link os.mkdir os.remove os.removexattr "
    "os.rename os.rmdir os.setxattr os.symlink os.truncate os.utime",
    "input": "builtins.input",
    "breakpoint": "builtins.breakpoint pdb.Pdb",
    "system": "ctypes.dlsym resource.prlimit resource.setrlimit",
}
_OWN_EVENTS = ("os.fork", "os.kill")
_READ_EVENTS = ("open", "os.listdir", "os.scandir")
_IMPORT_SYSTEM = "<frozen importlib._bootstrap_external>"
_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND


def limit_resources(memory: int, output: int) -> bool:
    """Whether the system took the limit on memory."""
    _lower(resource.RLIMIT_CORE, 0)
    _lower(resource.RLIMIT_FSIZE, output)
    return _lower(resource.RLIMIT_AS, memory)


def _lower(kind: int, limit: int) -> bool:
    with suppress(ValueError, OSError):
        resource.setrlimit(kind, (limit, limit))
    return 0 <= resource.getrlimit(kind)[1] <= limit


def readable_paths(linked: list[str]) -> list[str]:
    """The Python environment, and never its prefix: that may be the project's own folder."""
    own = os.path.dirname(__file__)  # noqa: PTH120 - pathlib would slow down every worker's start
    paths = [*sys.path, *linked, own, f"{sys.base_prefix}/lib", *_SYSTEM_FILES]
    return list(dict.fromkeys(os.path.realpath(path) for path in paths))


def apply_landlock(readable: list[str]) -> bool:
    """Whether the kernel now refuses to write files, and to read any outside these paths."""
    from landlock import FSAccess, LandlockError, Ruleset  # type: ignore[import-untyped]

    try:
        ruleset = Ruleset()
        for path in filter(os.path.exists, readable):
            listing = FSAccess.READ_DIR if os.path.isdir(path) else FSAccess(0)  # noqa: PTH112
            ruleset.allow(path, rules=FSAccess.READ_FILE | listing)
        ruleset.allow(os.devnull, rules=FSAccess.WRITE_FILE)
        ruleset.apply()
    except (LandlockError, OSError, ValueError):
        return False
    return True


class AuditGuard:
    """Refuses, with a reason, what an AM must not do."""

    def __init__(self, readable: list[str], own_file: str) -> None:
        self._readable = tuple(f"{path}/" for path in readable)
        self._own_file = own_file
        self._object_to: Callable[[str, str], None] | None = None
        codes = {event: code for code, events in _EVENTS.items() for event in events.split()}
        self._codes = codes | dict.fromkeys(_READ_EVENTS, "file-read")
        watched, inspect = self._codes, self._inspect

        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event in watched:
                inspect(event, arguments)

        sys.addaudithook(hook)
        # `os._exit` has no audit event, and in Python 3.11 nor has the start of a thread.
        vars(os)["_exit"] = lambda status=0: self._refuse("exit", "called `os._exit`")
        vars(_thread)["start_new_thread"] = lambda *_: self._refuse("thread", "a thread")

    def arm(self, object_to: Callable[[str, str], None]) -> None:
        """From here on the code that runs is the AM's."""
        self._object_to = object_to

    def _inspect(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _OWN_EVENTS and not self._object_to:
            return
        # A library may call its C code through `ctypes`. Only the AM's file has no folder.
        if event == "ctypes.dlsym" and os.path.isabs(_asking_file()):  # noqa: PTH117
            return
        if event not in _READ_EVENTS:
            self._refuse(self._codes[event], event)
        if isinstance(arguments[0], int):
            return
        path = os.fsdecode(arguments[0] or ".")
        if event == "open" and arguments[2] & _WRITE_FLAGS and path != os.devnull:
            self._refuse("file-write", path)
        # Python looks for the source of a warning or a syntax error, and does not find it.
        is_source = path == self._own_file or path.startswith("<")
        if is_source or path in OWN_PROCESS_FILES:
            return
        if f"{os.path.realpath(path)}/".startswith(self._readable):
            return
        if event == "os.listdir" and _asking_file() == _IMPORT_SYSTEM:
            raise PermissionError  # The AM put a folder on `sys.path`. The import goes on without.
        self._refuse("file-read", path)

    def _refuse(self, code: str, detail: str) -> NoReturn:
        if self._object_to:
            self._object_to(code, detail)
        raise PermissionError(f"An AM may not do this: {detail}")


def _asking_file() -> str:
    """That of the code which caused the present audit event."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__") in (__name__, "ctypes"):
        frame = frame.f_back
    return frame.f_code.co_filename if frame else ""
