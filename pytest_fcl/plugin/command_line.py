"""The command line."""

import pytest

SPEC_SUFFIX = ".fcdsl"

PYTEST_SPEC = "pytest_spec.plugin"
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
    add(
        "--fcl-fallback",
        metavar="FILE",
        help="An AM for the steps in which the first fails or would break a constraint.",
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


def spec_option(config: pytest.Config) -> str:
    """The spelling that works with the plugins that are loaded."""
    names = (getattr(plugin, "__name__", "") for plugin in config.pluginmanager.get_plugins())
    return "--fcl-spec" if PYTEST_SPEC in names else "--spec"
