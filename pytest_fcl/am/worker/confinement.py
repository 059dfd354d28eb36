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
_SERVER_EVENTS = ("os.fork", "os.kill", *_EVENTS["thread"].split())
"""Allowed until the AM's code runs. A library's threads stay behind in the server."""
_READ_EVENTS = ("open", "os.listdir", "os.scandir")
_TWO_PATH_EVENTS = ("os.link", "os.rename", "os.symlink")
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


def apply_landlock(readable: list[str], scratch: str | None = None) -> bool:
    """Whether the kernel now refuses all files but these. Only `scratch` can be written."""
    from landlock import FSAccess, LandlockError, Ruleset  # type: ignore[import-untyped]

    try:
        ruleset = Ruleset()
        for path in filter(os.path.exists, readable):
            listing = FSAccess.READ_DIR if os.path.isdir(path) else FSAccess(0)  # noqa: PTH112
            ruleset.allow(path, rules=FSAccess.READ_FILE | listing)
        ruleset.allow(os.devnull, rules=FSAccess.WRITE_FILE)
        if scratch:
            ruleset.allow(scratch)
        ruleset.apply()
    except (LandlockError, OSError, ValueError):
        return False
    return True


class AuditGuard:
    """Refuses, with a reason, what an AM must not do."""

    def __init__(self, readable: list[str], own_file: str, scratch: str) -> None:
        """Libraries may keep files in the folder `scratch` while they are imported."""
        self._readable = tuple(f"{path}/" for path in readable)
        self._own_file = own_file
        self._scratch = f"{scratch}/"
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
        start_thread = _thread.start_new_thread

        def start_audited_thread(*arguments: Any) -> int:
            inspect("_thread.start_new_thread", arguments)
            return start_thread(*arguments)

        vars(_thread)["start_new_thread"] = start_audited_thread

    def arm(self, object_to: Callable[[str, str], None]) -> None:
        """From here on the code that runs is the AM's."""
        self._object_to = object_to

    def _inspect(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._object_to and self._is_housekeeping(event, arguments):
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
        if is_source or path in OWN_PROCESS_FILES or _is_inside(path, self._readable):
            return
        if event == "os.listdir" and _asking_file() == _IMPORT_SYSTEM:
            raise PermissionError  # The AM put a folder on `sys.path`. The import goes on without.
        self._refuse("file-read", path)

    def _is_housekeeping(self, event: str, arguments: tuple[Any, ...]) -> bool:
        """Whether the server may do this, or a library that it imports."""
        if self._codes[event] not in ("file-read", "file-write"):
            return event in _SERVER_EVENTS
        paths = arguments[:2] if event in _TWO_PATH_EVENTS else arguments[:1]
        return all(_is_inside(path, self._scratch) for path in paths)

    def _refuse(self, code: str, detail: str) -> NoReturn:
        if self._object_to:
            self._object_to(code, detail)
        raise PermissionError(f"An AM may not do this: {detail}")


def _is_inside(path: object, folders: str | tuple[str, ...]) -> bool:
    """Each of the folders ends with a slash."""
    if not isinstance(path, str | bytes | os.PathLike):
        return False
    return f"{os.path.realpath(os.fsdecode(path))}/".startswith(folders)


def _asking_file() -> str:
    """That of the code which caused the present audit event."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__") in (__name__, "ctypes"):
        frame = frame.f_back
    return frame.f_code.co_filename if frame else ""
