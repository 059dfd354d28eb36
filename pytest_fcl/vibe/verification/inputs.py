"""What a verdict rests on. A model may be an agent, and must not pass by editing it."""

import hashlib
import os
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from pytest_fcl.vibe.exits import InputError
from pytest_fcl.vibe.json_files import read_json, write_json
from pytest_fcl.vibe.keys import Keys
from pytest_fcl.vibe.verification.reads import data_named_in, is_installed, last_install

_OUTPUT = "output"
"""In place of a digest: the simulator writes this file itself."""
_UNKNOWN = "unknown"
"""In place of a digest: it had changed before it was first read."""

_MOST_KEPT_RUNS = 40


class _Inputs(Struct):
    since: int
    """When the run began, in nanoseconds."""
    digests: dict[str, str]
    """By path from the working folder."""
    kept_runs: list[str] = []
    only_named: set[str] = set()
    """The files that the code names and Python has not opened. They may turn out to be outputs."""


class InputWatch:
    """Watches the spec's files from the start, and others once a verification has read them."""

    def __init__(self, spec_files: Iterable[Path], code_files: Iterable[Path], keys: Keys) -> None:
        self._keys = keys
        self._started = time.time_ns()
        self._spec_digests = _digests(spec_files)
        self._inputs = _Inputs(self._started, self._spec_digests | _digests(code_files))
        self._file: Path | None = None
        self._lock = threading.Lock()  # the loops of an experiment share it

    @property
    def paths(self) -> list[Path]:
        return [Path(name) for name in list(self._inputs.digests)]

    @property
    def kept_runs(self) -> list[str]:
        return self._inputs.kept_runs

    def keep_in(self, folder: Path) -> None:
        """Go on from that log, if nothing has changed. The spec has a digest of its own there."""
        self._file = folder / "inputs.json"
        if self._file.exists():
            saved = read_json(self._file, _Inputs)
            digests = self._inputs.digests | saved.digests | self._spec_digests
            self._inputs = _Inputs(saved.since, digests, saved.kept_runs, saved.only_named)
            self.require_unchanged()
        else:
            self._save()

    def require_unchanged(self) -> None:
        for name, digest in list(self._inputs.digests.items()):
            if digest != _OUTPUT and not _has_digest(Path(name), digest):
                raise InputError(
                    f"{name} changed while the loop ran, so no verdict counts. Check the change."
                )

    def add(self, paths: set[Path], verification_start: int) -> None:
        """Note what a verification has read."""
        with self._lock:
            digests, only_named = self._inputs.digests, self._inputs.only_named
            for name in only_named:
                if self._first_digest(Path(name), verification_start) == _OUTPUT:
                    digests[name] = _OUTPUT
            for path in sorted(paths | set(data_named_in(paths))):
                name = os.path.relpath(path)
                digest = None if name in digests else self._first_digest(path, verification_start)
                if digest:
                    digests[name] = digest
                    only_named.add(name)
            only_named.difference_update(map(os.path.relpath, paths))
            self._save()

    def keep_runs(self, runs: list[str]) -> None:
        """Of too many, the first stay, as they precede any edit, and so do the latest."""
        if not runs:
            return
        with self._lock:
            kept = list(dict.fromkeys(self._inputs.kept_runs + runs))
            half = _MOST_KEPT_RUNS // 2
            self._inputs.kept_runs = kept[:half] + kept[half:][-half:]
            self._save()

    def _save(self) -> None:
        """A run in which the AM chose a secret as a parameter stays in memory alone."""
        if self._file:
            runs = [run for run in self.kept_runs if not self._keys.found_in(run)]
            write_json(self._file, replace(self._inputs, kept_runs=runs))

    def _first_digest(self, path: Path, verification_start: int) -> str | None:
        """None for a file that needs no watching."""
        with suppress(OSError):
            if not path.is_file():
                return None
            # Unlike the time of modification, this one cannot be set back.
            changed_at = max(path.stat().st_ctime_ns, path.lstat().st_ctime_ns)
            if is_installed(path):  # an upgrade before --resume is no edit
                since = min(self._started, max(self._inputs.since, last_install(path) + 1))
                is_edited = since <= path.stat().st_mtime_ns < verification_start
                return _UNKNOWN if is_edited else None
            if changed_at >= verification_start and path.suffix != ".py":
                return _OUTPUT
            return _UNKNOWN if changed_at >= self._inputs.since else _digest(path)
        return None


def _has_digest(path: Path, digest: str) -> bool:
    try:
        return _digest(path) == digest
    except OSError:
        return False


def _digests(paths: Iterable[Path]) -> dict[str, str]:
    return {os.path.relpath(path): _digest(path) for path in paths if not is_installed(path)}


def _digest(path: Path) -> str:
    status = path.stat()
    return _digest_of_version(path, status.st_ino, status.st_size, status.st_ctime_ns)


@cache
def _digest_of_version(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
