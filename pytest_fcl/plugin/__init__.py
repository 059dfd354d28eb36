"""The pytest plugin. Every pytest run loads it, so it imports the rest only when it has work."""

import os
import sys
from collections.abc import Generator
from pathlib import Path

import pytest

from pytest_fcl.adaptation import hookspecs
from pytest_fcl.plugin import command_line
from pytest_fcl.plugin.arguments import pytest_load_initial_conftests, pytest_plugin_registered
from pytest_fcl.plugin.command_line import pytest_addoption

__all__ = ["pytest_addoption", "pytest_load_initial_conftests", "pytest_plugin_registered"]


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "fcl: a constraint of a spec, for one initial state.")
    page = config.getoption("htmlpath", None)
    if page and command_line.is_asked_for(config):
        config.option.self_contained_html = True
        try:  # before pytest-html does, with a traceback
            Path(os.path.expandvars(page)).expanduser().parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise pytest.UsageError(f"Cannot write {page}: {error.strerror}.") from None


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    if command_line.is_asked_for(session.config):
        from pytest_fcl.plugin.start import start

        start(session.config)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    call: pytest.CallInfo[None],
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """pytest cuts the message of `assert report.valid, report` short, so add the whole report."""
    result = yield
    model = sys.modules.get("pytest_fcl.report.model")
    if model and call.excinfo and call.excinfo.errisinstance(AssertionError):
        for name, value in call.excinfo.traceback[-1].locals.items():
            if isinstance(value, model.Report) and not value.valid:
                result.sections.append((f"fcl: {name}", str(value)))
    return result
