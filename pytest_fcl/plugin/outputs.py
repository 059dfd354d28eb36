"""The files that a verification writes."""

import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from pytest_fcl.errors import FclError
from pytest_fcl.files import refuse_to_replace, write_atomically, writing
from pytest_fcl.plugin.command_line import located
from pytest_fcl.report.model import Error, Report, as_json, unfinished_report


class Outputs:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._json: Path | None = None
        self._page: Path | None = None

    def prepare(self) -> None:
        """Replace earlier reports, and find out now what cannot be written."""
        if path := self._checked("fcl_report"):
            if path.is_file() or path.is_dir() or not path.exists():
                write_atomically(path, as_json(unfinished_report()))
            self._json = path
        if (page := self._checked("htmlpath")) and (page.is_file() or page.is_dir()):
            self._page = page
            self._write_page(unfinished_report())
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
            self._write_page(unfinished_report(error))

    def _write_page(self, report: Report) -> None:
        """In place of an earlier page, until pytest-html writes its own."""
        if self._page:
            from pytest_fcl.report.html import render_page

            write_atomically(self._page, render_page(report))

    def _checked(self, option: str) -> Path | None:
        if not (text := self._config.getoption(option, None)):
            return None
        path = located(self._config, text)
        inputs = [self._config.option.fcl_am, *(self._config.option.fcl_trace or ())]
        refuse_to_replace(path, filter(None, inputs))
        return path


def _try_folder(folder: Path) -> None:
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
