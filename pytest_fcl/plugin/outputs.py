"""The files that a verification writes."""

import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from pytest_fcl.errors import FclError
from pytest_fcl.files import write_atomically, writing
from pytest_fcl.plugin.options import SPEC_SUFFIX, located
from pytest_fcl.report.model import Error, Report, as_json, unfinished_report

_INPUT_SUFFIXES = (".py", ".adsl", SPEC_SUFFIX)


class Outputs:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._json: Path | None = None

    def prepare(self) -> None:
        """Replace earlier reports, and find out now what cannot be written."""
        if path := self._checked("fcl_report"):
            if path.is_file() or path.is_dir() or not path.exists():
                write_atomically(path, as_json(unfinished_report()))
            self._json = path
        if (page := self._checked("htmlpath")) and (page.is_file() or page.is_dir()):
            with writing(page):
                page.write_bytes(b"")
        if page:
            _try_folder(page.parent)
        if folder := self._config.option.fcl_save_traces:
            _try_folder(located(self._config, folder))

    def write(self, report: Report) -> None:
        if self._json:
            write_atomically(self._json, as_json(report, indent=1) + "\n")

    def abandon(self, error: Error) -> None:
        with suppress(FclError):  # the first error is the one to tell
            self.write(unfinished_report(error))

    def _checked(self, option: str) -> Path | None:
        if not (text := self._config.getoption(option, None)):
            return None
        path = located(self._config, text)
        inputs = [self._config.option.fcl_am, *(self._config.option.fcl_trace or ())]
        resolved = [Path(name).expanduser().resolve() for name in inputs if name]
        if path.suffix in _INPUT_SUFFIXES or path.resolve() in resolved:
            raise FclError(f"The report would replace {path.name}. Give it a name of its own.")
        return path


def _try_folder(folder: Path) -> None:
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
