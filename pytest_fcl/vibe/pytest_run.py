"""Running pytest on an AM in a subprocess, for its JSON report."""

import json
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from pytest_fcl.errors import FclError
from pytest_fcl.files import read_bytes, write_atomically, writing
from pytest_fcl.report.model import Report
from pytest_fcl.spec.lookup import shown
from pytest_fcl.vibe.child import child
from pytest_fcl.vibe.exits import VerifierError
from pytest_fcl.vibe.keys import Keys

_PYTEST = (sys.executable, "-P", "-m", "pytest", "-q", "--color=no", "--override-ini=addopts=")
_STEERING = ("PYTEST_ADDOPTS", "PYTEST_DISABLE_", "PYTEST_XDIST_", "PYTEST_CURRENT_TEST")
_OUTPUT_SHOWN = 2000
_REPORT, _PAGE = "report.json", "report.html"


class _Run(NamedTuple):
    status: int
    output: str
    report: Report | None


class Pytest:
    def __init__(self, spec: str, keys: Keys, inputs: Sequence[Path]) -> None:
        self._spec = spec
        self._inputs = {path: read_bytes(path) for path in inputs}
        self._keys = keys
        self._environment = {
            name: value
            for name, value in keys.environment().items()
            if not name.startswith(_STEERING)
        }
        self._environment.setdefault("PYTHONHASHSEED", "0")  # so that a seed is always one run
        self._loads_plugins = False

    def verify(
        self, am: Path, options: Sequence[str], save_as: Path | None, html: Path | None = None
    ) -> Report:
        """The AM's report. A fault that is not the AM's is raised."""
        with (
            writing(Path(tempfile.gettempdir())),
            tempfile.TemporaryDirectory(prefix="pytest-vibe-", ignore_cleanup_errors=True) as name,
        ):
            scratch = Path(name)
            arguments = [f"--am={am}", f"--fcl-spec={self._spec}", *options]
            arguments += [f"--html={scratch / _PAGE}" if html else "--fcl-no-am-coverage"]
            autoload = self._loads_plugins
            run = self._run(arguments, scratch, autoload)
            if not (autoload or (run.report and run.report.items)):
                # An installed plugin may have the simulator, or the project's configuration may
                # need one. Loading them all doubles pytest's start-up, so it is the second try.
                self._loads_plugins = True
                run = self._run(arguments, scratch, autoload=True)
            self._require_same_inputs(am)
            if save_as and run.report:
                self._copy(scratch / _REPORT, save_as)
            report = _with_verdict(run)
            if html:  # pytest-html writes in place, where a kill would leave half a page
                self._copy(scratch / _PAGE, html)
            return report

    def _require_same_inputs(self, am: Path) -> None:
        """The model may be an agent that edits files, and a person may edit them meanwhile."""
        for path, content in self._inputs.items():
            if read_bytes(path) != content:
                raise FclError(
                    f"{shown(path)} changed while the loop ran, so no verdict counts. Check the "
                    f"change. If it stays, start anew with --am {shlex.quote(str(am))}."
                )

    def _run(self, arguments: list[str], scratch: Path, autoload: bool) -> _Run:
        report, output = scratch / _REPORT, scratch / "output"
        command = [*_PYTEST, *arguments, f"--fcl-report={report}", f"-ocache_dir={scratch}/cache"]
        environment = {**self._environment, "TMPDIR": str(scratch)}
        if not autoload:
            command += ["-ppytest_fcl.plugin"]
            if any(argument.startswith("--html=") for argument in arguments):
                command += ["-ppytest_metadata.plugin", "-ppytest_html.plugin"]
            environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        with output.open("w+b") as file:
            streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
            with child(command, env=environment, **streams) as pytest:
                status = pytest.process.wait()
            file.seek(max(0, output.stat().st_size - _OUTPUT_SHOWN))
            last_words = file.read().decode(errors="replace").strip()
        if not report.exists():
            return _Run(status, last_words, None)
        return _Run(status, last_words, msgspec.convert(json.loads(report.read_bytes()), Report))

    def _copy(self, written: Path, destination: Path) -> None:
        write_atomically(destination, self._keys.redact(written.read_text(encoding="utf-8")))


def _with_verdict(run: _Run) -> Report:
    report = run.report
    if report and report.errors:
        message = "\n".join(dict.fromkeys(error.message for error in report.errors))
        is_users = all(error.kind in ("usage", "spec") for error in report.errors)
        raise FclError(message) if is_users else VerifierError(message)
    if report and run.status == 0 and report.valid:
        return report
    if report and run.status == 1 and any(item.outcome == "failed" for item in report.items):
        return report
    raise VerifierError(f"pytest ended with status {run.status} and no verdict:\n{run.output}")
