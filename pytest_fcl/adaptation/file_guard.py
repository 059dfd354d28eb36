"""Keeps a replayed simulator from changing the files that it wrote in the real runs, such as logs.

What it writes to them with `open` is dropped. Any other change is refused, and the simulator is
then replayed in the verifier's own process.
"""

import builtins
import io
import os
import sys
from pathlib import Path
from typing import Any


class FileGuard:
    def __init__(self) -> None:
        self._made_here: set[Path] = set()
        self._real_open = open

    def install(self) -> None:
        """For the rest of this process."""
        vars(builtins)["open"] = vars(io)["open"] = self._open
        sys.addaudithook(self._check)

    def _open(self, file: Any, mode: str = "r", *arguments: Any, **keywords: Any) -> Any:
        only_writes = not {"w", "a"}.isdisjoint(mode) and "+" not in mode
        if only_writes and self._is_protected(file):
            file = os.devnull
        return self._real_open(file, mode, *arguments, **keywords)

    def _check(self, event: str, arguments: tuple[Any, ...]) -> None:
        opens_to_write = event == "open" and _writes_file(arguments[0], flags=arguments[2])
        makes_folder = event == "os.mkdir" and not self._is_protected(arguments[0])
        if opens_to_write or makes_folder or event in ("os.remove", "os.truncate", "shutil.rmtree"):
            self._claim(arguments[0])
        elif event == "os.rename":
            self._claim(arguments[0])
            self._claim(arguments[1])

    def _claim(self, name: Any) -> None:
        if self._is_protected(name):
            raise PermissionError(f"A replay may not change {name}.")
        if not isinstance(name, int):
            self._made_here.add(_path(name))

    def _is_protected(self, name: Any) -> bool:
        if isinstance(name, int):  # a file that is open already
            return False
        path = _path(name)
        is_made_here = not self._made_here.isdisjoint([path, *path.parents])
        return path.exists() and not is_made_here and not path.is_char_device()


def _writes_file(name: Any, flags: int) -> bool:
    """`tempfile` opens a folder for writing, to get a new file without a name."""
    may_write = flags & (os.O_WRONLY | os.O_RDWR)
    return bool(may_write) and not isinstance(name, int) and not _path(name).is_dir()


def _path(name: Any) -> Path:
    return Path(os.fsdecode(name)).absolute()
