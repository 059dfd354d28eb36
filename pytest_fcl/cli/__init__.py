"""`pytest-fcl`: tools for a spec's author. A command's module is imported only when it is run."""

import io
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from enum import IntEnum
from importlib import import_module
from pathlib import Path

from pytest_fcl.errors import FclError, SpecError, printable
from pytest_fcl.report.output_files import withdraw_earlier_results


class Exit(IntEnum):
    DONE = 0
    MISTAKES = 1
    USAGE = 2
    WARNINGS = 3
    INTERRUPTED = 130


_MODULES = {
    "init": "init",
    "lint": "lint",
    "prompt": "prompt_and_base",
    "base": "prompt_and_base",
    "audit": "audit_and_compare",
    "compare": "audit_and_compare",
}
_EXIT_CODES = (
    "Exit codes: 0 done; 1 the spec has mistakes; 2 bad usage, or a file that cannot be read or "
    "written, or no verdict; 3 under --strict, only warnings or a harmful spoiled AM."
)
_SPEC = (
    "a path, or a name in ./specs or among the bundled specs (default: `fcl_spec` in the pytest "
    "configuration, or the only spec in . or ./specs)"
)


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    if arguments is None:
        arguments = sys.argv[1:]
    try:
        withdraw_earlier_results(arguments, "--report")
        options = _parse(arguments)
        module = import_module(f"{__name__}.{_MODULES[options.command]}")
        status: int = getattr(module, f"run_{options.command}")(options)
        sys.stdout.flush()
    except FclError as error:
        print(printable(str(error)), file=sys.stderr)
        return Exit.MISTAKES if isinstance(error, SpecError) else Exit.USAGE
    except OSError as error:
        # Whatever could not be printed would fail once more when Python exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            print(printable(f"{error.filename or 'Output'}: {error.strerror}."), file=sys.stderr)
        return Exit.USAGE
    except KeyboardInterrupt:
        return Exit.INTERRUPTED
    return status


def _parse(arguments: Sequence[str]) -> Namespace:
    parser = ArgumentParser(
        "pytest-fcl", description="Tools for a spec's author.", epilog=_EXIT_CODES
    )
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, purpose: str) -> ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose, epilog=_EXIT_CODES)

    init = command("init", "Write a small working project, to be edited.")
    init.add_argument("folder", type=Path, metavar="NAME", help="its folder, which also names it")
    wrapped = init.add_mutually_exclusive_group()
    wrapped.add_argument("--gymnasium", metavar="ID", help="wrap this environment: Pendulum-v1")
    wrapped.add_argument("--pettingzoo", metavar="MODULE", help="or this: mpe2.simple_spread_v4")
    init.add_argument(
        "--option",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="an argument for the environment, such as continuous_actions=True; repeatable",
    )

    lint = _with_spec(command("lint", "Report a spec's mistakes, and warn of likely ones."))
    lint.add_argument("--explain", action="store_true", help="print how each constraint is read")
    lint.add_argument("--strict", action="store_true", help="fail on warnings too")
    lint.add_argument(
        "--trace", type=Path, metavar="PATH", help="check the spec against a log, trace or folder"
    )

    prompt = _with_spec(command("prompt", "Print the prompt that a model gets."))
    prompt.add_argument("--no-requirements", action="store_true", help="leave out the requirements")
    prompt.add_argument("--template", type=Path, metavar="FILE", help="a Jinja template to use")

    base = _with_spec(command("base", "Write the module with the AM's base class, typed."))
    base.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        help="`-` prints it (default: where the AM imports it from, under the working folder)",
    )

    audit = _with_spec(command("audit", "Spoil a valid AM, to see what else the spec accepts."))
    audit.add_argument("--am", type=Path, metavar="FILE", required=True, help="a valid AM")
    audit.add_argument("--strict", action="store_true", help="fail if a harmful one is accepted")
    _with_runs_and_reports(audit)

    compare = command("compare", "Verify several AMs on the same seeds, and print one table.")
    compare.add_argument("ams", nargs="+", type=Path, metavar="AM", help="the first is the base")
    compare.add_argument("--spec", metavar="SPEC", help=_SPEC)
    _with_runs_and_reports(compare)

    options = parser.parse_args(arguments)
    if getattr(options, "named", None) is not None:
        if options.spec is not None:
            parser.error("name the spec only once")
        options.spec = options.named
    return options


def _with_runs_and_reports(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--runs", metavar="N", help="for each initial state, in place of the spec's"
    )
    parser.add_argument("--seed", metavar="S", help="the first seed, in place of the spec's")
    parser.add_argument("--report", metavar="FILE", help="write the result as JSON")
    parser.add_argument("--html", metavar="FILE", help="write it as a page")


def _with_spec(parser: ArgumentParser) -> ArgumentParser:
    parser.add_argument("spec", nargs="?", metavar="SPEC", help=_SPEC)
    parser.add_argument("--spec", dest="named", metavar="SPEC", help="the same, as an option")
    return parser
