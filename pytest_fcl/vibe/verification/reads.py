"""Finds the files that a verification reads."""

import ast
import math
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from glob import escape
from importlib.util import source_from_cache
from pathlib import Path

from pytest_fcl.files import read_text

_READING_EVENTS = ("open", "sqlite3.connect", "ctypes.dlopen", "subprocess.Popen")
_FILE_NAME = re.compile(r"[\w./-]*\w\.[A-Za-z]\w*")
_FOLDER_NAME = re.compile(r"(\./|\.\./)*\w[\w./-]*")
_PACKAGE_FOLDERS = {"site-packages", "dist-packages"}
_LONGEST_NAME = 255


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


def data_named_in(paths: Iterable[Path]) -> Iterator[Path]:
    """Python does not see what a native library opens, so such files are found by their names."""
    for path in paths:
        if path.suffix not in (".py", ".fcdsl") or is_installed(path):
            continue
        for text in _strings_in(path):
            for folder in (Path.cwd(), path.parent):
                for name in [text, *_FILE_NAME.findall(text)]:  # the latter, as in a command
                    if _FILE_NAME.search(name) and not name.endswith(".py"):
                        yield folder / name
                        yield from folder.glob(f"*/{escape(Path(name).name)}")
                if _FOLDER_NAME.fullmatch(text):
                    inside = (folder / text).glob("[!.]*")
                    yield from (one for one in inside if one.suffix != ".py")


def _strings_in(path: Path) -> set[str]:
    """Those that are short enough for a file's name. Docstrings are left out."""
    strings = []
    with suppress(OSError, SyntaxError, ValueError):
        if path.suffix == ".py":
            nodes = list(ast.walk(ast.parse(path.read_bytes())))
            prose = {node.value for node in nodes if isinstance(node, ast.Expr)}
            constants = [one for one in nodes if isinstance(one, ast.Constant) and one not in prose]
            strings = [one.value for one in constants if isinstance(one.value, str)]
        else:
            strings = re.findall(r':\s*"(.*?)"', read_text(path))
    return {text for text in strings if len(text) <= _LONGEST_NAME and text.isprintable()}


def last_install(path: Path) -> float:
    """When a package was last installed beside this file, in nanoseconds. Infinite if not known."""
    for folder in path.parents:
        if folder.name in _PACKAGE_FOLDERS:
            return _last_install_in(folder, folder.stat().st_mtime_ns)
    return math.inf


@cache
def _last_install_in(folder: Path, *version: int) -> float:
    records = folder.glob("*.dist-info/RECORD")  # An installer writes this file last.
    return max((record.lstat().st_ctime_ns for record in records), default=0)


def is_installed(path: Path) -> bool:
    libraries = Path(os.__file__).parent, Path(__file__).parents[2], Path(sys.executable)
    is_package = not _PACKAGE_FOLDERS.isdisjoint(path.parts)
    return is_package or any(map(path.is_relative_to, libraries))
