"""The command line."""

import shlex
from pathlib import Path

import pytest

SPEC_SUFFIX = ".fcdsl"

_PYTEST_SPEC = "pytest_spec.plugin"
"""The module of another plugin, which has a flag called `--spec`."""


def pytest_addoption(parser: pytest.Parser) -> None:
    # Values are checked once the session starts, so that a mistake reaches the JSON report.
    add = parser.getgroup("fcl", "verifying an adaptation manager (AM)").addoption
    add("--am", dest="fcl_am", metavar="FILE", help="The AM to verify.")
    add(
        "--fcl-spec",
        metavar="FILE",
        help="The .fcdsl file: a path, a name in ./specs or a bundled spec. Also --spec.",
    )
    add(
        "--fcl-trace",
        metavar="PATH",
        action="append",
        help="Judge a log or a trace, or a folder of them, and not an AM. Repeatable.",
    )
    add("--fcl-excerpt", action="store_true", help="The recorded run goes on beyond its file.")
    add(
        "--fcl-runs", metavar="N", help="Least runs for each initial state, in place of the spec's."
    )
    add("--fcl-seed", metavar="S", help="The first seed, in place of the spec's.")
    add("--fcl-case", metavar="STATE:CASE", action="append", help="Only this run. Repeatable.")
    add(
        "--fcl-extra-case",
        metavar="STATE:CASE",
        action="append",
        help="This run too. It does not count towards shares, targets or metrics. Repeatable.",
    )
    add(
        "--fcl-search",
        metavar="N",
        help="Up to N more runs for each initial state, spent looking for rare violations.",
    )
    add("--fcl-timeout", metavar="SECONDS", help="The AM's time for one call. Default: 5.")
    add("--fcl-stop-early", action="store_true", help="End a run at its first certain violation.")
    add(
        "--fcl-in-process",
        action="store_true",
        help="Run the AM in pytest's process, unconfined, where breakpoint() works.",
    )
    add("--fcl-report", metavar="FILE", help="Write the report as JSON.")
    add(
        "--fcl-no-am-coverage",
        action="store_true",
        help="Do not measure the AM's lines and branches for --fcl-report or --html.",
    )
    add("--fcl-save-traces", metavar="DIR", help="Write every run as DIR/STATE-SEED.jsonl.")
    parser.addini("fcl_spec", "The spec to use when the command line names none.")


def is_asked_for(config: pytest.Config) -> bool:
    return any(config.getoption(name) is not None for name in ("fcl_am", "fcl_spec", "fcl_trace"))


def located(config: pytest.Config, text: str) -> Path:
    """Absolute, since a user's test may change the working folder."""
    return config.invocation_params.dir / Path(text).expanduser()


def spec_option(config: pytest.Config) -> str:
    """The spelling that works with the plugins that are loaded."""
    names = (getattr(plugin, "__name__", "") for plugin in config.pluginmanager.get_plugins())
    return "--fcl-spec" if _PYTEST_SPEC in names else "--spec"


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    """Read `--spec` as `--fcl-spec`. To declare it would clash with any other `--spec`."""
    known = early_config.known_args_namespace
    verifying = known.fcl_am is not None or known.fcl_trace is not None
    for index, argument in enumerate(args):
        name, equals, value = argument.partition("=")
        if name != "--spec":
            continue
        value = value if equals else "".join(args[index + 1 : index + 2])
        if value.endswith(SPEC_SUFFIX) or (verifying and spec_option(early_config) == name):
            args[index] = argument.replace(name, "--fcl-spec", 1)
            if not equals and value in known.file_or_dir:
                known.file_or_dir.remove(value)  # or conftest.py would be sought beside the spec


def pytest_plugin_registered(plugin: object, manager: pytest.PytestPluginManager) -> None:
    """pytest-spec's flag makes pytest refuse `--spec=FILE` before any hook can rewrite it."""
    config = manager.get_plugin("pytestconfig")
    if getattr(plugin, "__name__", "") != _PYTEST_SPEC or not isinstance(config, pytest.Config):
        return
    typed = list(config.invocation_params.args)
    mended = [f"--fcl-{one[2:]}" if one.startswith("--spec=") else one for one in typed]
    if mended != typed:
        command = shlex.join(["pytest", *mended])
        raise pytest.UsageError(f"The pytest-spec plugin has taken --spec. Type this:\n  {command}")
