"""Running pytest on an AM in a subprocess, for its JSON report."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import msgspec

from pytest_fcl.errors import FclError
from pytest_fcl.files import write_atomically, writing
from pytest_fcl.report.model import Report
from pytest_fcl.vibe.child import child
from pytest_fcl.vibe.exits import VerifierError
from pytest_fcl.vibe.keys import Keys

_PYTEST = (sys.executable, "-P", "-m", "pytest", "-q", "--color=no", "--override-ini=addopts=")
_STEERING = ("PYTEST_ADDOPTS", "PYTEST_DISABLE_", "PYTEST_XDIST_", "PYTEST_CURRENT_TEST")
_OUTPUT_SHOWN = 2000


class Pytest:
    def __init__(self, spec: str, keys: Keys) -> None:
        self._spec = spec
        self._keys = keys
        self._environment = {
            name: value
            for name, value in keys.environment().items()
            if not name.startswith(_STEERING)
        }
        self._needs_plugins = False

    def verify(
        self, am: Path, options: Sequence[str], save_as: Path | None, html: Path | None = None
    ) -> Report:
        """The AM's report. A fault that is not the AM's is raised."""
        if not self._needs_plugins:
            try:
                return self._verify(am, options, save_as, html, autoload=False)
            except FclError:
                # An installed plugin may have the simulator, or the project's configuration may
                # need one. Loading them all doubles pytest's start-up, so it is the second try.
                pass
        report = self._verify(am, options, save_as, html, autoload=True)
        self._needs_plugins = True
        return report

    def _verify(
        self,
        am: Path,
        options: Sequence[str],
        save_as: Path | None,
        html: Path | None,
        autoload: bool,
    ) -> Report:
        with (
            writing(Path(tempfile.gettempdir())),
            tempfile.TemporaryDirectory(prefix="pytest-vibe-", ignore_cleanup_errors=True) as name,
        ):
            scratch = Path(name)
            report_file, page = scratch / "report.json", scratch / "report.html"
            command = [*_PYTEST, f"--am={am}", f"--fcl-spec={self._spec}", *options]
            command += [f"--fcl-report={report_file}", f"--override-ini=cache_dir={scratch}/cache"]
            environment = {**self._environment, "TMPDIR": name}
            plugins = ["pytest_fcl.plugin"]
            if html:
                command += [f"--html={page}", "--self-contained-html"]
                plugins += ["pytest_metadata.plugin", "pytest_html.plugin"]
            else:
                command += ["--fcl-no-am-coverage"]
            if not autoload:
                command += [f"-p{plugin}" for plugin in plugins]
                environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
            status, output = _run(command, environment, scratch / "output")
            if not report_file.exists():
                raise VerifierError(f"pytest ended with status {status} and no report:\n{output}")
            text = self._keys.redact(report_file.read_text(encoding="utf-8"))
            if save_as:
                write_atomically(save_as, text)
            report = msgspec.json.decode(text, type=Report)
            _require_verdict(report, status, output)
            if html:  # pytest-html writes in place, and a kill would leave half a page
                write_atomically(html, self._keys.redact(page.read_text(encoding="utf-8")))
            return report


def _run(command: list[str], environment: dict[str, str], output: Path) -> tuple[int, str]:
    with output.open("w+b") as file:
        streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
        with child(command, env=environment, **streams) as process:
            status = process.wait()
        file.seek(max(0, output.stat().st_size - _OUTPUT_SHOWN))
        return status, file.read().decode(errors="replace").strip()


def _require_verdict(report: Report, status: int, output: str) -> None:
    if report.errors:
        message = "\n".join(dict.fromkeys(error.message for error in report.errors))
        is_users = all(error.kind in ("usage", "spec") for error in report.errors)
        raise FclError(message) if is_users else VerifierError(message)
    failed = any(item.outcome == "failed" for item in report.items)
    if not (failed or (report.valid and status == 0)):
        raise VerifierError(f"pytest reached no verdict on the AM:\n{output}")
