"""A run's folder. Each file is written whole, as soon as its content is known."""

import itertools
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from msgspec import Struct

from pytest_fcl import limits
from pytest_fcl.errors import FclError
from pytest_fcl.files import read_text, write_atomically, writing
from pytest_fcl.report.model import Report
from pytest_fcl.vibe import defaults
from pytest_fcl.vibe.attempt import Attempt, Comparison
from pytest_fcl.vibe.json_files import read_json, write_json
from pytest_fcl.vibe.providers.provider import Stop
from pytest_fcl.vibe.settings import Budget, Model, Rules
from pytest_fcl.vibe.verdict import Verdict

FORMAT = 1
HEADER = "run.json"

_ATTEMPT = "attempt.json"
_REPORTS = ("report.json", "confirmation.json")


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


class _SavedAttempt(Struct):
    """What the reports do not tell."""

    joined: dict[str, list[Any]] = {}
    comparison: Comparison | None = None
    seconds: float = 0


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


class RunLog:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.prompt = folder / "prompt.md"
        self.result = folder / "result.json"
        self.html = folder / "report.html"

    def path(self, iteration: int, name: str) -> Path:
        return self.folder / f"{iteration:02}" / name

    def am(self, iteration: int) -> Path:
        return self.path(iteration, defaults.OUT)

    def feedback(self, iteration: int) -> Path:
        return self.path(iteration, "feedback.md")

    def last_am(self) -> Path | None:
        ams = self.folder.glob(f"*/{defaults.OUT}")
        return max(ams, key=lambda am: (len(am.parent.name), am.parent.name), default=None)

    def write_header(self, header: Header) -> None:
        write_json(self.folder / HEADER, header)

    def read_header(self) -> Header:
        path = self.folder / HEADER
        if not path.is_file():
            raise FclError(f"{self.folder} is not a run's folder: it has no {HEADER}.")
        found = read_json(path, _Versioned).format
        if found != FORMAT:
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

    def replies(self) -> int:
        return next(n for n in itertools.count() if not self.path(n + 1, "reply.md").exists())

    def write_am(self, attempt: Attempt) -> Path:
        """Anew for each use, as a command that stands for the model can edit the log too."""
        assert attempt.source is not None
        write_atomically(self.am(attempt.iteration), attempt.source)
        return self.am(attempt.iteration)

    def write_feedback(self, iteration: int, text: str) -> None:
        write_atomically(self.feedback(iteration), text + "\n")

    def write_attempt(self, attempt: Attempt, cases: list[str]) -> None:
        for name, report in itertools.zip_longest(_REPORTS, attempt.reports):
            if report is not None:
                write_json(self.path(attempt.iteration, name), report)
            else:
                self.path(attempt.iteration, name).unlink(missing_ok=True)
        summary = {
            "iteration": attempt.iteration,
            "has_code": attempt.source is not None,
            "valid": attempt.is_kept,
            "broken": [one.slug for one in attempt.verdict.broken],
            "fixed": [one.slug for one in attempt.fixed],
            "broke": [one.slug for one in attempt.broke],
            "joined": {"cases": cases},
            "dead_end": attempt.dead_end,
            "comparison": attempt.comparison,
            "seconds": attempt.seconds,
        }
        write_json(self.path(attempt.iteration, _ATTEMPT), summary)

    def read_cases(self, iteration: int) -> list[str]:
        """The cases that had caught some attempt when that iteration was last verified."""
        path = self.path(iteration, _ATTEMPT)
        return read_json(path, _SavedAttempt).joined.get("cases", []) if path.exists() else []

    def read_attempt(self, iteration: int, source: str | None) -> Attempt | None:
        """None unless its verification was finished, and was of this source."""
        summary, own, fresh = (self.path(iteration, name) for name in (_ATTEMPT, *_REPORTS))
        if not (summary.exists() and own.exists()):
            return None
        reports = [read_json(path, Report) for path in (own, fresh) if path.exists()]
        if not reports[0].am or reports[0].am.source != source:
            return None
        saved = read_json(summary, _SavedAttempt)
        return Attempt(
            iteration=iteration,
            source=source,
            verdict=Verdict(reports),
            comparison=saved.comparison,
            seconds=saved.seconds,
        )
