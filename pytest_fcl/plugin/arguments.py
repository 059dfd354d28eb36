"""What must be done to the command line before pytest has read it."""

import os
import re
import shlex
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import pytest

from pytest_fcl.plugin.command_line import PYTEST_SPEC, SPEC_SUFFIX, spec_option


def pytest_plugin_registered(plugin: object, manager: pytest.PytestPluginManager) -> None:
    """The first hook that we get. It is also called for the plugins that came before ours."""
    config = manager.get_plugin("pytestconfig")
    if not isinstance(config, pytest.Config):
        return
    if plugin is config:
        _withdraw_earlier_report(config)
    elif getattr(plugin, "__name__", "") == PYTEST_SPEC:
        _refuse_taken_spec_option(config)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    _rename_spec_option(early_config, args)
    if _means_to_verify(early_config, args):
        _require_own_configuration(early_config, args)


def _means_to_verify(config: pytest.Config, args: list[str]) -> bool:
    """`args` include `addopts`, which may hold options of ours for the runs that do verify."""
    typed = config.invocation_params.args
    if any(_is_our_option(word) or word.endswith(SPEC_SUFFIX) for word in typed):
        return True
    return any(word.partition("=")[0] in ("--am", "--fcl-trace") for word in args)


def _withdraw_earlier_report(config: pytest.Config) -> None:
    """pytest may yet refuse an option or a conftest.py, and then no session starts."""
    configured: list[str] = []
    with suppress(ValueError):  # `pytest.main(plugins=...)` has not read the configuration yet.
        configured = [*config.getini("addopts"), *shlex.split(os.getenv("PYTEST_ADDOPTS", ""))]
    args = _unpacked([*configured, *config.invocation_params.args])
    if _means_to_verify(config, args):
        from pytest_fcl.report.output_files import withdraw_earlier_results

        withdraw_earlier_results(args, "--fcl-report")


def _refuse_taken_spec_option(config: pytest.Config) -> None:
    """pytest-spec's flag makes pytest refuse `--spec=FILE` before any hook can rewrite it."""
    typed = list(config.invocation_params.args)
    mended = [re.sub("^--spec=", "--fcl-spec=", word) for word in typed]
    if mended != typed:
        command = shlex.join(["pytest", *mended])
        raise pytest.UsageError(f"The pytest-spec plugin has taken --spec. Type this:\n  {command}")


def _rename_spec_option(config: pytest.Config, args: list[str]) -> None:
    """Read `--spec` as `--fcl-spec`. To declare it would clash with any other `--spec`."""
    words = _unpacked(args)
    if any(word.partition("=")[0] == "--spec" for word in words):
        args[:] = words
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


def _unpacked(args: list[str]) -> list[str]:
    """`@FILE` stands for the lines of that file."""
    words = []
    for word in args:
        if word.startswith("@") and Path(word[1:]).is_file():
            text = Path(word[1:]).read_text(encoding="utf-8", errors="surrogateescape")
            words += _unpacked(text.splitlines())
        else:
            words.append(word)
    return words


def _is_our_option(argument: str) -> bool:
    return argument.partition("=")[0] == "--am" or argument.startswith("--fcl-")


def _require_own_configuration(config: pytest.Config, args: list[str]) -> None:
    """pytest seeks its configuration before it knows our options, and so beside `--am FILE`."""
    known = config.known_args_namespace
    spaced = [
        (option, value)
        for option, value in pairwise(args)
        if _is_our_option(option) or option == "--html"
        if "=" not in option and Path(value).exists()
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
