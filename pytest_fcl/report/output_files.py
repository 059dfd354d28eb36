"""The JSON file and the page that a command writes.

Nobody must take an earlier verdict for this command's. So from its start, and whatever stops it,
both files say that it did not finish. This module is loaded before the command line is understood,
and so imports the reports only when it writes one.
"""

import os
import re
import tempfile
from argparse import ArgumentParser
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias

from pytest_fcl.errors import FclError
from pytest_fcl.files import write_atomically, writing

if TYPE_CHECKING:
    from pytest_fcl.report.audit import Audit
    from pytest_fcl.report.comparison import Comparison
    from pytest_fcl.report.model import Error, Report

Result: TypeAlias = "Report | Audit | Comparison"
Command = Literal["verify", "audit", "compare"]

_INPUT_SUFFIXES = (".py", ".adsl", ".fcdsl")
_OUR_PAGE = rb'(?is)\A<!doctype html>.*class="fcl'
_OUR_JSON: dict[Command, bytes] = {
    "verify": rb'\A{\s*"format": \d+,\s*"valid"',
    "audit": rb'\A{\s*"format": \d+,\s*"verdict": ".*",\s*"am"',
    "compare": rb'\A{\s*"format": \d+,\s*"verdict": ".*",\s*"spec"',
}


@dataclass(frozen=True)
class OutputFiles:
    command: Command
    json: Path | None = None
    page: Path | None = None

    def begin(self) -> None:
        """Replace what the files hold, and find out now if they cannot be written."""
        if self.json and not _is_stream(self.json):
            self.write_json(self._unfinished())
        if self.page and not self.page.exists():
            require_writable(self.page.parent)
        elif self.page and not _is_stream(self.page):
            self.write_page(self._unfinished())

    def abandon(self, error: "Error") -> None:
        """Say in both files what stopped the command."""
        for write in (self.write_json, self.write_page):
            with suppress(FclError):  # the first error is the one to tell
                write(self._unfinished(error))

    def write_json(self, result: Result) -> None:
        if self.json:
            from pytest_fcl.report.model import as_json

            write_atomically(self.json, as_json(result, indent=1) + "\n")

    def write_page(self, result: Result) -> None:
        if self.page:
            from pytest_fcl.report.html import render_page

            write_atomically(self.page, render_page(result))

    def _unfinished(self, *errors: "Error") -> Result:
        from pytest_fcl.report.audit import Audit
        from pytest_fcl.report.comparison import Comparison
        from pytest_fcl.report.model import Report

        if self.command == "verify":
            verdict = "No verdict: the verification did not finish."
            return Report(valid=False, verdict=verdict, items=[], metrics={}, errors=list(errors))
        kind = Audit if self.command == "audit" else Comparison
        return kind(verdict="No verdict: the command did not finish.", errors=list(errors))


def output_files(
    command: Command, json: str | None, page: str | None, inputs: Iterable[str | Path]
) -> OutputFiles:
    """From the options. A slip in those must not cost a user a file of their own."""
    files = OutputFiles(command, output_path(json), output_path(page))
    taken = [Path(name).expanduser().resolve() for name in inputs]
    for path in filter(None, (files.json, files.page)):
        if path.suffix in _INPUT_SUFFIXES or path.resolve() in taken:
            raise FclError(f"The report would replace {path.name}. Give it a name of its own.")
    if files.json and files.page and files.json.resolve() == files.page.resolve():
        raise FclError("The JSON report and the page need a file each.")
    return files


def output_path(name: str | None) -> Path | None:
    """Expanded as pytest-html does. It is absolute, since a test may change the working folder."""
    if not name:
        return None
    return Path(os.path.expandvars(name)).expanduser().absolute()


def withdraw_earlier_results(arguments: Sequence[str], json_option: str) -> None:
    """For a command line that may yet be refused. Only files that we wrote are replaced."""
    parser = ArgumentParser(add_help=False)
    parser.add_argument(json_option, dest="json", nargs="?")
    parser.add_argument("--html", nargs="?")
    options, others = parser.parse_known_args(arguments)
    if {"-h", "--help", "--version"} & set(others):
        return
    json, page = output_path(options.json), output_path(options.html)
    with suppress(OSError, FclError):  # `begin` tells what cannot be written.
        for command, pattern in _OUR_JSON.items():
            if _holds(json, pattern):
                OutputFiles(command, json=json).begin()
    with suppress(OSError, FclError):
        if _holds(page, _OUR_PAGE):
            OutputFiles("verify", page=page).begin()


def require_writable(folder: Path) -> None:
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()


def _holds(path: Path | None, pattern: bytes) -> bool:
    return bool(path and path.is_file() and re.search(pattern, path.read_bytes()))


def _is_stream(path: Path) -> bool:
    """Its reader would get the unfinished result as well as the real one."""
    return path.is_fifo() or path.is_char_device()
