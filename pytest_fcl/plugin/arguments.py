"""What must be done to the command line before pytest has read it."""

import re
import shlex
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import pytest

from pytest_fcl.plugin.command_line import PYTEST_SPEC, SPEC_SUFFIX, spec_option


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    _rename_spec_option(early_config, args)
    known = early_config.known_args_namespace
    is_typed = any(map(_is_our_option, early_config.invocation_params.args))
    if is_typed or known.fcl_am or known.fcl_trace:
        _withdraw_reports(known.fcl_report, getattr(known, "htmlpath", None))
        _require_own_configuration(early_config, args)


def _withdraw_reports(json_file: str | None, page: str | None) -> None:
    """pytest may yet refuse an option or a conftest.py, and an earlier verdict must not stand."""
    from pytest_fcl.errors import FclError
    from pytest_fcl.files import write_atomically

    with suppress(OSError, FclError):  # What cannot be written is told when the session starts.
        if json_path := _earlier_report(json_file, rb'\A{\s*"format": \d+,\s*"valid"'):
            from pytest_fcl.report.model import as_json, unfinished_report

            write_atomically(json_path, as_json(unfinished_report()))
        if page_path := _earlier_report(page, rb'(?is)\A<!doctype html>.*class="fcl'):
            from pytest_fcl.report.html import render_page
            from pytest_fcl.report.model import unfinished_report

            write_atomically(page_path, render_page(unfinished_report()))


def _earlier_report(name: str | None, pattern: bytes) -> Path | None:
    path = Path(name or "").expanduser()
    return path if path.is_file() and re.search(pattern, path.read_bytes()) else None


def _rename_spec_option(config: pytest.Config, args: list[str]) -> None:
    """Read `--spec` as `--fcl-spec`. To declare it would clash with any other `--spec`."""
    args[:] = [word for argument in args for word in _with_spec_unpacked(argument)]
    known = config.known_args_namespace
    verifying = known.fcl_am is not None or known.fcl_trace is not None
    for index, argument in enumerate(args):
        name, equals, value = argument.partition("=")
        if name != "--spec":
            continue
        if not equals:
            value = "".join(args[index + 1 : index + 2])
        if value.endswith(SPEC_SUFFIX) or (verifying and spec_option(config) == name):
            args[index] = argument.replace(name, "--fcl-spec", 1)
            if not equals and value in known.file_or_dir:
                known.file_or_dir.remove(value)  # or conftest.py would be sought beside the spec


def _with_spec_unpacked(argument: str) -> list[str]:
    """`@FILE` stands for the lines of that file, which pytest has read once already."""
    if argument.startswith("@") and Path(argument[1:]).is_file():
        lines = (
            Path(argument[1:]).read_text(encoding="utf-8", errors="surrogateescape").splitlines()
        )
        words = [word for line in lines for word in _with_spec_unpacked(line)]
        if any(word.partition("=")[0] == "--spec" for word in words):
            return words
    return [argument]


def _is_our_option(argument: str) -> bool:
    return argument.partition("=")[0] == "--am" or argument.startswith("--fcl-")


def _require_own_configuration(config: pytest.Config, args: list[str]) -> None:
    """pytest chose it before it knew our options, and so took their values for tests."""
    known = config.known_args_namespace
    spaced = [
        (option, value)
        for option, value in pairwise(args)
        if _is_our_option(option) and "=" not in option and Path(value).exists()
    ]
    if not spaced or known.file_or_dir or known.inifilename:
        return
    from pytest_fcl.spec.lookup import configuration_file

    chosen = config.inipath and configuration_file(config.inipath.parent)
    if chosen != configuration_file(config.invocation_params.dir):
        mended = " ".join(shlex.quote(f"{option}={value}") for option, value in spaced)
        raise pytest.UsageError(
            f"Write {mended}. Without the equals sign, pytest looks for its configuration beside "
            "that file."
        )


def pytest_plugin_registered(plugin: object, manager: pytest.PytestPluginManager) -> None:
    """pytest-spec's flag makes pytest refuse `--spec=FILE` before any hook can rewrite it."""
    config = manager.get_plugin("pytestconfig")
    if getattr(plugin, "__name__", "") != PYTEST_SPEC or not isinstance(config, pytest.Config):
        return
    typed = list(config.invocation_params.args)
    mended = [f"--fcl-{one[2:]}" if one.startswith("--spec=") else one for one in typed]
    if mended != typed:
        command = shlex.join(["pytest", *mended])
        raise pytest.UsageError(f"The pytest-spec plugin has taken --spec. Type this:\n  {command}")
