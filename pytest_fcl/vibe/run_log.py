"""A run's folder. Each file is written whole, as soon as its content is known."""

import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec
from filelock import FileLock, Timeout
from msgspec import Struct

from pytest_fcl import limits
from pytest_fcl.errors import FclError
from pytest_fcl.files import read_text, write_atomically, writing
from pytest_fcl.vibe import defaults
from pytest_fcl.vibe.attempt import Attempt
from pytest_fcl.vibe.providers.protocol import Stop
from pytest_fcl.vibe.settings import Budget, Model, Rules

FORMAT = 1
HEADER = "run.json"

_T = TypeVar("_T")


class Header(Struct, frozen=True, kw_only=True):
    format: int
    origin: str = "origin unknown"
    note: str | None = None
    spec: str = ""
    spec_digest: str = ""
    working_folder: str = "."
    """From the run's folder. The other paths start here."""
    out: str = defaults.OUT
    model: Model = Model()
    """With keys, and the whole of a command, hidden."""
    model_digest: str = ""
    rules: Rules = Rules()
    budget: Budget = Budget()


class Receipt(Struct, frozen=True, kw_only=True):
    """All about a reply but its text."""

    origin: str = ""
    settings: dict[str, object] = {}
    follows: list[int] = []
    """The iterations whose replies and feedback came after the prompt in the request."""
    stop: Stop = "complete"
    input_tokens: int = 0
    output_tokens: int = 0
    wasted_tokens: int = 0
    """Of replies that were not used, because the server had cut the conversation."""
    estimated: bool = False
    seconds: float = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens + self.wasted_tokens


class _Versioned(Struct):
    format: int


class BusyError(FclError):
    """Another process works in the folder."""


def create_folder(parent: Path) -> Path:
    """A new one, named so that later ones sort last."""
    folder = parent / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}"
    with writing(parent):
        folder.mkdir(parents=True)
    return folder


def latest_folders(parent: Path, marker: str) -> list[Path]:
    """Those that hold the file, the last one started or resumed first."""
    markers = sorted(parent.glob(f"*/{marker}"), key=lambda path: path.stat().st_mtime_ns)
    return [path.parent for path in reversed(markers)]


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system releases the lock when this process dies."""
    with writing(folder):
        try:
            lock = FileLock(folder.absolute() / ".lock").acquire(blocking=False)
        except Timeout:
            raise BusyError(f"Another pytest-vibe is at work in {folder}.") from None
    with lock:
        yield


def require_room(folder: Path) -> None:
    if shutil.disk_usage(folder).free < limits.FREE_DISK_BYTES:
        raise FclError(f"The disk that holds {folder} is nearly full; make room on it.")


def write_json(path: Path, value: object) -> None:
    """Through `json`, as msgspec refuses the file names that a non-UTF-8 locale makes."""
    write_atomically(path, json.dumps(msgspec.to_builtins(value), indent=2) + "\n")


def read_json(path: Path, kind: type[_T]) -> _T:
    try:
        return msgspec.convert(json.loads(read_text(path)), kind)
    except (ValueError, msgspec.ValidationError) as error:
        raise FclError(f"{path} is damaged: {error}.") from None


class RunLog:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.prompt = folder / "prompt.md"
        self.result = folder / "result.json"
        self.html = folder / "report.html"

    def path(self, iteration: int, name: str) -> Path:
        return self.folder / f"{iteration:02}" / name

    def am(self, iteration: int) -> Path:
        """Each AM has a folder of its own, so no stale bytecode can stand in for it."""
        return self.path(iteration, defaults.OUT)

    def feedback(self, iteration: int) -> Path:
        return self.path(iteration, "feedback.md")

    def write_header(self, header: Header) -> None:
        write_json(self.folder / HEADER, header)

    def read_header(self) -> Header:
        path = self.folder / HEADER
        if not path.is_file():
            raise FclError(f"{self.folder} is not a run's folder: it has no {HEADER}.")
        if (found := read_json(path, _Versioned).format) != FORMAT:
            raise FclError(f"{path} has format {found}, and this version reads format {FORMAT}.")
        return read_json(path, Header)

    def write_reply(self, iteration: int, text: str, receipt: Receipt) -> None:
        write_json(self.path(iteration, "reply.json"), receipt)
        write_atomically(self.path(iteration, "reply.md"), text)

    def read_reply(self, iteration: int) -> tuple[str, Receipt] | None:
        path = self.path(iteration, "reply.md")
        return (read_text(path), self.read_receipt(iteration)) if path.exists() else None

    def read_receipt(self, iteration: int) -> Receipt:
        path = self.path(iteration, "reply.json")
        return read_json(path, Receipt) if path.exists() else Receipt()

    def write_attempt(self, attempt: Attempt) -> None:
        write_json(self.path(attempt.iteration, "attempt.json"), attempt)

    def read_attempt(self, iteration: int) -> Attempt | None:
        path = self.path(iteration, "attempt.json")
        return read_json(path, Attempt) if path.exists() else None
