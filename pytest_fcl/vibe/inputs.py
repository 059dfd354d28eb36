"""The files that a verdict rests on. A model may be an agent, and must not pass by editing them."""

import hashlib
import os
import re
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from glob import escape
from importlib.util import source_from_cache
from pathlib import Path

from msgspec import Struct

from pytest_fcl.vibe.exits import InputError
from pytest_fcl.vibe.json_files import read_json, write_json

_OUTPUT = "output"
"""In place of a digest: the simulator writes this file itself."""
_UNKNOWN = "unknown"
"""In place of a digest: it had changed before it was first read."""

_READING_EVENTS = ("open", "sqlite3.connect", "ctypes.dlopen", "subprocess.Popen")
_NAMED_DATA = re.compile(r"""["']([\w ./-]+\.(?:csv|parquet|arrow|feather|h5|hdf5|nc|xml))["']""")


class _Inputs(Struct):
    since: int
    """When the run began, in nanoseconds."""
    digests: dict[str, str]
    """By path from the working folder."""


class InputWatch:
    """Watches the spec's files from the start, and others once a verification has read them."""

    def __init__(self, spec_files: Iterable[Path], code_files: Iterable[Path]) -> None:
        self._started = time.time_ns()
        self._spec_digests = _digests(spec_files)
        self._inputs = _Inputs(self._started, self._spec_digests | _digests(code_files))
        self._file: Path | None = None
        self._lock = threading.Lock()  # the loops of an experiment share it

    @property
    def paths(self) -> list[Path]:
        return [Path(name) for name in list(self._inputs.digests)]

    def keep_in(self, folder: Path) -> None:
        """Go on from what that log knows. The spec has its own digest, which ignores spaces."""
        self._file = folder / "inputs.json"
        if self._file.exists():
            saved = read_json(self._file, _Inputs)
            digests = self._inputs.digests | saved.digests | self._spec_digests
            self._inputs = _Inputs(saved.since, digests)
        else:
            write_json(self._file, self._inputs)

    def require_unchanged(self) -> None:
        for name, digest in list(self._inputs.digests.items()):
            if not self._is_same(Path(name), digest):
                raise InputError(
                    f"{name} changed while the loop ran, so no verdict counts. Check the change."
                )

    def add(self, paths: set[Path], verification_start: int) -> None:
        """Note what a verification has read."""
        with self._lock:
            digests = self._inputs.digests
            for path in sorted(paths | set(_data_named_in(paths))):
                name = os.path.relpath(path)
                if name not in digests and (digest := self._first_digest(path, verification_start)):
                    digests[name] = digest
            if self._file:
                write_json(self._file, self._inputs)

    def _is_same(self, path: Path, digest: str) -> bool:
        if digest in (_OUTPUT, _UNKNOWN):
            return digest == _OUTPUT
        try:
            return _digest(path) == digest
        except OSError:
            return False

    def _first_digest(self, path: Path, verification_start: int) -> str | None:
        """None for a file that needs no watching."""
        with suppress(OSError):
            if not path.is_file():
                return None
            # Unlike the time of modification, this one cannot be set back.
            changed_at = max(path.stat().st_ctime_ns, path.lstat().st_ctime_ns)
            if _is_installed(path):  # an upgrade before --resume is no edit
                is_edited = self._started <= path.stat().st_mtime_ns < verification_start
                return _UNKNOWN if is_edited else None
            if changed_at >= verification_start and path.suffix != ".py":
                return _OUTPUT
            return _UNKNOWN if changed_at >= self._inputs.since else _digest(path)
        return None


def note_reads(notes: Path) -> None:
    """From now on, this process lists in that file each file that it opens."""
    descriptor = os.open(notes, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    seen: set[str] = set()

    def note(event: str, arguments: tuple[object, ...]) -> None:
        if event not in _READING_EVENTS:
            return
        words = arguments[1] if event == "subprocess.Popen" else arguments[:1]
        for word in words if isinstance(words, list | tuple) else ():
            if isinstance(word, str | bytes | os.PathLike) and os.fsdecode(word) not in seen:
                seen.add(os.fsdecode(word))
                os.write(descriptor, bytes(Path(os.fsdecode(word)).absolute()) + b"\0")

    sys.addaudithook(note)


def noted_reads(notes: Path) -> set[Path]:
    paths = set()
    for name in os.fsdecode(notes.read_bytes()).split("\0"):
        with suppress(ValueError):
            name = source_from_cache(name)  # a module whose bytecode is cached is not opened
        if name and not name.startswith(("/proc/", "/sys/", "/dev/", str(notes.parent))):
            paths.add(Path(name))
    return paths


def _data_named_in(paths: Iterable[Path]) -> Iterator[Path]:
    """Python does not see what a native library opens, so such files are found by their names."""
    for path in paths:
        if path.suffix in (".py", ".fcdsl") and not _is_installed(path) and path.is_file():
            for name in set(_NAMED_DATA.findall(path.read_text("utf-8", errors="replace"))):
                yield from (Path(name).absolute(), path.parent / name)
                yield from path.parent.glob(f"*/{escape(Path(name).name)}")


def _is_installed(path: Path) -> bool:
    libraries = Path(os.__file__).parent, Path(__file__).parents[1], Path(sys.executable)
    is_package = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return is_package or any(map(path.is_relative_to, libraries))


def _digests(paths: Iterable[Path]) -> dict[str, str]:
    return {os.path.relpath(path): _digest(path) for path in paths if not _is_installed(path)}


def _digest(path: Path) -> str:
    status = path.stat()
    return _digest_of_version(path, status.st_ino, status.st_size, status.st_ctime_ns)


@cache
def _digest_of_version(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
