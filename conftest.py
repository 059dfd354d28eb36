"""Fixtures that our tests share."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass
class PytestRun:
    status: int
    output: str
    folder: Path

    @property
    def report(self):
        # Imported late, as `pytest --am=...` in the checkout loads this file too.
        import msgspec

        from pytest_fcl.report.model import Report

        return msgspec.json.decode((self.folder / "report.json").read_bytes(), type=Report)

    def item(self, slug):
        """The first initial state's item for this constraint."""
        return next(item for item in self.report.items if item.slug == slug)

    def slugs(self, outcome):
        return {item.slug for item in self.report.items if item.outcome == outcome}


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """What earlier verifications on this machine have remembered must not decide a test."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def run_pytest():
    """Run a real pytest in a folder. Only our plugin is loaded: add `-p xdist` or the like."""

    def run(folder, *arguments, env=None, plugins=("pytest_fcl.plugin",)):
        inherited = {name: text for name, text in os.environ.items() if "PYTEST" not in name}
        inherited.pop("PYTHONDONTWRITEBYTECODE", None)  # compiling would double each run's time
        done = subprocess.run(
            [sys.executable, "-m", "pytest", *(f"-p{name}" for name in plugins), *arguments],
            cwd=folder,
            env={**inherited, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            timeout=120,
        )
        return PytestRun(done.returncode, done.stdout, Path(folder))

    return run


@pytest.fixture(scope="session")
def verify(run_pytest, tmp_path_factory):
    """Verify an AM, given as its source or its Path, as `generated.py` in a new folder.

    `files` are written beside it, by name.
    """

    def run(am, *arguments, spec="dragon.fcdsl", files=None, **settings):
        folder = tmp_path_factory.mktemp("verify")
        source = am.read_text(encoding="utf-8") if isinstance(am, Path) else am
        for name, text in {"generated.py": source, **(files or {})}.items():
            (folder / name).write_text(text, encoding="utf-8")
        options = ["--am=generated.py", f"--fcl-spec={spec}", "--fcl-report=report.json"]
        return run_pytest(folder, *options, *arguments, **settings)

    return run


@pytest.hookimpl(optionalhook=True)
def pytest_fcl_simulator(name):
    """Supplies the simulator that `examples/autoscaling/autoscaling.adsl` names."""
    if name != "autoscaling":
        return None
    from examples.autoscaling.simulator import simulate

    return simulate


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The wheel, built and installed outside the checkout."""
    from tests.installation import Installation

    return Installation(tmp_path_factory.mktemp("wheel"))
